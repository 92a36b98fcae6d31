//! What a host owns: its default generator, its default type and its number of threads.
//!
//! Python and its Lua runtimes share the process's context. A thread works in another while it has [entered](Context::enter) it.

use crate::element::DType;
use crate::error::Result;
use crate::parallel::Threads;
use crate::random::{Generator, new_generator};
use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

/// A clone is the same context.
#[derive(Clone)]
pub struct Context {
    generator: Generator,
    default_type: Arc<AtomicUsize>,
    threads: Threads,
}

static PROCESS: LazyLock<Context> =
    LazyLock::new(|| Context::with_threads(Threads::of_process()).expect("the system gives random seeds"));

thread_local!(static ENTERED: RefCell<Option<Context>> = const { RefCell::new(None) });

/// A finalizer that runs while its thread ends gets the process's context.
fn with_current<R>(read: impl Fn(&Context) -> R) -> R {
    ENTERED.try_with(|entered| entered.borrow().as_ref().map(&read)).ok().flatten().unwrap_or_else(|| read(&PROCESS))
}

impl Context {
    fn with_threads(threads: Threads) -> Result<Self> {
        Ok(Self { generator: new_generator()?, default_type: Arc::new((DType::Double as usize).into()), threads })
    }

    pub fn current() -> Self {
        with_current(Self::clone)
    }

    /// For a worker: a freshly seeded generator, Double, and a count of threads that starts as the current one.
    pub fn separate() -> Result<Self> {
        Self::with_threads(Threads::separate())
    }

    /// For a Lua state: the same generator and threads, with a default type of its own.
    pub fn with_default_type(self, dtype: DType) -> Self {
        Self { default_type: Arc::new((dtype as usize).into()), ..self }
    }

    /// Makes this the calling thread's context, until the guard is dropped.
    pub fn enter(&self) -> Entered {
        Entered { previous: switch(Some(self.clone())), _same_thread: PhantomData }
    }
}

/// Returns the context that the thread had entered. `None` stands for the process's.
fn switch(context: Option<Context>) -> Option<Context> {
    Threads::adopt(context.as_ref().map(|context| context.threads.clone()));
    ENTERED.try_with(|entered| entered.replace(context)).ok().flatten()
}

#[must_use]
pub struct Entered {
    previous: Option<Context>,
    _same_thread: PhantomData<*const ()>,
}

impl Drop for Entered {
    fn drop(&mut self) {
        switch(self.previous.take());
    }
}

pub fn default_generator() -> Generator {
    with_current(|context| context.generator.clone())
}

pub fn default_type() -> DType {
    with_current(|context| DType::ALL[context.default_type.load(Relaxed)])
}

pub fn set_default_type(dtype: DType) {
    with_current(|context| context.default_type.store(dtype as usize, Relaxed));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parallel::{set_threads, threads};

    #[test]
    fn a_separate_context_keeps_its_settings_to_itself() {
        let (worker, shared) = (Context::separate().unwrap(), default_generator());
        let entered = worker.enter();
        set_default_type(DType::Float);
        set_threads(77).unwrap();
        assert_ne!(default_generator().identity(), shared.identity());
        drop(entered);
        assert_eq!((default_type(), default_generator().identity()), (DType::Double, shared.identity()));
        assert_ne!(threads(), 77);
        let _entered = worker.enter();
        assert_eq!((default_type(), threads()), (DType::Float, 77));
    }

    #[test]
    fn a_default_type_of_its_own_shares_the_generator() {
        let shared = default_generator();
        let _entered = Context::current().with_default_type(DType::Int).enter();
        assert_eq!((default_type(), default_generator().identity()), (DType::Int, shared.identity()));
    }
}
