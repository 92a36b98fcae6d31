//! The general product: `b` is taken a panel at a time, which stays in the second-level cache while all of `a` passes
//! it. A factor is packed only if its strides would miss the cache.

use super::job::{Job, pack_rows};
use super::microkernel::{Product, ROW_STEP, fewest_columns};
use super::narrow;
use crate::cpu::tuning::{
    FAR_BYTES, PACKED_A_ROWS, PACKING_REUSE, PANEL_DEPTH_BYTES, PANEL_ROWS, STREAMED_DEPTH, UNPACKED_ROWS,
};
use crate::cpu::{L1_BYTES, l2_bytes};
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::vectors::{most_lanes, odd_lines};
use crate::memory::Array;
use crate::strided::block_starts;
use faer::MatRef;
use smallvec::SmallVec;
use std::ops::Range;

/// The fewest equal parts of `0..len`, of about `most` at most. All but the last are a multiple of `step`.
pub(super) fn parts(len: usize, most: usize, step: usize) -> (usize, impl Iterator<Item = Range<usize>> + Clone) {
    let size = len.div_ceil(len.div_ceil(most)).next_multiple_of(step).min(len);
    (size, (0..len).step_by(size).map(move |first| first..len.min(first + size)))
}

/// The output's rows must be contiguous.
pub(super) fn multiply<T: Number>(job: &mut Job<'_, T>) -> Result<()> {
    let ((rows, depth, columns), line) = (job.sides(), most_lanes::<T>());
    let (deepest, pitch) = (PANEL_DEPTH_BYTES / size_of::<T>().max(4), job.b.row_stride() as usize);
    // A copy pays sooner if it is used often.
    let is_far = |stride: isize, uses: usize| {
        stride as usize * depth.min(deepest) * size_of::<T>() > if uses >= PACKING_REUSE { L1_BYTES } else { FAR_BYTES }
    };
    let packs_a = depth > STREAMED_DEPTH && is_far(job.a.col_stride(), columns);
    let packs_b = job.b.col_stride() != 1 || rows > UNPACKED_ROWS && is_far(job.b.row_stride(), rows);
    let streams_b = !packs_b && is_far(job.b.row_stride(), 0);
    if !packs_a && !packs_b && !streams_b && depth <= deepest && rows <= PANEL_ROWS {
        unpacked(job, &starts(depth, pitch));
        return Ok(());
    }
    let panel = l2_bytes() / 2 / size_of::<T>();
    let (deepest, widest) = match streams_b {
        true => (STREAMED_DEPTH, panel / 4 / UNPACKED_ROWS),
        false => (deepest, panel / depth.clamp(deepest / 8, deepest)),
    };
    let ((stretch, stretches), (width, lefts)) = (parts(depth, deepest, 1), parts(columns, widest, 4 * line));
    let (height, tops) = parts(rows, if packs_a { PACKED_A_ROWS } else { PANEL_ROWS }, ROW_STEP);
    let mut packed_a = Array::unfilled(if packs_a { height * odd_lines::<T>(stretch) } else { 0 })?;
    let mut packed_b = Array::unfilled(if packs_b { width.div_ceil(line) * strip_len::<T>(stretch) } else { 0 })?;
    let starts = starts(stretch, if packs_b { line } else { pitch });
    for (top, deep) in tops.flat_map(|top| stretches.clone().map(move |deep| (top.clone(), deep))) {
        let (a, starts) = (job.a.get(top.clone(), deep.clone()), &starts[..deep.len()]);
        let a = if packs_a { pack_rows(&mut packed_a, odd_lines::<T>(deep.len()), a) } else { a };
        for left in lefts.clone() {
            crate::parallel::poll()?;
            let (out, b) = (job.out.as_mut().get_mut(top.clone(), left.clone()), job.b.get(deep.clone(), left));
            let (alpha, accumulate) = (job.alpha, job.accumulate || deep.start > 0);
            if packs_b && b.ncols() >= line {
                pack_strips(&mut packed_b, b);
                let strips_apart = Some(strip_len::<T>(b.nrows()));
                Product { out, weights: a, source: &packed_b, starts, strips_apart, alpha, accumulate }.run();
            } else {
                let b = if packs_b { pack_rows(&mut packed_b, line, b) } else { b };
                unpacked(&mut Job { out, a, b, alpha, accumulate }, starts);
            }
        }
    }
    Ok(())
}

#[inline(always)]
pub(super) fn starts(count: usize, stride: usize) -> SmallVec<[usize; 128]> {
    // Collecting would check the capacity for each.
    let mut starts = SmallVec::from_elem(0, count);
    starts.iter_mut().enumerate().for_each(|(row, start)| *start = row * stride);
    starts
}

#[inline(always)]
pub(super) fn strip_len<T: Number>(depth: usize) -> usize {
    odd_lines::<T>(depth * most_lanes::<T>())
}

/// Packs `b` as the strips of a [`Product`], which then reads each as one stream.
pub(super) fn pack_strips<T: Number>(packed: &mut [T], b: MatRef<'_, T>) {
    let (line, apart) = (most_lanes::<T>(), strip_len::<T>(b.nrows()));
    let strips = block_starts(b.ncols(), line).enumerate().map(|(nth, left)| (nth * apart, left));
    if b.col_stride() != 1 {
        return strips.for_each(|(start, left)| _ = pack_rows(&mut packed[start..], line, b.subcols(left, line)));
    }
    // Several rows are read at once, since each is too short for the hardware to fetch ahead.
    vectorised!(for top in (0..b.nrows()).step_by(8) {
        for (start, left) in strips.clone() {
            for row in top..b.nrows().min(top + 8) {
                let (elements, line) = (b.row(row).try_as_row_major().expect("adjacent").as_slice(), most_lanes::<T>());
                packed[start + row * line..][..line].copy_from_slice(&elements[left..][..line]);
            }
        }
    });
}

/// Reads `b` where it lies. Its rows must be contiguous, and `starts` theirs.
#[inline]
fn unpacked<T: Number>(job: &mut Job<'_, T>, starts: &[usize]) {
    let Job { ref mut out, a, b, alpha, accumulate } = *job;
    if b.ncols() < fewest_columns::<T>() {
        return narrow::multiply(job);
    }
    assert!(b.col_stride() == 1 && b.row_stride() >= 0);
    // SAFETY: this is the span from the matrix's first element to its last, all in one buffer.
    let source =
        unsafe { std::slice::from_raw_parts(b.as_ptr(), (b.nrows() - 1) * b.row_stride() as usize + b.ncols()) };
    Product { out: out.as_mut(), weights: a, source, starts, strips_apart: None, alpha, accumulate }.run();
}
