//! The handle behind every mutable object that programs can hold: tensors, storages, generators and files.

use super::Counted;
use spin::relax::Yield;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks without regard to poisoning: the guarded values are valid between any two statements.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub type Guard<'a, T> = spin::mutex::SpinMutexGuard<'a, T, Yield>;

struct Cell<T> {
    state: spin::mutex::SpinMutex<T, Yield>,
    wrapper: AtomicPtr<()>,
}

/// A clone is the same object.
///
/// Atomic operations are most of a small call's cost. These locks are almost never contended, so a spin lock does the job
/// with half as many.
pub struct Shared<T>(Counted<Cell<T>>);

impl<T> Shared<T> {
    #[inline(always)]
    pub fn new(state: T) -> Self {
        Self(Counted::new(
            #[inline(always)]
            || Cell { state: spin::mutex::SpinMutex::new(state), wrapper: AtomicPtr::default() },
        ))
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        self.0.state.lock()
    }

    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        self.0.state.try_lock()
    }

    #[inline]
    pub fn identity(&self) -> usize {
        self.0.address()
    }

    /// Whether nothing else holds this object.
    #[inline]
    pub fn is_unique(&self) -> bool {
        self.0.is_unique()
    }

    /// Where the host notes its wrapper for this object, so that identity survives a trip through the engine.
    #[inline]
    pub fn link(&self) -> *const AtomicPtr<()> {
        &raw const self.0.wrapper
    }

    #[inline]
    pub fn unlink(&self) {
        self.0.wrapper.store(std::ptr::null_mut(), Relaxed);
    }
}

impl<T> Clone for Shared<T> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
