//! How a product is cut up for the pool.

use super::Job;
use crate::error::Result;
use crate::exec;
use crate::kernels::Number;
use crate::kernels::lanes::update;
use crate::kernels::taps::ROW_STEP;
use crate::kernels::vectors::most_lanes;
use crate::memory::Array;
use faer::MatMut;

/// The most elements in an output of which each thread may have a copy.
const LARGEST_COPIED: usize = 1 << 16;

pub(super) fn multiply<T: Number>(job: Job<'_, T>, work: usize) -> Result<()> {
    let ((rows, depth), columns, cores) = (job.a.shape(), job.b.ncols(), exec::cores_in_use());
    // A thin product is bound by reading its larger factor, which is best done in one block for each thread.
    let reads_across = if rows <= columns { job.b.col_stride() == 1 } else { job.a.row_stride() == 1 };
    let is_deep = depth >= 8 * rows.max(columns) || rows.min(columns) <= 8 && reads_across;
    if is_deep && depth >= 128 * cores && rows * columns <= LARGEST_COPIED {
        return by_depth(job, work, cores);
    }
    // A band of columns packs only its own part of `b`, so those are preferred while they divide evenly.
    let wide = columns.div_ceil(cores).next_multiple_of(most_lanes::<T>());
    let by_columns = rows < columns || rows < 2 * columns && columns >= 256 && wide * cores < columns + columns / 32;
    let size =
        if by_columns { wide } else { rows.div_ceil(cores).next_multiple_of(if rows < 256 { 2 } else { ROW_STEP }) };
    let (mut rest, mut bands) = (if by_columns { job.transposed() } else { job }, Vec::new());
    while rest.a.nrows() > 0 {
        let len = size.min(rest.a.nrows());
        let ((out, later_out), (a, later_a)) = (rest.out.split_at_row_mut(len), rest.a.split_at_row(len));
        let band = Job { out, a, ..rest };
        bands.push(if by_columns { band.transposed() } else { band });
        rest = Job { out: later_out, a: later_a, ..rest };
    }
    exec::each(bands.into_iter(), work, |mut band| band.run_large())
}

/// Each thread takes a stretch of the sum.
fn by_depth<T: Number>(job: Job<'_, T>, work: usize, cores: usize) -> Result<()> {
    let Job { out, a, b, alpha, accumulate } = job;
    let ((rows, columns), stretch) = (out.shape(), b.nrows().div_ceil(cores));
    let size = (rows * columns).next_multiple_of(64);
    let mut sums = Array::<T>::unfilled(b.nrows().div_ceil(stretch) * size)?;
    exec::each(sums.chunks_mut(size).enumerate(), work, |(nth, sum)| {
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
