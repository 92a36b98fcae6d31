//! How many threads a call may use.

use crate::error::Result;
use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

const MAX_THREADS: usize = 1024;

static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

static OF_PROCESS: LazyLock<Threads> = LazyLock::new(|| {
    let asked = std::env::var("OMP_NUM_THREADS").ok().and_then(|list| list.split(',').next()?.trim().parse().ok());
    Threads(Arc::new(asked.filter(|&count| count > 0).unwrap_or(*CORES).min(MAX_THREADS).into()))
});

thread_local!(static ADOPTED: RefCell<Option<Threads>> = const { RefCell::new(None) });

/// One context's count of threads. A clone is the same count.
#[derive(Clone)]
pub struct Threads(Arc<AtomicUsize>);

impl Threads {
    pub fn of_process() -> Self {
        OF_PROCESS.clone()
    }

    /// Another count, which starts as the calling thread's.
    pub fn separate() -> Self {
        Self(Arc::new(threads().into()))
    }

    /// Makes calls on this thread go by `count`, or with `None` by the process's.
    pub fn adopt(count: Option<Self>) {
        _ = ADOPTED.try_with(|adopted| adopted.replace(count));
    }
}

fn with_count<R>(access: impl Fn(&AtomicUsize) -> R) -> R {
    let adopted = ADOPTED.try_with(|adopted| adopted.borrow().as_ref().map(|count| access(&count.0)));
    adopted.ok().flatten().unwrap_or_else(|| access(&OF_PROCESS.0))
}

pub fn threads() -> usize {
    with_count(|count| count.load(Relaxed))
}

/// Threads beyond the cores would only take turns, so no more than this many work at once.
pub fn cores_in_use() -> usize {
    threads().min(*CORES)
}

pub fn set_threads(count: i64) -> Result<()> {
    ensure!(
        (1..=MAX_THREADS as i64).contains(&count),
        Value,
        "the number of threads must be 1 to {MAX_THREADS}, not {count}"
    );
    with_count(|current| current.store(count as usize, Relaxed));
    Ok(())
}
