//! Where elements live: blocks from the allocator, buffers over any memory, and resizable storages.
#![allow(unsafe_code)]

mod array;
mod block;
mod buffer;
mod shared;
mod storage;

pub use array::{Array, Scatter, Slice};
pub use block::{empty_cache, live_bytes, probe};
pub use buffer::{Buffer, Export};
pub use shared::{Guard, Shared, in_place, lock};
pub use storage::Storage;
