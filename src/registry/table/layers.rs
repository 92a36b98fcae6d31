//! The kernels behind `nn`'s layers on planes. Each takes a batch or one sample, and its lists have one number for each
//! spatial dimension, outermost first.

use crate::error::Result;
use crate::ops::Dest;
use crate::ops::nn::planes::padding::Padding;
use crate::ops::nn::planes::pool;
use crate::ops::nn::planes::resample::{self, Divisor, Interpolation};
use crate::ops::nn::{Window, accumulate, channel, conv};
use crate::registry::call::Call;
use crate::registry::entry::Style::Layer;
use crate::registry::entry::{Entry, entry};
use crate::tensor::View;
use crate::value::Value;

/// Whether a call's tensors are one sample, which the kernels take as a batch of one.
#[derive(Clone, Copy)]
struct Batching {
    is_sample: bool,
}

impl Batching {
    /// By the tensor `x`, and the list `sizes` that has a number for each spatial dimension.
    fn of(c: &Call<'_>, x: usize, sizes: usize) -> Result<Self> {
        Ok(Self { is_sample: c.view(x)?.ndim() == c.ints(sizes)?.len() + 1 })
    }

    fn batch(self, x: Result<View>) -> Result<View> {
        let x = x?;
        Ok(if self.is_sample { x.with(x.unsqueeze(0)?) } else { x })
    }

    fn restore(self, y: View) -> View {
        if self.is_sample { y.with(y.select(0, 0)) } else { y }
    }
}

/// Gives `run` of the first argument as a batch. The argument `sizes` is one of the call's lists.
fn on_planes(c: &Call<'_>, sizes: usize, run: impl FnOnce(&View) -> Result<View>) -> Result<Value> {
    into_planes(c, sizes, |_, x| run(x))
}

/// The same for a kernel that can write straight into the result.
fn into_planes(c: &Call<'_>, sizes: usize, run: impl FnOnce(Dest, &View) -> Result<View>) -> Result<Value> {
    let batching = Batching::of(c, 0, sizes)?;
    let dest = Dest(c.dest().0.and_then(|result| batching.batch(Ok(result)).ok()));
    c.give(run(dest, &batching.batch(c.view(0))?).map(|y| batching.restore(y)))
}

/// [`on_planes`] for a pooling that also says where its maxima are.
fn maxima(c: &Call<'_>, run: impl FnOnce(&View) -> Result<[View; 2]>) -> Result<Value> {
    let batching = Batching::of(c, 0, 1)?;
    c.give_all(run(&batching.batch(c.view(0))?).map(|both| both.map(|y| batching.restore(y))))
}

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
    on_planes(c, at, |x| resample::avg_pool(x, input, &window, c.flag(at + 3), divisor))
}

fn resampled(c: &Call<'_>, gradient: bool) -> Result<Value> {
    let mode = [Interpolation::Nearest, Interpolation::Linear, Interpolation::Average][c.choice(2)?];
    on_planes(c, 1, |x| resample::resample(x, &c.sizes(1)?, mode, gradient))
}

fn padded(c: &Call<'_>, gradient: bool) -> Result<Value> {
    let padding = [Padding::Zero, Padding::Reflect, Padding::Replicate][c.choice(3)?];
    on_planes(c, 1, |x| padding.spatial(x, &c.ints(1)?, &c.ints(2)?, gradient))
}

fn conv_accumulate(c: &Call<'_>) -> Result<Value> {
    let (batching, total) = (Batching::of(c, 2, 5)?, c.view(0)?);
    let (x, gradient) = (batching.batch(c.view(2))?, batching.batch(c.view(3))?);
    let (from, to) = if c.flag(9) { (&gradient, &x) } else { (&x, &gradient) };
    conv::add_weight_gradient(&total, c.real(4), from, to, &window(c, kernel_of(&total), 5)?, c.count(8)?)?;
    if let Some(total) = c.optional(1, Call::view)? {
        accumulate(&total, c.scalar(4), &channel::sum(&gradient)?)?;
    }
    Ok(Value::Nil)
}

fn full_conv(c: &Call<'_>) -> Result<Value> {
    let weight = c.view(1)?;
    let window = window(c, kernel_of(&weight), 4)?;
    let bias = c.optional(2, Call::view)?;
    into_planes(c, 3, |dest, x| {
        conv::input_gradient(dest, x, &weight, bias.as_ref(), &window.input(x, &c.sizes(3)?)?, &window, c.count(7)?)
    })
}

pub static TABLE: &[Entry] = &[
    entry(
        Layer,
        "conv",
        "Convolution without a flip.",
        &[("x, weight, bias?, stride:ints, pad:ints, dilation:ints, groups:count -> tensor", |c| {
            let weight = c.view(1)?;
            into_planes(c, 3, |dest, x| {
                conv::forward(
                    dest,
                    x,
                    &weight,
                    c.optional(2, Call::view)?.as_ref(),
                    &window(c, kernel_of(&weight), 3)?,
                    c.count(6)?,
                )
            })
        })],
    ),
    entry(
        Layer,
        "conv_input_grad",
        "The gradient of conv for an input of this spatial size: the transposed convolution.",
        &[("grad, weight, size:ints, stride:ints, pad:ints, dilation:ints, groups:count -> tensor", |c| {
            let weight = c.view(1)?;
            into_planes(c, 3, |dest, x| {
                conv::input_gradient(
                    dest,
                    x,
                    &weight,
                    None,
                    &c.sizes(2)?,
                    &window(c, kernel_of(&weight), 3)?,
                    c.count(6)?,
                )
            })
        })],
    ),
    entry(
        Layer,
        "conv_weight_grad",
        "The gradient of conv for its weight.",
        &[("x, grad, kernel:ints, stride:ints, pad:ints, dilation:ints, groups:count -> tensor", |c| {
            let (x, grad, window, groups) = (c.view(0)?, c.view(1)?, window(c, &c.sizes(2)?, 3)?, c.count(6)?);
            let problem = conv::Problem::plain(x.sizes(), grad.sizes().get(1).copied().unwrap_or(0), &window, groups)?;
            let total = View::zeroed(c.dtype, &problem.weight_sizes())?;
            c.give(conv::add_weight_gradient(&total, 1.0, &x, &grad, &window, groups).map(|()| total))
        })],
    ),
    entry(
        Layer,
        "conv_accumulate",
        "Adds scale times the gradients of conv, or of full_conv if transposed, to those of its weight and bias.",
        &[(
            "grad_weight, grad_bias?, x, grad, scale:number, stride:ints, pad:ints, dilation:ints, groups:count, \
             transposed:flag => none",
            conv_accumulate,
        )],
    ),
    entry(
        Layer,
        "full_conv",
        "The transposed convolution, whose output is larger by adjustment than the least that conv takes back to x.",
        &[(
            "x, weight, bias?, adjustment:ints, stride:ints, pad:ints, dilation:ints, groups:count -> tensor",
            full_conv,
        )],
    ),
    entry(
        Layer,
        "max_pool",
        "The largest of each window, and its flat position in the plane.",
        &[("x, kernel:ints, stride:ints, pad:ints, dilation:ints, ceil:flag -> tensor, indices", |c| {
            maxima(c, |x| pool::max_pool(x, &window(c, &c.sizes(1)?, 2)?, c.flag(5)))
        })],
    ),
    entry(
        Layer,
        "adaptive_max_pool",
        "max_pool to a given size.",
        &[("x, size:ints -> tensor, indices", |c| maxima(c, |x| pool::adaptive_max_pool(x, &c.sizes(1)?)))],
    ),
    entry(
        Layer,
        "unpool",
        "Adds each value at its position into a zero plane.",
        &[("values, indices:indices, size:ints -> tensor", |c| {
            on_planes(c, 2, |x| pool::unpool(x, &Batching::of(c, 1, 2)?.batch(c.indices(1))?, &c.sizes(2)?))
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
];
