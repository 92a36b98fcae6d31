//! Folds along or across the rows of a matrix. As in [`super::fold`], their order is the same on every instruction set.

use super::fold::{FEW_LANES, LANES, fetch_ahead, pairs};
use crate::exec::simd::is_amd;
use std::hint::{black_box, select_unpredictable};

/// `count` rows of `width` elements, `stride` apart.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    pub elements: &'a [T],
    pub count: usize,
    pub width: usize,
    pub stride: usize,
}

impl<'a, T> Rows<'a, T> {
    #[inline(always)]
    pub fn get(&self, row: usize) -> &'a [T] {
        &self.elements[row * self.stride..][..self.width]
    }

    /// The elements in the four rows that are folded at once.
    #[inline(always)]
    pub fn abreast(&self) -> usize {
        4 * self.width
    }

    #[inline(always)]
    fn four(&self, first: usize, apart: usize) -> [&'a [T]; 4] {
        [self.get(first), self.get(first + apart), self.get(first + 2 * apart), self.get(first + 3 * apart)]
    }
}

/// Folds four rows of one length, each in its own lanes, so that its bits do not depend on its company. The `rest` of a
/// row is taken from the block that ends with it, so a row has at least [`FEW_LANES`] elements.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "one index steps through all four rows")]
fn side_by_side<T: Copy, A: Copy, const WHOLE: bool>(
    rows: [&[T]; 4],
    rest: usize,
    start: A,
    step: impl Fn(A, T) -> A,
    merge: impl Fn(A, A) -> A,
) -> [A; 4] {
    let count = rows[0].len() / FEW_LANES;
    let blocks: [_; 4] = std::array::from_fn(
        #[inline(always)]
        |row| &rows[row].as_chunks::<FEW_LANES>().0[..count],
    );
    let mut lanes = [[start; FEW_LANES]; 4];
    for row in 0..4 {
        let last = rows[row].last_chunk::<FEW_LANES>().expect("long enough");
        for lane in 0..FEW_LANES {
            lanes[row][lane] = select_unpredictable(lane + rest >= FEW_LANES, step(start, last[lane]), start);
        }
    }
    let mut advance = std::convert::identity(
        #[inline(always)]
        |blocks: [&[T; FEW_LANES]; 4]| {
            for row in 0..4 {
                for lane in 0..FEW_LANES {
                    lanes[row][lane] = step(lanes[row][lane], blocks[row][lane]);
                }
            }
        },
    );
    let paired = if WHOLE && !is_amd() { count / 2 } else { 0 };
    let pairs: [_; 4] = std::array::from_fn(
        #[inline(always)]
        |row| &pairs(rows[row])[..paired],
    );
    for nth in 0..paired {
        let pairs = [&pairs[0][nth], &pairs[1][nth], &pairs[2][nth], &pairs[3][nth]];
        pairs.into_iter().for_each(fetch_ahead);
        advance([&pairs[0][0], &pairs[1][0], &pairs[2][0], &pairs[3][0]]);
        advance([&pairs[0][1], &pairs[1][1], &pairs[2][1], &pairs[3][1]]);
    }
    for nth in 2 * paired..count {
        advance([&blocks[0][nth], &blocks[1][nth], &blocks[2][nth], &blocks[3][nth]]);
    }
    // A row's lanes are otherwise split between registers to suit what follows, and shuffled as they are widened.
    let lanes = if WHOLE { black_box(lanes) } else { lanes };
    let (mut halves, mut totals) = ([[start; 4]; 4], [start; 4]);
    for row in 0..4 {
        for lane in 0..4 {
            halves[row][lane] = merge(lanes[row][lane], lanes[row][lane + 4]);
        }
    }
    // Hidden as in `fold::in_lanes`.
    for (total, [a, b, c, d]) in totals.iter_mut().zip(black_box(halves)) {
        *total = merge(merge(a, c), merge(b, d));
    }
    totals
}

/// A shorter row is folded in order.
pub const SHORTEST_GROUPED: usize = 2 * FEW_LANES;

#[inline(always)]
pub(super) fn fold_rows<T: Copy, A: Copy>(
    out: &mut [A],
    rows: Rows<'_, T>,
    start: A,
    step: impl Fn(A, T) -> A + Copy,
    merge: impl Fn(A, A) -> A + Copy,
) {
    if size_of::<A>() > size_of::<T>() && rows.width >= 2 * LANES {
        by_quarters::<T, A, true>(out, rows, start, step, merge);
    } else {
        by_quarters::<T, A, false>(out, rows, start, step, merge);
    }
}

/// The `nth` of each quarter of `0..count`, which makes four long streams to prefetch. The last is taken again to fill a
/// group, since one alone is no faster than four.
#[inline(always)]
fn from_each_quarter(nth: usize, count: usize) -> [usize; 4] {
    let (quarter, last) = (count.div_ceil(4), count - 1);
    [nth, last.min(nth + quarter), last.min(nth + 2 * quarter), last.min(nth + 3 * quarter)]
}

#[inline(always)]
fn by_quarters<T: Copy, A: Copy, const WHOLE: bool>(
    out: &mut [A],
    rows: Rows<'_, T>,
    start: A,
    step: impl Fn(A, T) -> A + Copy,
    merge: impl Fn(A, A) -> A + Copy,
) {
    // Hidden, since the optimiser splits registers around a lane that it knows to be unused.
    let rest = black_box(rows.width % FEW_LANES);
    for nth in 0..out.len().div_ceil(4) {
        let [a, b, c, d] = from_each_quarter(nth, out.len());
        [out[a], out[b], out[c], out[d]] =
            side_by_side::<T, A, WHOLE>([rows.get(a), rows.get(b), rows.get(c), rows.get(d)], rest, start, step, merge);
    }
}

/// Four rows at a time quarter the traffic to the totals. One from each quarter makes four long streams to prefetch.
#[inline(always)]
pub(super) fn fold_columns<T: Copy, A: Copy>(
    out: &mut [A],
    rows: Rows<'_, T>,
    start: A,
    step: impl Fn(A, T) -> A + Copy,
) {
    #[inline(always)]
    fn pass<T: Copy, A: Copy, const ROWS: usize>(
        out: &mut [A],
        rows: [&[T]; 4],
        before: impl Fn(A) -> A,
        step: impl Fn(A, T) -> A,
    ) {
        let [a, b, c, d] = rows;
        for ((((total, &a), &b), &c), &d) in out.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            let (terms, mut sum) = ([a, b, c, d], before(*total));
            for &term in &terms[..ROWS] {
                sum = step(sum, term);
            }
            *total = sum;
        }
    }
    let (quarter, odd) = (rows.count / 4, rows.count % 4);
    let first = [rows.get(0), rows.get(odd / 2), rows.get(odd / 3 * 2), rows.get(0)];
    match odd {
        0 => out.fill(start),
        1 => pass::<T, A, 1>(out, first, |_| start, step),
        2 => pass::<T, A, 2>(out, first, |_| start, step),
        _ => pass::<T, A, 3>(out, first, |_| start, step),
    }
    for row in odd..odd + quarter {
        pass::<T, A, 4>(out, rows.four(row, quarter), |total| total, step);
    }
}

/// The fewest columns that [`fold_blocks`] takes.
pub const NARROWEST_BLOCK: usize = 4;

/// Folds the columns of blocks like the `first`, which are `apart`. Four blocks at a time keep enough totals in registers,
/// and each column is folded in order, so its bits do not depend on its company.
#[inline(always)]
pub(super) fn fold_blocks<T: Copy, A: Copy>(
    out: &mut [A],
    (first, apart): (Rows<'_, T>, usize),
    start: A,
    step: impl Fn(A, T) -> A + Copy,
) {
    #[inline(always)]
    fn strip<T: Copy, A: Copy, const N: usize>(
        out: &mut [A],
        (first, apart): (Rows<'_, T>, usize),
        (blocks, left): ([usize; 4], usize),
        start: A,
        step: impl Fn(A, T) -> A,
    ) {
        let last = (first.count - 1) * first.stride;
        let mut strips = [&[][..]; 4];
        for nth in 0..4 {
            strips[nth] = &first.elements[blocks[nth] * apart + left..][..last + N];
        }
        let (mut totals, mut at) = ([[start; N]; 4], 0);
        for _ in 0..first.count {
            for nth in 0..4 {
                let terms = &strips[nth][at..][..N];
                for lane in 0..N {
                    totals[nth][lane] = step(totals[nth][lane], terms[lane]);
                }
            }
            at += first.stride;
        }
        for nth in 0..4 {
            out[blocks[nth] * first.width + left..][..N].copy_from_slice(&totals[nth]);
        }
    }
    let (width, count) = (first.width, out.len() / first.width);
    for nth in 0..count.div_ceil(4) {
        let blocks = from_each_quarter(nth, count);
        let mut left = 0;
        // The last strip overlaps the one before it.
        while left < width {
            if width >= FEW_LANES && width - left > NARROWEST_BLOCK {
                strip::<T, A, FEW_LANES>(out, (first, apart), (blocks, left.min(width - FEW_LANES)), start, step);
                left += FEW_LANES;
            } else {
                strip::<T, A, NARROWEST_BLOCK>(
                    out,
                    (first, apart),
                    (blocks, left.min(width - NARROWEST_BLOCK)),
                    start,
                    step,
                );
                left += NARROWEST_BLOCK;
            }
        }
    }
}
