//! One row by a matrix whose rows are adjacent elements. Several distant rows are read at once, as long streams that
//! keep the memory busy.
#![allow(unsafe_code)]

use super::panels::FAR_BYTES;
use super::{Job, straddles_lines};
use crate::cpu::{L1_BYTES, l2_bytes, prefetch, reading_arch, reads_wide};
use crate::kernels::Number;
use crate::kernels::vectors::{lanes, most_lanes};
use pulp::{Simd, WithSimd};

/// Rows of `b` that are read at once.
const GROUP: usize = 8;
/// A shorter row does not repay setting up a group.
const FEWEST_COLUMNS: usize = 128;
/// Registers as wide as a cache line read faster than the hardware fetches from the second-level cache.
const AHEAD_BYTES: usize = 256;

pub(super) fn suits<T: Number>(job: &Job<'_, T>) -> bool {
    let (depth, columns) = job.b.shape();
    if job.a.nrows() > 1 || !job.has_plain_rows() || columns < FEWEST_COLUMNS || depth < GROUP {
        return false;
    }
    // The general kernel walks down the columns, which is faster only while they are near.
    let near = match (!T::INTEGER && straddles_lines(job.b), reads_wide()) {
        (true, _) => L1_BYTES,
        (false, true) => l2_bytes(),
        (false, false) => FAR_BYTES,
    };
    depth * columns * size_of::<T>() > near
}

pub(super) fn multiply<T: Number>(job: &mut Job<'_, T>) {
    assert!(job.a.nrows() == 1 && job.has_plain_rows() && job.b.ncols() >= FEWEST_COLUMNS);
    if !job.accumulate {
        job.out.as_mut().row_mut(0).try_as_row_major_mut().expect("adjacent").as_slice_mut().fill(T::ZERO);
    }
    reading_arch().dispatch(ScaledRows(job));
}

struct ScaledRows<'a, 'b, T>(&'a mut Job<'b, T>);

impl<T: Number> WithSimd for ScaledRows<'_, '_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (depth, apart) = (self.0.b.nrows(), self.0.b.nrows() / GROUP);
        for first in 0..apart {
            self.add::<S, GROUP>(simd, first, apart);
        }
        for first in apart * GROUP..depth {
            self.add::<S, 1>(simd, first, 0);
        }
    }
}

impl<T: Number> ScaledRows<'_, '_, T> {
    /// Adds the multiples of `ROWS` rows to the output. They are added up first, so that the large total is rounded
    /// less often.
    #[inline(always)]
    fn add<S: Simd, const ROWS: usize>(&mut self, simd: S, first: usize, apart: usize) {
        let Job { ref mut out, a, b, alpha, .. } = *self.0;
        let out = out.as_mut().row_mut(0).try_as_row_major_mut().expect("adjacent").as_slice_mut();
        let (mut scales, mut rows) = ([T::ZERO; ROWS], [&[][..]; ROWS]);
        for nth in 0..ROWS {
            let row = first + nth * apart;
            scales[nth] = alpha.times(a[(0, row)]);
            rows[nth] = &b.row(row).try_as_row_major().expect("adjacent").as_slice()[..out.len()];
        }
        // The compiler finds wider registers for integers than their `Vector`.
        if T::INTEGER {
            for at in 0..out.len() {
                out[at] = (0..ROWS).fold(out[at], |total, nth| total.plus(scales[nth].times(rows[nth][at])));
            }
            return;
        }
        let (lanes, out) = (lanes::<T, S>(), out.as_mut_ptr());
        // SAFETY: the rows are as long as the output, which is longer than a register, and no register passes their end.
        unsafe {
            let load = |from: *const T| from.cast::<T::Vector<S>>().read_unaligned();
            let updated = std::convert::identity(
                #[inline(always)]
                |at: usize| {
                    let mut sum = T::ZERO.splat(simd);
                    for nth in 0..ROWS {
                        if lanes == most_lanes::<T>() {
                            prefetch(rows[nth].as_ptr().add(at).wrapping_byte_add(AHEAD_BYTES));
                        }
                        sum = T::multiply_add(simd, scales[nth].splat(simd), load(rows[nth].as_ptr().add(at)), sum);
                    }
                    T::multiply_add(simd, T::ONE.splat(simd), sum, load(out.add(at)))
                },
            );
            // The last register overlaps the one before it, so it is read first.
            let (mut at, last) = (0, b.ncols() - lanes);
            let end = updated(last);
            while at < last {
                out.add(at).cast::<T::Vector<S>>().write_unaligned(updated(at));
                at += lanes;
            }
            out.add(last).cast::<T::Vector<S>>().write_unaligned(end);
        }
    }
}
