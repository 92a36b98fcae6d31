//! Copying, converting and filling, and the way from any view to a slice and back.

use super::dest::{Dest, Output};
use super::pointwise::elementwise::slices1;
use super::term::same_count;
use crate::element::{DType, Element, Scalar};
use crate::error::Result;
use crate::kernels::pointwise::convert::convert;
use crate::memory::Slice;
use crate::strided;
use crate::tensor::View;
use std::borrow::Cow;

/// Copies in row-major order, converting the type.
pub fn copy(to: &View, from: &View) -> Result<()> {
    same_count(to, from)?;
    if to.dtype() != from.dtype() {
        return with_element!(from.dtype(), T => with_element!(to.dtype(), U => slices1(to, from, 1, convert::<T, U>)));
    }
    if to.coincides(from) {
        return Ok(());
    }
    strided::copy(to, from)
}

pub fn fill(x: &View, value: Scalar) -> Result<()> {
    with_element!(x.dtype(), T => {
        let value: T = value.to();
        strided::map(x, &[], &strided::inlined_kernel!(1, T, |out, []| out.fill(value)))
    })
}

/// A contiguous copy.
#[inline]
pub fn converted(x: &View, dtype: DType) -> Result<View> {
    let out = View::unfilled_like(dtype, x)?;
    if dtype == x.dtype() { strided::copy(&out, x) } else { copy(&out, x) }?;
    Ok(out)
}

/// A contiguous copy of the same type. That of a mask is a mask.
pub fn duplicate(x: &View) -> Result<View> {
    Ok(converted(x, x.dtype())?.masked(x.is_mask()))
}

pub fn reshaped(dest: Dest, x: &View, sizes: &[usize]) -> Result<View> {
    let out = dest.strided(x.dtype(), sizes)?;
    copy(&out, x)?;
    Ok(out)
}

/// The elements in row-major order: where they are if possible, otherwise copied.
#[inline]
pub fn dense<T: Element>(x: &View) -> Result<Slice<T>> {
    match (x.dtype() == T::DTYPE).then(|| x.as_slice()).flatten() {
        Some(slice) => Ok(slice),
        None => Ok(converted(x, T::DTYPE)?.as_slice().expect("a copy is contiguous and aligned")),
    }
}

/// `x` if it is [plain](View::is_plain), otherwise a copy that is.
#[inline(always)]
pub fn plain(x: &View) -> Result<Cow<'_, View>> {
    Ok(if x.is_plain() { Cow::Borrowed(x) } else { Cow::Owned(converted(x, x.dtype())?) })
}

/// `x` if its elements are aligned, otherwise a copy.
#[inline(always)]
pub fn aligned(x: &View) -> Result<Cow<'_, View>> {
    Ok(if x.is_aligned() { Cow::Borrowed(x) } else { Cow::Owned(converted(x, x.dtype())?) })
}

/// Lets `change` edit the elements of `x` as a slice of any type of their width, while it reads the `inputs`. If `x`
/// overlaps one of them, it edits a copy.
pub fn modify<T: Element>(x: &View, inputs: &[&View], change: impl FnOnce(&mut [T]) -> Result<()>) -> Result<()> {
    if let Some(output) = Output::new(x, inputs) {
        return output.write(change);
    }
    let edited = converted(x, x.dtype())?;
    Output::new(&edited, &[]).expect("a copy is plain").write(change)?;
    copy(x, &edited)
}

/// Runs `$body` with `$t` as some type of the same width as `$dtype`, for work that only moves elements.
macro_rules! with_width {
    ($dtype:expr, $t:ident => $body:expr) => {
        match $dtype.width() {
            1 => {
                type $t = u8;
                $body
            }
            2 => {
                type $t = i16;
                $body
            }
            4 => {
                type $t = i32;
                $body
            }
            _ => {
                type $t = i64;
                $body
            }
        }
    };
}
pub(super) use with_width;
