//! The eigenproblem of a general matrix: balance it, reflect it to Hessenberg's form, iterate, and substitute for the vectors.
//!
//! The iteration updates only the diagonal block that it works on, and gets the rest of the triangle from two products.

mod balance;
mod chain;
mod iterate;
mod reduce;
mod schur;
mod sweep;
mod vectors;

use crate::element::Element;
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::reduce::fold::sum_by;
use crate::memory::Array;
use crate::ops::linalg::matrix::Matrix;
use crate::parallel;
use crate::tensor::View;
use faer::c64;
use num_traits::Float;
use schur::{Schur, product};
use vectors::{by_eigenvalue, entry_of};

/// Eigenvalues as rows of (real, imaginary), and right eigenvectors as columns.
pub fn eig(a: &View, with_vectors: bool) -> Result<[View; 2]> {
    with_real!(a.dtype(), T => {
        let mut a = Matrix::<T>::square(a)?;
        let (order, unit) = (a.rows, a.normalise());
        let (values, vectors) = parallel::run(order.saturating_pow(3).saturating_mul(16), || solve(&a, with_vectors))?;
        let parts = Array::<T>::from_fn(2 * order, |nth| ([values[nth / 2].re, values[nth / 2].im][nth % 2] * unit).cast())?;
        Ok([View::of_array(parts, &[order, 2])?, vectors.into_view()?])
    })
}

fn solve<T: Real>(a: &Matrix<T>, with_vectors: bool) -> Result<(Vec<c64>, Matrix<T>)> {
    let (order, (places, block)) = (a.rows, balance::isolate(a));
    let mut balanced = Matrix::unfilled(order, order)?;
    for (to, &column) in balanced.elements.chunks_exact_mut(order).zip(&places) {
        let from = &a.elements[column * order..][..order];
        to.iter_mut().zip(&places).for_each(|(entry, &row)| *entry = from[row]);
    }
    let scales = balance::scale(&mut balanced, block);
    let unit = balanced.normalise();
    let restored = |values: &[c64]| values.iter().map(|value| value * unit).collect::<Vec<_>>();
    if !with_vectors {
        return Ok((restored(&schur::eigenvalues(balanced.get())?), Matrix::zeroed(0, 0)?));
    }
    let (values, found) =
        Schur::of(&balanced).and_then(|schur| Ok((restored(&schur.values), schur.eigenvectors()?)))?;
    let mut vectors = balanced;
    for (to, from) in vectors.elements.chunks_exact_mut(order).zip(found.elements.chunks_exact(order)) {
        places.iter().zip(from).zip(&scales).for_each(|((&row, &entry), scale)| to[row] = entry * scale.cast::<T>());
    }
    drop(found);
    to_unit_length(&mut vectors, &values);
    if scales.iter().any(|&scale| scale != 1.0) {
        repair(a, &values, &mut vectors)?;
    }
    Ok((values, vectors))
}

fn to_unit_length<T: Real>(vectors: &mut Matrix<T>, values: &[c64]) {
    vectorised!(for (_, parts) in by_eigenvalue(vectors, values) {
        let scale = sum_by(parts, parts, |entry, _| entry.cast::<f64>().powi(2)).sqrt().recip();
        parts.iter_mut().for_each(|entry| *entry = (entry.cast::<f64>() * scale).cast());
    });
}

/// Scaling back can magnify a vector's errors. Such a one is found again in the matrix as it was given.
fn repair<T: Real>(a: &Matrix<T>, values: &[c64], vectors: &mut Matrix<T>) -> Result<()> {
    const ATTEMPTS: usize = 4;
    let norm = vectorised!(sum_by(&a.elements, &a.elements, T::times)).cast::<f64>().sqrt();
    let tolerance = 4.0 * a.rows as f64 * norm * <T as Float>::epsilon().cast::<f64>();
    let (mut errors, mut schur) = (residuals(a, values, vectors)?, None);
    for attempt in 0..ATTEMPTS {
        if errors.iter().all(|&error| error <= tolerance) {
            break;
        }
        let schur = match &schur {
            Some(schur) => schur,
            None => schur.insert(Schur::of(a)?),
        };
        let mut others = schur.vectors_for(values, attempt)?;
        to_unit_length(&mut others, values);
        let compared = errors.iter_mut().zip(residuals(a, values, &others)?);
        for ((nth, parts), (error, other)) in by_eigenvalue(vectors, values).zip(compared) {
            if *error > other.max(tolerance) {
                parts.copy_from_slice(&others.elements[nth * a.rows..][..parts.len()]);
                *error = other;
            }
        }
    }
    Ok(())
}

/// The length of `a v - value v` for each real eigenvalue and each pair.
fn residuals<T: Real>(a: &Matrix<T>, values: &[c64], vectors: &Matrix<T>) -> Result<Vec<f64>> {
    let (order, mut images) = (a.rows, product(a.get(), vectors.get())?);
    let residual = |(nth, image): (usize, &mut [T])| {
        let vector = &vectors.elements[nth * order..][..image.len()];
        let error = |row| entry_of(image, order, row) - values[nth] * entry_of(vector, order, row);
        (0..order).map(|row| error(row).norm_sqr()).sum::<f64>().sqrt()
    };
    Ok(by_eigenvalue(&mut images, values).map(residual).collect())
}
