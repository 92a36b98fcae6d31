//! Householder QR in LAPACK's packed form, whose signs and `tau` faer's own QR does not give.
//! Reflectors are applied in blocks, so nearly all the work is in matrix products.

use super::matrix::{Matrix, entries_mut, unit_of};
use super::triangular::Triangle;
use crate::cpu::tuning::{QR_BLOCK, UNBLOCKED_COLUMNS};
use crate::element::Element;
use crate::error::Result;
use crate::gemm;
use crate::kernels::Real;
use crate::kernels::lanes::update;
use crate::kernels::reduce::fold::fold_few;
use crate::memory::Array;
use crate::ops::copy::dense;
use crate::tensor::View;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};

/// Whether a matrix is so small that blocks would cost more to set up than they save.
fn is_small<T>(a: MatRef<'_, T>) -> bool {
    a.nrows() * a.ncols() <= 64 * 64
}

/// Turns `column` into its new first entry and the reflector below it, and returns `tau`.
#[inline(always)]
pub(super) fn make_reflector<T: Real>(column: &mut [T]) -> T {
    let (head, tail) = column.split_first_mut().expect("a column is not empty");
    let largest: f64 =
        fold_few(tail, tail, [T::ZERO; _], |largest, x, _| largest.larger(x.magnitude()), T::larger).cast();
    if largest == 0.0 {
        return T::ZERO;
    }
    // Scaled, so that the squares neither overflow nor vanish, and a subnormal column still gives an orthogonal reflector.
    let unit = unit_of(largest.max(head.magnitude().cast()));
    let (first, scale) = (head.cast::<f64>() / unit, unit.recip());
    let below = fold_few(tail, tail, [0.0; _], |sum, x, _| sum + (x.cast::<f64>() * scale).powi(2), |a, b| a + b);
    let beta = -(first * first + below).sqrt().copysign(first);
    tail.iter_mut().for_each(|x| *x = (x.cast::<f64>() * scale / (first - beta)).cast());
    *head = (beta * unit).cast();
    ((beta - first) / beta).cast()
}

/// Applies the reflector that has a 1 above `below` to the end of each column.
#[inline(always)]
fn reflect<T: Real>(columns: &mut [&mut [T]], below: &[T], tau: T) {
    const LANES: usize = 8;
    #[inline(always)]
    fn one<T: Real, const N: usize>(column: &mut [T], lead: [T; N], below: &[T], tau: T) {
        let (above, tail) = column.split_at_mut(column.len() - below.len());
        let top = above.last_chunk_mut::<N>().expect("a row for each tau");
        let (mut head, mut products) = (*top, [T::ZERO; LANES]);
        products[..N].copy_from_slice(&lead);
        update(&mut products, &head, T::times);
        let amount = tau * fold_few(below, tail, products, |sum, v, entry| sum + v * entry, T::plus);
        update(&mut head, &lead, |entry, v| entry - amount * v);
        *top = head;
        update(tail, below, |entry, v| entry - amount * v);
    }
    // Where there are rows for them, zeros above the 1 make the reflector whole registers.
    let ((first, whole), mut lead) = (below.split_at(below.len() % LANES), [T::ZERO; LANES]);
    lead[LANES - 1 - first.len()] = T::ONE;
    lead[LANES - first.len()..].copy_from_slice(first);
    for column in columns {
        match column.len() >= LANES + whole.len() {
            true => one(column, lead, whole, tau),
            false => one(column, [T::ONE], below, tau),
        }
    }
}

fn columns_of<T>(a: MatMut<'_, T>) -> Vec<&mut [T]> {
    a.col_iter_mut().map(entries_mut).collect()
}

fn factor_unblocked<T: Real>(a: MatMut<'_, T>, taus: &mut [T]) {
    let mut columns = columns_of(a);
    vectorised!(for (step, tau) in taus.iter_mut().enumerate() {
        let (pivot, others) = columns[step..].split_first_mut().expect("a column for each tau");
        *tau = make_reflector(&mut pivot[step..]);
        reflect(others, &pivot[step + 1..], *tau);
    });
}

/// Multiplies `target` from the left by one block of reflectors, `I - V T Vᵀ`, or by its transpose.
fn apply_block<T: Real>(packed: MatRef<'_, T>, taus: &[T], target: MatMut<'_, T>, transposed: bool) -> Result<()> {
    let (count, columns) = (taus.len(), target.ncols());
    if columns == 0 {
        return Ok(());
    }
    let mut v = Matrix::copied(packed)?;
    v.clear_upper();
    v.edit().diagonal_mut().fill(T::ONE);
    let mut t = Matrix::zeroed(count, count)?;
    gemm::parallel(t.edit(), false, v.get().transpose(), v.get(), T::ONE)?;
    vectorised!(for (step, &tau) in taus.iter().enumerate() {
        let (done, rest) = t.elements.split_at_mut(step * count);
        let column = &mut rest[..count];
        for inner in 0..step {
            let amount = -tau * std::mem::replace(&mut column[inner], T::ZERO);
            update(&mut column[..=inner], &done[inner * count..], |entry, t| entry + amount * t);
        }
        column[step] = tau;
        column[step + 1..].fill(T::ZERO);
    });
    let (mut projected, mut mixed) = (Matrix::unfilled(count, columns)?, Matrix::unfilled(count, columns)?);
    gemm::parallel(projected.edit(), false, v.get().transpose(), target.rb(), T::ONE)?;
    gemm::parallel(
        mixed.edit(),
        false,
        if transposed { t.get().transpose() } else { t.get() },
        projected.get(),
        T::ONE,
    )?;
    gemm::parallel(target, true, v.get(), mixed.get(), -T::ONE)
}

fn factor<T: Real>(mut a: MatMut<'_, T>, mut taus: &mut [T]) -> Result<()> {
    while a.ncols() > UNBLOCKED_COLUMNS && !is_small(a.rb()) && !taus.is_empty() {
        let width = (a.ncols() / 2).next_multiple_of(UNBLOCKED_COLUMNS).min(QR_BLOCK).min(taus.len());
        let (mut panel, mut rest) = a.split_at_col_mut(width);
        let panel_taus = taus.split_off_mut(..width).expect("clamped");
        factor(panel.rb_mut(), panel_taus)?;
        apply_block(panel.rb(), panel_taus, rest.rb_mut(), true)?;
        a = rest.split_at_row_mut(width).1;
    }
    if !taus.is_empty() {
        factor_unblocked(a, taus);
    }
    Ok(())
}

pub(super) struct Factors<T> {
    pub packed: Matrix<T>,
    pub taus: Vec<T>,
}

impl<T: Real> Factors<T> {
    pub(super) fn of(mut packed: Matrix<T>) -> Result<Self> {
        let mut taus = vec![T::ZERO; packed.rows.min(packed.columns)];
        factor(packed.edit(), &mut taus)?;
        Ok(Self { packed, taus })
    }

    fn given(packed: &View, taus: &View) -> Result<Self> {
        let packed = Matrix::of(packed)?;
        let most = packed.rows.min(packed.columns);
        ensure!(
            taus.ndim() == 1 && taus.count() <= most,
            Value,
            "tau must be a vector of at most {most}, not of size {}",
            taus.shape()
        );
        Ok(Self { packed, taus: dense(taus)?.to_vec() })
    }

    /// `Q target` or `Qᵀ target`. An identity `target` lets each block skip the columns before it.
    pub(super) fn apply(&self, mut target: MatMut<'_, T>, transposed: bool, is_identity: bool) -> Result<()> {
        if is_small(target.rb()) && target.row_stride() == 1 {
            let (mut columns, count, rows) = (columns_of(target), self.taus.len(), self.packed.rows);

            vectorised!(for step in (0..count).map(|nth| if transposed { nth } else { count - 1 - nth }) {
                let below = &self.packed.elements[step * rows..][step + 1..rows];
                reflect(&mut columns[if is_identity { step } else { 0 }..], below, self.taus[step]);
            });
            return Ok(());
        }
        let blocks = self.taus.len().div_ceil(QR_BLOCK);
        for first in (0..blocks).map(|nth| QR_BLOCK * if transposed { nth } else { blocks - 1 - nth }) {
            let taus = &self.taus[first..self.taus.len().min(first + QR_BLOCK)];
            let reflectors = self.packed.get().get(first.., first..first + taus.len());
            apply_block(
                reflectors,
                taus,
                target.rb_mut().get_mut(first.., if is_identity { first } else { 0 }..),
                transposed,
            )?;
        }
        Ok(())
    }

    fn q(&self, columns: usize) -> Result<Matrix<T>> {
        let mut q = Matrix::identity(self.packed.rows, columns)?;
        self.apply(q.edit(), false, true)?;
        Ok(q)
    }

    pub(super) fn r(&self) -> Result<Matrix<T>> {
        let mut r = Matrix::copied(self.packed.get().subrows(0, self.taus.len()))?;
        r.elements
            .chunks_mut(r.rows)
            .enumerate()
            .for_each(|(nth, column)| column.iter_mut().skip(nth + 1).for_each(|entry| *entry = T::ZERO));
        Ok(r)
    }
}

pub fn qr(a: &View) -> Result<[View; 2]> {
    with_real!(a.dtype(), T => {
        let factors = Factors::<T>::of(Matrix::of(a)?)?;
        Ok([factors.q(factors.taus.len())?.into_view()?, factors.r()?.into_view()?])
    })
}

pub fn geqrf(a: &View) -> Result<[View; 2]> {
    with_real!(a.dtype(), T => {
        let Factors { packed, taus } = Factors::<T>::of(Matrix::of(a)?)?;
        Ok([packed.into_view()?, View::of_array(Array::copy_of(&taus)?, &[taus.len()])?])
    })
}

pub fn orgqr(packed: &View, taus: &View) -> Result<View> {
    with_real!(packed.dtype(), T => {
        let factors = Factors::<T>::given(packed, taus)?;
        factors.q(factors.packed.rows.min(factors.packed.columns))?.into_view()
    })
}

pub fn ormqr(packed: &View, taus: &View, other: &View, from_left: bool, transposed: bool) -> Result<View> {
    with_real!(packed.dtype(), T => {
        let (factors, mut out) = (Factors::<T>::given(packed, taus)?, Matrix::<T>::of(other)?);
        let target = if from_left { out.edit() } else { out.edit().transpose_mut() };
        ensure!(target.nrows() == factors.packed.rows, Value, "Q of order {} cannot multiply size {}", factors.packed.rows, other.shape());
        factors.apply(target, transposed == from_left, false)?;
        out.into_view()
    })
}

/// The least-squares solution, or the smallest one if there are many; and the packed factors.
pub fn gels(b: &View, a: &View) -> Result<[View; 2]> {
    with_real!(a.dtype(), T => {
        let a = Matrix::<T>::of(a)?;
        let (mut b, unknowns, tall) = (Matrix::<T>::right_side(b, a.rows)?, a.columns, a.rows >= a.columns);
        let factors = Factors::of(if tall { a } else { Matrix::copied(a.get().transpose())? })?;
        factors.packed.check_diagonal()?;
        let rank = factors.taus.len();
        let (r, mut x) = (factors.packed.get().subrows(0, rank), Matrix::zeroed(unknowns, b.columns)?);
        if tall {
            factors.apply(b.edit(), true, false)?;
        }
        let mut top = x.edit().subrows_mut(0, rank);
        top.copy_from(b.get().subrows(0, rank));
        if tall { Triangle::upper(r) } else { Triangle::upper(r).transposed() }.solve(top)?;
        if !tall {
            factors.apply(x.edit(), false, false)?;
        }
        Ok([x.into_view()?, factors.packed.into_triangle(!tall)?])
    })
}
