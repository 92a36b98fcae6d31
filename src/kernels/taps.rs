//! A matrix product whose right-hand rows may start anywhere, and so may overlap. With one row for each tap of a
//! filter, it is a convolution that needs no unrolled copy of its input.
#![allow(unsafe_code)]

use super::Number;
use super::vectors::{lanes, mask, most_lanes};
use crate::exec::simd::arch;
use faer::{MatMut, MatRef};
use pulp::{Simd, WithSimd};

/// Rows of the output that one pass computes.
pub const ROW_STEP: usize = 6;

/// `out[i, j] = alpha * Σ weights[i, k] * source[starts[k] + j]`, added to `out` if `accumulate`.
pub struct Product<'a, T> {
    /// Its columns must be adjacent, and fill the widest register.
    pub out: MatMut<'a, T>,
    pub weights: MatRef<'a, T>,
    pub source: &'a [T],
    pub starts: &'a [usize],
    pub alpha: T,
    pub accumulate: bool,
}

impl<T: Number> Product<'_, T> {
    pub fn run(self) {
        let columns = self.out.ncols();
        assert!(self.out.col_stride() == 1 && columns >= most_lanes::<T>());
        assert!(self.weights.shape() == (self.out.nrows(), self.starts.len()));
        assert!(self.source.len().checked_sub(columns).is_some_and(|room| self.starts.iter().max() <= Some(&room)));
        arch().dispatch(self);
    }

    #[inline(always)]
    fn rows<S: Simd, const ROWS: usize>(&mut self, simd: S, top: usize) {
        let mut left = 0;
        while left < self.out.ncols() {
            let is_wide = ROWS == 1 || S::REGISTER_COUNT >= 32 && !T::INTEGER;
            left += lanes::<T, S>()
                * match (self.out.ncols() - left).div_ceil(lanes::<T, S>()) {
                    3 | 5 if is_wide => self.block::<S, ROWS, 3>(simd, top, left),
                    4.. if is_wide => self.block::<S, ROWS, 4>(simd, top, left),
                    2.. if !T::INTEGER => self.block::<S, ROWS, 2>(simd, top, left),
                    _ => self.block::<S, ROWS, 1>(simd, top, left),
                };
        }
    }

    /// Keeps a block of `ROWS` by `WIDE` registers for the whole sum, and returns `WIDE`. A last register that
    /// would pass the end of the row overlaps the one before it.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
    fn block<S: Simd, const ROWS: usize, const WIDE: usize>(&mut self, simd: S, top: usize, left: usize) -> usize {
        let zero = T::ZERO.splat(simd);
        let mut sums = [[zero; WIDE]; ROWS];
        let (down, across) = (self.weights.row_stride(), self.weights.col_stride());
        let mut weights = self.weights.ptr_at(top, 0);
        let lanes = lanes::<T, S>();
        let overlap = (left + WIDE * lanes).saturating_sub(self.out.ncols());
        let offset = |column: usize| left + column * lanes - if column + 1 == WIDE { overlap } else { 0 };
        // SAFETY: the callers keep the block inside `out`, and `run` has checked the shapes and every start.
        unsafe {
            let source = self.source.as_ptr();
            for &start in self.starts {
                let mut values = [zero; WIDE];
                for column in 0..WIDE {
                    values[column] = source.add(offset(column)).add(start).cast::<T::Vector<S>>().read_unaligned();
                }
                for row in 0..ROWS {
                    let weight = weights.offset(row as isize * down).read().splat(simd);
                    for column in 0..WIDE {
                        sums[row][column] = T::multiply_add(simd, weight, values[column], sums[row][column]);
                    }
                }
                weights = weights.wrapping_offset(across);
            }
            let (alpha, one) = (self.alpha.splat(simd), T::ONE.splat(simd));
            for row in 0..ROWS {
                let out = self.out.as_ptr_mut().offset((top + row) as isize * self.out.row_stride());
                for column in 0..WIDE {
                    let (out, sum) = (out.add(offset(column)).cast::<T::Vector<S>>(), sums[row][column]);
                    out.write_unaligned(match self.accumulate {
                        false => T::multiply_add(simd, alpha, sum, zero),
                        true if column + 1 < WIDE || overlap == 0 => {
                            T::multiply_add(simd, alpha, sum, out.read_unaligned())
                        }
                        true => {
                            let new = T::masked(simd, T::multiply_add(simd, alpha, sum, zero), mask::<T, S>(overlap));
                            T::multiply_add(simd, one, new, out.read_unaligned())
                        }
                    });
                }
            }
        }
        WIDE
    }
}

impl<T: Number> WithSimd for Product<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let mut top = 0;
        while top < self.out.nrows() {
            let (left, short) = (self.out.nrows() - top, 4);
            // Eight rows go faster as two fours than as six and two ones.
            top += if !T::INTEGER && left >= ROW_STEP && left != 2 * short {
                self.rows::<S, ROW_STEP>(simd, top);
                ROW_STEP
            } else if left >= short {
                self.rows::<S, 4>(simd, top);
                short
            } else {
                self.rows::<S, 1>(simd, top);
                1
            };
        }
    }
}
