//! The thread pool, and splitting work across it.
#![allow(unsafe_code)]

pub mod host;
mod pool;
mod tasks;

pub use pool::{cores_in_use, set_threads, threads};
pub use tasks::{collect, each, is_parallel, is_small, items_per_task, run};
