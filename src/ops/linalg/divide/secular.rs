//! The eigenproblem of `diag(poles) + strength · weights · weightsᵀ`.
//!
//! Its eigenvalues are the roots of `1 / strength + Σ weight² / (pole - x)`, one after each pole. The steps are Li's
//! (LAPACK Working Note 89), and the vectors are Gu and Eisenstat's (1995).

use crate::element::Element;
use crate::error::Result;
use crate::kernels::reduce::fold::fold_few;
use crate::kernels::{Number, Real};
use crate::ops::linalg::matrix::{Matrix, no_convergence};
use crate::parallel;

/// About four are usual. This many could halve the interval down to any root that deflation leaves.
const MOST_STEPS: usize = 400;
/// The work of one division, in the pool's units.
const DIVISION: usize = 4;

/// The poles ascend strictly, no weight is 0, the weights' length is at most 1, and the strength is positive.
pub struct Secular {
    pub poles: Vec<f64>,
    pub weights: Vec<f64>,
    pub strength: f64,
}

pub struct Solution {
    poles: Vec<f64>,
    roots: Vec<Root>,
    exact_weights: Vec<f64>,
}

/// Measured from its nearest pole, so that its distance from every pole has full precision.
#[derive(Clone, Copy, Default)]
struct Root {
    pole: f64,
    offset: f64,
}

impl Root {
    #[inline(always)]
    fn distance_to(self, pole: f64) -> f64 {
        (pole - self.pole) - self.offset
    }

    /// `weight / (pole - self)` for each pole.
    #[inline(always)]
    fn ratios(self, out: &mut [f64], poles: &[f64], weights: &[f64]) {
        for ((out, &pole), &weight) in out.iter_mut().zip(poles).zip(weights) {
            *out = weight / self.distance_to(pole);
        }
    }
}

#[inline(always)]
fn dot(xs: &[f64], ys: &[f64]) -> f64 {
    fold_few(xs, ys, [0.0; _], |sum, x, y| sum + x * y, f64::plus)
}

/// Runs `task` on stretches of `items`, each `len` long, with the position of the first.
fn in_stretches<I: Send>(
    items: &mut [I],
    len: usize,
    work_each: usize,
    task: impl Fn(usize, &mut [I]) -> Result<()> + Sync,
) -> Result<()> {
    let (count, per_task) = (items.len() / len, parallel::items_per_task(items.len() / len, work_each));
    parallel::each(items.chunks_mut(per_task * len).enumerate(), count * work_each, |(nth, items)| {
        task(nth * per_task, items)
    })
}

impl Secular {
    pub fn solve(self) -> Result<Solution> {
        let roots = self.roots()?;
        Ok(Solution { exact_weights: self.exact_weights(&roots)?, poles: self.poles, roots })
    }

    fn roots(&self) -> Result<Vec<Root>> {
        let count = self.poles.len();
        let mut roots = vec![Root::default(); count];
        in_stretches(&mut roots, 1, 4 * DIVISION * count + 1024, |first, roots| {
            let mut ratios = vec![0.0; count];
            for (root, nth) in roots.iter_mut().zip(first..) {
                *root = vectorised!(self.root(nth, &mut ratios)).ok_or_else(no_convergence)?;
            }
            Ok(())
        })?;
        Ok(roots)
    }

    /// Each step solves a model that has only the two nearest poles, and the function's value and slope.
    #[inline(always)]
    fn root(&self, nth: usize, ratios: &mut [f64]) -> Option<Root> {
        let Self { poles, weights, strength } = self;
        if let ([pole], [weight]) = (&**poles, &**weights) {
            return Some(Root { pole: *pole, offset: strength * weight * weight });
        }
        let is_last = nth + 1 == poles.len();
        let (mut near, mut far) = (nth, if is_last { nth - 1 } else { nth + 1 });
        let (mut low, mut high) = (0.0, if is_last { 2.0 * strength } else { poles[far] - poles[near] });
        let (before, after) = (near.min(far), near.max(far) + 1);
        let mut root = Root { pole: poles[near], offset: high / 2.0 };
        let (mut earlier_value, mut moves_near_weight) = (0.0, false);
        for step in 0..MOST_STEPS {
            root.ratios(ratios, poles, weights);
            let (left, right) = (&ratios[..before], &ratios[after..]);
            let (below, above) = (dot(left, &weights[..before]), dot(right, &weights[after..]));
            let (near_term, far_term) = (weights[near] * ratios[near], weights[far] * ratios[far]);
            let others = strength.recip() + below + above;
            let value = others + near_term + far_term;
            if value.abs() <= 4.0 * f64::EPSILON * (others - 2.0 * below + near_term.abs() + far_term.abs()) {
                return Some(root);
            }
            if step == 0 && !is_last && value < 0.0 {
                (near, far, low, high) = (far, near, -high, 0.0);
                root = Root { pole: poles[near], offset: -root.offset };
            }
            *(if value < 0.0 { &mut low } else { &mut high }) = root.offset;

            // The other poles' slope goes to the far pole alone, or to the one on their side: whichever is gaining.
            moves_near_weight ^= value * earlier_value > 0.0 && value.abs() > f64::abs(earlier_value) / 10.0;
            earlier_value = value;
            let (left_slope, right_slope) = (dot(left, left), dot(right, right));
            let (near_slope, far_slope) = match moves_near_weight {
                true if near < far => (left_slope, right_slope),
                true => (right_slope, left_slope),
                false => (0.0, left_slope + right_slope),
            };
            let (offset, gap, distance) = (root.offset, poles[far] - poles[near], root.distance_to(poles[far]));
            let (rest, near_weight) =
                (others + offset * near_slope, weights[near].powi(2) + offset.powi(2) * near_slope);
            // The model's roots are those of a x² - b x + c.
            let (a, c) = (rest - distance * far_slope, near_weight * gap);
            let b = rest * gap + near_weight + weights[far].powi(2) - far_slope * distance * offset;
            let spread = (b * b - 4.0 * a * c).abs().sqrt() * if is_last { 1.0 } else { -1.0 };
            let guess = if b * spread >= 0.0 { (b + spread) / (2.0 * a) } else { 2.0 * c / (b - spread) };

            let is_inside = low < guess && guess < high || guess == offset;
            root.offset = if is_inside { guess } else { (low + high) / 2.0 };
            if (root.offset - offset).abs() <= f64::EPSILON * offset.abs() {
                return Some(root);
            }
        }
        None
    }

    /// The weights for which the computed roots are exact, which is what makes the vectors orthogonal.
    fn exact_weights(&self, roots: &[Root]) -> Result<Vec<f64>> {
        let mut weights = vec![1.0; roots.len()];
        in_stretches(&mut weights, 1, DIVISION * roots.len(), |first, squares| {
            let poles = &self.poles[first..][..squares.len()];
            vectorised!(for (root, &own) in roots.iter().zip(&self.poles) {
                for (square, &pole) in squares.iter_mut().zip(poles) {
                    *square *= root.distance_to(pole) / if pole == own { -self.strength } else { pole - own };
                }
            });
            squares
                .iter_mut()
                .zip(&self.weights[first..])
                .for_each(|(exact, &given)| *exact = exact.sqrt().copysign(given));
            Ok(())
        })?;
        Ok(weights)
    }
}

impl Solution {
    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.roots.iter().map(|root| root.pole + root.offset)
    }

    /// The eigenvectors as columns, with the rows in this `order`. `change` gets each before it is given length 1.
    pub fn vectors<T: Real>(&self, order: &[usize], change: impl Fn(&mut [f64]) + Sync) -> Result<Matrix<T>> {
        let (count, roots, exact) = (self.roots.len(), &self.roots, &self.exact_weights);
        let (poles, weights): (Vec<_>, Vec<_>) = order.iter().map(|&nth| (self.poles[nth], exact[nth])).unzip();
        let mut vectors = Matrix::<T>::unfilled(count, count)?;
        in_stretches(&mut vectors.elements, count, 2 * DIVISION * count, |first, vectors| {
            let mut ratios = vec![0.0; count];
            vectorised!(for (vector, root) in vectors.chunks_exact_mut(count).zip(&roots[first..]) {
                root.ratios(&mut ratios, &poles, &weights);
                change(&mut ratios);
                let scale = dot(&ratios, &ratios).sqrt().recip();
                vector.iter_mut().zip(&ratios).for_each(|(entry, ratio)| *entry = (ratio * scale).cast());
            });
            Ok(())
        })?;
        Ok(vectors)
    }
}
