//! The distributions. Values are computed in double precision, a tile at a time, and then cast.

use super::twister::{Generator, Twister, unit};
use crate::cpu::arch;
use crate::element::Element;
use crate::error::Result;
use crate::kernels::lanes::{map1, map2};
use crate::kernels::pointwise::convert::convert_blocks;
use crate::kernels::pointwise::elementary::{cos, exp, log, sin, tan};
use crate::parallel;
use std::f64::consts::{PI, TAU};

const TILE: usize = 512;
/// For a few values, which cost less than clearing a whole tile.
const SHORT_TILE: usize = 32;
/// Elements for one task. Even, so that no pair of normal values is split.
const CHUNK: usize = 1 << 15;

#[derive(Clone, Copy)]
pub enum Law {
    /// `low + word % span`.
    Integer {
        low: i64,
        span: u64,
    },
    /// The same from two words, for a span that one cannot cover.
    WideInteger {
        low: i64,
        span: u64,
    },
    Uniform {
        low: f64,
        high: f64,
    },
    Normal {
        mean: f64,
        std: f64,
    },
    LogNormal {
        mean: f64,
        std: f64,
    },
    Exponential {
        rate: f64,
    },
    Cauchy {
        median: f64,
        sigma: f64,
    },
    Geometric {
        p: f64,
    },
    Bernoulli {
        p: f64,
    },
}

/// Scratch for the steps of a tile of `N` values. Clearing it for each tile would take a fifth of the time.
struct Scratch<const N: usize> {
    words: [u32; N],
    steps: [[f64; N]; 4],
}

/// Box and Muller's pairs; the second of the last may be left waiting in the generator.
fn standard_normal<const N: usize>(twister: &mut Twister, mut out: &mut [f64], scratch: &mut Scratch<N>) {
    let Scratch { words, steps: [angles, radii, first, second] } = scratch;
    if std::mem::take(&mut twister.second_normal_waits) {
        sin(&mut out[..1], &[TAU * twister.pair[0]]);
        out[0] *= twister.pair[2];
        out = &mut out[1..];
    }
    let Some(last) = out.len().div_ceil(2).checked_sub(1) else { return };
    twister.fill(&mut words[..2 * (last + 1)]);
    let pairs = &words.as_chunks::<2>().0[..=last];
    map1(arch(), angles, pairs, |[word, _]| TAU * unit(word));
    map1(arch(), first, pairs, |[_, word]| 1.0 - unit(word));
    log(second, &first[..=last]);
    map1(arch(), radii, &second[..=last], |log| (-2.0 * log).sqrt());
    cos(first, &angles[..=last]);
    sin(second, &angles[..=last]);
    twister.second_normal_waits = out.len() % 2 == 1;
    twister.pair = [unit(pairs[last][0]), unit(pairs[last][1]), radii[last]];
    let (whole, odd) = out.as_chunks_mut::<2>();
    vectorised!(for (((pair, radius), cos), sin) in whole.iter_mut().zip(&*radii).zip(&*first).zip(&*second) {
        *pair = [radius * cos, radius * sin];
    });
    odd.fill(radii[last] * first[last]);
}

impl Law {
    pub fn checked(self) -> Result<Self> {
        match self {
            Self::Normal { std, .. } | Self::LogNormal { std, .. } => {
                ensure!(std > 0.0, Value, "std must be positive, not {std}")
            }
            Self::Geometric { p } => ensure!(p > 0.0 && p < 1.0, Value, "p must be strictly between 0 and 1, not {p}"),
            Self::Bernoulli { p } => ensure!((0.0..=1.0).contains(&p), Value, "p must be between 0 and 1, not {p}"),
            Self::Exponential { rate } => ensure!(rate > 0.0, Value, "the rate must be positive, not {rate}"),
            _ => {}
        }
        Ok(self)
    }

    /// Draws `out`, which is at most `N` long.
    fn real_tile<const N: usize>(self, twister: &mut Twister, out: &mut [f64], scratch: &mut Scratch<N>) {
        match self {
            Self::Normal { .. } | Self::LogNormal { .. } => standard_normal(twister, out, scratch),
            _ => twister.fill(&mut scratch.words[..out.len()]),
        }
        let Scratch { words, steps: [before, after, ..] } = scratch;
        let (words, before, after) = (&words[..out.len()], &mut before[..out.len()], &mut after[..out.len()]);
        match self {
            Self::Uniform { low, high } => map1(arch(), out, words, move |word| unit(word) * (high - low) + low),
            Self::Bernoulli { p } => map1(arch(), out, words, move |word| f64::from(unit(word) <= p)),
            Self::Normal { mean, std } => {
                vectorised!(out.iter_mut().for_each(move |value| *value = *value * std + mean))
            }
            Self::LogNormal { mean, std } => {
                map1(arch(), after, out, move |value| value * std + mean);
                exp(out, after);
            }
            Self::Cauchy { median, sigma } => {
                map1(arch(), before, words, |word| PI * (unit(word) - 0.5));
                tan(after, before);
                map1(arch(), out, after, move |tan| median + sigma * tan);
            }
            Self::Exponential { rate: parameter } | Self::Geometric { p: parameter } => {
                map1(arch(), before, words, |word| 1.0 - unit(word));
                log(after, before);
                let log_p = parameter.ln();
                match self {
                    Self::Geometric { .. } => map1(arch(), out, after, move |log| (log / log_p).trunc() + 1.0),
                    _ => map1(arch(), out, after, move |log| -1.0 / parameter * log),
                }
            }
            Self::Integer { .. } | Self::WideInteger { .. } => unreachable!("drawn as integers"),
        }
    }

    fn draw<T: Element, const N: usize>(self, twister: &mut Twister, out: &mut [T]) {
        match self {
            Self::Integer { low, span } => {
                let reduce = |word: u32| u32::try_from(span).map_or(word, |span| word % span);
                out.fill_with(|| T::from_i64(low.wrapping_add(reduce(twister.word()).into())));
            }
            Self::WideInteger { low, span } => {
                let mut word = || u64::from(twister.word());
                out.fill_with(|| T::from_i64(low.wrapping_add_unsigned((word() << 32 | word()) % span)));
            }
            _ => {
                let mut scratch = Scratch { words: [0; N], steps: [[0.0; N]; 4] };
                convert_blocks::<f64, T, N>(out, |_, values| self.real_tile::<N>(twister, values, &mut scratch));
            }
        }
    }

    pub fn one<T: Element>(self, generator: &Generator) -> T {
        let mut value = [T::default()];
        self.draw::<T, 2>(&mut generator.lock(), &mut value);
        value[0]
    }

    /// Each task starts from a copy of the generator as it stands at the task's first element. Skipping ahead is much
    /// cheaper than drawing, and the stream is the same on any number of threads.
    pub fn fill<T: Element>(self, generator: &Generator, mut out: &mut [T]) -> Result<()> {
        let is_normal = matches!(self, Self::Normal { .. } | Self::LogNormal { .. });
        let words_each = if matches!(self, Self::WideInteger { .. }) { 2 } else { 1 };
        let chunk = CHUNK.max((out.len() / 1024).next_multiple_of(2));
        let (mut tasks, work) = (Vec::new(), out.len() * 16);
        let mut twister = generator.lock();
        if is_normal && twister.second_normal_waits && out.len() > chunk {
            self.draw::<T, 2>(&mut twister, out.split_off_mut(..1).expect("not empty"));
        }
        while out.len() > 2 {
            // The last values are drawn here, which leaves the generator as a serial run would.
            let len = chunk.min((out.len() - 1) & !1);
            if len < chunk && tasks.is_empty() {
                break;
            }
            tasks.push((twister.clone(), out.split_off_mut(..len).expect("long enough")));
            twister.skip(len * words_each);
        }
        match out.len() {
            ..=SHORT_TILE => self.draw::<T, SHORT_TILE>(&mut twister, out),
            _ => self.draw::<T, TILE>(&mut twister, out),
        }
        drop(twister);
        let work = if tasks.is_empty() { 0 } else { work };
        parallel::each(tasks.into_iter(), work, |(mut twister, out)| {
            self.draw::<T, TILE>(&mut twister, out);
            Ok(())
        })
    }

    /// `out[i]` is 1 with chance `chances[i]`.
    pub fn bernoulli_each<T: Element>(generator: &Generator, out: &mut [T], chances: &[f64]) -> Result<()> {
        let mut draws = crate::memory::Array::<f64>::unfilled(out.len())?;
        Self::Uniform { low: 0.0, high: 1.0 }.fill(generator, &mut draws)?;
        map2(arch(), out, &draws, chances, |draw, chance| T::from_i64((draw <= chance).into()));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Shared;

    #[test]
    fn a_parallel_fill_equals_drawing_one_by_one() {
        let law = Law::Normal { mean: 1.0, std: 2.0 };
        for len in [1, 2, 3, CHUNK, CHUNK + 1, CHUNK + 2, 3 * CHUNK + 5] {
            let [together, singly] = [0; 2].map(|_| Shared::new(Box::new(Twister::new(7))));
            assert_eq!(law.one::<f64>(&together), law.one::<f64>(&singly));
            let mut values = vec![0.0; len];
            law.fill(&together, &mut values).unwrap();
            assert!(values.iter().all(|&value: &f64| value == law.one::<f64>(&singly)));
            assert_eq!(together.lock().to_bytes(), singly.lock().to_bytes());
        }
    }
}
