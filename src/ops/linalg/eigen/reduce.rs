//! Householder's reduction of a square matrix to one with zeros below the first subdiagonal.
//!
//! A step subtracts `v yᵀ + w vᵀ`, and the next multiplies the result by its own `v` from both sides, in the same pass.

use crate::cpu::arch;
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::update;
use crate::kernels::reduce::fold::sum_by;
use crate::kernels::vectors::most_lanes;
use crate::memory::Array;
use crate::ops::linalg::matrix::Matrix;
use crate::ops::linalg::qr::make_reflector;
use crate::ops::linalg::two_sided::Group;
use crate::parallel;
use pulp::{Simd, WithSimd};

const WIDEST_GROUP: usize = 4;
const MOST_TASKS: usize = 8;

/// Leaves each reflector below the subdiagonal and returns its `tau`. Around its `order` rows and columns, the matrix
/// has zeros: to the end of a register, and a group of columns.
pub(super) fn to_hessenberg<T: Real>(matrix: &mut Matrix<T>, order: usize) -> Result<Vec<T>> {
    let (stride, height) = (matrix.rows, order.next_multiple_of(most_lanes::<T>()));
    let len = height + most_lanes::<T>();
    let mut scratch = Array::<T>::zeroed(4 * len)?;
    let mut parts = scratch.chunks_exact_mut(len);
    let [mut v, w, y, mut next] = std::array::from_fn(|_| parts.next().expect("four parts"));
    let mut sums = Array::<T>::unfilled(MOST_TASKS * height)?;
    let mut taus = Vec::with_capacity(order);
    for step in 0..order {
        let (done, rest) = matrix.elements.split_at_mut((step + 1) * stride);
        let (column, below) = (&mut done[step * stride..][..order], step + 1..order);
        let (of_v, of_w) = (y[step], v[step]);
        vectorised!(column.iter_mut().zip(&*v).zip(&*w).for_each(|((entry, &v), &w)| *entry -= v * of_v + w * of_w));
        if below.is_empty() {
            break;
        }
        let tau = vectorised!(make_reflector(&mut column[below.clone()]));
        taus.push(tau);
        next[below.clone()].copy_from_slice(&column[below.clone()]);
        next[step.saturating_sub(1)..=step].fill(T::ZERO);
        next[step + 1] = T::ONE;

        // The tasks follow from the size alone, since other rounding could put the eigenvalues in another order.
        let (width, work) = (below.len().next_multiple_of(WIDEST_GROUP), below.len() * height * size_of::<T>() / 8);
        let tasks = if parallel::is_small(work) { 1 } else { (work >> 16).next_power_of_two().clamp(2, MOST_TASKS) };
        let each = width.div_ceil(tasks).next_multiple_of(WIDEST_GROUP);
        let shares = rest[..width * stride].chunks_mut(each * stride).zip(y[step + 1..].chunks_mut(each));
        let passes = shares.zip(sums.chunks_exact_mut(height)).enumerate().map(|(task, ((columns, y), sums))| Pass {
            columns,
            stride,
            first: step + 1 + task * each,
            vectors: [v, w, next],
            y,
            sums,
        });
        parallel::each(passes, work, |pass| {
            arch().dispatch(pass);
            Ok(())
        })?;
        std::mem::swap(&mut v, &mut next);
        let (product, others) = sums.split_at_mut(height);
        vectorised!({
            others.chunks_exact(height).take(width.div_ceil(each) - 1).for_each(|sums| update(product, sums, T::plus));
            y[below.clone()].iter_mut().for_each(|y| *y *= tau);
            let along = sum_by(&y[below.clone()], &v[below], |y, v| y * v);
            w.iter_mut().zip(&*v).zip(&*product).for_each(|((w, &v), &product)| *w = tau * (product - along * v));
        });
    }
    Ok(taus)
}

/// Updates whole columns from `first` on. Their products with `next` replace `y` from the left, and `sums` from the right.
struct Pass<'a, T> {
    columns: &'a mut [T],
    stride: usize,
    first: usize,
    vectors: [&'a [T]; 3],
    y: &'a mut [T],
    sums: &'a mut [T],
}

impl<T: Real> Pass<'_, T> {
    #[inline(always)]
    fn run<S: Simd, const N: usize>(self, simd: S) {
        let Self { columns, stride, first, vectors: vectors @ [v, _, next], y, sums } = self;
        sums.fill(T::ZERO);
        let groups = columns.chunks_exact_mut(N * stride).zip(y.as_chunks_mut::<N>().0);
        for ((columns, y), left) in groups.zip((first..).step_by(N)) {
            let scales = std::array::from_fn(|nth| [y[nth], v[left + nth], next[left + nth]]);
            *y = Group { columns, top: 0, vectors, scales, totals: sums, unsummed: 0 }.update(simd);
        }
    }
}

impl<T: Real> WithSimd for Pass<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if S::REGISTER_COUNT >= 32 { self.run::<S, WIDEST_GROUP>(simd) } else { self.run::<S, 2>(simd) }
    }
}
