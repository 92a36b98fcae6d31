//! Masks of 0 and 1, written and read many flags at a time.

use crate::cpu::{arch_for, narrow_arch};
use crate::element::Element;
use crate::kernels::lanes::combine;

const GROUP: usize = u64::BITS as usize;
const LOW_BITS: u64 = 0x0101_0101_0101_0101;

/// Sets the flag of each pair that passes `test`, and clears the others.
#[inline(always)]
pub fn mark<T: Copy>(flags: &mut [u8], xs: &[T], ys: &[T], test: impl Fn(T, T) -> bool + Copy) {
    /// Flags that are narrowed together take fewer shuffles than those of a plain loop.
    const BLOCK: usize = 32;
    #[inline(always)]
    fn block<T: Copy>(xs: &[T], ys: &[T], flag: impl Fn(T, T) -> u8) -> [u8; BLOCK] {
        let (mut flags, xs, ys) = ([0; BLOCK], &xs[..BLOCK], &ys[..BLOCK]);
        for lane in 0..BLOCK {
            flags[lane] = flag(xs[lane], ys[lane]);
        }
        flags
    }
    #[inline(always)]
    fn run<T: Copy>(flags: &mut [u8], xs: &[T], ys: &[T], flag: impl Fn(T, T) -> u8 + Copy) {
        let Some(last) = flags.len().checked_sub(BLOCK) else { return combine(flags, xs, ys, flag) };
        let blocks = xs.as_chunks::<BLOCK>().0.iter().zip(ys.as_chunks::<BLOCK>().0);
        for (flags, (xs, ys)) in flags.as_chunks_mut::<BLOCK>().0.iter_mut().zip(blocks) {
            *flags = block(xs, ys, flag);
        }
        flags[last..].copy_from_slice(&block(&xs[last..], &ys[last..], flag));
    }
    vectorised!(on arch_for(flags.len()), run(flags, xs, ys, move |x, y| test(x, y).into()));
}

/// How many flags are set, and whether any is neither 0 nor 1.
#[inline]
pub fn count(flags: &[u8]) -> (usize, bool) {
    #[inline(always)]
    fn run(flags: &[u8]) -> (usize, bool) {
        let (words, rest) = flags.as_chunks();
        let (mut count, mut seen) =
            rest.iter().fold((0, 0), |(count, seen), &flag| (count + usize::from(flag), seen | u64::from(flag)));
        // Each byte of the total counts its own column, so it holds 255 words.
        for words in words.chunks(255) {
            let words = words.iter().map(|&word| u64::from_le_bytes(word));
            let (total, any) = words.fold((0u64, 0), |(total, any), word| (total.wrapping_add(word), any | word));
            count += total.to_le_bytes().into_iter().map(usize::from).sum::<usize>();
            seen |= any;
        }
        (count, seen & !LOW_BITS != 0)
    }
    if flags.len() < GROUP { run(flags) } else { vectorised!(on narrow_arch(), run(flags)) }
}

/// Up to 64 flags as the bits of a word. The product moves the low bit of each of eight bytes into the top byte.
#[inline(always)]
fn packed(flags: &[u8]) -> u64 {
    let (words, rest) = flags.as_chunks();
    let last = rest.iter().rev().fold(0, |bits, &flag| bits << 1 | u64::from(flag & 1));
    let eight = |word| (u64::from_le_bytes(word) & LOW_BITS).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    words.iter().rev().fold(last, |bits, &word| bits << 8 | eight(word))
}

/// Shows `found` where each group of flags starts, and its bits.
#[inline(always)]
fn each_group(flags: &[u8], mut found: impl FnMut(usize, u64)) {
    let (groups, rest) = flags.as_chunks::<GROUP>();
    for nth in 0..=groups.len() {
        found(nth * GROUP, groups.get(nth).map_or_else(|| packed(rest), |group| packed(group)));
    }
}

/// Clears the lowest set bit, and returns its position.
#[inline(always)]
fn take_lowest(bits: &mut u64) -> usize {
    let lowest = bits.trailing_zeros() as usize;
    *bits &= bits.wrapping_sub(1);
    lowest
}

/// Shows `found` the position of each set flag, in order. One branch in 64 flags is unpredictable, and a clear flag
/// costs almost nothing.
#[inline(always)]
pub fn visit(flags: &[u8], mut found: impl FnMut(usize)) {
    each_group(flags, |first, mut bits| {
        while bits != 0 {
            found(first + take_lowest(&mut bits));
        }
    });
}

/// Starts `out` with `value` of the position of each set flag, and returns the rest of it. `run` fills the elements of a
/// whole group from its first position on.
#[inline]
pub fn compact<'a, T: Element>(
    mut out: &'a mut [T],
    flags: &[u8],
    value: impl Fn(usize) -> T + Copy,
    run: impl Fn(&mut [T; GROUP], usize) + Copy,
) -> &'a mut [T] {
    vectorised!(on narrow_arch(), {
        let (mut out, value) = (std::mem::take(&mut out), value);
        each_group(
            flags,
            #[inline(always)]
            |first, mut bits| {
                let slots = out.split_off_mut(..bits.count_ones() as usize).unwrap_or_default();
                match slots.first_chunk_mut() {
                    Some(all) => run(all, first),
                    None => slots.iter_mut().for_each(|slot| *slot = value(first + take_lowest(&mut bits))),
                }
            },
        );
        out
    })
}

/// [`compact`] with `first` plus each position.
pub fn positions<'a>(out: &'a mut [i64], flags: &[u8], first: usize) -> &'a mut [i64] {
    let position = move |at| (first + at) as i64;
    compact(out, flags, position, move |all, at| *all = std::array::from_fn(|nth| position(at + nth)))
}
