//! The engine of torch7rs. Each module uses only those above it; `docs/architecture.md` gives the reasons.

#[cfg(not(target_pointer_width = "64"))]
compile_error!("torch7rs needs a 64-bit platform");

#[macro_use]
pub mod error;
#[macro_use]
pub mod element;

pub mod memory;

pub mod tensor;

#[macro_use]
pub mod exec;

pub mod kernels;

pub mod random;

pub mod ops;

pub mod file;

pub mod value;

pub mod registry;

#[cfg(feature = "python")]
mod python;

#[cfg(feature = "lua")]
mod lua;
