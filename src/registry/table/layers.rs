//! The kernels behind `nn`'s layers. Lists have one number for each spatial dimension, outermost first.

use super::entry;
use crate::error::Result;
use crate::ops::nn::padding::Padding;
use crate::ops::nn::resample::{self, Divisor, Interpolation};
use crate::ops::nn::{Window, channel, conv, pool, softmax, step};
use crate::registry::Style::Layer;
use crate::registry::{Call, Entry};
use crate::tensor::View;
use crate::value::Value;

/// The arguments `stride, pad, dilation`, from `at`.
fn window(c: &Call<'_>, kernel: &[usize], at: usize) -> Result<Window> {
    Window::new(kernel, &c.sizes(at)?, &c.sizes(at + 1)?, &c.sizes(at + 2)?)
}

fn kernel_of(weight: &View) -> &[usize] {
    weight.sizes().get(2..).unwrap_or_default()
}

/// The arguments `kernel, stride, pad, ceil, divisor`, from `at`.
fn average(c: &Call<'_>, input: Option<&[usize]>, at: usize) -> Result<Value> {
    let kernel = c.sizes(at)?;
    let window = Window::new(&kernel, &c.sizes(at + 1)?, &c.sizes(at + 2)?, &vec![1; kernel.len()])?;
    let divisor = [Divisor::Padded, Divisor::Inside, Divisor::None][c.choice(at + 4)?];
    c.give(resample::avg_pool(&c.view(0)?, input, &window, c.flag(at + 3), divisor))
}

fn resampled(c: &Call<'_>, gradient: bool) -> Result<Value> {
    let mode = [Interpolation::Nearest, Interpolation::Linear, Interpolation::Average][c.choice(2)?];
    c.give(resample::resample(&c.view(0)?, &c.sizes(1)?, mode, gradient))
}

fn padded(c: &Call<'_>, gradient: bool) -> Result<Value> {
    let padding = [Padding::Zero, Padding::Reflect, Padding::Replicate][c.choice(3)?];
    c.give(padding.spatial(&c.view(0)?, &c.ints(1)?, &c.ints(2)?, gradient))
}

pub static TABLE: &[Entry] = &[
    entry(
        Layer,
        "conv",
        "Convolution without a flip.",
        &[("x, weight, bias?, stride:ints, pad:ints, dilation:ints, groups:count -> tensor", |c| {
            let weight = c.view(1)?;
            c.give(conv::forward(
                &c.view(0)?,
                &weight,
                c.optional(2, Call::view)?.as_ref(),
                &window(c, kernel_of(&weight), 3)?,
                c.count(6)?,
            ))
        })],
    ),
    entry(
        Layer,
        "conv_input_grad",
        "The gradient of conv for an input of this spatial size: the transposed convolution.",
        &[("grad, weight, size:ints, stride:ints, pad:ints, dilation:ints, groups:count -> tensor", |c| {
            let weight = c.view(1)?;
            c.give(conv::input_gradient(
                &c.view(0)?,
                &weight,
                &c.sizes(2)?,
                &window(c, kernel_of(&weight), 3)?,
                c.count(6)?,
            ))
        })],
    ),
    entry(
        Layer,
        "conv_weight_grad",
        "The gradient of conv for its weight.",
        &[("x, grad, kernel:ints, stride:ints, pad:ints, dilation:ints, groups:count -> tensor", |c| {
            c.give(conv::weight_gradient(&c.view(0)?, &c.view(1)?, &window(c, &c.sizes(2)?, 3)?, c.count(6)?))
        })],
    ),
    entry(
        Layer,
        "max_pool",
        "The largest of each window, and its flat position in the plane.",
        &[("x, kernel:ints, stride:ints, pad:ints, dilation:ints, ceil:flag -> tensor, longs", |c| {
            c.give_all(pool::max_pool(&c.view(0)?, &window(c, &c.sizes(1)?, 2)?, c.flag(5)))
        })],
    ),
    entry(
        Layer,
        "adaptive_max_pool",
        "max_pool to a given size.",
        &[("x, size:ints -> tensor, longs", |c| c.give_all(pool::adaptive_max_pool(&c.view(0)?, &c.sizes(1)?)))],
    ),
    entry(
        Layer,
        "unpool",
        "Adds each value at its position into a zero plane.",
        &[("values, indices:longs, size:ints -> tensor", |c| {
            c.give(pool::unpool(&c.view(0)?, &c.view(1)?, &c.sizes(2)?))
        })],
    ),
    entry(
        Layer,
        "avg_pool",
        "The mean or sum of each window.",
        &[("x, kernel:ints, stride:ints, pad:ints, ceil:flag, divisor:padded|inside|none -> tensor", |c| {
            average(c, None, 1)
        })],
    ),
    entry(
        Layer,
        "avg_pool_grad",
        "The gradient of avg_pool for an input of this spatial size.",
        &[(
            "grad, size:ints, kernel:ints, stride:ints, pad:ints, ceil:flag, divisor:padded|inside|none -> tensor",
            |c| average(c, Some(&c.sizes(1)?), 2),
        )],
    ),
    entry(
        Layer,
        "resample",
        "Resizes the spatial dimensions.",
        &[("x, size:ints, mode:nearest|linear|average -> tensor", |c| resampled(c, false))],
    ),
    entry(
        Layer,
        "resample_grad",
        "The gradient of resample for an input of this spatial size.",
        &[("grad, size:ints, mode:nearest|linear|average -> tensor", |c| resampled(c, true))],
    ),
    entry(
        Layer,
        "pad",
        "Pads the spatial dimensions; negative amounts crop.",
        &[("x, before:ints, after:ints, mode:zero|reflect|replicate -> tensor", |c| padded(c, false))],
    ),
    entry(
        Layer,
        "pad_grad",
        "The gradient of pad.",
        &[("grad, before:ints, after:ints, mode:zero|reflect|replicate -> tensor", |c| padded(c, true))],
    ),
    entry(
        Layer,
        "channel_moments",
        "Each channel's mean and biased variance.",
        &[("x -> tensor, tensor", |c| c.give_all(channel::moments(&c.view(0)?)))],
    ),
    entry(Layer, "channel_sum", "Each channel's sum.", &[("x -> tensor", |c| c.give(channel::sum(&c.view(0)?)))]),
    entry(
        Layer,
        "channel_dot",
        "Each channel's sum of grad * (x - mean).",
        &[("grad, x, mean -> tensor", |c| c.give(channel::centred_dot(&c.view(0)?, &c.view(1)?, &c.view(2)?)))],
    ),
    entry(
        Layer,
        "channel_affine",
        "(x - mean) * scale + shift, by channel.",
        &[("x, mean, scale, shift -> tensor", |c| {
            c.give(channel::affine(&c.view(0)?, &c.view(1)?, &c.view(2)?, &c.view(3)?))
        })],
    ),
    entry(
        Layer,
        "softmax",
        "The softmax along dim, or its logarithm.",
        &[("x, dim:position, log:flag -> tensor", |c| {
            let x = c.view(0)?;
            c.give(softmax::softmax(&x, c.dim(1, &x)?, c.flag(2)))
        })],
    ),
    entry(
        Layer,
        "softmax_grad",
        "The gradient of softmax, from its output.",
        &[("y, grad, dim:position, log:flag -> tensor", |c| {
            let y = c.view(0)?;
            c.give(softmax::softmax_gradient(&y, &c.view(1)?, c.dim(2, &y)?, c.flag(3)))
        })],
    ),
    entry(
        Layer,
        "step",
        "below where x <= threshold, otherwise above.",
        &[("x, threshold:number, below:term, above:term -> tensor", |c| {
            c.give(step::step(c.dest(), &c.view(0)?, c.scalar(1), &c.term(2)?, &c.term(3)?))
        })],
    ),
    entry(
        Layer,
        "leak",
        "values * slope where x <= 0, otherwise values.",
        &[("x, values:term, slope:term -> tensor", |c| {
            c.give(step::leak(c.dest(), &c.view(0)?, &c.term(1)?, &c.term(2)?))
        })],
    ),
];
