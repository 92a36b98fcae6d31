//! The table itself, one file for each family. To add a function, write its kernel in `ops` and one entry here.

mod creation;
mod dense;
mod files;
mod image;
mod indexing;
mod layers;
mod linalg;
mod numpy;
mod pointwise;
mod random;
mod recurrent;
mod reductions;
mod solvers;
mod storages;
pub(super) mod tensors;

use super::entry::Entry;

#[rustfmt::skip]
pub(super) static ALL: &[&[Entry]] = &[
    tensors::TABLE, storages::TABLE, creation::TABLE, pointwise::TABLE, reductions::TABLE, indexing::TABLE,
    linalg::TABLE, random::TABLE, random::SEEDING, random::GENERATOR, files::TABLE, files::TYPED, layers::TABLE,
    dense::TABLE, recurrent::TABLE, solvers::TABLE, image::TABLE, image::CONVERSIONS,
];

/// Rows that Lua does not see.
pub(super) static PYTHON: &[&[Entry]] = &[numpy::REDUCTIONS, numpy::TABLE];
