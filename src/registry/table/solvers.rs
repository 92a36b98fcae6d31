//! The steps of `optim`'s first-order solvers.

use crate::error::Result;
use crate::ops::nn::solvers::{self, Rule};
use crate::registry::call::Call;
use crate::registry::entry::Style::Layer;
use crate::registry::entry::{Entry, entry};
use crate::value::Value;

/// For the arguments `x, grad`, the rule's state, `decay`, and then the `N` numbers that make the rule.
fn step<const N: usize>(c: &Call<'_>, state: usize, rule: impl FnOnce([f64; N]) -> Rule) -> Result<Value> {
    let decay = 2 + state;
    let tensors = (0..decay).map(|nth| c.view(nth)).collect::<Result<Vec<_>>>()?;
    solvers::step(rule(std::array::from_fn(|nth| c.real(decay + 1 + nth))), c.real(decay), &tensors)
        .map(|()| Value::Nil)
}

pub static TABLE: &[Entry] = &[
    entry(
        Layer,
        "sgd_step",
        "One step of stochastic gradient descent.",
        &[("x, grad, decay:number, rate:number => none", |c| step(c, 0, |[rate]| Rule::Plain { rate }))],
    ),
    entry(
        Layer,
        "momentum_step",
        "One step of gradient descent with momentum.",
        &[("x, grad, velocity, decay:number, rate:number, momentum:number, gain:number, nesterov:flag => none", |c| {
            step(c, 1, |[rate, momentum, gain]| Rule::Momentum { rate, momentum, gain, nesterov: c.flag(7) })
        })],
    ),
    entry(
        Layer,
        "nag_step",
        "One step of Nesterov's accelerated gradient, after its look ahead.",
        &[("x, grad, velocity, decay:number, rate:number, momentum:number => none", |c| {
            step(c, 1, |[rate, momentum]| Rule::Nag { rate, momentum })
        })],
    ),
    entry(
        Layer,
        "asgd_step",
        "One step of averaged gradient descent.",
        &[("x, grad, average, decay:number, rate:number, shrinkage:number, weight:number => none", |c| {
            step(c, 1, |[rate, shrinkage, weight]| Rule::Asgd { rate, shrinkage, weight })
        })],
    ),
    entry(
        Layer,
        "adagrad_step",
        "One step of AdaGrad.",
        &[("x, grad, squares, divisor, decay:number, rate:number => none", |c| {
            step(c, 2, |[rate]| Rule::Adagrad { rate })
        })],
    ),
    entry(
        Layer,
        "adadelta_step",
        "One step of AdaDelta.",
        &[("x, grad, squares, divisor, moves, move_squares, decay:number, rho:number, epsilon:number => none", |c| {
            step(c, 4, |[rho, epsilon]| Rule::Adadelta { rho, epsilon })
        })],
    ),
    entry(
        Layer,
        "rmsprop_step",
        "One step of RMSProp.",
        &[("x, grad, squares, divisor, decay:number, rate:number, alpha:number, epsilon:number => none", |c| {
            step(c, 2, |[rate, alpha, epsilon]| Rule::Rmsprop { rate, alpha, epsilon })
        })],
    ),
    entry(
        Layer,
        "adam_step",
        "One step of Adam.",
        &[(
            "x, grad, mean, squares, divisor, decay:number, rate:number, beta1:number, beta2:number, \
             epsilon:number, count:number => none",
            |c| step(c, 3, |[rate, beta1, beta2, epsilon, count]| Rule::Adam { rate, beta1, beta2, epsilon, count }),
        )],
    ),
    entry(
        Layer,
        "adamax_step",
        "One step of AdaMax.",
        &[(
            "x, grad, mean, peak, decay:number, rate:number, beta1:number, beta2:number, epsilon:number, \
             count:number => none",
            |c| step(c, 2, |[rate, beta1, beta2, epsilon, count]| Rule::Adamax { rate, beta1, beta2, epsilon, count }),
        )],
    ),
    entry(
        Layer,
        "rprop_step",
        "One step of Rprop.",
        &[(
            "x, grad, last, sizes, decay:number, growth:number, shrinkage:number, smallest:number, \
             largest:number => none",
            |c| {
                step(c, 2, |[growth, shrinkage, smallest, largest]| Rule::Rprop {
                    growth,
                    shrinkage,
                    smallest,
                    largest,
                })
            },
        )],
    ),
];
