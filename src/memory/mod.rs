//! Where elements live: blocks from the allocator, buffers over any memory, and resizable storages.
#![allow(unsafe_code)]

mod array;
mod block;
mod buffer;
mod cells;
mod counted;
mod loans;
mod mutex;
mod named;
mod shared;
mod storage;

pub use array::{Array, Scatter, Slice};
pub use block::{empty_cache, live_bytes, probe};
pub use buffer::{Buffer, Export};
pub use counted::Counted;
pub use loans::borrowed_bytes;
pub use mutex::lock;
pub use shared::{Guard, Observer, Shared};
pub use storage::{Contents, Storage};
