//! Loops over plain slices, written once and compiled for each instruction set.

pub mod lanes;
mod number;
pub mod order;
pub mod pointwise;
pub mod reduce;
mod register;
pub mod vectors;

pub use number::{Number, Real};
