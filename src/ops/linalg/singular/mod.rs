//! The singular value decomposition: reflect the matrix to a bidiagonal one, solve that, and reflect its vectors back.
//!
//! faer's QR iteration serves small matrices. Its divide and conquer is slower than LAPACK's, and sometimes wrong for a
//! matrix that lacks full rank.

mod divide;
mod reduce;

use super::divide::{ascending, is_negligible};
use super::qr::Factors;
use crate::cpu::tuning::SVD_DIVIDED_FROM;
use crate::element::Element;
use crate::error::Result;
use crate::kernels::Real;
use crate::ops::linalg::matrix::{Matrix, no_convergence};
use crate::parallel;
use crate::tensor::View;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::{Auto, Par};
use reduce::Bidiagonal;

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
    let factors = Factors::of(a)?;
    let [inner, values, v] = svd_of_tall(&factors.r()?, false)?;
    Ok([reflect_back(&factors, &inner, full)?, values, v])
}

/// The matrix must be normalised, or the `R` of one that is.
fn svd_of_tall<T: Real>(a: &Matrix<T>, full: bool) -> Result<[Matrix<T>; 3]> {
    match a.columns {
        ..SVD_DIVIDED_FROM => by_iteration(a, full),
        rank => parallel::run(a.elements.len().saturating_mul(rank), || by_division(a, full)),
    }
}

/// faer allocates nothing for a product with no side longer than this.
const UNPACKED: usize = 16;
/// More than faer takes for a larger one. It aborts if it cannot have it.
const PACKING_BYTES: usize = 64 << 20;

fn by_iteration<T: Real>(a: &Matrix<T>, full: bool) -> Result<[Matrix<T>; 3]> {
    let (rows, rank) = (a.rows, a.columns);
    let (mut values, mut v) = (Matrix::zeroed(rank, 1)?, Matrix::zeroed(rank, rank)?);
    let mut u = Matrix::zeroed(rows, if full { rows } else { rank })?;
    let compute = if full { ComputeSvdVectors::Full } else { ComputeSvdVectors::Thin };
    if rows > UNPACKED {
        crate::memory::probe(PACKING_BYTES)?;
    }
    let (recursion_threshold, qr_ratio_threshold) = (rank + 1, f64::INFINITY);
    let params = svd::SvdParams { recursion_threshold, qr_ratio_threshold, ..Auto::<T>::auto() }.into();
    let mut memory = MemBuffer::try_new(svd::svd_scratch::<T>(rows, rank, compute, compute, Par::Seq, params))
        .map_err(|_| error!(Memory, "cannot allocate the factorisation's working memory"))?;
    let (found, stack) = (values.edit().col_mut(0).as_diagonal_mut(), MemStack::new(&mut memory));
    svd::svd(a.get(), found, Some(u.edit()), Some(v.edit()), Par::Seq, stack, params).map_err(|_| no_convergence())?;
    Ok([u, values, v])
}

fn by_division<T: Real>(a: &Matrix<T>, full: bool) -> Result<[Matrix<T>; 3]> {
    let rank = a.columns;
    let Bidiagonal { diagonal: mut found, mut beside, left, right } = Bidiagonal::of(a.get())?;
    found.push(0.0);
    let mut bases = [Matrix::<T>::identity(rank + 1, rank + 1)?, Matrix::identity(rank + 1, rank + 1)?];
    let mut first = 0;
    while first < rank {
        // Blocks that are not coupled keep their own scales, and so their own accuracy.
        let last = (first..rank).find(|&at| is_negligible(&found, &beside, at)).expect("the last entry is 0");
        beside[last] = 0.0;
        let padded = first..last + 2;
        let bases = bases.each_mut().map(|basis| basis.edit().get_mut(padded.clone(), padded.clone()));
        divide::solve(&mut found[padded], &beside[first..], bases)?;
        first = last + 1;
    }
    let mut descending = ascending(&found[..rank]);
    descending.reverse();
    let mut values = Matrix::zeroed(rank, 1)?;
    values.elements.iter_mut().zip(&descending).for_each(|(value, &nth)| *value = found[nth].cast());
    let [inner, v] = bases.map(|basis| Matrix::of_columns(basis.get().get(..rank, ..), &descending));
    let (u, mut v) = (reflect_back(&left, &inner?, full)?, v?);
    right.apply(v.edit().get_mut(1.., ..), false, false)?;
    Ok([u, values, v])
}

/// The left vectors of a tall matrix, from those of the square one that `reflectors` made of it.
fn reflect_back<T: Real>(reflectors: &Factors<T>, inner: &Matrix<T>, full: bool) -> Result<Matrix<T>> {
    let (rows, rank) = (reflectors.packed.rows, inner.rows);
    let mut u = Matrix::identity(rows, if full { rows } else { rank })?;
    u.edit().submatrix_mut(0, 0, rank, rank).copy_from(inner.get());
    reflectors.apply(u.edit(), false, false)?;
    Ok(u)
}
