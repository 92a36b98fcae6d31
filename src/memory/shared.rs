//! The handle behind every mutable object that programs can hold: tensors, storages, generators and files.

use super::buffer::Buffer;
use super::counted::Counted;
use crate::error::Result;
use once_cell::race::OnceBox;
use spin::mutex::{SpinMutex, SpinMutexGuard};
use spin::relax::Yield;
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

/// A description of an object that another library reads without asking, and that lives as long as the object.
pub trait Observer<T>: Send + Sync {
    /// Runs under the object's lock, whenever its layout or its buffer has changed.
    fn update(&self, state: &T);

    /// Where the library finds it.
    fn address(&self) -> *const ();

    /// Zeros for a storage to grow into, if the library supplies its memory.
    fn allocate(&self, _bytes: usize) -> Result<Option<Counted<Buffer>>> {
        Ok(None)
    }
}

struct Cell<T> {
    /// Beside the state rather than around it, which would have the state copied through the stack with its padding.
    lock: SpinMutex<(), Yield>,
    tagged: AtomicBool,
    state: UnsafeCell<T>,
    wrapper: AtomicPtr<()>,
    observer: OnceBox<Box<dyn Observer<T>>>,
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
                observer: OnceBox::new(),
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

    #[inline]
    pub fn observer(&self) -> Option<&dyn Observer<T>> {
        self.0.observer.get().map(|observer| &**observer)
    }

    /// The observer, which `make` supplies if there is none yet.
    pub fn observe(&self, make: impl FnOnce() -> Box<dyn Observer<T>>) -> &dyn Observer<T> {
        self.observer().unwrap_or_else(|| {
            let state = self.lock();
            &**self.0.observer.get_or_init(|| {
                let observer = make();
                observer.update(&state);
                Box::new(observer)
            })
        })
    }

    /// To be called before the lock under which `state` changed is released.
    #[inline]
    pub fn changed(&self, state: &T) {
        if let Some(observer) = self.observer() {
            observer.update(state);
        }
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
