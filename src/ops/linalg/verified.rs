//! faer's divide and conquer gives wrong singular values for some matrices that lack full rank. So each result is probed,
//! at the cost of a few products with a vector, and a wrong one is computed again with less division, and at last with none.

use crate::element::Element;
use crate::error::Result;
use crate::kernels::{Real, gemm};
use faer::{MatMut, MatRef};
use num_traits::Float;

/// From this order, dividing beats the QR iteration. faer's own choice, 128, is a tenth slower overall.
pub(super) const DIVIDED_FROM: usize = 48;

/// Runs `factor`, which divides problems from the order that it is given, until `is_right`.
pub(super) fn until_right<S>(
    order: usize,
    state: &mut S,
    factor: impl Fn(&mut S, usize) -> Result<()>,
    is_right: impl Fn(&S) -> Result<bool>,
) -> Result<()> {
    let mut divided_from = DIVIDED_FROM;
    while order >= divided_from {
        if factor(state, divided_from).is_ok() && is_right(state)? {
            return Ok(());
        }
        divided_from *= 4;
    }
    factor(state, order + 1)
}

fn times<T: Real>(matrix: MatRef<'_, T>, vector: &[T]) -> Result<Vec<T>> {
    let mut out = vec![T::ZERO; matrix.nrows()];
    let (product, vector) = (
        MatMut::from_column_major_slice_mut(&mut out, matrix.nrows(), 1),
        MatRef::from_column_major_slice(vector, vector.len(), 1),
    );
    gemm::serial(product, false, matrix, vector, T::ONE).map(|()| out)
}

fn distance<T: Real>(xs: &[T], ys: &[T]) -> f64 {
    xs.iter().zip(ys).map(|(&x, &y)| (x - y).cast::<f64>().powi(2)).sum::<f64>().sqrt()
}

/// Whether a tall `a` is `u diag(values) vᵀ`, with orthonormal columns and descending values, to judge by one vector.
pub(super) fn is_svd<T: Real>(a: MatRef<'_, T>, u: MatRef<'_, T>, values: &[T], v: MatRef<'_, T>) -> Result<bool> {
    let (u, rank) = (u.subcols(0, values.len()), values.len());
    let tolerance = 8.0 * (rank + a.nrows().isqrt()) as f64 * <T as Float>::epsilon().cast::<f64>();
    // No entry is small, and no two are equal.
    let probe: Vec<T> = (0..rank).map(|nth| (0.5 + (nth as f64 * std::f64::consts::SQRT_2).fract()).cast()).collect();
    let scaled: Vec<T> = probe.iter().zip(values).map(|(&entry, &value)| entry * value).collect();
    let (left, right) = (times(u, &probe)?, times(v, &probe)?);
    Ok(values.is_sorted_by(|earlier, later| earlier >= later)
        && values[rank - 1] >= T::ZERO
        && distance(&times(a, &right)?, &times(u, &scaled)?) <= tolerance * values[0].cast::<f64>()
        && distance(&times(u.transpose(), &left)?, &probe) <= tolerance
        && distance(&times(v.transpose(), &right)?, &probe) <= tolerance)
}
