//! Lua's objects as C's, and back: the table `engine.c`, and what luaT needs from Rust.
#![allow(unsafe_code, reason = "scripts and C modules pass addresses")]

use crate::capi::{self, Object, mirror_of};
use crate::context::default_generator;
use crate::error::Result;
use crate::lua::function::c_function;
use crate::lua::{self, Stack};
use crate::value::Value;
use mlua_sys as ffi;
use std::ffi::c_int;
use std::ptr::{from_ref, null, with_exposed_provenance_mut};

/// The struct of the tensor, storage or generator at an index, or null.
#[unsafe(export_name = "torch7rs_to_object")]
unsafe extern "C" fn to_object(raw: *mut ffi::lua_State, at: c_int) -> *const Object {
    // SAFETY: C passes the thread that it was called on.
    unsafe { lua::handle_at(raw, at, |value| mirror_of(value).map(from_ref)) }.flatten().unwrap_or(null())
}

#[unsafe(export_name = "torch7rs_running_lua")]
extern "C" fn running() -> *mut ffi::lua_State {
    lua::running()
}

/// Runs `change` on the struct of the first argument.
fn counting(stack: Stack<'_>, change: impl FnOnce(&Object)) -> Result<c_int> {
    let value = stack.passing(1);
    let Some(object) = mirror_of(&value) else {
        fail!(Type, "expected a tensor or a storage, not {}", value.type_name())
    };
    change(object);
    Ok(0)
}

/// The address of an object's struct, as a number. Nothing for any other value.
fn address(stack: Stack<'_>) -> Result<c_int> {
    let address = stack.handle(1, |value| mirror_of(value).map(|object| from_ref(object).expose_provenance()));
    address.flatten().map_or(Ok(0), |address| stack.results(address.into()))
}

/// The object whose struct is at an address.
fn at_address(stack: Stack<'_>) -> Result<c_int> {
    // SAFETY: the script vouches for the address, as it does with the FFI.
    let object = unsafe { with_exposed_provenance_mut::<Object>(stack.number(1) as usize).as_ref() };
    let value = object.map_or(Value::Nil, Object::value);
    stack.relieve_borrowed();
    stack.results(value)
}

fn retain(stack: Stack<'_>) -> Result<c_int> {
    counting(stack, |object| object.retain())
}

fn release(stack: Stack<'_>) -> Result<c_int> {
    // SAFETY: the userdata keeps the object alive.
    counting(stack, |object| unsafe { Object::release(object) })
}

/// From a storage that gives the type, a size and an address. The memory stays the script's.
fn storage_at(stack: Stack<'_>) -> Result<c_int> {
    let Value::Storage(like) = stack.passing(1) else { fail!(Type, "expected a storage") };
    let (len, start) = (stack.number(2) as isize as usize, with_exposed_provenance_mut(stack.number(3) as usize));
    // SAFETY: the script vouches for the address, as it does with the FFI.
    stack.results(unsafe { capi::borrowed(like.dtype, start, len, ()) }?.into())
}

pub fn install(stack: Stack<'_>) -> Result<()> {
    stack.get_item(ffi::LUA_REGISTRYINDEX, stack.state.anchors().engine);
    stack.push_table(0, 0);
    stack.set_functions(&[
        ("address", c_function!(address)),
        ("at_address", c_function!(at_address)),
        ("retain", c_function!(retain)),
        ("release", c_function!(release)),
        ("storage_at", c_function!(storage_at)),
        ("default_generator", c_function!(|stack| stack.results(Value::Generator(default_generator())))),
    ]);
    stack.set_field("c");
    Ok(())
}
