//! Nested lists and arrays to tensors, and tensors to lists.

use super::buffer;
use crate::context::default_type;
use crate::element::{DType, Element, Scalar};
use crate::error::Result;
use crate::ops::copy;
use crate::ops::reduce::statistics;
use crate::python::values;
use crate::python::wrapper::fresh;
use crate::tensor::{Dims, MAX_DIMS, Shape, View};
use crate::value::Value;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyList, PyRange, PyTuple};

enum Level<'py> {
    Number(Scalar),
    Items(Bound<'py, PyTuple>),
    Array(View),
}

fn level<'py>(data: &Bound<'py, PyAny>) -> PyResult<Level<'py>> {
    if let Some(items) = values::sequence(data) {
        return Ok(Level::Items(items));
    }
    if let Some(number) = values::scalar(data)? {
        return Ok(Level::Number(number));
    }
    if data.is_instance_of::<PyRange>() {
        return Ok(Level::Items(data.py().get_type::<PyTuple>().call1((data,))?.cast_into()?));
    }
    ensure!(buffer::is_exporter(data), Type, "a tensor's elements must be numbers, not {}", values::type_name(data));
    buffer::read(data).map(Level::Array)
}

/// Copies, refusing what an integer type cannot hold.
fn copy_exactly(to: &View, from: &View) -> Result<()> {
    copy::copy(to, from)?;
    if to.dtype().is_integer() && to.dtype() != from.dtype() && to.count() > 0 {
        let common = if from.dtype().is_integer() { DType::Long } else { DType::Double };
        let kept = statistics::equal(
            &copy::reshaped(Default::default(), &copy::converted(to, common)?, from.sizes())?,
            &copy::converted(from, common)?,
        )?;
        ensure!(kept, Value, "the data has values that a torch.{}Tensor cannot hold", to.dtype());
    }
    Ok(())
}

/// Writes one level of `sizes` into the flat `out`, from element `at`.
fn write(out: &View, at: usize, sizes: &[usize], data: Level<'_>) -> PyResult<()> {
    let count = sizes.iter().product();
    match data {
        Level::Number(number) if sizes.is_empty() => out.set(at, number.fitting(out.dtype())?),
        Level::Array(array) if array.sizes() == sizes || array.count() == 0 && count == 0 => {
            copy_exactly(&out.with(out.slice(0, at, count, 1)), &array)?
        }
        Level::Items(items) if sizes.first() == Some(&items.len()) => {
            let apart = count / sizes[0].max(1);
            for (nth, item) in items.iter_borrowed().enumerate() {
                match values::own_number(&item) {
                    Some(number) if sizes.len() == 1 => out.set(at + nth, number.fitting(out.dtype())?),
                    _ => write(out, at + nth * apart, &sizes[1..], level(&item)?)?,
                }
            }
        }
        _ => fail!(Value, "the data is ragged: every part at one depth must have size {}", Shape(sizes)),
    }
    Ok(())
}

/// A copy of nested lists, tuples and arrays. The first items tell the sizes.
pub fn copied(dtype: DType, data: &Bound<'_, PyAny>) -> PyResult<View> {
    let (top, mut sizes) = (level(data)?, Dims::new());
    let mut deeper;
    let mut current = &top;
    while let Level::Items(items) = current {
        ensure!(sizes.len() < MAX_DIMS, Value, "the data is nested more than {MAX_DIMS} deep");
        sizes.push(items.len());
        let Ok(first) = items.get_item(0) else { break };
        deeper = level(&first)?;
        current = &deeper;
    }
    if let Level::Array(array) = current {
        sizes.extend_from_slice(if array.count() == 0 { &[0] } else { array.sizes() });
    }
    let out = View::unfilled(dtype, &sizes)?;
    if out.count() > 0 || sizes.len() <= 2 {
        write(&out.with(crate::tensor::Layout::contiguous(&[out.count()], 0)?), 0, &sizes, top)?;
    }
    Ok(out)
}

/// Whether nested lists hold a float, of Python's or in an array.
pub fn has_floats(data: &Bound<'_, PyAny>, depth: usize) -> PyResult<bool> {
    ensure!(depth <= MAX_DIMS, Value, "the data is nested more than {MAX_DIMS} deep");
    match level(data)? {
        Level::Number(number) => Ok(matches!(number, Scalar::Float(_))),
        Level::Array(array) => Ok(!array.dtype().is_integer()),
        Level::Items(items) => items.iter().try_fold(false, |found, item| Ok(found || has_floats(&item, depth + 1)?)),
    }
}

/// Whether lists of Python's own floats and ints hold a float. `None` for other data, or more than `budget` items.
fn plain_floats(data: &Bound<'_, PyAny>, depth: usize, budget: &mut usize) -> Option<bool> {
    if let Some(number) = values::own_number(data) {
        return Some(matches!(number, Scalar::Float(_)))
            .filter(|&is_float| !is_float || data.is_instance_of::<PyFloat>());
    }
    let is_plain =
        depth < MAX_DIMS && (data.is_exact_instance_of::<PyList>() || data.is_exact_instance_of::<PyTuple>());
    *budget = budget.checked_sub(is_plain.then(|| data.len().ok())?.filter(|&len| len > 0)?)?;
    values::sequence(data)?
        .as_slice()
        .iter()
        .try_fold(false, |found, item| Some(found | plain_floats(item, depth + 1, budget)?))
}

/// `tensor(data, dtype)` for short lists of numbers and for arrays of a tensor's type, where asking NumPy would be most
/// of the work. `None` for anything else.
#[pyfunction]
pub fn copy_plain<'py>(data: &Bound<'py, PyAny>, dtype: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    const MOST_ITEMS: usize = 1024;
    let chosen = match values::dtype(dtype)? {
        Value::Nil => None,
        Value::Type(dtype) => Some(dtype),
        _ => return Ok(None),
    };
    let out = if let Some(array) = values::is_ndarray(data).then(|| buffer::as_it_is(data)).flatten() {
        let out = View::unfilled_like(chosen.unwrap_or(array.dtype()), &array)?;
        copy_exactly(&out, &array).map(|()| out)?
    } else if values::own_number(data).is_none()
        && let Some(is_real) = plain_floats(data, 0, &mut { MOST_ITEMS })
    {
        copied(chosen.unwrap_or_else(|| if is_real { default_type() } else { DType::Long }), data)?
    } else {
        return Ok(None);
    };
    fresh(data.py(), Ok(out)).map(Some)
}

pub fn to_list<'py>(py: Python<'py>, x: &View) -> PyResult<Bound<'py, PyList>> {
    fn nested<'py, T: Element>(py: Python<'py>, elements: &[T], sizes: &[usize]) -> PyResult<Bound<'py, PyList>> {
        let [len, _, ..] = *sizes else {
            let listed = |part: &[T]| PyList::new(py, part.iter().map(|x| values::number(py, x.scalar())));
            let mut parts = elements.chunks(1 << 20);
            let row = listed(parts.next().unwrap_or_default())?;
            for part in parts {
                py.check_signals()?;
                row.set_slice(row.len(), row.len(), &*listed(part)?)?;
            }
            return Ok(row);
        };
        let mut rows = Vec::with_capacity(len);
        for row in elements.chunks_exact(elements.len() / len) {
            if elements.len() > 1024 {
                py.check_signals()?;
            }
            rows.push(nested(py, row, &sizes[1..])?);
        }
        PyList::new(py, rows)
    }
    crate::memory::probe(x.count().saturating_mul(48))?;
    let x = copy::plain(x)?;
    with_element!(x.dtype(), T => nested(py, x.elements::<T>(), x.sizes()))
}
