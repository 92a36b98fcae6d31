//! The kernels behind `nn`'s layers and criterions that have no windows: products, activations, normalisation and losses.

use crate::error::Result;
use crate::ops::nn::activation::{self, Slope};
use crate::ops::nn::loss::{Distance, Likelihood, Loss, Pointwise, Reduction};
use crate::ops::nn::normalization::{self, Backward, Running, Statistics};
use crate::ops::nn::{channel, linear, lookup, softmax};
use crate::registry::call::Call;
use crate::registry::entry::Style::Layer;
use crate::registry::entry::{Entry, entry};
use crate::tensor::{Tensor, View};
use crate::value::Value;

fn optional_view(c: &Call<'_>, nth: usize) -> Result<Option<View>> {
    c.optional(nth, Call::view)
}

fn sloped(c: &Call<'_>, slope: Slope) -> Result<Value> {
    c.give(activation::gradient(c.dest(), slope, &c.view(0)?, &c.view(1)?))
}

fn batch_norm(c: &Call<'_>) -> Result<Value> {
    let (weight, bias) = (optional_view(c, 6)?, optional_view(c, 7)?);
    let running = Running { mean: c.view(1)?, variance: c.view(2)?, momentum: c.real(4) };
    c.give_all(normalization::forward(
        c.dest(),
        &c.view(0)?,
        [weight.as_ref(), bias.as_ref()],
        &running,
        c.flag(3),
        c.real(5),
    ))
}

/// For the arguments `x, grad, mean, inverse_std`, and `scale, grad_weight, grad_bias` from `totals`.
fn batch_norm_backward(
    c: &Call<'_>,
    totals: usize,
    finish: impl FnOnce(&Backward<'_>) -> Result<Value>,
) -> Result<Value> {
    let (x, gradient, statistics) = (c.view(0)?, c.view(1)?, Statistics { mean: c.view(2)?, inverse_std: c.view(3)? });
    let (backward, weights, biases) =
        (Backward::new(&x, &gradient, &statistics)?, optional_view(c, totals + 1)?, optional_view(c, totals + 2)?);
    let result = finish(&backward)?;
    backward.accumulate([weights.as_ref(), biases.as_ref()], c.scalar(totals)).map(|()| result)
}

fn reduction(c: &Call<'_>, nth: usize) -> Result<Reduction> {
    Ok([Reduction::Mean, Reduction::Sum, Reduction::None][c.choice(nth)?])
}

fn pointwise(c: &Call<'_>) -> Result<Pointwise> {
    let distance =
        [Distance::Absolute, Distance::Squared, Distance::SmoothL1, Distance::BinaryCrossEntropy][c.choice(2)?];
    Ok(Pointwise {
        distance,
        x: c.view(0)?,
        target: c.view(1)?,
        weights: optional_view(c, 4)?,
        reduction: reduction(c, 3)?,
    })
}

fn likelihood(c: &Call<'_>) -> Result<Likelihood> {
    Likelihood::new(c.view(0)?, &c.view(1)?, optional_view(c, 4)?.as_ref(), c.int(2), reduction(c, 3)?)
}

fn loss_value(loss: Loss) -> Value {
    match loss {
        Loss::Reduced(loss) => loss.into(),
        Loss::Each(losses) => Tensor::owning(losses).into(),
    }
}

pub static TABLE: &[Entry] = &[
    entry(
        Layer,
        "linear",
        "weight * x + bias, for a vector or for each row of a matrix.",
        &[("weight, x, bias? -> tensor", |c| {
            c.give(linear::forward(c.dest(), &c.view(1)?, &c.view(0)?, optional_view(c, 2)?.as_ref()))
        })],
    ),
    entry(
        Layer,
        "linear_grad",
        "The gradient of linear for its input.",
        &[("grad, weight -> tensor", |c| c.give(linear::input_gradient(c.dest(), &c.view(0)?, &c.view(1)?)))],
    ),
    entry(
        Layer,
        "linear_accumulate",
        "Adds scale times the gradients of linear to those of its weight and bias.",
        &[("x, grad, scale:number, grad_weight, grad_bias? => none", |c| {
            linear::accumulate(&c.view(3)?, optional_view(c, 4)?.as_ref(), &c.view(0)?, &c.view(1)?, c.scalar(2))
                .map(|()| Value::Nil)
        })],
    ),
    entry(
        Layer,
        "lookup",
        "The rows of weight that the indices name, counting from 1.",
        &[("weight, indices:any -> tensor", |c| c.give(lookup::forward(c.dest(), &c.view(0)?, &c.view(1)?)))],
    ),
    entry(
        Layer,
        "lookup_accumulate",
        "Adds scale times the gradient of lookup to that of its weight, but for the row padding.",
        &[("grad_weight, indices:any, grad, scale:number, padding:int, by_frequency:flag => none", |c| {
            lookup::accumulate(&c.view(0)?, &c.view(1)?, &c.view(2)?, c.scalar(3), c.int(4), c.flag(5))
                .map(|()| Value::Nil)
        })],
    ),
    entry(
        Layer,
        "step",
        "below where x <= threshold, otherwise above.",
        &[("x, threshold:number, below:term, above:term -> tensor", |c| {
            c.give(activation::step(c.dest(), &c.view(0)?, c.scalar(1), &c.term(2)?, &c.term(3)?))
        })],
    ),
    entry(
        Layer,
        "leak",
        "values * slope where x <= 0, otherwise values.",
        &[("x, values:term, slope:term -> tensor", |c| {
            c.give(activation::leak(c.dest(), &c.view(0)?, &c.term(1)?, &c.term(2)?))
        })],
    ),
    entry(
        Layer,
        "elu",
        "alpha * (exp(x) - 1) where x <= 0, otherwise x.",
        &[("x, alpha:number -> tensor", |c| c.give(activation::elu(c.dest(), &c.view(0)?, c.real(1))))],
    ),
    entry(
        Layer,
        "elu_grad",
        "The gradient of elu, from its output.",
        &[("y, grad, alpha:number -> tensor", |c| sloped(c, Slope::Elu(c.real(2))))],
    ),
    entry(Layer, "abs_grad", "The gradient of abs.", &[("x, grad -> tensor", |c| sloped(c, Slope::Abs))]),
    entry(
        Layer,
        "clamp_grad",
        "The gradient of clamp.",
        &[("x, grad, low:number, high:number -> tensor", |c| sloped(c, Slope::Clamp(c.real(2), c.real(3))))],
    ),
    entry(
        Layer,
        "sigmoid_grad",
        "The gradient of sigmoid, from its output.",
        &[("y, grad -> tensor", |c| sloped(c, Slope::Sigmoid))],
    ),
    entry(
        Layer,
        "sqrt_grad",
        "The gradient of sqrt, from its output.",
        &[("y, grad -> tensor", |c| sloped(c, Slope::Sqrt))],
    ),
    entry(
        Layer,
        "tanh_grad",
        "The gradient of tanh, from its output.",
        &[("y, grad -> tensor", |c| sloped(c, Slope::Tanh))],
    ),
    entry(
        Layer,
        "softmax",
        "The softmax along dim, or its logarithm.",
        &[("x, dim:position, log:flag -> tensor", |c| {
            let x = c.view(0)?;
            c.give(softmax::softmax(c.dest(), &x, c.dim(1, &x)?, c.flag(2)))
        })],
    ),
    entry(
        Layer,
        "softmax_grad",
        "The gradient of softmax, from its output.",
        &[("y, grad, dim:position, log:flag -> tensor", |c| {
            let y = c.view(0)?;
            c.give(softmax::softmax_gradient(c.dest(), &y, &c.view(1)?, c.dim(2, &y)?, c.flag(3)))
        })],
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
            c.give(channel::affine(c.dest(), &c.view(0)?, &c.view(1)?, &c.view(2)?, &c.view(3)?))
        })],
    ),
    entry(
        Layer,
        "batch_norm",
        "The normalised x, and the mean and inverse deviation used. Training takes those of x, if a channel has several \
         values, and moves the running ones toward them.",
        &[(
            "x, running_mean, running_var, train:flag, momentum:number, eps:number, weight?, bias? -> tensor, tensor, tensor",
            batch_norm,
        )],
    ),
    entry(
        Layer,
        "batch_norm_grad",
        "The gradient of batch_norm for its input. It can do batch_norm_accumulate at the same time.",
        &[(
            "x, grad, mean, inverse_std, train:flag, weight?, scale:number=1, grad_weight?, grad_bias? -> tensor",
            |c| {
                batch_norm_backward(c, 6, |backward| {
                    c.give(backward.input_gradient(c.dest(), optional_view(c, 5)?.as_ref(), c.flag(4)))
                })
            },
        )],
    ),
    entry(
        Layer,
        "batch_norm_accumulate",
        "Adds scale times the gradients of batch_norm to those of its weight and bias.",
        &[("x, grad, mean, inverse_std, scale:number, grad_weight?, grad_bias? => none", |c| {
            batch_norm_backward(c, 4, |_| Ok(Value::Nil))
        })],
    ),
    entry(
        Layer,
        "pointwise_loss",
        "The distance of each element from its target. The weights go along the target's last dimension.",
        &[("x, target, distance:absolute|squared|smooth|binary, reduction:mean|sum|none, weights? => Any", |c| {
            pointwise(c)?.loss().map(loss_value)
        })],
    ),
    entry(
        Layer,
        "pointwise_loss_grad",
        "The gradient of pointwise_loss, or without a reduction of its sum.",
        &[("x, target, distance:absolute|squared|smooth|binary, reduction:mean|sum|none, weights? -> tensor", |c| {
            c.give(pointwise(c)?.gradient(c.dest()))
        })],
    ),
    entry(
        Layer,
        "class_nll",
        "Minus the score of each sample's class, counting from 1; and the samples' total weight.",
        &[("scores, labels:any, ignored:int, reduction:mean|sum|none, weights? => Any", |c| {
            let likelihood = likelihood(c)?;
            Ok(Value::Tuple(vec![loss_value(likelihood.loss()?), likelihood.total_weight().into()]))
        })],
    ),
    entry(
        Layer,
        "class_nll_grad",
        "The gradient of class_nll, or without a reduction of its sum.",
        &[("scores, labels:any, ignored:int, reduction:mean|sum|none, weights? -> tensor", |c| {
            c.give(likelihood(c)?.gradient(c.dest()))
        })],
    ),
];
