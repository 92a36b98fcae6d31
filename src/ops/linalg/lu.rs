//! LU with row pivoting, a panel of columns at a time. One thread factors the next panel while the others are still
//! applying the last one, which keeps cores busy where a plain recursion leaves them waiting.

use super::matrix::{Matrix, check_finite, entries_mut, from_row};
use super::triangular::Triangle;
use crate::cpu::tuning::panel_width;
use crate::cpu::tuning::{UNBLOCKED_COLUMNS, UNBLOCKED_ROWS};
use crate::error::Result;
use crate::gemm;
use crate::kernels::Real;
use crate::kernels::lanes::update;
use crate::kernels::reduce::fold::{find, fold2};
use crate::{parallel, strided};
use faer::reborrow::{IntoConst, Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};

/// Swaps each row, in turn, with the one that is its pivot's distance below it.
#[inline(always)]
fn swap_rows<T>(columns: MatMut<'_, T>, pivots: &[usize]) {
    let Some(last) = pivots.iter().rposition(|&below| below > 0) else { return };
    for column in columns.col_iter_mut().map(entries_mut) {
        let swaps = pivots[..=last].iter().enumerate().filter(|&(_, &below)| below > 0);
        swaps.for_each(|(row, below)| column.swap(row, row + below));
    }
}

#[inline(always)]
fn factor_by_columns<T: Real>(mut panel: MatMut<'_, T>, pivots: &mut [usize]) {
    for (nth, pivot) in pivots.iter_mut().enumerate() {
        let column = &*entries_mut(panel.rb_mut().get_mut(nth.., nth));
        // Unlike `Number::larger`, this passes over a NaN, as LAPACK's search for a pivot does.
        let larger = |a: T, b: T| if b > a { b } else { a };
        let largest = fold2(column, column, T::ZERO, |largest, entry, _| larger(largest, entry.magnitude()), larger);
        *pivot = find(column, |entry| entry.magnitude() == largest).unwrap_or(0);
        swap_rows(panel.rb_mut().get_mut(nth.., ..), &[*pivot]);
        let (column, later) = panel.rb_mut().get_mut(nth.., nth..).split_at_col_mut(1);
        let (diagonal, below) = entries_mut(column.col_mut(0)).split_first_mut().expect("on the diagonal");
        let scale = T::ONE / *diagonal;
        below.iter_mut().for_each(|entry| *entry *= scale);
        for column in later.col_iter_mut() {
            let (&mut weight, entries) = entries_mut(column).split_first_mut().expect("as long");
            update(entries, below, |entry, multiplier| entry - weight * multiplier);
        }
    }
}

/// Applies a factored panel's pivots and `triangle` to the columns on its right. Returns the rows beside the triangle,
/// and those below, from which the panel's multiples of them are still to be subtracted.
fn solve_beside<'a, T: Real>(
    triangle: MatRef<'_, T>,
    pivots: &[usize],
    mut columns: MatMut<'a, T>,
) -> Result<(MatMut<'a, T>, MatMut<'a, T>)> {
    swap_rows(columns.rb_mut(), pivots);
    let (mut upper, rest) = columns.split_at_row_mut(pivots.len());
    Triangle::lower(triangle).unit(true).solve_alone(upper.rb_mut())?;
    Ok((upper, rest))
}

/// `panel` starts on the diagonal. Writes a pivot for each column.
fn factor_panel<T: Real>(panel: MatMut<'_, T>, pivots: &mut [usize]) -> Result<()> {
    if panel.ncols() <= UNBLOCKED_COLUMNS || panel.nrows() <= UNBLOCKED_ROWS {
        vectorised!(factor_by_columns(panel, pivots));
        return Ok(());
    }
    let half = (panel.ncols() / 2).next_multiple_of(UNBLOCKED_COLUMNS);
    let ((mut left, right), (earlier, later)) = (panel.split_at_col_mut(half), pivots.split_at_mut(half));
    factor_panel(left.rb_mut(), earlier)?;
    let (triangle, multipliers) = left.split_at_row_mut(half);
    let (upper, mut rest) = solve_beside(triangle.rb(), earlier, right)?;
    gemm::serial(rest.rb_mut(), true, multipliers.rb(), upper.rb(), T::ONE.negated())?;
    factor_panel(rest, later)?;
    swap_rows(multipliers, later);
    Ok(())
}

/// A copy of `a`, whose first panel is factored while the others are copied.
fn started<T: Real>(a: MatRef<'_, T>, width: usize, pivots: &mut [usize]) -> Result<Matrix<T>> {
    let size = a.nrows();
    let mut copy = Matrix::unfilled(size, size)?;
    let tasks = copy.elements.chunks_mut(width * size).zip(pivots.chunks_mut(width)).enumerate();
    parallel::each(tasks, size * size + gemm::work::<T>(size, width, width), |(nth, (columns, pivots))| {
        strided::copy_matrix(
            from_row(columns, size, 0).transpose_mut(),
            a.subcols(nth * width, pivots.len()).transpose(),
        );
        check_finite(columns)?;
        if nth == 0 { factor_panel(from_row(columns, size, 0), pivots) } else { Ok(()) }
    })?;
    Ok(copy)
}

/// The factors of a square `a`. Each panel is applied to `b` too, which leaves only the upper triangle to solve with.
pub(super) fn eliminate<T: Real>(a: MatRef<'_, T>, b: &mut Matrix<T>) -> Result<Matrix<T>> {
    let size = a.nrows();
    let (width, mut pivots) = (if size < 160 { size } else { panel_width(size) }, vec![0; size]);
    let (mut a, last) = (started(a, width, &mut pivots)?, (size - 1) / width * width);
    for top in (0..last).step_by(width) {
        let (panel, right) = a.elements[top * size..].split_at_mut(width * size);
        let (current, later) = pivots[top..].split_at_mut(width);
        let (triangle, multipliers) = from_row(panel, size, top).into_const().split_at_row(width);
        let work = gemm::work::<T>(size - top, width, later.len() + b.columns);
        let mut next = later.chunks_mut(width).next();
        let bands = right.chunks_mut(width * size).chain(b.elements.chunks_mut(width * size));
        let tasks: Vec<_> = bands.map(|columns| (columns, next.take())).collect();
        parallel::each(tasks.into_iter(), work, |(columns, pivots)| {
            let (upper, mut rest) = solve_beside(triangle, current, from_row(columns, size, top))?;
            gemm::serial(rest.rb_mut(), true, multipliers, upper.rb(), T::ONE.negated())?;
            pivots.map_or(Ok(()), |pivots| factor_panel(rest, pivots))
        })?;
    }
    // Each finished panel takes all the later swaps at once, while its columns are in the cache.
    let factored = a.elements.chunks_mut(width * size).zip((width..size).step_by(width));
    let sides = b.elements.chunks_mut(parallel::items_per_task(b.columns, 4 * (size - last)) * size);
    let tasks: Vec<_> = factored.chain(sides.map(|columns| (columns, last))).collect();
    parallel::each(tasks.into_iter(), 4 * (size * last + (size - last) * b.columns), |(columns, top)| {
        swap_rows(from_row(columns, size, top), &pivots[top..]);
        Ok(())
    })?;
    a.check_diagonal()?;
    Triangle::lower(a.get().get(last.., last..)).unit(true).solve(b.edit().get_mut(last.., ..))?;
    Ok(a)
}
