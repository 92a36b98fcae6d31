//! Products whose rows are only a register or two, so that setting up each block of [`Product`] would cost as much as its sums.
//!
//! [`Product`]: crate::gemm::microkernel::Product
#![allow(unsafe_code)]

use super::Job;
use super::microkernel::fewest_columns;
use crate::cpu::is_line_wide;
use crate::kernels::Number;
use crate::kernels::vectors::most_lanes;
use std::hint::black_box;

/// A longer sum repays setting up a block for rows of two registers.
const SHALLOW: usize = 16;

/// Whether a row that is shorter than a register takes only one.
#[inline]
pub(super) fn is_masked<T: Number>() -> bool {
    !T::INTEGER && is_line_wide()
}

/// The columns that fill a register.
#[inline]
pub(super) fn register<T: Number>() -> usize {
    if is_masked::<T>() { most_lanes::<T>() } else { fewest_columns::<T>() }
}

/// Whether this kernel holds such a row in one register, or in the two ends of one.
#[inline]
pub(super) fn is_one_register<T: Number>(columns: usize) -> bool {
    columns < register::<T>() + usize::from(is_masked::<T>())
}

/// Whether to use this kernel, for a `b` of this shape.
#[inline]
pub(super) fn suits<T: Number>((depth, columns): (usize, usize)) -> bool {
    let is_two_registers = columns > register::<T>() && columns <= 2 * register::<T>();
    is_one_register::<T>(columns) || !T::INTEGER && is_two_registers && depth <= SHALLOW
}

/// The columns must be adjacent in `b` and in the output, and under 16 unless the job [`suits`].
#[inline]
pub(super) fn multiply<T: Number>(job: &mut Job<'_, T>) {
    assert!(job.b.col_stride() == 1 && job.out.col_stride() == 1);
    #[cfg(target_arch = "x86_64")]
    if super::masked::multiply(job) {
        return;
    }
    match job.b.ncols() {
        1 => by_ends::<T, 1>(job),
        2..4 => by_ends::<T, 2>(job),
        4..8 => by_ends::<T, 4>(job),
        8 if size_of::<T>() > 2 => by_ends::<T, 4>(job),
        _ if T::INTEGER || job.b.ncols() <= 16 => by_ends::<T, 8>(job),
        _ => by_ends::<T, 16>(job),
    }
}

/// How a row of `b` or of the output is held in registers.
pub(super) trait Holder<T>: Copy {
    type Row: Copy;

    fn zero(self) -> Self::Row;
    /// # Safety
    /// `from` must be the start of a row.
    unsafe fn load(self, row: &mut Self::Row, from: *const T);
    /// # Safety
    /// `to` must be the start of a row of the output.
    unsafe fn store(self, to: *mut T, row: &Self::Row);
    fn add_scaled(self, sum: &mut Self::Row, scale: T, row: &Self::Row);
}

/// Computes the rows from `top` to `end`. The last is taken again to fill a group.
#[inline(always)]
pub(super) fn in_groups<T: Number, H: Holder<T>, const ROWS: usize>(
    job: &mut Job<'_, T>,
    holder: H,
    mut top: usize,
    end: usize,
) {
    let Job { ref mut out, a, b, alpha, accumulate } = *job;
    let (corner, down, zero) = (out.as_ptr_mut(), out.row_stride(), holder.zero());
    let rows = std::convert::identity(
        #[inline(always)]
        |count: usize, stride: isize| -> [isize; ROWS] {
            std::array::from_fn(
                #[inline(always)]
                |nth| nth.min(count - 1) as isize * stride,
            )
        },
    );
    let (mut offsets, mut places) = (rows(ROWS, a.row_stride()), rows(ROWS, down));
    assert!(end <= a.nrows());
    while top < end {
        if end - top < ROWS {
            (offsets, places) = (rows(end - top, a.row_stride()), rows(end - top, down));
        }
        let (mut sums, mut scales, mut terms) = ([zero; ROWS], a.ptr_at(top, 0), b.as_ptr());
        // SAFETY: a job's shapes agree, and these rows are among its own.
        unsafe {
            for _ in 0..b.nrows() {
                let mut values = zero;
                // Hidden, or the optimiser puts the steps of integers in the lanes, and gathers each.
                holder.load(&mut values, if T::INTEGER { black_box(terms) } else { terms });
                for nth in 0..ROWS {
                    holder.add_scaled(&mut sums[nth], scales.offset(offsets[nth]).read(), &values);
                }
                (scales, terms) = (scales.wrapping_offset(a.col_stride()), terms.wrapping_offset(b.row_stride()));
            }
            // All are read before any is written, since they overlap.
            let first = corner.offset(top as isize * down);
            let mut new = [zero; ROWS];
            if accumulate {
                for nth in 0..ROWS {
                    holder.load(&mut new[nth], first.offset(places[nth]));
                }
            }
            for nth in 0..ROWS {
                holder.add_scaled(&mut new[nth], alpha, &sums[nth]);
                holder.store(first.offset(places[nth]), &new[nth]);
            }
        }
        top += ROWS;
    }
}

/// A row's first `N` elements and its last `N`, from `last` on. They overlap, so nothing is masked or padded.
#[derive(Clone, Copy)]
struct Ends<const N: usize, const FUSED: bool> {
    last: usize,
}

impl<T: Number, const N: usize, const FUSED: bool> Holder<T> for Ends<N, FUSED> {
    type Row = [[T; N]; 2];

    #[inline(always)]
    fn zero(self) -> Self::Row {
        [[T::ZERO; N]; 2]
    }

    #[inline(always)]
    unsafe fn load(self, row: &mut Self::Row, from: *const T) {
        // SAFETY: both ends are inside the row.
        unsafe {
            // Read whole, such an end would be one integer, and shifted apart.
            if T::INTEGER && size_of::<[T; N]>() <= 8 {
                (0..N).for_each(|lane| (row[0][lane], row[1][lane]) = (*from.add(lane), *from.add(self.last + lane)));
            } else {
                (row[0], row[1]) = (*from.cast(), *from.add(self.last).cast());
            }
        }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut T, row: &Self::Row) {
        // SAFETY: both ends are inside the row.
        unsafe { (*to.cast(), *to.add(self.last).cast()) = (row[0], row[1]) }
    }

    #[inline(always)]
    fn add_scaled(self, sum: &mut Self::Row, scale: T, row: &Self::Row) {
        for end in 0..2 {
            for lane in 0..N {
                sum[end][lane] = scale.times_plus::<FUSED>(row[end][lane], sum[end][lane]);
            }
        }
    }
}

#[inline(never)]
fn by_ends<T: Number, const N: usize>(job: &mut Job<'_, T>) {
    assert!((N..=2 * N).contains(&job.b.ncols()));
    let (rows, last) = (job.a.nrows(), job.b.ncols() - N);
    vectorised!(FUSED => in_groups::<T, _, 4>(job, Ends::<N, FUSED> { last }, 0, rows));
}
