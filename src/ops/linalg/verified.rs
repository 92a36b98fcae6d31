//! Checks on faer's eigenvectors, which are sometimes wrong for a matrix that lacks full rank.

use super::Matrix;
use crate::element::Element;
use crate::error::Result;
use crate::kernels::{Real, gemm};
use faer::c64;
use num_traits::Float;

/// A vector of a much repeated eigenvalue can overflow or be wrong. Each such takes a right one of an equal eigenvalue,
/// or is found again. `values` holds the real parts and then the imaginary ones, and a conjugate pair shares two columns.
pub(super) fn repair_eigenvectors<T: Real>(a: &Matrix<T>, values: &[T], vectors: &mut Matrix<T>) -> Result<()> {
    let (size, mut images) = (a.rows, Matrix::zeroed(a.rows, a.rows)?);
    gemm::parallel(images.edit(), false, a.get(), vectors.get(), T::ONE)?;
    let norm = a.elements.iter().map(|entry| entry.cast::<f64>().powi(2)).sum::<f64>().sqrt();
    let tolerance = 16.0 * size as f64 * norm * <T as Float>::epsilon().cast::<f64>();
    let value = |nth: usize| c64::new(values[nth].cast(), values[size + nth].cast());
    let width = |nth: usize| if value(nth).im > 0.0 && nth + 1 < size { 2 } else { 1 };
    let entry = |of: &Matrix<T>, row: usize, nth: usize| {
        let part = |column: usize| of.elements[column * size + row].cast();
        c64::new(part(nth), if width(nth) == 2 { part(nth + 1) } else { 0.0 })
    };
    let (mut right, wrong): (Vec<_>, Vec<_>) = (0..size).filter(|&nth| value(nth).im >= 0.0).partition(|&nth| {
        let length = |of: &dyn Fn(usize) -> c64| (0..size).map(|row| of(row).norm_sqr()).sum::<f64>().sqrt();
        length(&|row| entry(vectors, row, nth)) > 0.5
            && length(&|row| entry(&images, row, nth) - value(nth) * entry(vectors, row, nth)) <= tolerance
    });
    for nth in wrong {
        let gap = |other: &usize| (value(*other) - value(nth)).norm_sqr().sqrt();
        let nearest =
            right.iter().copied().filter(|&other| width(other) <= width(nth)).min_by(|a, b| gap(a).total_cmp(&gap(b)));
        if let Some(other) = nearest.filter(|other| gap(other) <= tolerance) {
            vectors.elements[nth * size..][..width(nth) * size].fill(T::ZERO);
            vectors.elements.copy_within(other * size..(other + width(other)) * size, nth * size);
        } else {
            best_eigenvector(a, value(nth), &mut vectors.elements[nth * size..][..width(nth) * size])?;
            right.push(nth);
        }
    }
    Ok(())
}

/// The last singular vector of `a - value`. If that is complex, it acts on the real part stacked above the imaginary one.
fn best_eigenvector<T: Real>(a: &Matrix<T>, value: c64, vector: &mut [T]) -> Result<()> {
    let (size, order) = (a.rows, vector.len());
    let mut shifted = Matrix::<T>::zeroed(order, order)?;
    let mut entries = shifted.edit();
    for corner in (0..order).step_by(size) {
        entries.as_mut().submatrix_mut(corner, corner, size, size).copy_from(a.get());
    }
    for nth in 0..order {
        entries[(nth, nth)] -= value.re.cast::<T>();
        if nth >= size {
            (entries[(nth - size, nth)], entries[(nth, nth - size)]) = (value.im.cast(), (-value.im).cast());
        }
    }
    shifted.normalise();
    let [_, _, v] = super::singular::svd_of_tall(&shifted, false)?;
    vector.copy_from_slice(&v.elements[(order - 1) * order..]);
    Ok(())
}
