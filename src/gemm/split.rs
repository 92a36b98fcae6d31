//! How a product is cut up for the pool.

use super::job::{Job, work};
use super::microkernel::ROW_STEP;
use super::route::multiply;
use crate::cpu::l2_bytes;
use crate::cpu::tuning::{SPLIT_DEPTH, SPLIT_DEPTH_OUTPUT};
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::lanes::update;
use crate::kernels::vectors::most_lanes;
use crate::memory::Array;
use crate::parallel;
use faer::{MatMut, MatRef};

/// [`serial`](super::serial) across the pool, if that pays.
#[inline]
pub fn parallel<T: Number>(
    out: MatMut<'_, T>,
    accumulate: bool,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    alpha: T,
) -> Result<()> {
    let job = Job::new(out, accumulate, a, b, alpha);
    let (rows, depth, columns) = job.sides();
    let work = work::<T>(rows, depth, columns);
    if !parallel::is_parallel(work) {
        parallel::run(work, || multiply(job))
    } else if depth >= (8 * rows.max(columns)).max(SPLIT_DEPTH * parallel::cores_in_use())
        && rows * columns <= SPLIT_DEPTH_OUTPUT
    {
        by_depth(job, work)
    } else {
        by_grid(job, work)
    }
}

/// Each thread takes one block of the output, in the grid that makes it read the least of the factors.
fn by_grid<T: Number>(job: Job<'_, T>, work: usize) -> Result<()> {
    let ((rows, depth, columns), cores) = (job.sides(), parallel::cores_in_use());
    // Each thread packs its own columns of a large `b`, so they count twice.
    let weight = if depth * columns * size_of::<T>() > l2_bytes() / 2 { 2 } else { 1 };
    let block =
        |across: usize| (rows.div_ceil(cores / across), columns.div_ceil(across).next_multiple_of(most_lanes::<T>()));
    let blocks = (1..=cores).filter(|&across| cores.is_multiple_of(across)).map(block);
    let (tall, wide) = blocks.min_by_key(|(tall, wide)| tall + weight * wide).expect("at least one core");
    let tall = tall.next_multiple_of(if tall < 16 * ROW_STEP { 2 } else { ROW_STEP });
    let blocks: Vec<_> = job.by_columns(wide).flat_map(|band| band.by_rows(tall)).collect();
    parallel::each(blocks.into_iter(), work, multiply)
}

/// An output too small to split: each thread takes a stretch of the sum (`product/covariance`).
fn by_depth<T: Number>(job: Job<'_, T>, work: usize) -> Result<()> {
    let Job { out, a, b, alpha, accumulate } = job;
    let ((rows, columns), stretch) = (out.shape(), b.nrows().div_ceil(parallel::cores_in_use()));
    let size = (rows * columns).next_multiple_of(most_lanes::<T>());
    let mut sums = Array::<T>::unfilled(b.nrows().div_ceil(stretch) * size)?;
    parallel::each(sums.chunks_mut(size).enumerate(), work, |(nth, sum)| {
        let (first, len) = (nth * stretch, stretch.min(b.nrows() - nth * stretch));
        let out = MatMut::from_row_major_slice_mut(&mut sum[..rows * columns], rows, columns);
        multiply(Job { out, a: a.subcols(first, len), b: b.subrows(first, len), alpha, accumulate: false })
    })?;
    let (total, others) = sums.split_at_mut(size);
    others.chunks(size).for_each(|sum| vectorised!(update(total, sum, T::plus)));
    for (row, total) in out.row_iter_mut().zip(total.chunks(columns)) {
        row.iter_mut().zip(total).for_each(|(out, &total)| *out = if accumulate { out.plus(total) } else { total });
    }
    Ok(())
}
