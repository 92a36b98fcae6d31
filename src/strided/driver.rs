//! The one loop over strided memory. It hands kernels [`Runs`] of the operands themselves where that is possible, and
//! otherwise of copies in small tiles. It is not generic over the operation, which keeps the build short.
//!
//! Operands need equal element counts, not equal shapes; each is walked in its own row-major order.

use super::indexer::Indexer;
use super::plan::{Plan, repeat};
use super::runs::{Kernel, MAX_OPERANDS, Operand, Runs, StridedPtr, check_counts};
use crate::cpu::tuning::{FEWEST_REORDERED, MEMORY_BOUND_COST, TILE, UNPLANNED};
use crate::error::Result;
use crate::parallel::{each, is_small, items_per_task};
use crate::tensor::View;
use smallvec::SmallVec;
use std::mem::MaybeUninit;

/// How many elements count as one in a loop's work. Narrow ones that lie in runs take the time of their bytes.
#[inline]
pub fn elements_per_unit(operands: &[Operand<'_>]) -> usize {
    let in_a_float = |view: &View| if view.is_plain() { 4 >> view.dtype().width().min(4).ilog2() } else { 1 };
    operands.iter().filter_map(Operand::view).map(in_a_float).min().unwrap_or(4)
}

/// [`map_in_order`] for a kernel that treats all positions alike. A permuted output is walked in the order of its memory,
/// since transposing inputs costs a fraction of transposing the output.
#[inline]
pub fn map(output: &View, inputs: &[Operand<'_>], kernel: &Kernel<'_>) -> Result<()> {
    if output.is_contiguous() || output.count() < FEWEST_REORDERED {
        return map_in_order(output, inputs, kernel);
    }
    map_in_memory_order(output, inputs, kernel)
}

#[inline(never)]
fn map_in_memory_order(output: &View, inputs: &[Operand<'_>], kernel: &Kernel<'_>) -> Result<()> {
    let order = output.memory_order();
    // Operands of other shapes pair up only row by row, and what overlaps itself is written in order.
    let has_one_shape = inputs.iter().filter_map(Operand::view).all(|view| view.sizes() == output.sizes());
    if order.is_sorted() || !has_one_shape || output.overlaps_itself() {
        return map_in_order(output, inputs, kernel);
    }
    let permuted = |view: &View| view.with(view.permute(&order));
    let views: SmallVec<[_; MAX_OPERANDS]> = inputs.iter().map(|input| input.view().map(permuted)).collect();
    let inputs: SmallVec<[_; MAX_OPERANDS]> =
        inputs.iter().zip(&views).map(|(&input, view)| view.as_ref().map_or(input, Operand::View)).collect();
    map_in_order(&permuted(output), &inputs, kernel)
}

/// Fills `output` from `inputs`, which may overlap it in any way.
///
/// An output that overlaps itself is written one element at a time, so `bias.expand(..).add(x)` accumulates as it
/// does in Torch7.
#[inline(never)]
pub fn map_in_order(output: &View, inputs: &[Operand<'_>], kernel: &Kernel<'_>) -> Result<()> {
    let count = output.count();
    check_counts(count, inputs);
    if count == 0 || is_small(count.saturating_mul(cost(output, kernel))) && unplanned(output, inputs, kernel) {
        return Ok(());
    }
    planned(output, inputs, kernel)
}

/// A register holds half as many Doubles as Floats.
#[inline]
fn cost(output: &View, kernel: &Kernel<'_>) -> usize {
    kernel.cost * output.dtype().width().div_ceil(4)
}

/// A small call on contiguous or tiny inputs costs less than its plan would (`call/x + y`). Returns whether this was one.
#[inline(always)]
fn unplanned(output: &View, inputs: &[Operand<'_>], kernel: &Kernel<'_>) -> bool {
    if !output.is_plain() {
        return false;
    }
    let (count, start, width) = (output.count(), output.start(), output.dtype().width());
    let mut buffers = [[MaybeUninit::<u64>::uninit(); UNPLANNED]; MAX_OPERANDS - 1];
    let mut operands = [StridedPtr::NONE; MAX_OPERANDS];
    operands[0] = StridedPtr::single(start, width);
    // SAFETY: a plain view is `count` aligned elements, and is used where it lies only if it is apart from the output. A
    // buffer is used only when they fit in it.
    unsafe {
        for ((input, buffer), operand) in inputs.iter().zip(&mut buffers).zip(&mut operands[1..]) {
            *operand = StridedPtr::single(buffer.as_mut_ptr().cast(), input.width());
            match *input {
                Operand::View(view) if view.is_plain() && !view.overlaps(output) => operand.start = view.start(),
                _ if count > UNPLANNED => return false,
                Operand::View(view) => Indexer::new(view).transfer::<true>(0, count, operand.start),
                Operand::Constant(dtype, value) => repeat(operand.start, count, dtype, value),
            }
        }
        (kernel.run)(&mut Runs::new(0, count, 1, operands));
    }
    true
}

#[inline(never)]
fn planned(output: &View, inputs: &[Operand<'_>], kernel: &Kernel<'_>) -> Result<()> {
    let count = output.count();
    for (nth, input) in inputs.iter().enumerate() {
        if let Operand::View(view) = input
            && view.overlaps(output)
            && !view.coincides(output)
        {
            let apart = View::unfilled(view.dtype(), view.sizes())?;
            // SAFETY: a new view is as many contiguous elements, apart from every other.
            unsafe { Indexer::new(view).transfer::<true>(0, count, apart.start()) };
            let mut inputs = inputs.to_vec();
            inputs[nth] = Operand::View(&apart);
            return planned(output, &inputs, kernel);
        }
    }
    let mut plan = Plan::new(Some((output, kernel)), inputs);
    let per_unit = elements_per_unit(&[output.into()]).min(elements_per_unit(inputs));
    let (units, cost) =
        (count.div_ceil(if kernel.cost <= MEMORY_BOUND_COST { per_unit } else { 1 }), cost(output, kernel));
    let mut per_task = count.div_ceil(units.div_ceil(items_per_task(units, cost)));
    if !output.is_contiguous() && output.overlaps_itself() {
        (plan.step, per_task) = (1, count);
    } else if per_task < count {
        per_task = per_task.next_multiple_of(if plan.step == usize::MAX { TILE } else { plan.step });
    }
    each(0..count.div_ceil(per_task), units.saturating_mul(cost), |task| {
        plan.walk(task * per_task..count.min((task + 1) * per_task), &mut |runs| (kernel.run)(runs))
    })
}
