//! Reading the arguments of the functions behind `tds` and `threads`.

use crate::error::Result;
use crate::lua::shared::as_shared;
use crate::lua::stack::Stack;
use crate::value::Value;
use mlua_sys as ffi;
use std::ffi::c_int;

/// Binds `$name` to the body of the shared object at `$at`, or fails.
macro_rules! let_body {
    ($variant:ident($name:ident): $class:literal = $stack:ident[$at:expr]) => {
        let value = $stack.passing($at);
        let Some($crate::lua::shared::Body::$variant($name)) =
            $crate::lua::shared::as_shared(&value).map(|object| &object.body)
        else {
            fail!(Type, "expected a {}, not {}", $class, value.type_name())
        };
    };
}
pub(super) use let_body;

/// A value that means the same in every state.
pub fn shareable(stack: Stack<'_>, at: c_int) -> Result<Value> {
    let value = stack.value(at);
    let is_local = matches!(value, Value::Foreign(_) | Value::File(_)) && as_shared(&value).is_none();
    ensure!(!is_local, Type, "a {} cannot be stored outside Lua's heap", value.type_name());
    Ok(value)
}

/// A number from `least` up, without its fraction.
pub fn at_least(stack: Stack<'_>, at: c_int, least: usize, what: &str) -> Result<usize> {
    ensure!(stack.kind(at) == ffi::LUA_TNUMBER, Type, "{what} must be a number, not {}", stack.kind_name(at));
    let number = stack.number(at);
    ensure!(number >= least as f64, Value, "{what} must be at least {least}, not {number}");
    Ok(number as usize)
}
