//! NumPy's names and keywords, which only Python has.

use super::reductions::{mean_along, prod_along, real, running_total, sum_along, widens};
use crate::context::default_type;
use crate::element::{DType, Scalar};
use crate::error::Result;
use crate::ops::copy::{converted, reshaped};
use crate::ops::index::mask::nonzero;
use crate::ops::pointwise::choose::{Category, Tolerance, categorise, choose};
use crate::ops::reduce::axes::{self, Axes};
use crate::ops::reduce::{norm, running, statistics as stats};
use crate::ops::shape::join;
use crate::ops::{Dest, Term, order};
use crate::registry::call::Call;
use crate::registry::entry::Style::{Function, Shared};
use crate::registry::entry::{Entry, entry};
use crate::tensor::{Dims, Tensor, View};
use crate::value::Value;

/// What a reduction leaves.
enum Reduced {
    /// No dimension is left.
    Number(Scalar),
    Tensor(View),
}

/// The arguments `x`, and from `axis` on, `axis, keepdims`.
fn reduce(c: &Call<'_>, axis: usize, along: impl FnOnce(&View, usize) -> Result<View>) -> Result<Reduced> {
    let (x, keep) = (c.view(0)?, c.flag(axis + 1));
    let axes = Axes::new(&x, c.optional(axis, Call::ints)?.as_deref())?;
    let out = axes.reduce(keep, along)?;
    Ok(if axes.are_all() && !keep && c.result(0).is_none() {
        Reduced::Number(out.get(0))
    } else {
        Reduced::Tensor(out)
    })
}

fn reduced(c: &Call<'_>, axis: usize, along: impl FnOnce(&View, usize) -> Result<View>) -> Result<Value> {
    match reduce(c, axis, along)? {
        Reduced::Number(number) => Ok(number.into()),
        Reduced::Tensor(out) => c.give(Ok(out)),
    }
}

/// For a reduction that also has a value for no elements.
fn total(c: &Call<'_>, of_nothing: i64, along: impl FnOnce(&View, usize) -> Result<View>) -> Result<Value> {
    let x = c.view(0)?;
    if x.count() == 0 && !c.flag(2) {
        Axes::new(&x, c.optional(1, Call::ints)?.as_deref())?;
        return Ok(if c.dtype.is_integer() { of_nothing.into() } else { (of_nothing as f64).into() });
    }
    reduced(c, 1, along)
}

fn extreme(c: &Call<'_>, largest: bool) -> Result<Value> {
    match reduce(c, 1, |x, dim| stats::extreme_along(x, dim, largest).map(|[values, _]| values))? {
        Reduced::Number(number) => Ok(number.into()),
        Reduced::Tensor(out) => c.give_alike(Ok(out)),
    }
}

fn place_of_extreme(c: &Call<'_>, largest: bool) -> Result<Value> {
    reduced(c, 1, |x, dim| stats::extreme_along(x, dim, largest).map(|[_, places]| places))
}

fn truth(c: &Call<'_>, all: bool) -> Result<Value> {
    if c.tensor(0).layout().count() == 0 && !c.flag(2) {
        return Ok(all.into());
    }
    match reduce(c, 1, |x, dim| axes::truth_along(x, dim, all))? {
        Reduced::Number(flag) => Ok((flag == Scalar::Int(1)).into()),
        Reduced::Tensor(out) => c.give_mask(Ok(out)),
    }
}

fn truth_along(c: &Call<'_>, all: bool) -> Result<Value> {
    let x = c.view(0)?;
    c.give_mask(axes::truth_along(&x, c.dim(1, &x)?, all))
}

/// PyTorch's: the values and their positions, or two numbers for a vector that keeps no dimension.
fn extreme_with_places(c: &Call<'_>, largest: bool) -> Result<Value> {
    let x = c.view(0)?;
    let dim = c.dim(1, &x)?;
    let found = stats::extreme_along(&x, dim, largest)?;
    match (c.flag(2), x.ndim()) {
        (true, _) => c.give_all(Ok(found)),
        (false, 1) if c.result(0).is_none() => Ok(Value::Tuple(found.iter().map(|only| only.get(0).into()).collect())),
        (false, _) => c.give_all(Ok(found.map(|kept| kept.with(kept.select(dim, 0))))),
    }
}

fn norm_over(c: &Call<'_>) -> Result<Value> {
    reduced(c, 2, |x, dim| norm::norm_along(Dest(None), &real(c, x)?, c.real(1), dim))
}

fn argsort(c: &Call<'_>) -> Result<Value> {
    let x = c.view(0)?;
    let [_, places] = if x.ndim() == 0 { order::nothing(c.dtype) } else { order::sort(&x, c.dim(1, &x)?, c.flag(2))? };
    c.give(Ok(places))
}

fn flatten(c: &Call<'_>) -> Result<Value> {
    let x = c.view(0)?;
    let (kept, merged) = x.sizes().split_at(c.optional(1, |c, nth| c.dim(nth, &x))?.unwrap_or(0));
    let last = if x.count() == 0 { 0 } else { merged.iter().product() };
    c.give_alike(reshaped(c.dest(), &x, &kept.iter().copied().chain([last]).collect::<Dims>()))
}

/// As with operators, a float beside integers gives Doubles. Two numbers give what `tensor` would make of them.
fn choose_between(c: &Call<'_>) -> Result<Value> {
    let is_tensor = |nth| matches!(c.get(nth), Value::Tensor(_));
    let has_float = [1, 2].into_iter().any(|nth| matches!(c.get(nth), Value::Number(Scalar::Float(_))));
    let dtype = match (is_tensor(1) || is_tensor(2) || c.result(0).is_some(), has_float) {
        (true, true) if widens(c) => DType::Double,
        (true, _) => c.dtype,
        (false, true) => Some(default_type()).filter(|dtype| !dtype.is_integer()).unwrap_or(DType::Double),
        (false, false) => DType::Long,
    };
    let term = |nth| match c.get(nth) {
        Value::Tensor(tensor) if tensor.dtype == dtype => tensor.view().map(Term::Tensor),
        Value::Tensor(tensor) => converted(&tensor.view()?, dtype).map(Term::Tensor),
        number => c.as_element(number, dtype).map(Term::Number),
    };
    let out = choose(c.dest(), dtype, &c.view(0)?, &term(1)?, &term(2)?);
    if dtype == DType::Byte { c.give_alike(out) } else { c.give(out) }
}

fn positions_where(c: &Call<'_>) -> Result<Value> {
    let x = c.view(0)?;
    let rows = nonzero(&x)?;
    let column = |dim| match rows.count() {
        0 => Ok(Tensor::empty(DType::Long).into()),
        _ => converted(&rows.with(rows.select(1, dim)), DType::Long).map(|column| Tensor::owning(column).into()),
    };
    (0..x.ndim().max(1)).map(column).collect::<Result<_>>().map(Value::Tuple)
}

fn allclose(c: &Call<'_>) -> Result<Value> {
    let other =
        if let Value::Tensor(other) = c.get(1) { Term::Tensor(other.view()?) } else { Term::Number(c.scalar(1)) };
    let tolerance = Tolerance { relative: c.real(2), absolute: c.real(3), nan_equals_nan: c.flag(4) };
    Ok(tolerance.admits_all(c.view(0)?, other)?.into())
}

/// `$run` reads NumPy's `axis, keepdims` and PyTorch's `dim, keepdim` alike.
macro_rules! by_axis {
    ($name:literal, $doc:literal, $run:expr) => {
        entry(
            Shared,
            $name,
            $doc,
            &[
                ("by keyword: x, axis:axes?, keepdims:flag=false -> tensor => Any", $run),
                ("by keyword: x, dim:axes, keepdim:flag -> tensor => Any", $run),
            ],
        )
    };
}

macro_rules! extreme {
    ($name:literal, $largest:literal) => {
        entry(
            Shared,
            $name,
            "With axis or keepdims it is NumPy's: the values alone. With keepdim it is PyTorch's.",
            &[
                ("by keyword: x, axis:axes?, keepdims:flag=false -> tensor => Any", |c| extreme(c, $largest)),
                ("by keyword: x, dim:position, keepdim:flag -> tensor, indices => Any", |c| {
                    extreme_with_places(c, $largest)
                }),
            ],
        )
    };
}

macro_rules! spread {
    ($name:literal, $root:literal) => {
        entry(
            Shared,
            $name,
            "With axis, keepdims or ddof it is NumPy's, which divides by n - ddof. With keepdim it is PyTorch's.",
            &[
                ("by keyword: x, axis:axes?, keepdims:flag=false, ddof:number=0 -> tensor => Any", |c| {
                    reduced(c, 1, |x, dim| axes::spread_along(&real(c, x)?, dim, c.real(3), $root))
                }),
                ("by keyword: x, dim:axes, keepdim:flag, unbiased:flag=true -> tensor => Any", |c| {
                    reduced(c, 1, |x, dim| axes::spread_along(&real(c, x)?, dim, c.flag(3).into(), $root))
                }),
            ],
        )
    };
}

macro_rules! truth {
    ($name:literal, $all:literal) => {
        entry(
            Shared,
            $name,
            "Along dim, or NumPy's axis, it gives a mask.",
            &[
                ("x, dim:position -> mask", |c| truth_along(c, $all)),
                ("by keyword: x, axis:axes?, keepdims:flag=false -> mask => Any", |c| truth(c, $all)),
                ("by keyword: x, dim:axes, keepdim:flag -> mask => Any", |c| truth(c, $all)),
            ],
        )
    };
}

macro_rules! running {
    ($name:literal, $run:path) => {
        entry(
            Shared,
            $name,
            "A new result over integers is a LongTensor.",
            &[("by keyword: x, axis:position -> tensor", |c| running_total(c, $run))],
        )
    };
}

pub static REDUCTIONS: &[Entry] = &[
    by_axis!("sum", "With axis or keepdims it is NumPy's. A new result over integers is a LongTensor.", |c| {
        total(c, 0, |x, dim| sum_along(c, Dest(None), x, dim))
    }),
    by_axis!("prod", "With axis or keepdims it is NumPy's. A new result over integers is a LongTensor.", |c| {
        total(c, 1, |x, dim| prod_along(c, Dest(None), x, dim))
    }),
    by_axis!("mean", "With axis or keepdims it is NumPy's. A new result over integers is a DoubleTensor.", |c| {
        reduced(c, 1, |x, dim| mean_along(c, Dest(None), x, dim))
    }),
    extreme!("max", true),
    extreme!("min", false),
    entry(
        Shared,
        "median",
        "With axis or keepdims it is NumPy's: the mean of the two middle values.",
        &[("by keyword: x, axis:axes?, keepdims:flag=false -> tensor => Any", |c| {
            ensure!(
                widens(c) || !c.dtype.is_integer(),
                Type,
                "a torch.{}Tensor cannot hold a median's fraction",
                c.dtype
            );
            reduced(c, 1, |x, dim| axes::median_along(&real(c, x)?, dim))
        })],
    ),
    spread!("var", false),
    spread!("std", true),
    entry(
        Shared,
        "norm",
        "With axis or keepdims, the result has NumPy's sizes.",
        &[
            ("by keyword: x, p:number=2, axis:axes?, keepdims:flag=false -> tensor => Any", norm_over),
            ("by keyword: x, p:number=2, dim:axes, keepdim:flag -> tensor => Any", norm_over),
        ],
    ),
    truth!("all", true),
    truth!("any", false),
    running!("cumsum", running::cumsum),
    running!("cumprod", running::cumprod),
];

macro_rules! place_of_extreme {
    ($name:literal, $largest:literal, $doc:literal) => {
        entry(
            Shared,
            $name,
            $doc,
            &[
                ("x, axis:int?, keepdims:flag=false -> indices => Any", |c| place_of_extreme(c, $largest)),
                ("by keyword: x, dim:int, keepdim:flag=false -> indices => Any", |c| place_of_extreme(c, $largest)),
            ],
        )
    };
}

macro_rules! category {
    ($name:literal, $category:ident, $doc:literal) => {
        entry(
            Shared,
            $name,
            $doc,
            &[("x -> mask", |c| c.give_mask(categorise(c.dest(), &c.view(0)?, Category::$category)))],
        )
    };
}

pub static TABLE: &[Entry] = &[
    place_of_extreme!(
        "argmax",
        true,
        "The first position of the largest element: in row-major order, or along axis, which goes."
    ),
    place_of_extreme!(
        "argmin",
        false,
        "The first position of the smallest element: in row-major order, or along axis, which goes."
    ),
    entry(
        Shared,
        "argsort",
        "The positions that sort gives.",
        &[
            ("x, dim:position=-1, descending:flag=false -> indices", argsort),
            ("by keyword: x, axis:position, descending:flag=false -> indices", argsort),
        ],
    ),
    entry(
        Shared,
        "flatten",
        "A copy as a vector, in row-major order. The dimensions before start_dim stay.",
        &[("x, start_dim:position? -> tensor", flatten)],
    ),
    entry(
        Shared,
        "squeeze",
        "NumPy's axis stands for dim.",
        &[("by keyword: x, axis:position -> tensor", |c| {
            c.give_view(c.tensor(0).derive(|layout| Ok(layout.squeeze(Some(c.dim(1, layout)?)))))
        })],
    ),
    entry(
        Shared,
        "cat",
        "NumPy's axis stands for dim.",
        &[("by keyword: tensors:tensors, axis:position -> tensor", |c| {
            ensure!(!c.list(0).is_empty(), Value, "it needs at least one tensor");
            c.give_alike(join::cat(c.dest(), c.dtype, &c.views(0)?, Some(c.position(1)?)))
        })],
    ),
    entry(
        Function,
        "stack",
        "NumPy's axis stands for dim.",
        &[("by keyword: tensors:tensors, axis:position -> tensor", |c| {
            c.give_alike(join::stack(c.dest(), &c.views(0)?, c.position(1)?))
        })],
    ),
    entry(
        Function,
        "where",
        "x where condition is not zero, elsewhere y; all three broadcast. Alone, a condition gives its positions along each dimension.",
        &[
            ("condition:any, x:term, y:term -> tensor", choose_between),
            ("condition:any => tuple[Tensor, ...]", positions_where),
        ],
    ),
    category!("isnan", Nan, "A mask of the NaNs."),
    category!("isinf", Infinite, "A mask of the infinities."),
    category!("isfinite", Finite, "A mask of the elements that are neither NaN nor infinite."),
    entry(
        Shared,
        "allclose",
        "Whether abs(x - other) <= atol + rtol * abs(other) everywhere. The two broadcast.",
        &[("x, other:term, rtol:number=0.00001, atol:number=0.00000001, equal_nan:flag=false => bool", allclose)],
    ),
];
