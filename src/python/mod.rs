//! The module `torch7rs._engine`. Everything with a name comes from the registry; the rest is Python's syntax and protocols.
#![allow(unsafe_code)]

mod buffer;
mod classes;
mod codec;
mod data;
mod dlpack;
pub(crate) mod errors;
mod functions;
mod operators;
mod size;
mod storage;
mod stream;
mod subscript;
mod tensor;
pub(crate) mod values;
mod wrapper;

use crate::cpu;
use crate::parallel::host;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// The engine's workers, and work nested in detached work, do not hold the GIL.
fn holds_gil() -> bool {
    // SAFETY: this may be called from any thread at any time.
    unsafe { pyo3::ffi::PyGILState_Check() == 1 }
}

/// Like `Python::attach`, and also works in a `__del__` while the interpreter shuts down.
pub(crate) fn attached<R>(run: impl for<'py> FnOnce(Python<'py>) -> R) -> R {
    // SAFETY: the engine only runs inside calls from Python, so the interpreter exists.
    unsafe { Python::attach_unchecked(run) }
}

const HOST: host::Host = host::Host {
    detach: |work| if holds_gil() { attached(|py| py.detach(work)) } else { work() },
    check_interrupt: || if holds_gil() { Ok(attached(|py| py.check_signals())?) } else { Ok(()) },
};

#[pyfunction(name = "isTensor")]
#[pyo3(text_signature = "(value, /)")]
/// Whether a value is a tensor of any type.
fn is_tensor(value: &Bound<'_, PyAny>) -> bool {
    value.is_instance_of::<tensor::PyTensor>()
}

#[pyfunction(name = "isStorage")]
#[pyo3(text_signature = "(value, /)")]
/// Whether a value is a storage of any type.
fn is_storage(value: &Bound<'_, PyAny>) -> bool {
    value.is_instance_of::<storage::PyStorage>()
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

/// Sets this thread's own default type, or with None removes it. Returns the one before.
#[pyfunction]
fn override_default_type(name: Option<&str>) -> Option<String> {
    crate::registry::override_default_type(name.and_then(|name| crate::element::DType::of_class(name, "Tensor")))
        .map(|dtype| format!("torch.{dtype}Tensor"))
}

// The GIL is what keeps a tensor's wrapper unique.
#[pymodule(gil_used = true)]
fn _engine(module: &Bound<'_, PyModule>) -> PyResult<()> {
    cpu::check_level()?;
    host::install(HOST);
    classes::add_to(module)?;
    errors::add_to(module)?;
    functions::add_to(module)?;
    module.add_function(wrap_pyfunction!(is_tensor, module)?)?;
    module.add_function(wrap_pyfunction!(is_storage, module)?)?;
    module.add_function(wrap_pyfunction!(totable, module)?)?;
    module.add_function(wrap_pyfunction!(dlpack::from_dlpack, module)?)?;

    // Set directly, so that they stay out of `__all__`.
    let private = PyDict::new(module.py());
    private.set_item("__version__", env!("CARGO_PKG_VERSION"))?;
    private.set_item("from_buffer", wrap_pyfunction!(buffer::from_buffer, module)?)?;
    private.set_item("copy_plain", wrap_pyfunction!(data::copy_plain, module)?)?;
    private.set_item("SizeBase", size::base_class(module.py())?)?;
    private.set_item("overload_table", wrap_pyfunction!(functions::overload_table, module)?)?;
    private.set_item("override_default_type", wrap_pyfunction!(override_default_type, module)?)?;
    private.set_item("open_source", wrap_pyfunction!(stream::open_source, module)?)?;
    private.set_item("open_sink", wrap_pyfunction!(stream::open_sink, module)?)?;
    private.set_item("load", wrap_pyfunction!(codec::load, module)?)?;
    #[cfg(feature = "lua")]
    crate::lua::add_to(&private)?;
    module.dict().update(private.as_mapping())
}
