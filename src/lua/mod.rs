//! LuaJIT inside the wheel. This is only the raw binding: the `torch` package is Lua, and `Runtime` is Python.
//!
//! A Lua error unwinds, and must never pass a Rust frame that owns something. So Rust uses only raw accesses and
//! protected calls, returns its errors, and raises them last, in [`stack::protect`].
#![allow(unsafe_code)]

mod codec;
mod device;
mod engine;
mod interrupt;
mod python;
mod stack;
mod state;
mod values;

use pyo3::prelude::*;
use pyo3::types::PyDict;

pub(crate) fn add_to(names: &Bound<'_, PyDict>) -> PyResult<()> {
    names.set_item("LuaState", names.py().get_type::<python::LuaState>())?;
    names.set_item("LuaReference", names.py().get_type::<python::LuaReference>())
}
