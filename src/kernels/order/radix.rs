//! Radix sorting of distinct words. A long run is split by its top digit, so that the other passes stay in one core's cache.
#![allow(unsafe_code)]

use crate::cpu::tuning::{LONGEST_SORTED_PART, RADIX_FROM, SHARED_SORT};
use crate::error::Result;
use crate::memory::{Array, Scatter};
use crate::parallel;
use std::ops::Range;

/// The most bits in a digit.
const WIDEST: u32 = 11;

/// A long run is shared between the cores, in parts of this length: one for each, unless that would last too long.
#[inline]
pub(super) fn part_len(len: usize) -> usize {
    if len < SHARED_SORT { len } else { len.div_ceil(parallel::cores_in_use()).min(LONGEST_SORTED_PART) }
}

/// Sorts words that agree above `bits`, and are already in order of what is below. `scratch` is as long.
pub(super) fn sort(words: &mut [u64], scratch: &mut [u64], bits: Range<u32>) -> Result<()> {
    sort_into(words, scratch, bits, false)
}

/// The result is left in `to` if it `moves`, and otherwise in `from`.
fn sort_into<'a>(mut from: &'a mut [u64], mut to: &'a mut [u64], bits: Range<u32>, mut moves: bool) -> Result<()> {
    let (len, count) = (from.len(), bits.len() as u32);
    if count > 0 && len >= SHARED_SORT {
        return by_buckets(from, to, bits, moves);
    } else if count > 0 && len < RADIX_FROM {
        from.sort_unstable();
    } else if count > 0 {
        let passes = count.div_ceil(if len < 1 << WIDEST { 9 } else { WIDEST });
        let width = count.div_ceil(passes);
        let mut starts = Array::unfilled(1 << width)?;
        for shift in bits.step_by(width as usize) {
            distribute(from, to, shift, width, &mut starts)?;
            (from, to, moves) = (to, from, !moves);
        }
    }
    if !moves {
        return Ok(());
    }
    parallel::each(to.chunks_mut(SHARED_SORT).zip(from.chunks(SHARED_SORT)), 2 * len, |(to, from)| {
        to.copy_from_slice(from);
        Ok(())
    })
}

fn by_buckets(mut from: &mut [u64], mut to: &mut [u64], bits: Range<u32>, moves: bool) -> Result<()> {
    let (len, width) = (from.len(), WIDEST.min(bits.len() as u32));
    let (rest, parts) = (bits.start..bits.end - width, len.div_ceil(part_len(len)));
    let mut ends = Array::unfilled(parts << width)?;
    distribute(from, to, rest.end, width, &mut ends)?;
    let buckets = ends[(parts - 1) << width..].iter().filter_map(|&end| {
        let size = end - (len - to.len());
        Some((to.split_off_mut(..size)?, from.split_off_mut(..size)?)).filter(|_| size > 0)
    });
    // A long bucket is itself shared out.
    let (long, short): (Vec<_>, Vec<_>) = buckets.partition(|(bucket, _)| bucket.len() >= SHARED_SORT);
    let finish = |(bucket, scratch)| sort_into(bucket, scratch, rest.clone(), !moves);
    parallel::each(short.into_iter(), 16 * len, finish)?;
    long.into_iter().try_for_each(finish)
}

/// Moves the words in order of one digit. `table` has a place for each digit of each part, and is left with their ends.
fn distribute(from: &[u64], to: &mut [u64], shift: u32, width: u32, table: &mut [usize]) -> Result<()> {
    let (digits, parts) = (1 << width, table.len() >> width);
    let (part, work) = (from.len().div_ceil(parts), 8 * from.len());
    let digit = move |word: u64| (word >> shift) as usize & (digits - 1);
    parallel::each(from.chunks(part).zip(table.chunks_mut(digits)), work, |(words, counts)| {
        counts.fill(0);
        words.iter().for_each(|&word| counts[digit(word)] += 1);
        Ok(())
    })?;
    let mut total = 0;
    if parts == 1 {
        table.iter_mut().for_each(|start| total += std::mem::replace(start, total));
    } else {
        for at in (0..digits).flat_map(|digit| (digit..parts * digits).step_by(digits)) {
            total += std::mem::replace(&mut table[at], total);
        }
    }
    let sorted = Scatter::new(to);
    parallel::each(from.chunks(part).zip(table.chunks_mut(digits)), work, |(words, starts)| {
        let (sorted, digit) = (sorted.clone(), digit);
        for &word in words {
            let start = &mut starts[digit(word)];
            let at = std::mem::replace(start, *start + 1);
            // SAFETY: the counts give each digit of each part its own range, and `from` has not changed since.
            unsafe { sorted.write(at, &[word]) };
        }
        Ok(())
    })
}
