//! Products as dot products, for a few rows by columns that are each contiguous.

use super::job::Job;
use super::microkernel::fewest_columns;
use crate::cpu::{L1_BYTES, arch, narrow_arch};
use crate::kernels::Number;
use crate::kernels::vectors::{lanes, mask, most_lanes, totals};
use faer::MatRef;
use pulp::{Simd, WithSimd};
use std::ops::Range;

/// Columns whose totals are found together.
const GROUP: usize = 4;

/// Whether each column is contiguous and fills a register.
#[inline(always)]
pub(super) fn accepts<T: Number>(b: MatRef<'_, T>) -> bool {
    b.row_stride() == 1 && b.nrows() >= fewest_columns::<T>()
}

/// The rows of `a` must be contiguous too.
pub(super) fn multiply<T: Number>(job: &mut Job<'_, T>) {
    assert!(job.a.col_stride() == 1 && accepts(job.b));
    // A wider register takes longer to total.
    if job.a.ncols() >= 4 * most_lanes::<T>() { arch() } else { narrow_arch() }.dispatch(Dots(job));
}

struct Dots<'a, 'b, T>(&'a mut Job<'b, T>);

impl<T: Number> WithSimd for Dots<'_, '_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (rows, depth, columns) = self.0.sides();
        // Columns are taken in batches that stay in the cache while each row passes them.
        let batch =
            if rows == 1 { columns } else { (L1_BYTES / 2 / size_of::<T>()).div_ceil(depth).next_multiple_of(GROUP) };
        for first in (0..columns).step_by(batch) {
            let (mut top, end) = (0, columns.min(first + batch));
            while top < rows {
                top += match rows - top {
                    2 | 4 if !T::INTEGER => self.rows::<S, 2>(simd, top, first..end),
                    3.. if !T::INTEGER => self.rows::<S, 3>(simd, top, first..end),
                    _ => self.rows::<S, 1>(simd, top, first..end),
                };
            }
        }
    }
}

impl<T: Number> Dots<'_, '_, T> {
    /// Takes `ROWS` by [`GROUP`] columns at a time, and returns `ROWS`. What is left of a column is taken as the register
    /// that ends with it, masked.
    #[inline(always)]
    fn rows<S: Simd, const ROWS: usize>(&mut self, simd: S, top: usize, columns: Range<usize>) -> usize {
        let Job { ref mut out, a, b, alpha, accumulate } = *self.0;
        let (depth, lanes, zero) = (b.nrows(), lanes::<T, S>(), T::ZERO.splat(simd));
        let (whole, kept) = (depth / lanes * lanes, mask::<T, S>(lanes - depth % lanes));
        assert!(depth >= lanes);
        // SAFETY: each load below is inside a row of `a` or a column of `b`, which are `depth` adjacent elements.
        let load = |line: *const T, at: usize| unsafe { line.add(at).cast::<T::Vector<S>>().read_unaligned() };
        let scales: [_; ROWS] = std::array::from_fn(|row| a.ptr_at(top + row, 0));
        for left in columns.clone().step_by(GROUP) {
            // The last column is taken again to fill a group.
            let (count, mut sums) = (GROUP.min(columns.end - left), [[zero; GROUP]; ROWS]);
            let terms: [_; GROUP] = std::array::from_fn(|nth| b.ptr_at(0, left + nth.min(count - 1)));
            if whole < depth {
                for nth in 0..GROUP {
                    let last = T::masked(simd, load(terms[nth], depth - lanes), kept);
                    for row in 0..ROWS {
                        let scale = T::masked(simd, load(scales[row], depth - lanes), kept);
                        sums[row][nth] = T::multiply_add(simd, scale, last, zero);
                    }
                }
            }
            let mut at = 0;
            while at < whole {
                for nth in 0..GROUP {
                    let values = load(terms[nth], at);
                    for row in 0..ROWS {
                        sums[row][nth] = T::multiply_add(simd, load(scales[row], at), values, sums[row][nth]);
                    }
                }
                at += lanes;
            }
            let mut found = [[T::ZERO; GROUP]; ROWS];
            for row in 0..ROWS {
                found[row] = totals::<T, S>(simd, sums[row]);
            }
            for row in 0..ROWS {
                for nth in 0..count {
                    let (slot, sum) = (&mut out[(top + row, left + nth)], alpha.times(found[row][nth]));
                    *slot = if accumulate { sum.plus(*slot) } else { sum };
                }
            }
        }
        ROWS
    }
}
