//! The standard library's locks.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks without regard to poisoning: the guarded values are valid between any two statements.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
