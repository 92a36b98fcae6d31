//! The class `Storage`: a sequence of numbers.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "pyo3's generated code, which the lint sees once it has passed through a macro of ours"
)]

use super::classes::{PyStorage, PyTensor};
use super::exchange::{buffer, data};
use super::tensor::methods::{iterate, text};
use super::tensor::subscript;
use super::wrapper::Answer;
use super::{constructors, values};
use crate::context::default_type;
use crate::memory::Storage;
use crate::ops::copy;
use crate::tensor::{Layout, Tensor, View};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

impl PyStorage {
    fn view(&self) -> PyResult<View> {
        Ok(View::of_storage(&self.0)?)
    }

    fn as_vector(&self) -> PyResult<Tensor> {
        Ok(Tensor::over(self.0.clone(), Layout::contiguous(&[self.0.size()], 0)?))
    }
}

buffer::exporter! {
impl PyStorage {
    #[new]
    #[pyo3(signature = (*args, **kwargs))]
    fn of_default_type<'py>(
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, Self>> {
        Ok(constructors::new_storage(default_type(), args, kwargs)?.cast_into()?)
    }

    /// Builds a storage of this one's type, from the constructor's arguments.
    #[pyo3(name = "new", signature = (*args, **kwargs))]
    fn of_same_type<'py>(&self, args: &Bound<'py, PyTuple>, kwargs: Option<&Bound<'py, PyDict>>) -> Answer<'py> {
        constructors::new_storage(self.0.dtype, args, kwargs)
    }

    /// The elements as a list.
    fn tolist<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        data::to_list(py, &self.view()?)
    }

    /// The elements as a list.
    fn totable<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.tolist(py)
    }

    fn __len__(&self) -> usize {
        self.0.size()
    }

    fn __iter__<'py>(storage: &Bound<'py, Self>) -> Answer<'py> {
        iterate(storage)
    }

    /// A slice gives a copy, as a list's does.
    fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> Answer<'py> {
        let found = subscript::get(&self.as_vector()?, key)?;
        let Ok(part) = found.cast::<PyTensor>() else { return Ok(found) };
        let elements = copy::duplicate(&part.get().0.view()?)?;
        values::object(key.py(), Storage::over(self.0.dtype, elements.into_parts().0).into())
    }

    fn __setitem__(&self, key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        subscript::set(&self.as_vector()?, key, value)
    }

    fn __eq__<'py>(&self, other: &Bound<'py, PyAny>) -> Answer<'py> {
        let py = other.py();
        let items = match other.cast::<Self>() {
            Ok(storage) => Some(storage.get().tolist(py)?.to_tuple()),
            Err(_) => values::sequence(other),
        };
        let Some(items) = items else { return Ok(py.NotImplemented().into_bound(py)) };
        values::object(py, (items.len() == self.0.size() && self.tolist(py)?.to_tuple().eq(items)?).into())
    }

    /// By identity, because Lua uses storages as keys.
    fn __hash__(&self) -> usize {
        self.0.shared.identity() >> 4
    }

    fn __sizeof__(&self) -> usize {
        size_of::<Self>() + self.0.size() * self.0.dtype.width()
    }

    fn __str__(&self) -> PyResult<String> {
        text(&self.view()?, "Storage", false)
    }

    fn __repr__(&self) -> PyResult<String> {
        text(&self.view()?, "Storage", true)
    }
}}
