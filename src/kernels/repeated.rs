//! Element-wise loops whose second operand repeats: a number, an expanded column or an expanded row.

use super::lanes::{combine, update};
use crate::exec::simd::narrow_arch;

const BLOCK: usize = 8;
/// Values for shorter runs are better spread over a tile first.
pub const SHORTEST_RUN: usize = BLOCK + 1;
/// From this length on, a plain loop spends little of its time on the last few elements.
pub const LONG_RUN: usize = 256;

/// A value for each run, the length of the first run, and that of the others.
type Runs<'a, T> = (&'a [T], (usize, usize));

/// Pairs each element with its run's value.
#[inline]
pub fn map_runs<T: Copy>(out: &mut [T], a: &[T], (values, (head, run)): Runs<'_, T>, f: impl Fn(T, T) -> T + Copy) {
    #[inline(always)]
    fn block<T: Copy>(out: &mut [T], a: &[T], first: usize, value: T, f: impl Fn(T, T) -> T) {
        let mut block: [T; BLOCK] = *a[first..].first_chunk().expect("as long");
        for element in &mut block {
            *element = f(*element, value);
        }
        out[first..][..BLOCK].copy_from_slice(&block);
    }
    #[inline(always)]
    fn one<T: Copy>(out: &mut [T], a: &[T], value: T, f: impl Fn(T, T) -> T + Copy) {
        let len = out.len();
        let mut done = if len < BLOCK { len } else { len / (8 * BLOCK) * (8 * BLOCK) };
        for (out, &a) in out[..done].iter_mut().zip(a) {
            *out = f(a, value);
        }
        // The last block overlaps the one before it, which costs less than its elements one by one.
        while done < len {
            block(out, a, done.min(len - BLOCK), value, f);
            done += BLOCK;
        }
    }
    /// Whole runs of `BLOCKS` blocks, the last of which may overlap.
    #[inline(always)]
    fn short<T: Copy, const BLOCKS: usize>(
        out: &mut [T],
        a: &[T],
        values: &[T],
        run: usize,
        f: impl Fn(T, T) -> T + Copy,
    ) {
        assert!(run > (BLOCKS - 1) * BLOCK);
        for ((out, a), &value) in out.chunks_exact_mut(run).zip(a.chunks_exact(run)).zip(values) {
            for nth in 0..BLOCKS {
                block(out, a, if nth + 1 < BLOCKS { nth * BLOCK } else { run - BLOCK }, value, f);
            }
        }
    }
    vectorised!(on narrow_arch(), {
        let (mut at, mut len, mut nth) = (0, head, 0);
        while at < out.len() {
            let end = at + len.min(out.len() - at);
            one(&mut out[at..end], &a[at..end], values[nth], f);
            (at, len, nth) = (end, run, nth + 1);
            if nth == 1 && (SHORTEST_RUN..=4 * BLOCK).contains(&run) {
                let (out, a, values, whole) = (&mut out[at..], &a[at..], &values[1..], (a.len() - at) / run);
                match run.div_ceil(BLOCK) {
                    2 => short::<T, 2>(out, a, values, run, f),
                    3 => short::<T, 3>(out, a, values, run, f),
                    _ => short::<T, 4>(out, a, values, run, f),
                }
                (at, nth) = (at + whole * run, nth + whole);
            }
        }
    });
}

/// [`map_runs`] in place, for long runs.
#[inline]
pub fn update_runs<T: Copy>(mut out: &mut [T], (values, (head, run)): Runs<'_, T>, f: impl Fn(T, T) -> T + Copy) {
    vectorised!(on narrow_arch(), {
        let (mut len, mut nth) = (head, 0);
        while !out.is_empty() {
            let value = values[nth];
            for element in out.split_off_mut(..len.min(out.len())).expect("within the slice") {
                *element = f(*element, value);
            }
            (len, nth) = (run, nth + 1);
        }
    });
}

/// Pairs the elements with those of `rows` from position `first` on, where each row of `len` is taken `times` over.
#[inline]
pub fn map_rows<T: Copy>(
    out: &mut [T],
    a: &[T],
    (rows, len, times): (&[T], usize, usize),
    first: usize,
    f: impl Fn(T, T) -> T + Copy,
) {
    /// The last block overlaps the one before it.
    #[inline(always)]
    fn in_blocks<T: Copy>(out: &mut [T], a: &[T], row: &[T], f: impl Fn(T, T) -> T + Copy) {
        let (last, mut first) = (row.len() - BLOCK, 0);
        while first < row.len() {
            let at = first.min(last);
            let mut block: [T; BLOCK] = *a[at..].first_chunk().expect("as long");
            update(&mut block, &row[at..][..BLOCK], f);
            out[at..][..BLOCK].copy_from_slice(&block);
            first += BLOCK;
        }
    }
    vectorised!(on narrow_arch(), {
        let (mut start, mut left) = (first / len / times * len, times - first / len % times);
        let (mut at, mut column) = (0, first % len);
        while at < out.len() {
            let row = &rows[start + column..][..(len - column).min(out.len() - at)];
            let (out, a) = (&mut out[at..][..row.len()], &a[at..][..row.len()]);
            if (BLOCK..LONG_RUN).contains(&row.len()) { in_blocks(out, a, row, f) } else { combine(out, a, row, f) }
            (at, column) = (at + len - column, 0);
            (start, left) = if left == 1 { (start + len, times) } else { (start, left - 1) };
        }
    });
}
