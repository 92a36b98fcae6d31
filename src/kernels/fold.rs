//! Reductions of slices. Lanes are combined in a fixed order, so the result is the same on every instruction set.

use super::lanes::update;
use super::{Number, Real};
use crate::element::Element;
use bytemuck::Pod;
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

/// A reduction that can be done in parts. `first` is the position of a part's first element or row.
pub trait Reducer<T>: Sync {
    type Partial: Pod + Send + Sync;
    /// How often it reads each element.
    const PASSES: usize = 1;
    /// Whether it matters where an element lies.
    const USES_POSITIONS: bool = false;

    /// Reduces a run that is not empty. Inlined into `vectorised!`.
    fn row(&self, xs: &[T], first: usize) -> Self::Partial;
    /// Reduces each row. Inlined into `vectorised!`.
    #[inline(always)]
    fn rows(&self, out: &mut [Self::Partial], rows: Rows<'_, T>, first: usize) {
        each_row(self, out, rows, first);
    }
    /// Reduces each column. Inlined into `vectorised!`.
    fn columns(&self, out: &mut [Self::Partial], rows: Rows<'_, T>, first: usize);
    fn merge(&self, earlier: Self::Partial, later: Self::Partial) -> Self::Partial;
}

#[inline(always)]
pub(super) fn each_row<T, R: Reducer<T> + ?Sized>(
    reducer: &R,
    out: &mut [R::Partial],
    rows: Rows<'_, T>,
    first: usize,
) {
    for (nth, out) in out.iter_mut().enumerate() {
        *out = reducer.row(rows.get(nth), first);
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

/// Combines a term for each element with an associative operation.
pub struct Fold<A, F, M> {
    pub start: A,
    pub term: F,
    pub merge: M,
}

impl<T: Copy, A: Element, F: Fn(T) -> A + Sync, M: Fn(A, A) -> A + Sync> Reducer<T> for Fold<A, F, M> {
    type Partial = A;

    #[inline(always)]
    fn row(&self, xs: &[T], _: usize) -> A {
        fold2(xs, xs, self.start, |total, x, _| (self.merge)(total, (self.term)(x)), &self.merge)
    }

    #[inline(always)]
    fn rows(&self, out: &mut [A], rows: Rows<'_, T>, first: usize) {
        if A::INTEGER || !MEDIUM.contains(&rows.width) {
            return each_row(self, out, rows, first);
        }
        fold_medium_rows(out, rows, self.start, |total, x| (self.merge)(total, (self.term)(x)), &self.merge);
    }

    #[inline(always)]
    fn columns(&self, out: &mut [A], rows: Rows<'_, T>, _: usize) {
        fold_columns(out, rows, self.start, |total, x| (self.merge)(total, (self.term)(x)));
    }

    fn merge(&self, earlier: A, later: A) -> A {
        (self.merge)(earlier, later)
    }
}

/// The first largest or smallest element, or the first NaN. A partial is its position and its bytes.
pub struct Extreme<const LARGEST: bool>;

impl<const LARGEST: bool> Extreme<LARGEST> {
    #[inline(always)]
    pub fn beats<T: Number>(new: T, best: T) -> bool {
        !(if LARGEST { new <= best } else { new >= best }) & !best.is_unordered()
    }

    #[inline(always)]
    fn partial<T: Number>(position: usize, value: T) -> [u64; 2] {
        [position as u64, if T::INTEGER { value.to_i64() as u64 } else { value.to_f64().to_bits() }]
    }

    #[inline(always)]
    pub fn value<T: Number>([_, bits]: [u64; 2]) -> T {
        if T::INTEGER { T::from_i64(bits as i64) } else { T::from_f64(f64::from_bits(bits)) }
    }
}

impl<T: Number, const LARGEST: bool> Reducer<T> for Extreme<LARGEST> {
    type Partial = [u64; 2];
    const PASSES: usize = 2;
    const USES_POSITIONS: bool = true;

    #[inline(always)]
    fn row(&self, xs: &[T], first: usize) -> [u64; 2] {
        let pick = |a: T, b: T| if LARGEST { a.larger(b) } else { a.smaller(b) };
        let at = if xs.len() < LANES {
            let keep =
                |(at, best), (nth, &x)| std::hint::select_unpredictable(Self::beats(x, best), (nth, x), (at, best));
            xs.iter().enumerate().fold((0, xs[0]), keep).0
        } else {
            let best = fold2(xs, xs, xs[0], |best, x, _| pick(best, x), pick);
            if best.is_unordered() { find(xs, T::is_unordered) } else { find(xs, |x| x == best) }.unwrap_or(0)
        };
        Self::partial(first + at, xs[at])
    }

    #[inline(always)]
    fn columns(&self, out: &mut [[u64; 2]], rows: Rows<'_, T>, first: usize) {
        let (mut values, mut places) = (rows.get(0).to_vec(), vec![0u32; rows.width]);
        for row in 1..rows.count {
            for ((best, place), &x) in values.iter_mut().zip(&mut places).zip(rows.get(row)) {
                (*best, *place) = if Self::beats(x, *best) { (x, row as u32) } else { (*best, *place) };
            }
        }
        for ((out, value), place) in out.iter_mut().zip(values).zip(places) {
            *out = Self::partial(first + place as usize, value);
        }
    }

    fn merge(&self, earlier: [u64; 2], later: [u64; 2]) -> [u64; 2] {
        if Self::beats::<T>(Self::value(later), Self::value(earlier)) { later } else { earlier }
    }
}

/// Count, mean and summed squared deviation. Each part takes two passes while it is in the cache, and parts merge by
/// Chan's formula, so a large mean costs no accuracy.
pub struct Moments;

impl<T: Real> Reducer<T> for Moments {
    type Partial = [f64; 3];
    const PASSES: usize = 2;

    #[inline(always)]
    fn row(&self, xs: &[T], _: usize) -> [f64; 3] {
        let count = xs.len() as f64;
        let mean = sum_by(xs, xs, |x, _| x.cast::<f64>()) / count;
        [count, mean, sum_by(xs, xs, |x, _| (x.cast::<f64>() - mean).powi(2))]
    }

    #[inline(always)]
    fn columns(&self, out: &mut [[f64; 3]], rows: Rows<'_, T>, first: usize) {
        let count = rows.count as f64;
        let (mut means, mut squares) = (vec![0.0; rows.width], vec![0.0; rows.width]);
        Fold { start: 0.0, term: T::cast::<f64>, merge: f64::plus }.columns(&mut means, rows, first);
        means.iter_mut().for_each(|mean| *mean /= count);
        for row in 0..rows.count {
            for ((square, mean), x) in squares.iter_mut().zip(&means).zip(rows.get(row)) {
                *square += (x.cast::<f64>() - mean).powi(2);
            }
        }
        for ((out, mean), square) in out.iter_mut().zip(means).zip(squares) {
            *out = [count, mean, square];
        }
    }

    fn merge(&self, [m, a, a_squares]: [f64; 3], [n, b, b_squares]: [f64; 3]) -> [f64; 3] {
        let share = n / (m + n);
        [m + n, a + (b - a) * share, a_squares + b_squares + (b - a).powi(2) * m * share]
    }
}
