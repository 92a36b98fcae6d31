//! Running sums and products, taken in order. Floats accumulate in double. Integers wrap, so they need no wider type.

use crate::element::Element;
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::lanes::{transform, update};
use crate::ops::Dest;
use crate::ops::copy::dense;
use crate::parallel;
use crate::tensor::View;
use faer::MatMut;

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
                    _ => vectorised!(down_columns(out, elements, (len, inner), start, step)),
                }
                Ok(())
            });
        }
        let mut strips = Vec::new();
        for (block, out) in out.chunks_mut(len * inner).enumerate() {
            let mut rest = MatMut::from_row_major_slice_mut(out, len, inner);
            for left in (0..inner).step_by(STRIP) {
                let strip;
                (strip, rest) = rest.split_at_col_mut(STRIP.min(inner - left));
                strips.push((strip, &elements[block * len * inner + left..]));
            }
        }
        parallel::each(strips.into_iter(), work, |(out, elements)| {
            let mut totals = vec![start; out.ncols()];
            vectorised!(for (out, row) in out.row_iter_mut().zip(elements.chunks(inner)) {
                update(&mut totals, row, step);
                transform(out.try_as_row_major_mut().expect("adjacent").as_slice_mut(), &totals, Element::cast);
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
