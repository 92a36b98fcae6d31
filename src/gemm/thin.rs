//! Products that have only one term, or whose factor is a list of points.
#![allow(unsafe_code)]

use super::Job;
use crate::cpu::narrow_arch;
use crate::kernels::Number;
use crate::kernels::lanes::{combine, update};
use faer::MatRef;

/// A column by a row, which must be adjacent elements as the output's rows are. It is bound by writing, so it takes those in turn.
pub(super) fn outer<T: Number>(job: &mut Job<'_, T>) {
    #[inline(always)]
    fn row<T: Number>(out: &mut [T], accumulate: bool, scale: T, b: &[T]) {
        match accumulate {
            true => update(out, b, |total, b| total.plus(scale.times(b))),
            false => combine(out, b, b, |b, _| T::ZERO.plus(scale.times(b))),
        }
    }
    let Job { ref mut out, a, b, alpha, accumulate } = *job;
    let b = b.row(0).try_as_row_major().expect("adjacent").as_slice();
    vectorised!(on narrow_arch(), for (out, &a) in out.as_mut().row_iter_mut().zip(a.col(0).iter()) {
        row(out.try_as_row_major_mut().expect("adjacent").as_slice_mut(), accumulate, alpha.times(a), b);
    });
}

fn is_packed<T>(points: MatRef<'_, T>) -> bool {
    points.row_stride() == points.ncols() as isize && (points.col_stride() == 1 || points.ncols() == 1)
}

/// Multiplies many contiguous points of a few coordinates by a square matrix or a vector, where other kernels would fill a
/// fraction of each register. Returns whether this was such a product.
pub(super) fn of_points<T: Number>(job: &mut Job<'_, T>) -> bool {
    if job.a.nrows() <= 16 || !is_packed(job.a) || !is_packed(job.out.as_ref()) {
        return false;
    }
    match job.b.shape() {
        (2, 1) => transform::<T, 2, 1>(job),
        (3, 1) => transform::<T, 3, 1>(job),
        (4, 1) => transform::<T, 4, 1>(job),
        (5, 1) if !T::INTEGER => transform::<T, 5, 1>(job),
        (6, 1) if !T::INTEGER => transform::<T, 6, 1>(job),
        (7, 1) if !T::INTEGER => transform::<T, 7, 1>(job),
        (2, 2) => transform::<T, 2, 2>(job),
        (3, 3) => transform::<T, 3, 3>(job),
        (4, 4) => transform::<T, 4, 4>(job),
        _ => return false,
    }
    true
}

fn transform<T: Number, const N: usize, const M: usize>(job: &mut Job<'_, T>) {
    #[inline(always)]
    fn run<T: Number, const N: usize, const M: usize>(
        out: &mut [[T; M]],
        accumulate: bool,
        points: &[[T; N]],
        b: [[T; M]; N],
    ) {
        for (out, point) in out.iter_mut().zip(points) {
            for (column, out) in out.iter_mut().enumerate() {
                let start = if accumulate { *out } else { T::ZERO };
                *out = (0..N).fold(start, |sum, row| sum.plus(point[row].times(b[row][column])));
            }
        }
    }
    let Job { ref mut out, a, b, alpha, accumulate } = *job;
    assert!(is_packed(out.as_ref()) && is_packed(a) && b.shape() == (N, M));
    // SAFETY: these are adjacent rows of `M` and of `N` adjacent elements, and `out` is ours alone.
    let (out, points) = unsafe {
        (
            std::slice::from_raw_parts_mut(out.as_ptr_mut().cast(), a.nrows()),
            std::slice::from_raw_parts(a.as_ptr().cast(), a.nrows()),
        )
    };
    let scaled = std::array::from_fn(|row| std::array::from_fn(|column| alpha.times(b[(row, column)])));
    vectorised!(run::<T, N, M>(out, accumulate, points, scaled));
}

/// Multiplies one row of weights by many contiguous points. Returns whether this was such a product.
pub(super) fn of_weighted_points<T: Number>(job: &mut Job<'_, T>) -> bool {
    if job.a.nrows() > 1 || job.a.ncols() < 64 || job.a.col_stride() != 1 || !is_packed(job.b) {
        return false;
    }
    match job.b.ncols() {
        2 => weigh::<T, 2>(job),
        3 => weigh::<T, 3>(job),
        4 => weigh::<T, 4>(job),
        _ => return false,
    }
    true
}

fn weigh<T: Number, const N: usize>(job: &mut Job<'_, T>) {
    /// Whole registers and whole points.
    const LANES: usize = 48;
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
    fn run<T: Number, const N: usize, const FUSED: bool>(weights: &[T], points: &[T]) -> [T; N] {
        let (mut sums, (blocks, rest)) = ([T::ZERO; LANES], points.as_chunks::<LANES>());
        for (block, weights) in blocks.iter().zip(weights.chunks_exact(LANES / N)) {
            for point in 0..LANES / N {
                for lane in (0..N).map(|coordinate| point * N + coordinate) {
                    sums[lane] = weights[point].times_plus::<FUSED>(block[lane], sums[lane]);
                }
            }
        }
        // Hidden from the optimiser, which otherwise arranges the registers above to suit what follows.
        let (sums, mut totals) = (std::hint::black_box(sums), [T::ZERO; N]);
        sums.chunks_exact(N).for_each(|sum| update(&mut totals, sum, T::plus));
        for (point, weight) in rest.chunks_exact(N).zip(&weights[blocks.len() * LANES / N..]) {
            update(&mut totals, point, |total, coordinate| weight.times_plus::<FUSED>(coordinate, total));
        }
        totals
    }
    let Job { ref mut out, a, b, alpha, accumulate } = *job;
    assert!(is_packed(b) && b.ncols() == N);
    // SAFETY: these are adjacent rows of `N` adjacent elements.
    let points = unsafe { std::slice::from_raw_parts(b.as_ptr(), b.nrows() * N) };
    let weights = a.row(0).try_as_row_major().expect("adjacent").as_slice();
    let totals = vectorised!(FUSED => run::<T, N, FUSED>(weights, points));
    for (out, total) in out.as_mut().row_mut(0).iter_mut().zip(totals) {
        *out = alpha.times(total).plus(if accumulate { *out } else { T::ZERO });
    }
}
