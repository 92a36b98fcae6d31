//! The edge kernel, for rows too short for the micro-kernel. It holds a row as its first `N` elements and its last `N`.
//! They overlap, so nothing is masked or padded.

use super::job::Job;
use crate::kernels::Number;
use std::hint::black_box;

pub(super) const MOST_COLUMNS: usize = 15;
/// Rows of the output that one pass computes.
const ROWS: usize = 4;

type Ends<T, const N: usize> = [[T; N]; 2];

/// The rows of `b` and of the output must be contiguous.
#[inline]
pub(super) fn multiply<T: Number>(job: &mut Job<'_, T>) {
    match job.b.ncols() {
        1 => vectorised!(FUSED => by_ends::<T, 1, FUSED>(job)),
        2..4 => vectorised!(FUSED => by_ends::<T, 2, FUSED>(job)),
        4..8 => vectorised!(FUSED => by_ends::<T, 4, FUSED>(job)),
        _ => vectorised!(FUSED => by_ends::<T, 8, FUSED>(job)),
    }
}

#[inline(always)]
fn add_scaled<T: Number, const N: usize, const FUSED: bool>(sum: &mut Ends<T, N>, scale: T, row: &Ends<T, N>) {
    for end in 0..2 {
        for lane in 0..N {
            sum[end][lane] = scale.times_plus::<FUSED>(row[end][lane], sum[end][lane]);
        }
    }
}

#[inline(always)]
fn by_ends<T: Number, const N: usize, const FUSED: bool>(job: &mut Job<'_, T>) {
    let (rows, depth, columns) = job.sides();
    let Job { ref mut out, a, b, alpha, accumulate } = *job;
    assert!((N..=2 * N).contains(&columns) && b.col_stride() == 1 && out.col_stride() == 1);
    let (corner, down, last, zero) = (out.as_ptr_mut(), out.row_stride(), columns - N, [[T::ZERO; N]; 2]);
    for top in (0..rows).step_by(ROWS) {
        // The last row is taken again to fill a group.
        let group = [0, 1, 2, 3].map(|nth| (top + nth).min(rows - 1) as isize);
        let (mut sums, mut new, mut scales, mut terms) = ([zero; ROWS], [zero; ROWS], a.as_ptr(), b.as_ptr());
        // SAFETY: the shapes agree, the group's rows are among the job's, and both ends are inside a row.
        unsafe {
            let load = |row: *const T| -> Ends<T, N> { [*row.cast(), *row.add(last).cast()] };
            for _ in 0..depth {
                // Hidden, or the optimiser puts the steps of integers in the lanes, and gathers each.
                let values = load(if T::INTEGER { black_box(terms) } else { terms });
                for nth in 0..ROWS {
                    add_scaled::<T, N, FUSED>(&mut sums[nth], *scales.offset(group[nth] * a.row_stride()), &values);
                }
                (scales, terms) = (scales.wrapping_offset(a.col_stride()), terms.wrapping_offset(b.row_stride()));
            }
            // All are read before any is written, since they overlap.
            if accumulate {
                for nth in 0..ROWS {
                    new[nth] = load(corner.offset(group[nth] * down));
                }
            }
            for nth in 0..ROWS {
                add_scaled::<T, N, FUSED>(&mut new[nth], alpha, &sums[nth]);
                let row = corner.offset(group[nth] * down);
                [*row.cast(), *row.add(last).cast()] = new[nth];
            }
        }
    }
}
