//! Copies of one strided rectangle of elements to another. Every other copy is made of these.

use super::row::take_strided;
use super::transpose;
use crate::cpu::narrow_arch;
use crate::cpu::tuning::SHUFFLED_ROW;
use bytemuck::Pod;
use faer::{MatMut, MatRef};
use std::mem::MaybeUninit;
use std::slice::{from_raw_parts, from_raw_parts_mut};

/// Where a rectangle's elements lie, at any alignment. Strides count elements.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub start: *mut u8,
    pub down: usize,
    pub across: usize,
}

impl Place {
    #[inline(always)]
    fn at<W>(self, row: usize, column: usize) -> *mut W {
        self.start.cast::<W>().wrapping_add(row * self.down + column * self.across)
    }

    #[inline(always)]
    fn transposed(self) -> Self {
        Self { down: self.across, across: self.down, ..self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Block {
    pub to: Place,
    pub from: Place,
    pub rows: usize,
    pub columns: usize,
}

/// Each special route names the benchmark row that it is kept for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    /// Contiguous rows on both sides: `copy/cat columns`.
    Rows,
    /// Contiguous columns become contiguous rows, by shuffles: `copy/transposed`.
    Transpose,
    /// Each row is one repeated element: `pointwise/matrix plus a column`.
    Broadcast,
    /// Every second, third or fourth element, by shuffles: `copy/image to planes`.
    Deinterleave,
    /// The general route.
    Elements,
}

impl Route {
    const FASTEST_FIRST: [Self; 5] = [Self::Rows, Self::Transpose, Self::Broadcast, Self::Deinterleave, Self::Elements];

    #[inline(always)]
    fn accepts<W>(self, Block { to, from, rows, columns }: Block) -> bool {
        let has_rows = to.across == 1 && columns >= 2;
        match self {
            Self::Rows => has_rows && from.across == 1,
            Self::Transpose => has_rows && from.down == 1 && transpose::accepts::<W>(rows, columns),
            Self::Broadcast => has_rows && from.across == 0,
            Self::Deinterleave => {
                let is_aligned = to.at::<W>(0, 0).is_aligned() && from.at::<W>(0, 0).is_aligned();
                has_rows && (2..=4).contains(&from.across) && columns >= SHUFFLED_ROW && is_aligned
            }
            Self::Elements => true,
        }
    }
}

/// Copies a matrix into another of its shape.
pub fn copy_matrix<T: Pod>(to: MatMut<'_, T>, from: MatRef<'_, T>) {
    assert!(matches!(size_of::<T>(), 1 | 2 | 4 | 8) && to.shape() == from.shape());
    let unsigned = |stride| usize::try_from(stride).expect("not negative");
    let place = |start: *const T, down, across| Place {
        start: start.cast_mut().cast(),
        down: unsigned(down),
        across: unsigned(across),
    };
    let (rows, columns) = from.shape();
    let (to, from) = (
        place(to.as_ptr_mut(), to.row_stride(), to.col_stride()),
        place(from.as_ptr(), from.row_stride(), from.col_stride()),
    );
    // SAFETY: both are borrowed matrices, and the one that is written is ours alone.
    unsafe { Block { to, from, rows, columns }.copy(size_of::<T>()) }
}

impl Block {
    /// Copies elements of this width.
    ///
    /// # Safety
    /// Both places must be valid memory for the whole rectangle, and apart.
    #[inline(always)]
    pub unsafe fn copy(self, width: usize) {
        let copy = match width {
            1 => Self::copy_as::<u8>,
            2 => Self::copy_as::<u16>,
            4 => Self::copy_as::<u32>,
            _ => Self::copy_as::<u64>,
        };
        let is_column_major = self.to.down == 1 && self.to.across != 1;
        // SAFETY: the caller vouches for the block, and `None` asks for a route that accepts it.
        unsafe { copy(if is_column_major { self.transposed() } else { self }, None) }
    }

    #[inline(always)]
    fn transposed(self) -> Self {
        Self { to: self.to.transposed(), from: self.from.transposed(), rows: self.columns, columns: self.rows }
    }

    /// # Safety
    /// As for [`Self::copy`], and a route that is `forced` must accept the block.
    unsafe fn copy_as<W: Copy>(self, forced: Option<Route>) {
        let route = forced.or_else(|| Route::FASTEST_FIRST.into_iter().find(|route| route.accepts::<W>(self)));
        let Self { to, from, rows, columns } = self;
        // SAFETY: the caller vouches for the block, and the route for the strides and sizes that its loop needs.
        unsafe {
            match route {
                Some(Route::Rows) => vectorised!(on narrow_arch(), match columns {
                    ..=4 => self.by_chunks::<W, 2, false>(),
                    5..=8 => self.by_chunks::<W, 4, false>(),
                    9..=16 => self.by_chunks::<W, 8, false>(),
                    17..=32 => self.by_chunks::<W, 16, false>(),
                    _ => for row in 0..rows {
                        to.at::<W>(row, 0).cast::<u8>().copy_from_nonoverlapping(from.at::<W>(row, 0).cast(), columns * size_of::<W>());
                    },
                }),
                Some(Route::Transpose) => {
                    transpose::copy::<W>((to.at(0, 0), to.down), (from.at(0, 0), from.across), rows, columns)
                }
                Some(Route::Broadcast) => vectorised!(on narrow_arch(), match columns {
                    ..=4 => self.by_chunks::<W, 2, true>(),
                    5..=8 => self.by_chunks::<W, 4, true>(),
                    9..=16 => self.by_chunks::<W, 8, true>(),
                    17..64 => self.by_chunks::<W, 16, true>(),
                    _ => self.by_chunks::<W, 64, true>(),
                }),
                Some(Route::Deinterleave) => vectorised!(on narrow_arch(), for row in 0..rows {
                    let slots = from_raw_parts_mut(to.at::<MaybeUninit<W>>(row, 0), columns);
                    take_strided(slots, from_raw_parts(from.at(row, 0), (columns - 1) * from.across + 1), from.across);
                }),
                Some(Route::Elements) | None => {
                    // The inner loop is the long one.
                    let Self { to, from, rows, columns } = if columns < rows.min(8) { self.transposed() } else { self };
                    for row in 0..rows {
                        for column in 0..columns {
                            to.at::<W>(row, column).write_unaligned(from.at::<W>(row, column).read_unaligned());
                        }
                    }
                }
            }
        }
    }

    /// Writes each row `N` elements at a time, which costs less than a call to `memcpy`. The last `N` overlap the others.
    ///
    /// # Safety
    /// A row must have at least `N` elements. Unless it is a `BROADCAST` of 16 or more, it must have at most `2 * N`.
    #[inline(always)]
    unsafe fn by_chunks<W: Copy, const N: usize, const BROADCAST: bool>(self) {
        for row in 0..self.rows {
            let (to, from) = (self.to.at::<W>(row, 0), self.from.at::<W>(row, 0));
            // SAFETY: each chunk is inside the row.
            unsafe {
                let first = from.read_unaligned();
                let chunk = |left: usize| {
                    let values = if BROADCAST { [first; N] } else { from.add(left).cast::<[W; N]>().read_unaligned() };
                    to.add(left).cast::<[W; N]>().write_unaligned(values);
                };
                chunk(0);
                let mut left = N;
                while BROADCAST && N >= 16 && left + N < self.columns {
                    chunk(left);
                    left += N;
                }
                chunk(self.columns - N);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::Element;

    fn check<W: Element>() {
        let source: Vec<W> = (0..20_000i64).map(|nth| (nth % 251).cast()).collect();
        let mut used = Vec::new();
        for (rows, columns) in
            [1, 3, 17, 67].into_iter().flat_map(|rows| [1, 2, 5, 9, 17, 35, 70].map(|columns| (rows, columns)))
        {
            for (down, across) in [(columns + 1, 1), (1, rows + 1), (1, 0), (0, 1), (1, 3), (2 * columns, 2)] {
                let mut wanted = vec![W::default(); rows * (columns + 1)];
                for (row, column) in (0..rows * columns).map(|at| (at / columns, at % columns)) {
                    wanted[row * (columns + 1) + column] = source[row * down + column * across];
                }
                for route in Route::FASTEST_FIRST {
                    let mut out = vec![W::default(); wanted.len()];
                    let to = Place { start: out.as_mut_ptr().cast(), down: columns + 1, across: 1 };
                    let block = Block {
                        to,
                        from: Place { start: source.as_ptr().cast_mut().cast(), down, across },
                        rows,
                        columns,
                    };
                    if route.accepts::<W>(block) {
                        // SAFETY: both vectors hold the rectangle, and the route accepts it.
                        unsafe { block.copy_as::<W>(Some(route)) };
                        assert!(out == wanted, "{route:?} on {rows}x{columns}, strides {down} and {across}");
                        used.push(route);
                    }
                }
            }
        }
        let is_available = |route: &&Route| **route != Route::Transpose || transpose::accepts::<W>(64, 64);
        assert!(Route::FASTEST_FIRST.iter().filter(is_available).all(|route| used.contains(route)));
    }

    #[test]
    fn every_route_copies_all_that_it_accepts() {
        check::<u8>();
        check::<i16>();
        check::<i32>();
        check::<i64>();
    }
}
