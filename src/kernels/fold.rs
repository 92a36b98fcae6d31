//! Reductions of slices. Lanes are combined in a fixed order, so the result is the same on every instruction set.

use super::Number;
use crate::element::Element;
use crate::exec::simd::{is_amd, prefetch};
use std::hint::{black_box, select_unpredictable};

pub const LANES: usize = 32;
pub const FEW_LANES: usize = 8;
/// A run of this length is folded as several streams.
pub const STREAMED: usize = 1 << 12;

/// Two blocks of floats fill a cache line.
type Pair<T> = [[T; FEW_LANES]; 2];

#[inline(always)]
fn pairs<T>(xs: &[T]) -> &[Pair<T>] {
    xs.as_chunks().0.as_chunks().0
}

/// Widening takes so many instructions that Intel's cores do not look far enough ahead to keep the memory busy. Each
/// request takes the place of a load, so a line is asked for only once, and on AMD's cores not at all.
#[inline(always)]
fn fetch_ahead<T>(pair: &Pair<T>) {
    prefetch(std::ptr::from_ref(pair).wrapping_byte_add(1 << 10));
}

/// Folds pairs of elements in independent lanes, or a short run in order. For use inside `vectorised!`.
/// Integers may be reordered, so the compiler makes better lanes for them by itself.
#[inline(always)]
pub fn fold2<T: Copy, A: Element>(
    xs: &[T],
    ys: &[T],
    start: A,
    step: impl Fn(A, T, T) -> A,
    merge: impl Fn(A, A) -> A,
) -> A {
    fold2_in::<T, A, LANES>(xs, ys, start, step, merge)
}

/// [`fold2`] in 16 or 32 lanes.
#[inline(always)]
fn fold2_in<T: Copy, A: Element, const N: usize>(
    xs: &[T],
    ys: &[T],
    start: A,
    step: impl Fn(A, T, T) -> A,
    merge: impl Fn(A, A) -> A,
) -> A {
    let ((x_blocks, x_rest), (y_blocks, y_rest)) = (xs.as_chunks::<N>(), ys.as_chunks::<N>());
    if A::INTEGER || x_blocks.is_empty() {
        return in_order(xs, ys, start, step);
    }
    fold_rest(x_rest, y_rest, in_lanes(x_blocks, y_blocks, [start; N], &step), step, merge)
}

/// Goes on from the totals of 16 or 32 lanes.
#[inline(always)]
fn fold_rest<T: Copy, A: Copy, const N: usize>(
    xs: &[T],
    ys: &[T],
    mut lanes: [A; N],
    step: impl Fn(A, T, T) -> A,
    merge: impl Fn(A, A) -> A,
) -> A {
    if N == LANES {
        halve(&mut lanes, [16], &merge);
    }
    halve(&mut lanes, [8], &merge);
    fold_few(xs, ys, *lanes.first_chunk().expect("fewer"), step, merge)
}

/// [`fold2_in`] for a run that may not be in the cache. Each few lanes take their own part of a long one, since several
/// streams arrive faster than one.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
pub fn fold2_in_streams<T: Copy, A: Element, const N: usize>(
    xs: &[T],
    ys: &[T],
    start: A,
    step: impl Fn(A, T, T) -> A,
    merge: impl Fn(A, A) -> A,
) -> A {
    if A::INTEGER || xs.len() < STREAMED {
        return fold2_in::<T, A, N>(xs, ys, start, step, merge);
    }
    let (count, mut lanes) = (xs.len() / (2 * N), [start; N]);
    let mut streams: [[&[Pair<T>]; 2]; LANES / FEW_LANES] = Default::default();
    for stream in 0..N / FEW_LANES {
        streams[stream] = [&pairs(xs)[stream * count..][..count], &pairs(ys)[stream * count..][..count]];
    }
    let fetches = size_of::<A>() > size_of::<T>() && !is_amd();
    for nth in 0..count {
        if fetches {
            for stream in 0..N / FEW_LANES {
                fetch_ahead(&streams[stream][0][nth]);
                if !std::ptr::eq(xs, ys) {
                    fetch_ahead(&streams[stream][1][nth]);
                }
            }
        }
        for stream in 0..N / FEW_LANES {
            let ([x, y], lanes) = (streams[stream], &mut lanes[stream * FEW_LANES..]);
            for block in 0..2 {
                for lane in 0..FEW_LANES {
                    lanes[lane] = step(lanes[lane], x[nth][block][lane], y[nth][block][lane]);
                }
            }
        }
    }
    // Hidden as in `in_lanes`.
    fold_rest(&xs[2 * N * count..], &ys[2 * N * count..], black_box(lanes), step, merge)
}

/// Goes on from the totals of a few lanes.
#[inline(always)]
pub fn fold_few<T: Copy, A: Copy>(
    xs: &[T],
    ys: &[T],
    lanes: [A; FEW_LANES],
    step: impl Fn(A, T, T) -> A,
    merge: impl Fn(A, A) -> A,
) -> A {
    let ((x_blocks, x_rest), (y_blocks, y_rest)) = (xs.as_chunks(), ys.as_chunks());
    let mut lanes = in_lanes(x_blocks, y_blocks, lanes, &step);
    halve(&mut lanes, [4, 2, 1], merge);
    in_order(x_rest, y_rest, lanes[0], step)
}

#[inline(always)]
fn in_lanes<T: Copy, A: Copy, const N: usize>(
    xs: &[[T; N]],
    ys: &[[T; N]],
    mut lanes: [A; N],
    step: impl Fn(A, T, T) -> A,
) -> [A; N] {
    for (x, y) in xs.iter().zip(ys) {
        for lane in 0..N {
            lanes[lane] = step(lanes[lane], x[lane], y[lane]);
        }
    }
    // Hidden from the optimiser, which otherwise narrows the vectors above to suit what follows.
    black_box(lanes)
}

/// Merges the upper half of the lanes into the lower, once for each of `halves`.
#[inline(always)]
fn halve<A: Copy, const N: usize>(lanes: &mut [A], halves: [usize; N], merge: impl Fn(A, A) -> A) {
    for half in halves {
        for lane in 0..half {
            lanes[lane] = merge(lanes[lane], lanes[lane + half]);
        }
    }
}

#[inline(always)]
fn in_order<T: Copy, A>(xs: &[T], ys: &[T], mut total: A, step: impl Fn(A, T, T) -> A) -> A {
    for (&x, &y) in xs.iter().zip(ys) {
        total = step(total, x, y);
    }
    total
}

#[inline(always)]
pub fn sum_by<T: Copy, A: Number>(xs: &[T], ys: &[T], term: impl Fn(T, T) -> A) -> A {
    fold2(xs, ys, A::ZERO, |total, x, y| total.plus(term(x, y)), A::plus)
}

/// The first position where `wanted` holds, searching a block at a time.
#[inline(always)]
pub fn find<T: Copy>(xs: &[T], wanted: impl Fn(T) -> bool) -> Option<usize> {
    let Some(last) = xs.len().checked_sub(LANES) else { return xs.iter().position(|&x| wanted(x)) };
    let mut skipped = 0;
    for block in xs.as_chunks::<LANES>().0 {
        let mut found = false;
        for &x in block {
            found |= wanted(x);
        }
        if found {
            break;
        }
        skipped += LANES;
    }
    // Hidden, or the optimiser keeps each lane's answer in the loop above.
    let start = black_box(skipped.min(last));
    let bits = bits_where::<T, LANES>(xs[start..].first_chunk().expect("long enough"), wanted);
    (bits != 0).then(|| start + bits.trailing_zeros() as usize)
}

/// A bit for each element, set where `wanted` holds.
#[inline(always)]
pub fn bits_where<T: Copy, const N: usize>(block: &[T; N], wanted: impl Fn(T) -> bool) -> u32 {
    let mut bits = 0;
    for (nth, &x) in block.iter().enumerate() {
        bits |= u32::from(wanted(x)) << nth;
    }
    bits
}

/// What `pick` makes of at least `N` floats, and whether a NaN may be among them. Their sum tells, on ports that picking
/// leaves idle.
#[inline(always)]
pub fn pick_unchecked<T: Number, const N: usize>(xs: &[T], pick: impl Fn(T, T) -> T) -> (T, bool) {
    let last = *xs.last_chunk::<N>().expect("long enough");
    let (mut picks, mut sums) = (last, last);
    for block in xs.as_chunks::<N>().0 {
        for lane in 0..N {
            (picks[lane], sums[lane]) = (pick(picks[lane], block[lane]), sums[lane].plus(block[lane]));
        }
    }
    // Hidden as in `in_lanes`.
    let (mut picks, sums) = (black_box(picks), black_box(sums));
    halve(&mut picks, [N / 2, N / 4, N / 8, N / 16, N / 32], pick);
    (picks[0], sums.iter().fold(false, |any, sum| any | sum.is_unordered()))
}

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
    // Hidden as in `in_lanes`.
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

/// Takes a row from each quarter at once, which makes four long streams to prefetch.
#[inline(always)]
fn by_quarters<T: Copy, A: Copy, const WHOLE: bool>(
    out: &mut [A],
    rows: Rows<'_, T>,
    start: A,
    step: impl Fn(A, T) -> A + Copy,
    merge: impl Fn(A, A) -> A + Copy,
) {
    let (quarter, last) = (out.len().div_ceil(4), out.len() - 1);
    // Hidden, since the optimiser splits registers around a lane that it knows to be unused.
    let rest = black_box(rows.width % FEW_LANES);
    for a in 0..quarter {
        // The last row is taken again to fill a group, since a row alone is no faster than four.
        let [b, c, d] = [last.min(a + quarter), last.min(a + 2 * quarter), last.min(a + 3 * quarter)];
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
    let quarter = count.div_ceil(4);
    for a in 0..quarter {
        // As in `by_quarters`.
        let blocks =
            [a, (count - 1).min(a + quarter), (count - 1).min(a + 2 * quarter), (count - 1).min(a + 3 * quarter)];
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
