//! Stable sorting and selection by [`Number::sort_key`]. Nothing here is quadratic on any input.

use super::radix;
use super::rank::{RANKED_UP_TO, each_rank};
use crate::cpu::tuning::INSERTED_UP_TO;
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::reduce::fold::{bits_where, find};
use crate::memory::Array;
use crate::parallel;
use smallvec::SmallVec;
use std::hint::select_unpredictable;

#[inline(always)]
pub(super) fn key<T: Number>(value: T, descending: bool) -> u64 {
    if descending { !value.sort_key() } else { value.sort_key() }
}

/// Working memory for rows of one length.
pub struct Sorter {
    scratch: Array<u64>,
}

impl Sorter {
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self { scratch: Array::unfilled(len)? })
    }

    /// Writes the positions of `row`'s elements in sorted order.
    #[inline]
    pub fn order<T: Number>(&mut self, places: &mut [u64], row: &[T], descending: bool) -> Result<()> {
        // Radix passes overtake ranks sooner than a selection does.
        if row.len() > RANKED_UP_TO / 2 {
            return self.order_by_words(places, row, descending);
        }
        each_rank(row, |value| key(value, descending), |rank, [_, place]| places[rank] = place);
        Ok(())
    }

    /// The top bits of each key and its position are packed in one word and sorted by radix. Where 64-bit keys agree
    /// in those bits, the run is sorted again by the rest.
    fn order_by_words<T: Number>(&mut self, words: &mut [u64], row: &[T], descending: bool) -> Result<()> {
        let part = radix::part_len(row.len());
        if is_in_order(row, descending) {
            return rewrite(words, part, |_, place| place);
        }
        let mut ranges = SmallVec::<[_; 4]>::from_elem((0, 0), row.len().div_ceil(part));
        parallel::each(
            words.chunks_mut(part).zip(row.chunks(part)).zip(&mut ranges),
            4 * row.len(),
            |((keys, row), range)| {
                *range = vectorised!({
                    keys.iter_mut().zip(row).for_each(|(word, &value)| *word = key(value, descending));
                    keys.iter().fold((u64::MAX, 0), |(low, high), &key| (key.min(low), key.max(high)))
                });
                Ok(())
            },
        )?;
        let (low, high) = ranges.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).expect("a row is not empty");
        let place_bits = row.len().next_power_of_two().ilog2();
        let spread_bits = u64::BITS - (high - low).leading_zeros();
        let key_bits = spread_bits.min(33).min(u64::BITS - place_bits);
        let (dropped, places) = (spread_bits - key_bits, (1 << place_bits) - 1);
        rewrite(words, part, |key, place| (key - low) >> dropped << place_bits | place)?;
        radix::sort(words, &mut self.scratch, place_bits..place_bits + key_bits)?;
        if dropped > 0 {
            self.break_ties(words, part, places, |place| key(row[place], descending))?;
        }
        rewrite(words, part, |word, _| word & places)
    }

    /// Sorts each run of words that differ only in their `places` by the whole keys of those.
    fn break_ties(
        &mut self,
        mut words: &mut [u64],
        part: usize,
        places: u64,
        key: impl Fn(usize) -> u64 + Sync,
    ) -> Result<()> {
        let (is_tied, work, mut scratch) = (|a: &u64, b: &u64| (a ^ b) <= places, 8 * words.len(), &mut *self.scratch);
        let parts = (0..words.len().div_ceil(part)).map(|_| {
            let least = part.min(words.len());
            let len = least + words[least..].partition_point(|word| is_tied(word, &words[least - 1]));
            (words.split_off_mut(..len).expect("within"), scratch.split_off_mut(..len).expect("as long"))
        });
        parallel::each(parts, work, |(words, scratch)| {
            for run in words.chunk_by_mut(is_tied).filter(|run| run.len() > 1) {
                // Copied first, since another thread could change the row and make the comparisons inconsistent.
                let keys = &mut scratch[..run.len()];
                keys.iter_mut().zip(&*run).for_each(|(slot, word)| *slot = key((word & places) as usize));
                sort_run(run, keys, places);
            }
            Ok(())
        })
    }
}

/// Looks a block at a time, so that an unsorted row costs only its first. A NaN is left to the full sort.
fn is_in_order<T: Number>(row: &[T], descending: bool) -> bool {
    const BLOCK: usize = 256;
    let (earlier, later) = (&row[..row.len() - 1], &row[1..]);
    let (lower, higher) = if descending { (later, earlier) } else { (earlier, later) };
    vectorised!({
        for (lower, higher) in lower.chunks(BLOCK).zip(higher.chunks(BLOCK)) {
            if !lower.iter().zip(higher).fold(true, |in_order, (a, b)| in_order & (a <= b)) {
                return false;
            }
        }
        true
    })
}

/// Replaces each word by a function of it and its position.
#[inline]
fn rewrite(words: &mut [u64], part: usize, change: impl Fn(u64, u64) -> u64 + Copy + Sync) -> Result<()> {
    let work = 2 * words.len();
    parallel::each(words.chunks_mut(part).enumerate(), work, |(nth, words)| {
        let places = (nth * part) as u64..;
        vectorised!(words.iter_mut().zip(places).for_each(|(word, place)| *word = change(*word, place)));
        Ok(())
    })
}

/// Sorts the positions in `run` by `keys`, which lie close enough together to share a word with a position.
fn sort_run(run: &mut [u64], keys: &[u64], places: u64) {
    let low = keys.iter().copied().min().unwrap_or(0);
    for (word, key) in run.iter_mut().zip(keys) {
        *word = (key - low) << places.count_ones() | *word & places;
    }
    run.sort_unstable();
}

/// Working memory for finding the first `k` of each row.
pub struct Selector {
    k: usize,
    /// A key and a position each.
    candidates: Array<[u64; 2]>,
}

impl Selector {
    pub fn new(k: usize, len: usize) -> Result<Self> {
        Ok(Self { k, candidates: Array::unfilled((2 * k + 16).min(len + 1))? })
    }

    /// The first `k`, of which the `k`th comes last. Up to [`INSERTED_UP_TO`], all are in order.
    #[inline(always)]
    pub fn first<T: Number>(&mut self, row: &[T], descending: bool) -> &mut [[u64; 2]] {
        // The further down a selection reaches, the more it costs. Ranks cost the same for any.
        if row.len() > RANKED_UP_TO.min(12 + 4 * self.k) {
            return self.first_of_many(row, descending);
        }
        let (k, candidates) = (self.k, &mut *self.candidates);
        let key = |value| key(value, descending);
        match (k, row.len()) {
            (1, _) => first_without_branches::<T, 1>(candidates, row, key),
            (2, 5..) => first_without_branches::<T, 2>(candidates, row, key),
            (3, 9..) => first_without_branches::<T, 3>(candidates, row, key),
            (4, 9..) => first_without_branches::<T, 4>(candidates, row, key),
            _ => each_rank(row, key, |rank, candidate| candidates[rank.min(k)] = candidate),
        }
        &mut candidates[..k]
    }

    /// Elements that beat the `k`th seen so far are collected; when the list is full it is cut back to `k`.
    fn first_of_many<T: Number>(&mut self, row: &[T], descending: bool) -> &mut [[u64; 2]] {
        let (k, candidates) = (self.k, &mut *self.candidates);
        if k <= INSERTED_UP_TO {
            vectorised!(first_few(&mut candidates[..k], row, descending));
            return &mut candidates[..k];
        }
        let mut next = row.len().min(candidates.len());
        for (place, (candidate, &value)) in candidates.iter_mut().zip(row).enumerate() {
            *candidate = [key(value, descending), place as u64];
        }
        let mut len = next;
        loop {
            let [_, place] = *candidates[..len].select_nth_unstable_by_key(k - 1, Self::rank).1;
            if next == row.len() {
                return &mut candidates[..k];
            }
            let bar = row[place as usize];
            len = k;
            vectorised!(while len < candidates.len() && next < row.len() {
                let rest = &row[next..];
                let found = find(rest, |x| may_beat(x, bar, descending));
                next += found.map_or(rest.len(), |skipped| skipped + 1);
                if found.is_some() {
                    candidates[len] = [key(row[next - 1], descending), next as u64 - 1];
                    len += 1;
                }
            });
        }
    }

    /// [`Self::first`], in order.
    #[inline]
    pub fn sorted<T: Number>(&mut self, row: &[T], descending: bool) -> &[[u64; 2]] {
        let first = self.first(row, descending);
        if first.len() > INSERTED_UP_TO {
            first.sort_unstable_by_key(Self::rank);
        }
        first
    }

    #[inline(always)]
    fn rank(&[key, place]: &[u64; 2]) -> u128 {
        u128::from(key) << 64 | u128::from(place)
    }
}

/// NaN on either side passes, and is then ranked by its key.
#[inline(always)]
#[expect(clippy::neg_cmp_op_on_partial_ord)]
fn may_beat<T: Number>(value: T, bar: T, descending: bool) -> bool {
    let (lower, higher) = if descending { (bar, value) } else { (value, bar) };
    !(lower >= higher)
}

/// Keeps the first `K` in registers, and moves each down or not as an element arrives.
#[inline(always)]
fn first_without_branches<T: Copy, const K: usize>(out: &mut [[u64; 2]], row: &[T], key: impl Fn(T) -> u64) {
    let mut best = [[0; 2]; K];
    let mut insert = std::convert::identity(
        #[inline(always)]
        |place: usize, value: T, filled: usize| {
            let (new, old) = ([key(value), place as u64], best);
            for at in 0..K {
                let beats = |at: usize| at >= filled || new[0] < old[at][0];
                for half in 0..2 {
                    best[at][half] = select_unpredictable(beats(at), new[half], old[at][half]);
                    if at > 0 {
                        best[at][half] = select_unpredictable(beats(at - 1), old[at - 1][half], best[at][half]);
                    }
                }
            }
        },
    );
    (0..K).for_each(|place| insert(place, row[place], place));
    row[K..].iter().zip(K..).for_each(|(&value, place)| insert(place, value, K));
    out[..K].copy_from_slice(&best);
}

/// Keeps `best` in order by insertion. Most blocks of a long row hold nothing that beats its last.
#[inline(always)]
fn first_few<T: Number>(best: &mut [[u64; 2]], row: &[T], descending: bool) {
    const BLOCK: usize = 16;
    let last = best.len() - 1;
    let insert = |best: &mut [[u64; 2]], mut at: usize, key: u64, place: usize| {
        while at > 0 && key < best[at - 1][0] {
            best[at] = best[at - 1];
            at -= 1;
        }
        best[at] = [key, place as u64];
    };
    (0..=last).for_each(|place| insert(best, place, key(row[place], descending), place));
    for (block, first) in row[last + 1..].chunks(BLOCK).zip((last + 1..).step_by(BLOCK)) {
        let (bar, mut passing) = (row[best[last][1] as usize], (1u32 << block.len()) - 1);
        if let Ok(block) = <&[T; BLOCK]>::try_from(block) {
            passing = bits_where(block, |value| may_beat(value, bar, descending));
        }
        while passing != 0 {
            let place = first + passing.trailing_zeros() as usize;
            let key = key(row[place], descending);
            if key < best[last][0] {
                insert(best, last, key, place);
            }
            passing &= passing - 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn close_doubles_beside_an_outlier_sort_stably() {
        let mut row: Vec<f64> = (0..500).map(|nth| 1.0 + f64::from(nth * 7 % 31) * f64::EPSILON).collect();
        row.extend([-1e300, f64::NAN, 0.0, -0.0]);
        let mut expected: Vec<u64> = (0..row.len() as u64).collect();
        expected.sort_by_key(|&place| row[place as usize].sort_key());
        let mut places = vec![0; row.len()];
        Sorter::new(row.len()).unwrap().order(&mut places, &row, false).unwrap();
        assert_eq!(places, expected);
        assert_eq!(Selector::new(40, row.len()).unwrap().first(&row, false)[39][1], expected[39]);
    }
}
