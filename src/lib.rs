//! The engine of torch7rs. Each module uses only those above it; `docs/internals/architecture.md` gives the reasons.

#[cfg(not(target_pointer_width = "64"))]
compile_error!("torch7rs needs a 64-bit platform");

#[macro_use]
pub mod error;
#[macro_use]
pub mod element;

#[macro_use]
pub mod cpu;

pub mod memory;

pub mod tensor;

pub mod parallel;

pub mod strided;

pub mod kernels;

pub mod gemm;

pub mod random;

pub mod context;

pub mod ops;

pub mod plan;

pub mod file;

pub mod value;

pub mod codec;

pub mod registry;

#[cfg(feature = "python")]
mod python;

#[cfg(feature = "luajit")]
pub mod lua;

#[cfg(feature = "capi")]
pub mod capi;

#[cfg(feature = "python")]
mod extension;
