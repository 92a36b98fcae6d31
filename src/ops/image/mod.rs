//! The `image` package. A picture is `height x width` or `planes x height x width`, with levels from 0 to 255 in bytes
//! and from 0 to 1 otherwise. Positions count from 0.

pub mod colour;
pub mod display;
pub mod draw;
pub mod filter;
pub mod formats;
mod picture;
pub mod place;
pub mod samples;
pub mod scale;
pub mod warp;

pub use picture::Extent;
