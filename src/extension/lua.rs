//! Calls between Python and Lua. Lua runs without the GIL.
#![allow(unsafe_code, reason = "`c_function!`")]

use super::luat;
use crate::error::{Error, Result};
use crate::lua::function::c_function;
use crate::lua::{self, Embedder, HostError, Slot, Stack, State, Unavailable, as_slot};
use crate::python::attached;
use crate::python::errors::LuaError;
use crate::python::values::{self, Object, as_object};
use crate::value::{Foreign, Value};
use mlua_sys as ffi;
use pyo3::exceptions::{PyBaseException, PyException, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use std::any::Any;
use std::ffi::c_int;
use std::sync::Arc;

struct Interpreter;

impl Embedder for Interpreter {
    fn error_value(&self, error: HostError) -> std::result::Result<Value, HostError> {
        let error = error.downcast::<PyErr>()?;
        Ok(Value::Foreign(Arc::new(Object(attached(|py| error.into_value(py).into_any())))))
    }

    fn handle_signals(&self) -> Result<()> {
        Ok(attached(|py| py.check_signals())?)
    }

    /// `KeyboardInterrupt`, or the `SystemExit` of the program's own handler.
    fn is_interruption(&self, error: &Value) -> bool {
        python_object(error).is_some_and(|object| {
            attached(|py| {
                let object = object.bind(py);
                object.is_instance_of::<PyBaseException>() && !object.is_instance_of::<PyException>()
            })
        })
    }
}

fn python_object(value: &Value) -> Option<&Py<PyAny>> {
    if let Value::Foreign(foreign) = value { as_object(foreign) } else { None }
}

/// A state that cannot be entered is a `RuntimeError`.
fn from_state<T>(outcome: Result<T>) -> PyResult<T> {
    outcome.map_err(|error| match &*error {
        Error::Host(inner) if inner.is::<Unavailable>() => PyRuntimeError::new_err(inner.to_string()),
        _ => error.into(),
    })
}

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

/// The exception for the error on top of the stack.
fn exception(stack: Stack<'_>) -> Box<Error> {
    let error = stack.value(-1);
    attached(|py| match values::object(py, error) {
        Ok(object) if object.is_instance_of::<PyBaseException>() => PyErr::from_value(object),
        Ok(message) => LuaError::new_err(message.unbind()),
        Err(error) => error,
    })
    .into()
}

/// Objects that only Lua has classes for, such as those of `tds`, stay there like its tables.
fn values_from(stack: Stack<'_>, first: c_int) -> Vec<Value> {
    let value = |at| match stack.value(at) {
        Value::Foreign(foreign) if as_slot(&foreign).is_none() && as_object(&foreign).is_none() => {
            Value::Foreign(Arc::new(stack.hold(at)))
        }
        value => value,
    };
    (first..=stack.top()).map(value).collect()
}

fn with_object(stack: Stack<'_>, run: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<Value>) -> Result<c_int> {
    let held = stack.value(1);
    let Some(object) = python_object(&held) else { fail!(Type, "expected a Python object") };
    let results = stack.calling_out(|| attached(|py| run(object.bind(py))))?;
    stack.relieve_borrowed();
    stack.results(results)
}

fn call_object(stack: Stack<'_>) -> Result<c_int> {
    let arguments = values_from(stack, 2);
    with_object(stack, |function| {
        let result = function.call1(all_to_python(function.py(), stack.state, arguments)?)?;
        match result.cast_exact::<PyTuple>() {
            Ok(several) => several.iter().map(|one| to_lua(&one)).collect::<PyResult<_>>().map(Value::Tuple),
            Err(_) => to_lua(&result),
        }
    })
}

fn describe_object(stack: Stack<'_>) -> Result<c_int> {
    with_object(stack, |object| match object.is_instance_of::<PyBaseException>() {
        true => Ok(format!("{}: {}", values::type_name(object), object.str()?.to_string_lossy()).into()),
        false => to_lua(object.str()?.as_any()),
    })
}

#[pymethods]
impl LuaState {
    #[new]
    fn new() -> PyResult<Self> {
        let metamethods = [("__call", c_function!(call_object)), ("__tostring", c_function!(describe_object))];
        let state = State::new(Interpreter, &metamethods)?;
        state.enter(luat::install)?;
        Ok(Self(state))
    }

    /// Compiles a chunk.
    fn load<'py>(&self, source: &Bound<'py, PyAny>, chunkname: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (Value::Text(code), Value::Text(name)) = (to_lua(source)?, to_lua(chunkname)?) else {
            fail!(Type, "Lua source and its name must be str or bytes")
        };
        let compile =
            |stack: Stack<'_>| if stack.load(&code, &name)? { Ok(stack.value(-1)) } else { Err(exception(stack)) };
        to_python(source.py(), &self.0, from_state(self.0.enter(compile))?)
    }

    fn engine<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let table = self.0.enter(|stack| {
            stack.get_item(ffi::LUA_REGISTRYINDEX, self.0.anchors().engine);
            Ok(stack.value(-1))
        });
        to_python(py, &self.0, from_state(table)?)
    }

    /// Runs the finalizers and frees the state.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        from_state(py.detach(|| self.0.close()))
    }

    /// Whether it is open, with nothing running in it.
    fn is_idle(&self) -> bool {
        self.0.is_idle()
    }

    /// From any thread, makes whatever runs in the state fail, now and from now on.
    fn stop(&self) {
        self.0.stop();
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
            let first = stack.top() + 1;
            match stack.call_held(&self.slot, arguments)? {
                true => Ok(values_from(stack, first)),
                false => Err(exception(stack)),
            }
        };
        all_to_python(args.py(), &self.state, from_state(args.py().detach(|| self.state.enter(call)))?)
    }
}

/// For the end of the program: writes out what every state has left in its files, and gives the failures.
#[pyfunction]
fn flush_lua_files() -> Vec<String> {
    lua::flush_open_files(true).iter().map(Error::to_string).collect()
}

/// The name and text of each header of the LuaJIT that is built in.
#[pyfunction]
fn lua_headers() -> Vec<(&'static str, &'static str)> {
    macro_rules! headers {
        ($($name:literal),*) => { vec![$(($name, include_str!(concat!(env!("LUAJIT_HEADERS"), "/", $name)))),*] };
    }
    headers!["lauxlib.h", "lua.h", "luaconf.h", "luajit.h", "lualib.h"]
}

pub fn add_to(names: &Bound<'_, PyDict>) -> PyResult<()> {
    let py = names.py();
    names.set_item("LuaState", py.get_type::<LuaState>())?;
    names.set_item("LuaReference", py.get_type::<LuaReference>())?;
    names.set_item("lua_headers", wrap_pyfunction!(lua_headers, py)?)?;
    names.set_item("flush_lua_files", wrap_pyfunction!(flush_lua_files, py)?)
}
