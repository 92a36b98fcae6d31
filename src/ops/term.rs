//! The operands of element-wise functions.

use crate::element::{DType, Scalar};
use crate::error::Result;
use crate::strided::Operand;
use crate::tensor::View;

/// An operand that may be a tensor or one number.
#[derive(Clone)]
pub enum Term {
    Tensor(View),
    Number(Scalar),
}

impl Term {
    /// Whether this is a mask, or a number that one could hold.
    #[inline]
    pub fn is_boolean(&self) -> bool {
        match self {
            Self::Tensor(view) => view.is_mask(),
            Self::Number(value) => matches!(value, Scalar::Int(0 | 1)),
        }
    }

    #[inline]
    pub fn operand(&self, dtype: DType) -> Operand<'_> {
        match self {
            Self::Tensor(view) => Operand::View(view),
            Self::Number(value) => Operand::Constant(dtype, *value),
        }
    }

    #[inline]
    pub fn view(&self) -> Option<&View> {
        match self {
            Self::Tensor(view) => Some(view),
            Self::Number(_) => None,
        }
    }
}

#[inline]
pub fn same_count(x: &View, y: &View) -> Result<()> {
    ensure!(
        x.count() == y.count(),
        Value,
        "sizes {} and {} have different numbers of elements; named functions do not broadcast, so expand one first",
        x.shape(),
        y.shape()
    );
    Ok(())
}

/// The first tensor among the terms, which gives the result its shape.
#[inline]
pub fn leading<'a>(x: &'a Term, y: &'a Term) -> Result<&'a View> {
    match (x.view(), y.view()) {
        (Some(x), Some(y)) => same_count(x, y).map(|()| x),
        (x, y) => Ok(x.or(y).expect("one term is a tensor")),
    }
}
