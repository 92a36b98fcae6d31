//! The handle behind every mutable object that programs can hold: tensors, storages, generators and files.

use super::counted::Counted;
use spin::mutex::{SpinMutex, SpinMutexGuard};
use spin::relax::Yield;
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks without regard to poisoning: the guarded values are valid between any two statements.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Cell<T> {
    /// Beside the state rather than around it, which would have the state copied through the stack with its padding.
    lock: SpinMutex<(), Yield>,
    tagged: AtomicBool,
    state: UnsafeCell<T>,
    wrapper: AtomicPtr<()>,
}

// SAFETY: the state is only reached through a `Guard`, which holds the lock or the only handle.
unsafe impl<T: Send> Sync for Cell<T> {}

pub struct Guard<'a, T> {
    state: &'a UnsafeCell<T>,
    /// `None` if the only handle is borrowed instead.
    _held: Option<SpinMutexGuard<'a, (), Yield>>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: no other guard exists.
        unsafe { &*self.state.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: no other guard exists.
        unsafe { &mut *self.state.get() }
    }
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
            || Cell {
                lock: SpinMutex::new(()),
                tagged: false.into(),
                state: state.into(),
                wrapper: AtomicPtr::default(),
            },
        ))
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        Guard { _held: Some(self.0.lock.lock()), state: &self.0.state }
    }

    /// Like [`Self::lock`], but a sole owner need not lock.
    #[inline(always)]
    pub fn exclusive(&mut self) -> Guard<'_, T> {
        Guard { _held: (!self.is_unique()).then(|| self.0.lock.lock()), state: &self.0.state }
    }

    /// A clone, which a sole owner makes without an atomic operation.
    #[inline(always)]
    pub fn share(&mut self) -> Self {
        Self(self.0.share())
    }

    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        Some(Guard { _held: Some(self.0.lock.try_lock()?), state: &self.0.state })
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

    /// How many handles there are, besides that of the host's wrapper.
    pub fn holders(&self) -> usize {
        self.0.owners() - usize::from(!self.0.wrapper.load(Relaxed).is_null())
    }

    /// Marks a tensor or storage as one of Lua's CUDA classes, which differ in nothing else.
    #[inline]
    pub fn tag(&self) {
        self.0.tagged.store(true, Relaxed);
    }

    #[inline]
    pub fn is_tagged(&self) -> bool {
        self.0.tagged.load(Relaxed)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exclusive_access_loses_no_update_while_other_owners_come_and_go() {
        let mut total = Shared::new(0);
        std::thread::scope(|scope| {
            for _ in 0..100 {
                let other = total.share();
                scope.spawn(move || (0..1000).for_each(|_| *other.lock() += 1));
                (0..1000).for_each(|_| *total.exclusive() += 1);
            }
        });
        assert_eq!(*total.lock(), 200_000);
    }
}
