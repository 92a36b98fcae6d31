//! Matrix products over any strides: `out = alpha * a * b`, or `out += ...`. This file picks the kernel.
#![allow(unsafe_code)]

mod batch;
mod dots;
#[cfg(target_arch = "x86_64")]
mod masked;
pub mod microkernel;
mod narrow;
mod panels;
mod reused;
mod row;
mod shares;
mod team;
mod thin;

pub use batch::{stacked, turned_at_once};
pub use reused::Reused;

use crate::cpu::L1_BYTES;
use crate::element::DType;
use crate::error::Result;
use crate::gemm::microkernel::fewest_columns;
use crate::kernels::Number;
use crate::kernels::pointwise::repeated::LONG_RUN;
use crate::kernels::vectors::{most_lanes, odd_lines};
use crate::memory::Array;
use crate::tensor::View;
use crate::{parallel, strided};
use faer::reborrow::IntoConst;
use faer::{MatMut, MatRef};
use narrow::is_masked;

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
struct Job<'a, T> {
    out: MatMut<'a, T>,
    a: MatRef<'a, T>,
    b: MatRef<'a, T>,
    alpha: T,
    accumulate: bool,
}

/// Columns of `b` up to this length are turned many at a time, since a panel's strips would each take a call.
const SHORT_COLUMN: usize = 32;
/// Rows of a narrow output that are turned while they are in the cache.
const TURNED_ROWS: usize = 2048;
/// A side this long repays turning a narrow output.
const LONG_SIDE: usize = 64;
/// With so few rows or columns, short columns of `b` are turned apart from the panels.
const THIN_SIDE: usize = 64;
/// A masked row is faster than dot products that are shorter than this.
const SHORT_DOT: usize = 20;
/// Beside a dot product this long, totalling its register costs little.
const LONG_DOT: usize = 128;

impl<'a, T: Number> Job<'a, T> {
    /// Arranged so that the output's columns are adjacent, if either its rows or its columns are.
    #[inline(always)]
    fn new(out: MatMut<'a, T>, accumulate: bool, a: MatRef<'a, T>, b: MatRef<'a, T>, alpha: T) -> Self {
        assert!(out.shape() == (a.nrows(), b.ncols()) && a.ncols() == b.nrows());
        let is_turned = out.col_stride() != 1 || out.ncols() == 1 && out.row_stride() == 1 && out.nrows() > 1;
        let job = Self { out, a, b, alpha, accumulate };
        if is_turned { job.transposed() } else { job }
    }

    #[inline(always)]
    fn transposed(self) -> Self {
        Self { out: self.out.transpose_mut(), a: self.b.transpose(), b: self.a.transpose(), ..self }
    }

    #[inline(always)]
    fn as_mut(&mut self) -> Job<'_, T> {
        Job { out: self.out.as_mut(), a: self.a, b: self.b, alpha: self.alpha, accumulate: self.accumulate }
    }

    fn by_rows(self, most: usize) -> impl Iterator<Item = Self> {
        let mut rest = Some(self);
        std::iter::from_fn(move || {
            let job = rest.take().filter(|job| job.a.nrows() > 0)?;
            let len = most.min(job.a.nrows());
            let ((out, later_out), (a, later_a)) = (job.out.split_at_row_mut(len), job.a.split_at_row(len));
            rest = Some(Job { out: later_out, a: later_a, ..job });
            Some(Job { out, a, ..job })
        })
    }

    fn by_columns(self, most: usize) -> impl Iterator<Item = Self> {
        self.transposed().by_rows(most).map(Self::transposed)
    }

    #[inline(always)]
    fn run(&mut self) -> Result<()> {
        let ((rows, depth), columns) = (self.a.shape(), self.b.ncols());
        if rows.min(columns) >= 2 && rows.max(columns).max(depth) < 16 && depth > 0 && self.has_plain_rows() {
            narrow::multiply(self);
            return Ok(());
        }
        self.run_large()
    }

    #[inline(always)]
    fn has_plain_rows(&self) -> bool {
        self.b.col_stride() == 1 && self.out.col_stride() == 1
    }

    fn prefers_dots(&self) -> bool {
        suits_dots(self.a.nrows(), self.b)
    }

    /// Whether the rows of `b` keep the multiply-add units busy where they lie.
    fn fills_registers(&self) -> bool {
        let ((rows, depth), columns) = (self.a.shape(), self.b.ncols());
        // A single register of Floats needs a load for every multiplication.
        let is_bound_by_loads = T::DTYPE == DType::Float && !is_masked::<T>() && rows >= LONG_SIDE && depth >= LONG_DOT;
        let fewest = fewest_columns::<T>() + usize::from(is_bound_by_loads);
        self.has_plain_rows() && (columns >= fewest || is_masked::<T>() && depth < SHORT_DOT)
    }

    #[inline(never)]
    fn run_large(&mut self) -> Result<()> {
        let ((rows, depth), columns) = (self.a.shape(), self.b.ncols());
        if rows == 0 || columns == 0 || depth == 0 {
            if !self.accumulate {
                self.out.fill(T::ZERO);
            }
            return Ok(());
        }
        if thin::of_points(self) || thin::of_points(&mut self.as_mut().transposed()) || thin::of_weighted_points(self) {
            return Ok(());
        }
        if depth == 1 && self.has_plain_rows() && columns >= LONG_RUN {
            thin::outer(self);
        } else if self.prefers_dots() {
            self.by_dots()?;
        } else if !self.fills_registers() && self.as_mut().transposed().prefers_dots() {
            self.as_mut().transposed().by_dots()?;
        } else if row::suits(self) {
            row::multiply(self);
        } else if self.prefers_turning() {
            self.turned()?;
        } else if self.is_narrow_and_transposed() {
            self.as_mut().by_rows(TURNED_ROWS).try_for_each(|mut band| band.turned())?;
        } else if self.b.col_stride() != 1 && depth <= SHORT_COLUMN && rows.min(columns) <= THIN_SIDE {
            self.with_b_in_rows()?;
        } else {
            assert!(self.out.col_stride() == 1, "an output has adjacent rows or columns");
            panels::multiply(self)?;
        }
        Ok(())
    }

    fn by_dots(&mut self) -> Result<()> {
        if self.a.col_stride() == 1 {
            dots::multiply(self);
            return Ok(());
        }
        let mut room = Array::unfilled(self.a.nrows() * self.a.ncols())?;
        dots::multiply(&mut Job { a: in_rows(&mut room, self.a.ncols(), self.a), ..self.as_mut() });
        Ok(())
    }

    fn with_b_in_rows(&mut self) -> Result<()> {
        let depth = self.b.nrows();
        let width = (L1_BYTES / 2 / size_of::<T>() / depth).next_multiple_of(64).min(self.b.ncols());
        let pitch = odd_lines::<T>(width);
        let mut room = Array::unfilled(depth * pitch)?;
        self.as_mut().by_columns(width).try_for_each(|mut band| {
            panels::multiply(&mut Job { b: in_rows(&mut room, pitch, band.b), ..band.as_mut() })
        })
    }

    /// Whether to turn `a` and the output rather than a much larger `b`, such as the weights of a linear layer.
    fn prefers_turning(&self) -> bool {
        let (rows, (depth, columns)) = (self.a.nrows(), self.b.shape());
        self.b.row_stride() == 1
            && self.b.col_stride() != 1
            && 2 * rows * (depth + columns) < depth * columns
            && rows.next_multiple_of(most_lanes::<T>()) <= rows + rows / 16
    }

    /// Whether the rows of the output would take few registers or leave them part empty, while the columns of `a` fill many.
    fn is_narrow_and_transposed(&self) -> bool {
        let ((rows, depth), columns) = (self.a.shape(), self.b.ncols());
        let wastes = narrow::is_one_register::<T>(columns)
            || 3 * columns <= 2 * columns.next_multiple_of(narrow::register::<T>());
        // The sums must repay turning the output.
        let repays = match rows {
            LONG_SIDE.. => depth + 2 >= columns << u8::from(is_masked::<T>()),
            _ => rows > columns && depth >= LONG_SIDE,
        };
        // Otherwise a far `a` would be copied or read in shallow passes, which so few registers do not repay.
        let is_far = !T::INTEGER
            && !is_masked::<T>()
            && columns <= 3 * narrow::register::<T>()
            && depth >= 8 * columns
            && self.a.col_stride() as usize * depth * size_of::<T>() > panels::FAR_BYTES;
        self.a.row_stride() == 1 && (wastes || is_far) && repays
    }

    fn turned(&mut self) -> Result<()> {
        let (rows, columns) = self.out.shape();
        let mut room = Array::unfilled(rows * columns)?;
        let mut out = MatMut::from_row_major_slice_mut(&mut room, columns, rows);
        if self.accumulate {
            strided::copy_matrix(out.as_mut(), self.out.as_ref().transpose());
        }
        panels::multiply(&mut Job { out: out.as_mut(), ..self.as_mut().transposed() })?;
        strided::copy_matrix(self.out.as_mut(), out.as_ref().transpose());
        Ok(())
    }
}

/// Whether so many `rows` are best multiplied by the columns of `b` where they lie.
fn suits_dots<T: Number>(rows: usize, b: MatRef<'_, T>) -> bool {
    let (depth, columns) = b.shape();
    // With more rows or shorter sums, it costs less to turn the columns of `b` into rows.
    let most_rows = if is_masked::<T>() && size_of::<T>() == 4 { 12 } else { 8 };
    let repays = rows <= most_rows && if T::INTEGER { depth >= 16 * rows } else { depth + 4 >= 8 * rows };
    b.row_stride() == 1 && rows <= columns && (rows == 1 && depth > 1 || repays || columns <= 4 && depth >= 16)
}

/// Whether the rows start at different places in a cache line, so that wide loads of them take two lines each.
fn straddles_lines<T: Number>(b: MatRef<'_, T>) -> bool {
    !(b.row_stride() as usize).is_multiple_of(most_lanes::<T>())
}

/// A copy whose rows are `pitch` apart.
fn in_rows<'a, T: Number>(room: &'a mut [T], pitch: usize, from: MatRef<'_, T>) -> MatRef<'a, T> {
    let mut copy = MatMut::from_row_major_slice_mut(&mut room[..from.nrows() * pitch], from.nrows(), pitch);
    copy = copy.subcols_mut(0, from.ncols());
    strided::copy_matrix(copy.as_mut(), from);
    copy.into_const()
}

/// On this thread. The output's rows or its columns must be adjacent.
#[inline(always)]
pub fn serial<T: Number>(
    out: MatMut<'_, T>,
    accumulate: bool,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    alpha: T,
) -> Result<()> {
    Job::new(out, accumulate, a, b, alpha).run()
}

/// [`serial`] across the pool, if that pays.
#[inline]
pub fn parallel<T: Number>(
    out: MatMut<'_, T>,
    accumulate: bool,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    alpha: T,
) -> Result<()> {
    let (mut job, work) = (Job::new(out, accumulate, a, b, alpha), work::<T>(a.nrows(), a.ncols(), b.ncols()));
    if parallel::is_parallel(work) { shares::multiply(job, work) } else { parallel::run(work, || job.run()) }
}
