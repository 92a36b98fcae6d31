//! Element-wise arithmetic on two or three operands.

pub use super::binary::Binary;
use super::division;
use super::elementwise::{each1, each2, each3, slices2};
use super::power::power;
use crate::element::{Element, Scalar};
use crate::error::{Error, Result};
use crate::kernels::Number;
use crate::kernels::pointwise::elementary;
use crate::ops::term::{leading, same_count};
use crate::ops::{Dest, Term, reduce};
use crate::strided::Operand;
use crate::tensor::View;

fn check_divisor(divisor: &Term, x: &View) -> Result<()> {
    let has_zero = x.dtype().is_integer()
        && match divisor {
            Term::Tensor(view) => with_number!(view.dtype(), T => reduce::any(view, |value: T| value == T::ZERO)?),
            Term::Number(value) => with_number!(x.dtype(), T => value.to::<T>() == T::ZERO),
        };
    if has_zero { Err(Error::ZeroDivision.into()) } else { Ok(()) }
}

fn run(op: Binary, out: &View, inputs: [Operand<'_>; 2]) -> Result<()> {
    let dtype = out.dtype();
    match op {
        Binary::Add | Binary::Multiply if matches!(inputs, [Operand::Constant(..), Operand::View(_)]) => {
            run(op, out, [inputs[1], inputs[0]])
        }
        Binary::Add => with_number!(dtype, T => each2(out, inputs, 1, T::plus)),
        Binary::Subtract => with_number!(dtype, T => each2(out, inputs, 1, T::minus)),
        Binary::Multiply => with_number!(dtype, T => each2(out, inputs, 1, T::times)),
        Binary::Divide | Binary::FloorDivide | Binary::Fmod | Binary::Remainder | Binary::Modulo => {
            division::divide(op, out, inputs)
        }
        Binary::Power => power(out, inputs),
        Binary::ShiftLeft => with_number!(dtype, T => each2(out, inputs, 2, T::shifted_left)),
        Binary::ShiftRight => with_number!(dtype, T => each2(out, inputs, 2, T::shifted_right)),
        Binary::And => with_integer!(dtype, T => each2(out, inputs, 1, |x: T, y| x & y)),
        Binary::Or => with_integer!(dtype, T => each2(out, inputs, 1, |x: T, y| x | y)),
        Binary::Xor => with_integer!(dtype, T => each2(out, inputs, 1, |x: T, y| x ^ y)),
        Binary::Max => with_number!(dtype, T => each2(out, inputs, 1, T::larger)),
        Binary::Min => with_number!(dtype, T => each2(out, inputs, 1, T::smaller)),
        Binary::Atan2 => with_real!(dtype, T => slices2(out, inputs, 12, elementary::atan2::<T>)),
    }
}

#[inline(always)]
pub fn binary(dest: Dest, op: Binary, x: &Term, y: &Term) -> Result<View> {
    let shape = leading(x, y)?;
    if matches!(op, Binary::Divide | Binary::FloorDivide | Binary::Fmod | Binary::Remainder | Binary::Modulo) {
        check_divisor(y, shape)?;
    }
    let out = dest.like(shape.dtype(), shape)?;
    run(op, &out, [x.operand(out.dtype()), y.operand(out.dtype())])?;
    Ok(out)
}

/// The result for an element-wise function of `x` and `others`.
#[inline(always)]
pub(crate) fn result_like(dest: Dest, x: &View, others: &[&View]) -> Result<View> {
    for other in others {
        same_count(x, other)?;
    }
    dest.like(x.dtype(), x)
}

/// `x + alpha * y`, or `x - alpha * y`.
#[inline]
pub fn add_scaled(dest: Dest, x: &View, alpha: Scalar, y: &View, subtract: bool) -> Result<View> {
    let out = result_like(dest, x, &[y])?;
    if alpha == Scalar::Int(1) {
        run(if subtract { Binary::Subtract } else { Binary::Add }, &out, [x.into(), y.into()])?;
    } else {
        with_number!(x.dtype(), T => {
            let alpha = if subtract { alpha.to::<T>().negated() } else { alpha.to() };
            each2(&out, [x.into(), y.into()], 1, move |x: T, y| x.plus(alpha.times(y)))?;
        });
    }
    Ok(out)
}

pub fn addcmul(dest: Dest, x: &View, value: Scalar, a: &View, b: &View) -> Result<View> {
    let out = result_like(dest, x, &[a, b])?;
    with_number!(x.dtype(), T => {
        let value: T = value.to();
        each3(&out, [x.into(), a.into(), b.into()], 1, move |x: T, a, b| x.plus(value.times(a).times(b)))?;
    });
    Ok(out)
}

pub fn addcdiv(dest: Dest, x: &View, value: Scalar, a: &View, b: &View) -> Result<View> {
    check_divisor(&Term::Tensor(b.clone()), x)?;
    let out = result_like(dest, x, &[a, b])?;
    with_number!(x.dtype(), T => {
        // C promotes narrow integers to `int`, so there the product does not wrap before the division.
        let (value, narrow): (T, _) = (value.to(), size_of::<T>() < 4);
        let quotient = move |a: T, b: T| match narrow {
            true => value.cast::<i32>().times(a.cast()).over(b.cast()).cast(),
            false => value.times(a).over(b),
        };
        let cost = division::cost(T::DTYPE);
        each3(&out, [x.into(), a.into(), b.into()], cost, move |x: T, a, b| x.plus(quotient(a, b)))?;
    });
    Ok(out)
}

pub fn lerp(dest: Dest, x: &View, y: &View, weight: f64) -> Result<View> {
    let out = result_like(dest, x, &[y])?;
    with_real!(x.dtype(), T => {
        let weight: T = weight.cast();
        each2(&out, [x.into(), y.into()], 1, move |x: T, y| x + weight * (y - x))?;
    });
    Ok(out)
}

pub fn clamp(dest: Dest, x: &View, low: Option<Scalar>, high: Option<Scalar>) -> Result<View> {
    let out = result_like(dest, x, &[])?;
    with_number!(x.dtype(), T => {
        let (low, high): (T, T) = (low.map_or(T::LOWEST, Scalar::to), high.map_or(T::HIGHEST, Scalar::to));
        each1(&out, x, 1, move |x: T| if x < low { low } else if x > high { high } else { x })?;
    });
    Ok(out)
}
