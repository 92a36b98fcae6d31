//! A tensor frozen for the length of a call. Whatever then happens to the tensor or its storage, the view's layout
//! stays inside the buffer that it holds.

use super::layout::Layout;
use crate::element::{DType, Element, Scalar};
use crate::error::Result;
use crate::memory::{Array, Buffer, Counted, Slice, Storage};
use std::ops::{Deref, Range};

#[derive(Clone)]
pub struct View {
    dtype: DType,
    buffer: Counted<Buffer>,
    layout: Layout,
}

impl Deref for View {
    type Target = Layout;

    #[inline]
    fn deref(&self) -> &Layout {
        &self.layout
    }
}

impl View {
    #[inline]
    pub fn new(dtype: DType, buffer: Counted<Buffer>, layout: Layout) -> Self {
        assert!(layout.extent() * dtype.width() <= buffer.byte_len(), "a view reaches outside its buffer");
        Self { dtype, buffer, layout }
    }

    pub fn empty(dtype: DType) -> Self {
        Self::new(dtype, Buffer::empty(), Layout::default())
    }

    pub fn zeroed(dtype: DType, sizes: &[usize]) -> Result<Self> {
        let layout = Layout::contiguous(sizes, 0)?;
        Ok(Self::new(dtype, Buffer::zeroed(layout.count(), dtype.width())?, layout))
    }

    /// Holds leftover numbers, which the caller overwrites.
    #[inline(always)]
    pub fn unfilled(dtype: DType, sizes: &[usize]) -> Result<Self> {
        Self::allocated(dtype, Layout::contiguous(sizes, 0)?)
    }

    #[inline(always)]
    pub fn unfilled_like(dtype: DType, other: &Layout) -> Result<Self> {
        Self::allocated(dtype, other.fresh()?)
    }

    #[inline(always)]
    fn allocated(dtype: DType, layout: Layout) -> Result<Self> {
        Ok(Self { dtype, buffer: Buffer::unfilled(layout.count(), dtype.width())?, layout })
    }

    #[inline]
    pub fn of_array<T: Element>(array: Array<T>, sizes: &[usize]) -> Result<Self> {
        let (buffer, offset) = array.into_parts();
        Ok(Self::new(T::DTYPE, buffer, Layout::contiguous(sizes, offset)?))
    }

    pub fn of_storage(storage: &Storage) -> Result<Self> {
        let (buffer, len) = storage.snapshot();
        Ok(Self::new(storage.dtype, buffer, Layout::contiguous(&[len], 0)?))
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn buffer(&self) -> &Counted<Buffer> {
        &self.buffer
    }

    /// See [`Buffer::is_mask`].
    #[inline]
    pub fn is_mask(&self) -> bool {
        self.dtype == DType::Byte && self.buffer.is_mask()
    }

    /// For a view that has just been given a buffer of its own.
    #[inline]
    pub fn masked(self, is_mask: bool) -> Self {
        if is_mask {
            self.buffer.set_mask(true);
        }
        self
    }

    #[inline(always)]
    pub fn into_parts(self) -> (Counted<Buffer>, Layout) {
        (self.buffer, self.layout)
    }

    /// Another view of the same buffer.
    #[inline]
    pub fn with(&self, layout: Layout) -> Self {
        Self::new(self.dtype, self.buffer.clone(), layout)
    }

    /// The address of the first element.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.buffer.start().wrapping_add(self.offset() * self.dtype.width())
    }

    #[inline]
    pub fn is_aligned(&self) -> bool {
        self.start().addr() & (self.dtype.width() - 1) == 0
    }

    #[inline]
    fn addresses(&self) -> Range<usize> {
        let start = self.start().addr();
        start..start + (self.extent() - self.offset()) * self.dtype.width()
    }

    /// Judged by address, since two storages may wrap the same memory. Never wrongly false.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        let (mine, theirs) = (self.addresses(), other.addresses());
        mine.start < theirs.end && theirs.start < mine.end
    }

    /// Whether both walk the same elements in the same order.
    #[inline(always)]
    pub fn coincides(&self, other: &Self) -> bool {
        self.start() == other.start() && self.dtype.width() == other.dtype.width() && self.steps_like(other)
    }

    fn steps_like(&self, other: &Self) -> bool {
        self.count() == other.count() && self.is_contiguous() && other.is_contiguous() || self.dims().eq(other.dims())
    }

    /// Whether the elements can be used as a slice where they are.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.is_contiguous() && self.is_aligned()
    }

    /// The elements of a [plain](Self::is_plain) view, as any type of their width.
    #[inline(always)]
    pub fn elements<T: Element>(&self) -> &[T] {
        assert!(size_of::<T>() == self.dtype.width() && self.is_contiguous());
        self.buffer.elements(self.offset(), self.count())
    }

    /// Everything from the first element of an aligned view to its last, gaps included.
    #[inline]
    pub fn span<T: Element>(&self) -> &[T] {
        assert_eq!(T::DTYPE, self.dtype);
        self.buffer.elements(self.offset(), self.extent() - self.offset())
    }

    /// The [elements](Self::elements), for a caller that can vouch for writing them.
    #[inline(always)]
    pub(crate) fn raw_elements<T: Element>(&self) -> *mut [T] {
        assert!(size_of::<T>() == self.dtype.width() && self.is_contiguous());
        self.buffer.typed(self.offset(), self.count())
    }

    /// The elements where they are, if they are contiguous and aligned.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> Option<Slice<T>> {
        assert_eq!(T::DTYPE, self.dtype);
        if self.is_contiguous() { Slice::new(self.buffer.clone(), self.offset(), self.count()) } else { None }
    }

    #[inline]
    fn index_of(&self, nth: usize) -> usize {
        if self.is_contiguous() { self.offset() + nth } else { self.locate(nth) }
    }

    /// The element that comes `nth` in row-major order.
    #[inline]
    pub fn get(&self, nth: usize) -> Scalar {
        with_element!(self.dtype, T => self.buffer.get::<T>(self.index_of(nth)).scalar())
    }

    #[inline]
    pub fn set(&self, nth: usize, value: Scalar) {
        with_element!(self.dtype, T => self.buffer.set(self.index_of(nth), value.to::<T>()));
    }
}
