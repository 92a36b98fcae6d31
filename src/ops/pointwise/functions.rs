//! Element-wise functions of one operand.

use super::elementwise::{each1, slices1};
use crate::error::Result;
use crate::kernels::pointwise::elementary;
use crate::kernels::{Number, Real};
use crate::ops::Dest;
use crate::tensor::View;

#[derive(Clone, Copy)]
pub enum Unary {
    Abs,
    Neg,
    Sign,
    Exp,
    Log,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Sigmoid,
    Sqrt,
    Rsqrt,
    Cinv,
    Round,
    Ceil,
    Floor,
    Trunc,
    Frac,
}

#[inline(always)]
fn sign<T: Number>(x: T) -> T {
    let one_if = |holds| if holds { T::ONE } else { T::ZERO };
    one_if(x > T::ZERO).minus(one_if(x < T::ZERO))
}

pub fn unary(dest: Dest, op: Unary, x: &View) -> Result<View> {
    let out = dest.like(x.dtype(), x)?;
    macro_rules! vector {
        ($function:ident) => {
            with_real!(x.dtype(), T => slices1(&out, x, T::by_precision(3, 6), elementary::$function::<T>))
        };
    }
    macro_rules! real {
        (|$x:ident| $value:expr) => {
            with_real!(x.dtype(), T => each1(&out, x, 2, |$x: T| $value))
        };
    }
    match op {
        Unary::Abs => with_number!(x.dtype(), T => each1(&out, x, 1, T::magnitude)),
        Unary::Neg => with_number!(x.dtype(), T => each1(&out, x, 1, T::negated)),
        Unary::Sign => with_number!(x.dtype(), T => each1(&out, x, 1, sign::<T>)),
        Unary::Exp => vector!(exp),
        Unary::Log => vector!(log),
        Unary::Log1p => vector!(log1p),
        Unary::Sin => vector!(sin),
        Unary::Cos => vector!(cos),
        Unary::Tan => vector!(tan),
        Unary::Atan => vector!(atan),
        Unary::Tanh => vector!(tanh),
        Unary::Sigmoid => vector!(sigmoid),
        Unary::Asin => vector!(asin),
        Unary::Acos => vector!(acos),
        Unary::Sinh => vector!(sinh),
        Unary::Cosh => vector!(cosh),
        Unary::Sqrt => with_real!(x.dtype(), T => each1(&out, x, 2, T::sqrt)),
        Unary::Rsqrt => real!(|x| x.sqrt().recip()),
        Unary::Cinv => real!(|x| x.recip()),
        Unary::Round => real!(|x| x.round()),
        Unary::Ceil => real!(|x| x.ceil()),
        Unary::Floor => real!(|x| x.floor()),
        Unary::Trunc => real!(|x| x.trunc()),
        Unary::Frac => real!(|x| x.fract()),
    }?;
    Ok(out)
}

/// The same function of one number.
pub fn of_number(op: Unary, value: f64) -> Result<f64> {
    let x = crate::ops::dest::fresh(&[1], |slot| {
        slot[0] = value;
        Ok(())
    })?;
    Ok(unary(Dest(None), op, &x)?.get(0).to())
}
