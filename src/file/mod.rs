//! Torch7's `File`: typed values in binary or text, over a disk file, memory, a pipe or a host's stream.

mod channel;
pub mod device;
mod numbers;
mod state;

pub use device::Access;
pub use state::{Encoding, File, Kind, State};
