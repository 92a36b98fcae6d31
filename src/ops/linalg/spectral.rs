//! The eigenvalues of a general matrix, and singular values.

use super::qr::Factors;
use super::verified::{is_svd, repair_eigenvectors};
use super::{Matrix, no_convergence, scratch, with_faer};
use crate::element::Element;
use crate::error::Result;
use crate::kernels::Real;
use crate::tensor::View;
use faer::Auto;
use faer::dyn_stack::MemStack;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self, ComputeSvdVectors};

/// From this order, dividing beats the QR iteration. faer's own choice, 128, is a tenth slower overall.
const DIVIDED_FROM: usize = 48;

/// Gives each vector length 1, and puts the positive imaginary part first in each conjugate pair.
fn standardise<T: Real>(imaginary: &mut [T], vectors: &mut [T]) {
    let (size, mut nth) = (imaginary.len(), 0);
    while nth < size {
        let width = if imaginary[nth] != T::ZERO && nth + 1 < size { 2 } else { 1 };
        let swapped = imaginary[nth] < T::ZERO;
        if swapped {
            imaginary.swap(nth, nth + width - 1);
        }
        if let Some(vector) = vectors.get_mut(nth * size..(nth + width) * size) {
            let length = vector.iter().fold(0f64, |length, entry| length.hypot(entry.cast()));
            for (at, entry) in vector.iter_mut().enumerate() {
                *entry = (entry.cast::<f64>() / if swapped && at >= size { -length } else { length }).cast();
            }
        }
        nth += width;
    }
}

/// Eigenvalues as rows of (real, imaginary), and right eigenvectors as columns.
pub fn eig(a: &View, with_vectors: bool) -> Result<[View; 2]> {
    with_real!(a.dtype(), T => {
        let mut a = Matrix::<T>::square(a)?;
        let (size, unit) = (a.rows, a.normalise());
        let (side, compute) = if with_vectors { (size, ComputeEigenvectors::Yes) } else { (0, ComputeEigenvectors::No) };
        let (mut values, mut vectors) = (Matrix::<T>::zeroed(size, 2)?, Matrix::zeroed(side, side)?);
        // faer does not report an iteration that fails, but leaves its eigenvalues as they were.
        values.elements.fill(f64::NAN.cast());
        with_faer(size, |par| {
            // Its blocked iteration can reorder eigenvalues for ever, as on some sparse matrices. The plain one is bounded.
            let schur = evd::SchurParams { blocking_threshold: usize::MAX, ..Auto::<T>::auto() };
            let params = evd::EvdParams { schur, ..Auto::<T>::auto() }.into();
            let mut memory = scratch(evd::evd_scratch::<T>(size, ComputeEigenvectors::No, compute, par, params))?;
            let (real, imaginary) = values.edit().two_cols_mut(0, 1);
            let (vectors, stack) = (with_vectors.then(|| vectors.edit()), MemStack::new(&mut memory));
            evd::evd_real(a.get(), real.as_diagonal_mut(), imaginary.as_diagonal_mut(), None, vectors, par, stack, params)
                .map_err(|_| no_convergence())
        })?;
        let mut values = values.finite().map_err(|_| no_convergence())?;
        standardise(&mut values.elements[size..], &mut vectors.elements);
        if with_vectors { repair_eigenvectors(&a, &values.elements, &mut vectors)?; }
        values.scale(unit);
        Ok([crate::ops::copy::converted(&values.into_view()?, T::DTYPE)?, vectors.into_view()?])
    })
}

/// `U`, descending `S`, and `V`: thin unless `full`.
pub fn svd(a: &View, full: bool) -> Result<[View; 3]> {
    with_real!(a.dtype(), T => {
        let is_wide = matches!(a.sizes(), [rows, columns] if rows < columns);
        let mut tall = Matrix::<T>::of(&if is_wide { a.with(a.transpose(0, 1)) } else { a.clone() })?;
        let unit = tall.normalise();
        let [long, mut values, short] = if tall.rows >= 2 * tall.columns { svd_after_qr(tall, full) } else { svd_of_tall(&tall, full) }?;
        let (u, v) = if is_wide { (short, long) } else { (long, short) };
        values.scale(unit);
        Ok([u.into_view()?, values.into_vector()?, v.into_view()?])
    })
}

/// faer has this shortcut too, but its QR skips dependent columns and then leaves `U` not orthogonal.
fn svd_after_qr<T: Real>(a: Matrix<T>, full: bool) -> Result<[Matrix<T>; 3]> {
    let (rows, rank) = (a.rows, a.columns);
    let factors = Factors::of(a)?;
    let [inner, values, v] = svd_of_tall(&factors.r()?, false)?;
    let mut u = Matrix::identity(rows, if full { rows } else { rank })?;
    u.edit().submatrix_mut(0, 0, rank, rank).copy_from(inner.get());
    factors.apply(u.edit(), false, false)?;
    Ok([u, values, v])
}

pub(super) fn svd_of_tall<T: Real>(a: &Matrix<T>, full: bool) -> Result<[Matrix<T>; 3]> {
    let (rows, rank) = (a.rows, a.columns);
    let mut factors =
        [Matrix::zeroed(rows, if full { rows } else { rank })?, Matrix::zeroed(rank, 1)?, Matrix::zeroed(rank, rank)?];
    let compute = if full { ComputeSvdVectors::Full } else { ComputeSvdVectors::Thin };
    // faer's divide and conquer is sometimes wrong, so each failure is tried again with less division, and at last with none.
    let mut divided_from = DIVIDED_FROM;
    loop {
        let [u, values, v] = &mut factors;
        let converged = with_faer(rank, |par| {
            let (recursion_threshold, qr_ratio_threshold) = (divided_from.min(rank + 1), f64::INFINITY);
            let params = svd::SvdParams { recursion_threshold, qr_ratio_threshold, ..Auto::<T>::auto() }.into();
            let mut memory = scratch(svd::svd_scratch::<T>(rows, rank, compute, compute, par, params))?;
            let (values, stack) = (values.edit().col_mut(0).as_diagonal_mut(), MemStack::new(&mut memory));
            Ok(svd::svd(a.get(), values, Some(u.edit()), Some(v.edit()), par, stack, params).is_ok())
        })?;
        if rank < divided_from {
            return converged.then_some(factors).ok_or_else(no_convergence);
        }
        if converged && is_svd(a.get(), u.get(), &values.elements, v.get())? {
            return Ok(factors);
        }
        divided_from *= 4;
    }
}
