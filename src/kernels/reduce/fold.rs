//! Reductions of slices. Lanes are combined in a fixed order, so the result is the same on every instruction set.

use crate::element::Element;
use crate::kernels::Number;
use std::hint::black_box;

pub const LANES: usize = 32;
pub const FEW_LANES: usize = 8;

/// Folds pairs of elements in independent lanes, or a short run in order. For use inside `vectorised!`.
/// Integers may be reordered, so the compiler makes better lanes for them by itself.
#[inline(always)]
pub fn fold2<T: Copy, A: Element>(
    xs: &[T],
    ys: &[T],
    start: A,
    step: impl Fn(A, T, T) -> A,
    merge: impl Fn(A, A) -> A,
) -> A {
    let ((x_blocks, x_rest), (y_blocks, y_rest)) = (xs.as_chunks::<LANES>(), ys.as_chunks::<LANES>());
    if A::INTEGER || x_blocks.is_empty() {
        return in_order(xs, ys, start, step);
    }
    let mut lanes = in_lanes(x_blocks, y_blocks, [start; LANES], &step);
    halve(&mut lanes, [16, 8], &merge);
    fold_few(x_rest, y_rest, *lanes.first_chunk().expect("fewer"), step, merge)
}

/// Goes on from the totals of a few lanes.
#[inline(always)]
pub fn fold_few<T: Copy, A: Copy>(
    xs: &[T],
    ys: &[T],
    lanes: [A; FEW_LANES],
    step: impl Fn(A, T, T) -> A,
    merge: impl Fn(A, A) -> A,
) -> A {
    let ((x_blocks, x_rest), (y_blocks, y_rest)) = (xs.as_chunks(), ys.as_chunks());
    let mut lanes = in_lanes(x_blocks, y_blocks, lanes, &step);
    halve(&mut lanes, [4, 2, 1], &merge);
    in_order(x_rest, y_rest, lanes[0], step)
}

/// Closures are borrowed as such: one that is passed as `&F` for `impl Fn` is called through a shim that need not be inlined.
#[inline(always)]
fn in_lanes<T: Copy, A: Copy, const N: usize>(
    xs: &[[T; N]],
    ys: &[[T; N]],
    mut lanes: [A; N],
    step: &impl Fn(A, T, T) -> A,
) -> [A; N] {
    for (x, y) in xs.iter().zip(ys) {
        for lane in 0..N {
            lanes[lane] = step(lanes[lane], x[lane], y[lane]);
        }
    }
    // Hidden from the optimiser, which otherwise narrows the vectors above to suit what follows.
    black_box(lanes)
}

/// Merges the upper half of the lanes into the lower, once for each of `halves`.
#[inline(always)]
fn halve<A: Copy, const N: usize>(lanes: &mut [A], halves: [usize; N], merge: &impl Fn(A, A) -> A) {
    for half in halves {
        for lane in 0..half {
            lanes[lane] = merge(lanes[lane], lanes[lane + half]);
        }
    }
}

#[inline(always)]
fn in_order<T: Copy, A>(xs: &[T], ys: &[T], mut total: A, step: impl Fn(A, T, T) -> A) -> A {
    for (&x, &y) in xs.iter().zip(ys) {
        total = step(total, x, y);
    }
    total
}

#[inline(always)]
pub fn sum_by<T: Copy, A: Number>(xs: &[T], ys: &[T], term: impl Fn(T, T) -> A) -> A {
    fold2(xs, ys, A::ZERO, |total, x, y| total.plus(term(x, y)), A::plus)
}

/// The first position where `wanted` holds, searching a block at a time.
#[inline(always)]
pub fn find<T: Copy>(xs: &[T], wanted: impl Fn(T) -> bool) -> Option<usize> {
    let Some(last) = xs.len().checked_sub(LANES) else { return xs.iter().position(|&x| wanted(x)) };
    let mut skipped = 0;
    for block in xs.as_chunks::<LANES>().0 {
        let mut found = false;
        for &x in block {
            found |= wanted(x);
        }
        if found {
            break;
        }
        skipped += LANES;
    }
    // Hidden, or the optimiser keeps each lane's answer in the loop above.
    let start = black_box(skipped.min(last));
    let bits = bits_where::<T, LANES>(xs[start..].first_chunk().expect("long enough"), wanted);
    (bits != 0).then(|| start + bits.trailing_zeros() as usize)
}

/// A bit for each element, set where `wanted` holds.
#[inline(always)]
pub fn bits_where<T: Copy, const N: usize>(block: &[T; N], wanted: impl Fn(T) -> bool) -> u32 {
    let mut bits = 0;
    for (nth, &x) in block.iter().enumerate() {
        bits |= u32::from(wanted(x)) << nth;
    }
    bits
}

/// What `pick` makes of at least `N` floats, and whether a NaN may be among them. Their sum tells, on ports that picking
/// leaves idle.
#[inline(always)]
pub fn pick_unchecked<T: Number, const N: usize>(xs: &[T], pick: impl Fn(T, T) -> T) -> (T, bool) {
    let last = *xs.last_chunk::<N>().expect("long enough");
    let (mut picks, mut sums) = (last, last);
    for block in xs.as_chunks::<N>().0 {
        for lane in 0..N {
            (picks[lane], sums[lane]) = (pick(picks[lane], block[lane]), sums[lane].plus(block[lane]));
        }
    }
    // Hidden as in `in_lanes`.
    let (mut picks, sums) = (black_box(picks), black_box(sums));
    halve(&mut picks, [N / 2, N / 4, N / 8, N / 16, N / 32], &pick);
    (picks[0], sums.iter().fold(false, |any, sum| any | sum.is_unordered()))
}
