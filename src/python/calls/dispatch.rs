//! From CPython's fastcall convention to a row of the table, and back.

use crate::python::gil::attached;
use crate::python::values;
use crate::python::wrapper::{Answer, tensor_in, wrap_tensor};
use crate::registry::{Arguments, Function, Language, Style};
use crate::value::Value;
use pyo3::ffi::PyObject;
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use smallvec::SmallVec;
use std::mem::{ManuallyDrop, forget, replace};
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
    let mut blanks = ManuallyDrop::new([const { Value::Nil }; MOST_SIMPLE]);
    let positional = blanks.get_mut(..receiver.len() + given.len())?;
    for (nth, slot) in positional.iter_mut().enumerate() {
        let object = receiver.get(nth).unwrap_or_else(|| &given[nth - receiver.len()]);
        let mut put = |value| forget(replace(slot, value));
        if let Some(tensor) = tensor_in(object) {
            // SAFETY: this copy of the handle is never dropped, and its wrapper outlives it.
            put(unsafe { std::ptr::read(tensor) }.into());
        } else if object.is_exact_instance_of::<PyInt>() {
            put(values::small_int(object).ok()?.into());
        } else {
            put(object.cast_exact::<PyFloat>().ok()?.value().into());
        }
    }
    let arguments =
        Arguments { language: Language::Python, positional, keywords: &[], out: &[], is_method: !receiver.is_empty() };
    Some(guarded(
        py,
        function.name,
        #[inline(always)]
        || answer(py, function, &arguments),
    ))
}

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

/// `given` starts with a method's receiver, and ends with the values of the keywords that `names` lists.
#[inline(always)]
pub(super) fn dispatch<'py>(
    py: Python<'py>,
    function: &Function,
    is_method: bool,
    given: Objects<'_, 'py>,
    names: Objects<'_, 'py>,
) -> *mut PyObject {
    let (receiver, given) = given.split_at(usize::from(is_method && given.len() > names.len()));
    if names.is_empty()
        && let Some(result) = call_simply(py, function, receiver, given)
    {
        return result;
    }
    attached(|_| guarded(py, function.name, || call_generally(py, function, receiver, given, names)))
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
