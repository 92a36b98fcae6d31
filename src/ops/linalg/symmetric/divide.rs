//! Cuppen's divide and conquer: a symmetric tridiagonal matrix is two smaller ones and a matrix of rank one.

use super::iterate;
use crate::cpu::tuning::SYMEIG_LEAF;
use crate::error::Result;
use crate::kernels::Real;
use crate::ops::linalg::divide::{Block, Columns, Secular, ascending, from_leaves_up, pick, tolerance};
use faer::MatMut;
use faer::reborrow::ReborrowMut;
use std::f64::consts::FRAC_1_SQRT_2;

/// Turns `diagonal` into the eigenvalues, in no order, and the identity `vectors` into their vectors. The largest entry
/// must be near 1.
pub(super) fn solve<T: Real>(diagonal: &mut [f64], beside: &[f64], vectors: MatMut<'_, T>) -> Result<()> {
    let order = diagonal.len();
    let leaves = order.div_ceil(SYMEIG_LEAF).next_power_of_two();
    for cut in (1..leaves).map(|nth| nth * order / leaves) {
        diagonal[cut - 1..=cut].iter_mut().for_each(|entry| *entry -= beside[cut - 1].abs());
    }
    from_leaves_up(diagonal, [vectors], leaves, |Block { first, middle, values, bases: [vectors] }| match middle {
        None => iterate::solve(values, &mut beside[first..][..values.len() - 1].to_vec(), Some(vectors)),
        Some(middle) => merge(values, vectors, middle, beside[first + middle - 1]),
    })
}

/// Solves a matrix from the solutions of its halves, which `coupling` joins at `middle`. In their bases, the join is
/// `strength · weights · weightsᵀ`.
fn merge<T: Real>(values: &mut [f64], mut vectors: MatMut<'_, T>, middle: usize, coupling: f64) -> Result<()> {
    let weight = |row, column| vectors[(row, column)].cast::<f64>() * FRAC_1_SQRT_2;
    let tops = (0..middle).map(|column| weight(middle - 1, column));
    let bottoms = (middle..values.len()).map(|column| weight(middle, column) * coupling.signum());
    let (mut weights, strength): (Vec<_>, _) = (tops.chain(bottoms).collect(), 2.0 * coupling.abs());
    let tolerance = tolerance::<T>(values.iter().chain(&weights).fold(0.0, |largest, entry| entry.abs().max(largest)));
    let limits = (tolerance / strength, tolerance);
    let columns =
        Columns::deflated(ascending(values), (values, &mut weights), (&mut [vectors.rb_mut()], middle), limits);
    if columns.changed.is_empty() {
        return Ok(());
    }
    let secular =
        Secular { poles: pick(values, &columns.changed), weights: pick(&weights, &columns.changed), strength };
    let (solution, order) = (secular.solve()?, columns.by_reach());
    columns.mix(vectors, middle, &order, &solution.vectors(&order, |_| ())?)?;
    let found: Vec<_> = solution.values().chain(pick(values, &columns.settled)).collect();
    values.copy_from_slice(&found);
    Ok(())
}
