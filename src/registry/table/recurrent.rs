//! The loop over time of recurrent layers, and its gradient.

use crate::error::Result;
use crate::ops::nn::recurrent::{self, Cell, Layer};
use crate::registry::call::Call;
use crate::registry::entry::{Entry, Style, entry};
use crate::tensor::View;

/// The arguments `cell, order, weights, mask`, which come first.
fn layer(c: &Call<'_>, gates: &View) -> Result<Layer> {
    let cell = match c.choice(0)? {
        0 => Cell::lstm(&c.sizes(1)?)?,
        other => [Cell::Gru, Cell::GruResetAfter, Cell::Tanh, Cell::Relu][other - 1],
    };
    Layer::new(cell, gates, &c.views(2)?, c.optional(3, Call::view)?.as_ref())
}

pub static TABLE: &[Entry] = &[
    entry(
        Style::Layer,
        "recur",
        "Runs a cell over steps x batch x gates, the inputs' products, which become the gates' values. Returns the \
         outputs and the cells, each after the first state.",
        &[(
            "cell:lstm|gru|gru_reset_after|tanh|relu, order:ints, weights:tensors, mask:mask?, gates, biases:tensors, \
             state:tensors -> tensor, tensor",
            |c| {
                let gates = c.view(4)?;
                c.give_all(recurrent::forward(&layer(c, &gates)?, &gates, &c.views(5)?, &c.views(6)?))
            },
        )],
    ),
    entry(
        Style::Layer,
        "recur_grad",
        "The gradients of recur for the gates' sums, the second weight's product, and the first output and cell.",
        &[(
            "cell:lstm|gru|gru_reset_after|tanh|relu, order:ints, weights:tensors, mask:mask?, gates, outputs, cells, \
             grad, last:tensors -> tensor, tensor, tensor, tensor",
            |c| {
                let (gates, outputs, cells) = (c.view(4)?, c.view(5)?, c.view(6)?);
                c.give_all(recurrent::backward(
                    &layer(c, &gates)?,
                    &c.view(7)?,
                    [&gates, &outputs, &cells],
                    &c.views(8)?,
                ))
            },
        )],
    ),
];
