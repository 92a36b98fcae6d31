//! Cholesky's factorisation, a panel of columns at a time. As in LU, one thread factors the next panel while the others
//! are still applying the last one.

use super::{Matrix, entries_mut, from_row, panel_width};
use crate::error::Result;
use crate::exec;
use crate::kernels::Real;
use crate::kernels::gemm::{self, Reused};
use crate::kernels::lanes::update;
use faer::MatMut;
use faer::reborrow::{Reborrow, ReborrowMut};

/// Up to this many columns, or rows, plain loops cost less than products.
const FEW_COLUMNS: usize = 8;
const FEW_ROWS: usize = 24;

/// The first column whose pivot is not positive, if any.
#[inline(always)]
fn factor_by_columns<T: Real>(mut panel: MatMut<'_, T>) -> Option<usize> {
    for nth in 0..panel.ncols() {
        let (column, later) = panel.rb_mut().get_mut(nth.., nth..).split_at_col_mut(1);
        let (pivot, below) = entries_mut(column.col_mut(0)).split_first_mut().expect("on the diagonal");
        if *pivot <= T::ZERO || pivot.is_unordered() {
            return Some(nth);
        }
        *pivot = num_traits::Float::sqrt(*pivot);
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
    if panel.ncols() <= FEW_COLUMNS || panel.nrows() <= FEW_ROWS {
        let Some(order) = vectorised!(factor_by_columns(panel)).map(|nth| first + nth + 1) else { return Ok(()) };
        fail!(LinAlg, "the matrix is not positive definite: its leading minor of order {order} is not positive");
    }
    let half = (panel.ncols() / 2).next_multiple_of(FEW_COLUMNS);
    let (mut left, right) = panel.split_at_col_mut(half);
    let mut right = right.get_mut(half.., ..);
    factor_panel(left.rb_mut(), first)?;
    let below = left.rb().get(half.., ..);
    let beside = below.subrows(0, right.ncols()).transpose();
    gemm::serial(right.rb_mut(), true, below, beside, T::ONE.negated())?;
    factor_panel(right, first + half)
}

/// Replaces a lower triangle by its factor.
pub(super) fn factor<T: Real>(a: &mut Matrix<T>) -> Result<()> {
    let (size, width) = (a.rows, panel_width(a.rows).min(a.rows));
    factor_panel(from_row(&mut a.elements[..width * size], size, 0), 0)?;
    for next in (width..size).step_by(width) {
        let (left, right) = a.elements.split_at_mut(next * size);
        let panel = from_row(&mut left[(next - width) * size..], size, next);
        let (panel, work) = (panel.rb(), gemm::work::<T>(size - next, width, size - next) / 2);
        let reused = Reused::new(panel)?;
        exec::each(right.chunks_mut(width * size).enumerate(), work, |(nth, columns)| {
            let mut columns = from_row(columns, size, next + nth * width);
            let beside = panel.subrows(nth * width, columns.ncols()).transpose();
            reused.subtract_from(columns.rb_mut(), beside)?;
            if nth == 0 { factor_panel(columns, next) } else { Ok(()) }
        })?;
    }
    // Products have also filled the upper half of each square on the diagonal.
    a.elements.chunks_mut(size).enumerate().for_each(|(nth, column)| column[nth / width * width..nth].fill(T::ZERO));
    Ok(())
}
