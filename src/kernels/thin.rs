//! Products that are too thin for a library's blocks: a vector by a matrix, points by a small transform, and
//! tiny matrices.
#![allow(unsafe_code)]

use super::Number;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};
use smallvec::SmallVec;

/// Columns whose sums are kept in registers.
const STRIP: usize = 64;
/// Rows that are read at once.
const GROUP: usize = 8;
const CACHED_BYTES: usize = 256 << 10;
const SHORT_DOT: usize = 24;

/// Returns whether the product is one of these, and so has been done.
#[inline]
pub fn multiply<T: Number>(out: MatMut<'_, T>, accumulate: bool, a: MatRef<'_, T>, b: MatRef<'_, T>, alpha: T) -> bool {
    let (out, a, b) = if out.ncols() == 1 { (out.transpose_mut(), b.transpose(), a.transpose()) } else { (out, a, b) };
    let side = b.nrows();
    if out.nrows() == 1 && b.col_stride() == 1 && out.col_stride() == 1 && out.ncols() > 1 {
        if out.ncols() < 2 * STRIP || side < GROUP || side * out.ncols() * size_of::<T>() <= CACHED_BYTES {
            by_strips(out, accumulate, a, b, alpha);
        } else {
            let out = out.row_mut(0).try_as_row_major_mut().expect("adjacent").as_slice_mut();
            sum_of_scaled_rows(out, accumulate, a, b, alpha);
        }
        return true;
    }
    if out.nrows() == 1 && b.row_stride() == 1 && side < SHORT_DOT && out.ncols() >= 4 {
        short_dots(out, accumulate, a, b, alpha);
        return true;
    }
    let is_transform = a.nrows() > 16 && (2..=4).contains(&side) && is_packed(a, side) && is_packed(out.rb(), side);
    if is_transform {
        [transform::<T, 2>, transform::<T, 3>, transform::<T, 4>][side - 2](out, accumulate, a, b, alpha);
        return true;
    }
    let is_tiny = a.nrows().max(side).max(b.ncols()) <= if size_of::<T>() < 8 { 24 } else { 15 };
    if !(is_tiny && b.ncols() > 1 && b.col_stride() == 1 && out.col_stride() == 1) {
        return false;
    }
    let kernels = [tiny::<T, 2, 4>, tiny::<T, 4, 4>, tiny::<T, 8, 4>, tiny::<T, 16, 2>];
    kernels[b.ncols().ilog2() as usize - 1](out, accumulate, a, b, alpha);
    true
}

/// One row by a matrix that is narrow, shallow or in the cache. Taking the sum in stretches keeps its rounding small.
fn by_strips<T: Number>(mut out: MatMut<'_, T>, accumulate: bool, a: MatRef<'_, T>, b: MatRef<'_, T>, alpha: T) {
    const STRETCH: usize = 512;
    let kernels =
        [tiny::<T, 2, 1>, tiny::<T, 4, 1>, tiny::<T, 8, 1>, tiny::<T, 16, 1>, tiny::<T, 32, 1>, tiny::<T, STRIP, 1>];
    let width = b.ncols().div_ceil(b.ncols().div_ceil(2 * STRIP));
    for first in (0..b.nrows().max(1)).step_by(STRETCH) {
        let (len, mut left) = (STRETCH.min(b.nrows() - first), 0);
        while left < b.ncols() {
            // A strip needs two columns, so one is never left alone.
            let rest = b.ncols() - left;
            let width = if rest == width + 1 { width - 1 } else { width.min(rest) };
            let (out, b) = (out.rb_mut().subcols_mut(left, width), b.submatrix(first, left, len, width));
            kernels[(width - 1).max(2).ilog2() as usize - 1](
                out,
                accumulate || first > 0,
                a.subcols(first, len),
                b,
                alpha,
            );
            left += width;
        }
    }
}

/// One row by a matrix of short columns, four at a time: filling a register and adding its lanes would take longer.
fn short_dots<T: Number>(mut out: MatMut<'_, T>, accumulate: bool, a: MatRef<'_, T>, b: MatRef<'_, T>, alpha: T) {
    let scales: SmallVec<[T; SHORT_DOT]> = a.row(0).iter().copied().collect();
    let (scales, last) = (&*scales, b.ncols() - 1);
    assert!(b.row_stride() == 1 && b.nrows() == scales.len() && out.shape() == (1, b.ncols()));
    for left in (0..=last).step_by(4) {
        let columns =
            [0, 1, 2, 3].map(|nth| b.as_ptr().wrapping_offset(last.min(left + nth) as isize * b.col_stride()));
        let mut sums = [T::ZERO; 4];
        for (row, &scale) in scales.iter().enumerate() {
            for (sum, column) in sums.iter_mut().zip(columns) {
                // SAFETY: each is a column of `b`, with an adjacent element for each scale.
                *sum = sum.plus(scale.times(unsafe { column.add(row).read() }));
            }
        }
        for (at, sum) in (left..=last).zip(sums) {
            let total = &mut out[(0, at)];
            *total = alpha.times(sum).plus(if accumulate { *total } else { T::ZERO });
        }
    }
}

/// Takes each row of `b` and `out` as its first `N` elements and its last `N`, and the last row again to fill a group of
/// `ROWS`. These overlap, so nothing is masked or padded.
fn tiny<T: Number, const N: usize, const ROWS: usize>(
    out: MatMut<'_, T>,
    accumulate: bool,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    alpha: T,
) {
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
    fn run<T: Number, const N: usize, const ROWS: usize>(
        out: MatMut<'_, T>,
        accumulate: bool,
        a: MatRef<'_, T>,
        b: MatRef<'_, T>,
        alpha: T,
    ) {
        let ends = [0, b.ncols() - N];
        for top in (0..a.nrows()).step_by(ROWS) {
            let row = |nth: usize| (top + nth).min(a.nrows() - 1) as isize;
            let mut sums = [[[T::ZERO; N]; 2]; ROWS];
            // SAFETY: the caller has checked the shapes, and that both ends are `N` adjacent elements of a row.
            unsafe {
                for step in 0..b.nrows() as isize {
                    for end in 0..2 {
                        let values = b.as_ptr().offset(step * b.row_stride()).add(ends[end]).cast::<[T; N]>().read();
                        for nth in 0..ROWS {
                            let scale = a.as_ptr().offset(row(nth) * a.row_stride() + step * a.col_stride()).read();
                            for lane in 0..N {
                                sums[nth][end][lane] = sums[nth][end][lane].plus(scale.times(values[lane]));
                            }
                        }
                    }
                }
                let place = |nth, end: usize| {
                    out.as_ptr_mut().offset(row(nth) * out.row_stride()).add(ends[end]).cast::<[T; N]>()
                };
                for nth in 0..ROWS {
                    for end in 0..2 {
                        let before = if accumulate { place(nth, end).read() } else { [T::ZERO; N] };
                        for lane in 0..N {
                            sums[nth][end][lane] = before[lane].plus(alpha.times(sums[nth][end][lane]));
                        }
                    }
                }
                for nth in 0..ROWS {
                    for end in 0..2 {
                        place(nth, end).write(sums[nth][end]);
                    }
                }
            }
        }
    }
    assert!(out.shape() == (a.nrows(), b.ncols()) && a.ncols() == b.nrows() && (N..=2 * N).contains(&b.ncols()));
    assert!(b.col_stride() == 1 && out.col_stride() == 1);
    vectorised!(run::<T, N, ROWS>(out, accumulate, a, b, alpha));
}

fn is_packed<T>(points: MatRef<'_, T>, side: usize) -> bool {
    (points.ncols(), points.row_stride(), points.col_stride()) == (side, side as isize, 1)
}

/// One row by a matrix whose rows are adjacent elements. Several distant rows are read at once, as long streams that
/// keep the memory busy.
fn sum_of_scaled_rows<T: Number>(out: &mut [T], accumulate: bool, a: MatRef<'_, T>, b: MatRef<'_, T>, alpha: T) {
    #[inline(always)]
    fn add<T: Number, const ROWS: usize>(out: &mut [T], terms: [(T, &[T]); ROWS]) {
        let terms = terms.map(|(scale, row)| (scale, &row[..out.len()]));
        for (at, total) in out.iter_mut().enumerate() {
            *total = terms.iter().fold(T::ZERO, |sum, (scale, row)| sum.plus(scale.times(row[at]))).plus(*total);
        }
    }
    if !accumulate {
        out.fill(T::ZERO);
    }
    let term = |nth| (alpha.times(a[(0, nth)]), b.row(nth).try_as_row_major().expect("adjacent").as_slice());
    let apart = b.nrows() / GROUP;
    for first in 0..apart {
        let terms = std::array::from_fn(|nth| term(first + nth * apart));
        vectorised!(add::<T, GROUP>(out, terms));
    }
    for terms in (b.nrows() / GROUP * GROUP..b.nrows()).map(|nth| [term(nth)]) {
        vectorised!(add(out, terms));
    }
}

/// Contiguous points of `N` coordinates by a square matrix, where the library would fill a fraction of each register.
fn transform<T: Number, const N: usize>(
    out: MatMut<'_, T>,
    accumulate: bool,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    alpha: T,
) {
    #[inline(always)]
    fn run<T: Number, const N: usize>(out: &mut [[T; N]], accumulate: bool, points: &[[T; N]], b: [[T; N]; N]) {
        for (out, point) in out.iter_mut().zip(points) {
            for (column, out) in out.iter_mut().enumerate() {
                let start = if accumulate { *out } else { T::ZERO };
                *out = (0..N).fold(start, |sum, row| sum.plus(point[row].times(b[row][column])));
            }
        }
    }
    assert!(is_packed(out.rb(), N) && is_packed(a, N) && out.nrows() == a.nrows());
    // SAFETY: each is this many adjacent rows of `N` adjacent elements, and `out` is ours alone.
    let (out, points) = unsafe {
        (
            std::slice::from_raw_parts_mut(out.as_ptr_mut().cast(), a.nrows()),
            std::slice::from_raw_parts(a.as_ptr().cast(), a.nrows()),
        )
    };
    let scaled = std::array::from_fn(|row| std::array::from_fn(|column| alpha.times(b[(row, column)])));
    vectorised!(run::<T, N>(out, accumulate, points, scaled));
}
