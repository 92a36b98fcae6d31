//! Index tensors and masks.

use crate::error::Result;
use crate::ops::index::mask;
use crate::ops::index::positions::{self, Positions};
use crate::registry::call::Call;
use crate::registry::entry::Style::{Method, Shared};
use crate::registry::entry::{Entry, entry};
use crate::tensor::View;
use crate::value::Value;

/// The arguments `x, dim, index`.
#[inline(always)]
fn indexed<P>(c: &Call<'_>, check: impl FnOnce(View, &View, usize) -> Result<P>) -> Result<(View, usize, P)> {
    let x = c.view(0)?;
    let dim = c.dim(1, &x)?;
    let positions = check(c.indices(2)?, &x, dim)?;
    Ok((x, dim, positions))
}

fn assign(c: &Call<'_>) -> Result<Value> {
    let (x, dim, positions) = indexed(c, Positions::listed)?;
    c.done(positions::assign(&x, dim, &positions, &c.term(3)?))
}

pub static TABLE: &[Entry] = &[
    entry(
        Shared,
        "index",
        "A copy of the slices along dim that index lists.",
        &[("x, dim:position, index:indices -> tensor", |c| {
            let (x, dim, positions) = indexed(c, Positions::listed)?;
            c.give_alike(positions::select(c.dest(), &x, dim, &positions))
        })],
    ),
    entry(
        Method,
        "indexCopy",
        "Copies the slices of source to the positions that index lists.",
        &[("x, dim:position, index:indices, source => self", assign)],
    ),
    entry(
        Method,
        "indexFill",
        "Fills the slices that index lists.",
        &[("x, dim:position, index:indices, value:element => self", assign)],
    ),
    entry(
        Method,
        "indexAdd",
        "Adds the slices of source at the positions that index lists.",
        &[("x, dim:position, index:indices, source => self", |c| {
            let (x, dim, positions) = indexed(c, Positions::listed)?;
            c.done(positions::add(&x, dim, &positions, &c.view(3)?))
        })],
    ),
    entry(
        Shared,
        "gather",
        "For each element of index, the element of x at that position along dim.",
        &[("x, dim:position, index:indices -> tensor", |c| {
            let (x, dim, index) = indexed(c, |index, _, _| Ok(index))?;
            c.give_alike(positions::gather(c.dest(), &x, dim, &index))
        })],
    ),
    entry(
        Shared,
        "scatter",
        "Writes src into x, at the position along dim that each element of index gives.",
        &[("x, dim:position, index:indices, src:term => self", |c| {
            let (x, dim, positions) = indexed(c, Positions::shaped)?;
            c.done(positions::scatter(&x, dim, &positions, &c.term(3)?))
        })],
    ),
    entry(
        Shared,
        "maskedSelect",
        "A vector of the elements where mask is 1.",
        &[("x, mask:mask -> tensor", |c| c.give_alike(mask::select(&c.view(0)?, &c.view(1)?)))],
    ),
    entry(
        Method,
        "maskedFill",
        "Sets the elements where mask is 1.",
        &[("x, mask:mask, value:element => self", |c| c.done(mask::fill(&c.view(0)?, &c.view(1)?, c.element(2)?)))],
    ),
    entry(
        Method,
        "maskedCopy",
        "Sets the elements where mask is 1 to the first ones of source.",
        &[("x, mask:mask, source => self", |c| c.done(mask::assign(&c.view(0)?, &c.view(1)?, &c.view(2)?)))],
    ),
    entry(
        Shared,
        "nonzero",
        "One row of subscripts for each element that is not zero.",
        &[("x -> indices", |c| c.give(mask::nonzero(&c.view(0)?)))],
    ),
];
