//! Where a result goes.

use crate::element::{DType, Element};
use crate::error::Result;
use crate::memory::Array;
use crate::tensor::{View, element_count};

/// The caller's result tensor as it is now, if there is one. A function writes straight into it when it already
/// fits, and otherwise into new memory; so a result is only ever resized after the function has succeeded.
#[derive(Default)]
pub struct Dest(pub Option<View>);

#[inline]
fn fits(view: &View, dtype: DType, sizes: &[usize]) -> bool {
    view.dtype() == dtype && view.sizes().iter().eq(sizes)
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
    #[inline]
    pub fn apart(self, dtype: DType, sizes: &[usize], inputs: &[&View]) -> Result<View> {
        let usable =
            |view: &View| view.is_contiguous() && view.is_aligned() && !inputs.iter().any(|input| input.overlaps(view));
        match self.0 {
            Some(view) if fits(&view, dtype, sizes) && usable(&view) => Ok(view),
            _ => View::unfilled(dtype, sizes),
        }
    }

    /// Lets `fill` write every element of the result as a slice.
    #[inline]
    pub fn fill<T: Element>(
        self,
        sizes: &[usize],
        inputs: &[&View],
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<View> {
        let view = self.apart(T::DTYPE, sizes, inputs)?;
        if element_count(sizes)? > 0 {
            fill(&mut Array::overwriting(view.as_slice().expect("contiguous and aligned")))?;
        }
        Ok(view)
    }
}

/// A new result that `fill` writes whole.
pub fn fresh<T: Element>(sizes: &[usize], fill: impl FnOnce(&mut [T]) -> Result<()>) -> Result<View> {
    Dest(None).fill(sizes, &[], fill)
}
