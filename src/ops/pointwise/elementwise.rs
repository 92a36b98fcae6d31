//! The typed face of the loop driver, shared by all element-wise functions.

use crate::element::{DType, Element, Scalar};
use crate::error::Result;
use crate::kernels::lanes::{combine, combine3, transform, update, update2};
use crate::kernels::pointwise::repeated::{
    BLOCK, LONG_RUN, SHORTEST_RUN, SHORTEST_UPDATED_RUN, map_rows, map_runs, update_runs,
};
use crate::ops::copy::plain;
use crate::strided::{self, Kernel, Operand, Runs, nimble};
use crate::tensor::{Layout, View};

/// An operand that may be a tensor or one number.
#[derive(Clone)]
pub enum Term {
    Tensor(View),
    Number(Scalar),
}

impl Term {
    #[inline]
    pub fn operand(&self, dtype: DType) -> Operand<'_> {
        match self {
            Self::Tensor(view) => Operand::View(view),
            Self::Number(value) => Operand::Constant(dtype, *value),
        }
    }

    #[inline]
    pub fn view(&self) -> Option<&View> {
        match self {
            Self::Tensor(view) => Some(view),
            Self::Number(_) => None,
        }
    }
}

#[inline]
pub fn same_count(x: &View, y: &View) -> Result<()> {
    ensure!(
        x.count() == y.count(),
        Value,
        "sizes {} and {} have different numbers of elements; named functions do not broadcast, so expand one first",
        x.shape(),
        y.shape()
    );
    Ok(())
}

/// The first tensor among the terms, which gives the result its shape.
#[inline]
pub fn leading<'a>(x: &'a Term, y: &'a Term) -> Result<&'a View> {
    match (x.view(), y.view()) {
        (Some(x), Some(y)) => same_count(x, y).map(|()| x),
        (x, y) => Ok(x.or(y).expect("one term is a tensor")),
    }
}

pub fn slices1<T: Element, U: Element>(
    out: &View,
    x: &View,
    cost: usize,
    kernel: impl Fn(&mut [U], &[T]) + Sync,
) -> Result<()> {
    strided::map(out, &[x.into()], &Kernel::new(cost, &|runs| runs.each(|_, out, [x]| kernel(out, x))))
}

pub fn slices2<T: Element, U: Element>(
    out: &View,
    inputs: [Operand<'_>; 2],
    cost: usize,
    kernel: impl Fn(&mut [U], &[T], &[T]) + Sync,
) -> Result<()> {
    strided::map(out, &inputs, &Kernel::new(cost, &|runs| runs.each(|_, out, [x, y]| kernel(out, x, y))))
}

/// Gives `kernel` runs of `x` with the one value that `y` has beside each, if those are long. Returns whether they were.
pub fn slices_by_value<T: Element, U: Element>(
    out: &View,
    [x, y]: [&View; 2],
    cost: usize,
    kernel: impl Fn(&mut [U], &[T], T) + Sync,
) -> Result<bool> {
    let is_expanded = out.count() >= LONG_RUN && repetition(&y.into()) > 0;
    let suits = is_expanded && out.is_contiguous() && x.is_contiguous() && !y.overlaps(out);
    let Some(Repeats { values, times: times @ LONG_RUN.., row: 1 }) = suits.then(|| Repeats::of(y)).flatten() else {
        return Ok(false);
    };
    let values = plain(&values)?;
    let by_value = |mut at: usize, mut out: &mut [U], [mut x]: [&[T]; 1]| {
        while !x.is_empty() {
            let len = x.len().min(times - at % times);
            let (out, x) = out.split_off_mut(..len).zip(x.split_off(..len)).expect("within both");
            kernel(out, x, values.elements()[at / times]);
            at += len;
        }
    };
    strided::map_in_order(out, &[x.into()], &Kernel::new(cost, &|runs| runs.each(by_value))).map(|()| true)
}

pub fn each1<T: Element>(out: &View, x: &View, cost: usize, f: impl Fn(T) -> T + Copy + Sync) -> Result<()> {
    if is_in_place(out, x.into()) {
        return strided::map(out, &[], &nimble!(cost, T, |out, []| out.iter_mut().for_each(|x| *x = f(*x))).updating());
    }
    strided::map(out, &[x.into()], &nimble!(cost, T, |out, [x]| transform(out, x, f)))
}

/// Whether `x` is `out` itself, so that a kernel can update it where it lies instead of reading a copy.
#[inline(always)]
fn is_in_place(out: &View, x: Operand<'_>) -> bool {
    matches!(x, Operand::View(x) if x.coincides(out))
}

/// Whether no other order would suit the output better than its own rows.
fn lies_in_rows(out: &View) -> bool {
    out.is_contiguous() || out.strides().last() == Some(&1)
}

/// Whether there are gaps between rows that only a nimble kernel takes where they lie.
#[inline(always)]
fn has_short_rows(view: &View) -> bool {
    !view.is_contiguous() && matches!(view.dims().next_back(), Some((..LONG_RUN, 1)))
}

/// So few elements are spread over a tile in less time than it takes to see how they repeat.
const FEW: usize = 64;

pub fn each2<T: Element>(
    out: &View,
    inputs: [Operand<'_>; 2],
    cost: usize,
    f: impl Fn(T, T) -> T + Copy + Sync,
) -> Result<()> {
    if let [Operand::View(x), Operand::Constant(_, value)] = inputs {
        let value = value.to();
        return each1(
            out,
            x,
            cost,
            #[inline(always)]
            move |x| f(x, value),
        );
    }
    if let [x, Operand::View(y)] = inputs
        && out.count() > FEW
        && repetition(&inputs[1]) > 0
        && by_repetition(out, x, y, cost, f)?
    {
        return Ok(());
    }
    if is_in_place(out, inputs[0]) {
        return strided::map(out, &inputs[1..], &nimble!(cost, T, |out, [y]| update(out, y, f)).updating());
    }
    strided::map(out, &inputs, &nimble!(cost, T, |out, [x, y]| combine(out, x, y, f)))
}

/// Takes what repeats from a register or from where it lies, instead of from a tile. Returns whether it could.
#[inline(never)]
fn by_repetition<T: Element>(
    out: &View,
    x: Operand<'_>,
    y: &View,
    cost: usize,
    f: impl Fn(T, T) -> T + Copy + Sync,
) -> Result<bool> {
    let in_place = is_in_place(out, x);
    let is_gapped = has_short_rows(out) || matches!(x, Operand::View(x) if has_short_rows(x));
    let from_x = |kernel: &(dyn Fn(&mut Runs) + Sync)| strided::map_in_order(out, &[x], &Kernel::new(cost, kernel));
    match Repeats::of(y).filter(|_| lies_in_rows(out) && !y.overlaps(out) && (in_place || !is_gapped)) {
        Some(Repeats { values, times, row: 1 }) if in_place && times >= SHORTEST_UPDATED_RUN => {
            let values = plain(&values)?;
            let kernel = |runs: &mut Runs| update_runs(runs, (values.elements(), times), f);
            strided::map_in_order(out, &[], &Kernel::new(cost, &kernel).nimble().updating())?;
        }
        // The optimiser takes a block of bytes apart.
        Some(Repeats { values, times, row: 1 })
            if !in_place && times >= if size_of::<T>() == 1 { LONG_RUN } else { SHORTEST_RUN } =>
        {
            let values = plain(&values)?;
            let values = (values.elements(), times);
            from_x(&|runs| runs.each(|first, out, [x]| map_runs(out, x, values, first, f)))?;
        }
        Some(Repeats { values, times, row }) if !in_place && values.is_plain() && suits_rows::<T>(row, &values) => {
            let rows = (values.elements::<T>(), row, times);
            from_x(&|runs| runs.each(|first, out, [x]| map_rows(out, x, rows, first, f)))?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Whether to pair each `row` of the `values` where it lies. One short row is better tiled once, and narrow elements would
/// fill little of a block.
fn suits_rows<T>(row: usize, values: &View) -> bool {
    const LONGEST_TILED_BYTES: usize = 512;
    let is_one_short = row == values.count() && row * size_of::<T>() < LONGEST_TILED_BYTES;
    row >= LONG_RUN || row >= BLOCK && size_of::<T>() >= 4 && !is_one_short
}

/// The last dimension along which an operand repeats, counted from 1, or else 0.
#[inline(always)]
fn repetition(operand: &Operand<'_>) -> usize {
    match operand {
        Operand::View(view) if view.is_contiguous() => 0,
        Operand::View(view) => view.strides().iter().rposition(|&stride| stride == 0).map_or(0, |dim| dim + 1),
        Operand::Constant(..) => usize::MAX,
    }
}

/// Whether [`each2`], which is faster if its second operand repeats, would gain from having them the other way round.
#[inline(always)]
pub fn first_repeats_more(out: &View, [x, y]: &[Operand<'_>; 2]) -> bool {
    out.count() > FEW && repetition(x) > repetition(y)
}

/// An operand such as an expanded column, row or bias: each `row` of the `values` in turn, `times` over.
struct Repeats {
    values: View,
    times: usize,
    row: usize,
}

impl Repeats {
    /// By the last of its dimensions that are expanded.
    fn of(x: &View) -> Option<Self> {
        let end = x.dims().rposition(|(size, stride)| size > 1 && stride == 0)? + 1;
        let start = x.dims().take(end).rposition(|(size, stride)| size > 1 && stride > 0).map_or(0, |dim| dim + 1);
        let values = x.with((start..end).rev().fold(Layout::clone(x), |values, dim| values.select(dim, 0)));
        Some(Self { values, times: x.sizes()[start..end].iter().product(), row: x.sizes()[end..].iter().product() })
    }
}

pub fn each3<T: Element>(
    out: &View,
    inputs: [Operand<'_>; 3],
    cost: usize,
    f: impl Fn(T, T, T) -> T + Copy + Sync,
) -> Result<()> {
    if is_in_place(out, inputs[0]) {
        return strided::map(out, &inputs[1..], &nimble!(cost, T, |out, [y, z]| update2(out, y, z, f)).updating());
    }
    strided::map(out, &inputs, &nimble!(cost, T, |out, [x, y, z]| combine3(out, x, y, z, f)))
}
