//! Linear systems: LU, triangular and Cholesky.

use super::triangular::Triangle;
use super::{Matrix, check_square, cholesky, lu};
use crate::element::Element;
use crate::error::Result;
use crate::exec;
use crate::kernels::{Real, gemm};
use crate::memory::Array;
use crate::ops::copy::aligned;
use crate::tensor::View;
use num_traits::Float;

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
        exec::run(factor.rows.saturating_pow(3), || cholesky::factor(&mut factor))?;
        factor.into_triangle(upper)
    })
}

/// Solves from a Cholesky factor; without `b`, inverts.
pub fn potrs(b: Option<&View>, factor: &View, upper: bool) -> Result<View> {
    with_real!(factor.dtype(), T => {
        let lower = Matrix::<T>::lower(factor, upper)?;
        let mut x = b.map_or_else(|| Matrix::identity(lower.rows, lower.rows), |b| Matrix::right_side(b, lower.rows))?;
        lower.check_diagonal()?;
        Triangle::lower(lower.get()).solve(x.edit())?;
        Triangle::lower(lower.get()).transposed().solve(x.edit())?;
        if b.is_none() {
            let mut inverse = x.edit();
            (0..lower.rows).for_each(|row| (0..row).for_each(|column| inverse[(column, row)] = inverse[(row, column)]));
        }
        x.into_view()
    })
}

/// Cholesky's factor with the largest remaining diagonal entry as each pivot, and the order of the pivots.
fn pivoted_cholesky<T: Real>(a: &Matrix<T>, tolerance: Option<f64>) -> Result<(Matrix<T>, Array<i32>)> {
    let (size, a) = (a.rows, a.get());
    let mut order = Array::from_fn(size, |nth| nth as i32)?;
    let mut remaining = Array::from_fn(size, |nth| a[(nth, nth)])?;
    let largest = remaining.iter().copied().fold(T::ZERO, T::larger);
    let floor = tolerance.map_or(largest * <T as Float>::epsilon() * (size as f64 / 2.0).cast::<T>(), Element::cast);
    let mut factor = Matrix::<T>::zeroed(size, size)?;
    for step in 0..size {
        let best = (step..size).fold(step, |best, nth| if remaining[nth] > remaining[best] { nth } else { best });
        ensure!(
            remaining[best] > floor,
            LinAlg,
            "the matrix has rank {step} of {size}, or is not positive semidefinite"
        );
        order.swap(step, best);
        remaining.swap(step, best);
        let (mut done, rest) = factor.edit().split_at_col_mut(step);
        faer::perm::swap_rows_idx(faer::reborrow::ReborrowMut::rb_mut(&mut done), step, best);
        let (pivot, mut column) = (remaining[step].sqrt(), rest.submatrix_mut(step, 0, size - step, 1));
        for row in step..size {
            let (i, j) = (order[row] as usize, order[step] as usize);
            column[(row - step, 0)] = a[(i.max(j), i.min(j))];
        }
        let below = done.as_ref().subrows(step, size - step);
        gemm::serial(column.as_mut(), true, below, below.subrows(0, 1).transpose(), -T::ONE)?;
        for (entry, remaining) in column.as_mut().col_mut(0).iter_mut().zip(&mut remaining[step..]) {
            *entry /= pivot;
            *remaining -= *entry * *entry;
        }
        column[(0, 0)] = pivot;
    }
    Ok((factor, order))
}

pub fn pstrf(a: &View, upper: bool, tolerance: Option<f64>) -> Result<[View; 2]> {
    with_real!(a.dtype(), T => {
        let lower = Matrix::<T>::lower(a, upper)?;
        let (factor, order) = exec::run(lower.elements.len().saturating_mul(lower.rows), || pivoted_cholesky(&lower, tolerance))?;
        Ok([factor.into_triangle(upper)?, View::of_array(order, &[lower.rows])?])
    })
}
