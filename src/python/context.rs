//! The engine's contexts, for the Python code that works for a Lua state or a worker.

use crate::context::Context;
use crate::registry::tensor_type_named;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

/// A default generator, a default type and a number of threads.
#[pyclass(name = "Context", frozen, module = "torch7rs._engine")]
pub struct PyContext(Context);

#[pymethods]
impl PyContext {
    /// For a worker: one that shares nothing with the process's.
    #[staticmethod]
    fn separate() -> PyResult<Self> {
        Ok(Self(Context::separate()?))
    }

    /// For a Lua state: the calling thread's generator and threads, with a default type of its own.
    #[staticmethod]
    fn with_default_type(name: &str) -> PyResult<Self> {
        Ok(Self(Context::current().with_default_type(tensor_type_named(name)?)))
    }

    /// Calls a function with this as the thread's context.
    #[pyo3(signature = (function, /, *args, **kwargs))]
    fn run<'py>(
        &self,
        function: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let _entered = self.0.enter();
        function.call(args, kwargs)
    }
}
