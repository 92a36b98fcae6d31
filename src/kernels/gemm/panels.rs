//! The general product: `b` is taken a panel at a time, which stays in the second-level cache while all of `a` passes it.
#![allow(unsafe_code)]

use super::{Job, in_rows, thin};
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::taps::{Product, ROW_STEP, fewest_columns};
use crate::kernels::vectors::most_lanes;
use crate::memory::Array;
use faer::MatRef;
use smallvec::SmallVec;
use std::ops::Range;

/// The length of a row of `a` in one pass. The kernel's rows stay in the first-level cache.
const DEPTH_BYTES: usize = 2 << 10;
const MOST_DEPTH: usize = 512;
pub(super) const PANEL_BYTES: usize = 512 << 10;
/// Rows of `a` that are copied at once, if its columns are far apart.
const BAND: usize = 128 * ROW_STEP;
/// A factor that spans no more than this gains nothing from a copy.
const NEAR_BYTES: usize = 32 << 10;
/// So few rows of `a` that copying `b` would cost more than it saves. It is then read as this many streams.
const FEW_ROWS: usize = 2 * ROW_STEP;
const STREAMS: usize = 16;

/// The fewest equal parts of `0..len`, of about `most` at most. All but the last are a multiple of `step`.
fn parts(len: usize, most: usize, step: usize) -> (usize, impl Iterator<Item = Range<usize>> + Clone) {
    let size = len.div_ceil(len.div_ceil(most)).next_multiple_of(step).min(len);
    (size, (0..len).step_by(size).map(move |first| first..len.min(first + size)))
}

/// The output's columns must be adjacent.
pub(super) fn multiply<T: Number>(job: &mut Job<'_, T>) -> Result<()> {
    let ((rows, depth), columns, line) = (job.a.shape(), job.b.ncols(), most_lanes::<T>());
    // With few columns, time goes on reading `a`, which arrives faster in long runs.
    let deepest =
        (DEPTH_BYTES / size_of::<T>()).min(MOST_DEPTH) * if columns <= line && job.a.col_stride() == 1 { 4 } else { 1 };
    let span = |stride: isize| stride as usize * depth.min(deepest) * size_of::<T>();
    let (a_span, b_span) = (span(job.a.col_stride()), span(job.b.row_stride()));
    // A copy pays sooner if it is used often.
    let is_far = |span: usize, is_reused: bool| span > if is_reused { NEAR_BYTES } else { PANEL_BYTES / 2 };
    let packs_a = is_far(a_span, columns >= 8 * line);
    let packs_b = job.b.col_stride() != 1 || rows > FEW_ROWS && is_far(b_span, rows >= 16 * ROW_STEP);
    if !packs_a && !packs_b && !is_far(b_span, false) && depth <= deepest {
        in_place(job, &starts(depth, job.b.row_stride() as usize));
        return Ok(());
    }
    let (deepest, widest) = match packs_b || !is_far(b_span, false) {
        true => (deepest, PANEL_BYTES / size_of::<T>() / depth.clamp(deepest / 8, deepest)),
        false => (STREAMS, PANEL_BYTES / size_of::<T>() / 4 / FEW_ROWS),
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
    let mut b_room = room(packs_b, width.div_ceil(line) * odd_lines::<T>(stretch * line))?;
    let starts = starts(stretch, if packs_b { line } else { job.b.row_stride() as usize });
    for (top, deep) in tops.flat_map(|top| deeps.clone().map(move |deep| (top.clone(), deep))) {
        let (a, starts) = (job.a.get(top.clone(), deep.clone()), &starts[..deep.len()]);
        let a = if packs_a { in_rows(&mut a_room, odd_lines::<T>(deep.len()), a) } else { a };
        for left in lefts.clone() {
            let (out, b) = (job.out.as_mut().get_mut(top.clone(), left.clone()), job.b.get(deep.clone(), left));
            let (alpha, accumulate) = (job.alpha, job.accumulate || deep.start > 0);
            if !packs_b {
                in_place(&mut Job { out, a, b, alpha, accumulate }, starts);
            } else if b.ncols() < line {
                in_place(&mut Job { out, a, b: in_rows(&mut b_room, line, b), alpha, accumulate }, starts);
            } else {
                let strips_apart = Some(in_strips(&mut b_room, b));
                Product { out, weights: a, source: &b_room, starts, strips_apart, alpha, accumulate }.run();
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn starts(count: usize, stride: usize) -> SmallVec<[usize; 128]> {
    (0..count).map(|row| row * stride).collect()
}

/// Room for `len` elements in an odd number of registers, which spreads a copy's rows over the cache's sets.
fn odd_lines<T: Number>(len: usize) -> usize {
    (len.div_ceil(most_lanes::<T>()) | 1) * most_lanes::<T>()
}

/// Copies `b` as the strips of a [`Product`], which then reads each as one stream. Returns how far apart they are.
fn in_strips<T: Number>(room: &mut [T], b: MatRef<'_, T>) -> usize {
    let (line, apart) = (most_lanes::<T>(), odd_lines::<T>(b.nrows() * most_lanes::<T>()));
    let strips = (0..b.ncols().div_ceil(line)).map(|nth| (nth * apart, (nth * line).min(b.ncols() - line)));
    if b.col_stride() != 1 {
        strips.for_each(|(start, left)| _ = in_rows(&mut room[start..], line, b.subcols(left, line)));
        return apart;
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
    apart
}

/// The columns of `b` and of the output must be adjacent, and `starts` those of the rows of `b`.
#[inline]
fn in_place<T: Number>(job: &mut Job<'_, T>, starts: &[usize]) {
    let Job { ref mut out, a, b, alpha, accumulate } = *job;
    if b.ncols() < fewest_columns::<T>() {
        return thin::narrow(job);
    }
    assert!(b.col_stride() == 1 && b.row_stride() >= 0);
    // SAFETY: this is the span from the matrix's first element to its last, all in one buffer.
    let source =
        unsafe { std::slice::from_raw_parts(b.as_ptr(), (b.nrows() - 1) * b.row_stride() as usize + b.ncols()) };
    Product { out: out.as_mut(), weights: a, source, starts, strips_apart: None, alpha, accumulate }.run();
}
