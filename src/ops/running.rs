//! Running sums and products, taken in order. Floats accumulate in double, integers in 64 bits.

use super::Dest;
use super::copy::dense;
use crate::element::Element;
use crate::error::Result;
use crate::exec;
use crate::kernels::Number;
use crate::kernels::lanes::{map1, update};
use crate::memory::Scatter;
use crate::tensor::View;

/// One column at a time, in each block of `len × inner`.
#[inline(always)]
fn down_columns<T: Number>(
    out: &mut [T],
    elements: &[T],
    (len, inner): (usize, usize),
    start: T::Wide,
    step: impl Fn(T::Wide, T) -> T::Wide,
) {
    for (out, block) in out.chunks_exact_mut(len * inner).zip(elements.chunks_exact(len * inner)) {
        for column in 0..inner {
            let mut total = start;
            for (out, row) in out.chunks_exact_mut(inner).zip(block.chunks_exact(inner)) {
                total = step(total, row[column]);
                out[column] = total.cast();
            }
        }
    }
}

fn running<T: Number>(
    dest: Dest,
    x: &View,
    dim: usize,
    start: T::Wide,
    step: impl Fn(T::Wide, T) -> T::Wide + Copy + Sync,
) -> Result<View> {
    const STRIP: usize = 1024;
    let ((outer, len, inner), elements) = (x.around(dim), dense::<T>(x)?);
    dest.fill(x.sizes(), &[x], |out: &mut [T]| {
        let work = elements.len() * 6;
        if inner < 8 {
            let per_task = exec::items_per_task(outer, len * inner * 6) * len * inner;
            return exec::each(out.chunks_mut(per_task).zip(elements.chunks(per_task)), work, |(out, elements)| {
                // A loop of known length is unrolled, which is most of a short row's cost.
                match (len, inner) {
                    (2, 1) => down_columns(out, elements, (2, 1), start, step),
                    (3, 1) => down_columns(out, elements, (3, 1), start, step),
                    (4, 1) => down_columns(out, elements, (4, 1), start, step),
                    (_, 1) => down_columns(out, elements, (len, 1), start, step),
                    _ => down_columns(out, elements, (len, inner), start, step),
                }
                Ok(())
            });
        }
        let (out, strips) = (Scatter::new(out), inner.div_ceil(STRIP));
        exec::each(0..outer * strips, work, |task| {
            let (block, left) = (task / strips, task % strips * STRIP);
            let width = STRIP.min(inner - left);
            let (mut totals, mut narrowed) = (vec![start; width], vec![T::ZERO; width]);
            for at in (0..len).map(|row| (block * len + row) * inner + left) {
                vectorised!(update(&mut totals, &elements[at..at + width], step));
                map1(&mut narrowed, &totals, Element::cast);
                out.write(at, &narrowed);
            }
            Ok(())
        })
    })
}

pub fn cumsum(dest: Dest, x: &View, dim: usize) -> Result<View> {
    with_number!(x.dtype(), T => running(dest, x, dim, Number::ZERO, |total, value: T| total.plus(value.cast())))
}

pub fn cumprod(dest: Dest, x: &View, dim: usize) -> Result<View> {
    with_number!(x.dtype(), T => running(dest, x, dim, Number::ONE, |total, value: T| total.times(value.cast())))
}
