//! The inner loop of a reduction by reflections from both sides: one pass ends a step and starts the next.

use crate::kernels::Real;
use crate::kernels::vectors::{lanes, registers};
use bytemuck::{cast_slice, cast_slice_mut};
use pulp::Simd;

/// The same aligned rows of a few columns, and of the vectors that act on them.
pub(super) struct Group<'a, T, const N: usize> {
    /// Whole columns, of which `totals.len()` rows from `top` on are used.
    pub columns: &'a mut [T],
    pub top: usize,
    /// `v`, `w` and `next`, as whole columns.
    pub vectors: [&'a [T]; 3],
    /// For each column, how much of `v` and of `w` it loses, and how much of it is added to `totals`.
    pub scales: [[T; 3]; N],
    pub totals: &'a mut [T],
    /// So many rows at the top add nothing to `totals`.
    pub unsummed: usize,
}

impl<T: Real, const N: usize> Group<'_, T, N> {
    /// Returns the dot product of each new column with `next`.
    #[inline(always)]
    pub fn update<S: Simd>(self, simd: S) -> [T; N] {
        let zero = T::ZERO.splat(simd);
        let (mut scales, mut dots) = ([[zero; 3]; N], [zero; N]);
        for (splats, [of_v, of_w, share]) in scales.iter_mut().zip(self.scales) {
            *splats = [(-of_v).splat(simd), (-of_w).splat(simd), share.splat(simd)];
        }
        let totals = cast_slice_mut::<T, T::Vector<S>>(self.totals);
        let count = totals.len();
        let mut vectors = [&[][..]; 3];
        for (used, vector) in vectors.iter_mut().zip(self.vectors) {
            *used = &cast_slice::<T, T::Vector<S>>(&vector[self.top..])[..count];
        }
        let [v, w, next] = vectors;
        let columns = registers::<T, S, N>(self.columns, self.top, count);
        for at in 0..count {
            let (v, w, next, mut total) = (v[at], w[at], next[at], totals[at]);
            for nth in 0..N {
                let [less_v, less_w, share] = scales[nth];
                let entries = T::multiply_add(simd, w, less_w, T::multiply_add(simd, v, less_v, columns[nth][at]));
                columns[nth][at] = entries;
                dots[nth] = T::multiply_add(simd, entries, next, dots[nth]);
                total = T::multiply_add(simd, entries, share, total);
            }
            if at >= self.unsummed / lanes::<T, S>() {
                totals[at] = total;
            }
        }
        let mut products = [T::ZERO; N];
        for nth in 0..N {
            products[nth] = T::total(simd, dots[nth]);
        }
        products
    }
}
