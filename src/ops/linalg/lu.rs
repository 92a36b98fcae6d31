//! LU with row pivoting, a panel of columns at a time. One thread factors the next panel while the others are still
//! applying the last one, which keeps cores busy where faer's recursion leaves them waiting.

use super::{Matrix, from_row, panel_width, scratch};
use crate::error::Result;
use crate::exec;
use crate::kernels::Real;
use crate::kernels::gemm::{self, Reused};
use crate::memory::Array;
use faer::dyn_stack::MemStack;
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

/// The rows that a panel's pivoting moved: where each is now, and where it was.
type Moves = Vec<(usize, usize)>;

fn move_rows<T: Copy>(columns: &mut [T], size: usize, moves: &Moves) {
    let mut moved = Vec::with_capacity(moves.len());
    for column in columns.chunks_exact_mut(size) {
        moved.extend(moves.iter().map(|&(_, from)| column[from]));
        moves.iter().zip(moved.drain(..)).for_each(|(&(to, _), value)| column[to] = value);
    }
}

fn factor_panel<T: Real>(columns: &mut [T], size: usize, top: usize) -> Result<Moves> {
    let (panel, mut orders) = (from_row(columns, size, top), Array::<usize>::zeroed(2 * (size - top))?);
    let (order, inverse) = orders.split_at_mut(panel.nrows());
    let mut memory =
        scratch(lu_in_place_scratch::<usize, T>(panel.nrows(), panel.ncols(), Par::Seq, Default::default()))?;
    lu_in_place(panel, order, inverse, Par::Seq, MemStack::new(&mut memory), Default::default());
    Ok(order.iter().enumerate().filter(|&(to, &from)| to != from).map(|(to, from)| (top + to, top + from)).collect())
}

/// Takes a factored panel's part out of the columns to its right.
fn eliminate<T: Real>(triangle: MatRef<'_, T>, multipliers: &Reused<'_, T>, columns: MatMut<'_, T>) -> Result<()> {
    super::reserve_packing()?;
    let (mut upper, rest) = columns.split_at_row_mut(triangle.ncols());
    solve_unit_lower_triangular_in_place(triangle, upper.rb_mut(), Par::Seq);
    multipliers.subtract_from(rest, upper.rb())
}

/// Replaces `a` by its factors, and puts the rows of `b` in the same order.
pub(super) fn factor<T: Real>(a: &mut Matrix<T>, b: &mut Matrix<T>) -> Result<()> {
    let size = a.rows;
    let width = if size < 160 { size } else { panel_width(size) };
    super::reserve_packing()?;
    let mut next = factor_panel(&mut a.elements[..width * size], size, 0)?;
    for top in (0..size).step_by(width) {
        let moves = std::mem::take(&mut next);
        let (left, rest) = a.elements.split_at_mut(top * size);
        let (panel, right) = rest.split_at_mut(rest.len().min(width * size));
        let panel = from_row(panel, size, top);
        let (triangle, multipliers) = panel.rb().split_at_row(panel.ncols());
        let multipliers = Reused::new(multipliers)?;
        let work = gemm::work::<T>(size - top, width, right.len() / size) + top * width;
        let mut next = Some(&mut next);
        let to_update = right.chunks_mut(width * size).map(|columns| (columns, true, next.take()));
        let only_moved = [left, &mut b.elements].into_iter().flat_map(|all| all.chunks_mut(2 * width * size));
        let tasks: Vec<_> = to_update.chain(only_moved.map(|columns| (columns, false, None))).collect();
        exec::each(tasks.into_iter(), work, |(columns, is_right, next)| {
            move_rows(columns, size, &moves);
            if is_right {
                eliminate(triangle, &multipliers, from_row(columns, size, top))?;
            }
            if let Some(next) = next {
                *next = factor_panel(columns, size, top + width)?;
            }
            Ok(())
        })?;
    }
    a.check_diagonal()
}
