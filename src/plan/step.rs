//! What a plan can do.

use super::affine::Terms;
use super::convolution::Convolve;
use super::images::{dense_in, order_of, sizes_of, unfilled};
use super::pooling::Pool;
use crate::error::Result;
use crate::ops::Dest;
use crate::ops::copy::{copy, plain};
use crate::ops::nn::conv::channels_last::Order;
use crate::ops::pointwise::functions::{Unary, unary};
use crate::tensor::{Dims, Layout, View};
use smallvec::{SmallVec, smallvec};

pub type Views = SmallVec<[View; 2]>;

/// Each takes images in any order. The second input of the first two is their residual.
pub enum Step {
    Convolve(Box<Convolve>),
    /// After instance normalisation, if it has that one's `eps`.
    Affine(Terms, Option<f64>),
    Pool(Pool),
    Unary(Unary),
    /// Along the channels.
    Concatenate,
    /// Repeats each pixel so many times down and across.
    Upsample([usize; 2]),
    /// Of any tensor: a dimension, a start and a length.
    Narrow(usize, i64, i64),
    Reshape(Dims),
    /// Whatever the engine has no step for.
    Host(Box<dyn Fn(Views) -> Result<Views> + Send + Sync>),
}

impl Step {
    /// The order in which it reads fastest.
    pub(super) fn reads(&self) -> Order {
        match self {
            Self::Convolve(convolve) => convolve.reads(),
            Self::Reshape(_) | Self::Host(_) => Order::Planar,
            _ => Order::ChannelsLast,
        }
    }

    /// A convolution gives its result in the `wanted` order, which costs it little.
    pub(super) fn run(&self, mut inputs: Views, wanted: Order) -> Result<Views> {
        if let Self::Host(call) = self {
            return call(inputs);
        }
        let Some(x) = inputs.first() else { fail!(Value, "this step needs an input") };
        let output = match self {
            Self::Convolve(convolve) => convolve.run(x, inputs.get(1), wanted),
            Self::Affine(terms, eps) => terms.apply(inputs.remove(0), inputs.first(), *eps),
            Self::Pool(pool) => pool.run(x),
            Self::Unary(function) => {
                let x = dense_in(x, order_of(x))?;
                let flat = unary(Dest(None), *function, &x.with(Layout::contiguous(&[x.count()], x.offset())?))?;
                Ok(flat.with(Layout::new(x.sizes(), x.strides(), 0)?))
            }
            Self::Concatenate => concatenate(&inputs),
            Self::Upsample(factors) => upsample(x, *factors),
            Self::Narrow(dim, start, len) => Ok(x.with(x.narrow(x.dim(*dim as i64)?, *start, *len)?)),
            Self::Reshape(sizes) => {
                let x = plain(x)?;
                let layout = Layout::contiguous(sizes, x.offset())?;
                ensure!(layout.count() == x.count(), Value, "size {} cannot become {}", x.shape(), layout.shape());
                Ok(x.with(layout))
            }
            Self::Host(_) => unreachable!("called above"),
        };
        Ok(smallvec![output?])
    }
}

fn concatenate(parts: &[View]) -> Result<View> {
    let [batch, _, height, width] = sizes_of(&parts[0])?;
    let channels = parts.iter().map(|part| Ok(sizes_of(part)?[1])).sum::<Result<usize>>()?;
    let (out, mut first) = (unfilled([batch, channels, height, width], order_of(&parts[0]))?, 0);
    for part in parts {
        copy(&out.with(out.slice(1, first, part.sizes()[1], 1)), part)?;
        first += part.sizes()[1];
    }
    Ok(out)
}

fn upsample(x: &View, [down, across]: [usize; 2]) -> Result<View> {
    let ([batch, channels, height, width], from) = (sizes_of(x)?, x.strides());
    let out = unfilled([batch, channels, height * down, width * across], order_of(x))?;
    let (sizes, to) = ([batch, channels, height, down, width, across], out.strides());
    let to = Layout::new(&sizes, &[to[0], to[1], to[2] * down, to[2], to[3] * across, to[3]], 0)?;
    let from = Layout::new(&sizes, &[from[0], from[1], from[2], 0, from[3], 0], x.offset())?;
    copy(&out.with(to), &x.with(from)).map(|()| out)
}
