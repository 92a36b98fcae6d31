//! The one loop over strided memory, and the copies that feed it.
#![allow(unsafe_code)]

mod block;
mod copy;
mod driver;
mod indexer;
mod plan;
mod row;
mod runs;
mod scan;
mod transpose;

pub use block::copy_matrix;
pub use copy::copy;
pub use driver::{elements_per_unit, map, map_in_order};
pub use row::{block_starts, take_strided};
pub(crate) use runs::inlined_kernel;
pub use runs::{Kernel, Operand, Runs};
pub use scan::Scan;
