//! Buffers seen as plain slices, which is how safe code reads and writes elements.

use super::buffer::Buffer;
use super::counted::Counted;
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
        // SAFETY: an array allocates its own buffer, and shares it only by giving it up.
        unsafe { &mut *self.0.elements }
    }
}

/// Lets tasks write to interleaved parts of one array, which cannot be split into slices.
#[derive(Clone)]
pub struct Scatter<'a, T> {
    elements: *mut [T],
    _borrow: std::marker::PhantomData<&'a mut [T]>,
}

// SAFETY: no reference to the elements is handed out, and writers vouch that they do not meet.
unsafe impl<T: Pod> Sync for Scatter<'_, T> {}

impl<'a, T: Pod> Scatter<'a, T> {
    pub fn new(elements: &'a mut [T]) -> Self {
        Self { elements, _borrow: std::marker::PhantomData }
    }

    /// # Safety
    /// No other thread may write to the same elements.
    #[inline(always)]
    pub unsafe fn write(&self, at: usize, values: &[T]) {
        assert!(at <= self.elements.len() && values.len() <= self.elements.len() - at);
        // SAFETY: the bounds are checked, and the exclusive borrow means that `values` is other memory.
        unsafe { self.elements.cast::<T>().add(at).copy_from_nonoverlapping(values.as_ptr(), values.len()) }
    }
}
