//! Python's operators on tensors.

use crate::element::{DType, Scalar};
use crate::ops::linalg::product;
use crate::ops::pointwise::arithmetic::Binary;
use crate::ops::pointwise::compare::{Comparison, compare};
use crate::ops::pointwise::operators;
use crate::ops::reduce::statistics;
use crate::ops::{Dest, Term};
use crate::python::classes::PyTensor;
use crate::python::values;
use crate::python::wrapper::{Answer, fresh, tensor_in};
use crate::tensor::Tensor;
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;

fn declined(py: Python<'_>) -> Answer<'_> {
    Ok(py.NotImplemented().into_bound(py))
}

#[inline(always)]
pub fn term(operand: &Bound<'_, PyAny>) -> PyResult<Option<Term>> {
    Ok(match tensor_in(operand) {
        Some(tensor) => Some(Term::Tensor(tensor.view()?)),
        None => values::scalar(operand)?.map(Term::Number),
    })
}

#[inline]
pub fn arithmetic<'py>(op: Binary, x: &Tensor, other: &Bound<'py, PyAny>, reflected: bool) -> Answer<'py> {
    let Some(y) = term(other)? else { return declined(other.py()) };
    let x = Term::Tensor(x.view()?);
    fresh(
        other.py(),
        if reflected { operators::arithmetic(op, y, x, false) } else { operators::arithmetic(op, x, y, false) },
    )
}

/// An array is handled here too: declining would let Python rebind the name to a new array, and leave the tensor as it was.
pub fn in_place(op: Binary, name: &str, x: &Bound<'_, PyTensor>, other: &Bound<'_, PyAny>) -> PyResult<()> {
    match term(other)? {
        Some(y) => Ok(operators::arithmetic(op, Term::Tensor(x.get().0.view()?), y, true).map(drop)?),
        None if other.hasattr("__array_interface__")? => {
            x.py().import("torch7rs._numpy")?.call_method1("in_place", (x, name, other)).map(drop)
        }
        None => {
            fail!(Type, "an in-place operator needs a tensor, an array or a number, not {}", values::type_name(other))
        }
    }
}

pub fn comparison<'py>(op: CompareOp, x: &Tensor, other: &Bound<'py, PyAny>) -> Answer<'py> {
    let Some(mut y) = term(other)? else { return declined(other.py()) };
    let mut x = Term::Tensor(x.view()?);
    operators::broadcast(&mut x, &mut y)?;
    let op = match op {
        CompareOp::Lt => Comparison::Less,
        CompareOp::Le => Comparison::LessEqual,
        CompareOp::Gt => Comparison::Greater,
        CompareOp::Ge => Comparison::GreaterEqual,
        CompareOp::Eq => Comparison::Equal,
        CompareOp::Ne => Comparison::NotEqual,
    };
    fresh(other.py(), compare(Dest(None), op, &x, &y))
}

pub fn matrix_product<'py>(x: &Tensor, other: &Bound<'py, PyAny>) -> Answer<'py> {
    let Some(Term::Tensor(y)) = term(other)? else { return declined(other.py()) };
    let x = x.view()?;
    if x.dtype() != y.dtype() {
        return Err(operators::mixed_types(x.dtype(), y.dtype()).into());
    }
    match product::implied(&x, &y)? {
        Some(out) => fresh(other.py(), Ok(out)),
        None => Ok(values::number(other.py(), statistics::dot(&x, &y)?)),
    }
}

/// Logical for bytes, which are masks; bitwise for other integers.
pub fn invert<'py>(py: Python<'py>, x: &Tensor) -> Answer<'py> {
    let elements = Term::Tensor(x.view()?);
    fresh(
        py,
        match x.dtype {
            DType::Byte => compare(Dest(None), Comparison::Equal, &elements, &Term::Number(Scalar::Int(0))),
            _ => operators::arithmetic(Binary::Xor, elements, Term::Number(Scalar::Int(-1)), false),
        },
    )
}
