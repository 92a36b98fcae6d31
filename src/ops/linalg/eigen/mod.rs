//! The eigenproblem of a general matrix: balance it, reflect it to Hessenberg's form, iterate, and substitute for the vectors.
//!
//! faer's plain iteration is slower than LAPACK's, and its blocked one can loop for ever.

mod balance;
mod chain;
mod iterate;
mod reduce;
mod sweep;
mod vectors;

use super::Matrix;
use super::qr::Factors;
use crate::element::Element;
use crate::error::Result;
use crate::exec;
use crate::kernels::fold::sum_by;
use crate::kernels::{Real, gemm};
use crate::tensor::View;
use chain::Product;
use faer::{MatRef, c64};
use num_traits::Float;
use vectors::{by_eigenvalue, entry_of};

/// Eigenvalues as rows of (real, imaginary), and right eigenvectors as columns.
pub fn eig(a: &View, with_vectors: bool) -> Result<[View; 2]> {
    with_real!(a.dtype(), T => {
        let mut a = Matrix::<T>::square(a)?;
        let (order, unit) = (a.rows, a.normalise());
        let (found, vectors) = exec::run(order.saturating_pow(3).saturating_mul(16), || solve(&a, with_vectors, true))?;
        let mut values = Matrix::<T>::unfilled(order, 2)?;
        for (nth, value) in found.iter().enumerate() {
            (values.elements[nth], values.elements[order + nth]) = ((value.re * unit).cast(), (value.im * unit).cast());
        }
        Ok([values.into_view()?, vectors.into_view()?])
    })
}

fn solve<T: Real>(a: &Matrix<T>, with_vectors: bool, may_scale: bool) -> Result<(Vec<c64>, Matrix<T>)> {
    let (order, (places, block)) = (a.rows, balance::isolate(a));
    let mut balanced = Matrix::unfilled(order, order)?;
    for (to, &column) in balanced.elements.chunks_exact_mut(order).zip(&places) {
        let from = &a.elements[column * order..][..order];
        to.iter_mut().zip(&places).for_each(|(entry, &row)| *entry = from[row]);
    }
    let scales = balance::scale(&mut balanced, if may_scale { block } else { 0..0 });
    let unit = balanced.normalise();
    let (mut values, found) = solve_balanced(&balanced, with_vectors)?;
    values.iter_mut().for_each(|value| *value *= unit);
    if !with_vectors {
        return Ok((values, found));
    }
    let mut vectors = balanced;
    for (nth, parts) in by_eigenvalue(&mut vectors, &values) {
        let from = found.elements[nth * order..][..parts.len()].chunks_exact(order);
        let entries = from.map(|part| part.iter().zip(&scales).map(|(entry, scale)| entry.cast::<f64>() * scale));
        let length = entries.clone().flatten().map(|entry| entry * entry).sum::<f64>().sqrt();
        for (part, entries) in parts.chunks_exact_mut(order).zip(entries) {
            entries.zip(&places).for_each(|(entry, &row)| part[row] = (entry / length).cast());
        }
    }
    // Scaling back can magnify a vector's errors.
    if scales.iter().any(|&scale| scale != 1.0) && !are_eigenvectors(a, &values, &vectors)? {
        return solve(a, true, false);
    }
    Ok((values, vectors))
}

fn solve_balanced<T: Real>(a: &Matrix<T>, with_vectors: bool) -> Result<(Vec<c64>, Matrix<T>)> {
    let (order, mut reduced) = (a.rows, sweep::padded(a.get())?);
    let taus = reduce::to_hessenberg(&mut reduced, order)?;
    let mut basis = None;
    if with_vectors {
        let mut start = Matrix::identity(order, order)?;
        let packed = Matrix::copied(reduced.get().get(1..order, ..order - 1))?;
        Factors { packed, taus }.apply(start.edit().get_mut(1.., 1..), false, true)?;
        basis = Some(Product::new(start.get())?);
    }
    (2..order).for_each(|row| reduced.edit().col_mut(row - 2).get_mut(row..order).fill(T::ZERO));
    let values = iterate::solve(&mut reduced, order, basis.as_mut())?;
    let Some(basis) = basis.map(Product::finish).transpose()? else { return Ok((values, Matrix::zeroed(0, 0)?)) };

    // Two products cost less than keeping the whole triangle up to date during the iteration.
    let mut schur = product(basis.get().transpose(), product(a.get(), basis.get())?.get())?;
    for nth in (0..order).filter(|&nth| values[nth].im > 0.0) {
        schur.edit().submatrix_mut(nth, nth, 2, 2).copy_from(reduced.get().submatrix(nth, nth, 2, 2));
    }
    drop(reduced);
    let found = vectors::of_schur(&schur, &values, &rounding(a, &basis))?;
    Ok((values, product(basis.get(), found.get())?))
}

fn product<T: Real>(a: MatRef<'_, T>, b: MatRef<'_, T>) -> Result<Matrix<T>> {
    let mut out = Matrix::unfilled(a.nrows(), b.ncols())?;
    gemm::parallel(out.edit(), false, a, b, T::ONE).map(|()| out)
}

/// About the rounding error in each column of `a * basis`.
fn rounding<T: Real>(a: &Matrix<T>, basis: &Matrix<T>) -> Vec<f64> {
    let largest = |column: &[T]| column.iter().fold(T::ZERO, |largest, entry| largest.larger(entry.magnitude()));
    let sizes: Vec<T> = a.elements.chunks_exact(a.rows).map(largest).collect();
    let bound = |column| vectorised!(sum_by(&sizes, column, |size, entry| size * entry.magnitude()));
    basis.elements.chunks_exact(a.rows).map(|column| (bound(column) * <T as Float>::epsilon()).cast()).collect()
}

/// Whether vectors of length 1 are as good as reflections alone would have left them.
fn are_eigenvectors<T: Real>(a: &Matrix<T>, values: &[c64], vectors: &Matrix<T>) -> Result<bool> {
    let (order, mut images) = (a.rows, product(a.get(), vectors.get())?);
    let norm = vectorised!(sum_by(&a.elements, &a.elements, T::times)).cast::<f64>().sqrt();
    let tolerance = 4.0 * order as f64 * norm * <T as Float>::epsilon().cast::<f64>();
    Ok(by_eigenvalue(&mut images, values).all(|(nth, image)| {
        let vector = &vectors.elements[nth * order..][..image.len()];
        let error = |row| entry_of(image, order, row) - values[nth] * entry_of(vector, order, row);
        (0..order).map(|row| error(row).norm_sqr()).sum::<f64>().sqrt() <= tolerance
    }))
}
