//! Finds the elements of a view by their row-major positions, and copies ranges of them to and from a buffer.

use super::block::{Block, Place};
use crate::cpu::tuning::TRANSPOSED_ROWS;
use crate::tensor::View;
use smallvec::SmallVec;
use std::marker::PhantomData;

#[derive(Clone, Copy)]
pub(super) struct Dim {
    pub size: usize,
    pub stride: usize,
}

/// A view with its dimensions merged wherever they can be.
pub(super) struct Indexer<'a> {
    /// Copied out of the view, whose counts share its cache lines and are changed by every call.
    pub start: *mut u8,
    pub count: usize,
    pub width: usize,
    pub columns: Dim,
    /// The other dimensions, innermost first.
    pub outer: SmallVec<[Dim; 3]>,
    _view: PhantomData<&'a View>,
}

// SAFETY: the pointer is into a view, which is `Sync`.
unsafe impl Sync for Indexer<'_> {}

impl<'a> Indexer<'a> {
    #[inline(always)]
    pub fn new(view: &'a View) -> Self {
        let mut dims = view.merged_dims(None).map(|(size, stride)| Dim { size, stride });
        let (columns, width) = (dims.next().unwrap_or(Dim { size: 1, stride: 1 }), view.dtype().width());
        Self { start: view.start(), count: view.count(), width, columns, outer: dims.collect(), _view: PhantomData }
    }

    /// The second dimension from the inside.
    #[inline]
    pub fn rows(&self) -> Dim {
        self.outer.first().copied().unwrap_or(Dim { size: 1, stride: 0 })
    }

    /// Whether a row is a slice: adjacent and aligned elements.
    #[inline]
    pub fn has_plain_rows(&self) -> bool {
        self.columns.stride == 1 && self.start.addr() & (self.width - 1) == 0
    }

    /// How many rows to copy at once, if a row jumps through memory while the columns are contiguous.
    #[inline]
    pub fn panel_rows(&self) -> Option<usize> {
        let rows = self.rows();
        (rows.stride == 1 && rows.size >= 4 && self.columns.stride > 1).then_some(rows.size.min(TRANSPOSED_ROWS))
    }

    /// After how many elements they repeat, if the outermost dimension is expanded.
    #[inline]
    pub fn period(&self) -> Option<usize> {
        Some(self.outer.last().unwrap_or(&self.columns)).filter(|dim| dim.stride == 0).map(|dim| self.count / dim.size)
    }

    /// The address of the `nth` element, and how many elements and rows remain in its row and matrix.
    #[inline]
    pub fn locate(&self, nth: usize) -> (*mut u8, usize, usize) {
        let address = |offset: usize| self.start.wrapping_add(offset * self.width);
        let Some(rows) = self.outer.first() else {
            return (address(nth * self.columns.stride), self.columns.size - nth, 1);
        };
        let (row, column) = (nth / self.columns.size, nth % self.columns.size);
        let step = |(at, left): (usize, usize), dim: &Dim| (at + left % dim.size * dim.stride, left / dim.size);
        let (offset, _) = self.outer.iter().fold((column * self.columns.stride, row), step);
        (address(offset), self.columns.size - column, rows.size - row % rows.size)
    }

    /// Copies elements `first..first + count` into `buffer` if `GATHER`, otherwise out of it.
    ///
    /// # Safety
    /// The elements must exist, and `buffer` must hold as many and be apart from them.
    pub unsafe fn transfer<const GATHER: bool>(&self, mut first: usize, count: usize, mut buffer: *mut u8) {
        let end = first + count;
        while first < end {
            let (start, in_row, in_matrix) = self.locate(first);
            let columns = in_row.min(end - first);
            let rows = if columns == self.columns.size { in_matrix.min((end - first) / columns) } else { 1 };
            let own = Place { start, down: self.rows().stride, across: self.columns.stride };
            let other = Place { start: buffer, down: columns, across: 1 };
            let (to, from) = if GATHER { (other, own) } else { (own, other) };
            // SAFETY: the block is part of the view, which lies inside its buffer; the caller vouches for the other side.
            unsafe { Block { to, from, rows, columns }.copy(self.width) };
            (first, buffer) = (first + rows * columns, buffer.wrapping_add(rows * columns * self.width));
        }
    }
}
