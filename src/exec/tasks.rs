//! Independent tasks across the pool. Work is counted in units of one vectorised addition of floats.

use super::{host, pool};
use crate::error::Result;
use crate::memory::{Array, lock};
use std::sync::Mutex;

pub(super) const PARALLEL_WORK: usize = 1 << 16;
const DETACHED_WORK: usize = 1 << 19;
const SMALLEST_TASK: usize = 1 << 15;
const LARGEST_TASK: usize = 1 << 20;

#[inline]
pub fn is_parallel(work: usize) -> bool {
    work >= PARALLEL_WORK && pool::threads() > 1
}

/// How many of `items` to put in one task, where results do not depend on the grouping.
#[inline]
pub fn items_per_task(items: usize, work_per_item: usize) -> usize {
    let work = items.saturating_mul(work_per_item);
    if !is_parallel(work) {
        return items.max(1);
    }
    (work / (16 * pool::threads())).clamp(SMALLEST_TASK, LARGEST_TASK).div_ceil(work_per_item)
}

/// Runs `task` on every item, and stops at the first error.
///
/// The caller takes items from the front and helpers from the back, so that repeated calls find the same data in
/// the same core's cache.
#[inline]
pub fn each<I>(mut items: I, work: usize, task: impl Fn(I::Item) -> Result<()> + Sync) -> Result<()>
where
    I: DoubleEndedIterator + ExactSizeIterator + Send,
{
    if work < PARALLEL_WORK {
        return items.try_for_each(task);
    }
    let count = items.len();
    let queue = Mutex::new((items, Ok(())));
    run(count, work, &|is_helper| loop {
        let item = match &mut *lock(&queue) {
            (_, Err(_)) => None,
            (items, Ok(())) if is_helper => items.next_back(),
            (items, Ok(())) => items.next(),
        };
        let Some(item) = item else { return };
        if let Err(error) = task(item) {
            lock(&queue).1 = Err(error);
        }
    });
    std::mem::replace(&mut lock(&queue).1, Ok(()))
}

fn run(count: usize, work: usize, share: &(dyn Fn(bool) + Sync)) {
    let run = || if count > 1 && is_parallel(work) { pool::together(count, share) } else { share(false) };
    if work >= DETACHED_WORK { host::detached(run) } else { run() }
}

/// The result of `task` for `0..count`, in order.
pub fn collect<R: bytemuck::Pod + Send>(
    count: usize,
    work: usize,
    task: impl Fn(usize) -> Result<R> + Sync,
) -> Result<Array<R>> {
    let mut results = Array::unfilled(count)?;
    each(results.iter_mut().enumerate(), work, |(nth, slot)| task(nth).map(|result| *slot = result))?;
    Ok(results)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_while_the_pool_is_resized() {
        for threads in [1, 2, 5, 2] {
            pool::set_threads(threads).unwrap();
            for _ in 0..200 {
                let mut runs = [0u8; 37];
                each(runs.iter_mut(), usize::MAX, |runs| {
                    *runs += 1;
                    Ok(())
                })
                .unwrap();
                assert_eq!(runs, [1; 37]);
            }
        }
    }

    #[test]
    fn a_panic_in_a_task_reaches_the_caller_and_leaves_the_pool_usable() {
        let panicked = std::panic::catch_unwind(|| collect(64, usize::MAX, |nth| Ok(1 / (63 - nth))).is_ok());
        assert!(panicked.is_err());
        assert_eq!(*collect(3, usize::MAX, Ok).unwrap(), [0, 1, 2]);
    }
}
