//! Activations that are not compositions of tensor functions: the softmaxes and the step.

use super::check_sizes;
use crate::element::{Element, Scalar};
use crate::error::Result;
use crate::exec;
use crate::exec::simd::arch;
use crate::kernels::fold::{fold2, sum_by};
use crate::kernels::lanes::{map1, map2};
use crate::kernels::{Number, elementary};
use crate::memory::Array;
use crate::ops::copy::{converted, dense};
use crate::ops::dest::fresh;
use crate::ops::elementwise::each3;
use crate::ops::{Dest, Term};
use crate::tensor::View;

/// Runs `lane(out, a, b, scratch)` along `dim` of two tensors of one size.
fn by_lane<T: Element>(
    a: &View,
    b: &View,
    dim: usize,
    lane: impl Fn(&mut [T], &[T], &[T], &mut [T]) + Sync,
) -> Result<View> {
    let (len, last) = (a.sizes()[dim], a.ndim() - 1);
    let turned = |x: &View| x.with(x.moved(dim, last));
    let first = dense::<T>(&turned(a))?;
    let second = if a.coincides(b) { None } else { Some(dense::<T>(&turned(b))?) };
    let second = second.as_deref().unwrap_or(&first);
    let out = fresh(turned(a).sizes(), |out: &mut [T]| {
        let per_task = exec::items_per_task(first.len() / len, 10 * len + 200) * len;
        exec::each(
            out.chunks_mut(per_task).zip(first.chunks(per_task)).zip(second.chunks(per_task)),
            first.len() * 10,
            |((out, a), b)| {
                let mut scratch = Array::<T>::unfilled(len)?;
                out.chunks_mut(len)
                    .zip(a.chunks(len))
                    .zip(b.chunks(len))
                    .for_each(|((out, a), b)| lane(out, a, b, &mut scratch));
                Ok(())
            },
        )
    })?;
    if dim == last { Ok(out) } else { converted(&out.with(out.moved(last, dim)), T::DTYPE) }
}

pub fn softmax(x: &View, dim: usize, log: bool) -> Result<View> {
    with_real!(x.dtype(), T => by_lane(x, x, dim, |out: &mut [T], x, _, powers| {
        let largest = vectorised!(fold2(x, x, T::LOWEST, |largest, x, _| largest.larger(x), T::larger));
        map1(arch(), out, x, move |x| x - largest);
        elementary::exp(powers, out);
        let total = vectorised!(sum_by(powers, powers, |power, _| power.cast::<f64>()));
        let (log_total, share): (T, T) = (if log { total.ln() } else { 0.0 }.cast(), total.recip().cast());
        if log { map1(arch(), out, x, move |x| x - largest - log_total) } else { map1(arch(), out, powers, move |power| power * share) }
    }))
}

/// The input's gradient, from the output `y` and its gradient.
pub fn softmax_gradient(y: &View, gradient: &View, dim: usize, log: bool) -> Result<View> {
    check_sizes("the gradient", gradient, y.sizes())?;
    with_real!(y.dtype(), T => by_lane(y, gradient, dim, |out: &mut [T], y, gradient, shares| {
        let total: T = vectorised!(sum_by(y, gradient, |y, gradient| if log { gradient } else { y * gradient }.cast::<f64>())).cast();
        if log {
            elementary::exp(shares, y);
            map2(arch(), out, shares, gradient, move |share, gradient| gradient - share * total);
        } else {
            map2(arch(), out, y, gradient, move |y, gradient| y * (gradient - total));
        }
    }))
}

/// `below` where `x <= threshold`, otherwise `above`.
pub fn step(dest: Dest, x: &View, threshold: Scalar, below: &Term, above: &Term) -> Result<View> {
    let others: Vec<_> = [below, above].into_iter().filter_map(Term::view).collect();
    let out = crate::ops::arithmetic::result_like(dest, x, &others)?;
    with_real!(x.dtype(), T => {
        let (threshold, inputs): (T, _) = (threshold.to(), [x.into(), below.operand(T::DTYPE), above.operand(T::DTYPE)]);
        each3(&out, inputs, 1, move |x: T, below, above| if x <= threshold { below } else { above })?;
    });
    Ok(out)
}
