//! Element-wise functions and operators.

pub mod arithmetic;
mod binary;
pub mod choose;
pub mod compare;
mod division;
pub mod elementwise;
pub mod functions;
pub mod operators;
mod power;
