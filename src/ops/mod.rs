//! Tensor functions. Each checks its [`View`](crate::tensor::View)s before it writes anything, and returns its result;
//! the registry then hands that to the caller's result tensor.

pub mod copy;
mod dest;
pub mod image;
pub mod index;
pub mod linalg;
pub mod nn;
pub mod order;
pub mod pointwise;
pub mod reduce;
pub mod sample;
pub mod shape;
pub mod signal;
mod term;

pub use dest::Dest;
pub use term::Term;
