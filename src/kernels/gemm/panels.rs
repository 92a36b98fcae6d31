//! The general product: `b` is taken a panel at a time, which stays in the second-level cache while all of `a` passes it.
#![allow(unsafe_code)]

use super::{Job, thin};
use crate::error::Result;
use crate::exec;
use crate::kernels::Number;
use crate::kernels::taps::{Product, ROW_STEP};
use crate::kernels::vectors::most_lanes;
use crate::memory::Array;
use faer::MatRef;
use smallvec::SmallVec;

const DEPTH: usize = 256;
pub(super) const PANEL_BYTES: usize = 512 << 10;
/// Rows of `a` that are copied at once, if its columns are far apart.
const BAND: usize = 16 * ROW_STEP;
/// So few rows of `a` that copying `b` would cost more than it saves. It is then read as this many streams.
const FEW_ROWS: usize = 2 * ROW_STEP;
const STREAMS: usize = 16;

/// The output's columns must be adjacent.
pub(super) fn multiply<T: Number>(job: &mut Job<'_, T>) -> Result<()> {
    let ((rows, depth), columns) = (job.a.shape(), job.b.ncols());
    let is_compact = |stride: isize| stride as usize * depth.min(DEPTH) * size_of::<T>() <= PANEL_BYTES / 2;
    let (has_runs, b_is_compact) = (job.b.col_stride() == 1, is_compact(job.b.row_stride()));
    let packs_b = !has_runs || !b_is_compact && rows > FEW_ROWS;
    let packs_a = !is_compact(job.a.col_stride());
    if !packs_a && !packs_b && b_is_compact && depth <= DEPTH {
        in_place(job);
        return Ok(());
    }
    let (most_depth, widest) = match packs_b || b_is_compact {
        true => (DEPTH, PANEL_BYTES / size_of::<T>() / depth.clamp(DEPTH / 4, DEPTH)),
        false => (STREAMS, PANEL_BYTES / size_of::<T>() / 4 / FEW_ROWS),
    };
    let (stretch, width) = (depth.div_ceil(depth.div_ceil(most_depth)), columns.div_ceil(columns.div_ceil(widest)));
    let (band, width) = (if packs_a { BAND.min(rows) } else { rows }, width.next_multiple_of(4 * most_lanes::<T>()));
    let room = |used: bool, width| Array::<T>::unfilled(if used { stretch * pitch::<T>(width) } else { 0 });
    let (mut a_room, mut b_room) = (room(packs_a, band)?, room(packs_b, width.min(columns))?);
    for left in (0..columns).step_by(width).map(|left| left..columns.min(left + width)) {
        for deep in (0..depth).step_by(stretch).map(|first| first..depth.min(first + stretch)) {
            let b = job.b.get(deep.clone(), left.clone());
            let b = if packs_b { packed(&mut b_room, b) } else { b };
            for top in (0..rows).step_by(band).map(|top| top..rows.min(top + band)) {
                let a = job.a.get(top.clone(), deep.clone());
                let a = if packs_a { packed(&mut a_room, a.transpose()).transpose() } else { a };
                let out = job.out.as_mut().get_mut(top, left.clone());
                in_place(&mut Job { out, a, b, alpha: job.alpha, accumulate: job.accumulate || deep.start > 0 });
            }
        }
    }
    Ok(())
}

/// The stride of a copy's rows: an odd number of registers, which spreads them over the cache's sets.
fn pitch<T: Number>(width: usize) -> usize {
    if width < most_lanes::<T>() { width } else { (width.div_ceil(most_lanes::<T>()) | 1) * most_lanes::<T>() }
}

fn packed<'a, T: Number>(room: &'a mut [T], from: MatRef<'_, T>) -> MatRef<'a, T> {
    let pitch = pitch::<T>(from.ncols());
    exec::gather_matrix(room, pitch, from);
    MatRef::from_row_major_slice_with_stride(room, from.nrows(), from.ncols(), pitch)
}

/// The columns of `b` and of the output must be adjacent.
#[inline]
fn in_place<T: Number>(job: &mut Job<'_, T>) {
    let Job { ref mut out, a, b, alpha, accumulate } = *job;
    if b.ncols() < most_lanes::<T>() {
        return thin::narrow(job);
    }
    assert!(b.col_stride() == 1 && b.row_stride() >= 0);
    let starts: SmallVec<[usize; DEPTH]> = (0..b.nrows()).map(|row| row * b.row_stride() as usize).collect();
    // SAFETY: this is the span from the matrix's first element to its last, all in one buffer.
    let source = unsafe { std::slice::from_raw_parts(b.as_ptr(), starts[b.nrows() - 1] + b.ncols()) };
    Product { out: out.as_mut(), weights: a, source, starts: &starts, alpha, accumulate }.run();
}
