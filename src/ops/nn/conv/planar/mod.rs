//! Convolutions with a row's pixels in the lanes, for any type, any groups and one to three dimensions.

mod band;
mod forward;
mod input_gradient;
mod weight_gradient;

pub use forward::forward;
pub use input_gradient::input_gradient;
pub use weight_gradient::weight_gradient;
