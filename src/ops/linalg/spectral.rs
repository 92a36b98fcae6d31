//! Eigenvalues and singular values.

use super::qr::Factors;
use super::verified::{DIVIDED_FROM, is_svd, repair_eigenvectors, until_right};
use super::{Matrix, scratch, with_faer};
use crate::element::Element;
use crate::error::{Error, Result};
use crate::kernels::Real;
use crate::kernels::fold::fold2;
use crate::tensor::View;
use faer::Auto;
use faer::dyn_stack::MemStack;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self, ComputeSvdVectors};

fn no_convergence<E>(_: E) -> Box<Error> {
    error!(LinAlg, "the iteration did not converge")
}

impl<T: Real> Matrix<T> {
    fn scale(&mut self, factor: f64) {
        self.elements.iter_mut().for_each(|entry| *entry = (entry.cast::<f64>() * factor).cast());
    }

    /// Divides by a power of two near the largest entry, so that squares stay in range, and returns it.
    fn normalise(&mut self) -> f64 {
        let (entries, larger) = (&*self.elements, |largest: T, entry: T, _| largest.larger(entry.magnitude()));
        let largest: f64 = vectorised!(fold2(entries, entries, T::ZERO, larger, T::larger)).cast();
        let unit = if largest == 0.0 { 1.0 } else { largest.log2().floor().clamp(-1022.0, 1022.0).exp2() };
        self.scale(unit.recip());
        unit
    }

    /// The matrix of vectors, or nothing if they were not asked for.
    fn vectors(size: usize, wanted: bool) -> Result<(Self, ComputeEigenvectors)> {
        let size = if wanted { size } else { 0 };
        Ok((Self::zeroed(size, size)?, if wanted { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No }))
    }
}

/// Ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns.
pub fn symeig(a: &View, with_vectors: bool, upper: bool) -> Result<[View; 2]> {
    with_real!(a.dtype(), T => {
        let mut a = Matrix::<T>::lower(a, upper)?;
        let (size, unit) = (a.rows, a.normalise());
        let (mut values, (mut vectors, compute)) = (Matrix::<T>::zeroed(size, 1)?, Matrix::vectors(size, with_vectors)?);
        with_faer(size, |par| {
            let params = evd::SelfAdjointEvdParams { recursion_threshold: DIVIDED_FROM, ..Auto::<T>::auto() }.into();
            let mut memory = scratch(evd::self_adjoint_evd_scratch::<T>(size, compute, par, params))?;
            let (values, vectors) = (values.edit().col_mut(0).as_diagonal_mut(), with_vectors.then(|| vectors.edit()));
            evd::self_adjoint_evd(a.get(), values, vectors, par, MemStack::new(&mut memory), params).map_err(no_convergence)
        })?;
        values.scale(unit);
        Ok([values.into_vector()?, vectors.into_view()?])
    })
}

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
        let (mut values, (mut vectors, compute)) = (Matrix::<T>::zeroed(size, 2)?, Matrix::vectors(size, with_vectors)?);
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
                .map_err(no_convergence)
        })?;
        let mut values = values.finite().map_err(no_convergence)?;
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
    let factor = |[u, values, v]: &mut [Matrix<T>; 3], recursion_threshold| {
        with_faer(rank, |par| {
            let params =
                svd::SvdParams { recursion_threshold, qr_ratio_threshold: f64::INFINITY, ..Auto::<T>::auto() }.into();
            let mut memory = scratch(svd::svd_scratch::<T>(rows, rank, compute, compute, par, params))?;
            let values = values.edit().col_mut(0).as_diagonal_mut();
            svd::svd(a.get(), values, Some(u.edit()), Some(v.edit()), par, MemStack::new(&mut memory), params)
                .map_err(no_convergence)
        })
    };
    until_right(rank, &mut factors, factor, |[u, values, v]| is_svd(a.get(), u.get(), &values.elements, v.get()))?;
    Ok(factors)
}
