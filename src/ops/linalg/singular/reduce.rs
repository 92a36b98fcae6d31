//! Householder's reduction of a tall matrix to an upper bidiagonal one.
//!
//! A step reflects a column by `u` and a row by `v`, which subtracts `u yᵀ + z vᵀ` from the rest. `y` needs the matrix
//! times `u`, and `z` needs it times `v`, which is the new row but for its scale and first entry. So one pass can give each
//! column the last step's update, find its entries of `y` and of the row, and add its share of `z`.

use crate::cpu::arch;
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::update;
use crate::kernels::reduce::fold::sum_by;
use crate::kernels::vectors::{most_lanes, registers};
use crate::memory::Array;
use crate::ops::linalg::matrix::Matrix;
use crate::ops::linalg::qr::{Factors, make_reflector};
use crate::parallel;
use bytemuck::{cast_slice, cast_slice_mut};
use faer::MatRef;
use num_traits::Float;
use pulp::{Simd, WithSimd};
use std::mem::replace;
use std::ops::Range;

/// Columns that a pass takes together. They stay in the nearest cache between its two loops.
const GROUP: usize = 4;

pub(super) struct Bidiagonal<T> {
    pub diagonal: Vec<f64>,
    /// As long as the diagonal, with a last entry of 0.
    pub beside: Vec<f64>,
    pub left: Factors<T>,
    /// They act on every row but the first.
    pub right: Factors<T>,
}

impl<T: Real> Bidiagonal<T> {
    /// The largest entry must be far from overflow and underflow.
    pub fn of(a: MatRef<'_, T>) -> Result<Self> {
        let (rows, rank) = a.shape();
        let mut matrix = Matrix::padded(a, rank.next_multiple_of(GROUP))?;
        let (stride, height) = (matrix.rows, rows.next_multiple_of(most_lanes::<T>()));
        let mut vectors = Array::<T>::zeroed(3 * height + 2 * matrix.columns)?;
        let (tall, wide) = vectors.split_at_mut(3 * height);
        let (z, both) = tall.split_at_mut(height);
        let ((mut u, mut next), (y, v)) = (both.split_at_mut(height), wide.split_at_mut(matrix.columns));
        let mut sums = Array::<T>::unfilled(parallel::cores_in_use() * height)?;
        let mut right = Factors { packed: Matrix::zeroed(rank - 1, rank - 1)?, taus: Vec::new() };
        let (mut diagonal, mut beside, mut taus) = (Vec::new(), vec![0.0; rank], Vec::new());
        for step in 0..rank {
            let column = &mut matrix.elements[step * stride..][step..rows];
            let (own_y, own_v) = (replace(&mut y[step], T::ZERO), replace(&mut v[step], T::ZERO));
            let tau = vectorised!({
                for ((entry, &u), &z) in column.iter_mut().zip(&u[step..]).zip(&z[step..]) {
                    *entry -= u * own_y + z * own_v;
                }
                make_reflector(column)
            });
            diagonal.push(column[0].cast());
            taus.push(tau);
            if step + 1 == rank {
                break;
            }
            next[step..rows].copy_from_slice(column);
            next[step.saturating_sub(2)..step].fill(T::ZERO);
            next[step] = T::ONE;

            let groups = (step + 1) / GROUP * GROUP;
            let (columns, vectors) = (&mut matrix.elements[groups * stride..], [&*u, &*z, &*next]);
            let (own_y, own_v, sums) = (&mut y[groups..], &mut v[groups..], &mut *sums);
            Pass { columns, stride, first: groups, step, tau, vectors, y: own_y, v: own_v, sums }.share_out()?;
            std::mem::swap(&mut u, &mut next);

            let (row, below) = (&mut v[step + 1..rank], step + 1..rows);
            let (row_tau, length) = (vectorised!(make_reflector(row)), row[0]);
            // The products with so short a row may have underflowed, and it changes nothing.
            let is_negligible = length.magnitude() < <T as Float>::min_positive_value() / <T as Float>::epsilon();
            let row_tau = if is_negligible { T::ZERO } else { row_tau };
            beside[step] = replace(&mut row[0], T::ONE).cast();
            right.packed.elements[step * (rank - 1)..][step..rank - 1].copy_from_slice(row);
            right.taus.push(row_tau);
            z.fill(T::ZERO);
            if row_tau != T::ZERO {
                let (column, z) = (&matrix.elements[(step + 1) * stride..][below.clone()], &mut z[below.clone()]);
                vectorised!({
                    let (along, scale) = (row_tau * sum_by(row, &y[step + 1..rank], |v, y| v * y), T::ONE / length);
                    for (((z, &entry), &sum), &u) in z.iter_mut().zip(column).zip(&sums[step + 1..]).zip(&u[below]) {
                        *z = entry - scale * sum - along * u;
                    }
                });
            }
        }
        let left = Factors { packed: Matrix::copied(matrix.get().get(..rows, ..rank))?, taus };
        Ok(Self { diagonal, beside, left, right })
    }
}

/// Whole groups of columns from `first` on, with their entries of `y` and `v`. It subtracts `u yᵀ + z vᵀ`, and then replaces
/// `y` by that of the `next` reflector, `v` by row `step` after that reflection, and `sums` by the columns times that row.
struct Pass<'a, T> {
    columns: &'a mut [T],
    stride: usize,
    first: usize,
    step: usize,
    tau: T,
    vectors: [&'a [T]; 3],
    y: &'a mut [T],
    v: &'a mut [T],
    sums: &'a mut [T],
}

impl<T: Real> Pass<'_, T> {
    /// Whole registers, which may start with a few finished rows.
    #[inline(always)]
    fn rows(&self) -> Range<usize> {
        self.step / most_lanes::<T>() * most_lanes::<T>()..self.vectors[0].len()
    }

    /// `sums` holds one vector for each core. The shares move slowly, so each stays in one core's cache.
    fn share_out(self) -> Result<()> {
        let (rows, work) = (self.rows(), self.rows().len() * self.y.len() * size_of::<T>() / 8);
        let Self { columns, stride, first, step, tau, vectors, y, v, sums } = self;
        let most_tasks = if parallel::is_parallel(work) { sums.len() / rows.end } else { 1 };
        let width = y.len().div_ceil(most_tasks).next_multiple_of(GROUP);
        let shares = columns.chunks_mut(width * stride).zip(y.chunks_mut(width)).zip(v.chunks_mut(width));
        let tasks = shares.len();
        let passes = shares.zip(sums.chunks_exact_mut(rows.end)).enumerate().map(|(nth, (((columns, y), v), sums))| {
            Pass { columns, stride, first: first + nth * width, step, tau, vectors, y, v, sums }
        });
        parallel::each(passes, work, |pass| {
            arch().dispatch(pass);
            Ok(())
        })?;
        let (total, others) = sums.split_at_mut(rows.end);
        for sums in others.chunks_exact(rows.end).take(tasks - 1) {
            vectorised!(update(&mut total[rows.clone()], &sums[rows.clone()], T::plus));
        }
        Ok(())
    }
}

impl<T: Real> WithSimd for Pass<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (rows, zero) = (self.rows(), T::ZERO.splat(simd));
        let Self { columns, stride, first, step, tau, vectors, y, v, sums } = self;
        let totals = cast_slice_mut::<T, T::Vector<S>>(&mut sums[rows.clone()]);
        totals.fill(zero);
        let count = totals.len();
        let [u, z, next] = vectors.map(
            #[inline(always)]
            |vector| &cast_slice::<T, T::Vector<S>>(&vector[rows.start..])[..count],
        );
        for (group, left) in columns.chunks_exact_mut(GROUP * stride).zip((0..).step_by(GROUP)) {
            let (mut scales, mut dots) = ([[zero; 2]; GROUP], [zero; GROUP]);
            for nth in 0..GROUP {
                scales[nth] = [(-y[left + nth]).splat(simd), (-v[left + nth]).splat(simd)];
            }
            let columns = registers::<T, S, GROUP>(group, rows.start, count);
            for at in 0..count {
                let (u, z, next) = (u[at], z[at], next[at]);
                for nth in 0..GROUP {
                    let [less_y, less_v] = scales[nth];
                    let entries = T::multiply_add(simd, z, less_v, T::multiply_add(simd, u, less_y, columns[nth][at]));
                    columns[nth][at] = entries;
                    dots[nth] = T::multiply_add(simd, entries, next, dots[nth]);
                }
            }
            let mut row = [zero; GROUP];
            for nth in 0..GROUP {
                if first + left + nth > step {
                    y[left + nth] = tau * T::total(simd, dots[nth]);
                    v[left + nth] = cast_slice::<_, T>(columns[nth])[step - rows.start] - y[left + nth];
                    row[nth] = v[left + nth].splat(simd);
                }
            }
            for at in 0..count {
                let mut total = totals[at];
                for nth in 0..GROUP {
                    total = T::multiply_add(simd, columns[nth][at], row[nth], total);
                }
                totals[at] = total;
            }
        }
    }
}
