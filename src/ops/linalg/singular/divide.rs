//! Gu and Eisenstat's divide and conquer (1995): an upper bidiagonal matrix is two smaller ones and the row between them.
//!
//! Every block has one column more than rows, so its last right vector spans its null space. Blocks are divided until they
//! have no rows. The values and the left basis are padded to the right one's order, and the padding is never written.

use crate::error::Result;
use crate::kernels::Real;
use crate::ops::linalg::divide::{Block, Columns, Reach, Secular, ascending, from_leaves_up, pick, rotate, tolerance};
use crate::ops::linalg::matrix::unit_of;
use faer::MatMut;
use faer::reborrow::ReborrowMut;

/// Turns `diagonal` into the singular values, in no order, and two identities into the left and right vectors.
pub(super) fn solve<T: Real>(diagonal: &mut [f64], beside: &[f64], bases: [MatMut<'_, T>; 2]) -> Result<()> {
    let leaves = diagonal.len().next_power_of_two();
    from_leaves_up(diagonal, bases, leaves, |Block { first, middle, values, bases }| match middle {
        Some(middle) if (1..values.len()).contains(&middle) => {
            let rows = values.len() - 1;
            merge(&mut values[..rows], bases, middle, beside[first + middle - 1])
        }
        _ => Ok(()),
    })
}

/// Solves a block from the solutions of its halves. In their bases it is diagonal but for the row before `middle`, which
/// holds the weights. So the squares of its values are the eigenvalues of `diag(values²) + weights · weightsᵀ`.
fn merge<T: Real>(values: &mut [f64], [u, mut v]: [MatMut<'_, T>; 2], middle: usize, beside: f64) -> Result<()> {
    let (rows, joint) = (values.len(), middle - 1);
    let largest = values.iter().fold(beside.abs(), |largest, value| value.abs().max(largest));
    if largest == 0.0 {
        return Ok(());
    }
    let (mut u, unit, tolerance) = (u.get_mut(..rows, ..rows), unit_of(largest), tolerance::<T>(1.0));
    values.iter_mut().for_each(|value| *value /= unit);
    let (own, beside) = (std::mem::take(&mut values[joint]), beside / unit);
    let tops = (0..middle).map(|column| own * v[(joint, column)].cast::<f64>());
    let bottoms = (middle..=rows).map(|column| beside * v[(middle, column)].cast::<f64>());
    let mut weights: Vec<_> = tops.chain(bottoms).collect();

    // One mixture of the halves' null vectors takes all their weight, and the other is the block's.
    let length = weights[joint].hypot(weights[rows]);
    if length > tolerance {
        vectorised!(rotate(v.rb_mut(), [joint, rows], weights[joint] / length, weights[rows] / length));
    }
    weights[joint] = length.max(tolerance);

    let mut candidates = ascending(values);
    candidates.retain(|&column| column != joint);
    let bases = (&mut [u.rb_mut(), v.rb_mut()][..], middle);
    let mut columns = Columns::deflated(candidates, (values, &mut weights), bases, (tolerance, tolerance));
    if let Some(&smallest) = columns.changed.first() {
        values[smallest] = values[smallest].max(tolerance / 2.0);
    }
    columns.changed.insert(0, joint);
    columns.reaches[joint] = Reach::Both;

    // Two entries under 2 leave the weights shorter than this.
    const LONGEST: f64 = 4.0;
    let (diagonal, order) = (pick(values, &columns.changed), columns.by_reach());
    let poles = diagonal.iter().map(|value| value * value).collect();
    let weights = columns.changed.iter().map(|&column| weights[column] / LONGEST).collect();
    let solution = Secular { poles, weights, strength: LONGEST * LONGEST }.solve()?;
    columns.mix(v, middle, &order, &solution.vectors(&order, |_| ())?)?;

    // A left vector is the block times a right one. The secular equation gives the entry of the row of weights.
    let (diagonal, of_joint) = (pick(&diagonal, &order), order.iter().position(|&nth| nth == 0).expect("it changed"));
    let left = solution.vectors(&order, |right| {
        right.iter_mut().zip(&diagonal).for_each(|(entry, value)| *entry *= value);
        right[of_joint] = -LONGEST.recip();
    })?;
    columns.mix(u, middle, &order, &left)?;
    let found = solution.values().map(f64::sqrt).chain(pick(values, &columns.settled));
    values.iter_mut().zip(found).for_each(|(value, found)| *value = found * unit);
    Ok(())
}
