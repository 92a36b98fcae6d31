//! A compiled model: steps for inputs of one size, whose images stay channels-last from one step to the next.

mod affine;
mod convolution;
mod images;
mod pooling;
mod schedule;
mod step;

pub use affine::{Nonlinearity, Terms};
pub use convolution::{Convolve, Margin, Weights};
pub use pooling::Pool;
pub use schedule::Plan;
pub use step::Step;
