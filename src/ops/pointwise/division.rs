//! Division, with each way to round its quotient and to take its remainder.

use super::binary::Binary;
use super::elementwise::{each1, each2, slices2};
use crate::element::DType;
use crate::error::Result;
use crate::kernels::pointwise::division::{
    Reciprocal, integer_divmod, map_long_quotients, map_remainders, real_divmod, real_remainder, rest_of,
};
use crate::kernels::{Number, Real};
use crate::strided::Operand;
use crate::tensor::View;
use std::ops::BitXor;

/// The work of [`Number::over`], which takes Longs one at a time.
pub const fn cost(dtype: DType) -> usize {
    match dtype {
        DType::Float | DType::Double => 2,
        DType::Long => 16,
        _ => 3,
    }
}

fn by_quotients<T: Number>(
    out: &View,
    inputs: [Operand<'_>; 2],
    finish: impl Fn(T, T, T) -> T + Copy + Sync,
) -> Result<()> {
    if const { matches!(T::DTYPE, DType::Long) } {
        slices2(out, inputs, 6, |out, xs, ys| map_long_quotients(out, xs, ys, finish))
    } else {
        each2(
            out,
            inputs,
            cost(T::DTYPE),
            #[inline(always)]
            move |x: T, y| finish(x, y, x.over(y)),
        )
    }
}

fn divide_integers<T: Number + BitXor<Output = T>>(op: Binary, out: &View, inputs: [Operand<'_>; 2]) -> Result<()> {
    if const { size_of::<T>() <= 4 }
        && let [Operand::View(x), Operand::Constant(_, divisor)] = inputs
        && let y = divisor.to::<T>()
        && let Some(reciprocal) = Reciprocal::of(y)
    {
        return match op {
            Binary::Divide => each1(out, x, 2, move |x: T| reciprocal.truncated(x)),
            Binary::FloorDivide => each1(out, x, 2, move |x: T| reciprocal.floored(x)),
            Binary::Fmod => each1(out, x, 2, move |x| rest_of(x, y, reciprocal.truncated(x))),
            _ => each1(out, x, 2, move |x| rest_of(x, y, reciprocal.floored(x))),
        };
    }
    match op {
        Binary::Divide => by_quotients(out, inputs, |_, _, quotient: T| quotient),
        Binary::FloorDivide => by_quotients(out, inputs, |x: T, y, quotient| integer_divmod(x, y, quotient).0),
        Binary::Fmod => by_quotients(out, inputs, rest_of::<T>),
        _ => by_quotients(out, inputs, |x: T, y, quotient| integer_divmod(x, y, quotient).1),
    }
}

fn divide_reals<T: Real>(op: Binary, out: &View, inputs: [Operand<'_>; 2]) -> Result<()> {
    match op {
        Binary::Divide => each2(out, inputs, cost(T::DTYPE), T::over),
        Binary::Remainder => each2(out, inputs, 8, real_remainder::<T>),
        _ => slices2(out, inputs, 6, |out, xs: &[T], ys| match op {
            Binary::FloorDivide => map_remainders(
                out,
                xs,
                ys,
                #[inline(always)]
                |x, y, rest| real_divmod(x, y, rest).0,
            ),
            Binary::Modulo => map_remainders(out, xs, ys, |x, y, rest| real_divmod(x, y, rest).1),
            _ => map_remainders(out, xs, ys, |_, _, rest| rest),
        }),
    }
}

pub fn divide(op: Binary, out: &View, inputs: [Operand<'_>; 2]) -> Result<()> {
    match out.dtype() {
        dtype if dtype.is_integer() => with_integer!(dtype, T => divide_integers::<T>(op, out, inputs)),
        dtype => with_real!(dtype, T => divide_reals::<T>(op, out, inputs)),
    }
}
