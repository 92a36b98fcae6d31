//! The column-major matrix that the factorisations work on, and what they share.

use crate::element::Element;
use crate::error::{Error, Result};
use crate::kernels::Real;
use crate::kernels::reduce::fold::fold2;
use crate::kernels::vectors::odd_lines;
use crate::memory::Array;
use crate::ops::copy::aligned;
use crate::tensor::View;
use crate::{gemm, parallel, strided};
use faer::{ColMut, MatMut, MatRef};

/// A column-major matrix that this call owns.
pub(super) struct Matrix<T> {
    pub elements: Array<T>,
    pub rows: usize,
    pub columns: usize,
}

impl<T: Real> Matrix<T> {
    pub fn zeroed(rows: usize, columns: usize) -> Result<Self> {
        Ok(Self { elements: Array::zeroed(rows.saturating_mul(columns))?, rows, columns })
    }

    pub fn unfilled(rows: usize, columns: usize) -> Result<Self> {
        Ok(Self { elements: Array::unfilled(rows.saturating_mul(columns))?, rows, columns })
    }

    pub fn identity(rows: usize, columns: usize) -> Result<Self> {
        let mut matrix = Self::zeroed(rows, columns)?;
        matrix.edit().diagonal_mut().fill(T::ONE);
        Ok(matrix)
    }

    pub fn unchecked(x: &View) -> Result<Self> {
        let &[rows, columns] = x.sizes() else { fail!(Value, "it needs a matrix, not size {}", x.shape()) };
        let (x, mut matrix) = (aligned(x)?, Self::unfilled(rows, columns)?);
        let (from, width) = (gemm::matrix::<T>(&x, 0), parallel::items_per_task(columns, rows).next_multiple_of(16));
        parallel::each(matrix.elements.chunks_mut(width * rows).enumerate(), rows * columns, |(nth, columns)| {
            let from = from.subcols(nth * width, columns.len() / rows);
            strided::copy_matrix(from_row(columns, rows, 0), from);
            Ok(())
        })?;
        Ok(matrix)
    }

    pub fn finite(self) -> Result<Self> {
        parallel::each(self.elements.chunks(1 << 16), self.elements.len(), check_finite)?;
        Ok(self)
    }

    pub fn of(x: &View) -> Result<Self> {
        Self::unchecked(x)?.finite()
    }

    pub fn square(x: &View) -> Result<Self> {
        check_square(x)?;
        Self::of(x)
    }

    /// One triangle of a square matrix, as a lower triangle with zeros above. The other is never looked at.
    pub fn lower(x: &View, from_upper: bool) -> Result<Self> {
        const BAND: usize = 32;
        check_square(x)?;
        let aligned = aligned(x)?;
        let from = gemm::matrix::<T>(&aligned, 0);
        let (size, from) = (from.nrows(), if from_upper { from } else { from.transpose() });
        let mut matrix = Self::unfilled(size, size)?;
        parallel::each(matrix.elements.chunks_mut(BAND * size).enumerate(), size * size, |(nth, columns)| {
            let (first, count) = (nth * BAND, columns.len() / size);
            strided::copy_matrix(
                from_row(columns, size, first).transpose_mut(),
                from.subrows(first, count).get(.., first..),
            );
            columns.chunks_mut(size).zip(first..).for_each(|(column, diagonal)| column[..diagonal].fill(T::ZERO));
            check_finite(columns)
        })?;
        Ok(matrix)
    }

    /// Right-hand sides for a system of `rows` equations. A vector is one column.
    pub fn right_side(b: &View, rows: usize) -> Result<Self> {
        let matrix = Self::of(&if b.ndim() == 1 { b.with(b.unsqueeze(1)?) } else { b.clone() })?;
        ensure!(matrix.rows == rows, Value, "the right-hand side must have {rows} rows, not size {}", b.shape());
        Ok(matrix)
    }

    pub fn copied(from: MatRef<'_, T>) -> Result<Self> {
        let mut matrix = Self::unfilled(from.nrows(), from.ncols())?;
        matrix.edit().copy_from(from);
        Ok(matrix)
    }

    /// A copy among zeros, whose columns are whole registers.
    pub fn padded(from: MatRef<'_, T>, columns: usize) -> Result<Self> {
        let mut matrix = Self::zeroed(odd_lines::<T>(from.nrows()), columns)?;
        matrix.edit().get_mut(..from.nrows(), ..from.ncols()).copy_from(from);
        Ok(matrix)
    }

    pub fn of_columns(from: MatRef<'_, T>, columns: &[usize]) -> Result<Self> {
        let mut matrix = Self::unfilled(from.nrows(), columns.len())?;
        matrix.edit().col_iter_mut().zip(columns).for_each(|(mut to, &column)| to.copy_from(from.col(column)));
        Ok(matrix)
    }

    pub fn scale(&mut self, factor: f64) {
        vectorised!(self.elements.iter_mut().for_each(|entry| *entry = (entry.cast::<f64>() * factor).cast()));
    }

    /// Divides by a power of two near the largest entry, so that squares stay in range, and returns it.
    pub fn normalise(&mut self) -> f64 {
        let (entries, larger) = (&*self.elements, |largest: T, entry: T, _| largest.larger(entry.magnitude()));
        let unit = unit_of(vectorised!(fold2(entries, entries, T::ZERO, larger, T::larger)).cast());
        self.scale(unit.recip());
        unit
    }

    pub fn clear_upper(&mut self) {
        self.elements.chunks_mut(self.rows).enumerate().for_each(|(nth, column)| column[..nth].fill(T::ZERO));
    }

    /// Copies the lower triangle over the upper one.
    pub fn mirror_lower(&mut self) {
        const BAND: usize = 16;
        for first in (0..self.rows).step_by(BAND) {
            let (count, rest) = (BAND.min(self.rows - first), self.edit().get_mut(first.., first..));
            let (mut square, beside, below, _) = rest.split_at_mut(count, count);
            strided::copy_matrix(beside.transpose_mut(), below.as_ref());
            (0..count).for_each(|row| (0..row).for_each(|column| square[(column, row)] = square[(row, column)]));
        }
    }

    pub fn get(&self) -> MatRef<'_, T> {
        MatRef::from_column_major_slice(&self.elements, self.rows, self.columns)
    }

    pub fn edit(&mut self) -> MatMut<'_, T> {
        MatMut::from_column_major_slice_mut(&mut self.elements, self.rows, self.columns)
    }

    pub fn check_diagonal(&self) -> Result<()> {
        let pivots = self.get().diagonal().column_vector();
        ensure!(
            pivots.iter().all(|&pivot| pivot != T::ZERO && !pivot.is_unordered()),
            LinAlg,
            "the matrix is singular"
        );
        Ok(())
    }

    pub fn into_transposed(self) -> Result<View> {
        View::of_array(self.elements, &[self.columns, self.rows])
    }

    pub fn into_view(self) -> Result<View> {
        self.into_transposed()
            .map(|stored| if stored.ndim() == 0 { stored } else { stored.with(stored.transpose(0, 1)) })
    }

    pub fn into_vector(self) -> Result<View> {
        View::of_array(self.elements, &[self.rows * self.columns])
    }

    /// A lower triangle, back in the triangle that it came from.
    pub fn into_triangle(self, upper: bool) -> Result<View> {
        if upper { self.into_transposed() } else { self.into_view() }
    }
}

/// The power of two at or below a magnitude, within the range where it and its reciprocal are normal.
#[inline]
pub(super) fn unit_of(magnitude: f64) -> f64 {
    let exponent_bits = f64::INFINITY.to_bits();
    f64::from_bits(magnitude.to_bits() & exponent_bits).clamp(f64::MIN_POSITIVE, f64::MIN_POSITIVE.recip())
}

#[inline(always)]
pub(super) fn entries_mut<T>(column: ColMut<'_, T>) -> &mut [T] {
    column.try_as_col_major_mut().expect("column-major").as_slice_mut()
}

/// Whole columns of a matrix with `size` rows, from row `top` down.
pub(super) fn from_row<T>(columns: &mut [T], size: usize, top: usize) -> MatMut<'_, T> {
    let count = columns.len() / size;
    MatMut::from_column_major_slice_mut(columns, size, count).subrows_mut(top, size - top)
}

pub(super) fn no_convergence() -> Box<Error> {
    error!(LinAlg, "the iteration did not converge")
}

pub(super) fn check_finite<T: Real>(entries: &[T]) -> Result<()> {
    let found = vectorised!(crate::kernels::reduce::fold::find(entries, |value| !num_traits::Float::is_finite(value)));
    ensure!(found.is_none(), LinAlg, "the matrix holds NaN or infinity");
    Ok(())
}

pub(super) fn check_square(x: &View) -> Result<()> {
    ensure!(
        matches!(x.sizes(), [rows, columns] if rows == columns),
        Value,
        "it needs a square matrix, not size {}",
        x.shape()
    );
    Ok(())
}
