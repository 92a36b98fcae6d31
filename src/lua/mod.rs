//! LuaJIT as a host of the engine. This is only the raw binding: the `torch` package is written in Lua.
//!
//! It knows nothing of Python, and a state runs on any thread. A program that embeds one is an [`Embedder`].
//!
//! A Lua error unwinds, and must never pass a Rust frame that owns something. So Rust uses only raw accesses and
//! protected calls, returns its errors, and raises them last, in [`function::protect`].
#![allow(unsafe_code)]

mod state;

mod stack;

mod collector;
mod device;
mod open_files;
mod shared;

mod values;

pub mod function;

mod codec;
mod interrupt;

mod engine;

mod runtime;

pub use open_files::flush_open_files;
pub use runtime::{Unavailable, check_interrupt, running};
pub use stack::{Stack, handle_at};
pub use state::{Embedder, HostError, Slot, State};
pub use values::as_slot;
