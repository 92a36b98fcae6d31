//! Sorting and selection.

mod radix;
mod rank;
pub mod sort;
