//! Choosing between two operands, and telling what kind of number each element is.

use super::compare::{Comparison, compare};
use super::elementwise::{each3, slices1, slices2};
use super::operators::{broadcast, common_sizes};
use crate::element::{DType, Element, Scalar};
use crate::error::Result;
use crate::kernels::Number;
use crate::ops::copy::converted;
use crate::ops::reduce::statistics::has;
use crate::ops::{Dest, Term};
use crate::tensor::{Dims, View};

/// 1 where an element is not zero.
pub fn truth(dest: Dest, x: &View) -> Result<View> {
    compare(dest, Comparison::NotEqual, &Term::Tensor(x.clone()), &Term::Number(Scalar::Int(0)))
}

/// `x` where `condition` is not zero, and elsewhere `y`. All three broadcast; the tensors among `x` and `y` are of `dtype`.
pub fn choose(dest: Dest, dtype: DType, condition: &View, x: &Term, y: &Term) -> Result<View> {
    let mut tensors = x.view().into_iter().chain(y.view());
    let sizes =
        tensors.try_fold(Dims::from_slice(condition.sizes()), |sizes, view| common_sizes(&sizes, view.sizes()))?;
    let spread = |term: &Term| match term {
        Term::Tensor(view) if !sizes.is_empty() => view.broadcast(&sizes).map(|layout| Term::Tensor(view.with(layout))),
        other => Ok(other.clone()),
    };
    let flags = if condition.dtype() == DType::Byte { condition.clone() } else { truth(Dest(None), condition)? };
    let terms = [spread(&Term::Tensor(converted(&flags, dtype)?))?, spread(x)?, spread(y)?];
    let (out, inputs) = (dest.strided(dtype, &sizes)?, terms.each_ref().map(|term| term.operand(dtype)));
    with_number!(dtype, T => each3(&out, inputs, 1, |flag: T, x, y| if flag == T::ZERO { y } else { x }))?;
    Ok(out)
}

#[derive(Clone, Copy)]
pub enum Category {
    Nan,
    Infinite,
    Finite,
}

/// 1 where an element is of this category.
pub fn categorise(dest: Dest, x: &View, category: Category) -> Result<View> {
    #[inline(always)]
    fn mark<T: Element>(out: &mut [u8], x: &[T], holds: impl Fn(f64) -> bool) {
        out.iter_mut().zip(x).for_each(|(flag, x)| *flag = holds(x.to_f64()).into());
    }
    let out = dest.like(DType::Byte, x)?;
    with_element!(x.dtype(), T => slices1(&out, x, 2, |out, x: &[T]| vectorised!(match category {
        Category::Nan => mark(out, x, f64::is_nan),
        Category::Infinite => mark(out, x, f64::is_infinite),
        Category::Finite => mark(out, x, f64::is_finite),
    })))?;
    Ok(out)
}

pub struct Tolerance {
    /// As a share of the second operand's magnitude.
    pub relative: f64,
    pub absolute: f64,
    pub nan_equals_nan: bool,
}

impl Tolerance {
    #[inline(always)]
    fn admits(&self, x: f64, y: f64) -> bool {
        let is_near = y.is_finite() & ((x - y).abs() <= self.absolute + self.relative * y.abs());
        is_near | (x == y) | (self.nan_equals_nan & x.is_nan() & y.is_nan())
    }

    /// Whether each element of `x` is close to its partner in `y`. The two broadcast.
    pub fn admits_all(&self, x: View, mut y: Term) -> Result<bool> {
        let mut x = Term::Tensor(x);
        broadcast(&mut x, &mut y)?;
        let x = x.view().expect("still a tensor");
        let close = View::unfilled_like(DType::Byte, x)?;
        with_element!(x.dtype(), T => match &y {
            Term::Number(y) => slices1(&close, x, 4, |out: &mut [u8], x: &[T]| {
                let y = y.to();
                out.iter_mut().zip(x).for_each(|(flag, x)| *flag = self.admits(x.to_f64(), y).into());
            }),
            Term::Tensor(y) => slices2(&close, [x.into(), y.into()], 4, |out: &mut [u8], x: &[T], y| {
                let pairs = out.iter_mut().zip(x.iter().zip(y));
                pairs.for_each(|(flag, (x, y))| *flag = self.admits(x.to_f64(), y.to_f64()).into());
            }),
        })?;
        Ok(!has(&close, true)?)
    }
}
