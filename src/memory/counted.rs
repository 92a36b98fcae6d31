//! The counted pointer behind buffers, layouts and handles.
//!
//! A small call makes and frees about four of these. With `Arc` that costs as much as all the rest of the call, so this
//! one reuses freed cells, has no weak count, and lets a sole owner go without an atomic operation.

use super::cells;
use std::alloc::Layout;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

struct Inner<T> {
    owners: AtomicUsize,
    value: T,
}

pub struct Counted<T>(NonNull<Inner<T>>, PhantomData<Inner<T>>);

// SAFETY: as for `Arc`: any owner can read the value, and the last one drops it.
unsafe impl<T: Send + Sync> Send for Counted<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Counted<T> {}

impl<T> Counted<T> {
    /// Allocates first, so that the value is written straight to the heap instead of being copied from the stack.
    #[inline(always)]
    pub fn new(make: impl FnOnce() -> T) -> Self {
        let inner = cells::take(Layout::new::<Inner<T>>()).cast();
        // SAFETY: the cell is ours alone and has this type's layout.
        unsafe { inner.write(Inner { owners: AtomicUsize::new(1), value: make() }) };
        Self(inner, PhantomData)
    }

    /// Lets `finish` change the value at its final address, before anything can share it.
    #[inline(always)]
    pub fn finished(make: impl FnOnce() -> T, finish: impl FnOnce(&mut T)) -> Self {
        let mut counted = Self::new(make);
        // SAFETY: there is no other owner yet.
        finish(unsafe { &mut counted.0.as_mut().value });
        counted
    }

    #[inline(always)]
    fn inner(&self) -> &Inner<T> {
        // SAFETY: it lives until its last owner is dropped.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn address(&self) -> usize {
        self.0.addr().get()
    }

    #[inline(always)]
    pub fn is_unique(&self) -> bool {
        self.inner().owners.load(Acquire) == 1
    }

    pub fn owners(&self) -> usize {
        self.inner().owners.load(Relaxed)
    }

    /// A clone, which a sole owner makes without an atomic operation.
    #[inline(always)]
    pub fn share(&mut self) -> Self {
        if !self.is_unique() {
            return self.clone();
        }
        self.inner().owners.store(2, Relaxed);
        Self(self.0, PhantomData)
    }

    /// Not inlined, so that dropping one of several owners stays short.
    #[inline(never)]
    unsafe fn destroy(inner: NonNull<Inner<T>>) {
        // SAFETY: the caller was the last owner, and the cell came from `take` with this layout.
        unsafe {
            inner.drop_in_place();
            cells::give(inner.cast(), Layout::new::<Inner<T>>());
        }
    }
}

impl<T> Deref for Counted<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.inner().value
    }
}

impl<T> Clone for Counted<T> {
    /// The count cannot overflow, since every owner takes a word of memory and none is leaked.
    #[inline(always)]
    fn clone(&self) -> Self {
        self.inner().owners.fetch_add(1, Relaxed);
        Self(self.0, PhantomData)
    }
}

impl<T> Drop for Counted<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_unique() || self.inner().owners.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: no other owner is left, and acquiring the count has ordered their accesses before this.
            unsafe { Self::destroy(self.0) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Arc;

    #[test]
    fn sharing_counts_like_cloning_with_one_owner_or_several() {
        let witness = Arc::new(());
        let mut first = Counted::new(|| witness.clone());
        let (second, third) = (first.share(), first.share());
        drop((first, second));
        assert!(third.is_unique() && Arc::strong_count(&witness) == 2);
        drop(third);
        assert_eq!(Arc::strong_count(&witness), 1);
    }

    #[test]
    fn a_value_shared_between_threads_is_dropped_once_by_its_last_owner() {
        let witness = Arc::new(());
        for _ in 0..200 {
            let counted = Counted::new(|| witness.clone());
            std::thread::scope(|scope| {
                for mine in [counted.clone(), counted.clone()] {
                    scope.spawn(move || (0..100).for_each(|_| drop(mine.clone())));
                }
                assert_eq!(Arc::strong_count(&counted), 2);
                drop(counted);
            });
            assert_eq!(Arc::strong_count(&witness), 1);
        }
    }
}
