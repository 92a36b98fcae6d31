//! What the class `File` adds to the table's methods.

use super::classes::PyFile;
use super::codec;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

#[pymethods]
impl PyFile {
    /// Reads one saved value. Objects that this file has already given come back as the same objects.
    #[pyo3(name = "readObject")]
    fn read_object<'py>(file: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        codec::read_object(file)
    }

    /// Saves one value. An object that this file has already been given is written as a reference.
    #[pyo3(name = "writeObject")]
    fn write_object(file: &Bound<'_, Self>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        codec::write_object(file, value)
    }

    fn __enter__(file: Bound<'_, Self>) -> Bound<'_, Self> {
        file
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        let is_open = self.0.state()?.is_open();
        Ok(if is_open { self.0.close() } else { Ok(()) }?)
    }

    fn __repr__(&self) -> PyResult<String> {
        Ok(format!("<torch.{}, {}>", self.0.kind.class(), if self.0.state()?.is_open() { "open" } else { "closed" }))
    }
}
