//! The thread pool, and splitting work across it.
#![allow(unsafe_code)]

pub mod host;
mod interrupt;
mod pool;
mod tasks;
mod threads;

pub use interrupt::poll;
pub use tasks::{abandonable, collect, each, in_order, is_parallel, is_small, items_per_task, run};
pub use threads::{Threads, cores_in_use, set_threads, threads};
