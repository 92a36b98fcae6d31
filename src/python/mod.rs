//! Python's binding. Everything with a name comes from the registry; the rest is Python's syntax and protocols.
#![allow(unsafe_code)]

mod calls;
mod classes;
mod codec;
mod constructors;
mod context;
pub(crate) mod errors;
mod exchange;
mod file;
mod gil;
mod plan;
mod storage;
mod stream;
mod tensor;
pub(crate) mod values;
mod wrapper;

pub(crate) use gil::HOST;
#[cfg(feature = "lua")]
pub(crate) use gil::attached;

use exchange::{buffer, data, dlpack};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tensor::subscript;

#[pyfunction(name = "isTensor")]
#[pyo3(text_signature = "(value, /)")]
/// Whether a value is a tensor of any type.
fn is_tensor(value: &Bound<'_, PyAny>) -> bool {
    value.is_instance_of::<classes::PyTensor>()
}

#[pyfunction(name = "isStorage")]
#[pyo3(text_signature = "(value, /)")]
/// Whether a value is a storage of any type.
fn is_storage(value: &Bound<'_, PyAny>) -> bool {
    value.is_instance_of::<classes::PyStorage>()
}

/// The elements of a tensor or storage as nested lists.
#[pyfunction]
#[pyo3(text_signature = "(value, /)")]
fn totable<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    ensure!(
        is_tensor(value) || is_storage(value),
        Type,
        "totable needs a tensor or a storage, not {}",
        values::type_name(value)
    );
    value.call_method0("totable")
}

pub(crate) fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    gil::check_enabled(module.py())?;
    classes::add_to(module)?;
    wrapper::adopt_classes(module.py(), subscript::get_slot::<classes::PyTensor>, subscript::set_slot);
    errors::add_to(module)?;
    calls::add_to(module)?;
    module.add_function(wrap_pyfunction!(is_tensor, module)?)?;
    module.add_function(wrap_pyfunction!(is_storage, module)?)?;
    module.add_function(wrap_pyfunction!(totable, module)?)?;
    module.add_function(wrap_pyfunction!(dlpack::from_dlpack, module)?)?;

    // Set directly, so that they stay out of `__all__`.
    let private = PyDict::new(module.py());
    private.set_item("__version__", env!("CARGO_PKG_VERSION"))?;
    private.set_item("from_buffer", wrap_pyfunction!(buffer::from_buffer, module)?)?;
    private.set_item("copy_plain", wrap_pyfunction!(data::copy_plain, module)?)?;
    private.set_item("is_mask", wrap_pyfunction!(tensor::masks::is_mask, module)?)?;
    private.set_item("set_mask", wrap_pyfunction!(tensor::masks::set_mask, module)?)?;
    private.set_item("SizeBase", tensor::size::base_class(module.py())?)?;
    private.set_item("overload_table", wrap_pyfunction!(calls::overload_table, module)?)?;
    private.set_item("Context", module.py().get_type::<context::PyContext>())?;
    private.set_item("Plan", module.py().get_type::<plan::Plan>())?;
    private.set_item("Step", module.py().get_type::<plan::Step>())?;
    private.set_item("Weights", module.py().get_type::<plan::Weights>())?;
    private.set_item("open_source", wrap_pyfunction!(stream::open_source, module)?)?;
    private.set_item("open_sink", wrap_pyfunction!(stream::open_sink, module)?)?;
    private.set_item("save", wrap_pyfunction!(codec::save, module)?)?;
    private.set_item("load", wrap_pyfunction!(codec::load, module)?)?;
    module.dict().update(private.as_mapping())
}
