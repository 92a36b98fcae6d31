//! Reductions of slices. Lanes are combined in a fixed order, so the result is the same on every instruction set.

use super::Number;
use super::lanes::update;
use crate::element::Element;
use std::ops::Range;

pub const LANES: usize = 32;
const FEW_LANES: usize = 8;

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
    let ((x_blocks, x_rest), (y_blocks, y_rest)) = (xs.as_chunks::<LANES>(), ys.as_chunks::<LANES>());
    if A::INTEGER || x_blocks.is_empty() {
        return in_order(xs, ys, start, step);
    }
    let mut lanes = in_lanes(x_blocks, y_blocks, [start; LANES], &step);
    halve(&mut lanes, [16, 8], &merge);
    fold_few(x_rest, y_rest, *lanes.first_chunk().expect("fewer"), step, merge)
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
pub(super) fn in_lanes<T: Copy, A: Copy, const N: usize>(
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
    std::hint::black_box(lanes)
}

/// Merges the upper half of the lanes into the lower, once for each of `halves`.
#[inline(always)]
pub(super) fn halve<A: Copy, const N: usize>(lanes: &mut [A], halves: [usize; N], merge: impl Fn(A, A) -> A) {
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
    let blocks = xs.as_chunks::<LANES>().0;
    let mut skipped = 0;
    for block in blocks {
        let mut found = false;
        for &x in block {
            found |= wanted(x);
        }
        if found {
            break;
        }
        skipped += LANES;
    }
    xs[skipped..].iter().position(|&x| wanted(x)).map(|at| skipped + at)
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
}

/// Rows of these lengths would spend longer merging many lanes than filling them.
pub(super) const MEDIUM: Range<usize> = LANES..160;

/// Four rows at a time, in four lanes each. The last row is taken again to fill its group.
#[inline(always)]
pub(super) fn fold_medium_rows<T: Copy, A: Copy>(
    out: &mut [A],
    rows: Rows<'_, T>,
    start: A,
    step: impl Fn(A, T) -> A + Copy,
    merge: impl Fn(A, A) -> A,
) {
    let (count, last) = (rows.width / 4, out.len() - 1);
    for (out, top) in out.chunks_mut(4).zip((0..).step_by(4)) {
        let group =
            [rows.get(top), rows.get(last.min(top + 1)), rows.get(last.min(top + 2)), rows.get(last.min(top + 3))];
        let lanes = side_by_side::<T, A, 4, 4>(group, start, step);
        for ((out, [a, b, c, d]), row) in out.iter_mut().zip(lanes).zip(group) {
            *out = row[count * 4..].iter().copied().fold(merge(merge(a, c), merge(b, d)), step);
        }
    }
}

/// Folds the whole blocks of rows of one length, each in its own lanes, so that its bits do not depend on its company.
#[inline(always)]
pub(super) fn side_by_side<T: Copy, A: Copy, const ROWS: usize, const WIDTH: usize>(
    rows: [&[T]; ROWS],
    start: A,
    step: impl Fn(A, T) -> A,
) -> [[A; WIDTH]; ROWS] {
    let count = rows[0].len() / WIDTH;
    let blocks: [_; ROWS] = std::array::from_fn(
        #[inline(always)]
        |row| &rows[row].as_chunks::<WIDTH>().0[..count],
    );
    let mut lanes = [[start; WIDTH]; ROWS];
    for nth in 0..count {
        for (lanes, blocks) in lanes.iter_mut().zip(blocks) {
            for lane in 0..WIDTH {
                lanes[lane] = step(lanes[lane], blocks[nth][lane]);
            }
        }
    }
    // Hidden as in `in_lanes`.
    std::hint::black_box(lanes)
}

#[inline(always)]
pub(super) fn fold_columns<T: Copy, A: Copy>(
    out: &mut [A],
    rows: Rows<'_, T>,
    start: A,
    step: impl Fn(A, T) -> A + Copy,
) {
    out.fill(start);
    // Four rows at a time quarter the traffic to the totals. One from each quarter makes four long streams to prefetch.
    let quarter = rows.count / 4;
    for row in 0..quarter {
        let [a, b, c, d] =
            [rows.get(row), rows.get(row + quarter), rows.get(row + 2 * quarter), rows.get(row + 3 * quarter)];
        for ((((total, &a), &b), &c), &d) in out.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *total = step(step(step(step(*total, a), b), c), d);
        }
    }
    for row in rows.count / 4 * 4..rows.count {
        update(out, rows.get(row), step);
    }
}
