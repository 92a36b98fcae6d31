//! Batch normalisation of `batch x channels x anything`.

use super::channel::{self, per_channel, planes};
use super::{accumulate, check_sizes};
use crate::element::{DType, Element, Scalar};
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::combine;
use crate::memory::Array;
use crate::ops::Dest;
use crate::ops::copy::{converted, copy, dense};
use crate::parallel;
use crate::tensor::View;

/// What evaluation normalises by, and training moves by `momentum` toward each batch's statistics.
pub struct Running {
    pub mean: View,
    pub variance: View,
    pub momentum: f64,
}

/// What standardised each channel.
pub struct Statistics {
    pub mean: View,
    pub inverse_std: View,
}

/// The number of values in a channel, if they are to give its statistics. A single value has none.
fn sample_size(x: &View, train: bool) -> Result<Option<f64>> {
    let (batch, _, len) = planes(x)?;
    Ok((train && batch * len > 1).then_some((batch * len) as f64))
}

/// A copy in double of a value for each channel of `x`, or else `default` for each.
fn values(what: &str, given: Option<&View>, x: &View, default: f64) -> Result<Array<f64>> {
    let channels = planes(x)?.1;
    match given {
        Some(given) => Array::copy_of(&per_channel::<f64>(what, given, channels)?),
        None => Array::from_fn(channels, |_| default),
    }
}

fn vector(dtype: DType, len: usize, value: impl Fn(usize) -> f64) -> Result<View> {
    converted(&View::of_array(Array::from_fn(len, value)?, &[len])?, dtype)
}

/// The output, and the mean and inverse deviation that made it.
pub fn forward(
    dest: Dest,
    x: &View,
    [weight, bias]: [Option<&View>; 2],
    running: &Running,
    train: bool,
    eps: f64,
) -> Result<[View; 3]> {
    let (weight, bias) = (values("the weight", weight, x, 1.0)?, values("the bias", bias, x, 0.0)?);
    let old_mean = values("the running mean", Some(&running.mean), x, 0.0)?;
    let old_variance = values("the running variance", Some(&running.variance), x, 0.0)?;
    let (count, by_channel) =
        (sample_size(x, train)?, |value: &dyn Fn(usize) -> f64| vector(x.dtype(), weight.len(), value));
    let [mean, variance] = match count {
        Some(_) => channel::moments(x)?,
        None => [by_channel(&|nth| old_mean[nth])?, by_channel(&|nth| old_variance[nth])?],
    };
    let (means, variances) = (dense::<f64>(&mean)?, dense::<f64>(&variance)?);
    // With no `eps`, a constant channel normalises to zero.
    let inverse_std =
        |nth: usize| if variances[nth] + eps == 0.0 { 0.0 } else { (variances[nth] + eps).sqrt().recip() };
    let gain = by_channel(&|nth| inverse_std(nth) * weight[nth])?;
    let y = channel::affine(dest, x, &mean, &gain, &by_channel(&|nth| bias[nth])?)?;
    if let Some(count) = count {
        let moved = |old: f64, new: f64| running.momentum * new + (1.0 - running.momentum) * old;
        copy(&running.mean, &by_channel(&|nth| moved(old_mean[nth], means[nth]))?)?;
        copy(&running.variance, &by_channel(&|nth| moved(old_variance[nth], variances[nth] * count / (count - 1.0)))?)?;
    }
    Ok([y, mean, by_channel(&inverse_std)?])
}

/// The sums over each channel that the gradients are made of.
pub struct Backward<'a> {
    x: &'a View,
    gradient: &'a View,
    statistics: &'a Statistics,
    /// The gradients of the weight and of the bias.
    sums: [View; 2],
}

impl<'a> Backward<'a> {
    pub fn new(x: &'a View, gradient: &'a View, statistics: &'a Statistics) -> Result<Self> {
        check_sizes("the gradient", gradient, x.sizes())?;
        let inverse_std = values("the inverse deviation", Some(&statistics.inverse_std), x, 0.0)?;
        let products = dense::<f64>(&channel::centred_dot(gradient, x, &statistics.mean)?)?;
        let along = vector(x.dtype(), products.len(), |nth| products[nth] * inverse_std[nth])?;
        Ok(Self { x, gradient, statistics, sums: [along, channel::sum(gradient)?] })
    }

    /// Adds `scale` times the gradients of the weight and the bias to their `totals`.
    pub fn accumulate(&self, totals: [Option<&View>; 2], scale: Scalar) -> Result<()> {
        totals
            .into_iter()
            .zip(&self.sums)
            .try_for_each(|(total, sum)| total.map_or(Ok(()), |total| accumulate(total, scale, sum)))
    }

    /// Where the statistics were the input's own, the gradient loses its mean and its part along the output.
    pub fn input_gradient(&self, dest: Dest, weight: Option<&View>, train: bool) -> Result<View> {
        let (x, weight) = (self.x, values("the weight", weight, self.x, 1.0)?);
        let share = sample_size(x, train)?.map(f64::recip);
        let [mean, inverse_std, along, total] =
            [&self.statistics.mean, &self.statistics.inverse_std, &self.sums[0], &self.sums[1]]
                .map(|view| converted(view, DType::Double).and_then(|copy| dense::<f64>(&copy)));
        let (mean, inverse_std, along, total) = (mean?, inverse_std?, along?, total?);
        let terms = |nth: usize| {
            let (offset, slope) =
                share.map_or((0.0, 0.0), |share| (total[nth] * share, along[nth] * inverse_std[nth] * share));
            [offset, mean[nth], slope, inverse_std[nth] * weight[nth]]
        };
        with_real!(x.dtype(), T => {
            let terms: Vec<[T; 4]> = (0..weight.len()).map(|nth| terms(nth).map(Element::cast)).collect();
            let (gradient, elements, len) = (dense::<T>(self.gradient)?, dense::<T>(x)?, planes(x)?.2);
            dest.fill(x.sizes(), &[x, self.gradient], |out: &mut [T]| project(out, [&gradient, &elements], &terms, len))
        })
    }
}

/// Applies each channel's `terms` to its planes of `len` elements.
fn project<T: Real>(out: &mut [T], [gradient, x]: [&[T]; 2], terms: &[[T; 4]], len: usize) -> Result<()> {
    let value = |g: T, x: T, [offset, mean, slope, gain]: [T; 4]| (g - offset - (x - mean) * slope) * gain;
    let item = if len == 1 { terms.len() } else { len };
    let per_task = parallel::items_per_task(x.len() / item, 2 * item) * item;
    parallel::each(out.chunks_mut(per_task).enumerate(), 2 * x.len(), |(task, out)| {
        vectorised!(for (out, at) in out.chunks_mut(item).zip((task * per_task..).step_by(item)) {
            if len == 1 {
                for (((out, &g), &x), &terms) in out.iter_mut().zip(&gradient[at..]).zip(&x[at..]).zip(terms) {
                    *out = value(g, x, terms);
                }
            } else {
                let terms = terms[at / len % terms.len()];
                combine(out, &gradient[at..], &x[at..], |g, x| value(g, x, terms));
            }
        });
        Ok(())
    })
}
