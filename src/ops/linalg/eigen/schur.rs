//! The orthogonal changes of basis that take a matrix to Hessenberg's form, and on to Schur's.

use super::chain::Product;
use super::{iterate, reduce, sweep};
use crate::element::Element;
use crate::error::Result;
use crate::gemm;
use crate::kernels::Real;
use crate::kernels::reduce::fold::sum_by;
use crate::ops::linalg::matrix::Matrix;
use crate::ops::linalg::qr::Factors;
use faer::{MatRef, c64};
use num_traits::Float;

pub(super) fn product<T: Real>(a: MatRef<'_, T>, b: MatRef<'_, T>) -> Result<Matrix<T>> {
    let mut out = Matrix::unfilled(a.nrows(), b.ncols())?;
    gemm::parallel(out.edit(), false, a, b, T::ONE).map(|()| out)
}

/// The [padded](sweep::padded) form with zeros below its first subdiagonal, and its basis or else an empty matrix.
fn hessenberg<T: Real>(a: MatRef<'_, T>, with_basis: bool) -> Result<[Matrix<T>; 2]> {
    let (order, mut reduced) = (a.nrows(), sweep::padded(a)?);
    let (taus, side) = (reduce::to_hessenberg(&mut reduced, order)?, if with_basis { order } else { 0 });
    let mut basis = Matrix::identity(side, side)?;
    if with_basis {
        let packed = Matrix::copied(reduced.get().get(1..order, ..order - 1))?;
        Factors { packed, taus }.apply(basis.edit().get_mut(1.., 1..), false, true)?;
    }
    (2..order).for_each(|row| reduced.edit().col_mut(row - 2).get_mut(row..order).fill(T::ZERO));
    Ok([reduced, basis])
}

pub(super) fn eigenvalues<T: Real>(a: MatRef<'_, T>) -> Result<Vec<c64>> {
    let [mut reduced, _] = hessenberg(a, false)?;
    iterate::solve(&mut reduced, a.nrows(), None)
}

pub(super) struct Schur<T> {
    pub values: Vec<c64>,
    pub basis: Matrix<T>,
    /// With a block of order 2 on the diagonal for each conjugate pair.
    pub triangle: Matrix<T>,
    /// About the rounding error in each of the triangle's columns.
    pub noise: Vec<f64>,
}

impl<T: Real> Schur<T> {
    pub fn of(a: &Matrix<T>) -> Result<Self> {
        let [mut reduced, start] = hessenberg(a.get(), true)?;
        let mut basis = Product::new(start.get())?;
        drop(start);
        let values = iterate::solve(&mut reduced, a.rows, Some(&mut basis))?;
        let basis = basis.finish()?;
        // Two products cost less than keeping the whole triangle up to date during the iteration.
        let mut triangle = product(basis.get().transpose(), product(a.get(), basis.get())?.get())?;
        for (nth, (column, value)) in triangle.elements.chunks_exact_mut(a.rows).zip(&values).enumerate() {
            column[nth] = value.re.cast();
            column[nth + 1..].fill(T::ZERO);
            if value.im != 0.0 {
                let top = nth - usize::from(value.im < 0.0);
                column[top..top + 2].copy_from_slice(&reduced.elements[nth * reduced.rows + top..][..2]);
            }
        }
        Ok(Self { values, noise: rounding(a, &basis), basis, triangle })
    }
}

/// About the rounding error in each column of `a * basis`.
fn rounding<T: Real>(a: &Matrix<T>, basis: &Matrix<T>) -> Vec<f64> {
    let largest = |column: &[T]| column.iter().fold(T::ZERO, |largest, entry| largest.larger(entry.magnitude()));
    let sizes: Vec<T> = a.elements.chunks_exact(a.rows).map(largest).collect();
    let bound = |column| vectorised!(sum_by(&sizes, column, |size, entry| size * entry.magnitude()));
    basis.elements.chunks_exact(a.rows).map(|column| (bound(column) * <T as Float>::epsilon()).cast()).collect()
}
