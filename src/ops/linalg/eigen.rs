//! The eigenvalues of a general matrix.

use super::verified::repair_eigenvectors;
use super::{Matrix, no_convergence, scratch, with_faer};
use crate::element::Element;
use crate::error::Result;
use crate::kernels::Real;
use crate::tensor::View;
use faer::Auto;
use faer::dyn_stack::MemStack;
use faer::linalg::evd::{self, ComputeEigenvectors};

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
