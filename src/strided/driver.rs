//! The one loop over strided memory. It hands kernels [`Runs`] of the operands themselves where that is possible, and
//! otherwise of copies in small tiles.
//!
//! Operands need equal element counts, not equal shapes; each is walked in its own row-major order.

use super::plan::{Plan, TILE, repeat};
use super::runs::{Kernel, Runs, Strand};
use super::track::Track;
use super::{copy, gather};
use crate::element::{DType, Scalar};
use crate::error::Result;
use crate::parallel::{each, is_small, items_per_task};
use crate::tensor::View;
use std::mem::MaybeUninit;
use std::ops::Range;

pub(super) const MAX_OPERANDS: usize = 4;

#[derive(Clone, Copy)]
pub enum Operand<'a> {
    View(&'a View),
    /// The same value for every element.
    Constant(DType, Scalar),
}

impl<'a> From<&'a View> for Operand<'a> {
    #[inline]
    fn from(view: &'a View) -> Self {
        Self::View(view)
    }
}

impl<'a> Operand<'a> {
    #[inline]
    pub(super) fn view(&self) -> Option<&'a View> {
        if let Self::View(view) = self { Some(view) } else { None }
    }

    #[inline]
    pub(super) fn width(&self) -> usize {
        match self {
            Self::View(view) => view.dtype().width(),
            Self::Constant(dtype, _) => dtype.width(),
        }
    }
}

/// How many elements count as one in a loop's work. Narrow ones that lie in runs take the time of their bytes.
#[inline]
pub fn abreast(operands: &[Operand<'_>]) -> usize {
    let in_a_float = |view: &View| if view.is_plain() { 4 >> view.dtype().width().min(4).ilog2() } else { 1 };
    operands.iter().filter_map(Operand::view).map(in_a_float).min().unwrap_or(4)
}

#[inline]
pub(super) fn check_counts(count: usize, inputs: &[Operand<'_>]) {
    assert!(inputs.len() < MAX_OPERANDS);
    assert!(inputs.iter().all(|input| !matches!(input, Operand::View(view) if view.count() != count)));
}

/// Fills `output` from `inputs`, which may overlap it in any way.
///
/// An output that overlaps itself is written one element at a time, so `bias.expand(..).add(x)` accumulates as it
/// does in Torch7.
#[inline(never)]
pub fn map_in_order(output: &View, inputs: &[Operand<'_>], kernel: &Kernel<'_>) -> Result<()> {
    let count = output.count();
    check_counts(count, inputs);
    let wide_cost = widened(kernel.cost, output);
    // The first test spares the smallest calls a look at every operand.
    let is_brief =
        is_small(count.saturating_mul(wide_cost)) || is_small(units(output, inputs, kernel).saturating_mul(wide_cost));
    // SAFETY: a plain output is aligned elements.
    if count == 0 || is_brief && output.is_plain() && unsafe { run_directly(output, output.start(), inputs, kernel) } {
        return Ok(());
    }
    if is_brief && count <= SPARE && !output.is_plain() && !output.overlaps_itself() {
        run_through_spare(output, inputs, kernel);
        return Ok(());
    }
    planned(output, inputs, kernel)
}

/// A register holds half as many Doubles as Floats.
#[inline]
fn widened(cost: usize, output: &View) -> usize {
    cost * output.dtype().width().div_ceil(4)
}

/// How many times a call pays its `cost`.
fn units(output: &View, inputs: &[Operand<'_>], kernel: &Kernel<'_>) -> usize {
    output.count().div_ceil(if kernel.is_light() { abreast(&[output.into()]).min(abreast(inputs)) } else { 1 })
}

/// So few elements are copied aside in less time than a plan takes.
const SPARE: usize = 128;

/// [`run_directly`] for a tiny output that is strided or unaligned, and does not overlap itself.
#[inline(never)]
fn run_through_spare(output: &View, inputs: &[Operand<'_>], kernel: &Kernel<'_>) {
    assert!(output.count() <= SPARE);
    let (track, mut spare) = (Track::new(output), [MaybeUninit::<u64>::uninit(); SPARE]);
    let spare = spare.as_mut_ptr().cast();
    // SAFETY: the spare is aligned and has room, and a call of this size always runs and writes every element.
    unsafe {
        if kernel.reads_output {
            track.transfer::<true>(0, track.count, spare);
        }
        run_directly(output, spare, inputs, kernel);
        track.transfer::<false>(0, track.count, spare);
    }
}

/// A small call on contiguous or tiny inputs costs less than its plan would. Returns whether this was one.
///
/// # Safety
/// `start` must be aligned, and have room for the elements of `output`.
#[inline(always)]
unsafe fn run_directly(output: &View, start: *mut u8, inputs: &[Operand<'_>], kernel: &Kernel<'_>) -> bool {
    let (count, bytes) = (output.count(), output.count() * output.dtype().width());
    let mut spares = [[MaybeUninit::<u64>::uninit(); SPARE]; MAX_OPERANDS - 1];
    // SAFETY: each strand is set to `count` aligned elements, and no input's overlaps the output.
    let mut runs = unsafe { Runs::new(0, count) };
    runs.strands[0] = Strand::single(start, output.dtype().width());
    for ((input, spare), strand) in inputs.iter().zip(&mut spares).zip(&mut runs.strands[1..]) {
        *strand = Strand::single(spare.as_mut_ptr().cast(), input.width());
        // SAFETY: a plain view is `count` aligned elements, and a spare is used only when they fit in it.
        unsafe {
            match *input {
                Operand::View(view) if view.is_plain() => {
                    let (from, len) = (view.start(), count * strand.width);
                    if from >= start.add(bytes) || start >= from.add(len) {
                        strand.start = from;
                    } else if count <= SPARE {
                        strand.start.copy_from_nonoverlapping(from, len);
                    } else {
                        return false;
                    }
                }
                Operand::View(view) if count <= SPARE => gather::at_once(view, strand.start),
                Operand::Constant(dtype, value) if count <= SPARE => repeat(strand.start, count, dtype, value),
                _ => return false,
            }
        }
    }
    (kernel.run)(&mut runs);
    true
}

#[inline(never)]
fn planned(output: &View, inputs: &[Operand<'_>], kernel: &Kernel<'_>) -> Result<()> {
    #[cfg(target_arch = "x86_64")]
    if super::stream::gains(output, inputs, kernel) {
        return super::stream::map(output, inputs, kernel);
    }
    let count = output.count();
    for (nth, input) in inputs.iter().enumerate() {
        if let Operand::View(view) = input
            && view.overlaps(output)
            && !view.coincides(output)
        {
            let apart = View::unfilled(view.dtype(), view.sizes())?;
            copy(&apart, view)?;
            let mut inputs = inputs.to_vec();
            inputs[nth] = Operand::View(&apart);
            return planned(output, &inputs, kernel);
        }
    }
    let mut plan = Plan::new(Some((output, kernel)), inputs);
    let (units, cost) = (units(output, inputs, kernel), widened(kernel.cost, output));
    let mut per_task = count.div_ceil(units.div_ceil(items_per_task(units, cost)));
    if !output.is_contiguous() && output.overlaps_itself() {
        (plan.step, per_task) = (1, count);
    } else if per_task < count {
        per_task = per_task.next_multiple_of(if plan.step == usize::MAX { TILE } else { plan.step });
    }
    let tasks = if per_task >= count { 1 } else { count.div_ceil(per_task) };
    each(0..tasks, units.saturating_mul(cost), |task| {
        plan.walk(task * per_task..count.min((task + 1) * per_task), &mut |runs| (kernel.run)(runs))
    })
}

/// Reads operands side by side, a range at a time. Tasks may share one.
pub struct Scan<'a> {
    /// Each operand's bytes and width, if all are plain.
    plain: Option<[(&'a [u8], usize); MAX_OPERANDS - 1]>,
    inputs: &'a [Operand<'a>],
    pub count: usize,
}

impl<'a> Scan<'a> {
    #[inline(always)]
    pub fn new(inputs: &'a [Operand<'a>]) -> Self {
        let Operand::View(first) = inputs[0] else { unreachable!("a scan starts with a tensor") };
        let count = first.count();
        check_counts(count, inputs);
        let mut plain = [(&[][..], 0); _];
        for (slot, input) in plain.iter_mut().zip(inputs) {
            let Operand::View(view) = *input else { return Self { plain: None, inputs, count } };
            if !view.is_plain() {
                return Self { plain: None, inputs, count };
            }
            let width = view.dtype().width();
            *slot = (view.buffer().bytes(view.offset() * width, count * width), width);
        }
        Self { plain: Some(plain), inputs, count }
    }

    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.plain.is_some()
    }

    /// Shows `visit` the elements in `range`, in order, on this thread.
    #[inline]
    pub fn visit(&self, range: Range<usize>, visit: &mut dyn FnMut(&[&[u8]])) -> Result<()> {
        assert!(range.end <= self.count);
        match &self.plain {
            _ if range.is_empty() => {}
            Some(plain) => {
                visit(&plain.map(|(bytes, width)| &bytes[range.start * width..range.end * width])[..self.inputs.len()])
            }
            None => self.through_tiles(range, visit)?,
        }
        Ok(())
    }

    fn through_tiles(&self, range: Range<usize>, visit: &mut dyn FnMut(&[&[u8]])) -> Result<()> {
        Plan::new(None, self.inputs).walk(range, &mut |runs| runs.each_input(self.inputs.len(), visit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Array;
    use crate::tensor::Layout;

    fn counting(len: usize) -> View {
        View::of_array(Array::from_fn(len, |nth| nth as i32).unwrap(), &[len]).unwrap()
    }

    #[test]
    fn every_layout_is_walked_in_row_major_order() {
        let base = counting(200_000);
        for (sizes, strides) in [
            ([301, 333], [1, 301]),
            ([301, 333], [400, 1]),
            ([999, 3], [0, 7]),
            ([99, 1021], [0, 2]),
            ([50, 40], [3, 0]),
        ] {
            let from = base.with(Layout::new(&sizes, &strides, 5).unwrap());
            let to = View::zeroed(DType::Int, &[from.count()]).unwrap();
            copy(&to, &from).unwrap();
            assert!((0..to.count()).all(|nth| to.get(nth) == from.get(nth)), "{sizes:?} {strides:?}");
        }
    }

    #[test]
    fn a_shifted_input_is_read_before_it_is_overwritten() {
        let base = counting(5000);
        copy(&base.with(base.slice(0, 1, 4999, 1)), &base.with(base.slice(0, 0, 4999, 1))).unwrap();
        assert!((1..5000).all(|nth| base.get(nth) == Scalar::Int(nth as i64 - 1)));
    }
}
