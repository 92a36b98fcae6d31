//! The class `Tensor`: Python's protocols, and the few methods that call back into Python.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "pyo3's generated code, which the lint sees once it has passed through a macro of ours"
)]

use super::{operators, size, subscript};
use crate::context::default_type;
use crate::ops::pointwise::arithmetic::Binary;
use crate::ops::pointwise::functions::{Unary, unary};
use crate::ops::{Dest, copy};
use crate::parallel::host::check_interrupt;
use crate::python::classes::PyTensor;
use crate::python::exchange::{buffer, data, dlpack};
use crate::python::wrapper::{Answer, fresh, wrap_tensor};
use crate::python::{constructors, values};
use crate::tensor::print::{Style, to_text};
use crate::tensor::{Dims, View};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::{PyDict, PyList, PyTuple};

/// Calls `function` with one element of each tensor, and stores in the first what it returns.
fn visit<'py>(
    x: Bound<'py, PyTensor>,
    others: &[&PyTensor],
    function: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyTensor>> {
    let views = [x.get()].iter().chain(others).map(|tensor| tensor.0.view()).collect::<Result<Vec<_>, _>>()?;
    for other in &views {
        ensure!(
            other.count() == views[0].count(),
            Value,
            "sizes {} and {} have different numbers of elements",
            views[0].shape(),
            other.shape()
        );
        if other.dtype() != views[0].dtype() {
            return Err(crate::ops::pointwise::operators::mixed_types(views[0].dtype(), other.dtype()).into());
        }
    }
    ensure!(function.is_callable(), Type, "it needs a function, not {}", values::type_name(function));
    for nth in 0..views[0].count() {
        x.py().check_signals()?;
        let result =
            function.call1(PyTuple::new(x.py(), views.iter().map(|view| values::number(x.py(), view.get(nth))))?)?;
        if !result.is_none() {
            let Some(number) = values::scalar(&result)? else {
                fail!(Type, "the function must return a number or None, not {}", values::type_name(&result))
            };
            views[0].set(nth, number.fitting(views[0].dtype())?);
            views[0].buffer().set_mask(false);
        }
    }
    Ok(x)
}

pub fn text(x: &View, family: &str, brief: bool) -> PyResult<String> {
    Ok(to_text(x, family, Style { base: 0, brief, check_interrupt })?.trim_end().into())
}

/// Iterates by subscripts until one is out of range.
pub fn iterate<'py>(sequence: &Bound<'py, PyAny>) -> Answer<'py> {
    // SAFETY: the call returns a new reference or sets an error.
    unsafe { Bound::from_owned_ptr_or_err(sequence.py(), ffi::PySeqIter_New(sequence.as_ptr())) }
}

impl PyTensor {
    fn view(&self) -> PyResult<View> {
        Ok(self.0.view()?)
    }

    fn only_element<'py>(&self, py: Python<'py>) -> Answer<'py> {
        let x = self.0.view()?;
        ensure!(
            x.count() == 1,
            Value,
            "only a tensor of one element is a number or a truth value, not one of size {}: use any() or all()",
            x.shape()
        );
        Ok(values::number(py, x.get(0)))
    }
}

/// Adds three methods for each operator to the others.
macro_rules! with_operators {
    ($($op:ident $plain:ident $reflected:ident $in_place:ident,)* { $($rest:tt)* }) => {
        buffer::exporter! { impl PyTensor {
            $(
                fn $plain<'py>(&self, other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
                    operators::arithmetic(Binary::$op, &self.0, other, false)
                }

                fn $reflected<'py>(&self, other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
                    operators::arithmetic(Binary::$op, &self.0, other, true)
                }

                fn $in_place(x: &Bound<'_, Self>, other: &Bound<'_, PyAny>) -> PyResult<()> {
                    operators::in_place(Binary::$op, stringify!($in_place), x, other)
                }
            )*
            $($rest)*
        }}
    };
}

with_operators! {
    Add __add__ __radd__ __iadd__,
    Subtract __sub__ __rsub__ __isub__,
    Multiply __mul__ __rmul__ __imul__,
    Divide __truediv__ __rtruediv__ __itruediv__,
    FloorDivide __floordiv__ __rfloordiv__ __ifloordiv__,
    Modulo __mod__ __rmod__ __imod__,
    And __and__ __rand__ __iand__,
    Or __or__ __ror__ __ior__,
    Xor __xor__ __rxor__ __ixor__,
    ShiftLeft __lshift__ __rlshift__ __ilshift__,
    ShiftRight __rshift__ __rrshift__ __irshift__,
{
    #[new]
    #[pyo3(signature = (*args, **kwargs))]
    fn of_default_type<'py>(args: &Bound<'py, PyTuple>, kwargs: Option<&Bound<'py, PyDict>>) -> PyResult<Bound<'py, Self>> {
        Ok(constructors::new_tensor(default_type(), args, kwargs)?.cast_into()?)
    }

    /// Builds a tensor of this one's type, from the constructor's arguments.
    #[pyo3(name = "new", signature = (*args, **kwargs))]
    fn of_same_type<'py>(&self, args: &Bound<'py, PyTuple>, kwargs: Option<&Bound<'py, PyDict>>) -> Answer<'py> {
        constructors::new_tensor(self.0.dtype, args, kwargs)
    }

    /// The sizes, as a tuple; `(0,)` for the empty tensor.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> Answer<'py> {
        size::of(py, &self.0.layout())
    }

    /// The length of `shape`, which is 1 for the empty tensor.
    #[getter]
    fn ndim(&self) -> usize {
        self.0.layout().ndim().max(1)
    }

    /// The bytes that the elements would take if they were contiguous.
    #[getter]
    fn nbytes(&self) -> u128 {
        self.0.layout().count() as u128 * self.0.dtype.width() as u128
    }

    /// A view with the dimensions in reverse order.
    #[getter(T)]
    fn reversed<'py>(&self, py: Python<'py>) -> Answer<'py> {
        wrap_tensor(py, self.0.derive(|layout| Ok(layout.permute(&(0..layout.ndim()).rev().collect::<Dims>())))?)
    }

    /// The elements as nested lists.
    fn tolist<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        data::to_list(py, &self.0.view()?)
    }

    /// The elements as nested lists.
    fn totable<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.tolist(py)
    }

    /// Replaces each element with `function(element)`, unless that is None.
    fn apply<'py>(x: Bound<'py, Self>, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        visit(x, &[], function)
    }

    /// Replaces each element with `function(element, other's element)`, unless that is None.
    fn map<'py>(x: Bound<'py, Self>, other: &Self, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        visit(x, &[other], function)
    }

    /// Like `map`, with the elements of two other tensors.
    fn map2<'py>(x: Bound<'py, Self>, first: &Self, second: &Self, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        visit(x, &[first, second], function)
    }

    fn __pow__<'py>(&self, other: &Bound<'py, PyAny>, modulus: Option<&Bound<'py, PyAny>>) -> Answer<'py> {
        ensure!(modulus.is_none(), Type, "pow of a tensor takes no modulus");
        operators::arithmetic(Binary::Power, &self.0, other, false)
    }

    fn __rpow__<'py>(&self, other: &Bound<'py, PyAny>, _modulus: Option<&Bound<'py, PyAny>>) -> Answer<'py> {
        operators::arithmetic(Binary::Power, &self.0, other, true)
    }

    fn __ipow__(x: &Bound<'_, Self>, other: &Bound<'_, PyAny>, _modulus: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        operators::in_place(Binary::Power, "__ipow__", x, other)
    }

    fn __matmul__<'py>(&self, other: &Bound<'py, PyAny>) -> Answer<'py> {
        operators::matrix_product(&self.0, other, false)
    }

    fn __rmatmul__<'py>(&self, other: &Bound<'py, PyAny>) -> Answer<'py> {
        operators::matrix_product(&self.0, other, true)
    }

    fn __richcmp__<'py>(&self, other: &Bound<'py, PyAny>, op: CompareOp) -> Answer<'py> {
        operators::comparison(op, &self.0, other)
    }

    fn __neg__<'py>(&self, py: Python<'py>) -> Answer<'py> {
        let x = self.0.view()?;
        fresh(py, crate::ops::pointwise::operators::check_negatable(&x).and_then(|()| unary(Dest(None), Unary::Neg, &x)))
    }

    fn __pos__<'py>(&self, py: Python<'py>) -> Answer<'py> {
        fresh(py, copy::duplicate(&self.0.view()?))
    }

    fn __abs__<'py>(&self, py: Python<'py>) -> Answer<'py> {
        fresh(py, unary(Dest(None), Unary::Abs, &self.0.view()?))
    }

    fn __invert__<'py>(&self, py: Python<'py>) -> Answer<'py> {
        operators::invert(py, &self.0)
    }

    /// With the elements that it shows, by which Dask and others weigh a tensor.
    fn __sizeof__(&self) -> usize {
        let layout = self.0.layout();
        size_of::<Self>() + layout.count().min(layout.extent().saturating_sub(layout.offset())) * self.0.dtype.width()
    }

    fn __hash__(&self) -> usize {
        self.0.shared.identity() >> 4
    }

    fn __bool__(&self, py: Python<'_>) -> PyResult<bool> {
        self.only_element(py)?.is_truthy()
    }

    fn __float__(&self, py: Python<'_>) -> PyResult<f64> {
        self.only_element(py)?.extract()
    }

    fn __int__<'py>(&self, py: Python<'py>) -> Answer<'py> {
        self.only_element(py)?.call_method0("__int__")
    }

    fn __len__(&self) -> usize {
        self.0.shared.lock().layout.sizes().first().copied().unwrap_or(0)
    }

    fn __iter__<'py>(x: &Bound<'py, Self>) -> Answer<'py> {
        iterate(x)
    }

    fn __contains__(&self, value: &Bound<'_, PyAny>) -> PyResult<bool> {
        let equal = operators::comparison(CompareOp::Eq, &self.0, value)?;
        Ok(equal.is_instance_of::<Self>() && equal.call_method0("any")?.is_truthy()?)
    }

    fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> Answer<'py> {
        subscript::get(&self.0, key)
    }

    fn __setitem__(&self, key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        subscript::set(&self.0, key, value)
    }

    fn __str__(&self) -> PyResult<String> {
        text(&self.0.view()?, "Tensor", false)
    }

    fn __repr__(&self) -> PyResult<String> {
        text(&self.0.view()?, "Tensor", true)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<i64>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> Answer<'py> {
        let on_cpu = stream.is_none_or(|stream| stream == -1) && dl_device.is_none_or(|device| device == dlpack::CPU);
        ensure!(on_cpu, Buffer, "tensors live on the CPU, which has no streams");
        dlpack::export(py, self.0.view()?, max_version.is_some_and(|(major, _)| major >= 1), copy == Some(true))
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        dlpack::CPU
    }
}}
