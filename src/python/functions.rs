//! The registry as Python functions and methods, in the fastcall convention.

use super::classes::{PyFile, PyGenerator};
use super::storage::PyStorage;
use super::tensor::PyTensor;
use super::values;
use crate::registry::{self, Arguments, Function, Language, Style};
use crate::value::Value;
use pyo3::ffi::{self, PyObject};
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};
use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The keyword arguments of a call, with `out` apart.
#[derive(Default)]
pub struct Keywords {
    named: Vec<(String, Value)>,
    out: Vec<Value>,
}

impl Keywords {
    pub fn add(&mut self, name: &Bound<'_, PyAny>, given: &Bound<'_, PyAny>) -> PyResult<()> {
        match name.extract()? {
            "dtype" => self.named.push(("dtype".into(), values::dtype(given)?)),
            "out" => match values::argument(given)? {
                Value::Nil => {}
                Value::List(results) => self.out = results,
                result => self.out.push(result),
            },
            name => self.named.push((name.into(), values::argument(given)?)),
        }
        Ok(())
    }

    #[inline]
    pub fn call(&self, function: &Function, positional: &[Value], is_method: bool) -> PyResult<Value> {
        Ok(function.call(&Arguments {
            language: Language::Python,
            positional,
            keywords: &self.named,
            out: &self.out,
            is_method,
        })?)
    }
}

#[inline(always)]
fn read_argument(given: &Bound<'_, PyAny>, argument: &mut Value) -> PyResult<()> {
    match given.cast::<PyTensor>() {
        // Nil has nothing to drop.
        Ok(tensor) => std::mem::forget(std::mem::replace(argument, tensor.get().0.clone().into())),
        Err(_) => *argument = values::argument(given)?,
    }
    Ok(())
}

/// # Safety
/// The arguments must be those that CPython gave a `METH_FASTCALL | METH_KEYWORDS` function; `receiver` is null for a function.
unsafe fn dispatch(
    nth: usize,
    receiver: *mut PyObject,
    args: *const *mut PyObject,
    count: isize,
    names: *mut PyObject,
) -> *mut PyObject {
    let run = |py: Python<'_>| {
        // SAFETY: CPython keeps the receiver, the names and `count + len(names)` arguments alive during the call.
        let borrow = |object| unsafe { Borrowed::from_ptr(py, object) };
        // SAFETY: as above; `at` stays below that number.
        let given = |at: isize| borrow(unsafe { *args.offset(at) });
        let call = || {
            let first = -isize::from(!receiver.is_null());
            let mut positional = Value::blanks((count - first) as usize);
            let mut keywords = Keywords::default();
            for (argument, at) in positional.iter_mut().zip(first..) {
                let object = if at < 0 { borrow(receiver) } else { given(at) };
                read_argument(&object, argument)?;
            }
            if !names.is_null() {
                for (name, at) in borrow(names).cast::<PyTuple>()?.iter().zip(count..) {
                    keywords.add(&name, &given(at))?;
                }
            }
            values::object(py, keywords.call(&registry::functions()[nth], &positional, !receiver.is_null())?)
        };
        guarded(py, registry::functions()[nth].name, call)
    };
    super::attached(run)
}

/// Turns a result, an error or a panic into what CPython expects of a C function.
#[inline(always)]
pub fn guarded<'py>(py: Python<'py>, name: &str, call: impl FnOnce() -> PyResult<Bound<'py, PyAny>>) -> *mut PyObject {
    let finish = |outcome: PyResult<Bound<'py, PyAny>>| {
        outcome.map_or_else(|error| (error.restore(py), std::ptr::null_mut()).1, Bound::into_ptr)
    };
    catch_unwind(AssertUnwindSafe(|| finish(call())))
        .unwrap_or_else(|_| finish(Err(PanicException::new_err(format!("a bug in torch7rs: {name} panicked")))))
}

type Entry = ffi::PyCFunctionFastWithKeywords;

/// CPython gives a C function no context, so each row of the table has an entry point that knows its number.
unsafe extern "C" fn entry<const HIGH: usize, const LOW: usize>(
    owner: *mut PyObject,
    args: *const *mut PyObject,
    count: isize,
    names: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython is the caller. A function's owner is its module, and a method's is the receiver.
    unsafe {
        dispatch(
            HIGH * 20 + LOW,
            if ffi::Py_TYPE(owner) == &raw mut ffi::PyModule_Type { std::ptr::null_mut() } else { owner },
            args,
            count,
            names,
        )
    }
}

macro_rules! entries {
    ($($high:literal)*) => { [$(entries!($high: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19)),*] };
    ($high:literal: $($low:literal)*) => { [$(entry::<$high, $low> as Entry),*] };
}

static ENTRIES: [[Entry; 20]; 16] = entries!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

pub fn help(function: &Function) -> String {
    let in_place =
        "\n\nAs a method it works in place: the receiver is the result, and the first tensor unless that is given.";
    let note = if function.entry.style == Style::InPlace { in_place } else { "" };
    format!("{}\n\n{}{note}", function.signatures().collect::<Vec<_>>().join("\n"), function.entry.doc)
}

pub(super) fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    let (layers, package) = (PyModule::new(py, "torch7rs._engine.nn")?, "torch7rs".into_pyobject(py)?);
    module.setattr("nn", &layers)?;
    assert!(registry::functions().len() <= ENTRIES.as_flattened().len(), "the table has outgrown its entry points");
    for (function, &entry) in registry::functions().iter().zip(ENTRIES.as_flattened()) {
        // Never freed, as CPython requires.
        let definition = Box::into_raw(Box::new(ffi::PyMethodDef {
            ml_name: CString::new(function.name)?.into_raw(),
            ml_meth: ffi::PyMethodDefPointer { PyCFunctionFastWithKeywords: entry },
            ml_flags: ffi::METH_FASTCALL | ffi::METH_KEYWORDS,
            ml_doc: CString::new(help(function))?.into_raw(),
        }));
        let add_function = |to: &Bound<'_, PyModule>, home: &Bound<'_, PyAny>| {
            // SAFETY: the definition is valid for ever, and the call returns a new reference or sets an error.
            to.add(function.name, unsafe {
                Bound::from_owned_ptr_or_err(py, ffi::PyCFunction_NewEx(definition, to.as_ptr(), home.as_ptr()))
            }?)
        };
        let add_method = |to: Bound<'_, PyType>| {
            // SAFETY: as above.
            to.setattr(function.name, unsafe {
                Bound::from_owned_ptr_or_err(py, ffi::PyDescr_NewMethod(to.as_type_ptr(), definition))
            }?)
        };
        match function.entry.style {
            Style::Shared | Style::InPlace => add_function(module, &package).and(add_method(py.get_type::<PyTensor>())),
            Style::Function => add_function(module, &package),
            Style::Layer => add_function(&layers, layers.name()?.as_any()),
            Style::Method => add_method(py.get_type::<PyTensor>()),
            Style::StorageMethod => add_method(py.get_type::<PyStorage>()),
            Style::FileMethod => add_method(py.get_type::<PyFile>()),
            Style::GeneratorMethod => add_method(py.get_type::<PyGenerator>()),
            Style::Constructor => module.getattr(function.name)?.setattr("__doc__", help(function)),
        }?;
    }
    Ok(())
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
        record!(name: function.name, style: format!("{:?}", function.entry.style), doc: function.entry.doc, overloads: overloads)
    };
    registry::functions().iter().map(describe).collect()
}
