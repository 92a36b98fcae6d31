//! Per-channel statistics and scaling, from which batch normalisation is made. Inputs are `batch x channels x anything`.

use super::check_sizes;
use crate::element::Element;
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::transform;
use crate::kernels::reduce::fold::sum_by;
use crate::kernels::reduce::reducer::adder;
use crate::kernels::reduce::reducer::{Moments, Reducer};
use crate::kernels::reduce::rows::Rows;
use crate::memory::{Array, Slice};
use crate::ops::Dest;
use crate::ops::copy::dense;
use crate::parallel;
use crate::tensor::View;
use bytemuck::Pod;
use std::ops::Range;

/// Columns of short planes that are reduced at once.
const COLUMNS: usize = 256;

pub(super) fn planes(x: &View) -> Result<(usize, usize, usize)> {
    ensure!(x.ndim() >= 2, Value, "it needs batch x channels, not size {}", x.shape());
    Ok(x.around(1))
}

pub(super) fn per_channel<T: Real>(what: &str, values: &View, channels: usize) -> Result<Slice<T>> {
    check_sizes(what, values, &[channels])?;
    dense(values)
}

/// Whether planes are so short that the batch is best taken as the rows of a matrix.
fn suits_columns(batch: usize, len: usize) -> bool {
    len <= 2 * batch && len < COLUMNS / 2
}

/// Each of the `values`, `times` over.
fn repeated<T: Real>(values: &[T], times: usize) -> Result<Array<T>> {
    let mut repeats = Array::unfilled(values.len() * times)?;
    match times {
        1 => repeats.copy_from_slice(values),
        _ => repeats.chunks_mut(times).zip(values).for_each(|(repeats, &value)| repeats.fill(value)),
    }
    Ok(repeats)
}

/// The `width` columns from the `first` on, where each sample is a row.
fn samples<T>(elements: &[T], batch: usize, first: usize, width: usize) -> Rows<'_, T> {
    Rows { elements: &elements[first..], count: batch, width, stride: elements.len() / batch }
}

/// Merges `plane(channel, its elements' range)` over the batch, for each channel. Short planes are merged from
/// `columns(zeroed partials, first column)` instead.
fn reduce<P: Pod + Send>(
    x: &View,
    plane: impl Fn(usize, Range<usize>) -> P + Sync,
    columns: impl Fn(&mut [P], usize) -> Result<()> + Sync,
    merge: impl Fn(P, P) -> P + Sync,
) -> Result<Array<P>> {
    let (batch, channels, len) = planes(x)?;
    if !suits_columns(batch, len) {
        return parallel::collect(channels, x.count() * 2, |channel| {
            let starts = (0..batch).map(|sample| (sample * channels + channel) * len);
            Ok(starts.map(|at| plane(channel, at..at + len)).reduce(&merge).expect("a batch is not empty"))
        });
    }
    let (mut totals, per_task) = (Array::<P>::unfilled(channels)?, COLUMNS / len);
    parallel::each(totals.chunks_mut(per_task).enumerate(), x.count() * 2, |(task, totals)| {
        let partials = &mut [P::zeroed(); COLUMNS][..totals.len() * len];
        columns(partials, task * per_task * len)?;
        for (total, partials) in totals.iter_mut().zip(partials.chunks(len)) {
            *total = partials.iter().copied().reduce(&merge).expect("a plane is not empty");
        }
        Ok(())
    })?;
    Ok(totals)
}

fn reduce_by<T: Real, R: Reducer<T>>(x: &View, reducer: R) -> Result<Array<R::Partial>> {
    let (elements, batch) = (dense::<T>(x)?, planes(x)?.0);
    let columns = |out: &mut [R::Partial], first| {
        vectorised!(reducer.columns(out, samples(&elements, batch, first, out.len()), 0));
        Ok(())
    };
    reduce(x, |_, plane| vectorised!(reducer.row(&elements[plane], 0)), columns, |a, b| reducer.merge(a, b))
}

fn vector<T: Real, P: Copy>(partials: &[P], value: impl Fn(P) -> f64) -> Result<View> {
    View::of_array(Array::from_fn(partials.len(), |nth| value(partials[nth]).cast::<T>())?, &[partials.len()])
}

/// The mean and the biased variance.
pub fn moments(x: &View) -> Result<[View; 2]> {
    with_real!(x.dtype(), T => {
        let found = reduce_by::<T, _>(x, Moments)?;
        Ok([vector::<T, _>(&found, |[_, mean, _]| mean)?, vector::<T, _>(&found, |[count, _, squares]| squares / count)?])
    })
}

pub fn sum(x: &View) -> Result<View> {
    with_real!(x.dtype(), T => vector::<T, _>(&reduce_by::<T, _>(x, adder::<T>())?, |sum| sum))
}

/// The sum of `gradient * (x - mean)`.
pub fn centred_dot(gradient: &View, x: &View, mean: &View) -> Result<View> {
    check_sizes("the gradient", gradient, x.sizes())?;
    let (batch, channels, len) = planes(x)?;
    with_real!(x.dtype(), T => {
        let (means, gradient, elements) = (per_channel::<T>("the mean", mean, channels)?, dense::<T>(gradient)?, dense::<T>(x)?);
        let term = |gradient: T, x: T, mean: T| (gradient * (x - mean)).cast::<f64>();
        let plane = |channel: usize, plane: Range<usize>| {
            let mean = means[channel];
            vectorised!(sum_by(&gradient[plane.clone()], &elements[plane], |gradient, x| term(gradient, x, mean)))
        };
        let columns = |sums: &mut [f64], first: usize| {
            let means = repeated(&means[first / len..][..sums.len() / len], len)?;
            let [gradient, xs] = [&gradient, &elements].map(|all| samples(all, batch, first, sums.len()));
            vectorised!(for row in 0..batch {
                for (((sum, &gradient), &x), &mean) in sums.iter_mut().zip(gradient.get(row)).zip(xs.get(row)).zip(&*means) {
                    *sum += term(gradient, x, mean);
                }
            });
            Ok(())
        };
        vector::<T, _>(&reduce(x, plane, columns, |a, b| a + b)?, |sum| sum)
    })
}

/// `(x - mean) * scale + shift`.
pub fn affine(dest: Dest, x: &View, mean: &View, scale: &View, shift: &View) -> Result<View> {
    let (batch, channels, len) = planes(x)?;
    with_real!(x.dtype(), T => {
        let (means, scales) = (per_channel::<T>("the mean", mean, channels)?, per_channel::<T>("the scale", scale, channels)?);
        let (shifts, elements) = (per_channel::<T>("the shift", shift, channels)?, dense::<T>(x)?);
        let terms = [&*means, &*scales, &*shifts];
        dest.fill(x.sizes(), &[x, mean, scale, shift], |out: &mut [T]| match suits_columns(batch, len) {
            true => affine_by_samples(out, &elements, terms, len),
            false => affine_by_planes(out, &elements, terms, len),
        })
    })
}

#[inline(always)]
fn shifted<T: Real>(x: T, [mean, scale, shift]: [T; 3]) -> T {
    (x - mean) * scale + shift
}

fn affine_by_planes<T: Real>(out: &mut [T], elements: &[T], terms: [&[T]; 3], len: usize) -> Result<()> {
    let (channels, per_task) = (terms[0].len(), parallel::items_per_task(elements.len() / len, len));
    let tasks = out.chunks_mut(per_task * len).zip(elements.chunks(per_task * len));
    parallel::each(tasks.enumerate(), elements.len(), |(task, (out, planes))| {
        let order = (0..channels).cycle().skip(task * per_task % channels);
        vectorised!(for ((out, plane), channel) in out.chunks_mut(len).zip(planes.chunks(len)).zip(order) {
            let terms = [terms[0][channel], terms[1][channel], terms[2][channel]];
            transform(out, plane, |x| shifted(x, terms));
        });
        Ok(())
    })
}

fn affine_by_samples<T: Real>(out: &mut [T], elements: &[T], terms: [&[T]; 3], len: usize) -> Result<()> {
    let (means, scales, shifts) = (repeated(terms[0], len)?, repeated(terms[1], len)?, repeated(terms[2], len)?);
    let (means, scales, shifts, row) = (&*means, &*scales, &*shifts, means.len());
    let per_task = parallel::items_per_task(elements.len() / row, row) * row;
    parallel::each(out.chunks_mut(per_task).zip(elements.chunks(per_task)), elements.len(), |(out, samples)| {
        vectorised!(for (out, sample) in out.chunks_mut(row).zip(samples.chunks(row)) {
            for ((((out, &x), &mean), &scale), &shift) in out.iter_mut().zip(sample).zip(means).zip(scales).zip(shifts)
            {
                *out = shifted(x, [mean, scale, shift]);
            }
        });
        Ok(())
    })
}
