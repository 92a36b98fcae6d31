//! The operands of one product.

use crate::kernels::Number;
use crate::strided::copy_matrix;
use crate::tensor::View;
use faer::reborrow::IntoConst;
use faer::{MatMut, MatRef};

/// The `nth` matrix of an aligned view with two dimensions, or three.
#[inline]
pub fn matrix<T: Number>(view: &View, nth: usize) -> MatRef<'_, T> {
    assert!(view.dtype() == T::DTYPE && view.is_aligned());
    let (start, rows, columns, down, across) = match (view.sizes(), view.strides()) {
        (&[rows, columns], &[down, across]) => (0, rows, columns, down, across),
        (&[count, rows, columns], &[step, down, across]) if nth < count => (nth * step, rows, columns, down, across),
        _ => unreachable!("not a matrix"),
    };
    // SAFETY: a view lies inside the buffer that it keeps alive, and this one is aligned and of this type.
    unsafe {
        MatRef::from_raw_parts(view.start().cast::<T>().add(start), rows, columns, down as isize, across as isize)
    }
}

/// The work of a product, in the pool's units. A thin one is bound by reading its operands.
#[inline]
pub fn work<T>(rows: usize, depth: usize, columns: usize) -> usize {
    let multiplies = rows.saturating_mul(depth).saturating_mul(columns);
    (multiplies / 6).max(multiplies / rows.min(depth).min(columns).max(1)).saturating_mul(size_of::<T>().div_ceil(4))
}

/// A product whose shapes agree. No stride is negative.
pub(super) struct Job<'a, T> {
    pub out: MatMut<'a, T>,
    pub a: MatRef<'a, T>,
    pub b: MatRef<'a, T>,
    pub alpha: T,
    pub accumulate: bool,
}

impl<'a, T: Number> Job<'a, T> {
    /// Arranged so that the output's rows are contiguous, if either its rows or its columns are.
    #[inline(always)]
    pub fn new(out: MatMut<'a, T>, accumulate: bool, a: MatRef<'a, T>, b: MatRef<'a, T>, alpha: T) -> Self {
        let is_column_major = out.col_stride() != 1 || out.ncols() == 1 && out.row_stride() == 1 && out.nrows() > 1;
        let job = Self { out, a, b, alpha, accumulate };
        job.sides();
        if is_column_major { job.transposed() } else { job }
    }

    /// The rows, depth and columns. Kernels rely on its check of the shapes.
    #[inline(always)]
    pub fn sides(&self) -> (usize, usize, usize) {
        assert!(self.out.shape() == (self.a.nrows(), self.b.ncols()) && self.a.ncols() == self.b.nrows());
        (self.a.nrows(), self.a.ncols(), self.b.ncols())
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { out: self.out.transpose_mut(), a: self.b.transpose(), b: self.a.transpose(), ..self }
    }

    #[inline(always)]
    pub fn as_mut(&mut self) -> Job<'_, T> {
        Job { out: self.out.as_mut(), a: self.a, b: self.b, alpha: self.alpha, accumulate: self.accumulate }
    }

    pub fn by_rows(self, most: usize) -> impl Iterator<Item = Self> {
        let mut rest = Some(self);
        std::iter::from_fn(move || {
            let job = rest.take().filter(|job| job.a.nrows() > 0)?;
            let len = most.min(job.a.nrows());
            let ((out, later_out), (a, later_a)) = (job.out.split_at_row_mut(len), job.a.split_at_row(len));
            rest = Some(Job { out: later_out, a: later_a, ..job });
            Some(Job { out, a, ..job })
        })
    }

    pub fn by_columns(self, most: usize) -> impl Iterator<Item = Self> {
        self.transposed().by_rows(most).map(Self::transposed)
    }
}

/// A row-major copy in `scratch`, whose rows are `pitch` apart.
pub(super) fn pack_rows<'a, T: Number>(scratch: &'a mut [T], pitch: usize, from: MatRef<'_, T>) -> MatRef<'a, T> {
    let copy = MatMut::from_row_major_slice_mut(&mut scratch[..from.nrows() * pitch], from.nrows(), pitch);
    let mut copy = copy.subcols_mut(0, from.ncols());
    copy_matrix(copy.as_mut(), from);
    copy.into_const()
}
