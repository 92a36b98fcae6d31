//! What dividing and conquering has in common for a tridiagonal matrix and for a bidiagonal one.

mod secular;

use crate::element::Element;
use crate::error::Result;
use crate::kernels::Real;
use crate::ops::linalg::matrix::{Matrix, entries_mut};
use crate::{gemm, parallel};
use faer::MatMut;
use faer::reborrow::{Reborrow, ReborrowMut};
pub(super) use secular::Secular;

/// A block on the diagonal, from `first` on. Unless it is a leaf, its halves are solved and meet `middle` further on.
pub(super) struct Block<'a, T, const N: usize> {
    pub first: usize,
    pub middle: Option<usize>,
    pub values: &'a mut [f64],
    pub bases: [MatMut<'a, T>; N],
}

/// Solves a power of two of `leaves`, then their pairs, and so on up to the whole.
pub(super) fn from_leaves_up<T: Real, const N: usize>(
    values: &mut [f64],
    mut bases: [MatMut<'_, T>; N],
    leaves: usize,
    solve: impl Fn(Block<'_, T, N>) -> Result<()> + Sync,
) -> Result<()> {
    let order = values.len();
    for count in (0..=leaves.ilog2()).rev().map(|level| 1 << level) {
        let (mut blocks, mut later_values) = (Vec::new(), &mut *values);
        let mut later_bases = bases.each_mut().map(|basis| Some(basis.rb_mut()));
        for nth in 0..count {
            let [first, middle, end] = [0, 1, 2].map(|half| (2 * nth + half) * order / (2 * count));
            let values = later_values.split_off_mut(..end - first).expect("the blocks make up the whole");
            let bases = later_bases.each_mut().map(|later| {
                let (own, _, _, rest) = later.take().expect("put back").split_at_mut(end - first, end - first);
                *later = Some(rest);
                own
            });
            blocks.push(Block { first, middle: (count < leaves).then_some(middle - first), values, bases });
        }
        if count < parallel::cores_in_use() {
            // Each shares out its own work.
            blocks.into_iter().try_for_each(&solve)?;
        } else {
            parallel::each(blocks.into_iter(), order * (2048 + (order / count).pow(2) / 8), &solve)?;
        }
    }
    Ok(())
}

/// The positions of the values, from the smallest up.
pub(super) fn ascending(values: &[f64]) -> Vec<usize> {
    let mut positions: Vec<_> = (0..values.len()).collect();
    positions.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    positions
}

pub(super) fn pick(from: &[f64], positions: &[usize]) -> Vec<f64> {
    positions.iter().map(|&at| from[at]).collect()
}

/// What may be dropped beside entries of this magnitude.
pub(super) fn tolerance<T: Real>(magnitude: f64) -> f64 {
    4.0 * magnitude * <T as num_traits::Float>::epsilon().cast::<f64>()
}

/// Whether the entry between rows `at` and `at + 1` is too small to change a value.
#[inline(always)]
pub(super) fn is_negligible(diagonal: &[f64], beside: &[f64], at: usize) -> bool {
    beside[at].abs() <= f64::EPSILON / 2.0 * diagonal[at].abs().min(diagonal[at + 1].abs())
}

/// Replaces two columns `a` and `b` by `cos a + sin b` and `cos b - sin a`. For use inside `vectorised!`.
#[inline(always)]
pub(super) fn rotate<T: Real>(vectors: MatMut<'_, T>, [a, b]: [usize; 2], cos: f64, sin: f64) {
    let (cos, sin): (T, T) = (cos.cast(), sin.cast());
    let (a, b) = vectors.two_cols_mut(a, b);
    for (a, b) in entries_mut(a).iter_mut().zip(entries_mut(b)) {
        (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
    }
}

/// The rows in which a vector is not zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Top,
    Both,
    Bottom,
}

/// The vectors of two solved halves: those that joining them changes, by ascending value, and those that it leaves.
pub(super) struct Columns {
    pub changed: Vec<usize>,
    pub settled: Vec<usize>,
    pub reaches: Vec<Reach>,
}

impl Columns {
    /// Settles each column whose weight is at most `lightest`. Of two whose values are within `tolerance`, a rotation
    /// moves all the weight to the second. `candidates` ascend, and the bottom half starts at `middle`.
    pub fn deflated<T: Real>(
        candidates: Vec<usize>,
        (values, weights): (&mut [f64], &mut [f64]),
        (bases, middle): (&mut [MatMut<'_, T>], usize),
        (lightest, tolerance): (f64, f64),
    ) -> Self {
        let mut reaches = vec![Reach::Bottom; values.len()];
        reaches[..middle].fill(Reach::Top);
        let (mut changed, mut settled): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|&nth| weights[nth].abs() > lightest);
        for column in std::mem::take(&mut changed) {
            if let Some(&earlier) = changed.last() {
                let length = (weights[column].powi(2) + weights[earlier].powi(2)).sqrt();
                let (cos, sin) = (weights[column] / length, -weights[earlier] / length);
                let gap = values[column] - values[earlier];
                if (gap * cos * sin).abs() <= tolerance {
                    for basis in &mut *bases {
                        vectorised!(rotate(basis.rb_mut(), [earlier, column], cos, sin));
                    }
                    values[earlier] += gap * sin * sin;
                    values[column] -= gap * sin * sin;
                    weights[column] = length;
                    if reaches[earlier] != reaches[column] {
                        reaches[column] = Reach::Both;
                    }
                    settled.extend(changed.pop());
                }
            }
            changed.push(column);
        }
        Self { changed, settled, reaches }
    }

    /// Positions among the changed columns. In this order, each half of the rows is a product with only some of them.
    pub fn by_reach(&self) -> Vec<usize> {
        let mut grouped: Vec<_> = (0..self.changed.len()).collect();
        grouped.sort_by_key(|&nth| self.reaches[self.changed[nth]]);
        grouped
    }

    /// Puts the changed columns, in the `order` of [`Self::by_reach`] and times `mixing`, before the settled ones.
    pub fn mix<T: Real>(
        &self,
        mut basis: MatMut<'_, T>,
        middle: usize,
        order: &[usize],
        mixing: &Matrix<T>,
    ) -> Result<()> {
        let Self { changed, settled, reaches } = self;
        let columns: Vec<_> = order.iter().map(|&nth| changed[nth]).chain(settled.iter().copied()).collect();
        let (before, count) = (Matrix::of_columns(basis.rb(), &columns)?, changed.len());
        let up_to = |reach| columns[..count].partition_point(|&column| reaches[column] <= reach);
        for (rows, used) in [(0..middle, 0..up_to(Reach::Both)), (middle..before.rows, up_to(Reach::Top)..count)] {
            let (out, old) = (basis.rb_mut().get_mut(rows.clone(), ..count), before.get().get(rows, used.clone()));
            gemm::parallel(out, false, old, mixing.get().get(used, ..), T::ONE)?;
        }
        basis.get_mut(.., count..columns.len()).copy_from(before.get().get(.., count..));
        Ok(())
    }
}
