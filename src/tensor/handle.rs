//! The tensor that programs hold. Its layout and storage can be replaced, and its storage resized under it.

use super::layout::Layout;
use super::view::View;
use crate::element::{DType, Element, Scalar};
use crate::error::{Error, Result};
use crate::memory::{Buffer, Shared, Storage};

#[derive(Clone, Default)]
pub struct Parts {
    /// Only an empty tensor can lack one.
    pub storage: Option<Storage>,
    pub layout: Layout,
}

#[derive(Clone)]
pub struct Tensor {
    pub dtype: DType,
    pub shared: Shared<Parts>,
}

#[cold]
fn dangling(layout: &Layout, len: usize) -> Box<Error> {
    let (shape, needed) = (layout.shape(), layout.extent());
    let hint =
        if len == 0 { ". If getParameters() gave it, the weights have since moved: call that again" } else { "" };
    error!(Value, "this view of size {shape} needs {needed} elements, but its storage was resized to {len}{hint}")
}

impl Tensor {
    pub fn empty(dtype: DType) -> Self {
        Self { dtype, shared: Shared::new(Parts::default()) }
    }

    /// A layout that reaches past the storage is refused when the tensor is used.
    #[inline(always)]
    pub fn over(storage: Storage, layout: Layout) -> Self {
        Self { dtype: storage.dtype, shared: Shared::new(Parts { storage: Some(storage), layout }) }
    }

    /// Gives a freshly computed view a storage of its own.
    #[inline(always)]
    pub fn owning(view: View) -> Self {
        let dtype = view.dtype();
        let (buffer, layout) = view.into_parts();
        if layout.ndim() == 0 { Self::empty(dtype) } else { Self::over(Storage::over(dtype, buffer), layout) }
    }

    #[inline]
    pub fn parts(&self) -> Parts {
        self.shared.lock().clone()
    }

    #[inline]
    pub fn layout(&self) -> Layout {
        self.shared.lock().layout.clone()
    }

    pub fn storage(&self) -> Option<Storage> {
        self.shared.lock().storage.clone()
    }

    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        self.shared.identity() == other.shared.identity()
    }

    /// A new tensor on the same storage.
    #[inline(always)]
    pub fn derive(&self, reshape: impl FnOnce(&Layout) -> Result<Layout>) -> Result<Self> {
        let parts = &mut *self.shared.lock();
        let layout = reshape(&parts.layout)?;
        Ok(match &mut parts.storage {
            Some(Storage { dtype, shared }) => Self::over(Storage { dtype: *dtype, shared: shared.share() }, layout),
            None => Self::empty(self.dtype),
        })
    }

    #[inline(always)]
    pub fn view(&self) -> Result<View> {
        let parts = &mut *self.shared.lock();
        let Some(storage) = &mut parts.storage else { return Ok(View::empty(self.dtype)) };
        let (buffer, len) = storage.shared.exclusive().snapshot();
        if parts.layout.extent() > len {
            return Err(dangling(&parts.layout, len));
        }
        Ok(View::new(self.dtype, buffer, parts.layout.share()))
    }

    /// Whether `view` is this tensor as it is now.
    #[inline]
    pub fn shows(&self, view: &View) -> bool {
        let parts = &mut *self.shared.lock();
        let same_buffer = |storage: &mut Storage| {
            storage.shared.exclusive().at(0, |buffer| std::ptr::eq(buffer, &**view.buffer())) == Some(true)
        };
        self.dtype == view.dtype() && parts.layout.is(view) && parts.storage.as_mut().is_some_and(same_buffer)
    }

    /// Reaches one element without taking a view. `locate` gives its storage index, or `None` to give up.
    #[inline]
    fn element<R>(
        &self,
        locate: impl FnOnce(&Layout) -> Option<usize>,
        access: impl FnOnce(&Buffer, usize) -> R,
    ) -> Result<Option<R>> {
        let parts = &mut *self.shared.lock();
        let (Some(storage), Some(index)) = (&mut parts.storage, locate(&parts.layout)) else { return Ok(None) };
        let found =
            storage.shared.exclusive().at(parts.layout.extent().saturating_sub(1), |buffer| access(buffer, index));
        match found {
            None => Err(dangling(&parts.layout, storage.size())),
            found => Ok(found),
        }
    }

    #[inline]
    pub fn get(&self, locate: impl FnOnce(&Layout) -> Option<usize>) -> Result<Option<Scalar>> {
        self.element(locate, |buffer, index| with_element!(self.dtype, T => buffer.get::<T>(index).scalar()))
    }

    /// Whether the element was found.
    #[inline]
    pub fn put(&self, locate: impl FnOnce(&Layout) -> Option<usize>, value: Scalar) -> Result<bool> {
        let store = |buffer: &Buffer, index| {
            buffer.set_mask(false);
            with_element!(self.dtype, T => buffer.set(index, value.to::<T>()))
        };
        Ok(self.element(locate, store)?.is_some())
    }

    /// See [`Storage::unmask`].
    #[inline]
    pub fn unmask(&self) {
        if self.dtype == DType::Byte {
            self.storage().inspect(|storage| storage.unmask());
        }
    }

    /// Whether another tensor or library may show the storage too.
    pub fn shares_storage(&self) -> bool {
        // An observer holds the storage too.
        let own = 1 + usize::from(self.shared.observer().is_some());
        let is_shared = |storage: &Storage| storage.shared.holders() > own || storage.snapshot().0.is_anchored();
        self.shared.lock().storage.as_ref().is_some_and(is_shared)
    }

    /// Whether resizing to `count` contiguous elements would take some that may be another tensor's. An empty tensor may take any.
    pub fn would_overgrow(&self, count: usize) -> bool {
        let layout = self.layout();
        let present = self.storage().map_or(0, |storage| storage.size().saturating_sub(layout.offset()));
        layout.count() > 0 && count.min(present) > layout.gapless_prefix() && self.shares_storage()
    }

    /// Takes the storage and layout that `other` has now.
    pub fn set_to(&self, other: &Self) {
        assert_eq!(self.dtype, other.dtype);
        let parts = other.parts();
        let mut current = self.shared.lock();
        let previous = std::mem::replace(&mut *current, parts);
        self.shared.changed(&current);
        // Dropping a borrowed buffer can run the host's code, so the lock is released first.
        drop(current);
        drop(previous);
    }

    /// Makes sure that resizing to `count` contiguous elements will succeed, without changing anything visible.
    pub fn reserve(&self, count: usize) -> Result<()> {
        let Parts { storage, layout } = self.parts();
        storage.map_or(Ok(()), |storage| storage.reserve(layout.offset() + count))
    }

    /// Keeps the strides if the sizes are already these. The storage only ever grows.
    pub fn resize(&self, sizes: &[usize]) -> Result<()> {
        let current = self.layout();
        self.relayout(if current.sizes() == sizes { current } else { Layout::contiguous(sizes, current.offset())? })
    }

    pub fn relayout(&self, layout: Layout) -> Result<()> {
        let mut parts = self.shared.lock();
        match &parts.storage {
            Some(storage) => storage.grow_to(layout.extent())?,
            None if layout.ndim() == 0 => {}
            None => parts.storage = Some(Storage::zeroed(self.dtype, layout.extent())?),
        }
        parts.layout = layout;
        self.shared.changed(&parts);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_outlives_a_resize_and_the_tensor_then_refuses() {
        let tensor =
            Tensor::over(Storage::copy_of(&[1.0f64, 2.0, 3.0, 4.0]).unwrap(), Layout::contiguous(&[4], 0).unwrap());
        let view = tensor.view().unwrap();
        tensor.storage().unwrap().resize(1).unwrap();
        assert_eq!(view.get(3), Scalar::Float(4.0));
        assert!(tensor.view().is_err());
        assert!(tensor.get(|_| Some(0)).is_err());
    }
}
