//! Calls between Python and Lua. Lua runs without the GIL.

use super::stack::{Stack, c_function};
use super::state::{Slot, State};
use super::values::as_slot;
use crate::error::{Error, Result};
use crate::python::errors::LuaError;
use crate::python::values::{self, as_object};
use crate::value::{Foreign, Value};
use mlua_sys as ffi;
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::any::Any;
use std::ffi::{CString, c_int};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

#[pyclass(frozen, module = "torch7rs._engine")]
pub struct LuaState(Arc<State>);

/// A Lua value that has no Python form.
#[pyclass(frozen, weakref, module = "torch7rs._engine")]
pub struct LuaReference {
    slot: Arc<Slot>,
    state: Arc<State>,
}

fn to_lua(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    if let Ok(reference) = object.cast::<LuaReference>() {
        return Ok(Value::Foreign(reference.get().slot.clone()));
    }
    Ok(values::plain(object)?.unwrap_or_else(|| values::foreign(object)))
}

fn to_python<'py>(py: Python<'py>, state: &State, value: Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Foreign(foreign) if as_slot(&foreign).is_some() => {
            let Some(state) = state.this.upgrade() else { fail!(Value, "this Lua runtime is closing") };
            let slot = (foreign as Arc<dyn Any + Send + Sync>).downcast().expect("checked");
            Bound::new(py, LuaReference { slot, state }).map(Bound::into_any)
        }
        other => values::object(py, other),
    }
}

fn all_to_python<'py>(py: Python<'py>, state: &State, values: Vec<Value>) -> PyResult<Bound<'py, PyTuple>> {
    PyTuple::new(py, values.into_iter().map(|value| to_python(py, state, value)).collect::<PyResult<Vec<_>>>()?)
}

/// The message handler: adds Lua's traceback to anything but a Python exception.
fn with_traceback(stack: Stack<'_>) -> Result<c_int> {
    if stack.handle(1, |value| matches!(value, Value::Foreign(_))) == Some(true) {
        return Ok(1);
    }
    if stack.push_metatable(1) != 0 && stack.kind(1) != ffi::LUA_TSTRING {
        stack.push_text(b"__tostring");
        stack.get(-2);
        stack.push_copy(1);
        stack.protected_call(1, 1, 0);
    } else {
        stack.push_copy(1);
    }
    let message = match stack.kind(-1) {
        ffi::LUA_TSTRING | ffi::LUA_TNUMBER => stack.text(-1, |text| String::from_utf8_lossy(text).into_owned()),
        _ => format!("(error object is a {} value)", stack.kind_name(1)),
    };
    // SAFETY: this only reads the call stack, and pushes one string.
    unsafe { ffi::luaL_traceback(stack.raw(), stack.raw(), std::ptr::null(), 1) };
    stack.results(stack.text(-1, |traceback| format!("{message}\n{}", String::from_utf8_lossy(traceback))).into())
}

/// The exception for the error on top of the stack.
fn exception(stack: Stack<'_>) -> Box<Error> {
    let error = stack.value(-1);
    crate::python::attached(|py| match values::object(py, error) {
        Ok(object) if object.is_instance_of::<PyBaseException>() => PyErr::from_value(object),
        Ok(message) => LuaError::new_err(message.unbind()),
        Err(error) => error,
    })
    .into()
}

impl Stack<'_> {
    /// Runs Python code, which may call back into Lua on this coroutine.
    pub fn calling_python<R>(self, run: impl FnOnce() -> R) -> R {
        let outer = self.state.calling.swap(self.raw(), Relaxed);
        let outcome = run();
        self.state.calling.store(outer, Relaxed);
        outcome
    }

    fn values_from(self, first: c_int) -> Vec<Value> {
        (first..=self.top()).map(|at| self.value(at)).collect()
    }
}

fn with_object(stack: Stack<'_>, run: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<Value>) -> Result<c_int> {
    let held = stack.value(1);
    let Some(object) = (if let Value::Foreign(foreign) = &held { as_object(foreign) } else { None }) else {
        fail!(Type, "expected a Python object")
    };
    stack.results(stack.calling_python(|| crate::python::attached(|py| run(object.bind(py))))?)
}

pub fn call_object(stack: Stack<'_>) -> Result<c_int> {
    let arguments = stack.values_from(2);
    with_object(stack, |function| {
        let result = function.call1(all_to_python(function.py(), stack.state, arguments)?)?;
        match result.cast_exact::<PyTuple>() {
            Ok(several) => several.iter().map(|one| to_lua(&one)).collect::<PyResult<_>>().map(Value::Tuple),
            Err(_) => to_lua(&result),
        }
    })
}

pub fn describe_object(stack: Stack<'_>) -> Result<c_int> {
    with_object(stack, |object| match object.is_instance_of::<PyBaseException>() {
        true => Ok(format!("{}: {}", values::type_name(object), object.str()?.to_string_lossy()).into()),
        false => to_lua(object.str()?.as_any()),
    })
}

#[pymethods]
impl LuaState {
    #[new]
    fn new() -> PyResult<Self> {
        let state = State::new()?;
        state.enter(super::engine::install)?;
        Ok(Self(state))
    }

    /// Compiles a chunk.
    fn load<'py>(&self, source: &Bound<'py, PyAny>, chunkname: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (Value::Text(code), Value::Text(name)) = (to_lua(source)?, to_lua(chunkname)?) else {
            fail!(Type, "Lua source and its name must be str or bytes")
        };
        let name = CString::new(&*name)?;
        let chunk = self.0.enter(|stack| {
            // SAFETY: the slice and the name outlive the call, which reports errors instead of raising.
            let status = unsafe { ffi::luaL_loadbuffer(stack.raw(), code.as_ptr().cast(), code.len(), name.as_ptr()) };
            if status == 0 { Ok(stack.value(-1)) } else { Err(exception(stack)) }
        });
        to_python(source.py(), &self.0, chunk?)
    }

    fn engine<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let table = self.0.enter(|stack| {
            stack.get_item(ffi::LUA_REGISTRYINDEX, self.0.anchors().engine);
            Ok(stack.value(-1))
        });
        to_python(py, &self.0, table?)
    }

    /// Runs the finalizers and frees the state.
    fn close(&self) -> PyResult<()> {
        Ok(self.0.close()?)
    }
}

#[pymethods]
impl LuaReference {
    #[getter]
    fn kind(&self) -> &'static str {
        self.slot.kind
    }

    #[getter]
    fn identity(&self) -> usize {
        self.slot.identity()
    }

    #[pyo3(signature = (*args))]
    fn call<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyTuple>> {
        let arguments = args.iter().map(|arg| to_lua(&arg)).collect::<PyResult<Vec<_>>>()?;
        let call = |stack: Stack<'_>| {
            let (handler, count) = (stack.top() + 1, arguments.len());
            stack.reserve(count)?;
            stack.push_function(c_function!(with_traceback), 0);
            stack.push_held(&self.slot)?;
            arguments.into_iter().try_for_each(|argument| stack.push(argument))?;
            let status = stack.protected_call(count as c_int, ffi::LUA_MULTRET, handler);
            stack.reserve(0)?;
            if status == 0 { Ok(stack.values_from(handler + 1)) } else { Err(exception(stack)) }
        };
        all_to_python(args.py(), &self.state, args.py().detach(|| self.state.enter(call))?)
    }
}
