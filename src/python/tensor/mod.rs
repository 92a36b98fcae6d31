//! Python's syntax and protocols on tensors.

pub mod masks;
pub mod methods;
mod operators;
pub mod size;
pub mod subscript;
