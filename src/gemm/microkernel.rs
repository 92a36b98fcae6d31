//! The micro-kernel: a product whose right-hand rows may start anywhere, and so may overlap. With one row for each
//! element of a filter, it is a convolution that needs no im2col. It is one body for every instruction set, and relies on
//! loops being unrolled into registers: only the benchmarks show when one is not.

use crate::cpu::tuning::{PREFETCHED_DEPTH, PREFETCHED_ROW_BYTES, STRIP_AHEAD_BYTES, TERMS_AHEAD};
use crate::cpu::{arch, narrow_arch, prefetch};
use crate::kernels::Number;
use crate::kernels::vectors::{lanes, mask, most_lanes};
use faer::{MatMut, MatRef};
use pulp::{Simd, WithSimd};
use std::hint::black_box;

/// Rows of the output that one pass computes.
pub const ROW_STEP: usize = 6;

/// Enough to fill a register of 256 bits.
#[inline(always)]
pub const fn fewest_columns<T: Number>() -> usize {
    if T::INTEGER { most_lanes::<T>() } else { most_lanes::<T>() / 2 }
}

/// `out[i, j] = alpha * Σ weights[i, k] * source[starts[k] + j]`, added to `out` if `accumulate`.
pub struct Product<'a, T> {
    /// Its columns must be adjacent, and at least [`fewest_columns`].
    pub out: MatMut<'a, T>,
    pub weights: MatRef<'a, T>,
    pub source: &'a [T],
    pub starts: &'a [usize],
    /// If given, a row is cut into strips as wide as the widest register, which lie this far apart. The last overlaps the
    /// one before it, and ends with the row. A strip's rows are adjacent, and `starts` must be theirs.
    pub strips_apart: Option<usize>,
    pub alpha: T,
    pub accumulate: bool,
}

impl<T: Number> Product<'_, T> {
    pub fn run(self) {
        let is_wide = self.out.ncols() >= most_lanes::<T>();
        assert!(self.out.col_stride() == 1 && self.out.ncols() >= fewest_columns::<T>());
        assert!(self.weights.shape() == (self.out.nrows(), self.starts.len()));
        assert!(self.strips_apart.is_none_or(|apart| is_wide && apart >= most_lanes::<T>()));
        if is_wide { arch() } else { narrow_arch() }.dispatch(self);
    }

    /// How far from its row's start the register with this first column is.
    #[inline(always)]
    fn place<S: Simd>(&self, column: usize) -> usize {
        let (strip, columns) = (most_lanes::<T>(), self.out.ncols());
        match self.strips_apart {
            None => column,
            Some(apart) if column + lanes::<T, S>() <= columns / strip * strip => {
                column / strip * apart + column % strip
            }
            Some(apart) => columns / strip * apart + column - (columns - strip),
        }
    }

    /// Computes up to `ROWS` of the `wanted` rows, and returns how many. The last is taken again to fill a block.
    #[inline(always)]
    fn rows<S: Simd, const ROWS: usize>(&mut self, simd: S, top: usize, wanted: usize) -> usize {
        assert!(!T::INTEGER || wanted >= ROWS, "integers take whole blocks");
        let (mut left, count) = (0, if T::INTEGER { ROWS } else { wanted.min(ROWS) });
        // Hidden, or the optimiser spends an addition on each row of each term.
        let rows = black_box(std::array::from_fn(|row| row.min(count - 1) as isize * self.weights.row_stride()));
        while left < self.out.ncols() {
            let is_wide = ROWS <= 2 || S::REGISTER_COUNT >= 32 && !T::INTEGER;
            left += lanes::<T, S>()
                * match (self.out.ncols() - left).div_ceil(lanes::<T, S>()) {
                    3 | 5 if is_wide => self.block::<S, ROWS, 3>(simd, (top, left), &rows, count),
                    4.. if is_wide => self.block::<S, ROWS, 4>(simd, (top, left), &rows, count),
                    2.. if !T::INTEGER => self.block::<S, ROWS, 2>(simd, (top, left), &rows, count),
                    _ => self.block::<S, ROWS, 1>(simd, (top, left), &rows, count),
                };
        }
        count
    }

    /// Keeps a block of `ROWS` by `WIDE` registers for the whole sum, and returns `WIDE`. A last register that
    /// would pass the end of the row overlaps the one before it.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
    fn block<S: Simd, const ROWS: usize, const WIDE: usize>(
        &mut self,
        simd: S,
        (top, left): (usize, usize),
        rows: &[isize; ROWS],
        count: usize,
    ) -> usize {
        let zero = T::ZERO.splat(simd);
        let mut sums = [[zero; WIDE]; ROWS];
        let lanes = lanes::<T, S>();
        let overlap = (left + WIDE * lanes).saturating_sub(self.out.ncols());
        let offset = |column: usize| left + column * lanes - if column + 1 == WIDE { overlap } else { 0 };
        // SAFETY: the callers keep the block inside `out`, and have checked the shapes and every start.
        unsafe {
            let (corner, down) = (self.out.as_ptr_mut(), self.out.row_stride());
            let out = |row, column| {
                corner.wrapping_offset((top + row) as isize * down).wrapping_add(offset(column)).cast::<T::Vector<S>>()
            };
            let mut terms = Terms {
                sources: [self.source.as_ptr(); WIDE],
                weights: self.weights.ptr_at(top, 0),
                rows: *rows,
                across: self.weights.col_stride(),
            };
            for column in 0..WIDE {
                terms.sources[column] = terms.sources[column].add(self.place::<S>(offset(column)));
            }
            let one = T::ONE.splat(simd);
            let mut starts = self.starts;
            // A single row has too few sums to hide the time that an addition takes, so it keeps two of each.
            if ROWS == 1 && !T::INTEGER {
                let (mut others, pairs);
                (others, (pairs, starts)) = (sums, starts.as_chunks());
                for &[first, second] in pairs {
                    terms.add_next(simd, &mut sums, first);
                    terms.add_next(simd, &mut others, second);
                }
                for column in 0..WIDE {
                    sums[0][column] = T::multiply_add(simd, one, others[0][column], sums[0][column]);
                }
            }
            let is_full = ROWS == ROW_STEP && WIDE > 1 && (terms.across == 1 || self.strips_apart.is_some());
            if is_full
                && (starts.len() >= PREFETCHED_DEPTH || self.out.ncols() * size_of::<T>() >= PREFETCHED_ROW_BYTES)
            {
                (0..ROWS).for_each(|row| (0..WIDE).for_each(|column| prefetch(out(row, column))));
            }
            // Nearly all of a large product is spent here, so the loop is unrolled and fetches a row for the next pass.
            if is_full && terms.across == 1 {
                let (ahead, fours) = (
                    (ROWS + left / (WIDE * lanes) % ROWS) as isize * self.weights.row_stride(),
                    starts.as_chunks::<4>(),
                );
                if self.strips_apart.is_some() {
                    for four in 0..fours.0.len() {
                        prefetch(terms.weights.wrapping_offset(ahead));
                        for nth in 0..4 {
                            terms.add_next(simd, &mut sums, terms.strip_row::<S>(4 * four + nth));
                        }
                    }
                } else {
                    for four in fours.0 {
                        prefetch(terms.weights.wrapping_offset(ahead));
                        for nth in 0..4 {
                            terms.add_next(simd, &mut sums, four[nth]);
                        }
                    }
                }
                starts = fours.1;
            } else if is_full {
                // Transposed weights have a cache line for each term. Some passes fetch the lines of later rows instead.
                let line = most_lanes::<T>();
                let later = if left == 0 && (top / ROWS).is_multiple_of(line / ROW_STEP) { line } else { 0 };
                let ahead = TERMS_AHEAD * terms.across + (ROWS - 1 + later) as isize;
                for row in 0..starts.len() {
                    prefetch(terms.weights.wrapping_offset(ahead));
                    terms.add_next(simd, &mut sums, terms.strip_row::<S>(row));
                }
                starts = &[];
            }
            for &start in starts {
                terms.add_next(simd, &mut sums, start);
            }
            // These loops are kept small. Unless they are unrolled, every sum above is also stored after every term.
            let alpha = self.alpha.splat(simd);
            if !self.accumulate {
                for row in 0..ROWS {
                    if row == count {
                        break;
                    }
                    for column in 0..WIDE {
                        out(row, column).write_unaligned(T::multiply_add(simd, alpha, sums[row][column], zero));
                    }
                }
            } else if WIDE == 1 && overlap > 0 {
                for row in 0..ROWS {
                    if row == count {
                        break;
                    }
                    let new = T::masked(simd, T::multiply_add(simd, alpha, sums[row][0], zero), mask::<T, S>(overlap));
                    out(row, 0).write_unaligned(T::multiply_add(simd, one, new, out(row, 0).read_unaligned()));
                }
            } else {
                for row in 0..ROWS {
                    if row == count {
                        break;
                    }
                    // All are read before any is written, so overlapping registers agree.
                    for column in 0..WIDE {
                        let old = out(row, column).read_unaligned();
                        sums[row][column] = T::multiply_add(simd, alpha, sums[row][column], old);
                    }
                    for column in 0..WIDE {
                        out(row, column).write_unaligned(sums[row][column]);
                    }
                }
            }
        }
        WIDE
    }
}

/// Where a block's factors are.
struct Terms<T, const ROWS: usize, const WIDE: usize> {
    sources: [*const T; WIDE],
    weights: *const T,
    rows: [isize; ROWS],
    across: isize,
}

impl<T: Number, const ROWS: usize, const WIDE: usize> Terms<T, ROWS, WIDE> {
    /// # Safety
    /// The next column of weights must exist, and a register at `start` from each source.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
    unsafe fn add_next<S: Simd>(&mut self, simd: S, sums: &mut [[T::Vector<S>; WIDE]; ROWS], start: usize) {
        let mut values = [T::ZERO.splat(simd); WIDE];
        // SAFETY: the caller vouches for both.
        unsafe {
            for column in 0..WIDE {
                values[column] = self.sources[column].add(start).cast::<T::Vector<S>>().read_unaligned();
            }
            for row in 0..ROWS {
                let weight = self.weights.offset(self.rows[row]).read().splat(simd);
                for column in 0..WIDE {
                    sums[row][column] = T::multiply_add(simd, weight, values[column], sums[row][column]);
                }
            }
        }
        self.weights = self.weights.wrapping_offset(self.across);
    }

    /// Fetches each strip ahead, and returns the start of this row of them. Not looking that up leaves time for the fetch.
    #[inline(always)]
    fn strip_row<S: Simd>(&self, row: usize) -> usize {
        let start = row * most_lanes::<T>();
        for column in 0..WIDE {
            if (column * lanes::<T, S>()).is_multiple_of(most_lanes::<T>()) {
                prefetch(self.sources[column].wrapping_add(start).wrapping_byte_add(STRIP_AHEAD_BYTES));
            }
        }
        start
    }
}

impl<T: Number> WithSimd for Product<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let lanes = lanes::<T, S>();
        let (rows, columns) = self.out.shape();
        let reach = self.place::<S>(columns - lanes) + lanes;
        let in_strip = self.strips_apart.map_or(0, |_| self.starts.len().saturating_sub(1) * most_lanes::<T>());
        let span = self.starts.iter().fold(in_strip, |last, &start| start.max(last)).saturating_add(reach);
        assert!(span <= self.source.len());
        let mut top = 0;
        while top < rows {
            // Eight rows go faster as two fours than as six and two more.
            top += match rows - top {
                left if left == 1 || T::INTEGER && left < 4 => self.rows::<S, 1>(simd, top, 1),
                2 if !T::INTEGER => self.rows::<S, 2>(simd, top, 2),
                left if T::INTEGER || matches!(left, 3 | 4 | 7 | 8) => self.rows::<S, 4>(simd, top, left),
                left => self.rows::<S, ROW_STEP>(simd, top, left),
            };
        }
    }
}
