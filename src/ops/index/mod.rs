//! Reading and writing by positions, masks and subscripts.

pub mod mask;
pub mod positions;
pub mod subscript;
