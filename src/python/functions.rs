//! The registry as Python functions and methods, in the fastcall convention.

use super::classes::{PyFile, PyGenerator};
use super::operators::Answer;
use super::storage::PyStorage;
use super::tensor::PyTensor;
use super::values;
use super::wrapper::{tensor_in, wrap_tensor};
use crate::registry::{self, Arguments, Function, Language, Style};
use crate::value::Value;
use pyo3::ffi::{self, PyObject};
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyTuple, PyType};
use smallvec::SmallVec;
use std::ffi::CString;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

type Objects<'a, 'py> = &'a [Bound<'py, PyAny>];

/// The keyword arguments of a call, with `out` apart.
#[derive(Default)]
pub struct Keywords<'a> {
    named: SmallVec<[(&'a str, Value); 3]>,
    out: Value,
}

impl<'a> Keywords<'a> {
    pub fn add(&mut self, name: &'a Bound<'_, PyAny>, given: &Bound<'_, PyAny>) -> PyResult<()> {
        match name.extract()? {
            "dtype" => self.named.push(("dtype", values::dtype(given)?)),
            "out" => values::read_argument(given, &mut self.out)?,
            name => self.named.push((name, values::argument(given)?)),
        }
        Ok(())
    }

    /// `first` is a method's receiver, or a constructor's type.
    #[inline(never)]
    pub fn call<'py>(
        &self,
        py: Python<'py>,
        function: &Function,
        first: Option<Value>,
        given: Objects<'_, 'py>,
    ) -> Answer<'py> {
        let skipped = usize::from(first.is_some());
        let mut positional = Value::blanks(skipped + given.len());
        if let Some(first) = first {
            positional[0] = first;
        }
        for (argument, object) in positional[skipped..].iter_mut().zip(given) {
            values::read_argument(object, argument)?;
        }
        let out = match &self.out {
            Value::Nil => &[],
            Value::List(results) => &results[..],
            result => std::slice::from_ref(result),
        };
        let is_method = skipped > 0 && function.entry.style != Style::Constructor;
        answer(
            py,
            function,
            &Arguments { language: Language::Python, positional: &positional, keywords: &self.named, out, is_method },
        )
    }
}

#[inline(always)]
fn answer<'py>(py: Python<'py>, function: &Function, arguments: &Arguments<'_>) -> Answer<'py> {
    let object = function.call_then(
        arguments,
        #[inline(always)]
        |outcome| match outcome {
            Ok(Value::Tensor(tensor)) => wrap_tensor(py, tensor),
            other => values::object(py, other?),
        },
    );
    object.unwrap_or_else(|| Err(function.mismatch(arguments).into()))
}

/// The most arguments, with the receiver, that [`call_simply`] takes.
const MOST_SIMPLE: usize = 6;

/// Most calls pass only a few tensors and numbers. CPython holds those for the whole call, so nothing need be counted
/// or dropped. `None` for any other call.
#[inline(always)]
fn call_simply<'py>(
    py: Python<'py>,
    function: &Function,
    receiver: Objects<'_, 'py>,
    given: Objects<'_, 'py>,
) -> Option<*mut PyObject> {
    let mut room = [const { MaybeUninit::<Value>::uninit() }; MOST_SIMPLE];
    let slots = room.get_mut(..receiver.len() + given.len())?;
    for (nth, slot) in slots.iter_mut().enumerate() {
        let object = receiver.get(nth).unwrap_or_else(|| &given[nth - receiver.len()]);
        if let Some(tensor) = tensor_in(object) {
            // SAFETY: this copy of the handle is never dropped, and its wrapper outlives it.
            slot.write(unsafe { std::ptr::read(tensor) }.into());
        } else if object.is_exact_instance_of::<PyInt>() {
            slot.write(values::small_int(object).ok()?.into());
        } else {
            slot.write(object.cast_exact::<PyFloat>().ok()?.value().into());
        }
    }
    // SAFETY: each slot has just been written.
    let positional = unsafe { std::slice::from_raw_parts(slots.as_ptr().cast(), slots.len()) };
    let arguments =
        Arguments { language: Language::Python, positional, keywords: &[], out: &[], is_method: !receiver.is_empty() };
    Some(guarded(
        py,
        function.name,
        #[inline(always)]
        || answer(py, function, &arguments),
    ))
}

/// `given` ends with the values of the keywords that `names` lists.
#[inline(never)]
fn call_generally<'py>(
    py: Python<'py>,
    function: &Function,
    receiver: Objects<'_, 'py>,
    given: Objects<'_, 'py>,
    names: Objects<'_, 'py>,
) -> Answer<'py> {
    let (given, named) = given.split_at(given.len() - names.len());
    let mut keywords = Keywords::default();
    names.iter().zip(named).try_for_each(|(name, value)| keywords.add(name, value))?;
    keywords.call(py, function, receiver.first().map(values::argument).transpose()?, given)
}

/// # Safety
/// The arguments must be those that CPython gave a `METH_FASTCALL | METH_KEYWORDS` function; `receiver` is null for a function.
#[inline(never)]
unsafe fn dispatch(
    nth: usize,
    receiver: *mut PyObject,
    args: *const *mut PyObject,
    count: isize,
    names: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and keeps the receiver, the tuple of names and `count + len(names)` arguments alive
    // during the call. A `Bound` is a transparent pointer. Without arguments, `args` may be null.
    let (py, receiver, names, given) = unsafe {
        let py = Python::assume_attached();
        let names = Borrowed::from_ptr_or_opt(py, names).map(|names| names.cast_unchecked::<PyTuple>());
        let len = count as usize + names.map_or(0, |names| names.len());
        let given: Objects<'_, '_> = if len == 0 { &[] } else { std::slice::from_raw_parts(args.cast(), len) };
        (py, Borrowed::from_ptr_or_opt(py, receiver), names, given)
    };
    let (function, receiver) = (&registry::functions()[nth], receiver.as_deref().map_or(&[][..], std::slice::from_ref));
    if names.is_none()
        && let Some(result) = call_simply(py, function, receiver, given)
    {
        return result;
    }
    let names = names.as_ref().map_or(&[][..], |names| names.as_slice());
    super::attached(|_| guarded(py, function.name, || call_generally(py, function, receiver, given, names)))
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
