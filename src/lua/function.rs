//! Rust functions that Lua can call.

use super::stack::Stack;
pub use super::stack::{CFunction, Count};
use crate::error::Result;
use mlua_sys as ffi;
use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

/// The stack of a C function that [`Stack::push_function`] made.
///
/// # Safety
/// `raw` must be the argument that Lua gave that function.
#[inline]
pub unsafe fn of_call<'a>(raw: *mut ffi::lua_State) -> Stack<'a> {
    // SAFETY: the first upvalue is the state, which outlives its Lua.
    unsafe { Stack::new(raw, &*ffi::lua_touserdata(raw, ffi::lua_upvalueindex(1)).cast()) }
}

/// Runs the body of a C function, and raises its error or panic once nothing is left to drop.
#[inline]
pub fn protect(stack: Stack<'_>, body: impl FnOnce(Stack<'_>) -> Result<c_int>) -> Count {
    let holds = stack.state.holds.load(Relaxed);
    let results = catch_unwind(AssertUnwindSafe(|| body(stack)))
        .unwrap_or_else(|_| Err(error!(Value, "a bug in torch7rs: the engine panicked")))
        .map_err(|error| stack.push_error(*error));
    // What the call held must not outlive it, or a script's `collectgarbage` would not finalize it.
    if stack.state.holds.load(Relaxed) != holds {
        stack.free_released();
    }
    if let Ok(results) = results {
        return results as u32 as Count;
    }
    // SAFETY: the error is on the stack, and no frame between here and Lua owns anything.
    unsafe { ffi::lua_error(stack.raw()) }
}

/// A C function from a body that takes a [`Stack`] and returns its number of results.
macro_rules! c_function {
    ($body:expr) => {{
        unsafe extern "C-unwind" fn call(raw: *mut mlua_sys::lua_State) -> $crate::lua::function::Count {
            // SAFETY: Lua is the caller, and `push_function` the only way that this gets to it.
            $crate::lua::function::protect(unsafe { $crate::lua::function::of_call(raw) }, $body)
        }
        call as $crate::lua::function::CFunction
    }};
}
pub(crate) use c_function;
