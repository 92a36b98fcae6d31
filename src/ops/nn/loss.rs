//! The criterions that most networks train with.

use super::check_sizes;
use super::lookup::checked_labels;
use crate::element::{Element, Scalar};
use crate::error::Result;
use crate::kernels::reduce::fold::sum_by;
use crate::kernels::{Number, Real};
use crate::memory::Slice;
use crate::ops::copy::dense;
use crate::ops::pointwise::arithmetic::{Binary, binary, result_like};
use crate::ops::pointwise::elementwise::each2;
use crate::ops::reduce::{any, statistics};
use crate::ops::term::same_count;
use crate::ops::{Dest, Term};
use crate::tensor::View;

/// Keeps the logarithms and the quotient of binary cross-entropy finite.
const EPSILON: f64 = 1e-12;

#[derive(Clone, Copy, PartialEq)]
pub enum Reduction {
    Mean,
    Sum,
    None,
}

pub enum Loss {
    Reduced(f64),
    Each(View),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Distance {
    Absolute,
    Squared,
    SmoothL1,
    BinaryCrossEntropy,
}

/// A loss for each element, whose target has as many elements in any shape. `weights` go along its last dimension.
pub struct Pointwise {
    pub distance: Distance,
    pub x: View,
    pub target: View,
    pub weights: Option<View>,
    pub reduction: Reduction,
}

impl Pointwise {
    fn divisor(&self) -> f64 {
        if self.reduction == Reduction::Mean { self.x.count() as f64 } else { 1.0 }
    }

    /// `f` of each element and its target, weighted.
    fn each<T: Real>(&self, dest: Dest, f: impl Fn(T, T) -> T + Copy + Sync) -> Result<View> {
        let weights = self.weights.as_ref().map(|weights| {
            check_sizes("the weights", weights, &[self.target.sizes().last().copied().unwrap_or(0)])?;
            weights.broadcast(self.target.sizes()).map(|spread| weights.with(spread))
        });
        let (weights, out) = (weights.transpose()?, result_like(dest, &self.x, &[&self.target])?);
        each2(&out, [(&self.x).into(), (&self.target).into()], 2, f)?;
        let Some(weights) = weights else { return Ok(out) };
        binary(Dest(Some(out.clone())), Binary::Multiply, &Term::Tensor(out), &Term::Tensor(weights))
    }

    fn reduced<T: Real>(&self, f: impl Fn(T, T) -> T + Copy + Sync) -> Result<Loss> {
        let total = match (self.reduction, &self.weights) {
            (Reduction::None, _) => return self.each(Dest(None), f).map(Loss::Each),
            (_, Some(_)) => statistics::sum(&self.each(Dest(None), f)?)?.to(),
            (_, None) => {
                same_count(&self.x, &self.target)?;
                let (x, target) = (dense::<T>(&self.x)?, dense::<T>(&self.target)?);
                vectorised!(sum_by(&x, &target, |x, y| f(x, y).cast::<f64>()))
            }
        };
        Ok(Loss::Reduced(total / self.divisor()))
    }

    pub fn loss(&self) -> Result<Loss> {
        with_real!(self.x.dtype(), T => match self.distance {
            Distance::Absolute => self.reduced(|x: T, y| (x - y).abs()),
            Distance::Squared => self.reduced(|x: T, y| (x - y) * (x - y)),
            Distance::SmoothL1 => self.reduced(|x: T, y| {
                let error = (x - y).abs();
                if error < T::ONE { 0.5 * error * error } else { error - 0.5 }
            }),
            Distance::BinaryCrossEntropy => {
                let is_improbable = any(&self.x, |x: T| !(T::ZERO..=T::ONE).contains(&x))?;
                ensure!(!is_improbable, Value, "expected probabilities from 0 to 1: for raw scores, use BCEWithLogitsCriterion");
                self.reduced(|x: T, y: T| {
                    let (x, y) = (x.cast::<f64>(), y.cast::<f64>());
                    (-y * (x + EPSILON).ln() - (1.0 - y) * (1.0 - x + EPSILON).ln()).cast()
                })
            }
        })
    }

    /// Without a reduction, this is the gradient of the sum.
    pub fn gradient(&self, dest: Dest) -> Result<View> {
        with_real!(self.x.dtype(), T => {
            let (share, epsilon): (T, T) = (self.divisor().recip().cast(), EPSILON.cast());
            match self.distance {
                Distance::Absolute => self.each(dest, move |x: T, y| if x - y < T::ZERO { -share } else { share }),
                Distance::Squared => self.each(dest, move |x: T, y| (share + share) * (x - y)),
                Distance::SmoothL1 => self.each(dest, move |x: T, y| share * (x - y).clamp(-T::ONE, T::ONE)),
                Distance::BinaryCrossEntropy => {
                    self.each(dest, move |x: T, y| share * (x - y) / ((T::ONE - x + epsilon) * (x + epsilon)))
                }
            }
        })
    }
}

/// Minus the score of each sample's class. The scores are `classes`, or `batch x classes x anything` with a label for
/// each position. The mean divides by the sum of the samples' weights.
pub struct Likelihood {
    scores: View,
    labels: View,
    weights: Option<Slice<f64>>,
    ignored: i64,
    reduction: Reduction,
    classes: usize,
    /// Labels in each item of the batch.
    positions: usize,
}

impl Likelihood {
    pub fn new(
        scores: View,
        labels: &View,
        weights: Option<&View>,
        ignored: i64,
        reduction: Reduction,
    ) -> Result<Self> {
        ensure!(scores.ndim() > 0, Value, "the input is empty");
        let (batch, classes, positions) = scores.around(usize::from(scores.ndim() > 1));
        let (wanted, given) = (batch * positions, labels.count());
        ensure!(given == wanted, Value, "expected {wanted} class labels, one for each sample, got {given}");
        let weights =
            weights.map(|weights| check_sizes("the weights", weights, &[classes]).and_then(|()| dense(weights)));
        let labels = checked_labels("class labels", labels, classes, Some(ignored))?;
        Ok(Self { scores, labels, weights: weights.transpose()?, ignored, reduction, classes, positions })
    }

    /// For each sample that counts: its number, the place of its class's score, and its weight.
    fn picks(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let labels = self.labels.elements::<i64>().iter().enumerate().filter(|&(_, &label)| label != self.ignored);
        let pick = |(nth, &label): (usize, &i64)| {
            let class = label as usize - 1;
            let place = (nth / self.positions * self.classes + class) * self.positions + nth % self.positions;
            (nth, place, self.weights.as_ref().map_or(1.0, |weights| weights[class]))
        };
        // A class of no weight may have probability 0, and infinity times 0 is NaN.
        labels.map(pick).filter(|&(.., weight)| weight != 0.0)
    }

    pub fn total_weight(&self) -> f64 {
        self.picks().fold(0.0, |total, (.., weight)| total + weight)
    }

    fn divisor(&self) -> f64 {
        (self.reduction == Reduction::Mean).then(|| self.total_weight()).filter(|&total| total != 0.0).unwrap_or(1.0)
    }

    pub fn loss(&self) -> Result<Loss> {
        let losses = self.picks().map(|(nth, place, weight)| (nth, -weight * self.scores.get(place).to::<f64>()));
        if self.reduction != Reduction::None {
            return Ok(Loss::Reduced(losses.fold(0.0, |total, (_, loss)| total + loss) / self.divisor()));
        }
        let sizes = if self.scores.ndim() > 2 { self.labels.sizes() } else { &[self.labels.count()] };
        let out = View::zeroed(self.scores.dtype(), sizes)?;
        losses.for_each(|(nth, loss)| out.set(nth, Scalar::Float(loss)));
        Ok(Loss::Each(out))
    }

    pub fn gradient(&self, dest: Dest) -> Result<View> {
        let divisor = self.divisor();
        let slopes: Vec<_> = self.picks().map(|(_, place, weight)| (place, -weight / divisor)).collect();
        with_real!(self.scores.dtype(), T => dest.fill(self.scores.sizes(), &[], |out: &mut [T]| {
            out.fill(T::ZERO);
            slopes.iter().for_each(|&(place, slope)| out[place] = slope.cast());
            Ok(())
        }))
    }
}
