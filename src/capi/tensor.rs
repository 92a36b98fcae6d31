//! `THTensor`.

use super::mirror::Mirror;
use super::storage;
use crate::memory::{Observer, Storage, lock};
use crate::tensor::{Parts, Tensor};
use std::ptr::null;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU8, AtomicUsize, Ordering::Relaxed};

const REFCOUNTED: u8 = 1;

#[repr(C)]
#[derive(Default)]
struct Fields {
    size: AtomicPtr<usize>,
    stride: AtomicPtr<usize>,
    ndim: AtomicI32,
    storage: AtomicPtr<()>,
    offset: AtomicUsize,
    refcount: AtomicI32,
    flag: AtomicU8,
}

/// What the fields point to. As in TH, the arrays move only when dimensions are added.
#[derive(Default)]
struct Targets {
    sizes: Vec<usize>,
    strides: Vec<usize>,
    /// Another thread can reach it through the fields at any time, so the tensor must not take itself for its sole owner.
    storage: Option<Storage>,
}

struct Observed(Mirror<Fields>, Mutex<Targets>);

impl Observer<Parts> for Observed {
    fn update(&self, Parts { storage, layout }: &Parts) {
        let (fields, targets) = (&self.0.fields, &mut *lock(&self.1));
        layout.sizes().clone_into(&mut targets.sizes);
        layout.strides().clone_into(&mut targets.strides);
        targets.storage.clone_from(storage);
        fields.size.store(targets.sizes.as_mut_ptr(), Relaxed);
        fields.stride.store(targets.strides.as_mut_ptr(), Relaxed);
        fields.ndim.store(layout.ndim() as i32, Relaxed);
        fields.storage.store(storage.as_ref().map_or(null(), storage::mirror).cast_mut(), Relaxed);
        fields.offset.store(layout.offset(), Relaxed);
    }

    fn address(&self) -> *const () {
        self.0.as_pointer()
    }
}

pub(super) fn mirror(tensor: &Tensor) -> *const () {
    let observed = || {
        let fields = Fields { refcount: 1.into(), flag: REFCOUNTED.into(), ..Fields::default() };
        // Code that reads `size[1]` of a vector and ignores it is common, so there is always something to read.
        let targets = Targets { sizes: vec![0; 5], strides: vec![0; 5], storage: None };
        // SAFETY: the mirror is freed with the tensor.
        Box::new(Observed(unsafe { Mirror::new(fields, tensor.clone().into()) }, targets.into())) as _
    };
    tensor.shared.observe(observed).address()
}
