//! Triangular systems, halved until nearly all the work is in matrix products.

use super::reserve_packing;
use crate::error::Result;
use crate::exec;
use crate::kernels::{Real, gemm};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place, solve_unit_upper_triangular_in_place,
    solve_upper_triangular_in_place,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

/// Up to this order, faer substitutes.
const SMALL: usize = 32;
/// A thread that has this many right-hand sides takes them all the way, and so waits for no other.
const OWN_COLUMNS: usize = 48;

/// One triangle of a square matrix. The other is never read, nor is a diagonal that is taken as ones.
#[derive(Clone, Copy)]
pub(super) struct Triangle<'a, T> {
    square: MatRef<'a, T>,
    is_upper: bool,
    is_unit: bool,
}

impl<'a, T: Real> Triangle<'a, T> {
    pub fn lower(square: MatRef<'a, T>) -> Self {
        Self { square, is_upper: false, is_unit: false }
    }

    pub fn upper(square: MatRef<'a, T>) -> Self {
        Self { square, is_upper: true, is_unit: false }
    }

    pub fn unit(self, is_unit: bool) -> Self {
        Self { is_unit, ..self }
    }

    pub fn transposed(self) -> Self {
        Self { square: self.square.transpose(), is_upper: !self.is_upper, ..self }
    }

    /// Replaces right-hand sides by the solutions, across the pool if that pays.
    pub fn solve(self, x: MatMut<'_, T>) -> Result<()> {
        let (order, columns, cores) = (x.nrows(), x.ncols(), exec::cores_in_use());
        let work = gemm::work::<T>(order, order / 2, columns);
        if columns < OWN_COLUMNS * cores {
            return exec::run(work, || self.by_halves(x, gemm::parallel));
        }
        let mut rest = Some(x);
        let bands = (1..cores + 1).rev().map(|left| {
            let x = rest.take().expect("put back");
            let width = x.ncols() / left;
            let (band, later) = x.split_at_col_mut(width);
            rest = Some(later);
            band
        });
        exec::each(bands, work, |band| self.solve_alone(band))
    }

    /// [`Self::solve`] on this thread.
    pub fn solve_alone(self, x: MatMut<'_, T>) -> Result<()> {
        self.by_halves(x, gemm::serial)
    }

    fn by_halves(self, x: MatMut<'_, T>, multiply: Multiply<T>) -> Result<()> {
        if x.nrows() <= SMALL {
            reserve_packing()?;
            match (self.is_upper, self.is_unit) {
                (false, false) => solve_lower_triangular_in_place(self.square, x, Par::Seq),
                (false, true) => solve_unit_lower_triangular_in_place(self.square, x, Par::Seq),
                (true, false) => solve_upper_triangular_in_place(self.square, x, Par::Seq),
                (true, true) => solve_unit_upper_triangular_in_place(self.square, x, Par::Seq),
            }
            return Ok(());
        }
        let half = (x.nrows() / 2).next_multiple_of(SMALL);
        let ((first, above, below, last), (top, bottom)) = (self.square.split_at(half, half), x.split_at_row_mut(half));
        let ((sooner, mut known), beside, (later, mut rest)) = match self.is_upper {
            true => ((last, bottom), above, (first, top)),
            false => ((first, top), below, (last, bottom)),
        };
        Self { square: sooner, ..self }.by_halves(known.rb_mut(), multiply)?;
        multiply(rest.rb_mut(), true, beside, known.rb(), T::ONE.negated())?;
        Self { square: later, ..self }.by_halves(rest, multiply)
    }
}

type Multiply<T> = fn(MatMut<'_, T>, bool, MatRef<'_, T>, MatRef<'_, T>, T) -> Result<()>;
