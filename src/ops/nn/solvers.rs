//! One step of each first-order solver, for Lua's `optim` and Python's.
//!
//! A block of parameters goes through the whole rule while it is in the cache, so memory is walked once.

use crate::cpu::tuning::L1_BYTES;
use crate::element::Element;
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::{combine3, transform, update, update2};
use crate::ops::copy::modify;
use crate::parallel;
use crate::tensor::View;

/// The work for one element of one tensor.
const COST: usize = 2;
/// Keeps AdaGrad's divisor above zero. Torch7 has no setting for it.
const ADAGRAD_EPSILON: f64 = 1e-10;

/// Each rule names the tensors of state that it takes, in their order.
#[derive(Clone, Copy)]
pub enum Rule {
    /// No state.
    Plain { rate: f64 },
    /// The velocity, to which `gain` times the gradient is added.
    Momentum { rate: f64, momentum: f64, gain: f64, nesterov: bool },
    /// The velocity, along which the parameters moved before the gradient was taken.
    Nag { rate: f64, momentum: f64 },
    /// The average of the parameters, in which the new ones have the share `weight`.
    Asgd { rate: f64, shrinkage: f64, weight: f64 },
    /// The sum of squared gradients, and the divisor.
    Adagrad { rate: f64 },
    /// The mean squared gradient, the divisor, the move, and the mean squared move.
    Adadelta { rho: f64, epsilon: f64 },
    /// The mean squared gradient, and the divisor.
    Rmsprop { rate: f64, alpha: f64, epsilon: f64 },
    /// The mean gradient, the mean squared gradient, and the divisor. `count` includes this step.
    Adam { rate: f64, beta1: f64, beta2: f64, epsilon: f64, count: f64 },
    /// The mean gradient, and the decaying largest magnitude.
    Adamax { rate: f64, beta1: f64, beta2: f64, epsilon: f64, count: f64 },
    /// The last gradient, and the step sizes.
    Rprop { growth: f64, shrinkage: f64, smallest: f64, largest: f64 },
}

/// Moves the parameters, the first of `tensors`, against the gradient, the second. The rule's state follows. As in Torch7,
/// `decay` times the parameters is added into the gradient itself.
pub fn step(rule: Rule, decay: f64, tensors: &[View]) -> Result<()> {
    let count = tensors[0].count();
    for (nth, other) in tensors.iter().enumerate() {
        let what = if nth == 1 { "the gradient" } else { "a tensor of the state" };
        ensure!(other.count() == count, Value, "{what} has {} elements, but x has {count}", other.count());
    }
    with_real!(tensors[0].dtype(), T => modify_all::<T>(tensors, Vec::new(), &|slices| sweep(rule, decay, slices)))
}

/// [`modify`] for several tensors. Where two overlap, the earlier one's values stand.
fn modify_all<T: Element>(
    tensors: &[View],
    held: Vec<&mut [T]>,
    change: &dyn Fn(Vec<&mut [T]>) -> Result<()>,
) -> Result<()> {
    let Some((first, rest)) = tensors.split_first() else { return change(held) };
    modify(first, &rest.iter().collect::<Vec<_>>(), |elements: &mut [T]| {
        let mut held: Vec<&mut [T]> = held;
        held.push(elements);
        modify_all(rest, held, change)
    })
}

fn sweep<T: Real>(rule: Rule, decay: f64, slices: Vec<&mut [T]>) -> Result<()> {
    let (count, cost) = (slices[0].len(), COST * slices.len());
    let block = (L1_BYTES / 2 / size_of::<T>()) / slices.len().next_power_of_two();
    let per_task = parallel::items_per_task(count, cost).next_multiple_of(block);
    let mut tasks: Vec<Vec<&mut [T]>> = (0..count.div_ceil(per_task)).map(|_| Vec::new()).collect();
    for slice in slices {
        tasks.iter_mut().zip(slice.chunks_mut(per_task)).for_each(|(task, part)| task.push(part));
    }
    parallel::each(tasks.into_iter(), count.saturating_mul(cost), |mut parts| {
        let mut blocks = Vec::with_capacity(parts.len());
        while !parts[0].is_empty() {
            let len = block.min(parts[0].len());
            blocks.clear();
            blocks.extend(parts.iter_mut().filter_map(|part| part.split_off_mut(..len)));
            vectorised!(apply(rule, decay, &mut blocks));
        }
        Ok(())
    })
}

#[inline(always)]
fn apply<T: Real>(rule: Rule, decay: f64, blocks: &mut [&mut [T]]) {
    let [x, gradient, state @ ..] = blocks else { unreachable!("every step has parameters and a gradient") };
    if decay != 0.0 {
        blend(gradient, 1.0, x, decay);
    }
    match (rule, state) {
        (Rule::Plain { rate }, []) => blend(x, 1.0, gradient, -rate),
        (Rule::Momentum { rate, momentum, gain, nesterov }, [velocity]) => {
            blend(velocity, momentum, gradient, gain);
            if nesterov {
                blend(gradient, 1.0, velocity, momentum);
            }
            blend(x, 1.0, if nesterov { gradient } else { velocity }, -rate);
        }
        (Rule::Nag { rate, momentum }, [velocity]) => {
            blend(velocity, momentum, gradient, -rate);
            blend(x, 1.0, gradient, -rate);
        }
        (Rule::Asgd { rate, shrinkage, weight }, [average]) => {
            blend(x, 1.0 - shrinkage * rate, gradient, -rate);
            match weight {
                1.0 => average.copy_from_slice(x),
                _ => update(average, x, |average, x| average + (x - average) * real::<T>(weight)),
            }
        }
        (Rule::Adagrad { rate }, [squares, divisor]) => {
            blend_squares(squares, 1.0, gradient, 1.0);
            descend_by_root(x, rate, gradient, squares, ADAGRAD_EPSILON, divisor);
        }
        (Rule::Adadelta { rho, epsilon }, [squares, divisor, moves, move_squares]) => {
            blend_squares(squares, rho, gradient, 1.0 - rho);
            let root = |square: T| (square + real::<T>(epsilon)).sqrt();
            transform(divisor, squares, root);
            combine3(moves, move_squares, divisor, gradient, |square, divisor, slope| root(square) / divisor * slope);
            blend_squares(move_squares, rho, moves, 1.0 - rho);
            update(x, moves, T::minus);
        }
        (Rule::Rmsprop { rate, alpha, epsilon }, [squares, divisor]) => {
            blend_squares(squares, alpha, gradient, 1.0 - alpha);
            descend_by_root(x, rate, gradient, squares, epsilon, divisor);
        }
        (Rule::Adam { rate, beta1, beta2, epsilon, count }, [mean, squares, divisor]) => {
            blend(mean, beta1, gradient, 1.0 - beta1);
            blend_squares(squares, beta2, gradient, 1.0 - beta2);
            let rate = rate * filled(beta2, count).sqrt() / filled(beta1, count);
            descend_by_root(x, rate, mean, squares, epsilon, divisor);
        }
        (Rule::Adamax { rate, beta1, beta2, epsilon, count }, [mean, peak]) => {
            blend(mean, beta1, gradient, 1.0 - beta1);
            update(peak, gradient, |peak, slope| {
                (peak * real::<T>(beta2)).larger(slope.magnitude() + real::<T>(epsilon))
            });
            descend(x, rate / filled(beta1, count), mean, peak);
        }
        (Rule::Rprop { growth, shrinkage, smallest, largest }, [last, sizes]) => {
            update2(sizes, gradient, last, |size, slope, last| {
                let factor = by_sign(slope * last, [real::<T>(shrinkage), T::ONE, real::<T>(growth)]);
                (size * factor).smaller(real::<T>(largest)).larger(real::<T>(smallest))
            });
            // A parameter that overshot rests for one step.
            update(gradient, last, |slope, last| by_sign(slope * last, [T::ZERO, slope, slope]));
            last.copy_from_slice(gradient);
            update2(x, gradient, sizes, |x, slope, size| x - by_sign(slope, [-size, T::ZERO, size]));
        }
        _ => unreachable!("the table gives each rule its state"),
    }
}

#[inline(always)]
fn real<T: Real>(value: f64) -> T {
    <T as Element>::from_f64(value)
}

/// The share of a running mean that is no longer the zero from which it started.
fn filled(beta: f64, count: f64) -> f64 {
    1.0 - beta.powf(count)
}

#[inline(always)]
fn by_sign<T: Real>(value: T, [negative, zero, positive]: [T; 3]) -> T {
    let otherwise = if value > T::ZERO { positive } else { zero };
    if value < T::ZERO { negative } else { otherwise }
}

#[inline(always)]
fn blend<T: Real>(total: &mut [T], kept: f64, terms: &[T], gain: f64) {
    update(total, terms, |total, term| total * real::<T>(kept) + term * real::<T>(gain));
}

#[inline(always)]
fn blend_squares<T: Real>(total: &mut [T], kept: f64, terms: &[T], gain: f64) {
    update(total, terms, |total, term| total * real::<T>(kept) + term * real::<T>(gain) * term);
}

#[inline(always)]
fn descend<T: Real>(x: &mut [T], rate: f64, direction: &[T], divisor: &[T]) {
    update2(x, direction, divisor, |x, direction, divisor| x - direction * real::<T>(rate) / divisor);
}

#[inline(always)]
fn descend_by_root<T: Real>(x: &mut [T], rate: f64, direction: &[T], squares: &[T], epsilon: f64, divisor: &mut [T]) {
    transform(divisor, squares, |square| square.sqrt() + real::<T>(epsilon));
    descend(x, rate, direction, divisor);
}
