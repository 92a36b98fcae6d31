//! Products as dot products, for a few rows by columns that each lie in one run.
#![allow(unsafe_code)]

use super::Job;
use crate::exec::simd::narrow_arch;
use crate::kernels::Number;
use crate::kernels::vectors::{lanes, mask, totals};
use pulp::{Simd, WithSimd};

/// Columns that share each load of a row.
const GROUP: usize = 4;
/// More than this streams from beyond a core's own caches.
const DISTANT_BYTES: usize = 2 << 20;

pub(super) fn multiply<T: Number>(job: &mut Job<'_, T>) {
    assert!(job.a.col_stride() == 1 && job.b.row_stride() == 1 && job.b.col_stride() >= 0);
    narrow_arch().dispatch(Dots(job));
}

struct Dots<'a, 'b, T>(&'a mut Job<'b, T>);

impl<T: Number> WithSimd for Dots<'_, '_, T> {
    type Output = ();

    /// The rest of a run is taken as the register that ends with it, masked. A column's may start in an earlier column.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
    fn with_simd<S: Simd>(self, simd: S) {
        let Job { ref mut out, a, b, alpha, accumulate } = *self.0;
        let ((depth, columns), lanes, zero) = (b.shape(), lanes::<T, S>(), T::ZERO.splat(simd));
        let (whole, rest, stride) = (depth / lanes * lanes, depth % lanes, b.col_stride() as usize);
        let (kept, out_start, down, across) =
            (mask::<T, S>(lanes - rest), out.as_ptr_mut(), out.row_stride(), out.col_stride());
        // SAFETY: a job's shapes agree, so each row and column below is inside `out`.
        let put = |row: usize, left: usize, sums: &[T], across: isize, apart: usize| unsafe {
            let first = out_start.offset(row as isize * down + left as isize * across);
            let place = |nth: usize| first.offset((nth * apart) as isize * across);
            if accumulate {
                (0..sums.len()).for_each(|nth| *place(nth) = alpha.times(sums[nth]).plus(*place(nth)));
            } else {
                (0..sums.len()).for_each(|nth| *place(nth) = alpha.times(sums[nth]));
            }
        };
        let too_early = (0..columns).take_while(|column| column * stride + depth < lanes).count();
        for (row, column) in (0..too_early).flat_map(|column| (0..a.nrows()).map(move |row| (row, column))) {
            let sum = (0..depth).fold(T::ZERO, |sum, at| sum.plus(a[(row, at)].times(b[(at, column)])));
            put(row, column, &[sum], across, 1);
        }
        // Columns are taken in batches that stay in the cache while each row passes them.
        let batch = if a.nrows() == 1 { columns } else { (4096 / depth.max(1)).next_multiple_of(GROUP) }.max(GROUP);
        for (first, row) in
            (too_early..columns).step_by(batch).flat_map(|first| (0..a.nrows()).map(move |row| (first, row)))
        {
            let (scales, end) = (a.ptr_at(row, 0), columns.min(first + batch));
            let mut last_scales = [zero];
            let padded = &mut bytemuck::cast_slice_mut::<_, T>(&mut last_scales)[lanes - rest..];
            padded.iter_mut().zip(whole..).for_each(|(scale, at)| *scale = a[(row, at)]);
            let [last_scales] = last_scales;
            let group = std::convert::identity(
                #[inline(always)]
                |left: usize, count: usize, apart: usize| {
                    let mut sums = [zero; GROUP];
                    // SAFETY: each load is inside a row of `a` or a column of `b`, but for a column's last, which is between
                    // the first element of `b` and the column's end.
                    unsafe {
                        let load = |from: *const T| from.cast::<T::Vector<S>>().read_unaligned();
                        let starts: [_; GROUP] =
                            std::array::from_fn(|nth| b.as_ptr().add((left + nth.min(count - 1) * apart) * stride));
                        if rest > 0 {
                            for nth in 0..GROUP {
                                let last = T::masked(simd, load(starts[nth].add(depth).sub(lanes)), kept);
                                sums[nth] = T::multiply_add(simd, last_scales, last, zero);
                            }
                        }
                        let mut at = 0;
                        while at < whole {
                            let scales = load(scales.add(at));
                            for nth in 0..GROUP {
                                sums[nth] = T::multiply_add(simd, scales, load(starts[nth].add(at)), sums[nth]);
                            }
                            at += lanes;
                        }
                    }
                    // The compiler splits the registers of integers whose totals are taken together.
                    if T::INTEGER {
                        for nth in 0..GROUP {
                            if nth < count {
                                put(row, left + nth * apart, &[T::total(simd, sums[nth])], across, 1);
                            }
                        }
                        return;
                    }
                    // Adjacent totals are stored as one.
                    match &totals::<T, S>(simd, sums)[..count] {
                        totals if across == 1 && apart == 1 => put(row, left, totals, across, 1),
                        totals => put(row, left, totals, across, apart),
                    }
                },
            );
            let mut left = first;
            // A column from each quarter makes four long streams to prefetch.
            if depth >= 4 * lanes && (end - first) * depth * size_of::<T>() > DISTANT_BYTES {
                let quarter = (end - first) / GROUP;
                for left in first..first + quarter {
                    group(left, GROUP, quarter);
                }
                left += GROUP * quarter;
            }
            // Whole groups are compiled apart, since finding the columns of a short one costs as much as adding them.
            while left + GROUP <= end {
                group(left, GROUP, 1);
                left += GROUP;
            }
            if left < end {
                group(left, end - left, 1);
            }
        }
    }
}
