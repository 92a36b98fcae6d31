//! Element-wise loops.

pub mod convert;
pub mod division;
pub mod elementary;
pub mod flags;
pub mod guarded;
mod halves;
