//! Tensors put together from others.

use crate::cpu::narrow_arch;
use crate::element::{DType, Element};
use crate::error::Result;
use crate::ops::Dest;
use crate::ops::copy::{copy, with_width};
use crate::tensor::{Dims, View};
use crate::{parallel, strided};

/// Shorter pieces of a row are copied faster as the columns that they make.
const SHORTEST_PIECE: usize = 5;
/// Fewer rows cannot be shared out evenly.
const FEWEST_SHARED: usize = 16;

/// Takes a row of each part in turn, so that the output is written once and in order.
fn interleave<T: Element>(out: &mut [T], parts: &[&View], rows: usize) -> Result<()> {
    let parts: Vec<_> = parts.iter().map(|part| (part.elements::<T>(), part.count() / rows)).collect();
    let width = out.len() / rows;
    let cost = (width * size_of::<T>()).div_ceil(4) + 16 * parts.len();
    let per_task = parallel::items_per_task(rows, cost);
    parallel::each(out.chunks_mut(per_task * width).enumerate(), rows * cost, |(task, mut out)| {
        vectorised!(on narrow_arch(), for row in (task * per_task..rows).take(per_task) {
            for &(elements, len) in &parts {
                strided::take_strided(out.split_off_mut(..len).expect("within the row"), &elements[row * len..], 1);
            }
        });
        Ok(())
    })
}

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
    let rows = sizes[..dim].iter().product();
    let has_pieces = |part: &&View| part.dtype() == dtype && part.is_plain() && part.count() / rows >= SHORTEST_PIECE;
    if (rows >= FEWEST_SHARED || parallel::is_small(out.count())) && parts.iter().all(has_pieces) {
        return with_width!(dtype, T => out.overwrite(|out| interleave::<T>(out, &parts, rows))).map(|()| out);
    }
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
