//! The table as docstrings, and as data for the stubs and the reference.

use crate::python::values;
use crate::registry::{self, Function, Style};
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub fn help(function: &Function) -> String {
    let in_place =
        "\n\nAs a method it works in place: the receiver is the result, and the first tensor unless that is given.";
    let note = if function.entry.style == Style::InPlace { in_place } else { "" };
    format!("{}\n\n{}{note}", function.signatures().collect::<Vec<_>>().join("\n"), function.doc)
}

/// The table as plain data: `{name, style, doc, overloads: [{text, parameters: [{name, kind, optional, default}], results, returns}]}`.
#[pyfunction]
pub fn overload_table(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyDict>>> {
    macro_rules! record {
        ($($key:ident: $value:expr),*) => {{
            let record = PyDict::new(py);
            $(record.set_item(stringify!($key), $value)?;)*
            Ok(record)
        }};
    }
    let parameter = |parameter: &registry::signature::Parameter| {
        let default = values::object(py, parameter.default.clone().unwrap_or_default())?;
        record!(name: parameter.name, kind: parameter.kind.name(), optional: parameter.default.is_some(), default: default)
    };
    let describe = |function: &Function| {
        let overloads = function.overloads.iter().map(|(signature, _)| {
            let parameters = signature.parameters.iter().map(parameter).collect::<PyResult<Vec<_>>>()?;
            let results: Vec<_> = signature.results.iter().map(|kind| kind.name()).collect();
            record!(text: signature.describe(function.name), parameters: parameters, results: results, returns: signature.returns)
        });
        let overloads = overloads.collect::<PyResult<Vec<_>>>()?;
        record!(name: function.name, style: format!("{:?}", function.entry.style), doc: &*function.doc, overloads: overloads)
    };
    registry::python_functions().iter().map(describe).collect()
}
