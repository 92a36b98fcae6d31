//! The order in which an element-wise loop visits its operands, where all positions are treated alike.

use super::driver::{MAX_OPERANDS, Operand, map_in_order};
use super::runs::Kernel;
use crate::error::Result;
use crate::tensor::{Layout, MAX_DIMS, View};
use smallvec::SmallVec;

/// Fewer elements are over sooner than their views are rearranged.
const FEWEST_REORDERED: usize = 256;
/// A transposed input with longer rows is taken a band of columns at a time, so that its panels stay in the cache.
const WIDEST_BAND: usize = 1024;

/// [`map_in_order`] in the order that suits the operands.
#[inline]
pub fn map(output: &View, inputs: &[Operand<'_>], kernel: &Kernel<'_>) -> Result<()> {
    if output.count() < FEWEST_REORDERED
        || output.is_contiguous() && inputs.iter().filter_map(Operand::view).all(|view| view.is_contiguous())
    {
        return map_in_order(output, inputs, kernel);
    }
    in_best_order(output, inputs, &|output, inputs| {
        in_bands(output, inputs, &|output, inputs| map_in_order(output, inputs, kernel))
    })
}

type Loop<'a> = dyn Fn(&View, &[Operand<'_>]) -> Result<()> + 'a;

/// Operands of other shapes pair up only row by row, and what overlaps itself is written in order.
fn may_rearrange(output: &View, inputs: &[Operand<'_>]) -> bool {
    inputs.iter().filter_map(Operand::view).all(|view| view.sizes() == output.sizes()) && !output.overlaps_itself()
}

fn rearranged(
    output: &View,
    inputs: &[Operand<'_>],
    change: &dyn Fn(&View) -> Result<Layout>,
    run: &Loop<'_>,
) -> Result<()> {
    let changed = |view: &View| change(view).map(|layout| view.with(layout));
    let views: SmallVec<[_; MAX_OPERANDS]> =
        inputs.iter().map(|input| input.view().map(changed).transpose()).collect::<Result<_>>()?;
    let inputs: SmallVec<[_; MAX_OPERANDS]> =
        inputs.iter().zip(&views).map(|(&input, view)| view.as_ref().map_or(input, Operand::View)).collect();
    run(&changed(output)?, &inputs)
}

/// Gives `run` the operands in the output's own order: turning inputs costs a fraction of turning the output.
#[inline(never)]
pub(super) fn in_best_order(output: &View, inputs: &[Operand<'_>], run: &Loop<'_>) -> Result<()> {
    let order = (!output.is_contiguous() && output.count() >= FEWEST_REORDERED).then(|| output.memory_order());
    match order.filter(|order| !order.is_sorted() && may_rearrange(output, inputs)) {
        Some(order) => rearranged(output, inputs, &|view| Ok(view.permute(&order)), run),
        None => run(output, inputs),
    }
}

/// Gives `run` equal bands of columns and then the few that are left, if an input is transposed and wide.
fn in_bands(output: &View, inputs: &[Operand<'_>], run: &Loop<'_>) -> Result<()> {
    let views = || inputs.iter().filter_map(Operand::view);
    let is_wide = |view: &View| match (view.sizes(), view.strides()) {
        (&[.., rows, columns], &[.., 1, across]) => rows > 1 && across > 1 && columns > WIDEST_BAND,
        _ => false,
    };
    // The second call would read what the first has written.
    let is_apart = |view: &View| !view.overlaps(output) || view.coincides(output);
    if !(views().any(is_wide) && views().all(is_apart) && may_rearrange(output, inputs) && output.ndim() < MAX_DIMS) {
        return run(output, inputs);
    }
    let last = output.ndim() - 1;
    let columns = output.sizes()[last];
    let band = columns / columns.div_ceil(WIDEST_BAND);
    rearranged(output, inputs, &|view| Ok(view.unfold(last, band, band)?.transpose(last - 1, last)), run)?;
    match columns % band {
        0 => Ok(()),
        left => rearranged(output, inputs, &|view| Ok(view.slice(last, columns - left, left, 1)), run),
    }
}
