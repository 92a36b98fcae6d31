//! Independent tasks across the pool. Work is counted in units of one vectorised addition of floats.

use super::{host, interrupt, pool, threads};
use crate::cpu::tuning::{DETACHED_WORK, PARALLEL_WORK, TASK_WORK, WAKING_WORK};
use crate::error::Result;
use crate::memory::Array;
use smallvec::SmallVec;
use spin::mutex::SpinMutex;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};

/// Items are listed before they are shared out; this bounds the list.
const LARGEST_WAVE: usize = 1 << 12;

/// A thread that works alone still pauses this often, to see whether it should stop.
const LONGEST_LONE_TASK: usize = 1 << 26;

/// Whether work is too little to be shared out or to release the host for.
#[inline]
pub fn is_small(work: usize) -> bool {
    work < PARALLEL_WORK
}

#[inline]
pub fn is_parallel(work: usize) -> bool {
    !is_small(work) && threads::threads() > 1
}

/// How many of `items` to put in one task, where results do not depend on the grouping.
#[inline]
pub fn items_per_task(items: usize, work_per_item: usize) -> usize {
    let work = items.saturating_mul(work_per_item);
    if !is_parallel(work) {
        return items.min(LONGEST_LONE_TASK / work_per_item.max(1)).max(1);
    }
    let threads = threads::cores_in_use();
    let wanted = work / (work / (16 * threads)).clamp(*TASK_WORK.start(), *TASK_WORK.end());
    // Equal tasks, and the same number for each thread.
    items.div_ceil(if wanted < threads { wanted.max(2) } else { wanted / threads * threads })
}

/// Runs `task` on every item, and stops at the first error.
#[inline(always)]
pub fn each<I>(mut items: I, work: usize, task: impl Fn(I::Item) -> Result<()> + Sync) -> Result<()>
where
    I: ExactSizeIterator<Item: Send> + Send,
{
    if is_small(work) { items.try_for_each(task) } else { in_waves(items, work, &task) }
}

#[inline(never)]
fn in_waves<I>(mut items: I, work: usize, task: &(dyn Fn(I::Item) -> Result<()> + Sync)) -> Result<()>
where
    I: ExactSizeIterator<Item: Send> + Send,
{
    run(work, || {
        while items.len() > 1 && is_parallel(work) {
            let wave: Vec<_> = items.by_ref().take(LARGEST_WAVE).map(|item| SpinMutex::<_>::new(Some(item))).collect();
            share_out(wave.len(), work, &|nth| task(wave[nth].lock().take().expect("given out once")))?;
        }
        items.try_for_each(|item| interrupt::poll().and_then(|()| task(item)))
    })
}

/// Runs `step` on one stretch of `0..len` after another, for a loop that cannot be shared out but may be long.
#[inline]
pub fn in_order(len: usize, cost: usize, mut step: impl FnMut(Range<usize>) -> Result<()> + Send) -> Result<()> {
    if len.saturating_mul(cost) < DETACHED_WORK { step(0..len) } else { in_stretches(len, cost, &mut step) }
}

#[inline(never)]
fn in_stretches(len: usize, cost: usize, step: &mut (dyn FnMut(Range<usize>) -> Result<()> + Send)) -> Result<()> {
    let stretch = LONGEST_LONE_TASK.div_ceil(cost);
    let mut stretches = (0..len).step_by(stretch).map(|first| first..len.min(first + stretch));
    run(usize::MAX, || stretches.try_for_each(|stretch| interrupt::poll().and_then(|()| step(stretch))))
}

/// [`run`] for a library's work, which never looks whether it should stop. If that is long it gets a thread of its own,
/// which an interrupted caller leaves to finish unseen.
pub fn abandonable<R: Send + 'static>(work: usize, job: impl FnOnce() -> Result<R> + Send + 'static) -> Result<R> {
    run(work, || {
        if work < 4 * LONGEST_LONE_TASK {
            return job();
        }
        let (alive, ended) = mpsc::channel::<()>();
        let worker = std::thread::Builder::new().spawn(move || (job(), drop(alive)).0)?;
        while ended.recv_timeout(interrupt::INTERVAL / 4) == Err(RecvTimeoutError::Timeout) {
            interrupt::poll()?;
        }
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Runs `job` on this thread, and lets the host's other threads go on if it is long.
pub fn run<R: Send>(work: usize, job: impl FnOnce() -> R + Send) -> R {
    if work >= DETACHED_WORK { host::detached(|| interrupt::watched(job)) } else { job() }
}

/// What is left of one thread's positions, on a cache line of its own.
#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

/// Runs `task` on each of `0..count`.
///
/// A thread walks forwards through a share of its own, and then helps with the others'. So memory is read in long
/// streams, and repeated calls find the same data in the same core's cache.
fn share_out(count: usize, work: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    let threads = threads::cores_in_use().min(count);
    let bound = |nth: usize| (nth * count).div_ceil(threads);
    let shares: SmallVec<[_; 4]> =
        (0..threads).map(|nth| Share { next: bound(nth).into(), end: bound(nth + 1) }).collect();
    // The caller's failure comes first, since after an interrupt the helpers' only say that they stopped.
    let (own_failure, others_failure, watch) = (OnceLock::new(), OnceLock::new(), interrupt::for_helpers());
    let walk = |thread: usize, failure: &OnceLock<_>| {
        for share in (thread..thread + threads).map(|nth| &shares[nth % threads]) {
            // Looking first leaves a finished share's cache line with its owner.
            while own_failure.get().is_none()
                && others_failure.get().is_none()
                && share.next.load(Relaxed) < share.end
                && let nth = share.next.fetch_add(1, Relaxed)
                && nth < share.end
            {
                if let Err(error) = interrupt::poll().and_then(|()| task(nth)) {
                    failure.get_or_init(|| error);
                }
            }
        }
    };
    let share = |thread| match thread {
        0 => walk(0, &own_failure),
        _ => interrupt::under(watch.clone(), || walk(thread, &others_failure)),
    };
    let waiting = || {
        if let Err(error) = interrupt::poll() {
            own_failure.get_or_init(|| error);
        }
    };
    pool::together(threads - 1, work >= WAKING_WORK, &share, &waiting);
    own_failure.into_inner().or(others_failure.into_inner()).map_or(Ok(()), Err)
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
            threads::set_threads(threads).unwrap();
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
