//! Copies. A strided source is gathered straight into its place, in an order that uses whole cache lines.

use super::block::{Block, Dim};
use super::driver::map_in_order;
use super::order::in_best_order;
use super::plan::{PANEL_ROWS, TILE};
use super::track::{Panels, Track};
use super::{nimble, take_strided};
use crate::element::DType;
use crate::error::Result;
use crate::parallel::{each, is_small, items_per_task};
use crate::tensor::{Dims, Layout, View};
use bytemuck::Pod;

/// Copies between views of one width and count.
#[inline]
pub fn copy(to: &View, from: &View) -> Result<()> {
    assert!(to.count() == from.count() && to.dtype().width() == from.dtype().width());
    if to.is_contiguous() {
        return copy_in_order(to, from);
    }
    in_best_order(to, &[from.into()], &|to, from| copy_in_order(to, from[0].view().expect("a view")))
}

#[inline]
fn copy_in_order(to: &View, from: &View) -> Result<()> {
    if !from.is_contiguous() && to.is_plain() && !to.overlaps(from) {
        // SAFETY: `to` is as many aligned elements, apart from `from`.
        unsafe {
            if is_small(to.count()) {
                at_once(from, to.start());
                return Ok(());
            }
            if let Some([to, from]) = joined_rows(to, from) {
                return copy_in_order(&to, &from);
            }
            let track = Track::new(from);
            if track.period().is_none_or(|period| !(2..=TILE).contains(&period)) {
                return in_tasks(to, &track);
            }
        }
    }
    match from.dtype().width() {
        1 => copy_runs::<u8>(to, from),
        2 => copy_runs::<u16>(to, from),
        4 => copy_runs::<u32>(to, from),
        _ => copy_runs::<u64>(to, from),
    }
}

/// The same memory with each short row of `from` as one wider element, so that matrices of them can be turned by shuffles.
/// `to` must be contiguous.
#[inline(never)]
fn joined_rows(to: &View, from: &View) -> Option<[View; 2]> {
    let (len @ 2..=8, 1, 3..) = (*from.sizes().last()?, *from.strides().last()?, from.ndim()) else { return None };
    let wide = DType::ALL.into_iter().find(|wide| wide.width() == len * from.dtype().width())?;
    let whole = |elements: usize| elements.is_multiple_of(len).then_some(elements / len);
    let last = from.ndim() - 1;
    let strides: Dims = from.strides()[..last].iter().copied().map(whole).collect::<Option<_>>()?;
    let rows = Layout::new(&from.sizes()[..last], &strides, whole(from.offset())?).ok()?;
    let flat = Layout::contiguous(&[rows.count()], whole(to.offset())?).ok()?;
    Some([View::new(wide, to.buffer().clone(), flat), View::new(wide, from.buffer().clone(), rows)])
}

#[inline(always)]
fn copy_runs<W: Pod>(to: &View, from: &View) -> Result<()> {
    map_in_order(to, &[from.into()], &nimble!(1, W, |to, [from]| take_strided(to, from, 1)))
}

/// Gathers all of a view. A matrix is one block, and needs no track.
///
/// # Safety
/// `to` must be aligned, have room for `from` and be apart from it.
#[inline]
pub(super) unsafe fn at_once(from: &View, to: *mut u8) {
    let width = from.dtype().width();
    let dim = |size, stride| Dim { size, stride: stride * width };
    // SAFETY: the block and the track are `from`, and the caller vouches for `to`.
    unsafe {
        match (from.sizes(), from.strides()) {
            (&[rows @ (2..), columns @ (2..)], &[down, across]) => {
                Block { start: from.start(), rows: dim(rows, down), columns: dim(columns, across), pitch: columns }
                    .transfer::<true>(width, to);
            }
            _ => {
                let track = Track::new(from);
                // So small a view is in the cache, where panels of a few rows gain nothing.
                match track.distant_panels().filter(Panels::are_tall) {
                    Some(panels) => (0..panels.len()).for_each(|nth| panels.gather(nth, to)),
                    None => track.transfer::<true>(0, track.count, to),
                }
            }
        }
    }
}

/// # Safety
/// `to` must be plain, as large as `from` and apart from it.
unsafe fn in_tasks(to: &View, from: &Track<'_>) -> Result<()> {
    let (count, width, cost) = (from.count, from.width, from.width.div_ceil(4));
    let in_steps = |len: usize, step: usize, cost_each: usize, gather: &(dyn Fn(usize, usize) + Sync)| {
        let per_task = items_per_task(len, cost_each).next_multiple_of(step);
        each((0..len).step_by(per_task), count.saturating_mul(cost), |first| {
            (first..len.min(first + per_task)).step_by(step).for_each(|first| gather(first, step.min(len - first)));
            Ok(())
        })
    };
    if let Some(rows) = from.transposed_rows().filter(|&rows| rows < 4 * PANEL_ROWS) {
        // Too few rows to share out, so the columns are.
        let step = (4 * TILE / rows).next_multiple_of(64);
        // SAFETY: the caller vouches for `to`, and tasks cover disjoint columns of it.
        return in_steps(count / rows, step, rows * cost, &|left, len| unsafe {
            from.columns_from(left, len).transfer::<true>(width, to.start().add(left * width));
        });
    }
    if let Some(panels) = from.distant_panels() {
        // SAFETY: as above, and panels are disjoint.
        return in_steps(panels.len(), 1, count / panels.len() * cost, &|nth, _| unsafe {
            panels.gather(nth, to.start())
        });
    }
    let step = (4 * TILE).next_multiple_of(from.panel().map_or(1, |(rows, row)| rows * row));
    // SAFETY: as above, for disjoint ranges.
    in_steps(count, step, cost, &|first, len| unsafe {
        from.transfer::<true>(first, len, to.start().add(first * width))
    })
}
