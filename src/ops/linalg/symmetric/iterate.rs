//! The implicit QR iteration on a symmetric tridiagonal matrix whose largest entry is near 1.

use crate::error::Result;
use crate::kernels::Real;
use crate::ops::linalg::divide::{is_negligible, rotate};
use crate::ops::linalg::no_convergence;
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
            let vectors = vectors.as_mut().map(|vectors| vectors.rb_mut().get_mut(.., first..last + 1));
            vectorised!(sweep(&mut diagonal[first..=last], &mut beside[first..last], vectors));
        }
        if first > 0 {
            beside[first - 1] = 0.0;
        }
    }
    Ok(())
}

/// Chases the bulge of one shifted step down the matrix.
#[inline(always)]
fn sweep<T: Real>(diagonal: &mut [f64], beside: &mut [f64], mut vectors: Option<MatMut<'_, T>>) {
    let last = beside.len();
    let (half_gap, square) = ((diagonal[last - 1] - diagonal[last]) / 2.0, beside[last - 1].powi(2));
    let shift = diagonal[last] - square / (half_gap + (half_gap.powi(2) + square).sqrt().copysign(half_gap));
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
        if let Some(vectors) = &mut vectors {
            rotate(vectors.rb_mut(), [at, at + 1], cos, sin);
        }
    }
}
