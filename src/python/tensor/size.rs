//! The parts of `Size` that are used too often to be written in Python: making one, and taking an item.

use super::subscript::{Subscripted, get_slot, plain_index};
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

impl Subscripted for PyTuple {
    #[inline(always)]
    fn get<'py>(sizes: &Bound<'py, Self>, key: &Bound<'py, PyAny>) -> Answer<'py> {
        let (py, items) = (key.py(), sizes.as_slice());
        let from_start = |index: i64| if index < 0 { index + items.len() as i64 } else { index } as usize;
        if let Some(item) = plain_index(key).and_then(|index| items.get(from_start(index))) {
            return Ok(item.clone());
        }
        attached(|_| match key.cast::<PySlice>() {
            Ok(slice) => {
                let cut = slice.indices(items.len() as isize)?;
                let part = (0..cut.slicelength as isize).map(|nth| &items[(cut.start + nth * cut.step) as usize]);
                class(py)?.call1((PyTuple::new(py, part)?,))
            }
            Err(_) => py.get_type::<Self>().call_method1(pyo3::intern!(py, "__getitem__"), (sizes, key)),
        })
    }
}

/// A subclass of `tuple` whose slices are `Size`s.
pub fn base_class(py: Python<'_>) -> Answer<'_> {
    let mut slots =
        [ffi::PyType_Slot { slot: ffi::Py_mp_subscript, pfunc: get_slot::<PyTuple> as _ }, ffi::PyType_Slot::default()];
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
