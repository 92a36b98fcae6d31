//! MT19937, a block of 624 words at a time.

use crate::cpu::arch;
use crate::error::Result;
use crate::memory::Shared;

const WORDS: usize = 624;
const LAG: usize = 397;
/// Words that are renewed at once. Left to itself, the compiler takes only four.
const GROUP: usize = 16;

/// Torch7's `THGenerator` on a 64-bit machine, which is what `getRNGState` and saved generators hold.
pub const STATE_BYTES: usize = 8 * (3 + WORDS + 4);

#[derive(Clone)]
pub struct Twister {
    pub seed: u64,
    /// A copy of the first group follows the block, for the groups that wrap around its end.
    words: [u32; WORDS + GROUP],
    /// `WORDS` when the block is used up.
    next: usize,
    /// The two uniform values and the radius behind the last pair of normal values.
    pub(super) pair: [f64; 3],
    pub(super) second_normal_waits: bool,
}

#[inline(always)]
fn twisted(word: u32, following: u32, lagged: u32) -> u32 {
    let joined = word & 0x8000_0000 | following & 0x7fff_ffff;
    lagged ^ joined >> 1 ^ (following & 1).wrapping_neg() & 0x9908_b0df
}

#[inline(always)]
fn tempered(mut word: u32) -> u32 {
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c_5680;
    word ^= word << 15 & 0xefc6_0000;
    word ^ word >> 18
}

impl Twister {
    pub fn new(seed: u64) -> Self {
        let mut words = [seed as u32; WORDS + GROUP];
        for nth in 1..WORDS {
            words[nth] = (words[nth - 1] ^ words[nth - 1] >> 30).wrapping_mul(1_812_433_253).wrapping_add(nth as u32);
        }
        Self { seed, words, next: WORDS, pair: [0.0; 3], second_normal_waits: false }
    }

    fn refill(&mut self) {
        #[inline(always)]
        fn run(words: &mut [u32; WORDS + GROUP]) {
            for first in (0..WORDS).step_by(GROUP) {
                let group = |first: usize| *words[first..].first_chunk::<GROUP>().expect("inside");
                let (mut new, following, lagged) = (group(first), group(first + 1), group((first + LAG) % WORDS));
                for nth in 0..GROUP {
                    new[nth] = twisted(new[nth], following[nth], lagged[nth]);
                }
                words[first..][..GROUP].copy_from_slice(&new);
                if first == 0 {
                    words[WORDS..].copy_from_slice(&new);
                }
            }
        }
        vectorised!(run(&mut self.words));
        self.next = 0;
    }

    /// Up to `wanted` untempered words.
    #[inline]
    fn take(&mut self, wanted: usize) -> &[u32] {
        if self.next == WORDS {
            self.refill();
        }
        let first = self.next;
        self.next = WORDS.min(first.saturating_add(wanted));
        &self.words[first..self.next]
    }

    #[inline]
    pub fn word(&mut self) -> u32 {
        tempered(self.take(1)[0])
    }

    /// In `[0, 1)`.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        unit(self.word())
    }

    pub fn fill(&mut self, mut out: &mut [u32]) {
        while !out.is_empty() {
            let words = self.take(out.len());
            let (now, later) = out.split_at_mut(words.len());
            crate::kernels::lanes::map1(arch(), now, words, tempered);
            out = later;
        }
    }

    pub fn skip(&mut self, mut count: usize) {
        while count > 0 {
            count -= self.take(count).len();
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let (left, seeded) = ((WORDS + 1 - self.next) as u64, 1 << 32);
        let header = [self.seed, left | seeded, self.next as u64];
        let words = self.words[..WORDS].iter().copied().map(u64::from);
        let fields = header.into_iter().chain(words).chain(self.pair.map(f64::to_bits));
        fields.chain([self.second_normal_waits.into()]).flat_map(u64::to_le_bytes).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ensure!(bytes.len() == STATE_BYTES, Value, "a generator's state has {STATE_BYTES} bytes, not {}", bytes.len());
        let fields: Vec<_> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let (left, seeded) = (fields[1] as u32 as usize, fields[1] >> 32);
        ensure!(seeded == 1 && (1..=WORDS).contains(&left), Value, "these bytes are not the state of a generator");
        Ok(Self {
            seed: fields[0],
            words: std::array::from_fn(|nth| fields[3 + nth % WORDS] as u32),
            next: WORDS + 1 - left,
            pair: std::array::from_fn(|nth| f64::from_bits(fields[3 + WORDS + nth])),
            second_normal_waits: fields[6 + WORDS] as u32 != 0,
        })
    }
}

/// Its lock is never held while the host's other threads run.
pub type Generator = Shared<Box<Twister>>;

#[inline(always)]
pub(super) fn unit(word: u32) -> f64 {
    f64::from(word) / (1u64 << 32) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ten_thousandth_word_is_the_standard_one() {
        let mut twister = Twister::new(5489);
        twister.skip(5000);
        let mut twister = Twister::from_bytes(&twister.to_bytes()).unwrap();
        twister.fill(&mut [0; 4999]);
        assert_eq!(twister.word(), 4_123_659_995);
    }
}
