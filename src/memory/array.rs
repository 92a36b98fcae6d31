//! Buffers seen as plain slices, which is how safe code reads and writes elements.

use super::{Buffer, Counted};
use crate::error::Result;
use bytemuck::Pod;
use std::ops::{Deref, DerefMut};

/// Aligned elements to read.
pub struct Slice<T> {
    buffer: Counted<Buffer>,
    offset: usize,
    elements: *mut [T],
}

// SAFETY: the pointer is into `buffer`, which is `Send` and `Sync`.
unsafe impl<T: Pod> Send for Slice<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Sync for Slice<T> {}

impl<T: Pod> Slice<T> {
    /// `None` if the buffer is not aligned for `T`.
    #[inline]
    pub fn new(buffer: Counted<Buffer>, offset: usize, len: usize) -> Option<Self> {
        let start = buffer.range(offset * size_of::<T>(), len.saturating_mul(size_of::<T>())).cast::<T>();
        start.is_aligned().then(|| Self { buffer, offset, elements: std::ptr::slice_from_raw_parts_mut(start, len) })
    }
}

impl<T: Pod> Deref for Slice<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: `new` checked bounds and alignment, and `buffer` keeps the memory.
        unsafe { &*self.elements }
    }
}

/// Aligned elements to write: a result or scratch. Unlike a `Vec`, failing to allocate one is an error.
pub struct Array<T>(Slice<T>);

impl<T: Pod> Array<T> {
    /// Holds leftovers: the caller writes every element before reading it or passing it on.
    #[inline]
    pub fn unfilled(len: usize) -> Result<Self> {
        Self::allocate(len, false)
    }

    pub fn zeroed(len: usize) -> Result<Self> {
        Self::allocate(len, true)
    }

    pub fn copy_of(elements: &[T]) -> Result<Self> {
        let mut array = Self::unfilled(elements.len())?;
        array.copy_from_slice(elements);
        Ok(array)
    }

    pub fn from_fn(len: usize, element: impl Fn(usize) -> T) -> Result<Self> {
        let mut array = Self::unfilled(len)?;
        array.iter_mut().enumerate().for_each(|(i, slot)| *slot = element(i));
        Ok(array)
    }

    #[inline]
    fn allocate(len: usize, zeroed: bool) -> Result<Self> {
        let buffer = Buffer::allocate(len, size_of::<T>(), zeroed)?;
        Ok(Self(Slice::new(buffer, 0, len).expect("the allocator aligns blocks")))
    }

    /// Writes over existing elements. The caller has made sure that no slice it reads overlaps them.
    #[inline]
    pub(crate) fn overwriting(elements: Slice<T>) -> Self {
        Self(elements)
    }

    /// The buffer, and the offset of the first element in it.
    #[inline]
    pub fn into_parts(self) -> (Counted<Buffer>, usize) {
        (self.0.buffer, self.0.offset)
    }
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Pod> DerefMut for Array<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the elements are fresh, or were checked not to overlap anything else that the call reads.
        unsafe { &mut *self.0.elements }
    }
}

/// Lets tasks write to interleaved parts of one array, which cannot be split into slices.
#[derive(Clone)]
pub struct Scatter<'a, T> {
    elements: *mut [T],
    _borrow: std::marker::PhantomData<&'a mut [T]>,
}

// SAFETY: every access is checked against the bounds, and no reference to the elements is handed out.
unsafe impl<T: Pod> Sync for Scatter<'_, T> {}

impl<'a, T: Pod> Scatter<'a, T> {
    pub fn new(elements: &'a mut [T]) -> Self {
        Self { elements, _borrow: std::marker::PhantomData }
    }

    #[inline(always)]
    fn part(&self, at: usize, len: usize) -> *mut T {
        assert!(at <= self.elements.len() && len <= self.elements.len() - at);
        self.elements.cast::<T>().wrapping_add(at)
    }

    #[inline]
    pub fn write(&self, at: usize, values: &[T]) {
        // SAFETY: `part` checks the bounds; the exclusive borrow means that `values` is other memory.
        unsafe { self.part(at, values.len()).copy_from_nonoverlapping(values.as_ptr(), values.len()) }
    }

    /// Writes `convert` of each value. For use inside `vectorised!`.
    #[inline(always)]
    pub fn write_converted<A: Copy>(&self, at: usize, values: &[A], convert: impl Fn(A) -> T) {
        let part = self.part(at, values.len());
        for (nth, &value) in values.iter().enumerate() {
            // SAFETY: `part` checks the bounds.
            unsafe { part.add(nth).write(convert(value)) }
        }
    }
}
