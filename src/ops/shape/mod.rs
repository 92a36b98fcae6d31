//! Tensors made from numbers or from other tensors.

pub mod create;
pub mod join;
