//! Triangular systems, halved until nearly all the work is in matrix products.

use crate::cpu::tuning::{OWN_RIGHT_SIDES, SUBSTITUTED_ORDER};
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::update;
use crate::{gemm, parallel, strided};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};

/// Right-hand sides that are substituted at once, one in each lane.
const SIDES: usize = 16;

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
        let (order, columns, cores) = (x.nrows(), x.ncols(), parallel::cores_in_use());
        let work = gemm::work::<T>(order, order / 2, columns);
        if columns < OWN_RIGHT_SIDES * cores {
            return parallel::run(work, || self.by_halves(x, gemm::parallel));
        }
        let mut rest = Some(x);
        let bands = (1..cores + 1).rev().map(|left| {
            let x = rest.take().expect("put back");
            let width = x.ncols() / left;
            let (band, later) = x.split_at_col_mut(width);
            rest = Some(later);
            band
        });
        parallel::each(bands, work, |band| self.solve_alone(band))
    }

    /// [`Self::solve`] on this thread.
    pub fn solve_alone(self, x: MatMut<'_, T>) -> Result<()> {
        self.by_halves(x, gemm::serial)
    }

    fn by_halves(self, x: MatMut<'_, T>, multiply: Multiply<T>) -> Result<()> {
        if x.nrows() <= SUBSTITUTED_ORDER {
            self.substitute(x);
            return Ok(());
        }
        let half = (x.nrows() / 2).next_multiple_of(SUBSTITUTED_ORDER);
        let ((first, above, below, last), (top, bottom)) = (self.square.split_at(half, half), x.split_at_row_mut(half));
        let ((sooner, mut known), beside, (later, mut rest)) = match self.is_upper {
            true => ((last, bottom), above, (first, top)),
            false => ((first, top), below, (last, bottom)),
        };
        Self { square: sooner, ..self }.by_halves(known.rb_mut(), multiply)?;
        multiply(rest.rb_mut(), true, beside, known.rb(), T::ONE.negated())?;
        Self { square: later, ..self }.by_halves(rest, multiply)
    }

    /// The rows or the columns of `x` must be adjacent.
    fn substitute(self, mut x: MatMut<'_, T>) {
        let (order, mut tile) = (x.nrows(), [[T::ZERO; SIDES]; SUBSTITUTED_ORDER]);
        let rows = &mut tile[..order];
        for left in (0..x.ncols()).step_by(SIDES) {
            let width = SIDES.min(x.ncols() - left);
            let sides = x.rb_mut().subcols_mut(left, width);
            let copy = MatMut::from_row_major_slice_mut(rows.as_flattened_mut(), order, SIDES);
            strided::copy_matrix(copy.subcols_mut(0, width), sides.rb());
            vectorised!(FUSED => self.eliminate::<FUSED>(rows));
            let solved = MatRef::from_row_major_slice(rows.as_flattened(), order, SIDES).subcols(0, width);
            match sides.col_stride() {
                1 => strided::copy_matrix(sides, solved),
                _ => strided::copy_matrix(sides.transpose_mut(), solved.transpose()),
            }
        }
    }

    #[inline(always)]
    fn eliminate<const FUSED: bool>(self, rows: &mut [[T; SIDES]]) {
        let order = rows.len();
        let place = |nth| if self.is_upper { order - 1 - nth } else { nth };
        for nth in 0..order {
            let (mut rest, weights) = (rows[place(nth)], self.square.row(place(nth)));
            for known in (0..nth).map(place) {
                let weight = -weights[known];
                update(&mut rest, &rows[known], |rest, known| known.times_plus::<FUSED>(weight, rest));
            }
            let scale = if self.is_unit { T::ONE } else { T::ONE / weights[place(nth)] };
            update(&mut rows[place(nth)], &rest, |_, rest| rest * scale);
        }
    }
}

type Multiply<T> = fn(MatMut<'_, T>, bool, MatRef<'_, T>, MatRef<'_, T>, T) -> Result<()>;
