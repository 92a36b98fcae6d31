//! Element-wise loops whose second operand repeats: an expanded column or row.

use crate::cpu::narrow_arch;
use crate::element::Element;
use crate::kernels::lanes::{combine, transform, update};
use crate::strided::Runs;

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
    let (Some(last), a) = (out.len().checked_sub(BLOCK), &a[..out.len()]) else { return };
    while done < out.len() {
        block(out, a, done.min(last), others(done.min(last)), f);
        done += BLOCK;
    }
}

/// Pairs the elements from position `first` on with the `values`, each of which stands for a `run` of them.
#[inline]
pub fn map_runs<T: Copy>(
    out: &mut [T],
    a: &[T],
    (values, run): (&[T], usize),
    first: usize,
    f: impl Fn(T, T) -> T + Copy,
) {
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
        let (values, mut at, mut len, mut nth) = (&values[first / run..], 0, run - first % run, 0);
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

/// [`map_runs`] in place, as a nimble kernel.
#[inline]
pub fn update_runs<T: Element>(runs: &mut Runs, (values, run): (&[T], usize), f: impl Fn(T, T) -> T + Copy) {
    vectorised!(on narrow_arch(), {
        let (mut nth, mut left) = (runs.first() / run, run - runs.first() % run);
        runs.each(#[inline(always)] |_, mut out: &mut [T], []: [&[T]; 0]| while !out.is_empty() {
            let (value, len) = (values[nth], left.min(out.len()));
            for element in out.split_off_mut(..len).expect("within the slice") {
                *element = f(*element, value);
            }
            (nth, left) = if len == left { (nth + 1, run) } else { (nth, left - len) };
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
                BLOCK..LONG_RUN => in_blocks(
                    out,
                    a,
                    0,
                    #[inline(always)]
                    |first| *row[first..].first_chunk().expect("as long"),
                    f,
                ),
                _ => combine(out, a, row, f),
            }
            (at, column) = (at + len - column, 0);
            (start, left) = if left == 1 { (start + len, times) } else { (start, left - 1) };
        }
    });
}
