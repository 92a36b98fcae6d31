//! The objects that stand for the table's rows.
//!
//! CPython tells a C function only its `self`, so one entry point could not know which row was called. A function's
//! `self` is therefore a module of its own that holds the row, which keeps it a plain builtin to the interpreter's fast
//! path and to `pickle`. A method's `self` is taken, so methods are instances of a descriptor class.

use super::description::help;
use super::dispatch::dispatch;
use crate::python::wrapper::Answer;
use crate::registry::Function;
use num_traits::AsPrimitive;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple, PyType};
use std::ffi::CString;

type Row = &'static Function;

/// The entry point of a function, whose `callee` is its holder, or of a [`Method`]. CPython's two conventions differ only
/// in the type of the count, which for a method has a flag in its highest bit.
unsafe extern "C" fn call<const IS_METHOD: bool, Count: AsPrimitive<usize>>(
    callee: *mut PyObject,
    args: *const *mut PyObject,
    count: Count,
    names: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and keeps the callee, the tuple of names and `count + len(names)` arguments alive
    // during the call. `function` wrote the row into the holder's state. A `Bound` is a transparent pointer. Without
    // arguments, `args` may be null.
    let (py, row, names, given) = unsafe {
        let py = Python::assume_attached();
        let row = match IS_METHOD {
            true => Borrowed::from_ptr(py, callee).cast_unchecked::<Method>().get().row,
            false => *ffi::PyModule_GetState(callee).cast::<Row>(),
        };
        let names = Borrowed::from_ptr_or_opt(py, names).map(|names| names.cast_unchecked::<PyTuple>());
        let len = ffi::PyVectorcall_NARGS(count.as_()) as usize + names.map_or(0, |names| names.len());
        (py, row, names, if len == 0 { &[] } else { std::slice::from_raw_parts(args.cast(), len) })
    };
    dispatch(py, row, IS_METHOD, given, names.as_ref().map_or(&[], |names| names.as_slice()))
}

/// A builtin function whose `__module__` is `home`.
pub fn function<'py>(row: Row, home: &Bound<'py, PyAny>) -> Answer<'py> {
    // Neither definition is ever freed, as CPython requires.
    let definition = Box::into_raw(Box::new(ffi::PyMethodDef {
        ml_name: CString::new(row.name)?.into_raw(),
        ml_meth: ffi::PyMethodDefPointer { PyCFunctionFastWithKeywords: call::<false, isize> },
        ml_flags: ffi::METH_FASTCALL | ffi::METH_KEYWORDS,
        ml_doc: CString::new(help(row))?.into_raw(),
    }));
    let holder = Box::into_raw(Box::new(ffi::PyModuleDef {
        m_base: ffi::PyModuleDef_HEAD_INIT,
        m_name: c"torch7rs".as_ptr(),
        m_doc: std::ptr::null(),
        m_size: size_of::<Row>() as isize,
        m_methods: std::ptr::null_mut(),
        m_slots: std::ptr::null_mut(),
        m_traverse: None,
        m_clear: None,
        m_free: None,
    }));
    // SAFETY: the definitions are valid for ever, the state has a row's size, and both calls return a new reference or set an error.
    unsafe {
        let holder = Bound::from_owned_ptr_or_err(home.py(), ffi::PyModule_Create(holder))?;
        ffi::PyModule_GetState(holder.as_ptr()).cast::<Row>().write(row);
        Bound::from_owned_ptr_or_err(home.py(), ffi::PyCFunction_NewEx(definition, holder.as_ptr(), home.as_ptr()))
    }
}

// A doc comment would hide each instance's `__doc__`.
#[pyclass(name = "method", frozen, immutable_type, module = "torch7rs._engine")]
struct Method {
    vectorcall: ffi::vectorcallfunc,
    row: Row,
    #[pyo3(get, name = "__objclass__")]
    owner: Py<PyType>,
}

#[pymethods]
impl Method {
    fn __get__<'py>(method: Bound<'py, Self>, receiver: &Bound<'py, PyAny>, _owner: &Bound<'py, PyAny>) -> Answer<'py> {
        static BOUND: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        match receiver.is_none() {
            true => Ok(method.into_any()),
            false => BOUND.import(method.py(), "types", "MethodType")?.call1((method, receiver)),
        }
    }

    /// CPython's call goes to the vectorcall.
    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        method: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Answer<'py> {
        method.call(args, kwargs)
    }

    #[getter]
    fn __name__(&self) -> &'static str {
        self.row.name
    }

    #[getter]
    fn __qualname__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("{}.{}", self.owner.bind(py).name()?, self.row.name))
    }

    #[getter]
    fn __doc__(&self) -> String {
        help(self.row)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("<method {}>", self.__qualname__(py)?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (Py<PyType>, &'static str))> {
        Ok((py.import("builtins")?.getattr("getattr")?, (self.owner.clone_ref(py), self.row.name)))
    }
}

/// A method of `owner`, which CPython calls without binding it or packing its arguments.
pub fn method<'py>(row: Row, owner: &Bound<'py, PyType>) -> Answer<'py> {
    let method =
        Bound::new(owner.py(), Method { vectorcall: call::<true, usize>, row, owner: owner.clone().unbind() })?;
    // SAFETY: the class is a heap type without subclasses, and all its instances have the field at this offset.
    let class = unsafe { &mut *method.as_any().get_type_ptr() };
    class.tp_vectorcall_offset = ((&raw const method.get().vectorcall).addr() - method.as_ptr().addr()) as isize;
    class.tp_flags |= ffi::Py_TPFLAGS_HAVE_VECTORCALL | ffi::Py_TPFLAGS_METHOD_DESCRIPTOR;
    Ok(method.into_any())
}
