//! Where a result goes.

use crate::element::{DType, Element};
use crate::error::Result;
use crate::memory::Array;
use crate::tensor::{View, element_count};

/// The caller's result tensor as it is now, if there is one. A function writes straight into it when it already
/// fits, and otherwise into new memory; so a result is only ever resized after the function has succeeded.
#[derive(Default)]
pub struct Dest(pub Option<View>);

impl Dest {
    #[inline]
    fn fitting(self, dtype: DType, sizes: &[usize]) -> Option<View> {
        self.0.filter(|view| view.dtype() == dtype && view.sizes().iter().eq(sizes))
    }

    /// For the loop driver, which copes with any layout and overlap.
    #[inline]
    pub fn strided(self, dtype: DType, sizes: &[usize]) -> Result<View> {
        self.fitting(dtype, sizes).map_or_else(|| View::unfilled(dtype, sizes), Ok)
    }

    /// Contiguous, aligned, and apart from all `inputs`.
    #[inline]
    pub fn apart(self, dtype: DType, sizes: &[usize], inputs: &[&View]) -> Result<View> {
        let usable =
            |view: &View| view.is_contiguous() && view.is_aligned() && !inputs.iter().any(|input| input.overlaps(view));
        self.fitting(dtype, sizes).filter(usable).map_or_else(|| View::unfilled(dtype, sizes), Ok)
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
