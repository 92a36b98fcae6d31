//! Tensors put together from others.

use crate::element::DType;
use crate::error::Result;
use crate::ops::Dest;
use crate::ops::copy::copy;
use crate::tensor::{Dims, View};

/// Joins along `dim`, by default the last. Empty tensors are skipped, and missing trailing dimensions count as 1.
pub fn cat(dest: Dest, dtype: DType, parts: &[View], dim: Option<i64>) -> Result<View> {
    let parts: Vec<_> = parts.iter().filter(|part| part.ndim() > 0).collect();
    let Some(ndim) = parts.iter().map(|part| part.ndim()).max() else { return Ok(View::empty(dtype)) };
    let dim = match dim.unwrap_or(-1) {
        dim @ 0.. => crate::error::position("dimension", dim, crate::tensor::MAX_DIMS)?,
        from_end => crate::error::wrapped_position("dimension", from_end, ndim)?,
    };
    let padded = |part: &View| -> Dims {
        (0..ndim.max(dim + 1)).map(|nth| part.sizes().get(nth).copied().unwrap_or(1)).collect()
    };
    let mut sizes = padded(parts[0]);
    sizes[dim] = 0;
    for part in &parts {
        let own = padded(part);
        let fits = (0..own.len()).all(|nth| nth == dim || own[nth] == sizes[nth]);
        ensure!(
            fits,
            Value,
            "sizes {} and {} differ in a dimension that is not joined",
            parts[0].shape(),
            part.shape()
        );
        sizes[dim] = sizes[dim].saturating_add(own[dim]);
    }
    let out = dest.apart(dtype, &sizes, &parts)?;
    let mut start = 0;
    for part in parts {
        let len = padded(part)[dim];
        copy(&out.with(out.slice(dim, start, len, 1)), part)?;
        start += len;
    }
    Ok(out)
}

/// Joins tensors of one size along a new dimension.
pub fn stack(dest: Dest, parts: &[View], dim: i64) -> Result<View> {
    let Some(first) = parts.first() else { fail!(Value, "it needs at least one tensor") };
    let dim = crate::error::wrapped_position("dimension", dim, first.ndim() + 1)?;
    let lifted = parts.iter().map(|part| {
        ensure!(part.sizes() == first.sizes(), Value, "sizes {} and {} differ", first.shape(), part.shape());
        Ok(part.with(part.unsqueeze(dim)?))
    });
    cat(dest, first.dtype(), &lifted.collect::<Result<Vec<_>>>()?, Some(dim as i64))
}
