//! Cuppen's divide and conquer: a symmetric tridiagonal matrix is two smaller ones and a matrix of rank one.

use super::iterate::{self, rotate};
use super::secular::Secular;
use crate::error::Result;
use crate::exec;
use crate::kernels::{Real, gemm};
use crate::ops::linalg::Matrix;
use faer::MatMut;
use faer::reborrow::{Reborrow, ReborrowMut};
use std::f64::consts::FRAC_1_SQRT_2;

/// Up to this order, the QR iteration is faster.
const LARGEST_LEAF: usize = 24;

/// Turns `diagonal` into the eigenvalues, in no order, and the identity `vectors` into their vectors. The largest entry
/// must be near 1.
pub(super) fn solve<T: Real>(diagonal: &mut [f64], beside: &[f64], mut vectors: MatMut<'_, T>) -> Result<()> {
    let order = diagonal.len();
    let leaves = order.div_ceil(LARGEST_LEAF).next_power_of_two();
    for cut in (1..leaves).map(|nth| nth * order / leaves) {
        diagonal[cut - 1..=cut].iter_mut().for_each(|entry| *entry -= beside[cut - 1].abs());
    }
    for count in (0..=leaves.ilog2()).rev().map(|level| 1 << level) {
        let (mut parts, mut values, mut rest) = (Vec::new(), &mut *diagonal, vectors.rb_mut());
        for nth in 0..count {
            let [first, middle, end] = [0, 1, 2].map(|half| (2 * nth + half) * order / (2 * count));
            let (block, _, _, later) = rest.split_at_mut(end - first, end - first);
            let own = values.split_off_mut(..end - first).expect("the parts make up the whole");
            parts.push((own, &beside[first..end - 1], block, middle - first));
            rest = later;
        }
        let solve_part = |(values, beside, vectors, middle): (&mut [f64], &[f64], MatMut<'_, T>, usize)| match count {
            _ if count == leaves => iterate::solve(values, &mut beside.to_vec(), Some(vectors)),
            _ => merge(values, vectors, middle, beside[middle - 1]),
        };
        if count < exec::cores_in_use() {
            // Each shares out its own work.
            parts.into_iter().try_for_each(solve_part)?;
        } else {
            exec::each(parts.into_iter(), order * (2048 + (order / count).pow(2) / 8), solve_part)?;
        }
    }
    Ok(())
}

/// The rows in which a vector is not zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Top,
    Both,
    Bottom,
}

/// Two solved halves, and the matrix of rank one that joins them: `strength · weights · weightsᵀ` in their bases.
struct Halves<'a, T> {
    values: &'a mut [f64],
    vectors: MatMut<'a, T>,
    weights: Vec<f64>,
    strength: f64,
    reaches: Vec<Reach>,
}

impl<T: Real> Halves<'_, T> {
    /// Splits the columns into those that the join changes, ascending, and those that it leaves. Of two with nearly one
    /// value, a rotation moves all the weight to the second.
    fn deflate(&mut self) -> (Vec<usize>, Vec<usize>) {
        let Self { values, vectors, weights, strength, reaches } = self;
        let largest = values.iter().chain(&*weights).fold(0.0, |largest, entry| entry.abs().max(largest));
        let tolerance = 4.0 * largest * <T as num_traits::Float>::epsilon().cast::<f64>();
        let (mut changed, mut settled): (Vec<_>, _) =
            super::ascending(values).into_iter().partition(|&nth| *strength * weights[nth].abs() > tolerance);
        for column in std::mem::take(&mut changed) {
            if let Some(&earlier) = changed.last() {
                let length = (weights[column].powi(2) + weights[earlier].powi(2)).sqrt();
                let (cos, sin) = (weights[column] / length, -weights[earlier] / length);
                let gap = values[column] - values[earlier];
                if (gap * cos * sin).abs() <= tolerance {
                    vectorised!(rotate(vectors.rb_mut(), [earlier, column], cos, sin));
                    values[earlier] += gap * sin * sin;
                    values[column] -= gap * sin * sin;
                    weights[column] = length;
                    if reaches[earlier] != reaches[column] {
                        reaches[column] = Reach::Both;
                    }
                    Vec::extend(&mut settled, changed.pop());
                }
            }
            changed.push(column);
        }
        (changed, settled)
    }
}

/// Solves a matrix from the solutions of its halves, which `coupling` joins at `middle`.
fn merge<T: Real>(values: &mut [f64], vectors: MatMut<'_, T>, middle: usize, coupling: f64) -> Result<()> {
    let weight = |row, column| vectors[(row, column)].cast::<f64>() * FRAC_1_SQRT_2;
    let tops = (0..middle).map(|column| (weight(middle - 1, column), Reach::Top));
    let bottoms = (middle..values.len()).map(|column| (weight(middle, column) * coupling.signum(), Reach::Bottom));
    let (weights, reaches) = tops.chain(bottoms).unzip();
    let mut halves = Halves { values, vectors, weights, strength: 2.0 * coupling.abs(), reaches };
    let (changed, settled) = halves.deflate();
    if changed.is_empty() {
        return Ok(());
    }
    let Halves { values, mut vectors, weights, strength, reaches } = halves;
    let pick = |from: &[f64], columns: &[usize]| columns.iter().map(|&column| from[column]).collect::<Vec<_>>();
    let secular = Secular { poles: pick(values, &changed), weights: pick(&weights, &changed), strength };
    let roots = secular.roots()?;

    // Grouped by reach, each half of the rows is a product with only some of the columns.
    let mut grouped: Vec<_> = (0..changed.len()).collect();
    grouped.sort_by_key(|&nth| reaches[changed[nth]]);
    let mixing = secular.vectors::<T>(&roots, &grouped)?;
    let columns: Vec<_> = grouped.iter().map(|&nth| changed[nth]).chain(settled.iter().copied()).collect();
    let (before, count) = (Matrix::of_columns(vectors.rb(), &columns)?, changed.len());
    let up_to = |reach| columns[..count].partition_point(|&column| reaches[column] <= reach);
    for (rows, used) in [(0..middle, 0..up_to(Reach::Both)), (middle..values.len(), up_to(Reach::Top)..count)] {
        let (out, old) = (vectors.rb_mut().get_mut(rows.clone(), ..count), before.get().get(rows, used.clone()));
        gemm::parallel(out, false, old, mixing.get().get(used, ..), T::ONE)?;
    }
    vectors.get_mut(.., count..).copy_from(before.get().get(.., count..));
    let found: Vec<_> = roots.iter().map(|root| root.value()).chain(pick(values, &settled)).collect();
    values.copy_from_slice(&found);
    Ok(())
}
