//! Tensor functions. Each checks its [`View`](crate::tensor::View)s before it writes anything, and returns its result;
//! the registry then hands that to the caller's result tensor.

pub mod arithmetic;
pub mod compare;
pub mod conv;
pub mod copy;
pub mod create;
mod dest;
mod division;
mod elementwise;
pub mod functions;
pub mod index;
pub mod join;
pub mod linalg;
pub mod mask;
pub mod nn;
pub mod norm;
pub mod operators;
pub mod order;
mod power;
pub mod product;
pub mod reduce;
pub mod running;
pub mod sample;
pub mod statistics;
pub mod stft;
pub mod subscript;

pub use dest::Dest;
pub use elementwise::Term;
