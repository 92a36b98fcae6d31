//! Reductions, running totals, histograms and order statistics.

use crate::element::DType;
use crate::error::Result;
use crate::ops::copy::converted;
use crate::ops::reduce::statistics::{self as stats, Spread};
use crate::ops::reduce::{axes, norm, running};
use crate::ops::{Dest, order};
use crate::registry::call::Call;
use crate::registry::entry::Style::{InPlace, Shared};
use crate::registry::entry::{Entry, entry};
use crate::registry::language::Language;
use crate::tensor::View;
use crate::value::Value;

fn along(c: &Call<'_>, reduce: impl FnOnce(Dest, &View, usize) -> Result<View>) -> Result<Value> {
    let x = c.view(0)?;
    c.give(reduce(c.dest(), &x, c.dim(1, &x)?))
}

/// Whether a total of integers goes in a new LongTensor, where Torch7 lets it wrap in the elements' type.
pub(super) fn widens(c: &Call<'_>) -> bool {
    c.language == Language::Python && c.dtype.is_integer() && c.result(0).is_none()
}

pub(super) fn running_total(c: &Call<'_>, run: fn(Dest, &View, usize) -> Result<View>) -> Result<Value> {
    along(c, |dest, x, dim| match widens(c) && c.dtype != DType::Long {
        true => run(dest, &converted(x, DType::Long)?, dim),
        false => run(dest, x, dim),
    })
}

/// Integers as Doubles, for a reduction that gives fractions. A result that the caller gave could not hold them.
pub(super) fn real(c: &Call<'_>, x: &View) -> Result<View> {
    if widens(c) { converted(x, DType::Double) } else { Ok(x.clone()) }
}

fn mean(c: &Call<'_>) -> Result<Value> {
    let x = c.view(0)?;
    // The sum of narrower integers is exact, and needs no copy.
    if widens(c) && c.dtype != DType::Long && x.count() > 0 {
        return Ok((stats::sum(&x)?.to::<f64>() / x.count() as f64).into());
    }
    Ok(stats::mean(&real(c, &x)?)?.into())
}

pub(super) fn sum_along(c: &Call<'_>, dest: Dest, x: &View, dim: usize) -> Result<View> {
    if widens(c) { stats::long_sum_along(x, dim) } else { stats::sum_along(dest, x, dim) }
}

pub(super) fn prod_along(c: &Call<'_>, dest: Dest, x: &View, dim: usize) -> Result<View> {
    if widens(c) { stats::long_prod_along(x, dim) } else { stats::prod_along(dest, x, dim) }
}

pub(super) fn mean_along(c: &Call<'_>, dest: Dest, x: &View, dim: usize) -> Result<View> {
    if widens(c) { axes::integer_mean_along(x, dim) } else { stats::mean_along(dest, x, dim) }
}

/// Values and indices along the dimension in argument `dim`.
fn picked(c: &Call<'_>, dim: usize, pick: impl FnOnce(&View, usize) -> Result<[View; 2]>) -> Result<Value> {
    let x = c.view(0)?;
    c.give_all(pick(&x, c.dim(dim, &x)?))
}

fn histogram(c: &Call<'_>, by_row: bool) -> Result<Value> {
    c.give(stats::histogram(&c.view(0)?, c.count(1)?, (c.real(2), c.real(3)), by_row))
}

macro_rules! extreme {
    ($names:literal, $largest:literal, $doc:literal) => {
        entry(
            Shared,
            $names,
            $doc,
            &[
                ("x => number", |c| Ok(stats::extreme(&c.view(0)?, $largest)?.into())),
                ("x, dim:position -> tensor, indices", |c| {
                    picked(c, 1, |x, dim| stats::extreme_along(x, dim, $largest))
                }),
            ],
        )
    };
}

macro_rules! spread {
    ($names:literal, $root:literal, $doc:literal) => {
        entry(
            Shared,
            $names,
            $doc,
            &[
                ("x, biased:flag=false => float", |c| {
                    Ok(Spread { biased: c.flag(1), root: $root }.whole(&real(c, &c.view(0)?)?)?.into())
                }),
                ("x, dim:position, biased:flag=false -> tensor", |c| {
                    along(c, |dest, x, dim| Spread { biased: c.flag(2), root: $root }.along(dest, &real(c, x)?, dim))
                }),
                ("x, unbiased:flag => float", |c| {
                    Ok(Spread { biased: !c.flag(1), root: $root }.whole(&real(c, &c.view(0)?)?)?.into())
                }),
                ("x, dim:position, unbiased:flag -> tensor", |c| {
                    along(c, |dest, x, dim| Spread { biased: !c.flag(2), root: $root }.along(dest, &real(c, x)?, dim))
                }),
            ],
        )
    };
}

pub static TABLE: &[Entry] = &[
    entry(
        Shared,
        "sum sumall",
        "The sum of all elements, or along dim.",
        &[
            ("x => number", |c| Ok(stats::sum(&c.view(0)?)?.into())),
            ("x, dim:position -> tensor", |c| along(c, |dest, x, dim| sum_along(c, dest, x, dim))),
        ],
    ),
    entry(
        Shared,
        "prod",
        "The product of all elements, or along dim.",
        &[
            ("x => number", |c| Ok(stats::prod(&c.view(0)?)?.into())),
            ("x, dim:position -> tensor", |c| along(c, |dest, x, dim| prod_along(c, dest, x, dim))),
        ],
    ),
    entry(
        Shared,
        "mean meanall",
        "The mean of all elements, or along dim.",
        &[
            ("x => float", mean),
            ("x, dim:position -> tensor", |c| along(c, |dest, x, dim| mean_along(c, dest, x, dim))),
        ],
    ),
    extreme!("max maxall", true, "The largest element; along dim, the values and their first positions."),
    extreme!("min minall", false, "The smallest element; along dim, the values and their first positions."),
    spread!("var varall", false, "The variance, divided by n - 1, or by n if biased."),
    spread!("std stdall", true, "The standard deviation, divided by n - 1, or by n if biased."),
    entry(
        Shared,
        "norm",
        "The p-norm of all elements, or along dim. For p = 0, the count of non-zeros.",
        &[
            ("x, p:number=2 => float", |c| Ok(norm::norm(&c.view(0)?, c.real(1))?.into())),
            ("x, p:number=2, dim:position -> tensor", |c| {
                let x = c.view(0)?;
                c.give(norm::norm_along(c.dest(), &x, c.real(1), c.dim(2, &x)?))
            }),
        ],
    ),
    entry(
        Shared,
        "dist",
        "The p-norm of x - other.",
        &[("x, other, p:number=2 => float", |c| Ok(norm::dist(&c.view(0)?, &c.view(1)?, c.real(2))?.into()))],
    ),
    entry(
        InPlace,
        "renorm",
        "Scales down each slice along dim whose p-norm exceeds maxnorm.",
        &[("x, p:number, dim:position, maxnorm:number -> tensor", |c| {
            let x = c.view(0)?;
            c.give(norm::renorm(c.dest(), &x, c.real(1), c.dim(2, &x)?, c.real(3)))
        })],
    ),
    entry(
        Shared,
        "dot",
        "The sum of the products of the elements.",
        &[("x, other => number", |c| Ok(stats::dot(&c.view(0)?, &c.view(1)?)?.into()))],
    ),
    entry(
        Shared,
        "trace",
        "The sum of a matrix's diagonal.",
        &[("x => number", |c| {
            let x = c.view(0)?;
            ensure!(x.ndim() == 2, Value, "it needs a matrix, not size {}", x.shape());
            Ok(stats::sum(&x.with(x.diagonal(0)?))?.into())
        })],
    ),
    entry(
        Shared,
        "equal",
        "Whether sizes and elements are the same.",
        &[("x, other => bool", |c| Ok(stats::equal(&c.view(0)?, &c.view(1)?)?.into()))],
    ),
    entry(
        Shared,
        "all",
        "Whether no element is zero.",
        &[("x => bool", |c| Ok((!stats::has(&c.view(0)?, true)?).into()))],
    ),
    entry(
        Shared,
        "any",
        "Whether some element is not zero.",
        &[("x => bool", |c| Ok(stats::has(&c.view(0)?, false)?.into()))],
    ),
    entry(
        Shared,
        "cumsum",
        "Running sums along dim.",
        &[("x, dim:position=0 -> tensor", |c| running_total(c, running::cumsum))],
    ),
    entry(
        Shared,
        "cumprod",
        "Running products along dim.",
        &[("x, dim:position=0 -> tensor", |c| running_total(c, running::cumprod))],
    ),
    entry(
        Shared,
        "histc",
        "Counts in equal bins from min to max, or over the data's range if those are equal.",
        &[("x, bins:count=100, min:number=0, max:number=0 -> tensor", |c| histogram(c, false))],
    ),
    entry(
        Shared,
        "bhistc",
        "histc of each row of a matrix.",
        &[("x, bins:count=100, min:number=0, max:number=0 -> tensor", |c| histogram(c, true))],
    ),
    entry(
        Shared,
        "sort",
        "A stable sort along dim, and where each value came from. NaN is the largest.",
        &[("x, dim:position=-1, descending:flag=false -> tensor, indices", |c| match c.tensor(0).layout().ndim() {
            0 if !c.has(1) => c.give_all(Ok(order::nothing(c.dtype))),
            _ => picked(c, 1, |x, dim| order::sort(x, dim, c.flag(2))),
        })],
    ),
    entry(
        Shared,
        "topk",
        "The k smallest or largest along dim, always in order, and their positions.",
        &[("x, k:int=1, dim:position=-1, largest:flag=false, sorted:flag=false -> tensor, indices", |c| {
            picked(c, 2, |x, dim| order::topk(x, c.int(1), dim, c.flag(3)))
        })],
    ),
    entry(
        Shared,
        "kthvalue",
        "The kth smallest along dim (1 is the smallest), and its position.",
        &[("x, k:int, dim:position=-1 -> tensor, indices", |c| {
            picked(c, 2, |x, dim| order::kthvalue(x, c.int(1), dim))
        })],
    ),
    entry(
        Shared,
        "median",
        "The lower middle value along dim, and its position.",
        &[("x, dim:position=-1 -> tensor, indices", |c| picked(c, 1, order::median))],
    ),
    entry(
        Shared,
        "mode",
        "The smallest of the most frequent values along dim, and a position of it.",
        &[("x, dim:position=-1 -> tensor, indices", |c| picked(c, 1, order::mode))],
    ),
];
