//! The parts of `Size` that are used too often to be written in Python: making one, and taking an item.

use crate::python::calls::guarded;
use crate::python::gil::attached;
use crate::python::wrapper::Answer;
use crate::tensor::Layout;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PySlice, PyTuple, PyType};

fn class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static SIZE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    SIZE.import(py, "torch7rs._size", "Size")
}

/// A new tuple is given the class, since calling that would make two more.
pub fn of<'py>(py: Python<'py>, layout: &Layout) -> Answer<'py> {
    let (class, sizes) = (class(py)?, PyTuple::new(py, if layout.ndim() == 0 { &[0] } else { layout.sizes() })?);
    // SAFETY: a tuple that is not empty is ours alone. `Size` adds no fields to it, and an instance holds its class.
    unsafe { (*sizes.as_ptr()).ob_type = class.clone().into_ptr().cast() };
    Ok(sizes.into_any())
}

unsafe extern "C" fn item(sizes: *mut ffi::PyObject, key: *mut ffi::PyObject) -> *mut ffi::PyObject {
    // SAFETY: CPython calls the slot with the GIL held, a tuple and a key. Tuples have the same slot, which returns a new
    // reference or sets an error.
    unsafe {
        let py = Python::assume_attached();
        let found = (*ffi::PyTuple_Type.tp_as_mapping).mp_subscript.unwrap_unchecked()(sizes, key);
        if found.is_null() || !Borrowed::from_ptr(py, key).is_instance_of::<PySlice>() {
            return found;
        }
        let part = Bound::from_owned_ptr(py, found);
        attached(|_| guarded(py, "a subscript", || class(py)?.call1((part,))))
    }
}

/// A subclass of `tuple` whose slices are `Size`s.
pub fn base_class(py: Python<'_>) -> Answer<'_> {
    let mut slots = [ffi::PyType_Slot { slot: ffi::Py_mp_subscript, pfunc: item as _ }, ffi::PyType_Slot::default()];
    let mut spec = ffi::PyType_Spec {
        name: c"torch7rs._engine.SizeBase".as_ptr(),
        flags: (ffi::Py_TPFLAGS_DEFAULT | ffi::Py_TPFLAGS_BASETYPE) as _,
        slots: slots.as_mut_ptr(),
        basicsize: 0,
        itemsize: 0,
    };
    // SAFETY: the slots end with an empty one, the name is static, and the call returns a new reference or sets an error.
    unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyType_FromSpecWithBases(&mut spec, py.get_type::<PyTuple>().as_ptr()))
    }
}
