//! A matrix product whose right-hand rows may start anywhere, and so may overlap. With one row for each tap of a
//! filter, it is a convolution that needs no unrolled copy of its input.
#![allow(unsafe_code)]

use super::Number;
use crate::exec::simd::arch;
use bytemuck::Pod;
use faer::{MatMut, MatRef};
use pulp::{Simd, WithSimd};

/// One register of elements.
pub trait Vectors: Sized {
    type Vector<S: Simd>: Pod;

    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    fn multiply_add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>, sum: Self::Vector<S>) -> Self::Vector<S>;
}

macro_rules! real_vectors {
    ($($t:ty, $vector:ident, $splat:ident, $multiply_add:ident);*) => {$(
        impl Vectors for $t {
            type Vector<S: Simd> = S::$vector;
            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$vector { simd.$splat(self) }
            #[inline(always)]
            fn multiply_add<S: Simd>(simd: S, a: S::$vector, b: S::$vector, sum: S::$vector) -> S::$vector { simd.$multiply_add(a, b, sum) }
        }
    )*};
}
real_vectors!(f32, f32s, splat_f32s, mul_add_e_f32s; f64, f64s, splat_f64s, mul_add_e_f64s);

macro_rules! integer_vectors {
    ($($t:ty),*) => {$(
        impl Vectors for $t {
            type Vector<S: Simd> = [Self; 8];
            #[inline(always)]
            fn splat<S: Simd>(self, _: S) -> [Self; 8] { [self; 8] }
            #[inline(always)]
            fn multiply_add<S: Simd>(_: S, a: [Self; 8], b: [Self; 8], mut sum: [Self; 8]) -> [Self; 8] {
                for lane in 0..8 {
                    sum[lane] = sum[lane].plus(a[lane].times(b[lane]));
                }
                sum
            }
        }
    )*};
}
integer_vectors!(u8, i8, i16, i32, i64);

/// The widest register, in elements. [`Product::out`] must be a multiple of this wide.
pub const fn column_step<T: Number>() -> usize {
    if T::INTEGER { 8 } else { 64 / size_of::<T>() }
}

/// Rows of the output that one pass computes.
pub const ROW_STEP: usize = 6;

/// `out[i, j] = alpha * Σ weights[i, k] * source[starts[k] + j]`, added to `out` if `accumulate`.
pub struct Product<'a, T> {
    /// Its columns must be adjacent.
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
        assert!(self.out.col_stride() == 1 && columns.is_multiple_of(column_step::<T>()));
        assert!(self.weights.shape() == (self.out.nrows(), self.starts.len()));
        assert!(self.source.len().checked_sub(columns).is_some_and(|room| self.starts.iter().max() <= Some(&room)));
        arch().dispatch(self);
    }

    #[inline(always)]
    fn rows<S: Simd, const ROWS: usize>(&mut self, simd: S, top: usize) {
        let lanes = size_of::<T::Vector<S>>() / size_of::<T>();
        let mut left = 0;
        while left < self.out.ncols() {
            left += lanes
                * match (self.out.ncols() - left) / lanes {
                    4.. if ROWS == 1 || S::REGISTER_COUNT >= 32 && !T::INTEGER => {
                        self.block::<S, ROWS, 4>(simd, top, left)
                    }
                    2.. if !T::INTEGER => self.block::<S, ROWS, 2>(simd, top, left),
                    _ => self.block::<S, ROWS, 1>(simd, top, left),
                };
        }
    }

    /// Keeps a block of `ROWS` by `WIDE` registers for the whole sum, and returns `WIDE`.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
    fn block<S: Simd, const ROWS: usize, const WIDE: usize>(&mut self, simd: S, top: usize, left: usize) -> usize {
        let zero = T::ZERO.splat(simd);
        let mut sums = [[zero; WIDE]; ROWS];
        let (down, across) = (self.weights.row_stride(), self.weights.col_stride());
        let mut weights = self.weights.ptr_at(top, 0);
        // SAFETY: the callers keep the block inside `out`, and `run` has checked the shapes and every start.
        unsafe {
            let source = self.source.as_ptr().add(left);
            for &start in self.starts {
                let mut values = [zero; WIDE];
                for column in 0..WIDE {
                    values[column] = source.add(start).cast::<T::Vector<S>>().add(column).read_unaligned();
                }
                for row in 0..ROWS {
                    let weight = weights.offset(row as isize * down).read().splat(simd);
                    for column in 0..WIDE {
                        sums[row][column] = T::multiply_add(simd, weight, values[column], sums[row][column]);
                    }
                }
                weights = weights.wrapping_offset(across);
            }
            let alpha = self.alpha.splat(simd);
            for row in 0..ROWS {
                let out = self
                    .out
                    .as_ptr_mut()
                    .offset((top + row) as isize * self.out.row_stride())
                    .add(left)
                    .cast::<T::Vector<S>>();
                for column in 0..WIDE {
                    let before = if self.accumulate { out.add(column).read_unaligned() } else { zero };
                    out.add(column).write_unaligned(T::multiply_add(simd, alpha, sums[row][column], before));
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
