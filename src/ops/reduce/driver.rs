//! Runs a [`Reducer`] over a whole tensor or along one dimension.
//!
//! Parts depend on the sizes alone and merge in order, so results have the same bits on any number of threads.

use super::lanes::{Blocks, Totals};
use crate::cpu::tuning::{CACHED_PART, STREAMED_PART};
use crate::cpu::{arch_for, narrow_arch};
use crate::element::Element;
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::lanes::{map1, transform};
use crate::kernels::reduce::reducer::{Extreme, Fold, Reducer};
use crate::memory::Array;
use crate::ops::Dest;
use crate::ops::copy::converted;
use crate::ops::dest::fresh;
use crate::parallel;
use crate::strided::{self, Operand};
use crate::tensor::{Dims, View};
use bytemuck::{Pod, cast_slice};
use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

type Merge<'a, P> = &'a (dyn Fn(P, P) -> P + Sync);

/// Reduces `inputs` side by side, for a `run` that reads them in so many `passes`. `None` if they are empty.
pub fn zipped<P: Pod + Send + Sync>(
    inputs: &[Operand<'_>],
    passes: usize,
    run: &(dyn Fn(&[&[u8]]) -> P + Sync),
    merge: Merge<'_, P>,
) -> Result<Option<P>> {
    let scan = strided::Scan::new(inputs);
    let count = scan.count;
    let part = |range| {
        let mut total = None;
        scan.visit(range, &mut |slices| {
            total = Some(total.map_or_else(|| run(slices), |total| merge(total, run(slices))))
        })?;
        Ok(total)
    };
    // Elements that have to be gathered are worth sharing out sooner.
    let (least, cost) = if scan.is_plain() { (CACHED_PART, 1) } else { (CACHED_PART / 2, 4) };
    if count <= least {
        return part(0..count);
    }
    // An even number of equal tasks, few enough to keep the list of partial results short.
    let tasks = count.div_ceil(STREAMED_PART).clamp(16, 256).min(count.div_ceil(least)).next_multiple_of(2);
    let (per_task, len) =
        (count.div_ceil(tasks).next_multiple_of(64), if passes == 1 { STREAMED_PART } else { CACHED_PART });
    // Narrow elements take as long as the partial result that they are widened to.
    let per_unit = strided::elements_per_unit(inputs).min(4 / size_of::<P>().min(4));
    let work = (count / per_unit).saturating_mul(inputs.len() * cost);
    let partials = parallel::collect(count.div_ceil(per_task), work, |task| {
        let (start, end) = (task * per_task, count.min((task + 1) * per_task));
        let mut parts =
            (start..end).step_by(len).map(|at| part(at..end.min(at + len)).map(|total| total.expect("not empty")));
        let first = parts.next().expect("not empty")?;
        parts.try_fold(first, |total, later| parallel::poll().and(later).map(|later| merge(total, later)))
    })?;
    Ok(partials.iter().copied().reduce(merge))
}

#[inline(always)]
fn in_memory_order(x: &View) -> Cow<'_, View> {
    if x.is_contiguous() { Cow::Borrowed(x) } else { Cow::Owned(x.with(x.permute(&x.memory_order()))) }
}

/// For reducers that ignore positions, since the elements are taken in memory order.
#[inline]
pub fn whole<T: Element, R: Reducer<T>>(x: &View, reducer: &R) -> Result<Option<R::Partial>> {
    let run = |slices: &[&[u8]]| vectorised!(on arch_for(x.count()), reducer.row(cast_slice(slices[0]), 0));
    zipped(&[(&*in_memory_order(x)).into()], R::PASSES, &run, &|earlier, later| reducer.merge(earlier, later))
}

/// Whether `holds` for any part of `inputs`. The start is tried before the pool is, and no part once one has held.
pub fn any_part(inputs: &[Operand<'_>], holds: &(dyn Fn(&[&[u8]]) -> bool + Sync)) -> Result<bool> {
    const START: usize = 256;
    let found = AtomicBool::new(false);
    let look = |slices: &[&[u8]]| {
        if !found.load(Relaxed) && holds(slices) {
            found.store(true, Relaxed);
        }
    };
    if matches!(inputs[0], Operand::View(x) if x.count() > CACHED_PART) {
        strided::Scan::new(inputs).visit(0..START, &mut |slices| look(slices))?;
    }
    if !found.load(Relaxed) {
        zipped(inputs, 1, &|slices| (look(slices), 0u8).1, &|_, _| 0)?;
    }
    Ok(found.into_inner())
}

pub fn any<T: Element>(x: &View, holds: impl Fn(T) -> bool + Sync) -> Result<bool> {
    let fold = Fold { start: 0u8, term: |value| u8::from(holds(value)), merge: |a, b| a | b };
    let run = |slices: &[&[u8]]| vectorised!(on arch_for(x.count()), fold.row(cast_slice::<_, T>(slices[0]), 0)) == 1;
    any_part(&[(&*in_memory_order(x)).into()], &run)
}

/// A tensor arranged for reducing one dimension. A permutation of a contiguous tensor is reduced where it lies, and
/// only the result is permuted back.
struct Lanes<'a> {
    source: Cow<'a, View>,
    dim: usize,
    order: Option<Dims>,
}

impl<'a> Lanes<'a> {
    fn new(x: &'a View, dim: usize) -> Self {
        let order = (!x.is_contiguous()).then(|| x.memory_order()).filter(|order| x.permute(order).is_contiguous());
        let Some(order) = order else { return Self { source: Cow::Borrowed(x), dim, order } };
        let dim = order.iter().position(|&from| from == dim).expect("a permutation");
        Self { source: Cow::Owned(x.with(x.permute(&order))), dim, order: Some(order) }
    }

    /// The sizes of a result with one element for each lane.
    fn sizes(&self) -> Dims {
        self.source.sizes_with(self.dim, 1)
    }

    /// Lets `use_totals` read the totals. Lanes that cannot be reduced where they lie are copied first.
    fn reduce<T: Element, R: Reducer<T>>(
        &self,
        reducer: &R,
        use_totals: impl FnOnce(Totals<'_, T, R::Partial>) -> Result<()>,
    ) -> Result<()> {
        let copy;
        let blocks = match Blocks::of(&self.source, self.dim) {
            Some(blocks) => blocks,
            None => {
                copy = converted(&self.source, T::DTYPE)?;
                Blocks::of(&copy, self.dim).expect("a copy is plain")
            }
        };
        use_totals(Totals::new(blocks, reducer)?)
    }

    /// A result in the order of the tensor's own dimensions.
    fn permuted_back(&self, out: View) -> Result<View> {
        let Some(order) = &self.order else { return Ok(out) };
        let mut back = order.clone();
        order.iter().enumerate().for_each(|(place, &dim)| back[dim] = place);
        converted(&out.with(out.permute(&back)), out.dtype())
    }
}

/// `value` of the total of each lane along `dim`.
pub fn along<T: Element, R: Reducer<T>, U: Element>(
    dest: Dest,
    x: &View,
    dim: usize,
    reducer: &R,
    value: impl Fn(R::Partial) -> U + Copy + Sync,
) -> Result<View> {
    let lanes = Lanes::new(x, dim);
    let dest = if lanes.order.is_some() { Dest(None) } else { dest };
    let out = dest.fill(&lanes.sizes(), &[x], |out: &mut [U]| {
        lanes.reduce(reducer, |totals| {
            parallel::each(out.chunks_mut(totals.per_task).enumerate(), totals.work, |(task, out)| {
                totals.visit(task, out.len(), &mut |at, found| map1(narrow_arch(), &mut out[at..], found, value))
            })
        })
    })?;
    lanes.permuted_back(out)
}

/// The first largest or smallest element of each lane along `dim`, and its position.
pub fn extremes<T: Number, const LARGEST: bool>(x: &View, dim: usize) -> Result<[View; 2]> {
    let lanes = Lanes::new(x, dim);
    let mut places = Array::<i64>::unfilled(x.count() / x.sizes()[dim])?;
    let values = fresh(&lanes.sizes(), |values: &mut [T]| {
        lanes.reduce::<T, _>(&Extreme::<LARGEST>, |totals| {
            let tasks = values.chunks_mut(totals.per_task).zip(places.chunks_mut(totals.per_task)).enumerate();
            parallel::each(tasks, totals.work, |(task, (values, places))| {
                totals.visit(task, values.len(), &mut |at, found| {
                    transform(&mut values[at..], found, Extreme::<LARGEST>::value::<T>);
                    transform(&mut places[at..], found, |[place, _]| place as i64);
                })
            })
        })
    })?;
    Ok([lanes.permuted_back(values)?, lanes.permuted_back(View::of_array(places, &lanes.sizes())?)?])
}
