//! NumPy's reductions: over any set of dimensions, which the result then lacks.

use super::statistics::{Spread, extreme_along, long_sum_along, mean_along};
use crate::element::{DType, Scalar};
use crate::error::{Result, wrapped_position};
use crate::ops::copy::{converted, reshaped};
use crate::ops::pointwise::arithmetic::{Binary, binary};
use crate::ops::pointwise::choose::{Category, categorise, choose, truth};
use crate::ops::{Dest, Term, order};
use crate::tensor::{Dims, Layout, View};

/// The dimensions of a tensor that are to be reduced.
pub struct Axes<'a> {
    x: &'a View,
    /// In rising order.
    reduced: Dims,
}

impl<'a> Axes<'a> {
    /// `None` means all. The empty tensor has one, like the array that NumPy sees.
    pub fn new(x: &'a View, named: Option<&[i64]>) -> Result<Self> {
        let count = x.ndim().max(1);
        let Some(named) = named else { return Ok(Self { x, reduced: (0..count).collect() }) };
        let mut reduced = named.iter().map(|&axis| wrapped_position("axis", axis, count)).collect::<Result<Dims>>()?;
        reduced.sort_unstable();
        ensure!(reduced.windows(2).all(|pair| pair[0] < pair[1]), Value, "an axis is repeated in {named:?}");
        Ok(Self { x, reduced })
    }

    pub fn are_all(&self) -> bool {
        self.reduced.len() >= self.x.ndim()
    }

    /// The tensor with the reduced dimensions as one, and where that is. A copy unless they lie together.
    fn merged(&self) -> Result<(View, usize)> {
        let Self { x, reduced } = self;
        if let [dim] = reduced[..] {
            return Ok(((*x).clone(), dim));
        }
        let mut order: Dims = (0..x.ndim()).filter(|dim| !reduced.contains(dim)).collect();
        let mut sizes: Dims = order.iter().map(|&dim| x.sizes()[dim]).collect();
        let dim = reduced.first().copied().unwrap_or(0);
        sizes.insert(dim, reduced.iter().map(|&dim| x.sizes()[dim]).product());
        order.insert_from_slice(dim, reduced);
        Ok((with_sizes(&x.with(x.permute(&order)), &sizes)?, dim))
    }

    /// Runs `along`, which reduces one dimension to size 1, over all these. With `keep` they stay, with size 1.
    pub fn reduce(&self, keep: bool, along: impl FnOnce(&View, usize) -> Result<View>) -> Result<View> {
        ensure!(self.x.count() > 0, Value, "the tensor is empty");
        let (merged, dim) = self.merged()?;
        let size_left = |(dim, &size)| if self.reduced.contains(&dim) { keep.then_some(1) } else { Some(size) };
        let sizes: Dims = self.x.sizes().iter().enumerate().filter_map(size_left).collect();
        with_sizes(&along(&merged, dim)?, if sizes.is_empty() { &[1] } else { &sizes })
    }
}

fn with_sizes(x: &View, sizes: &[usize]) -> Result<View> {
    if x.is_contiguous() { Ok(x.with(Layout::contiguous(sizes, x.offset())?)) } else { reshaped(Dest(None), x, sizes) }
}

fn by_number(op: Binary, x: View, number: f64) -> Result<View> {
    binary(Dest(Some(x.clone())), op, &Term::Tensor(x), &Term::Number(Scalar::Float(number)))
}

/// Whether any element along `dim` is not zero, or whether `all` are.
pub fn truth_along(x: &View, dim: usize, all: bool) -> Result<View> {
    let flags = if x.dtype() == DType::Byte { x.clone() } else { truth(Dest(None), x)? };
    let [decisive, _] = extreme_along(&flags, dim, !all)?;
    truth(Dest(None), &decisive)
}

/// The means of integers along `dim`, as Doubles.
pub fn integer_mean_along(x: &View, dim: usize) -> Result<View> {
    match x.dtype() {
        // Their sum could wrap.
        DType::Long => mean_along(Dest(None), &converted(x, DType::Double)?, dim),
        _ => by_number(Binary::Divide, converted(&long_sum_along(x, dim)?, DType::Double)?, x.sizes()[dim] as f64),
    }
}

/// The variance along `dim`, or its `root`, divided by the count less `ddof`.
pub fn spread_along(x: &View, dim: usize, ddof: f64, root: bool) -> Result<View> {
    let count = x.sizes()[dim] as f64;
    let correction = count / (count - ddof).max(0.0);
    let biased = Spread { biased: true, root }.along(Dest(None), x, dim)?;
    by_number(Binary::Multiply, biased, if root { correction.sqrt() } else { correction })
}

/// The mean of the two middle values along `dim`, or NaN where there is one.
pub fn median_along(x: &View, dim: usize) -> Result<View> {
    let len = x.sizes()[dim] as i64;
    let half_of = |k| order::kthvalue(x, k, dim).and_then(|[value, _]| by_number(Binary::Divide, value, 2.0));
    let (lower, upper) = (half_of((len + 1) / 2)?, half_of(len / 2 + 1)?);
    let middle = binary(Dest(None), Binary::Add, &Term::Tensor(lower), &Term::Tensor(upper))?;
    let [largest, _] = extreme_along(x, dim, true)?;
    let has_nan = categorise(Dest(None), &largest, Category::Nan)?;
    choose(Dest(None), x.dtype(), &has_nan, &Term::Tensor(largest), &Term::Tensor(middle))
}
