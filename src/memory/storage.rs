//! Torch7's storage: typed, resizable, and shared by every view of it.

use super::array::Array;
use super::buffer::Buffer;
use super::counted::Counted;
use super::shared::Shared;
use crate::element::{DType, Element};
use crate::error::{Error, Result, position};
use std::fs::OpenOptions;
use std::path::Path;

pub struct Contents {
    buffer: Counted<Buffer>,
    len: usize,
}

impl Contents {
    /// The buffer and the number of elements, as they are now.
    #[inline(always)]
    pub fn snapshot(&mut self) -> (Counted<Buffer>, usize) {
        (self.buffer.share(), self.len)
    }

    /// The address of the elements, and their number.
    pub fn span(&self) -> (*mut u8, usize) {
        (self.buffer.start(), self.len)
    }

    /// Runs `access` on the buffer if there is an element `index`.
    #[inline(always)]
    pub fn at<R>(&self, index: usize, access: impl FnOnce(&Buffer) -> R) -> Option<R> {
        (index < self.len).then(|| access(&self.buffer))
    }
}

#[derive(Clone)]
pub struct Storage {
    pub dtype: DType,
    pub shared: Shared<Contents>,
}

impl Storage {
    /// All of `buffer`.
    #[inline(always)]
    pub fn over(dtype: DType, buffer: Counted<Buffer>) -> Self {
        let len = buffer.byte_len() >> dtype.width().trailing_zeros();
        Self { dtype, shared: Shared::new(Contents { buffer, len }) }
    }

    pub fn zeroed(dtype: DType, len: usize) -> Result<Self> {
        Ok(Self::over(dtype, Buffer::zeroed(len, dtype.width())?))
    }

    pub fn copy_of<T: Element>(elements: &[T]) -> Result<Self> {
        Ok(Self::over(T::DTYPE, Array::copy_of(elements)?.into_parts().0))
    }

    /// Maps `len` elements of a file, or all of it. A shared mapping creates or lengthens the file as needed.
    pub fn mapped(dtype: DType, path: &Path, shared: bool, len: Option<usize>) -> Result<Self> {
        let bytes = len.map(|len| len.saturating_mul(dtype.width()));
        let mut options = OpenOptions::new();
        options.read(true).write(shared).create(shared && len.is_some());
        let file = options.open(path).map_err(Error::at_path(path))?;
        let present = file.metadata()?.len() as usize;
        let bytes = bytes.unwrap_or(present);
        if bytes > present {
            ensure!(shared, Value, "{} has {present} bytes, fewer than the {bytes} asked for", path.display());
            file.set_len(bytes as u64).map_err(Error::at_path(path))?;
        }
        Ok(Self::over(dtype, Buffer::map(&file, bytes, shared).map_err(Error::at_path(path))?))
    }

    /// A storage over part of this one.
    pub fn window(&self, offset: i64, len: Option<i64>) -> Result<Self> {
        let (buffer, size) = self.snapshot();
        let offset = position("offset", offset, size.max(1))?;
        let len = len.unwrap_or((size - offset) as i64);
        ensure!(len as u64 <= (size - offset) as u64, Index, "{len} elements do not fit in the {} left", size - offset);
        let width = self.dtype.width();
        // Writes through the window would go unnoticed.
        buffer.set_mask(false);
        let anchor = Some("it is a view of another storage");
        Ok(Self::over(self.dtype, Buffer::window(&buffer, offset * width, len as usize * width, anchor)))
    }

    #[inline]
    pub fn snapshot(&self) -> (Counted<Buffer>, usize) {
        self.shared.lock().snapshot()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.shared.lock().len
    }

    /// After a write that may have left a mask with other values than 0 and 1.
    #[inline]
    pub fn unmask(&self) {
        if self.dtype == DType::Byte {
            self.shared.lock().buffer.set_mask(false);
        }
    }

    /// Makes room for `len` elements without changing the size. It grows by at least half, so that growing in small steps
    /// takes linear time.
    pub fn reserve(&self, len: usize) -> Result<()> {
        let width = self.dtype.width();
        let mut contents = self.shared.lock();
        if len.saturating_mul(width) > contents.buffer.byte_len() {
            let ample = len.max(contents.len + contents.len / 2);
            let larger = self.successor(&contents.buffer, ample).or_else(|_| self.successor(&contents.buffer, len))?;
            larger.set_mask(contents.buffer.is_mask());
            larger.write(0, contents.buffer.bytes(0, contents.len * width));
            contents.buffer = larger;
            self.shared.changed(&contents);
        }
        Ok(())
    }

    /// `len` zeros to take the place of `buffer`, if it may be replaced.
    fn successor(&self, buffer: &Buffer, len: usize) -> Result<Counted<Buffer>> {
        let width = self.dtype.width();
        match self.shared.observer().map_or(Ok(None), |observer| observer.allocate(len.saturating_mul(width)))? {
            Some(supplied) => buffer.check_unexported().map(|()| supplied),
            None => buffer.check_movable().and_then(|()| Buffer::zeroed(len, width)),
        }
    }

    /// Keeps the elements that still fit; new ones are zero.
    pub fn resize(&self, len: usize) -> Result<()> {
        let width = self.dtype.width();
        let before = self.snapshot().0;
        self.reserve(len)?;
        let mut contents = self.shared.lock();
        let capacity = contents.buffer.byte_len() / width;
        if len > contents.len && len <= capacity && before.address() == contents.buffer.address() {
            contents.buffer.clear(contents.len * width, (len - contents.len) * width);
        } else if len < contents.len / 2 && contents.buffer.check_movable().is_ok() {
            let smaller = Array::copy_of(contents.buffer.bytes(0, len * width))?.into_parts().0;
            smaller.set_mask(contents.buffer.is_mask());
            contents.buffer = smaller;
        }
        contents.len = len.min(capacity);
        self.shared.changed(&contents);
        Ok(())
    }

    pub fn grow_to(&self, len: usize) -> Result<()> {
        if len > self.size() { self.resize(len) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Export;

    #[test]
    fn growing_keeps_old_elements_and_zeroes_new_ones() {
        let storage = Storage::copy_of(&[1i32, 2, 3, 4]).unwrap();
        storage.resize(3).unwrap();
        storage.resize(4).unwrap();
        storage.resize(5).unwrap();
        let (buffer, len) = storage.snapshot();
        assert_eq!((0..len).map(|i| buffer.get::<i32>(i)).collect::<Vec<_>>(), [1, 2, 3, 0, 0]);
    }

    #[test]
    fn growing_one_element_at_a_time_seldom_moves() {
        let storage = Storage::zeroed(DType::Float, 1).unwrap();
        let moves = (2..10_000).filter(|&len| {
            let before = storage.snapshot().0;
            storage.resize(len).unwrap();
            before.address() != storage.snapshot().0.address()
        });
        assert!(moves.count() < 30);
    }

    #[test]
    fn an_export_pins_the_buffer_until_it_ends() {
        let storage = Storage::zeroed(DType::Float, 4).unwrap();
        let export = Export::new(&storage.snapshot().0);
        assert!(matches!(*storage.resize(100).unwrap_err(), Error::Buffer(_)));
        assert_eq!(storage.size(), 4);
        drop(export);
        storage.resize(100).unwrap();
    }
}
