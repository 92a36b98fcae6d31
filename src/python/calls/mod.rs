//! The registry as Python functions and methods.

mod callables;
mod description;
mod dispatch;

pub use description::overload_table;
pub use dispatch::{Keywords, guarded};

use super::classes::{PyFile, PyGenerator, PyStorage, PyTensor};
use crate::registry::{self, Style};
use pyo3::prelude::*;
use pyo3::types::PyType;

pub(super) fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    let (layers, package) = (PyModule::new(py, "torch7rs._engine.nn")?, "torch7rs".into_pyobject(py)?);
    module.setattr("nn", &layers)?;
    let image = PyModule::new(py, "torch7rs._engine.image")?;
    module.setattr("image", &image)?;
    for row in registry::python_functions() {
        let add_function =
            |to: &Bound<'_, PyModule>, home: &Bound<'_, PyAny>| to.add(row.name, callables::function(row, home)?);
        let add_method = |to: Bound<'_, PyType>| to.setattr(row.name, callables::method(row, &to)?);
        match row.entry.style {
            Style::Shared | Style::InPlace => add_function(module, &package).and(add_method(py.get_type::<PyTensor>())),
            Style::Function => add_function(module, &package),
            Style::Layer => add_function(&layers, layers.name()?.as_any()),
            Style::Image => add_function(&image, image.name()?.as_any()),
            Style::Method => add_method(py.get_type::<PyTensor>()),
            Style::StorageMethod => add_method(py.get_type::<PyStorage>()),
            Style::FileMethod => add_method(py.get_type::<PyFile>()),
            Style::GeneratorMethod => add_method(py.get_type::<PyGenerator>()),
            Style::Constructor => module.getattr(row.name)?.setattr("__doc__", description::help(row)),
        }?;
    }
    Ok(())
}
