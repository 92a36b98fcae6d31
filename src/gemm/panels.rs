//! The general product: `b` is taken a panel at a time, which stays in the second-level cache while all of `a` passes it.
#![allow(unsafe_code)]

use super::microkernel::{Product, ROW_STEP};
use super::{Job, in_rows, narrow};
use crate::cpu::{L1_BYTES, is_amd, is_line_wide, l2_bytes};
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::vectors::{most_lanes, odd_lines};
use crate::memory::Array;
use crate::strided::block_starts;
use faer::MatRef;
use smallvec::SmallVec;
use std::ops::Range;

/// The length of a row of `a` in one pass. The kernel's rows stay in the first-level cache.
const DEPTH_BYTES: usize = 2560;
const MOST_DEPTH: usize = 640;
/// Rows of `a` that are copied at once, if its columns are far apart.
pub(super) const BAND: usize = 128 * ROW_STEP;
/// A factor that spans more than this is too far to read column by column, even once.
pub(super) const FAR_BYTES: usize = 256 << 10;
/// So few columns of `a` stay in the first-level cache however far apart they are.
const FEW_TERMS: usize = 4;
/// So few rows of `a` that copying `b` would cost more than it saves. It is then read as this many streams.
const FEW_ROWS: usize = 2 * ROW_STEP;
const STREAMS: usize = 16;
/// The same, for a `b` that fits the second-level cache.
pub(super) const FEW_ROWS_IF_CACHED: usize = 2 * FEW_ROWS;
const STREAMS_IF_CACHED: usize = 8 * STREAMS;
/// Every block reads all the cache lines of a narrow, transposed `a`. This many of its columns stay near.
const SHALLOW: usize = 96;

/// The fewest equal parts of `0..len`, of about `most` at most. All but the last are a multiple of `step`.
pub(super) fn parts(len: usize, most: usize, step: usize) -> (usize, impl Iterator<Item = Range<usize>> + Clone) {
    let size = len.div_ceil(len.div_ceil(most)).next_multiple_of(step).min(len);
    (size, (0..len).step_by(size).map(move |first| first..len.min(first + size)))
}

#[inline]
pub(super) fn panel_bytes() -> usize {
    l2_bytes() / 2
}

pub(super) fn most_depth<T>() -> usize {
    (DEPTH_BYTES / size_of::<T>()).min(MOST_DEPTH)
}

/// The output's columns must be adjacent.
pub(super) fn multiply<T: Number>(job: &mut Job<'_, T>) -> Result<()> {
    let ((rows, depth), columns, line) = (job.a.shape(), job.b.ncols(), most_lanes::<T>());
    let pitch = job.b.row_stride() as usize;
    let is_small = rows <= 8 || pitch * depth * size_of::<T>() <= L1_BYTES;
    if job.b.col_stride() == 1 && is_small && narrow::suits::<T>(job.b.shape()) {
        narrow::multiply(job);
        return Ok(());
    }
    // With few columns, time goes on reading `a`, which arrives faster in long runs.
    let deepest = most_depth::<T>() * if columns <= line && job.a.col_stride() == 1 { 4 } else { 1 };
    let span = |stride: isize| stride as usize * depth.min(deepest) * size_of::<T>();
    let (a_span, b_span) = (span(job.a.col_stride()), span(job.b.row_stride()));
    // A copy pays sooner if it is used often.
    let is_far = |span: usize, is_reused: bool| span > if is_reused { L1_BYTES } else { FAR_BYTES };
    // Intel's cores wait longest for blocks that are only a cache line wide.
    let often = ROW_STEP * if is_line_wide() || is_amd() { 16 } else { 10 };
    let packs_a = depth > FEW_TERMS && is_far(a_span, columns >= 8 * line);
    let is_cached = pitch.min(columns + line) * depth * size_of::<T>() <= l2_bytes();
    let (few_rows, streams) = if is_cached { (FEW_ROWS_IF_CACHED, STREAMS_IF_CACHED) } else { (FEW_ROWS, STREAMS) };
    let packs_b = job.b.col_stride() != 1 || rows > few_rows && is_far(b_span, rows >= often);
    if !packs_a && !packs_b && !is_far(b_span, false) && depth <= deepest {
        in_place(job, &starts(depth, pitch));
        return Ok(());
    }
    let (deepest, widest) = match packs_b || !is_far(b_span, false) {
        true if !packs_a && !packs_b && job.a.col_stride() != 1 && depth > deepest => (SHALLOW, columns),
        true => (deepest, panel_bytes() / size_of::<T>() / depth.clamp(deepest / 8, deepest)),
        false => (streams, panel_bytes() / size_of::<T>() / 4 / FEW_ROWS),
    };
    let ((stretch, deeps), (width, lefts)) = (parts(depth, deepest, 1), parts(columns, widest, 4 * line));
    let tallest = if !packs_a {
        rows
    } else if width == columns && !packs_b {
        16 * ROW_STEP
    } else {
        BAND
    };
    let (band, tops) = parts(rows, tallest, ROW_STEP);
    let room = |used: bool, len| Array::<T>::unfilled(if used { len } else { 0 });
    let mut a_room = room(packs_a, band * odd_lines::<T>(stretch))?;
    let mut b_room = room(packs_b, packed_len::<T>(stretch, width))?;
    let starts = starts(stretch, if packs_b { line } else { pitch });
    for (top, deep) in tops.flat_map(|top| deeps.clone().map(move |deep| (top.clone(), deep))) {
        let (a, starts) = (job.a.get(top.clone(), deep.clone()), &starts[..deep.len()]);
        let a = if packs_a { in_rows(&mut a_room, odd_lines::<T>(deep.len()), a) } else { a };
        for left in lefts.clone() {
            let (out, b) = (job.out.as_mut().get_mut(top.clone(), left.clone()), job.b.get(deep.clone(), left));
            let (alpha, accumulate) = (job.alpha, job.accumulate || deep.start > 0);
            if packs_b {
                pack(&mut b_room, b);
                by_packed(Job { out, a, b, alpha, accumulate }, &b_room, starts);
            } else {
                in_place(&mut Job { out, a, b, alpha, accumulate }, starts);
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

pub(super) fn packed_len<T: Number>(depth: usize, columns: usize) -> usize {
    columns.div_ceil(most_lanes::<T>()) * odd_lines::<T>(depth * most_lanes::<T>())
}

/// Copies `b` as the strips of a [`Product`], which then reads each as one stream.
pub(super) fn pack<T: Number>(room: &mut [T], b: MatRef<'_, T>) {
    let (line, apart) = (most_lanes::<T>(), packed_len::<T>(b.nrows(), 1));
    if b.ncols() < line {
        in_rows(room, line, b);
        return;
    }
    let strips = block_starts(b.ncols(), line).enumerate().map(|(nth, left)| (nth * apart, left));
    if b.col_stride() != 1 {
        return strips.for_each(|(start, left)| _ = in_rows(&mut room[start..], line, b.subcols(left, line)));
    }
    // Several rows are read at once, since each is too short for the hardware to fetch ahead.
    vectorised!(for top in (0..b.nrows()).step_by(8) {
        for (start, left) in strips.clone() {
            for row in top..b.nrows().min(top + 8) {
                let (elements, line) = (b.row(row).try_as_row_major().expect("adjacent").as_slice(), most_lanes::<T>());
                room[start + row * line..][..line].copy_from_slice(&elements[left..][..line]);
            }
        }
    });
}

/// Reads the job's `b` from the `source` that [`pack`] has filled. `starts` are those of the rows of a strip.
pub(super) fn by_packed<T: Number>(job: Job<'_, T>, source: &[T], starts: &[usize]) {
    let (Job { out, a, b, alpha, accumulate }, line) = (job, most_lanes::<T>());
    if b.ncols() < line {
        let b = MatRef::from_row_major_slice_with_stride(source, b.nrows(), b.ncols(), line);
        return in_place(&mut Job { out, a, b, alpha, accumulate }, starts);
    }
    let strips_apart = Some(packed_len::<T>(b.nrows(), 1));
    Product { out, weights: a, source, starts, strips_apart, batch: None, alpha, accumulate }.run();
}

/// The columns of `b` and of the output must be adjacent, and `starts` those of the rows of `b`.
#[inline]
fn in_place<T: Number>(job: &mut Job<'_, T>, starts: &[usize]) {
    let Job { ref mut out, a, b, alpha, accumulate } = *job;
    if narrow::suits::<T>(b.shape()) {
        return narrow::multiply(job);
    }
    assert!(b.col_stride() == 1 && b.row_stride() >= 0);
    // SAFETY: this is the span from the matrix's first element to its last, all in one buffer.
    let source =
        unsafe { std::slice::from_raw_parts(b.as_ptr(), (b.nrows() - 1) * b.row_stride() as usize + b.ncols()) };
    Product { out: out.as_mut(), weights: a, source, starts, strips_apart: None, batch: None, alpha, accumulate }.run();
}
