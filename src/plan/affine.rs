//! Scaling and shifting by channel, a residual and an activation in one pass, after instance normalisation or alone.

use super::images::{dense_in, order_of, sizes_of, unfilled};
use crate::error::Result;
use crate::kernels::lanes::{combine, transform};
use crate::memory::Array;
use crate::ops::copy::modify;
use crate::ops::nn::channel;
use crate::ops::nn::conv::channels_last::{Activation, Epilogue, Image, Order};
use crate::ops::nn::planes::padding::Padding;
use crate::parallel;
use crate::tensor::{Layout, View};
use faer::MatMut;
use pulp::Simd;

pub enum Nonlinearity {
    None,
    Clamp(f32, f32),
    Leaky(Vec<f32>),
}

/// The constants of an [`Epilogue`].
pub struct Terms {
    scale: Vec<f32>,
    shift: Vec<f32>,
    nonlinearity: Nonlinearity,
}

impl Terms {
    pub fn new(scale: Vec<f32>, shift: Vec<f32>, nonlinearity: Nonlinearity) -> Result<Self> {
        let slopes = if let Nonlinearity::Leaky(slopes) = &nonlinearity { slopes } else { &scale };
        ensure!(scale.len() == shift.len() && scale.len() == slopes.len(), Value, "the terms differ in length");
        Ok(Self { scale, shift, nonlinearity })
    }

    /// For an output of these sizes. The residual must be channels-last, or else be left to [`Self::apply`].
    pub(super) fn epilogue<'a>(&'a self, sizes: [usize; 4], residual: Option<&'a View>) -> Result<Epilogue<'a>> {
        let fits = self.scale.len() == sizes[1] && residual.is_none_or(|residual| residual.sizes() == sizes);
        ensure!(fits, Value, "the terms or the residual do not fit size {sizes:?}");
        let activation = match &self.nonlinearity {
            Nonlinearity::None => Activation::None,
            Nonlinearity::Clamp(low, high) => Activation::Clamp(*low, *high),
            Nonlinearity::Leaky(slopes) => Activation::Leaky(slopes),
        };
        let residual = residual.map(|residual| Image::new(residual, Padding::Zero));
        Ok(Epilogue { scale: &self.scale, shift: &self.shift, residual, activation })
    }

    /// With `eps`, each plane is first normalised by its own mean and variance. It works in place if nothing else holds `x`.
    pub(super) fn apply(&self, x: View, residual: Option<&View>, eps: Option<f64>) -> Result<View> {
        let (sizes, order) = (sizes_of(&x)?, order_of(&x));
        let (x, residual) = (dense_in(&{ x }, order)?, residual.map(|residual| dense_in(residual, order)).transpose()?);
        let (epilogue, [batch, channels, ..]) = (self.epilogue(sizes, residual.as_ref())?, sizes);
        let (mut scales, mut shifts) = (Vec::new(), Vec::new());
        if let Some(eps) = eps {
            for (nth, [mean, variance]) in moments(&x, order)?.into_iter().enumerate() {
                // A constant plane normalises to zero.
                let inverse = if variance + eps == 0.0 { 0.0 } else { (variance + eps).sqrt().recip() };
                scales.push((f64::from(self.scale[nth % channels]) * inverse) as f32);
                shifts.push((f64::from(self.shift[nth % channels]) - mean * f64::from(scales[nth])) as f32);
            }
        }
        let of_image = |image: usize| match eps {
            Some(_) => Epilogue { scale: &scales[image * channels..], shift: &shifts[image * channels..], ..epilogue },
            None => epilogue,
        };
        let (lines, len) = (if order == Order::Planar { channels } else { sizes[2] }, x.count() / batch);
        let (line, per_task) = (len / lines, parallel::items_per_task(batch * lines, len / lines));
        let source = (!x.buffer().is_unique()).then(|| x.span::<f32>());
        let out = if source.is_some() { unfilled(sizes, order)? } else { x.clone() };
        modify(&out.with(Layout::contiguous(&[out.count()], out.offset())?), &[], |out: &mut [f32]| {
            parallel::each(out.chunks_mut(per_task * line).enumerate(), x.count(), |(task, out)| {
                let mut copy = Array::unfilled(if source.is_some() { 0 } else { line })?;
                with_simd!(|simd| for (nth, out) in (task * per_task..).zip(out.chunks_mut(line)) {
                    let x = match source {
                        Some(source) => &source[nth * line..][..line],
                        None => {
                            copy.copy_from_slice(out);
                            &copy[..]
                        }
                    };
                    let (image, nth) = (nth / lines, nth % lines);
                    if order == Order::Planar {
                        finish_plane(&of_image(image), out, x, [image, nth, 0, 0]);
                    } else {
                        let out = MatMut::from_row_major_slice_mut(out, sizes[3], channels);
                        of_image(image).finish(simd, out, x, channels, [image, 0, nth, 0]);
                    }
                });
                Ok(())
            })
        })?;
        Ok(out)
    }
}

#[inline(always)]
fn finish_plane(epilogue: &Epilogue<'_>, out: &mut [f32], x: &[f32], place: [usize; 4]) {
    let (scale, shift) = (epilogue.scale[place[1]], epilogue.shift[place[1]]);
    let (slope, low, high) = match epilogue.activation {
        Activation::None => (1.0, f32::NEG_INFINITY, f32::INFINITY),
        Activation::Clamp(low, high) => (1.0, low, high),
        Activation::Leaky(slopes) => (slopes[place[1]], f32::NEG_INFINITY, f32::INFINITY),
    };
    let activated = |y: f32| match y {
        _ if y < low => low,
        _ if y > high => high,
        _ if y < 0.0 => y * slope,
        _ => y,
    };
    match epilogue.residual {
        Some(residual) => combine(out, x, residual.from(place), |x, residual| activated(x * scale + shift + residual)),
        None => transform(out, x, |x| activated(x * scale + shift)),
    }
}

/// The mean and the biased variance of each plane of each image.
fn moments(x: &View, order: Order) -> Result<Vec<[f64; 2]>> {
    let [batch, channels, height, width] = sizes_of(x)?;
    if order == Order::Planar {
        let [means, variances] =
            channel::moments(&x.with(Layout::contiguous(&[1, batch * channels, height * width], x.offset())?))?;
        return Ok((0..batch * channels).map(|nth| [means.get(nth).to(), variances.get(nth).to()]).collect());
    }
    let mut rows = vec![0.0; batch * height * 2 * channels];
    let per_task = parallel::items_per_task(batch * height, width * channels);
    let tasks = rows.chunks_mut(per_task * 2 * channels).zip(x.span::<f32>().chunks(per_task * width * channels));
    parallel::each(tasks, x.count(), |(moments, rows)| {
        with_simd!(|simd| for (moments, row) in moments.chunks_mut(2 * channels).zip(rows.chunks(width * channels)) {
            let (means, variances) = moments.split_at_mut(channels);
            let whole = row_moments(simd, [means, variances], row, 0);
            row_moments(pulp::Scalar::new(), [means, variances], row, whole);
        });
        Ok(())
    })?;
    let plane = |nth: usize| {
        let rows = rows.chunks(2 * channels).skip(nth / channels * height).take(height);
        let rows = rows.map(|row| [row[nth % channels], row[channels + nth % channels]].map(f64::from));
        let mean = rows.clone().map(|[mean, _]| mean).sum::<f64>() / height as f64;
        [mean, rows.map(|[own, variance]| variance + (own - mean).powi(2)).sum::<f64>() / height as f64]
    };
    Ok((0..batch * channels).map(plane).collect())
}

/// The moments of one row, for whole registers of channels from the `first`. Returns the channel after those.
#[inline(always)]
fn row_moments<S: Simd>(simd: S, [means, variances]: [&mut [f32]; 2], row: &[f32], first: usize) -> usize {
    let (channels, zero) = (means.len(), simd.splat_f32s(0.0));
    let (share, means) =
        (simd.splat_f32s(channels as f32 / row.len() as f32), S::as_mut_simd_f32s(&mut means[first..]).0);
    for (nth, (mean, variance)) in means.iter_mut().zip(S::as_mut_simd_f32s(&mut variances[first..]).0).enumerate() {
        let at = |pixel: &[f32]| S::as_simd_f32s(&pixel[first..]).0[nth];
        // Measured from the first pixel, so that a large offset costs no digits.
        let (origin, mut sum, mut squares) = (at(&row[..channels]), zero, zero);
        for pixel in row.chunks_exact(channels) {
            let distance = simd.sub_f32s(at(pixel), origin);
            (sum, squares) = (simd.add_f32s(sum, distance), simd.mul_add_e_f32s(distance, distance, squares));
        }
        let offset = simd.mul_f32s(sum, share);
        *mean = simd.add_f32s(origin, offset);
        *variance = simd.abs_f32s(simd.sub_f32s(simd.mul_f32s(squares, share), simd.mul_f32s(offset, offset)));
    }
    first + means.len() * S::F32_LANES
}
