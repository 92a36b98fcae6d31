//! Calling a class.

use super::calls::Keywords;
use super::classes::{self, with_typed_classes};
use super::exchange::buffer;
use super::exchange::data::copied;
use super::values;
use super::wrapper::fresh;
use crate::element::DType;
use crate::memory::Storage;
use crate::registry::{self, Style};
use crate::tensor::MAX_DIMS;
use crate::value::Value;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList, PyRange, PyTuple};

type Args<'a, 'py> = &'a Bound<'py, PyTuple>;
type Kwargs<'a, 'py> = Option<&'a Bound<'py, PyDict>>;

/// Calls one of the registry's constructors.
fn construct<'py>(
    class: &str,
    dtype: Option<DType>,
    args: Args<'_, 'py>,
    kwargs: Kwargs<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let named = kwargs.map_or_else(Vec::new, |kwargs| kwargs.iter().collect());
    let mut keywords = Keywords::default();
    named.iter().try_for_each(|(name, value)| keywords.add(name, value))?;
    keywords.call(args.py(), registry::find(Style::Constructor, class), dtype.map(Value::Type), args.as_slice())
}

/// The only argument, if it is data to copy.
fn data_argument<'py>(args: Args<'_, 'py>, kwargs: Kwargs<'_, 'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let ([data], None) = (args.as_slice(), kwargs.filter(|named| !named.is_empty())) else { return Ok(None) };
    let is_listed =
        data.is_instance_of::<PyList>() || data.is_exact_instance_of::<PyTuple>() || data.is_instance_of::<PyRange>();
    let is_array =
        || PyResult::Ok(buffer::is_exporter(data) && matches!(values::single(data)?, None | Some(Value::Text(_))));
    Ok((is_listed || is_array()?).then(|| data.clone()))
}

pub fn new_tensor<'py>(dtype: DType, args: Args<'_, 'py>, kwargs: Kwargs<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    let Some(data) = data_argument(args, kwargs)? else { return construct("Tensor", Some(dtype), args, kwargs) };
    if let Ok(tuple) = data.cast_exact::<PyTuple>()
        && !tuple.is_empty()
        && tuple.iter().all(|item| item.is_instance_of::<PyInt>())
    {
        let listed = tuple.iter().take(MAX_DIMS).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
        fail!(
            Type,
            "a tuple of ints could be sizes or data: write {dtype}Tensor({listed}) for sizes, or {dtype}Tensor([{listed}]) for data"
        );
    }
    fresh(args.py(), Ok(copied(dtype, &data)?))
}

pub fn new_storage<'py>(dtype: DType, args: Args<'_, 'py>, kwargs: Kwargs<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    let Some(data) = data_argument(args, kwargs)? else { return construct("Storage", Some(dtype), args, kwargs) };
    let elements = copied(dtype, &data)?;
    ensure!(elements.ndim() <= 1, Value, "a storage takes a flat list, not one of size {}", elements.shape());
    values::object(args.py(), Storage::over(dtype, elements.into_parts().0).into())
}

macro_rules! constructor {
    ($class:ident, |$args:ident, $kwargs:ident| $build:expr) => {
        #[pymethods]
        impl classes::$class {
            #[new]
            #[pyo3(signature = (*$args, **$kwargs))]
            fn new<'py>(
                $args: &Bound<'py, PyTuple>,
                $kwargs: Option<&Bound<'py, PyDict>>,
            ) -> PyResult<Bound<'py, Self>> {
                Ok($build?.cast_into()?)
            }
        }
    };
}

macro_rules! typed_constructors {
    ($($dtype:ident $tensor:ident $storage:ident),*) => {$(
        constructor!($tensor, |args, kwargs| new_tensor(DType::$dtype, args, kwargs));
        constructor!($storage, |args, kwargs| new_storage(DType::$dtype, args, kwargs));
    )*};
}

with_typed_classes!(typed_constructors);
constructor!(PyGenerator, |args, kwargs| construct("Generator", None, args, kwargs));
constructor!(DiskFile, |args, kwargs| construct("DiskFile", None, args, kwargs));
constructor!(MemoryFile, |args, kwargs| construct("MemoryFile", None, args, kwargs));
constructor!(PipeFile, |args, kwargs| construct("PipeFile", None, args, kwargs));
