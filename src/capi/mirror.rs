//! The struct that C knows an object by. The object owns it and keeps it true; the engine never takes a bound from it.

use crate::value::Value;
use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// TH's `fields`, and after them the way back to the object.
#[repr(C)]
pub struct Mirror<F> {
    pub(super) fields: F,
    /// Not counted among the object's owners, since the object owns this.
    object: ManuallyDrop<Value>,
    /// How many of the object's owners are C's references.
    references: AtomicUsize,
}

/// The fields of every kind of mirror take this much room. A generator's are only padding.
#[repr(C)]
pub struct Opaque(UnsafeCell<MaybeUninit<[usize; 6]>>);

// SAFETY: Rust never reads or writes it.
unsafe impl Sync for Opaque {}

impl Default for Opaque {
    fn default() -> Self {
        Self(MaybeUninit::zeroed().into())
    }
}

/// A mirror of any kind.
pub type Object = Mirror<Opaque>;

impl<F> Mirror<F> {
    /// # Safety
    /// `object` must have another owner, and [`Object`]'s methods may only be used while it still has one.
    pub(super) unsafe fn new(fields: F, object: Value) -> Self {
        const { assert!(size_of::<F>() == size_of::<Opaque>()) };
        // SAFETY: the copy is never dropped, and the caller vouches for its use.
        let object = ManuallyDrop::new(unsafe { std::ptr::read(&object) });
        Self { fields, object, references: AtomicUsize::new(0) }
    }

    pub(super) fn as_pointer(&self) -> *const () {
        std::ptr::from_ref(self).cast()
    }
}

impl Object {
    pub fn value(&self) -> Value {
        (*self.object).clone()
    }

    /// Makes C one more owner of the object.
    #[unsafe(export_name = "torch7rs_retain")]
    pub extern "C" fn retain(&self) {
        std::mem::forget(self.value());
        self.references.fetch_add(1, AcqRel);
    }

    /// Ends one of C's references, if it has any: those of Lua and Python are not C's to end.
    ///
    /// # Safety
    /// The object must be alive. This may free it, and the mirror with it.
    #[unsafe(export_name = "torch7rs_release")]
    pub unsafe extern "C" fn release(this: *const Self) {
        // SAFETY: the copy stands for the owner that `retain` forgot.
        unsafe {
            if (*this).references.fetch_update(AcqRel, Acquire, |count| count.checked_sub(1)).is_ok() {
                drop(ManuallyDrop::into_inner((&raw const (*this).object).read()));
            }
        }
    }
}
