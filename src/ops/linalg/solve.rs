//! Linear systems: LU, triangular and Cholesky.

use super::matrix::{Matrix, check_square, from_row};
use super::triangular::Triangle;
use super::{cholesky, lu};
use crate::cpu::tuning::panel_width;
use crate::error::Result;
use crate::kernels::Real;
use crate::ops::copy::aligned;
use crate::tensor::View;
use crate::{gemm, parallel};

/// The solution for the right-hand sides that `sides` makes for an order, and the LU factors.
fn lu_solve<T: Real>(a: &View, sides: impl FnOnce(usize) -> Result<Matrix<T>>) -> Result<[Matrix<T>; 2]> {
    check_square(a)?;
    let (mut x, a) = (sides(a.sizes()[0])?, aligned(a)?);
    let factors = lu::eliminate(gemm::matrix(&a, 0), &mut x)?;
    Triangle::upper(factors.get()).solve(x.edit())?;
    Ok([x, factors])
}

/// The solution and the LU factors.
pub fn gesv(b: &View, a: &View) -> Result<[View; 2]> {
    with_real!(a.dtype(), T => {
        let [x, factors] = lu_solve::<T>(a, |order| Matrix::right_side(b, order))?;
        Ok([x.into_view()?, factors.into_view()?])
    })
}

pub fn inverse(a: &View) -> Result<View> {
    with_real!(a.dtype(), T => {
        let [x, _] = lu_solve::<T>(a, |order| Matrix::identity(order, order))?;
        x.into_view()
    })
}

/// The solution and the triangle that was used.
pub fn trtrs(b: &View, a: &View, upper: bool, transposed: bool, unit: bool) -> Result<[View; 2]> {
    with_real!(a.dtype(), T => {
        let lower = Matrix::<T>::lower(a, upper)?;
        let mut x = Matrix::right_side(b, lower.rows)?;
        if !unit {
            lower.check_diagonal()?;
        }
        let triangle = Triangle::lower(lower.get()).unit(unit);
        if upper == transposed { triangle } else { triangle.transposed() }.solve(x.edit())?;
        Ok([x.into_view()?, lower.into_triangle(upper)?])
    })
}

pub fn potrf(a: &View, upper: bool) -> Result<View> {
    with_real!(a.dtype(), T => {
        let mut factor = Matrix::<T>::lower(a, upper)?;
        parallel::run(factor.rows.saturating_pow(3), || cholesky::factor(&mut factor))?;
        factor.into_triangle(upper)
    })
}

/// Solves from a Cholesky factor.
pub fn potrs(b: &View, factor: &View, upper: bool) -> Result<View> {
    with_real!(factor.dtype(), T => {
        let lower = Matrix::<T>::lower(factor, upper)?;
        let mut x = Matrix::right_side(b, lower.rows)?;
        lower.check_diagonal()?;
        Triangle::lower(lower.get()).solve(x.edit())?;
        Triangle::lower(lower.get()).transposed().solve(x.edit())?;
        x.into_view()
    })
}

/// Inverts from a Cholesky factor. The inverse's columns from the diagonal down depend only on that corner of the factor.
pub fn potri(factor: &View, upper: bool) -> Result<View> {
    with_real!(factor.dtype(), T => {
        let lower = Matrix::<T>::lower(factor, upper)?;
        lower.check_diagonal()?;
        let (size, width) = (lower.rows, panel_width(lower.rows));
        let mut x = Matrix::identity(size, size)?;
        parallel::each(x.elements.chunks_mut(width * size).enumerate(), gemm::work::<T>(size, size / 3, size), |(nth, columns)| {
            let (corner, mut columns) = (Triangle::lower(lower.get().get(nth * width.., nth * width..)), from_row(columns, size, nth * width));
            corner.solve_alone(columns.as_mut())?;
            corner.transposed().solve_alone(columns)
        })?;
        x.mirror_lower();
        x.into_view()
    })
}

pub fn pstrf(a: &View, upper: bool, tolerance: Option<f64>) -> Result<[View; 2]> {
    with_real!(a.dtype(), T => {
        let mut factor = Matrix::<T>::lower(a, upper)?;
        let size = factor.rows;
        let order = parallel::run(size.saturating_pow(3), || cholesky::factor_with_pivots(&mut factor, tolerance))?;
        Ok([factor.into_triangle(upper)?, View::of_array(order, &[size])?])
    })
}
