//! What the engine knows of the processor: its instruction set, and the sizes that suit it.

#[macro_use]
mod level;
pub mod tuning;

pub use level::*;
pub use tuning::{L1_BYTES, LINE, arch_for, l2_bytes};
