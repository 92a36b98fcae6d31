//! Tensors: a [`Layout`] over a storage, the mutable [`Tensor`] that programs hold, and the [`View`] that kernels read.

mod handle;
mod key;
mod layout;
pub mod print;
mod reshape;
mod view;

pub use handle::{Parts, Tensor};
pub use key::{Key, clipped};
pub use layout::{Dims, Layout, MAX_DIMS, Shape, element_count};
pub use view::View;
