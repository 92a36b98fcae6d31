//! Matrix products over any strides: `out = alpha * a * b`, or `out += ...`.
//!
//! `split` cuts a product up for the pool, `route` picks a kernel for each piece, and the general route is `blocked`:
//! BLIS's loops and packing around the `microkernel`.
#![allow(unsafe_code)]

mod blocked;
mod dots;
pub mod indirect;
mod job;
pub mod microkernel;
mod narrow;
mod points;
mod prepacked;
mod route;
mod split;

pub use job::{matrix, work};
pub use prepacked::Prepacked;
pub use route::serial;
pub use split::parallel;
