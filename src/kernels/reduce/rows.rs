//! Folds along or across the rows of a matrix. As in [`super::fold`], their order is the same on every instruction set.

use super::fold::{FEW_LANES, LANES, fetch_ahead, pairs};
use crate::cpu::is_amd;
use crate::kernels::lanes::transform;
use crate::strided::copy_matrix;
use bytemuck::Pod;
use faer::{MatMut, MatRef};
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
    /// Rows without gaps.
    #[inline(always)]
    pub fn packed(elements: &'a [T], width: usize) -> Self {
        Self { elements, count: elements.len() / width, width, stride: width }
    }

    /// Copies the rows so that each column is contiguous.
    pub fn turn_into(self, columns: &mut [T])
    where
        T: Pod,
    {
        let from = MatRef::from_column_major_slice_with_stride(self.elements, self.width, self.count, self.stride);
        copy_matrix(MatMut::from_row_major_slice_mut(columns, self.width, self.count), from);
    }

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

/// Folds the columns of blocks like the `first`, which are `apart`. A strip keeps its totals in registers, and takes as many
/// of four blocks at once as give it enough of them. Each column is folded in order, so its bits do not depend on its company.
#[inline(always)]
pub(super) fn fold_blocks<T: Copy, A: Copy>(
    out: &mut [A],
    (first, apart): (Rows<'_, T>, usize),
    start: A,
    step: impl Fn(A, T) -> A + Copy,
) {
    /// Takes `N` columns from `left` on, or the last `N`, and returns `N`.
    #[inline(always)]
    fn strip<T: Copy, A: Copy, const BLOCKS: usize, const N: usize>(
        out: &mut [A],
        (first, apart): (Rows<'_, T>, usize),
        (four, left): ([usize; 4], usize),
        start: A,
        step: impl Fn(A, T) -> A,
    ) -> usize {
        let (left, last) = (left.min(first.width - N), (first.count - 1) * first.stride);
        for blocks in four.as_chunks::<BLOCKS>().0 {
            let mut strips = [&[][..]; BLOCKS];
            for nth in 0..BLOCKS {
                strips[nth] = &first.elements[blocks[nth] * apart + left..][..last + N];
            }
            let (mut totals, mut at) = ([[start; N]; BLOCKS], 0);
            for _ in 0..first.count {
                for nth in 0..BLOCKS {
                    let terms = &strips[nth][at..][..N];
                    for lane in 0..N {
                        totals[nth][lane] = step(totals[nth][lane], terms[lane]);
                    }
                }
                at += first.stride;
            }
            for nth in 0..BLOCKS {
                out[blocks[nth] * first.width + left..][..N].copy_from_slice(&totals[nth]);
            }
        }
        N
    }
    let (width, count) = (first.width, out.len() / first.width);
    for nth in 0..count.div_ceil(4) {
        let (four, mut left) = (from_each_quarter(nth, count), 0);
        while left < width {
            left += match (width, width - left) {
                (32.., 25..) => strip::<T, A, 1, 32>(out, (first, apart), (four, left), start, step),
                (16.., 13..) => strip::<T, A, 2, 16>(out, (first, apart), (four, left), start, step),
                (8.., 5..) => strip::<T, A, 4, 8>(out, (first, apart), (four, left), start, step),
                _ => strip::<T, A, 4, NARROWEST_BLOCK>(out, (first, apart), (four, left), start, step),
            };
        }
    }
}

/// Folds each row in order. Rows of a known width need no loop, and packed ones go through the lanes together.
#[inline(always)]
pub(super) fn fold_short_rows<T: Copy, A: Copy>(
    out: &mut [A],
    rows: Rows<'_, T>,
    start: A,
    step: impl Fn(A, T) -> A + Copy,
) {
    #[inline(always)]
    fn packed<T: Copy, A: Copy, const N: usize>(out: &mut [A], elements: &[T], fold: impl Fn(&[T]) -> A) {
        transform(
            out,
            elements.as_chunks::<N>().0,
            #[inline(always)]
            |row| fold(&row),
        );
    }
    let fold = std::convert::identity(
        #[inline(always)]
        move |row: &[T]| row.iter().fold(start, |total, &x| step(total, x)),
    );
    match (rows.width, rows.stride) {
        (2, 2) => packed::<T, A, 2>(out, rows.elements, fold),
        (3, 3) => packed::<T, A, 3>(out, rows.elements, fold),
        (4, 4) => packed::<T, A, 4>(out, rows.elements, fold),
        _ => {
            for (nth, out) in out.iter_mut().enumerate() {
                *out = fold(rows.get(nth))
            }
        }
    }
}
