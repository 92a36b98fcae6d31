//! Where a result goes.
#![allow(unsafe_code)]

use crate::element::{DType, Element};
use crate::error::Result;
use crate::tensor::View;

/// The caller's result tensor as it is now, if there is one. A function writes straight into it when it already
/// fits, and otherwise into new memory; so a result is only ever resized after the function has succeeded.
#[derive(Default)]
pub struct Dest(pub Option<View>);

#[inline]
fn fits(view: &View, dtype: DType, sizes: &[usize]) -> bool {
    view.dtype() == dtype && view.sizes().iter().eq(sizes)
}

/// Proof that a view is plain and apart from the inputs of a call. It is the only way from a view to a mutable slice.
pub(super) struct Output<'a>(&'a View);

impl<'a> Output<'a> {
    #[inline(always)]
    pub fn new(view: &'a View, inputs: &[&View]) -> Option<Self> {
        (view.is_plain() && !inputs.iter().any(|input| input.overlaps(view))).then_some(Self(view))
    }

    #[inline(always)]
    pub fn write<T: Element>(self, write: impl FnOnce(&mut [T]) -> Result<()>) -> Result<()> {
        // SAFETY: the view keeps the elements alive, and `new` has checked that no input of the call overlaps them.
        write(unsafe { &mut *self.0.raw_elements() })
    }
}

impl Dest {
    /// For the loop driver, which copes with any layout and overlap.
    #[inline(always)]
    pub fn strided(self, dtype: DType, sizes: &[usize]) -> Result<View> {
        match self.0 {
            Some(view) if fits(&view, dtype, sizes) => Ok(view),
            _ => View::unfilled(dtype, sizes),
        }
    }

    /// [`Self::strided`] with the sizes of `x`.
    #[inline(always)]
    pub fn like(self, dtype: DType, x: &View) -> Result<View> {
        match self.0 {
            Some(view) if fits(&view, dtype, x.sizes()) => Ok(view),
            _ => View::unfilled_like(dtype, x),
        }
    }

    /// Contiguous, aligned, and apart from all `inputs`.
    #[inline(always)]
    pub fn apart(self, dtype: DType, sizes: &[usize], inputs: &[&View]) -> Result<View> {
        match self.0 {
            Some(view) if fits(&view, dtype, sizes) && Output::new(&view, inputs).is_some() => Ok(view),
            _ => View::unfilled(dtype, sizes),
        }
    }

    /// Lets `fill` write every element of the result as a slice, while it reads the `inputs`.
    #[inline]
    pub fn fill<T: Element>(
        self,
        sizes: &[usize],
        inputs: &[&View],
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<View> {
        self.fill_bits(T::DTYPE, sizes, inputs, fill)
    }

    /// [`Self::fill`] for work that only moves elements, so that `T` need only have their width.
    #[inline(always)]
    pub fn fill_bits<T: Element>(
        self,
        dtype: DType,
        sizes: &[usize],
        inputs: &[&View],
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<View> {
        let view = self.apart(dtype, sizes, inputs)?;
        if view.count() > 0 {
            Output::new(&view, inputs).expect("it is apart").write(fill)?;
        }
        Ok(view)
    }
}

/// A new result that `fill` writes whole.
pub fn fresh<T: Element>(sizes: &[usize], fill: impl FnOnce(&mut [T]) -> Result<()>) -> Result<View> {
    Dest(None).fill(sizes, &[], fill)
}
