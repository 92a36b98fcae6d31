//! One operand as the driver sees it: merged dimensions in bytes, and copies between them and a contiguous tile.

use super::block::{Block, Dim};
use super::plan::PANEL_ROWS;
use crate::cpu::L1_BYTES;
use crate::tensor::View;
use smallvec::SmallVec;
use std::marker::PhantomData;

/// Fewer elements are moved in less time than it takes to find them.
const SMALLEST_PANEL: usize = 96;
/// A larger matrix is moved faster by itself than as rows of several panels.
const LARGEST_TINY: usize = 30;

/// Fewer transposed rows are too few for the shuffles, and are read as they come.
const FEWEST_PANEL_ROWS: usize = 4;

pub(super) struct Track<'a> {
    /// Copied out of the view, whose counts share its cache lines and are changed by every call.
    start: *mut u8,
    pub count: usize,
    pub width: usize,
    columns: Dim,
    /// The other dimensions, innermost first.
    outer: SmallVec<[Dim; 3]>,
    _view: PhantomData<&'a View>,
}

// SAFETY: the pointer is into a view, which is `Sync`.
unsafe impl Sync for Track<'_> {}

impl<'a> Track<'a> {
    #[inline(always)]
    pub fn new(view: &'a View) -> Self {
        let width = view.dtype().width();
        let mut dims = view.merged_dims(None).map(|(size, stride)| Dim { size, stride: stride * width });
        let columns = dims.next().unwrap_or(Dim { size: 1, stride: width });
        let mut track = Self {
            start: view.start(),
            count: view.count(),
            width,
            columns,
            outer: SmallVec::new(),
            _view: PhantomData,
        };
        for dim in dims {
            track.outer.push(dim);
        }
        track
    }

    #[inline]
    pub fn is_one_row(&self) -> bool {
        self.outer.is_empty()
    }

    /// The rows in a matrix and their length, if a kernel can use them where they are.
    #[inline]
    pub fn usable_rows(&self) -> Option<(usize, usize)> {
        (self.columns.stride == self.width && self.start.addr() & (self.width - 1) == 0)
            .then(|| (self.outer.first().map_or(1, |rows| rows.size), self.columns.size))
    }

    /// The bytes from one row of a matrix to the next, if `len` elements make a row.
    #[inline]
    pub fn pitch_of(&self, len: usize) -> Option<usize> {
        self.outer.first().filter(|_| len == self.columns.size).map(|rows| rows.stride)
    }

    /// How many rows to copy at once and their length, if a row jumps through memory while the columns are adjacent.
    #[inline]
    pub fn panel(&self) -> Option<(usize, usize)> {
        let rows = self.outer.first()?;
        (rows.stride == self.width && rows.size >= FEWEST_PANEL_ROWS && self.columns.stride > self.width)
            .then_some((rows.size.min(PANEL_ROWS), self.columns.size))
    }

    /// How many rows there are, if this is one matrix whose columns are adjacent elements.
    pub fn transposed_rows(&self) -> Option<usize> {
        matches!(*self.outer, [rows] if rows.stride == self.width && self.columns.stride > self.width)
            .then(|| self.outer[0].size)
    }

    /// `len` columns of a matrix, for a tile that is as wide as all of them.
    pub fn columns_from(&self, left: usize, len: usize) -> Block {
        let start = self.start.wrapping_add(left * self.columns.stride);
        Block { start, rows: self.outer[0], columns: Dim { size: len, ..self.columns }, pitch: self.columns.size }
    }

    /// If the rows of a block are better taken from a dimension further out: the one whose elements are adjacent, as in an
    /// array whose dimensions are reversed, or else the first long one around tiny matrices.
    pub fn distant_panels(&self) -> Option<Panels<'_>> {
        let columns = Some(self.columns).filter(|columns| columns.stride > self.width)?.size;
        // A small panel would be over before the hardware had begun to fetch its columns ahead.
        let height = if columns < 8 { 8 * PANEL_ROWS } else { PANEL_ROWS };
        let fills_a_panel = |dim: &Dim| dim.size.min(height) * columns >= SMALLEST_PANEL;
        let adjacent = self.outer.iter().position(|dim| dim.stride == self.width && fills_a_panel(dim));
        let dim = adjacent.or_else(|| self.outer.iter().position(fills_a_panel)).filter(|&dim| dim > 0)?;
        let (rows, between) = (self.outer[dim], self.outer[..dim].iter().map(|dim| dim.size).product());
        if adjacent.is_some() {
            return Some(Panels { track: self, rows, height, between });
        }
        // The panels in between read and write the same cache lines, so they must fit together.
        let height = height.min(L1_BYTES / 2 / self.width / (between * columns));
        (self.outer[0].size * columns <= LARGEST_TINY && between * columns < SMALLEST_PANEL).then_some(Panels {
            track: self,
            rows,
            height,
            between,
        })
    }

    /// After how many elements they repeat, if the outermost dimension is expanded.
    #[inline]
    pub fn period(&self) -> Option<usize> {
        Some(self.outer.last().unwrap_or(&self.columns)).filter(|dim| dim.stride == 0).map(|dim| self.count / dim.size)
    }

    /// The address of the `nth` element, and how many elements and rows remain in its row and matrix.
    #[inline]
    pub fn locate(&self, nth: usize) -> (*mut u8, usize, usize) {
        let Some(rows) = self.outer.first() else {
            return (self.start.wrapping_add(nth * self.columns.stride), self.columns.size - nth, 1);
        };
        let (row, column) = (nth / self.columns.size, nth % self.columns.size);
        if self.outer.len() == 1 {
            let offset = row * rows.stride + column * self.columns.stride;
            return (self.start.wrapping_add(offset), self.columns.size - column, rows.size - row);
        }
        let step = |(at, left): (usize, usize), dim: &Dim| (at + left % dim.size * dim.stride, left / dim.size);
        let (offset, _) = self.outer.iter().fold((column * self.columns.stride, row), step);
        (self.start.wrapping_add(offset), self.columns.size - column, rows.size - row % rows.size)
    }

    /// Copies elements `first..first + count` into `tile` if `GATHER`, otherwise out of it.
    ///
    /// # Safety
    /// The elements must exist, and `tile` must be aligned, have room for them and not overlap the operand.
    pub unsafe fn transfer<const GATHER: bool>(&self, mut first: usize, count: usize, mut tile: *mut u8) {
        let end = first + count;
        while first < end {
            let (start, in_row, in_matrix) = self.locate(first);
            let columns = in_row.min(end - first);
            let rows = if columns == self.columns.size { in_matrix.min((end - first) / columns) } else { 1 };
            let block = Block {
                start,
                rows: Dim { size: rows, stride: self.outer.first().map_or(0, |dim| dim.stride) },
                columns: Dim { size: columns, ..self.columns },
                pitch: columns,
            };
            // Whole matrices that follow are found without divisions.
            let (len, mut matrices, mut apart) = (rows * columns, 1, 0);
            if let [down, next, ..] = *self.outer
                && len == down.size * self.columns.size
            {
                (matrices, apart) = ((next.size - first / len % next.size).min((end - first) / len), next.stride);
            }
            // Of many tiny matrices, one row of each makes a larger block.
            if GATHER && rows < FEWEST_PANEL_ROWS && columns < 8 && matrices > 2 * rows {
                for row in 0..rows {
                    let start = start.wrapping_add(row * block.rows.stride);
                    let block = Block { start, rows: Dim { size: matrices, stride: apart }, pitch: len, ..block };
                    // SAFETY: as below.
                    unsafe { block.transfer::<true>(self.width, tile.add(row * columns * self.width)) };
                }
                (first, tile) = (first + matrices * len, tile.wrapping_add(matrices * len * self.width));
                continue;
            }
            for nth in 0..matrices {
                let block = Block { start: start.wrapping_add(nth * apart), ..block };
                // SAFETY: the block is part of the view, which lies inside its buffer; the caller vouches for the tile.
                unsafe { block.transfer::<GATHER>(self.width, tile) };
                (first, tile) = (first + len, tile.wrapping_add(len * self.width));
            }
        }
    }
}

/// A track cut into blocks whose `rows` are those of an outer dimension, for a tile that holds all of it.
pub(super) struct Panels<'a> {
    track: &'a Track<'a>,
    rows: Dim,
    /// The most rows in a block.
    height: usize,
    /// Rows of the track from one row of a block to the next.
    between: usize,
}

impl Panels<'_> {
    pub fn len(&self) -> usize {
        self.track.count / (self.rows.size * self.track.columns.size) * self.rows.size.div_ceil(self.height)
    }

    pub fn are_tall(&self) -> bool {
        self.rows.size >= FEWEST_PANEL_ROWS
    }

    /// Copies the `nth` block to its place.
    ///
    /// # Safety
    /// The block must exist, and `tile` must be aligned, have room for the whole track and not overlap it.
    pub unsafe fn gather(&self, nth: usize, tile: *mut u8) {
        let (columns, down) = (self.track.columns, self.rows.size.div_ceil(self.height));
        let (matrix, top) = (nth / self.between / down, nth / self.between % down * self.height);
        let first = ((matrix * self.rows.size + top) * self.between + nth % self.between) * columns.size;
        let rows = Dim { size: self.height.min(self.rows.size - top), ..self.rows };
        let block = Block { start: self.track.locate(first).0, rows, columns, pitch: self.between * columns.size };
        // SAFETY: the caller vouches for both.
        unsafe { block.transfer::<true>(self.track.width, tile.add(first * self.track.width)) }
    }
}
