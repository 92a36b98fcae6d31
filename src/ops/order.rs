//! Sorting and order statistics. Each gives values and their positions along one dimension.

use super::copy::{converted, dense};
use crate::cpu::tuning::{COUNTED_SELECTION, SHARED_LANE_PART};
use crate::element::DType;
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::order::digits;
use crate::kernels::order::sort::{Selector, Sorter};
use crate::memory::Array;
use crate::parallel;
use crate::tensor::View;

/// `values[i] = lane[places[i]]`.
#[inline(always)]
fn fetch<T: Number>(values: &mut [T], lane: &[T], places: &[u64]) -> Result<()> {
    let part = |(values, places): (&mut [T], &[u64])| {
        values.iter_mut().zip(places).for_each(|(value, place)| *value = lane[*place as usize]);
        Ok(())
    };
    match values.len() {
        ..=SHARED_LANE_PART => part((values, places)),
        len => parallel::each(values.chunks_mut(SHARED_LANE_PART).zip(places.chunks(SHARED_LANE_PART)), 4 * len, part),
    }
}

/// Lets `choose` write `kept` positions for each lane along `dim`. Each task makes its own `workspace`.
fn choose_in_lanes<T: Number, W>(
    x: &View,
    (dim, kept, cost): (usize, usize, usize),
    workspace: impl Fn() -> Result<W> + Sync,
    choose: impl Fn(&mut W, &[T], &mut [i64]) -> Result<()> + Sync,
) -> Result<[View; 2]> {
    let (len, last) = (x.sizes()[dim], x.ndim() - 1);
    let lanes = x.with(x.moved(dim, last));
    let (elements, count) = (dense::<T>(&lanes)?, x.count() / len);
    let (mut values, mut places) = (Array::<T>::unfilled(count * kept)?, Array::<i64>::unfilled(count * kept)?);
    let per_task = parallel::items_per_task(count, len * cost);
    let tasks =
        elements.chunks(per_task * len).zip(values.chunks_mut(per_task * kept)).zip(places.chunks_mut(per_task * kept));
    parallel::each(tasks, elements.len() * cost, |((elements, values), places)| {
        let mut workspace = workspace()?;
        for ((lane, values), places) in elements.chunks(len).zip(values.chunks_mut(kept)).zip(places.chunks_mut(kept)) {
            choose(&mut workspace, lane, places)?;
            fetch(values, lane, bytemuck::cast_slice(places))?;
        }
        Ok(())
    })?;
    let sizes = lanes.sizes_with(last, kept);
    let restore = |view: View| {
        if dim == last { Ok(view) } else { converted(&view.with(view.moved(last, dim)), view.dtype()) }
    };
    Ok([restore(View::of_array(values, &sizes)?)?, restore(View::of_array(places, &sizes)?)?])
}

pub fn sort(x: &View, dim: usize, descending: bool) -> Result<[View; 2]> {
    let len = x.sizes()[dim];
    with_number!(x.dtype(), T => choose_in_lanes(x, (dim, len, 64), || Sorter::new(len), |sorter, lane: &[T], places| {
        sorter.order(bytemuck::cast_slice_mut(places), lane, descending)
    }))
}

fn checked_count(x: &View, dim: usize, k: i64) -> Result<usize> {
    let len = x.sizes()[dim];
    ensure!((1..=len as i64).contains(&k), Value, "k must be 1 to {len}, not {k}");
    Ok(k as usize)
}

/// Finds the first `k` of a lane, and then sorts those alone.
fn many_first<T: Number>(x: &View, k: usize, dim: usize, largest: bool) -> Result<[View; 2]> {
    let workspace = || Ok((Sorter::new(k)?, Array::<T>::unfilled(k)?, Array::<u64>::unfilled(k)?, Array::unfilled(k)?));
    choose_in_lanes(x, (dim, k, 32), workspace, |(sorter, values, found, order), lane: &[T], places| {
        digits::first(found, lane, largest)?;
        fetch(values, lane, found)?;
        sorter.order(order, values, largest)?;
        fetch(places, bytemuck::cast_slice(found), order)
    })
}

pub fn topk(x: &View, k: i64, dim: usize, largest: bool) -> Result<[View; 2]> {
    let (len, k) = (x.sizes()[dim], checked_count(x, dim, k)?);
    if k >= COUNTED_SELECTION {
        return with_number!(x.dtype(), T => many_first::<T>(x, k, dim, largest));
    }
    with_number!(x.dtype(), T => choose_in_lanes(x, (dim, k, 8), || Selector::new(k, len), |selector, lane: &[T], places| {
        places.iter_mut().zip(selector.sorted(lane, largest)).for_each(|(place, [_, found])| *place = *found as i64);
        Ok(())
    }))
}

pub fn kthvalue(x: &View, k: i64, dim: usize) -> Result<[View; 2]> {
    let (len, k) = (x.sizes()[dim], checked_count(x, dim, k)?);
    if k >= COUNTED_SELECTION {
        return with_number!(x.dtype(), T => choose_in_lanes(x, (dim, 1, 32), || Ok(()), |(), lane: &[T], places| {
            digits::kth(lane, k, false).map(|place| places[0] = place as i64)
        }));
    }
    with_number!(x.dtype(), T => choose_in_lanes(x, (dim, 1, 32), || Selector::new(k, len), |selector, lane: &[T], places| {
        places[0] = selector.first(lane, false)[k - 1][1] as i64;
        Ok(())
    }))
}

/// The lower middle.
pub fn median(x: &View, dim: usize) -> Result<[View; 2]> {
    kthvalue(x, x.sizes()[dim].div_ceil(2) as i64, dim)
}

/// The smallest of the most frequent values, at its last position.
pub fn mode(x: &View, dim: usize) -> Result<[View; 2]> {
    let len = x.sizes()[dim];
    let workspace = || Ok((Sorter::new(len)?, Array::<u64>::unfilled(len)?));
    with_number!(x.dtype(), T => choose_in_lanes(x, (dim, 1, 64), workspace, |(sorter, order), lane: &[T], places| {
        sorter.order(order, lane, false)?;
        let (mut run, mut longest) = (0, 0);
        parallel::in_order(len, 32, |stretch| {
            for nth in stretch {
                let repeats = nth > 0 && lane[order[nth] as usize] == lane[order[nth - 1] as usize];
                run = if repeats { run + 1 } else { 1 };
                if run > longest {
                    (longest, places[0]) = (run, order[nth] as i64);
                }
            }
            Ok(())
        })
    }))
}

/// What sorting an empty tensor gives.
pub fn nothing(dtype: DType) -> [View; 2] {
    [View::empty(dtype), View::empty(DType::Long)]
}
