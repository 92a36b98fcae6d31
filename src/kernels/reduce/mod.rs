//! Folds of slices and of rows.

pub mod fold;
pub mod powers;
pub mod reducer;
pub mod rows;
