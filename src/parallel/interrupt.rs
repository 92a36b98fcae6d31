//! Stopping long work when the user asks. The thread that started it asks the host now and then, and its helpers follow.

use super::host;
use crate::error::Result;
use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Asking may wait some milliseconds for the host's lock.
pub(super) const INTERVAL: Duration = Duration::from_millis(200);

/// A thread's part in one piece of long work.
#[derive(Clone)]
pub(super) struct Watch {
    stopped: Arc<AtomicBool>,
    asks_host: bool,
}

thread_local! {
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
    /// Kept from one piece of work to the next, since a long call may be many short pieces.
    static LAST_ASKED: Cell<Option<Instant>> = const { Cell::new(None) };
}

fn current() -> Option<Watch> {
    WATCH.try_with(|watch| watch.borrow().clone()).ok().flatten()
}

/// Runs `work` with this as the thread's watch.
pub(super) fn under<R>(watch: Option<Watch>, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<Watch>);
    impl Drop for Restore {
        fn drop(&mut self) {
            _ = WATCH.try_with(|watch| watch.replace(self.0.take()));
        }
    }
    let _previous = Restore(WATCH.try_with(|current| current.replace(watch)).ok().flatten());
    work()
}

/// Lets [`poll`] stop `work`, which must hold no lock that the host's code could wait for.
pub(super) fn watched<R>(work: impl FnOnce() -> R) -> R {
    under(current().or_else(|| Some(Watch { stopped: Arc::default(), asks_host: true })), work)
}

/// The watch for threads that help with the current work.
pub(super) fn for_helpers() -> Option<Watch> {
    current().map(|watch| Watch { asks_host: false, ..watch })
}

/// Fails if the long work that this thread is in should stop. The thread that started it gets the host's own error.
pub fn poll() -> Result<()> {
    let look = |watch: &Watch| (watch.stopped.load(Relaxed), watch.asks_host);
    match WATCH.try_with(|watch| watch.borrow().as_ref().map(look)).ok().flatten() {
        Some((true, _)) => Err(io::Error::from(ErrorKind::Interrupted).into()),
        Some((false, true)) if LAST_ASKED.get().is_none_or(|asked| asked.elapsed() >= INTERVAL) => ask_host(),
        _ => Ok(()),
    }
}

#[cold]
fn ask_host() -> Result<()> {
    // A signal's handler may start work of its own.
    let answer = under(None, host::check_interrupt_while_detached);
    LAST_ASKED.set(Some(Instant::now()));
    if let (Err(_), Some(watch)) = (&answer, current()) {
        watch.stopped.store(true, Relaxed);
    }
    answer
}
