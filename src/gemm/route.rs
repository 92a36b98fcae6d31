//! The choice of kernel for a product on one thread.

use super::job::{Job, pack_rows};
use super::microkernel::fewest_columns;
use super::{blocked, dots, narrow, points};
use crate::cpu::tuning::{DOT_DEPTH_PER_ROW, DOT_ROWS};
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::vectors::most_lanes;
use crate::memory::Array;
use crate::strided::copy_matrix;
use faer::{MatMut, MatRef};

/// Each special route names the benchmark row that it is kept for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    /// A side is 0.
    Empty,
    /// Every side is so short that planning blocks would cost more than the sums: `product/small batches`.
    Tiny,
    /// Contiguous points of two to four coordinates by a square matrix: `product/rotate points`.
    Points,
    /// A few rows by contiguous columns, which are read once where they lie: `product/mv`, `product/four samples`.
    Dots,
    /// The same for the transposed product, which has a few columns: `product/ten classes`.
    TransposedDots,
    /// A linear layer's weights are much larger than its input and output, so those are transposed instead:
    /// `product/sixteen samples`.
    Transposed,
    /// The general route.
    Blocked,
}

impl Route {
    #[inline(always)]
    fn of<T: Number>(job: &Job<'_, T>) -> Self {
        let (rows, depth, columns) = job.sides();
        let has_rows = job.b.col_stride() == 1;
        let repays_dots = |few: usize, many: usize| few <= many.min(DOT_ROWS) && depth >= DOT_DEPTH_PER_ROW * (few - 1);
        let fills_registers = || rows.next_multiple_of(most_lanes::<T>()) <= rows + rows / 16;
        if rows.min(depth).min(columns) == 0 {
            Self::Empty
        } else if has_rows && rows.max(depth).max(columns) <= narrow::MOST_COLUMNS {
            Self::Tiny
        } else if points::accepts(job) {
            Self::Points
        } else if dots::accepts(job.b) && repays_dots(rows, columns) {
            Self::Dots
        } else if (!has_rows || columns < fewest_columns::<T>())
            && dots::accepts(job.a.transpose())
            && repays_dots(columns, rows)
        {
            Self::TransposedDots
        } else if !has_rows
            && job.b.row_stride() == 1
            && 2 * rows * (depth + columns) < depth * columns
            && fills_registers()
        {
            Self::Transposed
        } else {
            Self::Blocked
        }
    }

    #[inline(always)]
    fn run<T: Number>(self, job: &mut Job<'_, T>) -> Result<()> {
        match self {
            Self::Empty if job.accumulate => {}
            Self::Empty => job.out.fill(T::ZERO),
            Self::Tiny => narrow::multiply(job),
            Self::Points => points::multiply(job),
            Self::Dots => by_dots(job)?,
            Self::TransposedDots => by_dots(&mut job.as_mut().transposed())?,
            Self::Transposed => through_transpose(job)?,
            Self::Blocked => blocked::multiply(job)?,
        }
        Ok(())
    }
}

fn by_dots<T: Number>(job: &mut Job<'_, T>) -> Result<()> {
    let mut scratch;
    let mut job = job.as_mut();
    if job.a.col_stride() != 1 {
        scratch = Array::unfilled(job.a.nrows() * job.a.ncols())?;
        job.a = pack_rows(&mut scratch, job.a.ncols(), job.a);
    }
    let (rows, depth, columns) = job.sides();
    crate::parallel::in_order(columns, rows * depth, |part| {
        dots::multiply(&mut Job { out: job.out.as_mut().get_mut(.., part.clone()), b: job.b.get(.., part), ..job });
        Ok(())
    })
}

fn through_transpose<T: Number>(job: &mut Job<'_, T>) -> Result<()> {
    let (rows, columns) = job.out.shape();
    let mut scratch = Array::unfilled(rows * columns)?;
    let mut out = MatMut::from_row_major_slice_mut(&mut scratch, columns, rows);
    if job.accumulate {
        copy_matrix(out.as_mut(), job.out.as_ref().transpose());
    }
    blocked::multiply(&mut Job { out: out.as_mut(), ..job.as_mut().transposed() })?;
    copy_matrix(job.out.as_mut(), out.as_ref().transpose());
    Ok(())
}

#[inline]
pub(super) fn multiply<T: Number>(mut job: Job<'_, T>) -> Result<()> {
    Route::of(&job).run(&mut job)
}

/// On this thread. The output's rows or its columns must be contiguous.
#[inline(always)]
pub fn serial<T: Number>(
    out: MatMut<'_, T>,
    accumulate: bool,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    alpha: T,
) -> Result<()> {
    multiply(Job::new(out, accumulate, a, b, alpha))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::Element;

    fn accepted<T: Number>(job: &Job<'_, T>) -> Vec<Route> {
        let routes = [
            (Route::Tiny, job.b.col_stride() == 1 && job.b.ncols() <= narrow::MOST_COLUMNS),
            (Route::Points, points::accepts(job)),
            (Route::Dots, dots::accepts(job.b)),
            (Route::TransposedDots, dots::accepts(job.a.transpose())),
            (Route::Transposed, true),
            (Route::Blocked, true),
        ];
        let routes = routes.into_iter().filter_map(|(route, accepts)| accepts.then_some(route));
        if job.a.ncols() == 0 { vec![Route::Empty] } else { routes.collect() }
    }

    fn laid_out<T>(elements: &[T], rows: usize, columns: usize, is_row_major: bool) -> MatRef<'_, T> {
        match is_row_major {
            true => MatRef::from_row_major_slice(&elements[..rows * columns], rows, columns),
            false => MatRef::from_column_major_slice(&elements[..rows * columns], rows, columns),
        }
    }

    /// Small whole numbers make every order of summing exact.
    fn check<T: Number>(sides: impl Iterator<Item = (usize, usize, usize)>) {
        let elements: Vec<T> = (0..100_000i64).map(|nth| (nth * nth % 7).cast()).collect();
        for (rows, depth, columns) in sides {
            for form in 0..8 {
                let (a, b) = (
                    laid_out(&elements, rows, depth, form & 1 > 0),
                    laid_out(&elements[3..], depth, columns, form & 2 > 0),
                );
                let (alpha, accumulate) = (2i64.cast::<T>(), form & 4 > 0);
                let sum = |i, j| (0..depth).fold(T::ZERO, |sum, k| sum.plus(a[(i, k)].times(b[(k, j)])));
                let start = if accumulate { T::ONE } else { T::ZERO };
                let wanted: Vec<_> =
                    (0..rows * columns).map(|at| start.plus(alpha.times(sum(at / columns, at % columns)))).collect();
                let mut out = vec![T::ONE; rows * columns];
                let mut job =
                    Job { out: MatMut::from_row_major_slice_mut(&mut out, rows, columns), a, b, alpha, accumulate };
                assert!(accepted(&job).contains(&Route::of(&job)));
                for route in accepted(&job) {
                    job.out.fill(T::ONE);
                    route.run(&mut job).unwrap();
                    let is_right = (0..wanted.len()).all(|at| job.out[(at / columns, at % columns)] == wanted[at]);
                    assert!(is_right, "{route:?} on {rows}x{depth}x{columns}, form {form}");
                }
            }
        }
    }

    fn check_all(sides: impl Iterator<Item = (usize, usize, usize)> + Clone) {
        check::<f32>(sides.clone());
        check::<f64>(sides.clone());
        check::<i16>(sides);
    }

    #[test]
    fn every_route_gives_the_small_products_that_it_accepts() {
        let sides = [1, 3, 8, 13, 37].into_iter().flat_map(|m| [0, 1, 9, 35].map(|k| (m, k)));
        let sides = sides.flat_map(|(m, k)| [1, 2, 7, 15, 21, 70].map(|n| (m, k, n)));
        check_all(sides.chain([(50, 2, 2), (50, 3, 3), (50, 4, 4)]));
    }

    #[test]
    fn every_route_gives_the_products_of_several_panels() {
        check_all([(2, 700, 130), (14, 700, 130), (140, 650, 9), (3100, 3, 17)].into_iter());
    }
}
