//! Reductions that can be done in parts: folds, extremes and moments.

use super::fold::{LANES, find, fold2, pick_unchecked, sum_by};
use super::rows::{Rows, fold_columns, fold_rows, fold_short_rows};
use crate::cpu::tuning::GROUPED_ROWS;
use crate::element::{DType, Element};
use crate::kernels::{Number, Real};
use bytemuck::Pod;
use std::hint::select_unpredictable;

/// `first` is the position of a part's first element or row.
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
fn each_row<T, R: Reducer<T> + ?Sized>(reducer: &R, out: &mut [R::Partial], rows: Rows<'_, T>, first: usize) {
    for (nth, out) in out.iter_mut().enumerate() {
        *out = reducer.row(rows.get(nth), first);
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
        let step = |total, x, _| (self.merge)(total, (self.term)(x));
        fold2(xs, xs, self.start, step, |a, b| (self.merge)(a, b))
    }

    #[inline(always)]
    fn rows(&self, out: &mut [A], rows: Rows<'_, T>, first: usize) {
        let step = |total, x| (self.merge)(total, (self.term)(x));
        if rows.width < GROUPED_ROWS.start {
            fold_short_rows(out, rows, self.start, step);
        } else if rows.width < GROUPED_ROWS.end && !A::INTEGER {
            fold_rows(out, rows, self.start, step, |a, b| (self.merge)(a, b));
        } else {
            each_row(self, out, rows, first);
        }
    }

    #[inline(always)]
    fn columns(&self, out: &mut [A], rows: Rows<'_, T>, _: usize) {
        fold_columns(out, rows, self.start, |total, x| (self.merge)(total, (self.term)(x)));
    }

    fn merge(&self, earlier: A, later: A) -> A {
        (self.merge)(earlier, later)
    }
}

/// Sums in the wide type: double for floats, and 64 bits for integers.
#[inline(always)]
pub fn adder<T: Number>() -> impl Reducer<T, Partial = T::Wide> {
    Fold { start: T::Wide::ZERO, term: T::cast::<T::Wide>, merge: T::Wide::plus }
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
        let pick = |a: T, b: T| if (LARGEST && a > b) || (!LARGEST && a < b) { a } else { b };
        let at = if xs.len() < LANES {
            let keep = |(at, best), (nth, &x)| select_unpredictable(Self::beats(x, best), (nth, x), (at, best));
            xs.iter().enumerate().fold((0, xs[0]), keep).0
        } else {
            let (best, may_hold_nan) = match T::DTYPE {
                DType::Float => pick_unchecked::<T, LANES>(xs, pick),
                DType::Double => pick_unchecked::<T, { LANES / 2 }>(xs, pick),
                _ => (fold2(xs, xs, xs[0], |best, x, _| pick(best, x), pick), false),
            };
            let nan = if may_hold_nan { find(xs, T::is_unordered) } else { None };
            if nan.is_some() { nan } else { find(xs, |x| x == best) }.unwrap_or(0)
        };
        Self::partial(first + at, xs[at])
    }

    #[inline(always)]
    fn columns(&self, out: &mut [[u64; 2]], rows: Rows<'_, T>, first: usize) {
        let (mut values, mut places) = (rows.get(0).to_vec(), vec![0u32; rows.width]);
        // Every element is stored anew. Keeping an old one in place compiles to a masked store, which is slow in AVX2.
        let mut next = values.clone();
        for row in 1..rows.count {
            for (((next, &best), place), &x) in next.iter_mut().zip(&values).zip(&mut places).zip(rows.get(row)) {
                let beats = Self::beats(x, best);
                *next = select_unpredictable(beats, x, best);
                *place = (*place).max(select_unpredictable(beats, row as u32, 0));
            }
            std::mem::swap(&mut values, &mut next);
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
