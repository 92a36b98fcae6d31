//! Powers. The commonest exponents take a tenth of the time of any other.

use super::elementwise::{each1, each2, slices2};
use crate::error::Result;
use crate::kernels::lanes::combine;
use crate::kernels::pointwise::elementary;
use crate::kernels::{Number, Real};
use crate::strided::Operand;
use crate::tensor::View;
use num_traits::Float;

/// Wraps on overflow. A negative exponent truncates, as the real power would.
fn integer_power<T: Number>(base: T, exponent: T) -> T {
    let (mut base, exponent) = (base.to_i64(), exponent.to_i64());
    if exponent < 0 && base.unsigned_abs() != 1 {
        return T::ZERO;
    }
    let (mut power, mut left) = (1i64, exponent.unsigned_abs());
    while left > 0 {
        power = power.wrapping_mul(if left & 1 == 1 { base } else { 1 });
        (base, left) = (base.wrapping_mul(base), left >> 1);
    }
    T::from_i64(power)
}

/// Unlike a square root, this power is positive for -0 and for minus infinity.
#[inline(always)]
fn half_power<T: Real>(x: T) -> T {
    if x == T::LOWEST { T::HIGHEST } else { Float::sqrt(x) + T::ZERO }
}

fn in_general(out: &View, inputs: [Operand<'_>; 2]) -> Result<()> {
    match out.dtype() {
        dtype if dtype.is_integer() => {
            with_integer!(dtype, T => slices2(out, inputs, 32, |out, xs, ys| combine(out, xs, ys, integer_power::<T>)))
        }
        dtype => with_real!(dtype, T => slices2(out, inputs, 24, elementary::pow::<T>)),
    }
}

pub fn power(out: &View, inputs: [Operand<'_>; 2]) -> Result<()> {
    let [Operand::View(x), Operand::Constant(dtype, exponent)] = inputs else { return in_general(out, inputs) };
    match exponent.to::<f64>() {
        2.0 => with_number!(dtype, T => each2(out, [x.into(); 2], 1, T::times)),
        3.0 => with_number!(dtype, T => each1(out, x, 1, |x: T| x.times(x).times(x))),
        _ if dtype.is_integer() => in_general(out, inputs),
        exponent => with_real!(dtype, T => match exponent {
            1.0 => crate::ops::copy::copy(out, x),
            0.5 => each1(out, x, 2, half_power::<T>),
            -0.5 => each1(out, x, 3, |x: T| 1.0 / half_power(x)),
            -1.0 => each1(out, x, 2, |x: T| 1.0 / x),
            // The square could overflow where the power is still subnormal.
            -2.0 => each1(out, x, 2, |x: T| (1.0 / x) * (1.0 / x)),
            _ => in_general(out, inputs),
        }),
    }
}
