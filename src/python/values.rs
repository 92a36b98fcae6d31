//! Python's objects as the engine's values, and back.

use super::classes::{self, PyFile, PyGenerator, PyStorage};
use super::wrapper::{self, tensor_in, wrap_tensor};
use crate::element::{DType, Scalar};
use crate::memory::probe;
use crate::value::{Foreign, Value};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use pyo3::{ffi, intern};
use std::any::Any;
use std::ffi::{CStr, c_int};
use std::sync::Arc;

pub struct Object(pub Py<PyAny>);

impl Foreign for Object {
    fn identity(&self) -> usize {
        self.0.as_ptr().addr()
    }

    fn type_name(&self) -> String {
        super::gil::attached(|py| type_name(self.0.bind(py)))
    }
}

pub fn type_name(object: &Bound<'_, PyAny>) -> String {
    object.get_type().name().map_or_else(|_| "object".into(), |name| name.to_string())
}

pub fn foreign(object: &Bound<'_, PyAny>) -> Value {
    Value::Foreign(Arc::new(Object(object.clone().unbind())))
}

pub fn as_object(foreign: &Arc<dyn Foreign>) -> Option<&Py<PyAny>> {
    (&**foreign as &dyn Any).downcast_ref().map(|Object(object)| object)
}

/// An int's value, or its sign if it is beyond 64 bits.
#[inline(always)]
pub fn small_int(object: &Bound<'_, PyAny>) -> Result<i64, i32> {
    let mut overflow = 0;
    // SAFETY: the object is an int, for which this cannot fail.
    let value = unsafe { ffi::PyLong_AsLongLongAndOverflow(object.as_ptr(), &mut overflow) };
    if overflow == 0 { Ok(value) } else { Err(overflow) }
}

/// An int beyond 64 bits becomes the nearest float.
#[inline]
pub fn int(object: &Bound<'_, PyAny>) -> Scalar {
    small_int(object)
        .map_or_else(|sign| Scalar::Float(object.extract().unwrap_or(f64::MAX * f64::from(sign))), Scalar::Int)
}

/// Python's own `int` or `float`, and no subclass.
#[inline(always)]
pub fn own_number(object: &Bound<'_, PyAny>) -> Option<Scalar> {
    match object.cast_exact::<PyFloat>() {
        Ok(float) => Some(Scalar::Float(float.value())),
        Err(_) => object.is_exact_instance_of::<PyInt>().then(|| int(object)),
    }
}

/// Python's own numbers and strings, and the engine's objects. Runs none of the program's code.
pub fn plain(object: &Bound<'_, PyAny>) -> PyResult<Option<Value>> {
    Ok(Some(if let Some(number) = own_number(object) {
        number.into()
    } else if let Some(tensor) = tensor_in(object) {
        tensor.clone().into()
    } else if object.is_none() {
        Value::Nil
    } else if let Ok(flag) = object.cast_exact::<PyBool>() {
        flag.is_true().into()
    } else if let Ok(text) = object.cast::<PyString>() {
        match text.to_str() {
            Ok(text) => copied_text(text.as_bytes())?,
            Err(_) => text
                .py()
                .get_type::<PyString>()
                .call_method1("encode", (text, "utf-8", "surrogateescape"))?
                .extract::<&[u8]>()?
                .into(),
        }
    } else if let Ok(storage) = object.cast::<PyStorage>() {
        storage.get().0.clone().into()
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        copied_text(bytes.as_bytes())?
    } else if let Ok(generator) = object.cast::<PyGenerator>() {
        Value::Generator(generator.get().0.clone())
    } else if let Ok(file) = object.cast::<PyFile>() {
        Value::File(file.get().0.clone())
    } else {
        return Ok(None);
    }))
}

/// Whether the object's class has a special method. Asking by name would raise and discard an error, for a microsecond.
pub fn has_slot(object: &Bound<'_, PyAny>, slot: c_int) -> bool {
    // SAFETY: the class outlives its instance. Since Python 3.10 any class may be asked.
    unsafe { !ffi::PyType_GetSlot(object.get_type_ptr(), slot).is_null() }
}

/// With its module, if the class is written in C. Any of the program's code may change it.
fn class_name<'a>(object: &'a Bound<'_, PyAny>) -> &'a [u8] {
    // SAFETY: a class's name is a C string, which callers read before any other code runs.
    unsafe { CStr::from_ptr((*object.get_type_ptr()).tp_name) }.to_bytes()
}

/// Tells without importing NumPy.
pub fn is_ndarray(object: &Bound<'_, PyAny>) -> bool {
    class_name(object) == b"numpy.ndarray"
}

/// The int that `__index__` gives.
pub fn index<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static INDEX: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    INDEX.import(object.py(), "operator", "index")?.call1((object,))
}

/// Anything that stands for one number or flag, such as a NumPy scalar.
pub fn number_like(object: &Bound<'_, PyAny>) -> PyResult<Option<Value>> {
    let py = object.py();
    if let Ok(float) = object.cast::<PyFloat>() {
        return Ok(Some(float.value().into()));
    }
    if has_slot(object, ffi::Py_mp_length) || has_slot(object, ffi::Py_sq_length) {
        let is_scalar_array = !object.is_exact_instance_of::<PyList>()
            && object.get_type().hasattr(intern!(py, "item"))?
            && object.getattr_opt(intern!(py, "ndim"))?.is_some_and(|ndim| ndim.extract().ok() == Some(0));
        return if is_scalar_array { plain(&object.call_method0("item")?) } else { Ok(None) };
    }
    let is_index = has_slot(object, ffi::Py_nb_index);
    if !is_index && !has_slot(object, ffi::Py_nb_float) {
        return Ok(None);
    }
    let name = class_name(object);
    Ok(match name.rsplit(|&letter| letter == b'.').next().unwrap_or(name) {
        name if name.starts_with(b"bool") => Some(object.is_truthy()?.into()),
        _ if is_index => Some(int(&index(object)?).into()),
        name if name.starts_with(b"complex") => None,
        _ => Some(object.extract::<f64>()?.into()),
    })
}

/// What is [`plain`] or stands for a number.
#[inline]
pub fn single(object: &Bound<'_, PyAny>) -> PyResult<Option<Value>> {
    plain(object)?.map_or_else(|| number_like(object), |value| Ok(Some(value)))
}

#[inline]
pub fn scalar(object: &Bound<'_, PyAny>) -> PyResult<Option<Scalar>> {
    if let Some(number) = own_number(object) {
        return Ok(Some(number));
    }
    Ok(match single(object)? {
        Some(Value::Number(number)) => Some(number),
        Some(Value::Bool(flag)) => Some(Scalar::Int(flag.into())),
        _ => None,
    })
}

/// The items of a list or tuple as they are now.
pub fn sequence<'py>(object: &Bound<'py, PyAny>) -> Option<Bound<'py, PyTuple>> {
    object.cast::<PyTuple>().ok().cloned().or_else(|| object.cast::<PyList>().ok().map(PyListMethods::to_tuple))
}

/// An argument for the registry.
#[inline(always)]
pub fn argument(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    let mut value = Value::Nil;
    read_argument(object, &mut value).map(|()| value)
}

/// [`argument`], written where it stays, since moving a value costs as much as making it.
pub fn read_argument(object: &Bound<'_, PyAny>, argument: &mut Value) -> PyResult<()> {
    if read_common(object, argument) {
        return Ok(());
    }
    let Some(items) = sequence(object) else { return rare_argument(object).map(|value| *argument = value) };
    probe(items.len() * 256)?;
    let mut list = Vec::new();
    list.resize_with(items.len(), Value::default);
    for (value, item) in list.iter_mut().zip(items.as_slice()) {
        if !read_common(item, value) {
            *value = single(item)?.unwrap_or_else(|| foreign(item));
        }
    }
    *argument = Value::List(list);
    Ok(())
}

/// Returns whether the object is a tensor or one of Python's own numbers.
#[inline(always)]
fn read_common(object: &Bound<'_, PyAny>, value: &mut Value) -> bool {
    own_number(object)
        .map(|number| *value = number.into())
        .or_else(|| tensor_in(object).map(|tensor| *value = tensor.clone().into()))
        .is_some()
}

fn rare_argument(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    if let Ok(class) = object.cast::<PyType>() {
        return Ok(classes::tensor_type(class).map_or_else(|| foreign(object), Value::Type));
    }
    if let Some(value) = single(object)? {
        return Ok(value);
    }
    if object.hasattr(intern!(object.py(), "__fspath__"))? {
        return argument(&object.py().import("os")?.call_method1("fspath", (object,))?);
    }
    if object.get_type().hasattr(intern!(object.py(), "isnative"))? {
        return dtype(object);
    }
    Ok(foreign(object))
}

/// The tensor type for one of NumPy's kinds and an item size.
pub fn element_type(kind: char, width: usize) -> Option<DType> {
    let own_kind = |dtype: DType| {
        if dtype == DType::Byte {
            'u'
        } else if dtype.is_integer() {
            'i'
        } else {
            'f'
        }
    };
    DType::ALL.into_iter().find(|&dtype| dtype.width() == width && own_kind(dtype) == kind)
}

/// A tensor class, a type name, or anything that NumPy takes for a dtype.
pub fn dtype(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    static DESCRIBE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let py = object.py();
    if let Some(dtype) = object.cast::<PyType>().ok().and_then(classes::tensor_type) {
        return Ok(Value::Type(dtype));
    }
    if object.is_none()
        || object.cast::<PyString>().is_ok_and(|name| name.to_str().is_ok_and(|name| name.starts_with("torch.")))
    {
        return argument(object);
    }
    let described = DESCRIBE.import(py, "numpy", "dtype")?.call1((object,))?;
    let (kind, width) = (described.getattr(intern!(py, "kind"))?, described.getattr(intern!(py, "itemsize"))?);
    let found = element_type(kind.extract()?, width.extract()?);
    let Some(dtype) = found else { fail!(Type, "no tensor type matches NumPy's {described}") };
    Ok(Value::Type(dtype))
}

#[inline]
pub fn number(py: Python<'_>, number: Scalar) -> Bound<'_, PyAny> {
    match number {
        Scalar::Int(value) => PyInt::new(py, value).into_any(),
        Scalar::Float(value) => PyFloat::new(py, value).into_any(),
    }
}

pub fn bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |copy| {
        copy.copy_from_slice(bytes);
        Ok(())
    })
}

fn copied_text(bytes: &[u8]) -> PyResult<Value> {
    probe(2 * bytes.len())?;
    Ok(bytes.into())
}

pub fn text<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    PyString::from_bytes(py, bytes)
        .or_else(|_| PyString::from_encoded_object(self::bytes(py, bytes)?.as_any(), None, Some(c"surrogateescape")))
        .map(Bound::into_any)
}

#[inline]
pub fn object(py: Python<'_>, value: Value) -> PyResult<Bound<'_, PyAny>> {
    let all = |items: Vec<Value>| items.into_iter().map(|item| object(py, item)).collect::<PyResult<Vec<_>>>();
    Ok(match value {
        Value::Tensor(tensor) => wrap_tensor(py, tensor)?,
        Value::Number(value) => number(py, value),
        Value::Nil => py.None().into_bound(py),
        Value::Bool(flag) => PyBool::new(py, flag).to_owned().into_any(),
        Value::Text(bytes) => text(py, &bytes)?,
        Value::Storage(storage) => wrapper::wrap_storage(py, storage)?,
        Value::Generator(generator) => wrapper::wrap_generator(py, generator)?,
        Value::File(file) => wrapper::wrap_file(py, file)?,
        Value::Type(dtype) => text(py, format!("torch.{dtype}Tensor").as_bytes())?,
        Value::List(items) => PyList::new(py, all(items)?)?.into_any(),
        Value::Tuple(items) => PyTuple::new(py, all(items)?)?.into_any(),
        Value::Foreign(foreign) => match as_object(&foreign) {
            Some(object) => object.bind(py).clone(),
            None => fail!(Type, "this file has been read from Lua, and holds a Lua {}", foreign.type_name()),
        },
    })
}
