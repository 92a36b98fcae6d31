//! Running sums and products, taken in order. Floats accumulate in double. Integers wrap, so they need no wider type.

use crate::cpu::narrow_arch;
use crate::element::Element;
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::lanes::{transform, update};
use crate::memory::Scatter;
use crate::ops::Dest;
use crate::ops::copy::dense;
use crate::parallel;
use crate::tensor::View;

const NARROW: usize = 8;

/// Along rows of `len`. Floats take two at a time, since each step waits several cycles for the one before.
#[inline(always)]
fn along_rows<T: Number, A: Number>(out: &mut [T], elements: &[T], len: usize, start: A, step: impl Fn(A, T) -> A) {
    let advance = |total: &mut A, (out, &value): (&mut T, &T)| {
        *total = step(*total, value);
        *out = total.cast();
    };
    let half = if T::INTEGER { 0 } else { out.len() / len / 2 * len };
    let (upper, lower) = out.split_at_mut(half);
    let (lower, others) = lower.split_at_mut(half);
    let upper = upper.chunks_exact_mut(len).zip(elements.chunks_exact(len));
    let lower = lower.chunks_exact_mut(len).zip(elements[half..].chunks_exact(len));
    for (upper, lower) in upper.zip(lower) {
        let mut totals = (start, start);
        for (upper, lower) in upper.0.iter_mut().zip(upper.1).zip(lower.0.iter_mut().zip(lower.1)) {
            advance(&mut totals.0, upper);
            advance(&mut totals.1, lower);
        }
    }
    for (out, row) in others.chunks_exact_mut(len).zip(elements[2 * half..].chunks_exact(len)) {
        let mut total = start;
        out.iter_mut().zip(row).for_each(|pair| advance(&mut total, pair));
    }
}

/// Down the `N` columns of each block of `len` rows.
#[inline(always)]
fn down_points<T: Number, A: Number, const N: usize>(
    out: &mut [T],
    elements: &[T],
    len: usize,
    start: A,
    step: impl Fn(A, T) -> A,
) {
    let (out, points) = (out.as_chunks_mut::<N>().0, elements.as_chunks::<N>().0);
    for (out, points) in out.chunks_exact_mut(len).zip(points.chunks_exact(len)) {
        let mut totals = [start; N];
        for (out, &point) in out.iter_mut().zip(points) {
            update(&mut totals, &point, &step);
            transform(out, &totals, Element::cast);
        }
    }
}

/// Down the few columns of each block of `len × inner`.
#[inline(always)]
fn down_columns<T: Number, A: Number>(
    out: &mut [T],
    elements: &[T],
    (len, inner): (usize, usize),
    start: A,
    step: impl Fn(A, T) -> A,
) {
    for (out, block) in out.chunks_exact_mut(len * inner).zip(elements.chunks_exact(len * inner)) {
        let (mut totals, mut at) = ([start; NARROW], 0);
        // A whole register keeps the totals out of memory. Its lanes past the row are overwritten by the next rows.
        while let (Some(out), Some(row)) = (out[at..].first_chunk_mut::<NARROW>(), block[at..].first_chunk::<NARROW>())
        {
            let (row, mut cast) = (*row, [T::ZERO; NARROW]);
            for lane in 0..NARROW {
                totals[lane] = step(totals[lane], row[lane]);
                cast[lane] = totals[lane].cast();
            }
            *out = cast;
            at += inner;
        }
        let mut totals = std::hint::black_box(totals);
        for (out, row) in out[at..].chunks_exact_mut(inner).zip(block[at..].chunks_exact(inner)) {
            for (total, (out, &value)) in totals.iter_mut().zip(out.iter_mut().zip(row)) {
                *total = step(*total, value);
                *out = total.cast();
            }
        }
    }
}

fn running<T: Number, A: Number>(
    dest: Dest,
    x: &View,
    dim: usize,
    start: A,
    step: impl Fn(A, T) -> A + Copy + Sync,
) -> Result<View> {
    const STRIP: usize = 1024;
    let ((outer, len, inner), elements) = (x.around(dim), dense::<T>(x)?);
    dest.fill(x.sizes(), &[x], |out: &mut [T]| {
        let work = elements.len() * 6;
        if inner < NARROW {
            let pair = if inner == 1 && outer >= 4 { 2 } else { 1 };
            let per_task = parallel::items_per_task(outer, len * inner * 6).next_multiple_of(pair) * len * inner;
            return parallel::each(out.chunks_mut(per_task).zip(elements.chunks(per_task)), work, |(out, elements)| {
                // A loop of known length is unrolled, which is most of a short row's cost.
                match (len, inner) {
                    (2, 1) => along_rows(out, elements, 2, start, step),
                    (3, 1) => along_rows(out, elements, 3, start, step),
                    (4, 1) => along_rows(out, elements, 4, start, step),
                    (_, 1) => vectorised!(along_rows(out, elements, len, start, step)),
                    (_, 2) => vectorised!(on narrow_arch(), down_points::<T, A, 2>(out, elements, len, start, step)),
                    (_, 3) => vectorised!(on narrow_arch(), down_points::<T, A, 3>(out, elements, len, start, step)),
                    (_, 4) => vectorised!(on narrow_arch(), down_points::<T, A, 4>(out, elements, len, start, step)),
                    _ => vectorised!(down_columns(out, elements, (len, inner), start, step)),
                }
                Ok(())
            });
        }
        let (out, strips) = (Scatter::new(out), inner.div_ceil(STRIP));
        parallel::each(0..outer * strips, work, |task| {
            let (block, left) = (task / strips, task % strips * STRIP);
            let width = STRIP.min(inner - left);
            let mut totals = vec![start; width];
            vectorised!(for at in (0..len).map(|row| (block * len + row) * inner + left) {
                update(&mut totals, &elements[at..at + width], step);
                out.write_converted(at, &totals, Element::cast);
            });
            Ok(())
        })
    })
}

pub fn cumsum(dest: Dest, x: &View, dim: usize) -> Result<View> {
    match x.dtype() {
        dtype if dtype.is_integer() => with_integer!(dtype, T => running(dest, x, dim, T::ZERO, T::plus)),
        dtype => with_real!(dtype, T => running(dest, x, dim, 0.0, |total, value: T| total + value.to_f64())),
    }
}

pub fn cumprod(dest: Dest, x: &View, dim: usize) -> Result<View> {
    match x.dtype() {
        dtype if dtype.is_integer() => with_integer!(dtype, T => running(dest, x, dim, T::ONE, T::times)),
        dtype => with_real!(dtype, T => running(dest, x, dim, 1.0, |total, value: T| total * value.to_f64())),
    }
}
