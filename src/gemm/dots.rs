//! Products as dot products, for a few rows by columns that each lie in one run.
#![allow(unsafe_code)]

use super::Job;
use crate::cpu::{arch, l2_bytes, narrow_arch, reads_wide};
use crate::kernels::Number;
use crate::kernels::vectors::{lanes, mask, most_lanes, totals};
use pulp::{Simd, WithSimd};
use std::ops::Range;

/// Totals that are found together.
const FOUR: usize = 4;
/// A single row of this length is read from further than the nearest cache, so more columns share each load of it.
const LONG_ROW_BYTES: usize = 4 << 10;

pub(super) fn multiply<T: Number>(job: &mut Job<'_, T>) {
    assert!(job.a.col_stride() == 1 && job.b.row_stride() == 1 && job.b.col_stride() >= 0);
    // A wider register takes longer to total.
    let is_wide = !T::INTEGER && job.a.ncols() >= 4 * most_lanes::<T>() && (job.a.nrows() > 1 || reads_wide());
    if is_wide { arch() } else { narrow_arch() }.dispatch(Dots(job));
}

struct Dots<'a, 'b, T>(&'a mut Job<'b, T>);

impl<T: Number> WithSimd for Dots<'_, '_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let Job { ref mut out, a, b, alpha, accumulate } = *self.0;
        let (rows, (depth, columns), stride) = (a.nrows(), b.shape(), b.col_stride() as usize);
        let too_early = (0..columns).take_while(|column| column * stride + depth < lanes::<T, S>()).count();
        for (row, column) in (0..too_early).flat_map(|column| (0..rows).map(move |row| (row, column))) {
            let sum = alpha.times((0..depth).fold(T::ZERO, |sum, at| sum.plus(a[(row, at)].times(b[(at, column)]))));
            out[(row, column)] = if accumulate { sum.plus(out[(row, column)]) } else { sum };
        }
        // Columns are taken in batches that stay in the cache while each row passes them.
        let is_one_pass = rows == 1 || rows <= 3 && !T::INTEGER;
        let batch = if is_one_pass { columns } else { (4096 / depth.max(1)).next_multiple_of(FOUR) }.max(FOUR);
        let is_long = rows == 1 && depth * size_of::<T>() >= LONG_ROW_BYTES && columns > FOUR;
        let mut first = too_early;
        while first < columns {
            let (mut top, end) = (0, columns.min(first + batch));
            while top < rows {
                top += match rows - top {
                    2 | 4 if !T::INTEGER => self.rows::<S, 2, FOUR>(simd, top, first..end),
                    3.. if !T::INTEGER => self.rows::<S, 3, FOUR>(simd, top, first..end),
                    _ if is_long && !T::INTEGER && S::REGISTER_COUNT >= 32 => {
                        self.rows::<S, 1, 8>(simd, top, first..end)
                    }
                    _ => self.rows::<S, 1, FOUR>(simd, top, first..end),
                };
            }
            first = end;
        }
    }
}

impl<T: Number> Dots<'_, '_, T> {
    /// Takes `ROWS` by `GROUP` columns at a time, and returns `ROWS`. The rest of a run is taken as the register that
    /// ends with it, masked. A column's may start in an earlier column, but not before the first.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
    fn rows<S: Simd, const ROWS: usize, const GROUP: usize>(
        &mut self,
        simd: S,
        top: usize,
        columns: Range<usize>,
    ) -> usize {
        let Job { ref mut out, a, b, alpha, accumulate } = *self.0;
        let (depth, lanes, zero) = (b.nrows(), lanes::<T, S>(), T::ZERO.splat(simd));
        let (whole, rest, stride) = (depth / lanes * lanes, depth % lanes, b.col_stride() as usize);
        let (kept, out_start, down, across) =
            (mask::<T, S>(lanes - rest), out.as_ptr_mut(), out.row_stride(), out.col_stride());
        // SAFETY: a job's shapes agree, so each row and column below is inside `out`.
        let put = |row: usize, left: usize, sums: &[T], across: isize, apart: usize| unsafe {
            let first = out_start.offset((top + row) as isize * down + left as isize * across);
            let place = |nth: usize| first.offset((nth * apart) as isize * across);
            if accumulate {
                (0..sums.len()).for_each(|nth| *place(nth) = alpha.times(sums[nth]).plus(*place(nth)));
            } else {
                (0..sums.len()).for_each(|nth| *place(nth) = alpha.times(sums[nth]));
            }
        };
        // SAFETY: each load is inside a row of `a` or a column of `b`, but for a column's last, which is between the first
        // element of `b` and the column's end.
        let load = |from: *const T| unsafe { from.cast::<T::Vector<S>>().read_unaligned() };
        let scales: [_; ROWS] = std::array::from_fn(|row| a.ptr_at(top + row, 0));
        let mut last_scales = [zero; ROWS];
        for row in 0..ROWS {
            last_scales[row] = if whole > 0 {
                T::masked(simd, load(scales[row].wrapping_add(depth - lanes)), kept)
            } else {
                let mut padded = [zero];
                let slots = &mut bytemuck::cast_slice_mut::<_, T>(&mut padded)[lanes - rest..];
                slots.iter_mut().enumerate().for_each(|(at, scale)| *scale = a[(top + row, at)]);
                padded[0]
            };
        }
        let group = std::convert::identity(
            #[inline(always)]
            |left: usize, count: usize, apart: usize| {
                let mut sums = [[zero; GROUP]; ROWS];
                let starts: [_; GROUP] =
                    std::array::from_fn(|nth| b.as_ptr().wrapping_add((left + nth.min(count - 1) * apart) * stride));
                if rest > 0 {
                    for nth in 0..GROUP {
                        let last = T::masked(simd, load(starts[nth].wrapping_add(depth).wrapping_sub(lanes)), kept);
                        for row in 0..ROWS {
                            sums[row][nth] = T::multiply_add(simd, last_scales[row], last, zero);
                        }
                    }
                }
                let mut at = 0;
                while at < whole {
                    let mut factors = [zero; ROWS];
                    for row in 0..ROWS {
                        factors[row] = load(scales[row].wrapping_add(at));
                    }
                    for nth in 0..GROUP {
                        let values = load(starts[nth].wrapping_add(at));
                        for row in 0..ROWS {
                            sums[row][nth] = T::multiply_add(simd, factors[row], values, sums[row][nth]);
                        }
                    }
                    at += lanes;
                }
                // The compiler splits the registers of integers whose totals are taken together.
                if T::INTEGER {
                    for nth in 0..GROUP {
                        if nth < count {
                            put(0, left + nth * apart, &[T::total(simd, sums[0][nth])], across, 1);
                        }
                    }
                    return;
                }
                let mut all = [[T::ZERO; GROUP]; ROWS];
                for row in 0..ROWS {
                    for nth in 0..GROUP / FOUR {
                        all[row].as_chunks_mut().0[nth] = totals::<T, S>(simd, sums[row].as_chunks().0[nth]);
                    }
                }
                for row in 0..ROWS {
                    // Adjacent totals are stored as one.
                    match &all[row][..count] {
                        totals if across == 1 && apart == 1 => put(row, left, totals, across, 1),
                        totals => put(row, left, totals, across, apart),
                    }
                }
            },
        );
        let (mut left, end) = (columns.start, columns.end);
        // Columns that are far apart make long streams to prefetch.
        if depth >= 4 * lanes && columns.len() * depth * size_of::<T>() > l2_bytes() / 2 {
            let apart = columns.len() / GROUP;
            for left in left..left + apart {
                group(left, GROUP, apart);
            }
            left += GROUP * apart;
        }
        // Whole groups are compiled apart, since finding the columns of a short one costs as much as adding them.
        while left + GROUP <= end {
            group(left, GROUP, 1);
            left += GROUP;
        }
        if left < end {
            group(left, end - left, 1);
        }
        ROWS
    }
}
