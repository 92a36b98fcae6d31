//! One operand as the driver sees it: merged dimensions in bytes, and copies between them and a contiguous tile.

use super::take_strided;
use crate::tensor::View;
use smallvec::SmallVec;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

#[derive(Clone, Copy)]
struct Dim {
    size: usize,
    stride: usize,
}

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

/// A rectangle of elements in an operand's memory.
#[derive(Clone, Copy)]
struct Block {
    start: *mut u8,
    rows: Dim,
    columns: Dim,
}

impl<'a> Track<'a> {
    #[inline(always)]
    pub fn new(view: &'a View) -> Self {
        let width = view.dtype().width();
        let mut track = Self {
            start: view.start(),
            count: view.count(),
            width,
            columns: Dim { size: 1, stride: width },
            outer: SmallVec::new(),
            _view: PhantomData,
        };
        for (size, stride) in view.dims().rev().filter(|&(size, _)| size > 1) {
            let (stride, inner) = (stride * width, track.outer.last_mut().unwrap_or(&mut track.columns));
            match inner.size {
                1 => *inner = Dim { size, stride },
                _ if inner.size.checked_mul(inner.stride) == Some(stride) => inner.size *= size,
                _ => track.outer.push(Dim { size, stride }),
            }
        }
        track
    }

    #[inline]
    pub fn is_one_row(&self) -> bool {
        self.outer.is_empty()
    }

    /// The length of a row, if a kernel can use rows where they are.
    #[inline]
    pub fn usable_row(&self) -> Option<usize> {
        (self.columns.stride == self.width && self.start.addr() & (self.width - 1) == 0).then_some(self.columns.size)
    }

    /// The length of a row, if it jumps through memory while the columns are adjacent.
    #[inline]
    pub fn transposed_row(&self) -> Option<usize> {
        let rows = self.outer.first()?;
        (rows.stride == self.width && rows.size >= 8 && self.columns.stride > self.width).then_some(self.columns.size)
    }

    /// After how many elements they repeat, if the outermost dimension is expanded.
    #[inline]
    pub fn period(&self) -> Option<usize> {
        self.outer.last().filter(|dim| dim.stride == 0).map(|dim| self.count / dim.size)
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
            };
            // SAFETY: the block is part of the view, which lies inside its buffer; the caller vouches for the tile.
            unsafe {
                match self.width {
                    1 => block.transfer::<u8, GATHER>(tile),
                    2 => block.transfer::<u16, GATHER>(tile.cast()),
                    4 => block.transfer::<u32, GATHER>(tile.cast()),
                    _ => block.transfer::<u64, GATHER>(tile.cast()),
                }
            }
            first += rows * columns;
            tile = tile.wrapping_add(rows * columns * self.width);
        }
    }
}

impl Block {
    #[inline(always)]
    fn at<W>(self, row: usize, column: usize) -> *mut W {
        self.start.wrapping_add(row * self.rows.stride + column * self.columns.stride).cast()
    }

    /// # Safety
    /// The block must be valid memory, at any alignment, and `tile` as in [`Track::transfer`].
    #[inline]
    unsafe fn transfer<W: Copy, const GATHER: bool>(self, tile: *mut W) {
        let (rows, columns, width) = (self.rows.size, self.columns.size, size_of::<W>());
        // SAFETY: every row and column below is inside the block, and every index inside the tile.
        unsafe {
            let one = |row, column| {
                let (element, slot) = (self.at::<W>(row, column), tile.add(row * columns + column));
                if GATHER { slot.write(element.read_unaligned()) } else { element.write_unaligned(slot.read()) }
            };
            if (2..=4).contains(&columns) && self.columns.stride == width {
                match columns {
                    2 => self.transfer_rows::<[W; 2], GATHER>(tile.cast()),
                    3 => self.transfer_rows::<[W; 3], GATHER>(tile.cast()),
                    _ => self.transfer_rows::<[W; 4], GATHER>(tile.cast()),
                }
            } else if columns < 8 {
                (0..columns).for_each(|column| (0..rows).for_each(|row| one(row, column)));
            } else if self.columns.stride == width {
                for row in 0..rows {
                    let (elements, slots) = (self.at::<u8>(row, 0), tile.add(row * columns).cast::<u8>());
                    let (from, to) = if GATHER { (elements, slots) } else { (slots, elements) };
                    to.copy_from_nonoverlapping(from, columns * width);
                }
            } else if GATHER && self.columns.stride == 0 {
                vectorised!(match columns {
                    ..16 => self.spread::<W, 8>(tile),
                    16..64 => self.spread::<W, 16>(tile),
                    _ => self.spread::<W, 64>(tile),
                });
            } else if GATHER && self.rows.stride == width && rows >= SQUARE && columns >= SQUARE {
                vectorised!(self.gather_transposed(tile));
            } else if GATHER && self.columns.stride <= 4 * width && self.at::<W>(0, 0).is_aligned() {
                let step = self.columns.stride / width;
                for row in 0..rows {
                    let slots =
                        std::slice::from_raw_parts_mut(tile.add(row * columns).cast::<MaybeUninit<W>>(), columns);
                    let elements = std::slice::from_raw_parts(self.at(row, 0), (columns - 1) * step + 1);
                    vectorised!(take_strided(slots, elements, step));
                }
            } else if GATHER {
                // Four at a time, the last four overlapping the others.
                for row in 0..rows {
                    let four = |left| {
                        let elements = [0, 1, 2, 3].map(|nth| self.at::<W>(row, left + nth).read_unaligned());
                        tile.add(row * columns + left).cast::<[W; 4]>().write(elements);
                    };
                    (0..(columns - 1) / 4).for_each(|group| four(4 * group));
                    four(columns - 4);
                }
            } else {
                (0..rows).for_each(|row| (0..columns).for_each(|column| one(row, column)));
            }
        }
    }

    /// Moves each row as one value of type `R`.
    #[inline(always)]
    unsafe fn transfer_rows<R, const GATHER: bool>(self, tile: *mut R) {
        for row in 0..self.rows.size {
            // SAFETY: a row is one `R`, in the block and in the tile.
            unsafe {
                let (elements, slot) = (self.at::<R>(row, 0), tile.add(row));
                if GATHER { slot.write(elements.read_unaligned()) } else { elements.write_unaligned(slot.read()) }
            }
        }
    }

    /// Fills each row of the tile with the block's one element for it, `N` at a time. The last `N` overlap the others.
    #[inline(always)]
    unsafe fn spread<W: Copy, const N: usize>(self, tile: *mut W) {
        let columns = self.columns.size;
        for row in 0..self.rows.size {
            // SAFETY: a row has at least `N` elements, in the block and in the tile.
            unsafe {
                let (values, slots) = ([self.at::<W>(row, 0).read_unaligned(); N], tile.add(row * columns));
                let mut left = 0;
                while left + N < columns {
                    slots.add(left).cast::<[W; N]>().write(values);
                    left += N;
                }
                slots.add(columns - N).cast::<[W; N]>().write(values);
            }
        }
    }

    /// Goes square by square through the stack, so that each cache line is touched once whatever the strides.
    /// The last squares overlap their neighbours instead of being partial.
    #[inline(always)]
    unsafe fn gather_transposed<W: Copy>(self, tile: *mut W) {
        let (rows, columns) = (self.rows.size, self.columns.size);
        for left in (0..columns).step_by(SQUARE).map(|left| left.min(columns - SQUARE)) {
            for top in (0..rows).step_by(SQUARE).map(|top| top.min(rows - SQUARE)) {
                // SAFETY: the square is inside the block and the tile, and a column's elements are adjacent.
                unsafe {
                    let mut square = [self.at::<[W; SQUARE]>(top, left).read_unaligned(); SQUARE];
                    for (column, line) in square.iter_mut().enumerate().skip(1) {
                        *line = self.at::<[W; SQUARE]>(top, left + column).read_unaligned();
                    }
                    for (row, line) in transposed(square).into_iter().enumerate() {
                        tile.add((top + row) * columns + left).cast::<[W; SQUARE]>().write(line);
                    }
                }
            }
        }
    }
}

const SQUARE: usize = 16;

/// Four rounds of interleaving the two halves, which compiles to vector shuffles.
#[inline(always)]
fn transposed<W: Copy>(mut square: [[W; SQUARE]; SQUARE]) -> [[W; SQUARE]; SQUARE] {
    for _ in 0..SQUARE.ilog2() {
        let before = square;
        let (front, back) = before.as_flattened().split_at(SQUARE * SQUARE / 2);
        for ((pair, &a), &b) in square.as_flattened_mut().chunks_exact_mut(2).zip(front).zip(back) {
            (pair[0], pair[1]) = (a, b);
        }
    }
    square
}
