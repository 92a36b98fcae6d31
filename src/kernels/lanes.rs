//! The element-wise loops that every kernel's arithmetic is inlined into. Those that take no level serve only
//! arithmetic that is bound by memory.

use crate::exec::simd::narrow_arch;
use pulp::Arch;

#[inline(always)]
pub fn map1<A: Copy, U>(arch: Arch, out: &mut [U], a: &[A], f: impl Fn(A) -> U + Copy) {
    #[inline(always)]
    fn run<A: Copy, U>(out: &mut [U], a: &[A], f: impl Fn(A) -> U) {
        for (out, &a) in out.iter_mut().zip(a) {
            *out = f(a);
        }
    }
    vectorised!(on arch, run(out, a, f));
}

#[inline(always)]
pub fn map2<A: Copy, B: Copy, U>(arch: Arch, out: &mut [U], a: &[A], b: &[B], f: impl Fn(A, B) -> U + Copy) {
    #[inline(always)]
    fn run<A: Copy, B: Copy, U>(out: &mut [U], a: &[A], b: &[B], f: impl Fn(A, B) -> U) {
        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
            *out = f(a, b);
        }
    }
    vectorised!(on arch, run(out, a, b, f));
}

#[inline]
pub fn map3<T: Copy>(out: &mut [T], a: &[T], b: &[T], c: &[T], f: impl Fn(T, T, T) -> T + Copy) {
    #[inline(always)]
    fn run<T: Copy>(out: &mut [T], a: &[T], b: &[T], c: &[T], f: impl Fn(T, T, T) -> T) {
        for (((out, &a), &b), &c) in out.iter_mut().zip(a).zip(b).zip(c) {
            *out = f(a, b, c);
        }
    }
    vectorised!(on narrow_arch(), run(out, a, b, c, f));
}

const BLOCK: usize = 8;
/// Values for shorter runs are better spread over a tile first.
pub const SHORTEST_RUN: usize = BLOCK + 1;

/// Pairs the first `head` elements with the first value, and each `run` after them with the next.
#[inline]
pub fn map_runs<T: Copy>(
    out: &mut [T],
    a: &[T],
    values: &[T],
    (head, run): (usize, usize),
    f: impl Fn(T, T) -> T + Copy,
) {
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

/// `total[i] = f(total[i], a[i])`, for use inside a loop that is already `vectorised!`.
#[inline(always)]
pub fn update<A: Copy, U: Copy>(total: &mut [U], a: &[A], f: impl Fn(U, A) -> U) {
    for (total, &a) in total.iter_mut().zip(a) {
        *total = f(*total, a);
    }
}

/// [`update`] as a loop of its own.
#[inline]
pub fn update1<T: Copy>(out: &mut [T], a: &[T], f: impl Fn(T, T) -> T + Copy) {
    vectorised!(on narrow_arch(), update(out, a, f));
}

#[inline]
pub fn update2<T: Copy>(out: &mut [T], a: &[T], b: &[T], f: impl Fn(T, T, T) -> T + Copy) {
    #[inline(always)]
    fn run<T: Copy>(out: &mut [T], a: &[T], b: &[T], f: impl Fn(T, T, T) -> T) {
        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
            *out = f(*out, a, b);
        }
    }
    vectorised!(on narrow_arch(), run(out, a, b, f));
}
