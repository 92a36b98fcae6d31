//! The symmetric eigenproblem: reflect the matrix to a tridiagonal one, solve that, and reflect its vectors back.
//!
//! faer's solver spends a third of its time in scalar loops on one thread, and so is slower than LAPACK.

mod divide;
mod iterate;
mod reduce;

use super::divide::{ascending, is_negligible};
use crate::element::Element;
use crate::error::Result;
use crate::kernels::Real;
use crate::ops::linalg::matrix::{Matrix, unit_of};
use crate::parallel;
use crate::tensor::View;
use reduce::Tridiagonal;

/// Ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns.
pub fn symeig(a: &View, with_vectors: bool, upper: bool) -> Result<[View; 2]> {
    with_real!(a.dtype(), T => {
        let a = Matrix::<T>::lower(a, upper)?;
        let [values, vectors] = parallel::run(a.rows.saturating_pow(3), || solve(a, with_vectors))?;
        Ok([values.into_vector()?, vectors.into_view()?])
    })
}

fn solve<T: Real>(mut a: Matrix<T>, with_vectors: bool) -> Result<[Matrix<T>; 2]> {
    let (order, unit) = (a.rows, a.normalise());
    let Tridiagonal { diagonal: mut found, mut beside, reflectors } = Tridiagonal::of(a)?;
    let side = if with_vectors { order } else { 0 };
    let mut unsorted = Matrix::<T>::identity(side, side)?;
    let mut first = 0;
    while first < order {
        // Blocks that are not coupled keep their own scales, and so their own accuracy.
        let last = (first..order - 1).find(|&at| is_negligible(&found, &beside, at)).unwrap_or(order - 1);
        let (diagonal, beside) = (&mut found[first..=last], &mut beside[first..last]);
        let unit = unit_of(diagonal.iter().chain(&*beside).fold(0.0, |largest, entry| entry.abs().max(largest)));
        diagonal.iter_mut().chain(&mut *beside).for_each(|entry| *entry /= unit);
        match with_vectors {
            true => divide::solve(diagonal, beside, unsorted.edit().get_mut(first..last + 1, first..last + 1))?,
            false => iterate::solve::<T>(diagonal, beside, None)?,
        }
        diagonal.iter_mut().for_each(|value| *value *= unit);
        first = last + 1;
    }
    let ascending = ascending(&found);
    let mut values = Matrix::zeroed(order, 1)?;
    values.elements.iter_mut().zip(&ascending).for_each(|(value, &nth)| *value = (found[nth] * unit).cast());
    let mut vectors = Matrix::of_columns(unsorted.get(), &ascending[..side])?;
    if side > 1 {
        reflectors.apply(vectors.edit().get_mut(1.., ..), false, false)?;
    }
    Ok([values, vectors])
}
