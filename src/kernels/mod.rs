//! Loops over plain slices, written once and compiled for each instruction set.

pub mod convert;
pub mod division;
pub mod elementary;
pub mod flags;
pub mod fold;
pub mod gemm;
pub mod guarded;
mod halves;
pub mod lanes;
mod number;
pub mod powers;
mod radix;
mod rank;
pub mod reducer;
pub mod repeated;
pub mod root;
pub mod rows;
pub mod sort;
pub mod sum;
pub mod taps;
pub mod vectors;

pub use number::{Number, Real};
