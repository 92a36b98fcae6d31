//! Python's operators on tensors.

use crate::element::{DType, Scalar};
use crate::ops::index::mask::holds_only_flags;
use crate::ops::linalg::product;
use crate::ops::pointwise::arithmetic::Binary;
use crate::ops::pointwise::compare::{Comparison, compare};
use crate::ops::pointwise::operators;
use crate::ops::reduce::statistics;
use crate::ops::{Dest, Term, copy};
use crate::python::classes::PyTensor;
use crate::python::exchange::data;
use crate::python::values;
use crate::python::wrapper::{Answer, fresh, tensor_in};
use crate::tensor::{Tensor, View};
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::{PyList, PyRange, PyTuple};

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

/// Both operands, unless the other is of no kind that operators take. With `exact`, a list may hold integers that the tensor's type cannot.
#[inline(always)]
fn operands(x: &Tensor, other: &Bound<'_, PyAny>, exact: bool) -> PyResult<Option<(Term, Term)>> {
    Ok(match term(other)? {
        Some(y) => Some((Term::Tensor(x.view()?), y)),
        None if is_listed(other) => {
            Some(beside_list(x.view()?, other, exact).map(|[x, y]| (Term::Tensor(x), Term::Tensor(y)))?)
        }
        None => None,
    })
}

fn is_listed(operand: &Bound<'_, PyAny>) -> bool {
    operand.is_instance_of::<PyList>() || operand.is_instance_of::<PyTuple>() || operand.is_instance_of::<PyRange>()
}

/// A list's numbers are taken as one number is: they get the tensor's type, but floats make integers Doubles.
fn beside_list(x: View, list: &Bound<'_, PyAny>, exact: bool) -> PyResult<[View; 2]> {
    let dtype = match x.dtype() {
        dtype if dtype.is_integer() && data::has_floats(list, 0)? => DType::Double,
        dtype if dtype.is_integer() && exact => DType::Long,
        dtype => dtype,
    };
    let y = data::copied(dtype, list)?;
    let is_mask = dtype == DType::Byte && holds_only_flags(&y)?;
    Ok([if dtype == x.dtype() { x } else { copy::converted(&x, dtype)? }, y.masked(is_mask)])
}

#[inline]
pub fn arithmetic<'py>(op: Binary, x: &Tensor, other: &Bound<'py, PyAny>, reflected: bool) -> Answer<'py> {
    let Some((x, y)) = operands(x, other, false)? else { return declined(other.py()) };
    fresh(
        other.py(),
        if reflected { operators::arithmetic(op, y, x, false) } else { operators::arithmetic(op, x, y, false) },
    )
}

/// An array is handled here too: declining would let Python rebind the name to a new array, and leave the tensor as it was.
pub fn in_place(op: Binary, name: &str, x: &Bound<'_, PyTensor>, other: &Bound<'_, PyAny>) -> PyResult<()> {
    let dtype = x.get().0.dtype;
    match operands(&x.get().0, other, false)? {
        Some((Term::Tensor(widened), _)) if widened.dtype() != dtype => {
            Err(operators::not_in_place(widened.dtype(), dtype).into())
        }
        Some((x, y)) => Ok(operators::arithmetic(op, x, y, true).map(drop)?),
        None if other.hasattr("__array_interface__")? => {
            x.py().import("torch7rs._numpy")?.call_method1("in_place", (x, name, other)).map(drop)
        }
        None => {
            fail!(
                Type,
                "an in-place operator needs a tensor, an array, a list or a number, not {}",
                values::type_name(other)
            )
        }
    }
}

pub fn comparison<'py>(op: CompareOp, x: &Tensor, other: &Bound<'py, PyAny>) -> Answer<'py> {
    let Some((mut x, mut y)) = operands(x, other, true)? else { return declined(other.py()) };
    operators::broadcast(&mut x, &mut y)?;
    let op = match op {
        CompareOp::Lt => Comparison::Less,
        CompareOp::Le => Comparison::LessEqual,
        CompareOp::Gt => Comparison::Greater,
        CompareOp::Ge => Comparison::GreaterEqual,
        CompareOp::Eq => Comparison::Equal,
        CompareOp::Ne => Comparison::NotEqual,
    };
    fresh(other.py(), compare(Dest(None), op, &x, &y).map(|flags| flags.masked(true)))
}

pub fn matrix_product<'py>(x: &Tensor, other: &Bound<'py, PyAny>, reflected: bool) -> Answer<'py> {
    let Some((Term::Tensor(x), Term::Tensor(y))) = operands(x, other, false)? else { return declined(other.py()) };
    let (x, y) = if reflected { (y, x) } else { (x, y) };
    if x.dtype() != y.dtype() {
        return Err(operators::mixed_types(x.dtype(), y.dtype()).into());
    }
    match product::implied(&x, &y)? {
        Some(out) => fresh(other.py(), Ok(out)),
        None => Ok(values::number(other.py(), statistics::dot(&x, &y)?)),
    }
}

/// Logical for masks, and bitwise for signed integers. Other bytes could mean either.
pub fn invert<'py>(py: Python<'py>, x: &Tensor) -> Answer<'py> {
    let x = x.view()?;
    if x.dtype() != DType::Byte {
        return fresh(py, operators::arithmetic(Binary::Xor, Term::Tensor(x), Term::Number(Scalar::Int(-1)), false));
    }
    ensure!(
        holds_only_flags(&x)?,
        Value,
        "~ on bytes other than 0 and 1 could be logical or bitwise: write x == 0 for the logical not, or x ^ 255 to invert the bits"
    );
    let flags = compare(Dest(None), Comparison::Equal, &Term::Tensor(x), &Term::Number(Scalar::Int(0)));
    fresh(py, flags.map(|flags| flags.masked(true)))
}
