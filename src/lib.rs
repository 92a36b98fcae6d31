//! The engine of torch7rs. Each module uses only those above it; `docs/architecture.md` gives the reasons.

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
