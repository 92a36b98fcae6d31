//! The implicit QR iteration on a symmetric tridiagonal matrix whose largest entry is near 1.

use crate::error::Result;
use crate::kernels::Real;
use crate::ops::linalg::divide::{is_negligible, rotate};
use crate::ops::linalg::matrix::no_convergence;
use faer::MatMut;
use faer::reborrow::ReborrowMut;

/// Wilkinson's shift needs about two for each eigenvalue.
const MOST_SWEEPS_EACH: usize = 60;

/// Turns `diagonal` into the eigenvalues, in no order, and applies the same rotations to `vectors`.
pub(super) fn solve<T: Real>(
    diagonal: &mut [f64],
    beside: &mut [f64],
    mut vectors: Option<MatMut<'_, T>>,
) -> Result<()> {
    let (mut last, mut sweeps) = (diagonal.len() - 1, 0..MOST_SWEEPS_EACH * diagonal.len());
    while last > 0 {
        let is_cut = |at: &usize| is_negligible(diagonal, beside, *at) || beside[*at].abs() < f64::EPSILON.powi(2);
        let first = (0..last).rfind(is_cut).map_or(0, |at| at + 1);
        if first == last {
            last -= 1;
        } else {
            sweeps.next().ok_or_else(no_convergence)?;
            let (diagonal, beside) = (&mut diagonal[first..=last], &mut beside[first..last]);
            match &mut vectors {
                Some(vectors) => vectorised!(sweep(diagonal, beside, vectors.rb_mut().get_mut(.., first..last + 1))),
                None => sweep_squares(diagonal, beside),
            }
        }
        if first > 0 {
            beside[first - 1] = 0.0;
        }
    }
    Ok(())
}

/// Wilkinson's: the eigenvalue of the last two rows that is nearer to the corner.
#[inline(always)]
fn shift(diagonal: &[f64], beside: &[f64]) -> f64 {
    let last = beside.len();
    let (half_gap, square) = ((diagonal[last - 1] - diagonal[last]) / 2.0, beside[last - 1].powi(2));
    diagonal[last] - square / (half_gap + (half_gap.powi(2) + square).sqrt().copysign(half_gap))
}

/// Pal, Walker and Kahan's form of [`sweep`], in which no step waits for a square root. It has only the rotations' squares.
fn sweep_squares(diagonal: &mut [f64], beside: &mut [f64]) {
    let (last, shift) = (beside.len(), shift(diagonal, beside));
    let (mut cos, mut sin, mut shifted) = (1.0, 0.0, diagonal[0] - shift);
    let mut lead = shifted * shifted;
    for at in 0..last {
        let (square, next) = (beside[at].powi(2), diagonal[at + 1]);
        let (length, earlier, earlier_cos) = (lead + square, shifted, cos);
        if at > 0 {
            beside[at - 1] = (sin * length).sqrt();
        }
        (cos, sin) = (lead / length, square / length);
        shifted = cos * (next - shift) - sin * earlier;
        diagonal[at] = earlier + (next - shifted);
        lead = if lead > f64::MIN_POSITIVE.sqrt() { shifted * shifted * (length / lead) } else { earlier_cos * square };
    }
    (beside[last - 1], diagonal[last]) = ((sin * lead).sqrt(), shift + shifted);
}

/// Chases the bulge of one shifted step down the matrix.
#[inline(always)]
fn sweep<T: Real>(diagonal: &mut [f64], beside: &mut [f64], mut vectors: MatMut<'_, T>) {
    let (last, shift) = (beside.len(), shift(diagonal, beside));
    let (mut lead, mut bulge) = (diagonal[0] - shift, beside[0]);
    for at in 0..last {
        let square = lead * lead + bulge * bulge;
        let length = if square > f64::MIN_POSITIVE / f64::EPSILON { square.sqrt() } else { lead.hypot(bulge) };
        let (cos, sin) = if length < f64::MIN_POSITIVE { (1.0, 0.0) } else { (lead / length, bulge / length) };
        let mixed = (diagonal[at + 1] - diagonal[at]) * sin + 2.0 * cos * beside[at];
        diagonal[at] += sin * mixed;
        diagonal[at + 1] -= sin * mixed;
        lead = cos * mixed - beside[at];
        beside[at] = lead;
        if at > 0 {
            beside[at - 1] = length;
        }
        if let Some(next) = beside.get_mut(at + 1) {
            (bulge, *next) = (sin * *next, cos * *next);
        }
        rotate(vectors.rb_mut(), [at, at + 1], cos, sin);
    }
}
