//! The order in which an element-wise loop visits a permuted output.

use super::driver::{Kernel, MAX_OPERANDS, Operand, map_in_order};
use super::plan::TILE;
use crate::error::Result;
use crate::tensor::{Dims, View};
use smallvec::SmallVec;

/// [`map_in_order`] for a kernel that treats all positions alike, so that a permuted output can be walked as it lies.
#[inline]
pub fn map(output: &View, inputs: &[Operand<'_>], cost: usize, kernel: &Kernel<'_>) -> Result<()> {
    if output.is_contiguous() {
        return map_in_order(output, inputs, cost, kernel);
    }
    in_best_order(output, inputs, &|output, inputs| map_in_order(output, inputs, cost, kernel))
}

type Loop<'a> = dyn Fn(&View, &[Operand<'_>]) -> Result<()> + 'a;

/// The output's own order, if it is another: turning inputs costs a fraction of turning the output. Operands of other
/// shapes pair up only row by row.
fn better_order(output: &View, inputs: &[Operand<'_>]) -> Option<Dims> {
    let order = output.memory_order();
    let is_alike = inputs.iter().filter_map(Operand::view).all(|view| view.sizes() == output.sizes());
    (!order.is_sorted() && is_alike && !output.overlaps_itself()).then_some(order)
}

/// Gives `run` the same operands, permuted alike if that makes it faster.
#[inline(never)]
pub fn in_best_order(output: &View, inputs: &[Operand<'_>], run: &Loop<'_>) -> Result<()> {
    let is_long = output.count() >= TILE / 4;
    let Some(order) = is_long.then(|| better_order(output, inputs)).flatten() else { return run(output, inputs) };
    let permuted = |view: &View| view.with(view.permute(&order));
    let views: SmallVec<[_; MAX_OPERANDS]> = inputs.iter().map(|input| input.view().map(permuted)).collect();
    let inputs: SmallVec<[_; MAX_OPERANDS]> =
        inputs.iter().zip(&views).map(|(&input, view)| view.as_ref().map_or(input, Operand::View)).collect();
    run(&permuted(output), &inputs)
}
