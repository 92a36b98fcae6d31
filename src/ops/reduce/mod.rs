//! Reductions, over a whole tensor or along one dimension.

pub mod axes;
mod driver;
mod lanes;
pub mod norm;
pub mod running;
pub mod statistics;

pub use driver::any;
