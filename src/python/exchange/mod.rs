//! Elements to and from Python's lists and other libraries' arrays.

pub mod buffer;
pub mod data;
pub mod dlpack;
