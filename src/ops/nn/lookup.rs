//! Embeddings. Their indices are data, like class labels: tensors of any type, counted from 1 in every language.

use crate::element::{Element, Scalar};
use crate::error::Result;
use crate::kernels::lanes::update;
use crate::memory::Array;
use crate::ops::Dest;
use crate::ops::copy::{converted, dense, modify, plain};
use crate::tensor::{Dims, View};

/// A private copy of `labels`, each checked to be from 1 to `count` or else to be `ignored`.
pub(super) fn checked_labels(what: &str, labels: &View, count: usize, ignored: Option<i64>) -> Result<View> {
    let labels = converted(labels, i64::DTYPE)?;
    for &label in labels.elements::<i64>().iter().filter(|&&label| Some(label) != ignored) {
        ensure!(label != 0, Index, "got 0, but {what} count from 1, as in Torch7: add 1 to values that count from 0");
        ensure!((1..=count as i64).contains(&label), Index, "{what} must be from 1 to {count}, got {label}");
    }
    Ok(labels)
}

/// The checked indices, the length of a row of `table`, and the output's sizes.
fn rows_of(table: &View, indices: &View) -> Result<(View, usize, Dims)> {
    let &[count, width] = table.sizes() else {
        fail!(Value, "the weight must be a matrix, not of size {}", table.shape())
    };
    ensure!(
        (1..=2).contains(&indices.ndim()),
        Value,
        "the input must be a vector or matrix, not of size {}",
        indices.shape()
    );
    let sizes = indices.sizes().iter().copied().chain([width]).collect();
    Ok((checked_labels("indices", indices, count, None)?, width, sizes))
}

pub fn forward(dest: Dest, weight: &View, indices: &View) -> Result<View> {
    let (indices, width, sizes) = rows_of(weight, indices)?;
    with_real!(weight.dtype(), T => dest.fill(&sizes, &[weight], |out: &mut [T]| {
        let rows = dense::<T>(weight)?;
        for (out, &index) in out.chunks_mut(width).zip(indices.elements::<i64>()) {
            out.copy_from_slice(&rows[(index as usize - 1) * width..][..width]);
        }
        Ok(())
    }))
}

/// Adds `scale` times each row of `gradient` to the row of `total` that its index names, unless that is `padding`.
/// `by_frequency` divides by the number of times that the row is named.
pub fn accumulate(
    total: &View,
    indices: &View,
    gradient: &View,
    scale: Scalar,
    padding: i64,
    by_frequency: bool,
) -> Result<()> {
    let (indices, width, _) = rows_of(total, indices)?;
    let (indices, gradient) = (indices.elements::<i64>(), plain(gradient)?);
    let fits = indices.len().checked_mul(width) == Some(gradient.count());
    ensure!(fits, Value, "a gradient of size {} does not fit {} rows of {width}", gradient.shape(), indices.len());
    let mut counts = by_frequency.then(|| Array::<f64>::zeroed(total.sizes()[0])).transpose()?;
    if let Some(counts) = &mut counts {
        indices.iter().for_each(|&index| counts[index as usize - 1] += 1.0);
    }
    with_real!(total.dtype(), T => modify(total, &[&gradient], |total: &mut [T]| {
        vectorised!(for (terms, &index) in gradient.elements::<T>().chunks(width).zip(indices) {
            if index != padding {
                let row = index as usize - 1;
                let share: T = (scale.to::<f64>() / counts.as_ref().map_or(1.0, |counts| counts[row])).cast();
                update(&mut total[row * width..][..width], terms, |total, term| total + share * term);
            }
        });
        Ok(())
    }))
}
