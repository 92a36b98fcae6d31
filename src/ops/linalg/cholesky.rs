//! Cholesky's factorisation, a panel of columns at a time. As in LU, one thread factors the next panel while the others
//! are still applying the last one.

use super::matrix::{Matrix, entries_mut, from_row};
use crate::cpu::tuning::panel_width;
use crate::cpu::tuning::{UNBLOCKED_COLUMNS, UNBLOCKED_ROWS};
use crate::element::Element;
use crate::error::Result;
use crate::gemm;
use crate::kernels::Real;
use crate::kernels::lanes::update;
use crate::kernels::reduce::fold::{find, fold2};
use crate::memory::Array;
use crate::parallel;
use faer::MatMut;
use faer::reborrow::{Reborrow, ReborrowMut};
use num_traits::Float;

/// The first column whose pivot is not positive, if any.
#[inline(always)]
fn factor_by_columns<T: Real>(mut panel: MatMut<'_, T>) -> Option<usize> {
    for nth in 0..panel.ncols() {
        let (column, later) = panel.rb_mut().get_mut(nth.., nth..).split_at_col_mut(1);
        let (pivot, below) = entries_mut(column.col_mut(0)).split_first_mut().expect("on the diagonal");
        if *pivot <= T::ZERO || pivot.is_unordered() {
            return Some(nth);
        }
        *pivot = Float::sqrt(*pivot);
        let scale = T::ONE / *pivot;
        below.iter_mut().for_each(|entry| *entry *= scale);
        for (row, column) in later.col_iter_mut().enumerate() {
            let weight = below[row];
            update(&mut entries_mut(column)[row + 1..], &below[row..], |entry, factor| entry - weight * factor);
        }
    }
    None
}

/// `panel` starts on the diagonal, at column `first`.
fn factor_panel<T: Real>(panel: MatMut<'_, T>, first: usize) -> Result<()> {
    if panel.ncols() <= UNBLOCKED_COLUMNS || panel.nrows() <= UNBLOCKED_ROWS {
        let Some(order) = vectorised!(factor_by_columns(panel)).map(|nth| first + nth + 1) else { return Ok(()) };
        fail!(LinAlg, "the matrix is not positive definite: its leading minor of order {order} is not positive");
    }
    let half = (panel.ncols() / 2).next_multiple_of(UNBLOCKED_COLUMNS);
    let (mut left, right) = panel.split_at_col_mut(half);
    let mut right = right.get_mut(half.., ..);
    factor_panel(left.rb_mut(), first)?;
    let below = left.rb().get(half.., ..);
    let beside = below.subrows(0, right.ncols()).transpose();
    gemm::serial(right.rb_mut(), true, below, beside, T::ONE.negated())?;
    factor_panel(right, first + half)
}

/// Subtracts the panel that ends before column `next` from the later columns. `then` gets the next panel as soon as it can.
fn subtract_panel<T: Real>(
    a: &mut Matrix<T>,
    next: usize,
    width: usize,
    then: impl Fn(MatMut<'_, T>) -> Result<()> + Sync,
) -> Result<()> {
    let size = a.rows;
    let (left, right) = a.elements.split_at_mut(next * size);
    let panel = from_row(&mut left[(next - width) * size..], size, next);
    let (panel, work) = (panel.rb(), gemm::work::<T>(size - next, width, size - next) / 2);
    parallel::each(right.chunks_mut(width * size).enumerate(), work, |(nth, columns)| {
        let mut columns = from_row(columns, size, next + nth * width);
        let beside = panel.subrows(nth * width, columns.ncols()).transpose();
        gemm::serial(columns.rb_mut(), true, panel.get(nth * width.., ..), beside, T::ONE.negated())?;
        if nth == 0 { then(columns) } else { Ok(()) }
    })
}

/// Products also fill the upper half of each square on the diagonal.
fn clear_squares<T: Real>(a: &mut Matrix<T>, width: usize) {
    a.elements.chunks_mut(a.rows).enumerate().for_each(|(nth, column)| column[nth / width * width..nth].fill(T::ZERO));
}

/// Replaces a lower triangle by its factor.
pub(super) fn factor<T: Real>(a: &mut Matrix<T>) -> Result<()> {
    let (size, width) = (a.rows, panel_width(a.rows).min(a.rows));
    factor_panel(from_row(&mut a.elements[..width * size], size, 0), 0)?;
    (width..size)
        .step_by(width)
        .try_for_each(|next| subtract_panel(a, next, width, |panel| factor_panel(panel, next)))?;
    clear_squares(a, width);
    Ok(())
}

/// Exchanges two rows of a lower triangle from column `left` on, and their mirror images. The diagonal is left behind.
#[inline(always)]
fn exchange<T: Real>(a: &mut Matrix<T>, left: usize, earlier: usize, later: usize) {
    let (size, entries) = (a.rows, &mut *a.elements);
    (left..earlier).for_each(|column| entries.swap(column * size + earlier, column * size + later));
    (earlier + 1..later).for_each(|between| entries.swap(earlier * size + between, between * size + later));
    let (before, after) = entries.split_at_mut(later * size);
    before[earlier * size..][later + 1..size].swap_with_slice(&mut after[later + 1..size]);
}

/// [`factor`] with the largest remaining diagonal entry as each pivot. Returns the order of the pivots.
pub(super) fn factor_with_pivots<T: Real>(a: &mut Matrix<T>, tolerance: Option<f64>) -> Result<Array<i32>> {
    const WIDTH: usize = 32;
    let size = a.rows;
    let (mut order, mut chosen) = (Array::from_fn(size, |nth| nth as i32)?, Vec::with_capacity(size));
    let mut remaining = Array::from_fn(size, |nth| a.get()[(nth, nth)])?;
    let largest = remaining.iter().copied().fold(T::ZERO, T::larger);
    let floor = tolerance.map_or(largest * <T as Float>::epsilon() * (size as f64 / 2.0).cast::<T>(), Element::cast);
    for step in 0..size {
        let left = step / WIDTH * WIDTH;
        if step == left && step > 0 {
            subtract_panel(a, step, WIDTH, |_| Ok(()))?;
        }
        let best = vectorised!({
            let (rest, larger) = (&remaining[step..], |largest: T, entry, _| largest.larger(entry));
            let largest = fold2(rest, rest, rest[0], larger, T::larger);
            find(rest, |entry| entry == largest && entry > floor)
        });
        let Some(best) = best.map(|skipped| step + skipped) else {
            fail!(LinAlg, "the matrix has rank {step} of {size}, or is not positive semidefinite")
        };
        chosen.push(best);
        if best > step {
            order.swap(step, best);
            remaining.swap(step, best);
            exchange(a, left, step, best);
        }
        let pivot = Float::sqrt(remaining[step]);
        let (done, rest) = a.elements.split_at_mut(step * size);
        rest[step] = pivot;
        let (below, remaining) = (&mut rest[step + 1..size], &mut remaining[step + 1..]);
        vectorised!({
            for earlier in (left..step).map(|column| &done[column * size + step..]) {
                update(below, &earlier[1..], |entry, factor| entry - earlier[0] * factor);
            }
            below.iter_mut().for_each(|entry| *entry /= pivot);
            update(remaining, below, |square, entry| square - entry * entry);
        });
    }
    // Each column takes the later panels' exchanges at once, while it is in the cache.
    parallel::each(a.elements.chunks_mut(size).enumerate(), 2 * size * size, |(nth, column)| {
        ((nth / WIDTH + 1) * WIDTH..size).for_each(|step| column.swap(step, chosen[step]));
        Ok(())
    })?;
    clear_squares(a, WIDTH);
    Ok(order)
}
