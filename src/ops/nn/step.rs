//! Activations that choose between two values by a threshold, in one pass.

use crate::element::{Element, Scalar};
use crate::error::Result;
use crate::kernels::Number;
use crate::ops::pointwise::arithmetic::result_like;
use crate::ops::pointwise::elementwise::{each1, each3};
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
