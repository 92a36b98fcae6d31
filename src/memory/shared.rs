//! The handle behind every mutable object that programs can hold: tensors, storages, generators and files.

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

/// Locks without regard to poisoning: the guarded values are valid between any two statements.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Cell<T> {
    state: Mutex<T>,
    wrapper: AtomicPtr<()>,
}

/// A clone is the same object.
pub struct Shared<T>(Arc<Cell<T>>);

impl<T> Shared<T> {
    #[inline]
    pub fn new(state: T) -> Self {
        Self(Arc::new(Cell { state: Mutex::new(state), wrapper: AtomicPtr::default() }))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        lock(&self.0.state)
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.state.try_lock() {
            Ok(state) => Some(state),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    #[inline]
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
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
