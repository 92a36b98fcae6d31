//! The three passes of a layer whose weights may change between calls.

use super::channels_last::{self, Activation, Convolution, Epilogue, Filter, Image, Order, Weights};
use super::planar;
use super::problem::{Problem, Route};
use crate::element::Scalar;
use crate::error::Result;
use crate::memory::Array;
use crate::ops::Dest;
use crate::ops::copy::{copy, dense, modify, plain};
use crate::ops::nn::planes::padding::Padding;
use crate::ops::nn::{Window, check_sizes, split};
use crate::ops::pointwise::arithmetic::add_scaled;
use crate::tensor::{Shape, View, element_count};

pub fn forward(
    dest: Dest,
    x: &View,
    weight: &View,
    bias: Option<&View>,
    window: &Window,
    groups: usize,
) -> Result<View> {
    split(x)?;
    pass(dest, &Problem::plain(x.sizes(), split(weight)?.0, window, groups)?, x, weight, bias)
}

/// [`forward`] without Winograd's method, so that sums of whole numbers stay exact.
pub fn by_definition(x: &View, weight: &View, window: &Window, groups: usize) -> Result<View> {
    let problem = Problem::plain(x.sizes(), split(weight)?.0, window, groups)?;
    problem.check(weight, None).and_then(|()| planar_pass(Dest(None), &problem, x, weight, None))
}

/// The transposed convolution, to planes of this `size`.
pub fn input_gradient(
    dest: Dest,
    gradient: &View,
    weight: &View,
    bias: Option<&View>,
    size: &[usize],
    window: &Window,
    groups: usize,
) -> Result<View> {
    split(gradient)?;
    pass(dest, &Problem::transposed(gradient.sizes(), weight, size, window, groups)?, gradient, weight, bias)
}

fn pass(dest: Dest, problem: &Problem<'_>, x: &View, weight: &View, bias: Option<&View>) -> Result<View> {
    problem.check(weight, bias)?;
    let Route::ChannelsLast(geometry, method) = problem.route(x.dtype(), Weights::ForOneCall) else {
        return planar_pass(dest, problem, x, weight, bias);
    };
    let (weights, readable, filters) = (dense(weight)?, Image::readable(x)?, problem.output[1]);
    let shift = bias.map_or_else(|| Array::zeroed(filters), |bias| Array::copy_of(&dense(bias)?))?;
    let (scale, filter) =
        (Array::from_fn(filters, |_| 1.0)?, Filter::new(&weights, weight.sizes(), problem.is_transposed));
    let epilogue = Epilogue { scale: &scale, shift: &shift, residual: None, activation: Activation::None };
    let convolution = Convolution::new(geometry, method, filter, [])?;
    dest.fill(&problem.output, &[x, weight], |out| {
        convolution.run(out, Order::Planar, Image::new(&readable, Padding::Zero), filter, &epilogue)
    })
}

/// The weight and the bias must have been checked.
pub fn planar_pass(dest: Dest, problem: &Problem<'_>, x: &View, weight: &View, bias: Option<&View>) -> Result<View> {
    match problem.is_transposed {
        true => planar::input_gradient(dest, problem, x, weight, bias),
        false => planar::forward(dest, problem, x, weight, bias),
    }
}

/// Adds `scale` times the gradient for the weights to `total`, which may have any shape.
pub fn add_weight_gradient(
    total: &View,
    scale: f64,
    x: &View,
    gradient: &View,
    window: &Window,
    groups: usize,
) -> Result<()> {
    split(x)?;
    let problem = Problem::plain(x.sizes(), split(gradient)?.1, window, groups)?;
    check_sizes("the gradient", gradient, &problem.output)?;
    let sizes = problem.weight_sizes();
    let fits = total.count() == element_count(&sizes)?;
    ensure!(fits, Value, "the weight's gradient must have size {}, not {}", Shape(&sizes), total.shape());
    let Some(geometry) = problem.geometry(x.dtype()) else {
        let term = planar::weight_gradient(&problem, x, gradient)?;
        return copy(total, &add_scaled(Dest(Some(total.clone())), total, Scalar::Float(scale), &term, false)?);
    };
    let (x, gradient) = (plain(x)?, plain(gradient)?);
    let images = [&x, &gradient].map(|view| Image::new(view, Padding::Zero));
    modify(total, &[&x, &gradient], |total| {
        channels_last::add_weight_gradient(total, scale as f32, &geometry, images[0], images[1])
    })
}
