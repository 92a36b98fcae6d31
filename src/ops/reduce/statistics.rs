//! Sums, extremes, moments and histograms. Floats accumulate in double, integers in 64 bits.

use super::driver::{along, any, any_part, extremes, whole, zipped};
use crate::cpu::arch_for;
use crate::element::{DType, Element, Scalar};
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::reduce::fold::{fold2, sum_by};
use crate::kernels::reduce::reducer::{Fold, Moments, Reducer, adder};
use crate::ops::Dest;
use crate::ops::term::same_count;
use crate::tensor::View;
use crate::{parallel, strided};
use bytemuck::cast_slice;

fn multiplier<T: Number>() -> impl Reducer<T, Partial = T::Wide> {
    Fold { start: T::Wide::ONE, term: T::cast::<T::Wide>, merge: T::Wide::times }
}

/// A total that wraps to the elements' type needs no wider one on the way.
fn wrapping_along<T: Number>(
    dest: Dest,
    x: &View,
    dim: usize,
    start: T,
    merge: impl Fn(T, T) -> T + Sync,
) -> Result<View> {
    along(dest, x, dim, &Fold { start, term: |x: T| x, merge }, |total| total)
}

pub fn sum(x: &View) -> Result<Scalar> {
    with_number!(x.dtype(), T => Ok(whole(x, &adder::<T>())?.unwrap_or_default().scalar()))
}

pub fn sum_along(dest: Dest, x: &View, dim: usize) -> Result<View> {
    match x.dtype() {
        dtype if dtype.is_integer() => with_integer!(dtype, T => wrapping_along(dest, x, dim, T::ZERO, T::plus)),
        dtype => with_real!(dtype, T => along::<T, _, T>(dest, x, dim, &adder::<T>(), Element::cast::<T>)),
    }
}

/// The sums of integers along `dim`, as Longs.
pub fn long_sum_along(x: &View, dim: usize) -> Result<View> {
    with_integer!(x.dtype(), T => along::<T, _, i64>(Dest(None), x, dim, &adder::<T>(), |total: i64| total))
}

pub fn prod(x: &View) -> Result<Scalar> {
    with_number!(x.dtype(), T => Ok(whole(x, &multiplier::<T>())?.unwrap_or(Number::ONE).scalar()))
}

pub fn prod_along(dest: Dest, x: &View, dim: usize) -> Result<View> {
    match x.dtype() {
        dtype if dtype.is_integer() => with_integer!(dtype, T => wrapping_along(dest, x, dim, T::ONE, T::times)),
        dtype => with_real!(dtype, T => along(dest, x, dim, &multiplier::<T>(), Element::cast::<T>)),
    }
}

/// The products of integers along `dim`, as Longs.
pub fn long_prod_along(x: &View, dim: usize) -> Result<View> {
    with_integer!(x.dtype(), T => along(Dest(None), x, dim, &multiplier::<T>(), |total: i64| total))
}

fn of_some<V>(value: Option<V>) -> Result<V> {
    let Some(value) = value else { fail!(Value, "the tensor is empty") };
    Ok(value)
}

pub fn mean(x: &View) -> Result<f64> {
    with_real!(x.dtype(), T => Ok(of_some(whole(x, &adder::<T>())?)? / x.count() as f64))
}

pub fn mean_along(dest: Dest, x: &View, dim: usize) -> Result<View> {
    let count = x.sizes()[dim] as f64;
    with_real!(x.dtype(), T => along::<T, _, T>(dest, x, dim, &adder::<T>(), move |sum| (sum / count).cast()))
}

pub fn extreme(x: &View, largest: bool) -> Result<Scalar> {
    with_number!(x.dtype(), T => of_some(match largest {
        true => whole(x, &Fold { start: T::LOWEST, term: |x: T| x, merge: T::larger })?,
        false => whole(x, &Fold { start: T::HIGHEST, term: |x: T| x, merge: T::smaller })?,
    }).map(T::scalar))
}

/// The values and their positions.
pub fn extreme_along(x: &View, dim: usize, largest: bool) -> Result<[View; 2]> {
    with_number!(x.dtype(), T => if largest { extremes::<T, true>(x, dim) } else { extremes::<T, false>(x, dim) })
}

#[derive(Clone, Copy)]
pub struct Spread {
    /// Divides by n instead of n - 1.
    pub biased: bool,
    /// The deviation instead of the variance.
    pub root: bool,
}

impl Spread {
    fn of(self, [count, _, squares]: [f64; 3]) -> f64 {
        let variance = squares / if self.biased { count } else { count - 1.0 };
        if self.root { variance.sqrt() } else { variance }
    }

    pub fn whole(self, x: &View) -> Result<f64> {
        with_real!(x.dtype(), T => Ok(self.of(of_some(whole::<T, _>(x, &Moments)?)?)))
    }

    pub fn along(self, dest: Dest, x: &View, dim: usize) -> Result<View> {
        with_real!(x.dtype(), T => along::<T, _, T>(dest, x, dim, &Moments, move |moments| self.of(moments).cast()))
    }
}

pub fn dot(x: &View, y: &View) -> Result<Scalar> {
    fn run<T: Number>(slices: &[&[u8]]) -> T::Wide {
        let (xs, ys) = (cast_slice(slices[0]), cast_slice(slices[1]));
        let term = |x: T, y: T| x.cast::<T::Wide>().times(y.cast());
        vectorised!(on arch_for(xs.len()), sum_by(xs, ys, term))
    }
    same_count(x, y)?;
    with_number!(x.dtype(), T => {
        let total = zipped(&[x.into(), y.into()], 1, &run::<T>, &Number::plus)?;
        Ok(total.unwrap_or_default().scalar())
    })
}

pub fn equal(x: &View, y: &View) -> Result<bool> {
    fn differs<T: Element>(slices: &[&[u8]]) -> bool {
        let step = |any, x: T, y| any | u8::from(x != y);
        vectorised!(fold2(cast_slice(slices[0]), cast_slice(slices[1]), 0, step, |a, b| a | b)) == 1
    }
    Ok(x.sizes() == y.sizes() && !with_element!(x.dtype(), T => any_part(&[x.into(), y.into()], &differs::<T>)?))
}

/// Whether any element is zero, or any is not.
pub fn has(x: &View, zero: bool) -> Result<bool> {
    with_number!(x.dtype(), T => any(x, |value: T| (value == T::ZERO) == zero))
}

/// A histogram of all of `x`, or with `by_row` one for each row of a matrix. Equal bounds mean the data's own.
pub fn histogram(x: &View, bins: usize, (mut low, mut high): (f64, f64), by_row: bool) -> Result<View> {
    ensure!(bins > 0, Value, "it needs at least one bin");
    ensure!(!by_row || x.ndim() == 2, Value, "it needs a matrix, not size {}", x.shape());
    if low == high {
        (low, high) = (extreme(x, false)?.to(), extreme(x, true)?.to());
    }
    if low == high {
        (low, high) = (low - 1.0, high + 1.0);
    }
    ensure!(low < high && (high - low).is_finite(), Value, "the range must be finite and rising, not {low} to {high}");
    let sizes = if by_row { vec![x.sizes()[0], bins] } else { vec![bins] };
    let counts = View::zeroed(DType::Long, &sizes)?;
    with_real!(x.dtype(), T => crate::ops::copy::modify(&counts, &[x], |counts: &mut [i64]| {
        let (low, high, row_len): (T, T, _) = (low.cast(), high.cast(), x.count() / (counts.len() / bins));
        parallel::each(counts.chunks_mut(bins).enumerate(), x.count().saturating_mul(16), |(row, counts)| {
            let mut count = |slices: &[&[u8]]| {
                for value in cast_slice::<u8, T>(slices[0]).iter().filter(|value| (low..=high).contains(*value)) {
                    counts[(((value - low) / (high - low) * bins as T) as usize).min(bins - 1)] += 1;
                }
            };
            parallel::in_order(row_len, 16, |stretch| {
                let first = row * row_len;
                strided::Scan::new(&[x.into()]).visit(first + stretch.start..first + stretch.end, &mut count)
            })
        })
    }))?;
    crate::ops::copy::converted(&counts, x.dtype())
}
