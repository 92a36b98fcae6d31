//! Random tensors.

use super::Dest;
use super::copy::{converted, copy, dense};
use super::dest::fresh;
use super::term::same_count;
use crate::element::{DType, Element};
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::lanes::transform;
use crate::kernels::reduce::fold::sum_by;
use crate::memory::Array;
use crate::parallel;
use crate::random::{Generator, Law, Twister};
use crate::tensor::View;
use std::hint::select_unpredictable;

/// Draws in row-major order, whatever the strides.
pub fn fill(x: &View, law: Law, generator: &Generator) -> Result<()> {
    let law = law.checked()?;
    let drawn = with_element!(x.dtype(), T => Dest(Some(x.clone())).fill(x.sizes(), &[], |out: &mut [T]| law.fill(generator, out))?);
    copy(x, &drawn)
}

/// What `x.random()` draws: the most that the type holds exactly, up to one word.
pub fn natural_range(dtype: DType) -> Law {
    let span = match dtype {
        DType::Byte => 1 << 8,
        DType::Char => 1 << 7,
        DType::Short => 1 << 15,
        DType::Int => 1 << 31,
        DType::Half => (1 << 11) + 1,
        DType::Float => (1 << 24) + 1,
        DType::Long | DType::Double => 1 << 32,
    };
    Law::Integer { low: 0, span }
}

pub fn bernoulli_each(x: &View, chances: &View, generator: &Generator) -> Result<()> {
    ensure!(
        !chances.dtype().is_integer(),
        Type,
        "the probabilities must be Float or Double, not a torch.{}Tensor",
        chances.dtype()
    );
    same_count(x, chances)?;
    let chances = dense::<f64>(chances)?;
    chances.iter().try_for_each(|&p| Law::Bernoulli { p }.checked().map(drop))?;
    copy(x, &fresh(x.sizes(), |out: &mut [u8]| Law::bernoulli_each(generator, out, &chances))?)
}

/// Takes the next `words` of the stream, for work that must not hold the generator's lock.
fn claim(generator: &Generator, words: usize) -> Twister {
    let mut shared = generator.lock();
    let own = Twister::clone(&shared);
    shared.skip(words);
    own
}

/// A shuffle of `first..first + len`.
pub fn permutation(dtype: DType, len: usize, first: i64, generator: &Generator) -> Result<View> {
    ensure!(len > 0, Value, "it needs at least one element");
    let mut values = Array::unfilled(len)?;
    parallel::in_order(len, 8, |stretch| {
        stretch.for_each(|nth| values[nth] = first + nth as i64);
        Ok(())
    })?;
    let mut twister = claim(generator, len - 1);
    parallel::in_order(len - 1, 64, |stretch| {
        stretch.for_each(|nth| values.swap(nth, nth + twister.word() as usize % (len - nth)));
        Ok(())
    })?;
    converted(&View::of_array(values, &[len])?, dtype)
}

/// Weights in the leaves of a binary tree of sums, so that drawing and removing one are both logarithmic.
struct SumTree(Array<f64>);

impl SumTree {
    fn leaves(&self) -> usize {
        self.0.len() / 2
    }

    /// Sums that cover no weight stay 0.
    #[inline(always)]
    fn load<T: Element>(&mut self, weights: &[T]) {
        let (mut level, mut used) = (self.leaves(), weights.len());
        transform(&mut self.0[level..], weights, T::to_f64);
        while level > 1 {
            let (above, below) = self.0.split_at_mut(level);
            (level, used) = (level / 2, used.div_ceil(2));
            transform(&mut above[level..][..used], below.as_chunks().0, |[left, right]| left + right);
        }
    }

    /// The first index with weight whose cumulative share reaches `share`.
    fn find(&self, share: f64) -> usize {
        let (mut node, mut target) = (1, share * self.0[1]);
        while node < self.leaves() {
            let (left, right) = (self.0[2 * node], self.0[2 * node + 1]);
            let goes_left = (left > 0.0) & (left >= target) | (right == 0.0);
            (node, target) = (2 * node + usize::from(!goes_left), target - select_unpredictable(goes_left, 0.0, left));
        }
        node - self.leaves()
    }

    /// Replaces the bits of each uniform draw by the index that it picks among the first `len`.
    fn draw(&mut self, out: &mut [i64], len: usize, replacement: bool) {
        for out in out {
            let index = self.find(bytemuck::cast(*out));
            *out = index.min(len - 1) as i64;
            if !replacement {
                self.remove(index);
            }
        }
    }

    fn remove(&mut self, index: usize) {
        let mut node = self.leaves() + index;
        self.0[node] = 0.0;
        while node > 1 {
            node /= 2;
            self.0[node] = self.0[2 * node] + self.0[2 * node + 1];
        }
    }
}

/// How many of the weights are positive.
#[inline(always)]
fn check_weights<T: Number>(weights: &[T]) -> Result<usize> {
    let total = sum_by(weights, weights, |weight, _| weight.to_f64());
    ensure!(weights.iter().fold(true, |all, &weight| all & (weight >= T::ZERO)), Value, "a weight is negative or NaN");
    ensure!(total > 0.0 && total.is_finite(), Value, "the weights must have a positive, finite sum, not {total}");
    Ok(weights.iter().filter(|&&weight| weight > T::ZERO).count())
}

pub fn multinomial(x: &View, count: usize, replacement: bool, generator: &Generator) -> Result<View> {
    ensure!(matches!(x.ndim(), 1 | 2), Value, "the weights must be a vector or a matrix, not of size {}", x.shape());
    ensure!(count > 0, Value, "it needs at least one sample");
    let (len, sizes) = (x.sizes()[x.ndim() - 1], x.sizes_with(x.ndim() - 1, count));
    with_real!(x.dtype(), T => {
        let (weights, rows) = (dense::<T>(x)?, x.count() / len);
        parallel::each(weights.chunks(len * parallel::items_per_task(rows, 3 * len + 64)), rows * (3 * len + 64), |weights| {
            vectorised!({
                for row in weights.chunks(len) {
                    let possible = check_weights(row)?;
                    ensure!(replacement || count <= possible, Value, "cannot draw {count} from {possible} positive weights without replacement");
                }
                Ok(())
            })
        })?;
        fresh(&sizes, |out: &mut [i64]| {
            Law::Uniform { low: 0.0, high: 1.0 }.fill::<f64>(generator, bytemuck::cast_slice_mut(out))?;
            let draw_cost = 32 * (len.ilog2() as usize + 1);
            let cost = count.saturating_mul(draw_cost).saturating_add(4 * len);
            let per_task = parallel::items_per_task(rows, cost);
            parallel::each(out.chunks_mut(per_task * count).zip(weights.chunks(per_task * len)), rows.saturating_mul(cost), |(out, weights)| {
                let mut tree = SumTree(Array::zeroed(2 * len.next_power_of_two())?);
                for (out, row) in out.chunks_mut(count).zip(weights.chunks(len)) {
                    vectorised!(tree.load(row));
                    parallel::in_order(count, draw_cost, |stretch| {
                        tree.draw(&mut out[stretch], len, replacement);
                        Ok(())
                    })?;
                }
                Ok(())
            })
        })
    })
}

/// Vose's tables for the alias method: each outcome's alias, and its chance of being kept.
pub fn alias_tables(x: &View) -> Result<[View; 2]> {
    let weights = with_real!(x.dtype(), _T => dense::<f64>(x)?);
    check_weights::<f64>(&weights)?;
    let (len, total) = (weights.len(), weights.iter().sum::<f64>());
    let (mut aliases, mut kept) =
        (Array::from_fn(len, |nth| nth as i64)?, Array::from_fn(len, |nth| weights[nth] / total * len as f64)?);
    crate::memory::probe(32 * len)?;
    let (mut small, mut large): (Vec<_>, Vec<_>) = (0..len).partition(|&nth| kept[nth] < 1.0);
    while let (Some(&light), Some(&heavy)) = (small.last(), large.last()) {
        small.pop();
        aliases[light] = heavy as i64;
        kept[heavy] -= 1.0 - kept[light];
        if kept[heavy] < 1.0 {
            small.extend(large.pop());
        }
    }
    small.into_iter().chain(large).for_each(|nth| kept[nth] = 1.0);
    Ok([View::of_array(aliases, &[len])?, converted(&View::of_array(kept, &[len])?, x.dtype())?])
}

/// Fills `out` with outcomes counted from `first`, as the aliases are.
pub fn alias_draw(out: &View, aliases: &View, kept: &View, first: i64, generator: &Generator) -> Result<()> {
    same_count(aliases, kept)?;
    ensure!(kept.count() > 0, Value, "the alias tables are empty");
    let (aliases, kept) = (dense::<i64>(aliases)?, dense::<f64>(kept)?);
    let drawn = fresh(out.sizes(), |out: &mut [i64]| {
        let mut twister = claim(generator, 2 * out.len());
        parallel::in_order(out.len(), 64, |stretch| {
            out[stretch].fill_with(|| {
                let nth = (twister.uniform() * kept.len() as f64) as usize;
                if twister.uniform() <= kept[nth] { nth as i64 + first } else { aliases[nth] }
            });
            Ok(())
        })
    })?;
    copy(out, &drawn)
}
