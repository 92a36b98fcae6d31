//! How a product is cut up for the pool.

use super::microkernel::ROW_STEP;
use super::panels::FEW_ROWS_IF_CACHED;
use super::{Job, straddles_lines, team};
use crate::cpu::is_line_wide;
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::lanes::update;
use crate::kernels::vectors::most_lanes;
use crate::memory::Array;
use crate::parallel;
use faer::MatMut;

/// The most elements in an output of which each task may have a copy.
const LARGEST_COPIED: usize = 1 << 16;
const LONG_STRETCH: usize = 2048;
/// A larger `b` whose rows straddle cache lines is worth copying, even in uneven bands.
const STRADDLED_BYTES: usize = 128 << 10;

pub(super) fn multiply<T: Number>(job: Job<'_, T>, work: usize) -> Result<()> {
    let ((rows, depth), columns, cores) = (job.a.shape(), job.b.ncols(), parallel::cores_in_use());
    // A thin product is bound by reading its larger factor, which is best done in one block for each thread.
    let reads_across = if rows <= columns { job.b.col_stride() == 1 } else { job.a.row_stride() == 1 };
    let is_deep = depth >= 8 * rows.max(columns) || rows.min(columns) <= FEW_ROWS_IF_CACHED && reads_across;
    if is_deep && depth >= 128 * cores && rows * columns <= LARGEST_COPIED {
        return by_depth(job, work, cores * (depth / cores / LONG_STRETCH).clamp(1, 4));
    }
    if team::suits(&job) {
        return parallel::run(work, || team::multiply(job));
    }
    // A band of columns packs only its own part of `b`, so those are preferred while they divide evenly.
    let wide = columns.div_ceil(cores).next_multiple_of(most_lanes::<T>());
    let is_straddled = is_line_wide()
        && job.a.col_stride() == 1
        && straddles_lines(job.b)
        && depth * columns * size_of::<T>() > STRADDLED_BYTES;
    let spare = (wide * cores).saturating_sub(columns);
    let divides_evenly =
        rows < 2 * columns && if is_straddled { spare <= columns / 8 } else { columns >= 256 && spare < columns / 32 };
    // A shallow product is bound by writing its output, and bands of columns would share a cache line in every row.
    let by_columns = (rows < columns || divides_evenly) && rows < 4 * cores * depth.max(2);
    let tall = rows.div_ceil(cores).next_multiple_of(if rows < 256 { 2 } else { ROW_STEP });
    let bands: Vec<_> = if by_columns { job.by_columns(wide).collect() } else { job.by_rows(tall).collect() };
    parallel::each(bands.into_iter(), work, |mut band| band.run_large())
}

/// Each task takes a stretch of the sum.
fn by_depth<T: Number>(job: Job<'_, T>, work: usize, tasks: usize) -> Result<()> {
    let Job { out, a, b, alpha, accumulate } = job;
    let ((rows, columns), stretch) = (out.shape(), b.nrows().div_ceil(tasks));
    let size = (rows * columns).next_multiple_of(64);
    let mut sums = Array::<T>::unfilled(b.nrows().div_ceil(stretch) * size)?;
    parallel::each(sums.chunks_mut(size).enumerate(), work, |(nth, sum)| {
        let (first, len) = (nth * stretch, stretch.min(b.nrows() - nth * stretch));
        let out = MatMut::from_row_major_slice_mut(&mut sum[..rows * columns], rows, columns);
        Job { out, a: a.subcols(first, len), b: b.subrows(first, len), alpha, accumulate: false }.run_large()
    })?;
    let (total, others) = sums.split_at_mut(size);
    others.chunks(size).for_each(|sum| vectorised!(update(total, sum, T::plus)));
    for (row, total) in out.row_iter_mut().zip(total.chunks(columns)) {
        row.iter_mut().zip(total).for_each(|(out, &total)| *out = if accumulate { out.plus(total) } else { total });
    }
    Ok(())
}
