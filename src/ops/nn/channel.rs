//! Per-channel statistics and scaling, from which batch normalisation is made. Inputs are `batch x channels x anything`.

use super::check_sizes;
use crate::element::Element;
use crate::error::Result;
use crate::exec;
use crate::kernels::Real;
use crate::kernels::fold::sum_by;
use crate::kernels::reducer::{Moments, Reducer};
use crate::kernels::sum::SUM;
use crate::memory::Slice;
use crate::ops::copy::dense;
use crate::ops::dest::fresh;
use crate::tensor::View;
use bytemuck::Pod;
use std::ops::Range;

fn planes(x: &View) -> Result<(usize, usize, usize)> {
    ensure!(x.ndim() >= 2, Value, "it needs batch x channels, not size {}", x.shape());
    Ok(x.around(1))
}

fn per_channel<T: Real>(what: &str, values: &View, channels: usize) -> Result<Slice<T>> {
    check_sizes(what, values, &[channels])?;
    dense(values)
}

/// Merges `plane(channel, its elements' range)` over the batch, for each channel.
fn reduce<P: Pod + Send>(
    x: &View,
    plane: impl Fn(usize, Range<usize>) -> P + Sync,
    merge: impl Fn(P, P) -> P + Sync,
) -> Result<crate::memory::Array<P>> {
    let (batch, channels, len) = planes(x)?;
    exec::collect(channels, x.count() * 2, |channel| {
        let starts = (0..batch).map(|sample| (sample * channels + channel) * len);
        Ok(starts.map(|at| plane(channel, at..at + len)).reduce(&merge).expect("a batch is not empty"))
    })
}

fn vector<T: Real, P: Copy>(partials: &[P], value: impl Fn(P) -> f64) -> Result<View> {
    View::of_array(
        crate::memory::Array::from_fn(partials.len(), |nth| value(partials[nth]).cast::<T>())?,
        &[partials.len()],
    )
}

/// The mean and the biased variance.
pub fn moments(x: &View) -> Result<[View; 2]> {
    with_real!(x.dtype(), T => {
        let elements = dense::<T>(x)?;
        let found = reduce(x, |_, plane| vectorised!(Moments.row(&elements[plane], 0)), |a, b| Reducer::<T>::merge(&Moments, a, b))?;
        Ok([vector::<T, _>(&found, |[_, mean, _]| mean)?, vector::<T, _>(&found, |[count, _, squares]| squares / count)?])
    })
}

pub fn sum(x: &View) -> Result<View> {
    with_real!(x.dtype(), T => {
        let elements = dense::<T>(x)?;
        vector::<T, _>(&reduce(x, |_, plane| vectorised!(SUM.row(&elements[plane], 0)), |a, b| a + b)?, |sum| sum)
    })
}

/// The sum of `gradient * (x - mean)`.
pub fn centred_dot(gradient: &View, x: &View, mean: &View) -> Result<View> {
    check_sizes("the gradient", gradient, x.sizes())?;
    with_real!(x.dtype(), T => {
        let (means, gradient, elements) = (per_channel::<T>("the mean", mean, planes(x)?.1)?, dense::<T>(gradient)?, dense::<T>(x)?);
        let plane = |channel: usize, plane: Range<usize>| {
            let mean = means[channel];
            vectorised!(sum_by(&gradient[plane.clone()], &elements[plane], |gradient, x| (gradient * (x - mean)).cast::<f64>()))
        };
        vector::<T, _>(&reduce(x, plane, |a, b| a + b)?, |sum| sum)
    })
}

/// `(x - mean) * scale + shift`.
pub fn affine(x: &View, mean: &View, scale: &View, shift: &View) -> Result<View> {
    let (batch, channels, len) = planes(x)?;
    with_real!(x.dtype(), T => {
        let (means, scales) = (per_channel::<T>("the mean", mean, channels)?, per_channel::<T>("the scale", scale, channels)?);
        let (shifts, elements) = (per_channel::<T>("the shift", shift, channels)?, dense::<T>(x)?);
        fresh(x.sizes(), |out: &mut [T]| {
            let per_task = exec::items_per_task(batch * channels, len);
            exec::each(out.chunks_mut(per_task * len).zip(elements.chunks(per_task * len)).enumerate(), elements.len(), |(task, (out, planes))| {
                let order = (0..channels).cycle().skip(task * per_task % channels);
                vectorised!(for ((out, plane), channel) in out.chunks_mut(len).zip(planes.chunks(len)).zip(order) {
                    let (mean, scale, shift) = (means[channel], scales[channel], shifts[channel]);
                    for (out, x) in out.iter_mut().zip(plane) {
                        *out = (x - mean) * scale + shift;
                    }
                });
                Ok(())
            })
        })
    })
}
