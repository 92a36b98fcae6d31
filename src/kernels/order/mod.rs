//! Sorting and selection.

pub mod digits;
mod radix;
mod rank;
pub mod sort;
