//! The one loop over strided memory, and the copies that feed it.
#![allow(unsafe_code)]

mod block;
mod driver;
mod gather;
mod order;
mod plan;
mod row;
mod runs;
#[cfg(target_arch = "x86_64")]
mod stream;
mod track;
#[cfg(target_arch = "x86_64")]
mod transpose;

pub use block::copy_matrix;
pub use driver::{Operand, Scan, abreast, map_in_order};
pub use gather::copy;
pub use order::map;
pub use row::{block_starts, copy_long, take_strided};
pub(crate) use runs::nimble;
pub use runs::{Kernel, Runs};
