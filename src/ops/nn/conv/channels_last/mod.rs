//! Float convolutions of images, with the filters in the lanes and fewer multiplications than the definition has.
//!
//! A task copies a block's patch of the input to channels-last order, multiplies it by one panel of filters after another,
//! and stores each panel's sums in either layout. A transposed convolution is split into its phases, which are plain ones.
//! Where the kernel or its phases are small, Winograd's method replaces each tile's products by fewer.

mod blocks;
mod epilogue;
mod filter;
mod forward;
mod geometry;
mod image;
mod method;
mod output;
#[cfg(test)]
mod tests;
mod weight_gradient;
mod winograd;

pub use epilogue::{Activation, Epilogue};
pub use filter::Filter;
pub use forward::Convolution;
pub use geometry::Geometry;
pub use image::Image;
pub use method::{Method, Weights};
pub use output::Order;
pub use weight_gradient::add_weight_gradient;
