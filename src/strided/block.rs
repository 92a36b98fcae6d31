//! Copies between a strided rectangle of elements and a tile.

use super::row::{block_starts, copy_bytes, take_strided};
use crate::cpu::narrow_arch;
use bytemuck::Pod;
use faer::{MatMut, MatRef};
use std::mem::MaybeUninit;
use std::slice::{from_raw_parts, from_raw_parts_mut};

/// A shorter strided row is over before a loop of shuffles has started.
const SHORTEST_SHUFFLED: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Dim {
    pub size: usize,
    /// In bytes.
    pub stride: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Block {
    pub start: *mut u8,
    pub rows: Dim,
    pub columns: Dim,
    /// Elements from one row of the tile to the next.
    pub pitch: usize,
}

/// Copies a matrix into one whose rows are adjacent elements.
pub fn copy_matrix<T: Pod>(to: MatMut<'_, T>, from: MatRef<'_, T>) {
    let (width, unsigned) = (size_of::<T>(), |stride| usize::try_from(stride).expect("not negative"));
    assert!(matches!(width, 1 | 2 | 4 | 8) && to.shape() == from.shape() && to.col_stride() == 1);
    let dim = |size, stride| Dim { size, stride: unsigned(stride) * width };
    let (rows, columns) = (dim(from.nrows(), from.row_stride()), dim(from.ncols(), from.col_stride()));
    let block = Block { start: from.as_ptr().cast_mut().cast(), rows, columns, pitch: unsigned(to.row_stride()) };
    // SAFETY: the block is a borrowed matrix, which is only read, and the tile is one of its shape that is ours alone.
    unsafe { block.transfer::<true>(width, to.as_ptr_mut().cast()) }
}

impl Block {
    #[inline(always)]
    pub fn at<W>(self, row: usize, column: usize) -> *mut W {
        self.start.wrapping_add(row * self.rows.stride + column * self.columns.stride).cast()
    }

    /// Copies elements of this width into `tile` if `GATHER`, otherwise out of it.
    ///
    /// # Safety
    /// The block must be valid memory, at any alignment. `tile` must be aligned, have room for it and not overlap it.
    #[inline(always)]
    pub unsafe fn transfer<const GATHER: bool>(&self, width: usize, tile: *mut u8) {
        // SAFETY: the caller vouches for both.
        unsafe {
            match width {
                1 => self.transfer_as::<u8, GATHER>(tile),
                2 => self.transfer_as::<u16, GATHER>(tile.cast()),
                4 => self.transfer_as::<u32, GATHER>(tile.cast()),
                _ => self.transfer_as::<u64, GATHER>(tile.cast()),
            }
        }
    }

    /// Each loop has its own copy of the block. It would read a borrowed one again after every store.
    #[inline]
    unsafe fn transfer_as<W: Copy, const GATHER: bool>(&self, tile: *mut W) {
        let (block, rows, columns, width) = (*self, self.rows.size, self.columns.size, size_of::<W>());
        // SAFETY: the caller vouches for both, and every row and column below is inside the block.
        unsafe {
            if self.columns.stride == width && (columns >= 4 || columns >= 2 && self.pitch == columns) {
                self.transfer_adjacent::<W, GATHER>(tile);
            } else if GATHER && columns >= 2 {
                self.gather_apart(tile);
            } else if columns < 8 {
                (0..columns).for_each(|column| (0..rows).for_each(|row| block.one::<W, GATHER>(tile, row, column)));
            } else {
                block.by_elements::<W, GATHER>(tile, columns);
            }
        }
    }

    #[inline(always)]
    unsafe fn one<W, const GATHER: bool>(self, tile: *mut W, row: usize, column: usize) {
        // SAFETY: the caller vouches for the place, in the block and in the tile.
        unsafe {
            let (element, slot) = (self.at::<W>(row, column), tile.add(row * self.pitch + column));
            if GATHER { slot.write(element.read_unaligned()) } else { element.write_unaligned(slot.read()) }
        }
    }

    /// A constant number of `columns` is unrolled.
    #[inline(always)]
    unsafe fn by_elements<W, const GATHER: bool>(self, tile: *mut W, columns: usize) {
        for row in 0..self.rows.size {
            // SAFETY: the caller vouches for so many columns, in the block and in the tile.
            (0..columns).for_each(|column| unsafe { self.one::<W, GATHER>(tile, row, column) });
        }
    }

    /// For rows of adjacent elements. Those of two or three must have no gaps in the tile.
    #[inline(always)]
    unsafe fn transfer_adjacent<W: Copy, const GATHER: bool>(&self, tile: *mut W) {
        // SAFETY: the caller vouches for both, and each call gets rows of the length that it needs.
        unsafe {
            match self.columns.size {
                2 => self.transfer_rows::<[W; 2], GATHER>(tile.cast()),
                3 => self.transfer_rows::<[W; 3], GATHER>(tile.cast()),
                4 if self.pitch == 4 => self.transfer_rows::<[W; 4], GATHER>(tile.cast()),
                columns @ ..=32 => vectorised!(on narrow_arch(), match columns {
                    ..=8 => self.transfer_ends::<W, 4, GATHER>(tile),
                    9..=16 => self.transfer_ends::<W, 8, GATHER>(tile),
                    _ => self.transfer_ends::<W, 16, GATHER>(tile),
                }),
                columns => (0..self.rows.size).for_each(|row| {
                    let (elements, slots) = (self.at::<u8>(row, 0), tile.add(row * self.pitch).cast::<u8>());
                    let (from, to) = if GATHER { (elements, slots) } else { (slots, elements) };
                    copy_bytes(to, from, columns * size_of::<W>());
                }),
            }
        }
    }

    /// For two or more columns, however far apart.
    #[inline(always)]
    unsafe fn gather_apart<W: Copy>(&self, tile: *mut W) {
        let (rows, columns, width) = (self.rows.size, self.columns.size, size_of::<W>());
        // SAFETY: the caller vouches for both, and each call gets rows of the length that it needs.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if self.rows.stride == width && self.columns.stride > width && super::transpose::gather(*self, tile) {
                return;
            }
            match columns {
                ..=4 if self.pitch == columns && self.rows.stride == width && rows >= SHORTEST_SHUFFLED => {
                    vectorised!(on narrow_arch(), match columns {
                        2 => self.interleave::<W, 2>(from_raw_parts_mut(tile.cast(), rows)),
                        3 => self.interleave::<W, 3>(from_raw_parts_mut(tile.cast(), rows)),
                        _ => self.interleave::<W, 4>(from_raw_parts_mut(tile.cast(), rows)),
                    });
                }
                2 => self.by_elements::<W, true>(tile, 2),
                3 => self.by_elements::<W, true>(tile, 3),
                _ if self.columns.stride == 0 => vectorised!(on narrow_arch(), match columns {
                    ..=8 => self.spread::<W, 4>(tile),
                    9..=16 => self.spread::<W, 8>(tile),
                    17..64 => self.spread::<W, 16>(tile),
                    _ => self.spread::<W, 64>(tile),
                }),
                SHORTEST_SHUFFLED.. if self.columns.stride <= 4 * width && self.at::<W>(0, 0).is_aligned() => {
                    let step = self.columns.stride / width;
                    for row in 0..rows {
                        let slots = from_raw_parts_mut(tile.add(row * self.pitch).cast::<MaybeUninit<W>>(), columns);
                        let elements = from_raw_parts(self.at(row, 0), (columns - 1) * step + 1);
                        vectorised!(on narrow_arch(), take_strided(slots, elements, step));
                    }
                }
                _ => self.gather_by_fours(tile),
            }
        }
    }

    /// Takes four columns at a time, in the order in which they lie.
    #[inline(always)]
    unsafe fn gather_by_fours<W: Copy>(self, tile: *mut W) {
        let (rows, columns, apart) = (self.rows.size, self.columns.size, self.columns.stride);
        // SAFETY: a row has at least four elements, in the block and in the tile.
        let four = move |row, left| unsafe {
            let (first, slots) = (self.at::<W>(row, left), tile.add(row * self.pitch + left));
            let element = |nth: usize| first.byte_add(nth * apart).read_unaligned();
            // Four bytes cost more to put together than to store.
            match size_of::<W>() {
                1 => (0..4).for_each(|nth| slots.add(nth).write(element(nth))),
                _ => slots.cast::<[W; 4]>().write([0, 1, 2, 3].map(element)),
            }
        };
        if rows >= 4 && self.rows.stride < apart {
            block_starts(columns, 4).for_each(|left| (0..rows).for_each(|row| four(row, left)));
            return;
        }
        // The last four stay out of the loop, which then needs no comparison.
        for row in 0..rows {
            (0..(columns - 1) / 4).for_each(|group| four(row, 4 * group));
            four(row, columns - 4);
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

    /// Moves each row of adjacent elements as its first `N` and its last `N`, which costs less than a call to `memcpy`.
    #[inline(always)]
    unsafe fn transfer_ends<W, const N: usize, const GATHER: bool>(self, tile: *mut W) {
        for row in 0..self.rows.size {
            // SAFETY: a row has at least `N` elements, in the block and in the tile.
            unsafe {
                let (elements, slots) = (self.at::<W>(row, 0), tile.add(row * self.pitch));
                let (from, to) = if GATHER { (elements, slots) } else { (slots, elements) };
                for left in [0, self.columns.size - N] {
                    to.add(left).cast::<[W; N]>().write_unaligned(from.add(left).cast::<[W; N]>().read_unaligned());
                }
            }
        }
    }

    /// Makes rows of `N` columns that are adjacent elements, as pixels are made of planes. It compiles to shuffles.
    #[inline(always)]
    unsafe fn interleave<W: Copy, const N: usize>(self, tile: &mut [MaybeUninit<[W; N]>]) {
        let columns: [*mut W; N] = std::array::from_fn(|column| self.at(0, column));
        for (row, slots) in tile.iter_mut().enumerate() {
            // SAFETY: the block has as many rows as the tile.
            slots.write(columns.map(|column| unsafe { column.add(row).read_unaligned() }));
        }
    }

    /// Fills each row of the tile with the block's one element for it, `N` at a time. The last `N` overlap the others.
    /// Under 16, `N` is at least half of a row.
    #[inline(always)]
    unsafe fn spread<W: Copy, const N: usize>(self, tile: *mut W) {
        let (columns, pitch) = (self.columns.size, self.pitch);
        for row in 0..self.rows.size {
            // SAFETY: a row has at least `N` elements, in the block and in the tile.
            unsafe {
                let (values, slots) = ([self.at::<W>(row, 0).read_unaligned(); N], tile.add(row * pitch));
                slots.cast::<[W; N]>().write(values);
                let mut left = N;
                while N >= 16 && left + N < columns {
                    slots.add(left).cast::<[W; N]>().write(values);
                    left += N;
                }
                slots.add(columns - N).cast::<[W; N]>().write(values);
            }
        }
    }
}
