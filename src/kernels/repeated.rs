//! Element-wise loops whose second operand repeats: an expanded column or row.

use super::lanes::{combine, transform, update};
use crate::element::Element;
use crate::exec::Runs;
use crate::exec::simd::narrow_arch;

pub const BLOCK: usize = 8;
/// Values for shorter runs are better spread over a tile first.
pub const SHORTEST_RUN: usize = BLOCK + 1;
/// In place, the last block of a run cannot overlap the others.
pub const SHORTEST_UPDATED_RUN: usize = 4 * BLOCK;
/// From this length on, a plain loop spends little of its time on the last few elements.
pub const LONG_RUN: usize = 256;

/// Pairs the block that starts at `first` with `others`.
#[inline(always)]
fn block<T: Copy>(out: &mut [T], a: &[T], first: usize, others: [T; BLOCK], f: impl Fn(T, T) -> T) {
    let mut block: [T; BLOCK] = *a[first..].first_chunk().expect("as long");
    update(&mut block, &others, f);
    out[first..][..BLOCK].copy_from_slice(&block);
}

/// The blocks from `done` on. The last overlaps the one before it, which costs less than its elements one by one.
#[inline(always)]
fn in_blocks<T: Copy>(
    out: &mut [T],
    a: &[T],
    mut done: usize,
    others: impl Fn(usize) -> [T; BLOCK],
    f: impl Fn(T, T) -> T + Copy,
) {
    while done < out.len() {
        let first = done.min(out.len() - BLOCK);
        block(out, a, first, others(first), f);
        done += BLOCK;
    }
}

/// A place among values that each stand for `run` elements.
struct Cursor<'a, T> {
    values: &'a [T],
    run: usize,
    /// Elements that the first value still stands for.
    left: usize,
}

impl<'a, T: Copy> Cursor<'a, T> {
    #[inline(always)]
    fn new(values: &'a [T], run: usize, first: usize) -> Self {
        Self { values: &values[first / run..], run, left: run - first % run }
    }

    /// The next value, and how many of `most` elements it stands for.
    #[inline(always)]
    fn take(&mut self, most: usize) -> (T, usize) {
        let (value, len) = (self.values[0], self.left.min(most));
        (self.values, self.left) =
            if len == self.left { (&self.values[1..], self.run) } else { (self.values, self.left - len) };
        (value, len)
    }
}

/// Pairs each `run` elements with one of the `values`.
#[inline]
pub fn map_runs<T: Element>(runs: &mut Runs, values: &[T], run: usize, f: impl Fn(T, T) -> T + Copy) {
    #[inline(always)]
    fn one<T: Copy>(out: &mut [T], a: &[T], value: T, f: impl Fn(T, T) -> T + Copy) {
        let done = if out.len() < BLOCK { out.len() } else { out.len() / (8 * BLOCK) * (8 * BLOCK) };
        transform(&mut out[..done], a, |a| f(a, value));
        in_blocks(out, a, done, |_| [value; _], f);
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
                block(out, a, if nth + 1 < BLOCKS { nth * BLOCK } else { run - BLOCK }, [value; _], f);
            }
        }
    }
    vectorised!(on narrow_arch(), {
        let (mut cursor, f) = (Cursor::new(values, run, runs.first()), f);
        runs.each(#[inline(always)] |_, mut out: &mut [T], [mut a]: [&[T]; 1]| while !out.is_empty() {
            let (value, mut len) = cursor.take(out.len());
            one(&mut out[..len], &a[..len], value, f);
            if len < out.len() && (SHORTEST_RUN..=4 * BLOCK).contains(&run) {
                let (out, a, whole) = (&mut out[len..], &a[len..], (a.len() - len) / run);
                match run.div_ceil(BLOCK) {
                    2 => short::<T, 2>(out, a, cursor.values, run, f),
                    3 => short::<T, 3>(out, a, cursor.values, run, f),
                    _ => short::<T, 4>(out, a, cursor.values, run, f),
                }
                (len, cursor.values) = (len + whole * run, &cursor.values[whole..]);
            }
            (out, a) = (&mut out[len..], &a[len..]);
        });
    });
}

/// [`map_runs`] in place.
#[inline]
pub fn update_runs<T: Element>(runs: &mut Runs, values: &[T], run: usize, f: impl Fn(T, T) -> T + Copy) {
    vectorised!(on narrow_arch(), {
        let (mut cursor, f) = (Cursor::new(values, run, runs.first()), f);
        runs.each(#[inline(always)] |_, mut out: &mut [T], []: [&[T]; 0]| while !out.is_empty() {
            let (value, len) = cursor.take(out.len());
            for element in out.split_off_mut(..len).expect("within the slice") {
                *element = f(*element, value);
            }
        });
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
    vectorised!(on narrow_arch(), {
        let (mut start, mut left) = (first / len / times * len, times - first / len % times);
        let (mut at, mut column) = (0, first % len);
        while at < out.len() {
            let row = &rows[start + column..][..(len - column).min(out.len() - at)];
            let (out, a) = (&mut out[at..][..row.len()], &a[at..][..row.len()]);
            match row.len() {
                BLOCK..LONG_RUN => in_blocks(out, a, 0, |first| *row[first..].first_chunk().expect("as long"), f),
                _ => combine(out, a, row, f),
            }
            (at, column) = (at + len - column, 0);
            (start, left) = if left == 1 { (start + len, times) } else { (start, left - 1) };
        }
    });
}
