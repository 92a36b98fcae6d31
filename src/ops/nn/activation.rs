//! Activations and their gradients, each in one pass.

use crate::element::{Element, Scalar};
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::lanes::update;
use crate::kernels::pointwise::elementary;
use crate::ops::pointwise::arithmetic::result_like;
use crate::ops::pointwise::elementwise::{each1, each2, each3, slices1};
use crate::ops::{Dest, Term};
use crate::tensor::View;

fn choose<T: Element>(
    dest: Dest,
    x: &View,
    [y, z]: [&Term; 2],
    f: impl Fn(T, T, T) -> T + Copy + Sync,
) -> Result<View> {
    let others: Vec<_> = [y, z].into_iter().filter_map(Term::view).collect();
    let out = result_like(dest, x, &others)?;
    let number = |term: &Term| if let Term::Number(value) = term { Some(value.to::<T>()) } else { None };
    if others.iter().all(|other| other.coincides(x)) {
        let (y, z) = (number(y), number(z));
        each1(&out, x, 1, move |x| f(x, y.unwrap_or(x), z.unwrap_or(x)))?;
    } else {
        each3(&out, [x.into(), y.operand(T::DTYPE), z.operand(T::DTYPE)], 1, f)?;
    }
    Ok(out)
}

/// `below` where `x <= threshold`, otherwise `above`.
pub fn step(dest: Dest, x: &View, threshold: Scalar, below: &Term, above: &Term) -> Result<View> {
    with_real!(x.dtype(), T => {
        let threshold: T = threshold.to();
        choose(dest, x, [below, above], move |x: T, below, above| if x <= threshold { below } else { above })
    })
}

/// `values * slope` where `x <= 0`, otherwise `values`.
pub fn leak(dest: Dest, x: &View, values: &Term, slope: &Term) -> Result<View> {
    with_real!(x.dtype(), T => {
        choose(dest, x, [values, slope], |x: T, value, slope| value * if x <= T::ZERO { slope } else { T::ONE })
    })
}

/// An activation whose gradient is one pass over its input or its output.
#[derive(Clone, Copy)]
pub enum Slope {
    /// From the input. As in Torch7 it is 1 at 0.
    Abs,
    /// From the input.
    Clamp(f64, f64),
    /// From the output, as are the rest.
    Elu(f64),
    Sigmoid,
    /// As in Torch7 it is 0 at 0.
    Sqrt,
    Tanh,
}

pub fn gradient(dest: Dest, slope: Slope, at: &View, gradient: &View) -> Result<View> {
    let (out, inputs) = (result_like(dest, at, &[gradient])?, [gradient.into(), at.into()]);
    with_real!(at.dtype(), T => match slope {
        Slope::Abs => each2(&out, inputs, 1, |g: T, x| if x < T::ZERO { -g } else { g }),
        Slope::Clamp(low, high) => {
            let (low, high): (T, T) = (low.cast(), high.cast());
            each2(&out, inputs, 1, move |g: T, x| if (x <= low) | (x >= high) { T::ZERO } else { g })
        }
        Slope::Elu(alpha) => {
            let alpha: T = alpha.cast();
            each2(&out, inputs, 1, move |g: T, y| if y <= T::ZERO { g * (y + alpha) } else { g })
        }
        Slope::Sigmoid => each2(&out, inputs, 1, |g: T, y| g * (T::ONE - y) * y),
        Slope::Sqrt => each2(&out, inputs, 2, |g: T, y| if y == T::ZERO { T::ZERO } else { g / (y + y) }),
        Slope::Tanh => each2(&out, inputs, 1, |g: T, y| g * (T::ONE - y * y)),
    })?;
    Ok(out)
}

/// `alpha * (exp(x) - 1)` where `x <= 0`, otherwise `x`.
pub fn elu(dest: Dest, x: &View, alpha: f64) -> Result<View> {
    let out = result_like(dest, x, &[])?;
    with_real!(x.dtype(), T => {
        let alpha: T = alpha.cast();
        slices1(&out, x, 6, |out: &mut [T], x: &[T]| {
            elementary::exp(out, x);
            vectorised!(update(out, x, |power, x| if x <= T::ZERO { (power - T::ONE) * alpha } else { x }));
        })
    })?;
    Ok(out)
}
