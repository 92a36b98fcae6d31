//! Many contiguous points of a few coordinates by a square matrix. The compiler puts the points in the lanes, where
//! other kernels would fill a fraction of each register.

use super::job::Job;
use crate::kernels::Number;
use faer::MatRef;

#[inline(always)]
pub(super) fn accepts<T: Number>(job: &Job<'_, T>) -> bool {
    let is_contiguous =
        |points: MatRef<'_, T>| points.row_stride() == points.ncols() as isize && points.col_stride() == 1;
    matches!(job.sides(), (_, 2, 2) | (_, 3, 3) | (_, 4, 4)) && is_contiguous(job.a) && is_contiguous(job.out.as_ref())
}

pub(super) fn multiply<T: Number>(job: &mut Job<'_, T>) {
    match job.b.ncols() {
        2 => transform::<T, 2>(job),
        3 => transform::<T, 3>(job),
        _ => transform::<T, 4>(job),
    }
}

fn transform<T: Number, const N: usize>(job: &mut Job<'_, T>) {
    #[inline(always)]
    fn run<T: Number, const N: usize>(out: &mut [[T; N]], accumulate: bool, points: &[[T; N]], b: [[T; N]; N]) {
        for (out, point) in out.iter_mut().zip(points) {
            for (column, out) in out.iter_mut().enumerate() {
                let start = if accumulate { *out } else { T::ZERO };
                *out = (0..N).fold(start, |sum, row| sum.plus(point[row].times(b[row][column])));
            }
        }
    }
    assert!(accepts(job) && job.b.ncols() == N);
    let Job { ref mut out, a, b, alpha, accumulate } = *job;
    // SAFETY: both are adjacent rows of `N` adjacent elements, and `out` is ours alone.
    let (out, points) = unsafe {
        (
            std::slice::from_raw_parts_mut(out.as_ptr_mut().cast(), a.nrows()),
            std::slice::from_raw_parts(a.as_ptr().cast(), a.nrows()),
        )
    };
    let scaled = std::array::from_fn(|row| std::array::from_fn(|column| alpha.times(b[(row, column)])));
    vectorised!(run::<T, N>(out, accumulate, points, scaled));
}
