//! Average pooling and upsampling. Along one dimension each is a small sparse matrix, and its gradient is that matrix's
//! transpose, so one kernel serves them all.

use super::pool::{adaptive_span, check_spans};
use super::stencil::{Stencil, apply};
use crate::error::Result;
use crate::ops::nn::{Window, check_sizes, joined, split};
use crate::tensor::{Dims, View};

/// Applies one stencil to each spatial dimension of `x`. With `input`, `x` is a gradient for an input of that size.
pub(super) fn separable(
    x: &View,
    input: Option<&[usize]>,
    stencil: impl Fn(usize, usize) -> Result<Stencil>,
) -> Result<View> {
    let (batch, channels, spatial) = split(x)?;
    let sizes = input.unwrap_or(spatial);
    ensure!(
        sizes.len() == spatial.len(),
        Value,
        "size {} needs {} spatial sizes, not {sizes:?}",
        x.shape(),
        spatial.len()
    );
    let stencils = sizes.iter().enumerate().map(|(dim, &size)| stencil(dim, size)).collect::<Result<Vec<_>>>()?;
    let output: Dims = stencils.iter().map(|stencil| stencil.output).collect();
    if input.is_some() {
        check_sizes("the gradient", x, &joined(batch, channels, &output))?;
    }
    // The last dimension costs most, so it is done when the tensor is at its smallest.
    let mut order: Vec<_> = (2..).zip(&stencils).collect();
    if (output.iter().product::<usize>() > sizes.iter().product()) != input.is_some() {
        order.reverse();
    }
    apply(x, &order, input.is_some())
}

#[derive(Clone, Copy)]
pub enum Divisor {
    Padded,
    Inside,
    None,
}

pub fn avg_pool(x: &View, input: Option<&[usize]>, window: &Window, ceil: bool, divisor: Divisor) -> Result<View> {
    let output = window.output(input.unwrap_or(split(x)?.2), ceil)?;
    separable(x, input, |dim, size| {
        let axis = window.moving()[dim];
        Stencil::new(size, output[dim], |nth| {
            let padded = nth * axis.stride..(nth * axis.stride + axis.kernel).min(size + 2 * axis.pad);
            let span = padded.start.saturating_sub(axis.pad)..padded.end.saturating_sub(axis.pad).min(size);
            let count = match divisor {
                Divisor::Padded => padded.len(),
                Divisor::Inside => span.len(),
                Divisor::None => 1,
            };
            (span, [1.0 / count as f64; 2])
        })
    })
}

#[derive(Clone, Copy)]
pub enum Interpolation {
    Nearest,
    /// With the corners aligned.
    Linear,
    Average,
}

/// Resizes `x` to `size`, or with `gradient`, takes `x` back to an input of that size.
pub fn resample(x: &View, size: &[usize], mode: Interpolation, gradient: bool) -> Result<View> {
    let spatial = split(x)?.2;
    ensure!(
        size.len() == spatial.len(),
        Value,
        "size {} needs {} spatial sizes, not {size:?}",
        x.shape(),
        spatial.len()
    );
    check_spans(size)?;
    separable(x, gradient.then_some(size), |dim, from| {
        let to = if gradient { spatial[dim] } else { size[dim] };
        Stencil::new(from, to, |nth| {
            let span = adaptive_span(nth, to, from);
            match mode {
                Interpolation::Nearest => (span.start..span.start + 1, [1.0; 2]),
                Interpolation::Average => (span.clone(), [1.0 / span.len() as f64; 2]),
                Interpolation::Linear => {
                    let at = nth as f64 * (from - 1) as f64 / (to - 1).max(1) as f64;
                    let first = (at as usize).min(from - 1);
                    (first..from.min(first + 1 + usize::from(at.fract() > 0.0)), [1.0 - at.fract(), at.fract()])
                }
            }
        })
    })
}
