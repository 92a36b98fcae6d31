//! The rule that each of the engine's objects has one Python wrapper at a time, and the life of a tensor's.
//!
//! pyo3 enrols every object with the cycle collector. A tensor shows it no references, and making and freeing one that way
//! is a third of a small call, so the typed classes are taken out of it here.

use super::classes::{PyFile, PyGenerator, PyStorage, PyTensor, file_instance, storage_instance, tensor_class};
use crate::element::DType;
use crate::file::File;
use crate::memory::Storage;
use crate::random::Generator;
use crate::tensor::{Tensor, View};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::type_object::PyTypeInfo;
use std::mem::offset_of;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

pub type Answer<'py> = PyResult<Bound<'py, PyAny>>;

/// The wrapper that `link` leads to, or else the one that `make` builds. Each wrapper's `Drop` clears the link.
#[inline(always)]
fn unique<'py>(
    py: Python<'py>,
    link: *const AtomicPtr<()>,
    make: impl FnOnce() -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: under the GIL, the link is cleared before the wrapper is freed. A count of 0 means that it is about to be.
    // The link's object is held by `make`, and then by the wrapper that it made.
    unsafe {
        let existing = (*link).load(Relaxed).cast::<ffi::PyObject>();
        if !existing.is_null() && ffi::Py_REFCNT(existing) > 0 {
            return Ok(Bound::from_borrowed_ptr(py, existing));
        }
        make().inspect(|wrapper| (*link).store(wrapper.as_ptr().cast(), Relaxed))
    }
}

macro_rules! unlink_on_drop {
    ($($class:ident $(.$field:ident)?),*) => {$(
        impl Drop for $class {
            fn drop(&mut self) {
                self.0$(.$field)?.unlink();
            }
        }
    )*};
}
unlink_on_drop!(PyTensor.shared, PyStorage.shared, PyFile.shared, PyGenerator);

pub fn wrap_storage(py: Python<'_>, storage: Storage) -> Answer<'_> {
    unique(py, storage.shared.link(), || storage_instance(py, storage))
}

pub fn wrap_generator(py: Python<'_>, generator: Generator) -> Answer<'_> {
    unique(py, generator.link(), || Bound::new(py, PyGenerator(generator)).map(Bound::into_any))
}

pub fn wrap_file(py: Python<'_>, file: File) -> Answer<'_> {
    unique(py, file.shared.link(), || file_instance(py, file))
}

/// An instance of a typed tensor class, as pyo3 lays it out.
#[repr(C)]
struct Instance {
    head: ffi::PyObject,
    tensor: PyTensor,
    weak_references: *mut ffi::PyObject,
}

#[inline(always)]
pub fn wrap_tensor(py: Python<'_>, tensor: Tensor) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: the GIL is held, `adopt_classes` has checked the layout, and every field is written before the object is used.
    unique(
        py,
        tensor.shared.link(),
        #[inline(always)]
        || unsafe {
            let instance = ffi::PyObject_Malloc(size_of::<Instance>()).cast::<Instance>();
            ensure!(!instance.is_null(), Memory, "cannot allocate a tensor");
            let class = tensor_class(py, tensor.dtype);
            (&raw mut (*instance).tensor).write(PyTensor(tensor));
            (&raw mut (*instance).weak_references).write(std::ptr::null_mut());
            Ok(Bound::from_owned_ptr(py, ffi::PyObject_Init(instance.cast(), class)))
        },
    )
}

#[inline(always)]
pub fn fresh(py: Python<'_>, view: crate::error::Result<View>) -> Answer<'_> {
    wrap_tensor(py, Tensor::owning(view?))
}

unsafe extern "C" fn free_tensor(object: *mut ffi::PyObject) {
    // SAFETY: CPython calls this once, with the GIL held, for an instance that `wrap_tensor` made and that holds its class.
    unsafe {
        let (instance, class) = (object.cast::<Instance>(), ffi::Py_TYPE(object));
        (&raw mut (*instance).tensor).drop_in_place();
        if !(*instance).weak_references.is_null() {
            ffi::PyObject_ClearWeakRefs(object);
        }
        ffi::PyObject_Free(object.cast());
        ffi::Py_DECREF(class.cast());
    }
}

/// Only the typed classes have instances, so no class's ancestors need be searched.
#[inline(always)]
pub fn tensor_in<'a>(object: &'a Bound<'_, PyAny>) -> Option<&'a Tensor> {
    // SAFETY: a class's base is set before it has instances.
    unsafe {
        ((*object.get_type_ptr()).tp_base == PyTensor::type_object_raw(object.py()))
            .then(|| &object.cast_unchecked::<PyTensor>().get().0)
    }
}

/// Also gives the typed classes their subscripts' slots. Must come before the first tensor is wrapped.
pub(super) fn adopt_classes(py: Python<'_>, get_item: ffi::binaryfunc, set_item: ffi::objobjargproc) {
    for dtype in DType::ALL {
        let class = tensor_class(py, dtype);
        // SAFETY: the class is a heap type, which owns its slot tables, and it has neither instances nor subclasses.
        let (mapping, class) = unsafe { (&mut *(*class).tp_as_mapping, &mut *class) };
        let layout = (class.tp_basicsize as usize, class.tp_weaklistoffset as usize);
        assert_eq!(layout, (size_of::<Instance>(), offset_of!(Instance, weak_references)), "pyo3's layout has changed");
        class.tp_flags &= !ffi::Py_TPFLAGS_HAVE_GC;
        class.tp_dealloc = Some(free_tensor);
        class.tp_free = Some(ffi::PyObject_Free);
        (mapping.mp_subscript, mapping.mp_ass_subscript) = (Some(get_item), Some(set_item));
    }
}
