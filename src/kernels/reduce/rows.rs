//! Folds along or across the rows of a matrix. As in [`super::fold`], their order is the same on every instruction set.

use super::fold::FEW_LANES;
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

    /// Copies each column to a row of `out`, and returns those.
    pub fn transpose_into(self, out: &mut [T]) -> Rows<'_, T>
    where
        T: Pod,
    {
        let out = &mut out[..self.width * self.count];
        let from = MatRef::from_column_major_slice_with_stride(self.elements, self.width, self.count, self.stride);
        copy_matrix(MatMut::from_row_major_slice_mut(out, self.width, self.count), from);
        Rows::packed(out, self.count)
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &'a [T] {
        &self.elements[row * self.stride..][..self.width]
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
fn side_by_side<T: Copy, A: Copy>(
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
    for nth in 0..count {
        for row in 0..4 {
            for lane in 0..FEW_LANES {
                lanes[row][lane] = step(lanes[row][lane], blocks[row][nth][lane]);
            }
        }
    }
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

/// Folds four rows at a time, one from each quarter (`reduce/sum matrix dim 1`). The last is taken again to fill a group.
#[inline(always)]
pub(super) fn fold_rows<T: Copy, A: Copy>(
    out: &mut [A],
    rows: Rows<'_, T>,
    start: A,
    step: impl Fn(A, T) -> A + Copy,
    merge: impl Fn(A, A) -> A + Copy,
) {
    // Hidden, since the optimiser splits registers around a lane that it knows to be unused.
    let rest = black_box(rows.width % FEW_LANES);
    let (quarter, last) = (out.len().div_ceil(4), out.len() - 1);
    for a in 0..quarter {
        let (b, c, d) = (last.min(a + quarter), last.min(a + 2 * quarter), last.min(a + 3 * quarter));
        [out[a], out[b], out[c], out[d]] =
            side_by_side([rows.get(a), rows.get(b), rows.get(c), rows.get(d)], rest, start, step, merge);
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
