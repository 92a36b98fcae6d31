//! The fully connected layer, for a vector or for each row of a matrix.

use super::check_sizes;
use crate::element::Scalar;
use crate::error::Result;
use crate::kernels::lanes::update;
use crate::ops::Dest;
use crate::ops::copy::{copy, modify, plain};
use crate::ops::linalg::product::{Addend, Form, product};
use crate::tensor::{Dims, View};

const ONE: Scalar = Scalar::Int(1);

fn transposed(matrix: &View) -> View {
    matrix.with(matrix.transpose(0, 1))
}

/// Checks that `x` has rows as long as dimension `dim` of `weight`, and gives the sizes that a product takes it to.
fn product_sizes(what: &str, x: &View, weight: &View, dim: usize) -> Result<Dims> {
    ensure!(weight.ndim() == 2, Value, "the weight must be a matrix, not of size {}", weight.shape());
    let width = weight.sizes()[dim];
    let fits = x.ndim() <= 2 && x.sizes().last() == Some(&width);
    ensure!(fits, Value, "size mismatch: {what} must have size {width} or Nx{width}, not {}", x.shape());
    Ok(x.sizes_with(x.ndim() - 1, weight.sizes()[1 - dim]))
}

/// `x * matrix`, added to `base`.
fn times(dest: Dest, x: &View, matrix: &View, base: Option<&View>) -> Result<View> {
    let addend = base.map(|base| Addend { beta: ONE, base });
    match x.ndim() {
        1 => product(dest, Form::MatrixVector, addend, ONE, &transposed(matrix), x),
        _ => product(dest, Form::Matrices, addend, ONE, x, matrix),
    }
}

pub fn forward(dest: Dest, x: &View, weight: &View, bias: Option<&View>) -> Result<View> {
    let sizes = product_sizes("the input", x, weight, 1)?;
    let repeated = |bias: &View| -> Result<View> {
        check_sizes("the bias", bias, &weight.sizes()[..1])?;
        Ok(bias.with(bias.broadcast(&sizes)?))
    };
    times(dest, x, &transposed(weight), bias.map(repeated).transpose()?.as_ref())
}

pub fn input_gradient(dest: Dest, gradient: &View, weight: &View) -> Result<View> {
    product_sizes("the gradient", gradient, weight, 0)?;
    times(dest, gradient, weight, None)
}

/// Adds `scale` times the parameters' gradients to `weights` and `biases`.
pub fn accumulate(weights: &View, biases: Option<&View>, x: &View, gradient: &View, scale: Scalar) -> Result<()> {
    check_sizes("the gradient", gradient, &product_sizes("the input", x, weights, 1)?)?;
    biases.map_or(Ok(()), |biases| check_sizes("the bias's gradient", biases, &weights.sizes()[..1]))?;
    let (dest, addend) = (Dest(Some(weights.clone())), Some(Addend { beta: ONE, base: weights }));
    let total = match x.ndim() {
        1 => product(dest, Form::Outer, addend, scale, gradient, x),
        _ => product(dest, Form::Matrices, addend, scale, &transposed(gradient), x),
    };
    copy(weights, &total?)?;
    let Some(biases) = biases else { return Ok(()) };
    let gradient = plain(gradient)?;
    with_real!(x.dtype(), T => modify(biases, &[&gradient], |biases: &mut [T]| {
        let scale: T = scale.to();
        vectorised!(for row in gradient.elements::<T>().chunks(biases.len()) {
            update(biases, row, |total, term| total + scale * term);
        });
        Ok(())
    }))
}
