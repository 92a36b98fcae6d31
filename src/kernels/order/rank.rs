//! The order of a short row, from a comparison of every pair. That costs less than the wrong guesses of any sort.

use crate::cpu::narrow_arch;

pub const RANKED_UP_TO: usize = 64;
/// Keys that are compared with another at once.
const LANES: usize = 8;

/// Shows `put` the rank of each element, and its key and position. Equal keys keep their order.
#[inline(always)]
pub fn each_rank<T: Copy>(row: &[T], key: impl Fn(T) -> u64, put: impl FnMut(usize, [u64; 2])) {
    match row.len() {
        2 => by_pairs::<T, 2>(row, key, put),
        3 => by_pairs::<T, 3>(row, key, put),
        4 => by_pairs::<T, 4>(row, key, put),
        ..=6 => by_pairs::<T, 6>(row, key, put),
        7..=8 => by_pairs::<T, 8>(row, key, put),
        9..=16 => by_counts::<T, 16>(row, key, put),
        _ => by_counts::<T, RANKED_UP_TO>(row, key, put),
    }
}

/// Unrolls into a few instructions for each pair. The row is padded with keys that come last.
#[inline(always)]
fn by_pairs<T: Copy, const N: usize>(row: &[T], key: impl Fn(T) -> u64, mut put: impl FnMut(usize, [u64; 2])) {
    let (mut keys, mut ranks) = ([u64::MAX; N], std::array::from_fn::<_, N, _>(|place| place));
    keys.iter_mut().zip(row).for_each(|(word, &value)| *word = key(value));
    for earlier in 0..N {
        for later in 0..N {
            let swaps = usize::from(earlier < later && keys[later] < keys[earlier]);
            ranks[earlier] += swaps;
            ranks[later] -= swaps;
        }
    }
    (0..row.len().min(N)).for_each(|place| put(ranks[place], [keys[place], place as u64]));
}

/// Counts the smaller keys in vector registers. Equal keys have equal counts, and take the ranks from there on.
#[inline(always)]
fn by_counts<T: Copy, const N: usize>(row: &[T], key: impl Fn(T) -> u64, mut put: impl FnMut(usize, [u64; 2])) {
    #[inline(always)]
    fn count_smaller(counts: &mut [[u64; LANES]], keys: &[u64], len: usize) {
        for (counts, block) in counts.iter_mut().zip(keys.as_chunks::<LANES>().0).take(len.div_ceil(LANES)) {
            let mut smaller = [0; LANES];
            // Hidden, or the optimiser puts the others in the lanes, and has to add those up for every key.
            for other in keys[..len].iter().map(|other| *std::hint::black_box(other)) {
                for lane in 0..LANES {
                    smaller[lane] += u64::from(other < block[lane]);
                }
            }
            *counts = smaller;
        }
    }
    let (mut keys, mut counts, mut taken) = ([0; N], [0; N], [0u8; N]);
    vectorised!(on narrow_arch(), {
        crate::kernels::lanes::transform(&mut keys, row, &key);
        count_smaller(counts.as_chunks_mut().0, &keys, row.len());
    });
    for (place, (&key, &count)) in keys.iter().zip(&counts).take(row.len()).enumerate() {
        let equal = &mut taken[count as usize];
        put(count as usize + usize::from(*equal), [key, place as u64]);
        *equal += 1;
    }
}
