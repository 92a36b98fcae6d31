//! Many small products in one call of the kernel, since choosing and setting it up costs half as much as one of them.

use super::microkernel::{Batch, Product, fewest_columns};
use super::panels::starts;
use super::{matrix, narrow, suits_dots};
use crate::cpu::L1_BYTES;
use crate::kernels::Number;
use crate::tensor::View;
use faer::{MatMut, MatRef};

/// So many narrow rows repay a call for each product.
const TALL: usize = 24;

/// How many of the matrices of `y` to copy into rows at once, if they are small and each product would turn its own.
pub fn turned_at_once<T: Number>(rows: usize, y: &View) -> Option<usize> {
    let first = matrix::<T>(y, 0);
    let count = L1_BYTES / size_of::<T>() / first.nrows().saturating_mul(first.ncols());
    (count > 1 && first.col_stride() != 1 && first.ncols() > 1 && !suits_dots(rows, first)).then_some(count)
}

/// Fills `out` with the products of two batches from the `first` on, if they are small and contiguous. Returns whether
/// they were.
pub fn stacked<T: Number>(out: &mut [T], accumulate: bool, x: &View, y: &View, first: usize, alpha: T) -> bool {
    let (rows, (depth, columns)) = (matrix::<T>(x, 0).nrows(), matrix::<T>(y, 0).shape());
    let step = depth * columns;
    let is_narrow = columns < fewest_columns::<T>() || rows >= TALL && narrow::suits::<T>((depth, columns));
    if is_narrow || step * size_of::<T>() > L1_BYTES {
        return false;
    }
    let (Some(left), Some(right)) = (x.as_slice::<T>(), y.as_slice::<T>()) else { return false };
    let height = out.len() / columns;
    Product {
        out: MatMut::from_row_major_slice_mut(out, height, columns),
        weights: MatRef::from_row_major_slice(&left[first * rows * depth..][..height * depth], height, depth),
        source: &right[first * step..],
        starts: &starts(depth, columns),
        strips_apart: None,
        batch: Some(Batch { rows, step }),
        alpha,
        accumulate,
    }
    .run();
    true
}
