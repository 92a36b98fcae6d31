//! Python's subscripts on tensors.

use super::operators::term;
use crate::element::{DType, Scalar};
use crate::ops::Term;
use crate::ops::index::subscript;
use crate::python::calls::guarded;
use crate::python::classes::PyTensor;
use crate::python::exchange::{buffer, data};
use crate::python::gil::attached;
use crate::python::values;
use crate::python::wrapper::{self, Answer, fresh};
use crate::registry::view_or_element;
use crate::tensor::{Key, Layout, Tensor, clipped};
use crate::value::Value;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::type_object::PyTypeInfo;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PyList, PySlice, PyTuple};
use smallvec::SmallVec;
use std::ffi::c_int;

#[inline(always)]
pub fn plain_index(object: &Bound<'_, PyAny>) -> Option<i64> {
    object.is_exact_instance_of::<PyInt>().then(|| saturated(object))
}

#[inline(always)]
fn saturated(int: &Bound<'_, PyAny>) -> i64 {
    values::small_int(int).unwrap_or_else(|sign| i64::MAX * i64::from(sign))
}

#[inline(always)]
pub fn slice_bounds(slice: &Bound<'_, PySlice>) -> PyResult<(i64, i64, usize)> {
    // SAFETY: the object is a slice, which holds its three parts for as long as it lives.
    let [start, stop, step] = unsafe {
        let parts = &*slice.as_ptr().cast::<ffi::PySliceObject>();
        [parts.start, parts.stop, parts.step].map(|part| Borrowed::from_ptr(slice.py(), part))
    };
    let bound = |part: &Bound<'_, PyAny>, absent| if part.is_none() { Some(absent) } else { plain_index(part) };
    match (bound(&start, 0), bound(&stop, i64::MAX)) {
        (Some(start), Some(stop)) if step.is_none() => Ok((start, stop, 1)),
        _ => any_slice_bounds(&start, &stop, &step),
    }
}

fn any_slice_bounds(
    start: &Bound<'_, PyAny>,
    stop: &Bound<'_, PyAny>,
    step: &Bound<'_, PyAny>,
) -> PyResult<(i64, i64, usize)> {
    let bound = |part: &Bound<'_, PyAny>, absent| match plain_index(part) {
        Some(index) => Ok(index),
        None if part.is_none() => Ok(absent),
        None => values::index(part).map(|index| saturated(&index)),
    };
    let (start, stop, step) = (bound(start, 0)?, bound(stop, i64::MAX)?, bound(step, 1)?);
    ensure!(step > 0, Value, "a slice's step must be positive, since strides cannot be negative");
    Ok((start, stop, step as usize))
}

/// Whether a list or array holds flags rather than positions.
fn holds_flags(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let mut first = object.clone();
    for _ in 0..crate::tensor::MAX_DIMS {
        let Some(item) = first.cast::<PyList>().ok().and_then(|list| list.get_item(0).ok()) else { break };
        first = item;
    }
    if first.is_exact_instance_of::<PyInt>() {
        return Ok(false);
    }
    let kind = first.getattr_opt("dtype")?.map(|dtype| dtype.getattr("kind")?.extract::<char>()).transpose()?;
    ensure!(
        kind != Some('f') && !first.is_instance_of::<pyo3::types::PyFloat>(),
        Index,
        "subscripts must be integers or booleans, not floats"
    );
    Ok(first.is_instance_of::<PyBool>() || kind == Some('b'))
}

#[inline(always)]
fn key(object: &Bound<'_, PyAny>) -> PyResult<Key> {
    if let Ok(slice) = object.cast_exact::<PySlice>() {
        return slice_bounds(slice).map(|(start, stop, step)| Key::Slice { start, stop, step });
    }
    if let Some(index) = plain_index(object) {
        return Ok(Key::Index(index));
    }
    if object.is_none() {
        return Ok(Key::NewAxis);
    }
    if object.is_instance_of::<PyEllipsis>() { Ok(Key::Ellipsis) } else { attached(|_| rare_key(object)) }
}

fn rare_key(object: &Bound<'_, PyAny>) -> PyResult<Key> {
    if let Some(tensor) = wrapper::tensor_in(object) {
        return match tensor.view()? {
            mask if mask.dtype() == DType::Byte => Ok(Key::Mask(mask)),
            index if index.dtype() == DType::Long => Ok(Key::Positions(index)),
            other => fail!(
                Type,
                "a subscript can be a LongTensor or a ByteTensor mask, not a torch.{}Tensor: convert it with .long()",
                other.dtype()
            ),
        };
    }
    Ok(match values::number_like(object)? {
        Some(Value::Number(Scalar::Int(index))) => Key::Index(index),
        None if values::sequence(object).is_some()
            || object.is_instance_of::<pyo3::types::PyRange>()
            || buffer::is_exporter(object) =>
        {
            match holds_flags(object)? {
                true => Key::Mask(data::copied(DType::Byte, object)?),
                false => Key::Positions(data::copied(DType::Long, object)?),
            }
        }
        _ => fail!(
            Type,
            "a subscript can be an int, a slice, ..., None, a list, a LongTensor or a mask, not {}",
            values::type_name(object)
        ),
    })
}

#[inline]
fn parts<'a, 'py>(subscript: &'a Bound<'py, PyAny>) -> &'a [Bound<'py, PyAny>] {
    subscript.cast::<PyTuple>().map_or(std::slice::from_ref(subscript), |tuple| tuple.as_slice())
}

/// The keys are made where they stay, since moving their list costs as much as making it.
#[inline(always)]
fn with_keys<R>(subscript: &Bound<'_, PyAny>, run: impl FnOnce(&[Key]) -> PyResult<R>) -> PyResult<R> {
    let mut keys = SmallVec::<[_; 4]>::new();
    for part in parts(subscript) {
        keys.push(key(part)?);
    }
    run(&keys)
}

/// The storage index, if the parts are one int in range for each dimension.
#[inline(always)]
fn element<P>(parts: &[P], int: impl Fn(&P) -> Option<i64>, layout: &Layout) -> Option<usize> {
    (parts.len() == layout.ndim() && !parts.is_empty()).then_some(())?;
    parts.iter().zip(layout.dims()).try_fold(layout.offset(), |at, (part, (size, stride))| {
        let index = int(part)?;
        let index = if index < 0 { index + size as i64 } else { index } as usize;
        (index < size).then(|| at + index * stride)
    })
}

/// A class whose `x[key]` is a bare slot: for an element or a slice, pyo3's wrapper costs as much as the work.
pub trait Subscripted: Sized {
    fn get<'py>(x: &Bound<'py, Self>, key: &Bound<'py, PyAny>) -> Answer<'py>;
}

impl Subscripted for PyTensor {
    #[inline(always)]
    fn get<'py>(x: &Bound<'py, Self>, key: &Bound<'py, PyAny>) -> Answer<'py> {
        get(&x.get().0, key)
    }
}

/// # Safety
/// Only for CPython to call, as the slot of a subclass of `S`.
pub unsafe extern "C" fn get_slot<S: Subscripted>(
    x: *mut ffi::PyObject,
    key: *mut ffi::PyObject,
) -> *mut ffi::PyObject {
    // SAFETY: CPython calls the slot with the GIL held, an instance, and a key that both outlive the call.
    let (x, key) = unsafe {
        let py = Python::assume_attached();
        (Borrowed::from_ptr(py, x).cast_unchecked::<S>(), Borrowed::from_ptr(py, key))
    };
    guarded(key.py(), "a subscript", || S::get(&x, &key))
}

#[inline(always)]
pub fn get<'py>(x: &Tensor, subscript: &Bound<'py, PyAny>) -> Answer<'py> {
    let py = subscript.py();
    if let Ok(tuple) = subscript.cast_exact::<PyTuple>()
        && let Some(number) = x.get(|layout| element(tuple.as_slice(), plain_index, layout))?
    {
        return Ok(values::number(py, number));
    }
    get_view(x, subscript)
}

#[inline(always)]
fn get_view<'py>(x: &Tensor, subscript: &Bound<'py, PyAny>) -> Answer<'py> {
    let py = subscript.py();
    if let Ok(slice) = subscript.cast_exact::<PySlice>() {
        let (start, stop, step) = slice_bounds(slice)?;
        let rows = x.derive(
            #[inline(always)]
            |layout| {
                let (first, len) = clipped(start, stop, step, layout.sizes().first().copied().unwrap_or(0));
                Ok(layout.slice(0, first, len, step))
            },
        );
        return wrapper::wrap_tensor(py, rows?);
    }
    if let Some(index) = plain_index(subscript) {
        return get_row(py, x, index);
    }
    get_general(x, subscript)
}

fn get_row<'py>(py: Python<'py>, x: &Tensor, index: i64) -> Answer<'py> {
    values::object(py, view_or_element(x, 0, index)?)
}

#[inline(never)]
fn get_general<'py>(x: &Tensor, subscript: &Bound<'py, PyAny>) -> Answer<'py> {
    let py = subscript.py();
    with_keys(subscript, |keys| {
        if let [Key::Index(index)] = *keys {
            return get_row(py, x, index);
        }
        if keys.iter().any(Key::picks) {
            let x = x.view()?;
            return attached(|_| fresh(py, subscript::pick(&x, keys).map(|picked| picked.masked(x.is_mask()))));
        }
        let int = |key: &Key| if let Key::Index(index) = key { Some(*index) } else { None };
        if keys.iter().all(|key| int(key).is_some())
            && let Some(number) = x.get(|layout| element(keys, int, layout))?
        {
            return Ok(values::number(py, number));
        }
        let mut is_element = false;
        let part = x.derive(
            #[inline(always)]
            |layout| layout.cut(keys, drop).map(|cut| (is_element = cut.1, cut.0).1),
        )?;
        if is_element { Ok(values::number(py, part.view()?.get(0))) } else { wrapper::wrap_tensor(py, part) }
    })
}

/// `x[key] = value` as a bare slot, which stores a plain number in an element and leaves all else to `__setitem__`.
///
/// # Safety
/// Only for CPython to call, as the slot of a typed tensor class.
pub unsafe extern "C" fn set_slot(x: *mut ffi::PyObject, key: *mut ffi::PyObject, value: *mut ffi::PyObject) -> c_int {
    // SAFETY: as for `get_slot`. The value is null for `del`, and the base class has `__setitem__`.
    unsafe {
        let py = Python::assume_attached();
        let (tensor, subscript) = (Borrowed::from_ptr(py, x).cast_unchecked::<PyTensor>(), Borrowed::from_ptr(py, key));
        let tensor = &tensor.get().0;
        if let Some(number) = Borrowed::from_ptr_or_opt(py, value).and_then(|value| values::own_number(&value))
            && number.fits(tensor.dtype)
            && let Ok(true) = tensor.put(|layout| element(parts(&subscript), plain_index, layout), number)
        {
            return 0;
        }
        (*(*PyTensor::type_object_raw(py)).tp_as_mapping).mp_ass_subscript.unwrap_unchecked()(x, key, value)
    }
}

pub fn set(x: &Tensor, subscript: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
    let given = term(value)?.map_or_else(|| data::copied(x.dtype, value).map(Term::Tensor), Ok)?;
    // As with `|=`, booleans leave a mask a mask.
    let keeps_mask = x.dtype == DType::Byte && x.view()?.is_mask() && is_boolean(value)?;
    if let (Term::Number(number), false) = (&given, keeps_mask)
        && x.put(|layout| element(parts(subscript), plain_index, layout), number.fitting(x.dtype)?)?
    {
        return Ok(());
    }
    with_keys(subscript, |keys| Ok(subscript::assign(&x.view()?, keys, &given)?))?;
    if !keeps_mask {
        x.unmask();
    }
    Ok(())
}

/// Whether this is a `bool` or a mask, of ours or NumPy's.
fn is_boolean(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    let has_flags = |dtype: Bound<'_, PyAny>| dtype.eq("bool");
    Ok(value.is_instance_of::<PyBool>() || value.getattr_opt("dtype")?.map_or(Ok(false), has_flags)?)
}
