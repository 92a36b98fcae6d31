//! Element-wise comparisons, which give masks.

use super::elementwise::{slices1, slices2};
use crate::element::{DType, Scalar};
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::pointwise::flags::mark;
use crate::ops::term::leading;
use crate::ops::{Dest, Term, copy};
use crate::tensor::View;

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
}

/// Restates a comparison with a number that the integer type `dtype` cannot hold: either as one with a number that it
/// can, or as the answer for every element.
fn restated(op: Comparison, value: Scalar, dtype: DType) -> std::result::Result<(Comparison, Scalar), bool> {
    let value: f64 = value.to();
    if value.is_nan() || matches!(op, Comparison::Equal | Comparison::NotEqual) {
        return Err(op == Comparison::NotEqual);
    }
    let (asks_less, floor) = (matches!(op, Comparison::Less | Comparison::LessEqual), Scalar::Float(value.floor()));
    match floor.fits(dtype) {
        true => Ok((if asks_less { Comparison::LessEqual } else { Comparison::Greater }, floor)),
        false => Err(asks_less == (value > 0.0)),
    }
}

pub fn compare(dest: Dest, op: Comparison, x: &Term, y: &Term) -> Result<View> {
    let shape = leading(x, y)?;
    let dtype = shape.dtype();
    if let Term::Number(value) = *y
        && !value.fits(dtype)
    {
        return match restated(op, value, dtype) {
            Ok((op, value)) => compare(dest, op, x, &Term::Number(value)),
            Err(always) => {
                crate::ops::shape::create::full(dest, DType::Byte, shape.sizes(), Scalar::Int(always.into()))
            }
        };
    }
    if dtype == DType::Half && matches!(op, Comparison::Equal | Comparison::NotEqual) {
        let widen = |term: &Term| {
            term.view().map_or(Ok(term.clone()), |view| copy::converted(view, DType::Float).map(Term::Tensor))
        };
        return compare(dest, op, &widen(x)?, &widen(y)?);
    }
    let out = dest.like(DType::Byte, shape)?;
    let cost = dtype.width().div_ceil(4);
    if let (Term::Tensor(x), Term::Number(y)) = (x, y) {
        with_number!(dtype, T => {
            let y: T = y.to();
            slices1(&out, x, cost, |out, x| with_constant(op, out, x, y))
        })?;
        return Ok(out);
    }
    let (x, y) = (x.operand(dtype), y.operand(dtype));
    let inputs = if matches!(op, Comparison::Greater | Comparison::GreaterEqual) { [y, x] } else { [x, y] };
    with_number!(dtype, T => slices2(&out, inputs, cost, |out, x: &[T], y| match op {
        Comparison::Less | Comparison::Greater => mark(out, x, y, |x, y| x < y),
        Comparison::LessEqual | Comparison::GreaterEqual => mark(out, x, y, |x, y| x <= y),
        Comparison::Equal => mark(out, x, y, |x, y| x == y),
        Comparison::NotEqual => mark(out, x, y, |x, y| x != y),
    }))?;
    Ok(out)
}

/// Loads bound a comparison, so the number stays in a register instead of coming from a tile.
fn with_constant<T: Number>(op: Comparison, out: &mut [u8], x: &[T], y: T) {
    match op {
        Comparison::Less => mark(out, x, x, move |x, _| x < y),
        Comparison::LessEqual => mark(out, x, x, move |x, _| x <= y),
        Comparison::Greater => mark(out, x, x, move |x, _| x > y),
        Comparison::GreaterEqual => mark(out, x, x, move |x, _| x >= y),
        Comparison::Equal => mark(out, x, x, move |x, _| x == y),
        Comparison::NotEqual => mark(out, x, x, move |x, _| x != y),
    }
}
