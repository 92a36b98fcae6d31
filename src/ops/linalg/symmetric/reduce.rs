//! Householder's reduction of a symmetric matrix to a tridiagonal one.
//!
//! A step subtracts `v wᵀ + w vᵀ` from what is left of the matrix, and the next multiplies that by its own `v`. One pass
//! over the lower triangle does both. Blocks on the diagonal are kept whole and the rest is padded with zeros, so the pass
//! sees only whole registers.

use crate::cpu::arch;
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::update;
use crate::kernels::reduce::fold::sum_by;
use crate::kernels::vectors::most_lanes;
use crate::memory::Array;
use crate::ops::linalg::matrix::Matrix;
use crate::ops::linalg::qr::{Factors, make_reflector};
use crate::ops::linalg::two_sided::Group;
use crate::parallel;
use pulp::{Simd, WithSimd};
use std::mem::replace;
use std::ops::Range;

pub(super) struct Tridiagonal<T> {
    pub diagonal: Vec<f64>,
    pub beside: Vec<f64>,
    /// They act on every row but the first.
    pub reflectors: Factors<T>,
}

impl<T: Real> Tridiagonal<T> {
    /// From a lower triangle.
    pub fn of(lower: Matrix<T>) -> Result<Self> {
        let (order, block) = (lower.rows, most_lanes::<T>());
        let height = order.next_multiple_of(block);
        let mut matrix = Matrix::padded(lower.get(), height)?;
        let stride = matrix.rows;
        for (row, column) in
            (0..order).flat_map(|column| (column / block * block..column).map(move |row| (row, column)))
        {
            matrix.elements[column * stride + row] = lower.elements[row * order + column];
        }
        drop(lower);

        let mut vectors = Array::<T>::zeroed(3 * height)?;
        let (mut v, others) = vectors.split_at_mut(height);
        let (w, mut next) = others.split_at_mut(height);
        let mut sums = Array::<T>::unfilled(parallel::cores_in_use() * height)?;
        let (mut diagonal, mut beside, mut taus) = (Vec::new(), Vec::new(), Vec::new());
        for step in 0..order {
            let (column, below) = (&mut matrix.elements[step * stride..][..order], step + 1..order);
            let (own_v, own_w) = (replace(&mut v[step], T::ZERO), replace(&mut w[step], T::ZERO));
            diagonal.push((column[step] - (own_v + own_v) * own_w).cast());
            if below.is_empty() {
                break;
            }
            let tau = vectorised!({
                let column = &mut column[below.clone()];
                for ((entry, &v), &w) in column.iter_mut().zip(&v[below.clone()]).zip(&w[below.clone()]) {
                    *entry -= v * own_w + w * own_v;
                }
                make_reflector(column)
            });
            beside.push(column[step + 1].cast());
            taus.push(tau);
            next[below.clone()].copy_from_slice(&column[below.clone()]);
            next[step.saturating_sub(1)..=step].fill(T::ZERO);
            next[step + 1] = T::ONE;

            let left = (step + 1) / block * block..height;
            update_and_multiply(&mut matrix, left, [v, w, next], &mut sums)?;
            std::mem::swap(&mut v, &mut next);
            let (v, w, product) = (&v[below.clone()], &mut w[below.clone()], &sums[below]);
            vectorised!({
                let along = tau * sum_by(v, product, |v, product| v * product) / (T::ONE + T::ONE);
                w.iter_mut().zip(v).zip(product).for_each(|((w, &v), &product)| *w = tau * (product - along * v));
            });
        }
        let packed = Matrix::copied(matrix.get().get(1..order, ..order - 1))?;
        Ok(Self { diagonal, beside, reflectors: Factors { packed, taus } })
    }
}

/// Subtracts `v wᵀ + w vᵀ` from the rows and columns that are `left`, and puts their product with `next` at the start of
/// `sums`, which holds one vector for each core.
fn update_and_multiply<T: Real>(
    matrix: &mut Matrix<T>,
    left: Range<usize>,
    vectors: [&[T]; 3],
    sums: &mut [T],
) -> Result<()> {
    let (stride, block, work) = (matrix.rows, most_lanes::<T>(), left.len().pow(2) * size_of::<T>() / 16);
    let tasks = if parallel::is_parallel(work) { sums.len() / left.end } else { 1 };
    // Equal areas of the triangle. They move slowly, so each stays in one core's cache.
    let bound = |task: usize| {
        let blocks_after = (left.len() / block) as f64 * (1.0 - task as f64 / tasks as f64).sqrt();
        left.end - (blocks_after + 0.5) as usize * block
    };
    let mut rest = &mut matrix.elements[left.start * stride..];
    let passes = sums.chunks_exact_mut(left.end).take(tasks).enumerate().map(|(task, sums)| {
        let columns = rest.split_off_mut(..(bound(task + 1) - bound(task)) * stride).expect("inside the matrix");
        Pass { columns, stride, first: bound(task), vectors, sums }
    });
    parallel::each(passes, work, |pass| {
        arch().dispatch(pass);
        Ok(())
    })?;
    let (total, others) = sums.split_at_mut(left.end);
    for (task, sums) in (1..tasks).zip(others.chunks_exact(left.end)) {
        vectorised!(update(&mut total[bound(task)..], &sums[bound(task)..], T::plus));
    }
    Ok(())
}

/// One task of [`update_and_multiply`]: whole blocks of columns from `first` on. It writes `sums` from `first` on.
struct Pass<'a, T> {
    columns: &'a mut [T],
    stride: usize,
    first: usize,
    vectors: [&'a [T]; 3],
    sums: &'a mut [T],
}

impl<T: Real> Pass<'_, T> {
    #[inline(always)]
    fn run<S: Simd, const N: usize>(self, simd: S) {
        let Self { columns, stride, first, vectors: vectors @ [v, w, next], sums } = self;
        let block = most_lanes::<T>();
        sums[first..].fill(T::ZERO);
        for (columns, left) in columns.chunks_exact_mut(N * stride).zip((first..).step_by(N)) {
            let top = left / block * block;
            let scales: [_; N] = std::array::from_fn(|nth| [w[left + nth], v[left + nth], next[left + nth]]);
            // Only below the diagonal block does an entry also stand for its mirror image.
            let dots = Group { columns, top, vectors, scales, totals: &mut sums[top..], unsummed: block }.update(simd);
            update(&mut sums[left..left + N], &dots, T::plus);
        }
    }
}

impl<T: Real> WithSimd for Pass<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if S::REGISTER_COUNT >= 32 { self.run::<S, 4>(simd) } else { self.run::<S, 2>(simd) }
    }
}
