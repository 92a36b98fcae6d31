//! How work runs: on which instructions, on which threads, and in what order over strided memory.
#![allow(unsafe_code)]

#[macro_use]
pub mod simd;

mod block;
mod driver;
mod gather;
pub mod host;
mod order;
mod plan;
mod pool;
mod runs;
#[cfg(target_arch = "x86_64")]
mod stream;
mod strided;
mod tasks;
mod track;
#[cfg(target_arch = "x86_64")]
mod transpose;

pub use block::copy_matrix;
pub use driver::{Operand, Scan, abreast, map_in_order};
pub use gather::copy;
pub use order::map;
pub use pool::{cores_in_use, set_threads, threads};
pub(crate) use runs::nimble;
pub use runs::{Kernel, Runs};
pub use strided::{block_starts, copy_long, take_strided};
pub use tasks::{collect, each, is_parallel, is_small, items_per_task, run};
