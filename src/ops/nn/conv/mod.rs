//! Convolution (in the layers' sense: no flip), its transpose, and its gradient for the weights.

pub mod channels_last;
mod passes;
mod planar;
mod problem;

pub use passes::{add_weight_gradient, by_definition, forward, input_gradient, planar_pass};
pub use problem::{Problem, Route};
