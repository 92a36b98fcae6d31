//! Whether bytes are a mask, for the package's Python code.

use crate::element::DType;
use crate::ops::index::mask::holds_only_flags;
use crate::python::values;
use crate::tensor::View;
use crate::value::Value;
use pyo3::prelude::*;

fn storage_of(value: &Bound<'_, PyAny>) -> PyResult<View> {
    let storage = match values::plain(value)? {
        Some(Value::Tensor(tensor)) => tensor.storage(),
        Some(Value::Storage(storage)) => Some(storage),
        _ => fail!(Type, "it needs a tensor or a storage, not {}", values::type_name(value)),
    };
    Ok(storage.map_or(Ok(View::empty(DType::Byte)), |storage| View::of_storage(&storage))?)
}

#[pyfunction]
pub fn is_mask(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(storage_of(value)?.is_mask())
}

/// Makes the storage of a tensor, or a storage, a mask or plain bytes. Returns the value.
#[pyfunction]
pub fn set_mask<'py>(value: Bound<'py, PyAny>, is_mask: bool) -> PyResult<Bound<'py, PyAny>> {
    let whole = storage_of(&value)?;
    ensure!(
        !is_mask || whole.dtype() == DType::Byte && holds_only_flags(&whole)?,
        Value,
        "a mask holds bytes of 0 and 1"
    );
    whole.buffer().set_mask(is_mask);
    Ok(value)
}
