//! The one thread pool.
//!
//! Waking a rayon worker takes longer than adding 100,000 floats. So the caller always works too, and a worker that
//! has helped keeps watching one job slot for a moment before it goes back to sleep. A job never waits for a helper
//! to arrive, only for those that did to leave.

use super::threads::cores_in_use;
use crate::cpu::tuning::SPIN_TIME;
use crate::memory::lock;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const THREAD_BYTES: usize = 3 << 20;

static POOL: Mutex<Option<Arc<Pool>>> = Mutex::new(None);
static FORKED: AtomicBool = AtomicBool::new(false);

struct Job<'a> {
    share: &'a (dyn Fn(usize) + Sync),
    /// Counts the helpers that have come.
    arrived: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Helpers watch this, so all that only the poster touches is kept off its cache line.
#[derive(Default)]
#[repr(align(128))]
struct Slot {
    job: AtomicPtr<Job<'static>>,
    /// Counts jobs, so that a helper joins each only once.
    posted: AtomicUsize,
    inside: AtomicUsize,
    awake: AtomicUsize,
}

struct Pool {
    workers: ThreadPool,
    slot: Arc<Slot>,
    taken: AtomicBool,
    /// When the last job ended that was too small to wake a helper for.
    worked_alone: Mutex<Option<Instant>>,
}

/// The pool, rebuilt after a fork or to grow. `None` means: work alone.
fn pool() -> Option<Arc<Pool>> {
    // The caller is one of the threads that work.
    let size = cores_in_use().checked_sub(1).filter(|&helpers| helpers > 0)?;
    // Not waited for: a child process may have inherited it locked.
    let mut current = (0..1000).find_map(|_| POOL.try_lock().ok())?;
    if FORKED.swap(false, SeqCst) {
        // Its threads stayed in the parent, and its locks may be held.
        std::mem::forget(current.take());
    }
    if current.as_ref().is_none_or(|pool| pool.workers.current_num_threads() < size) {
        watch_for_forks();
        // A thread that gets its stack but not its thread-local data aborts, so all start now, while there is memory.
        let builder = ThreadPoolBuilder::new().num_threads(size).thread_name(|nth| format!("torch7rs-{nth}"));
        let workers = crate::memory::probe((size + 2) * THREAD_BYTES).ok().and_then(|()| builder.build().ok());
        *current = workers.inspect(|workers| drop(workers.broadcast(|_| ()))).map(|workers| {
            Arc::new(Pool { workers, slot: Arc::default(), taken: false.into(), worked_alone: Mutex::default() })
        });
    }
    current.clone()
}

fn watch_for_forks() {
    #[cfg(unix)]
    {
        static WATCHING: std::sync::Once = std::sync::Once::new();
        extern "C" fn in_child() {
            FORKED.store(true, SeqCst);
        }
        // SAFETY: the handler only stores to an atomic, which is allowed after a fork.
        WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    }
}

impl Slot {
    fn enlist(&self, helpers: usize) -> bool {
        self.awake.fetch_update(SeqCst, SeqCst, |awake| (awake < helpers).then_some(awake + 1)).is_ok()
    }

    fn help(&self, helpers: usize, mut seen: usize) {
        let mut idle_since = Instant::now();
        loop {
            let posted = self.posted.load(SeqCst);
            if posted != seen {
                seen = posted;
                self.join();
                idle_since = Instant::now();
            } else if idle_since.elapsed() < SPIN_TIME {
                std::hint::spin_loop();
            } else {
                self.awake.fetch_sub(1, SeqCst);
                // A job posted just now counted on this helper being awake.
                if self.posted.load(SeqCst) == seen || !self.enlist(helpers) {
                    return;
                }
            }
        }
    }

    fn join(&self) {
        self.inside.fetch_add(1, SeqCst);
        // SAFETY: the poster clears the slot and then waits for `inside` to be 0, so a job seen here outlives this visit.
        if let Some(job) = unsafe { self.job.load(SeqCst).as_ref() }
            && let Err(panic) = catch_unwind(AssertUnwindSafe(|| (job.share)(job.arrived.fetch_add(1, SeqCst) + 1)))
        {
            *lock(&job.panic) = Some(panic);
        }
        self.inside.fetch_sub(1, SeqCst);
    }

    fn close(&self, waiting: &dyn Fn()) {
        self.job.store(std::ptr::null_mut(), SeqCst);
        let mut waits = 0u32;
        while self.inside.load(SeqCst) > 0 {
            waits = waits.saturating_add(1);
            match waits {
                ..2_000 => std::hint::spin_loop(),
                2_000..10_000 => std::thread::yield_now(),
                _ => {
                    waiting();
                    std::thread::sleep(Duration::from_micros(50));
                }
            }
        }
    }
}

/// Runs `share(0)` here, and `share` with a number of its own on each helper that arrives in time. A job that is not
/// `large` wakes none unless it is one of a series. Inside another job, or beside another thread's, the caller works alone.
/// While it waits long for helpers, it calls `waiting`, which must not panic.
pub(super) fn together(helpers: usize, large: bool, share: &(dyn Fn(usize) + Sync), waiting: &dyn Fn()) {
    let Some(pool) = pool().filter(|pool| !pool.taken.swap(true, SeqCst)) else { return share(0) };
    let (slot, job) = (&pool.slot, Job { share, arrived: 0.into(), panic: Mutex::new(None) });
    slot.job.store((&raw const job).cast_mut().cast(), Release);
    let before = slot.posted.fetch_add(1, SeqCst);
    let is_series = || lock(&pool.worked_alone).is_some_and(|ended| ended.elapsed() < SPIN_TIME);
    let lets_sleep = slot.awake.load(SeqCst) < helpers && !large && !is_series();
    while !lets_sleep && slot.enlist(helpers) {
        let slot = slot.clone();
        pool.workers.spawn(move || slot.help(helpers, before));
    }
    let mine = catch_unwind(AssertUnwindSafe(|| share(0)));
    if lets_sleep {
        *lock(&pool.worked_alone) = Some(Instant::now());
    }
    slot.close(waiting);
    pool.taken.store(false, Release);
    if let Some(panic) = mine.err().or(lock(&job.panic).take()) {
        resume_unwind(panic);
    }
}
