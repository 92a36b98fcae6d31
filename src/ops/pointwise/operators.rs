//! What Python's operators add to the named functions: NumPy's broadcasting, and its promotion of integers.

use super::arithmetic::{Binary, binary};
use crate::element::{DType, Scalar};
use crate::error::{Error, Result};
use crate::ops::copy::converted;
use crate::ops::reduce::statistics::extreme;
use crate::ops::{Dest, Term};
use crate::tensor::{Dims, View};

/// Advises the conversion that loses the least.
#[cold]
pub fn mixed_types(first: DType, second: DType) -> Box<Error> {
    let holds = |dtype: DType| (!dtype.is_integer(), dtype.width());
    let (narrow, wide) = if holds(first) < holds(second) { (first, second) } else { (second, first) };
    let conversion = wide.name().to_lowercase();
    error!(
        Type,
        "a torch.{first}Tensor does not mix with a torch.{second}Tensor: convert the {narrow}Tensor with .{conversion}()"
    )
}

#[cold]
pub fn not_in_place(result: DType, target: DType) -> Box<Error> {
    let conversion = result.name().to_lowercase();
    error!(
        Type,
        "the result is a {result}Tensor and cannot be stored in a torch.{target}Tensor: convert that with .{conversion}(), \
         or use // to divide integers"
    )
}

/// The sizes that both broadcast to.
pub fn common_sizes(x: &[usize], y: &[usize]) -> Result<Dims> {
    let (long, short) = if x.len() >= y.len() { (x, y) } else { (y, x) };
    let mut sizes = Dims::from_slice(long);
    let mut fits = !short.is_empty() || long.is_empty();
    for (size, &other) in sizes.iter_mut().rev().zip(short.iter().rev()) {
        fits &= *size == other || *size == 1 || other == 1;
        *size = other.max(*size);
    }
    ensure!(fits, Value, "sizes {} and {} do not broadcast together", crate::tensor::Shape(x), crate::tensor::Shape(y));
    Ok(sizes)
}

/// A mask has no type of its own to keep, so it takes the other's.
#[cold]
fn in_one_type(x: &mut View, y: &mut View) -> Result<()> {
    match (x.is_mask(), y.is_mask()) {
        (true, _) => *x = converted(x, y.dtype())?,
        (_, true) => *y = converted(y, x.dtype())?,
        _ => return Err(mixed_types(x.dtype(), y.dtype())),
    }
    Ok(())
}

/// Gives two tensors the same type and sizes.
#[inline(always)]
pub fn broadcast(x: &mut Term, y: &mut Term) -> Result<()> {
    let (Term::Tensor(x), Term::Tensor(y)) = (x, y) else { return Ok(()) };
    if x.dtype() != y.dtype() {
        in_one_type(x, y)?;
    }
    if x.sizes().iter().ne(y.sizes()) {
        let sizes = common_sizes(x.sizes(), y.sizes())?;
        (*x, *y) = (x.with(x.broadcast(&sizes)?), y.with(y.broadcast(&sizes)?));
    }
    Ok(())
}

fn has_negative(x: &Term) -> Result<bool> {
    let least = match x {
        Term::Tensor(x) if x.count() == 0 => return Ok(false),
        Term::Tensor(x) => extreme(x, false)?,
        Term::Number(number) => *number,
    };
    Ok(least.to::<f64>() < 0.0)
}

/// `x op y`, or with `in_place`, `x op= y`.
#[inline(always)]
pub fn arithmetic(op: Binary, mut x: Term, mut y: Term, in_place: bool) -> Result<View> {
    if op == Binary::Subtract && x.view().is_some_and(View::is_mask) {
        y.view().map_or(Ok(()), check_negatable)?;
    }
    let dest = Dest(if in_place { x.view().cloned() } else { None });
    broadcast(&mut x, &mut y)?;
    let shape = x.view().or(y.view()).expect("one operand is a tensor");
    let dtype = shape.dtype();
    if let Some(target) = &dest.0 {
        if target.dtype() != dtype {
            return Err(not_in_place(dtype, target.dtype()));
        }
        ensure!(
            target.sizes() == shape.sizes(),
            Value,
            "a result of size {} does not fit in place in {}",
            shape.shape(),
            target.shape()
        );
    }
    let is_float = |term: &Term| matches!(term, Term::Number(Scalar::Float(_)));
    let is_bitwise = op.is_logical() || matches!(op, Binary::ShiftLeft | Binary::ShiftRight);
    if dtype.is_integer() && (op == Binary::Divide || is_float(&x) || is_float(&y)) {
        ensure!(!is_bitwise, Type, "bitwise operators need integers, not a float");
        if in_place {
            return Err(not_in_place(DType::Double, dtype));
        }
        for term in [&mut x, &mut y] {
            if let Term::Tensor(view) = term {
                *view = converted(view, DType::Double)?;
            }
        }
    } else if op == Binary::Power && dtype.is_integer() && has_negative(&y)? {
        fail!(
            Value,
            "an integer cannot hold a negative power: convert the base with .double(), or write the power as a float"
        );
    } else if let (Term::Number(value), _) | (_, Term::Number(value)) = (&x, &y) {
        value.fitting(dtype)?;
    }
    let out = binary(dest, op, &x, &y)?;
    if out.dtype() == DType::Byte {
        out.buffer().set_mask(op.is_logical() && x.is_boolean() && y.is_boolean());
    }
    Ok(out)
}

/// As in NumPy and PyTorch. The bytes would wrap to 255.
pub fn check_negatable(x: &View) -> Result<()> {
    ensure!(
        !x.is_mask(),
        Type,
        "a mask cannot hold -1: convert it with .long() first, or write ~mask or a ^ b for logic"
    );
    Ok(())
}
