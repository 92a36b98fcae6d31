//! The softmaxes and their gradients, along one dimension.
#![allow(unsafe_code)]

use super::check_sizes;
use crate::cpu::arch;
use crate::element::Element;
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::{combine, combine3, map1, map2, transform, update, update2};
use crate::kernels::pointwise::elementary;
use crate::kernels::reduce::fold::{fold2, sum_by};
use crate::kernels::reduce::rows::Rows;
use crate::kernels::vectors::most_lanes;
use crate::memory::{Array, Scatter};
use crate::ops::Dest;
use crate::ops::copy::{converted, dense};
use crate::parallel;
use crate::tensor::View;

/// The work for one element.
const COST: usize = 10;
/// Elements of lanes that lie side by side, and are taken together.
const TILE: usize = 16 << 10;
const NARROWEST_TILE: usize = 64;
const WIDEST_TILE: usize = 512;
/// Adjacent lanes up to this length cost less to transpose than to start on one by one.
const SHORT_LANE_BYTES: usize = 128;

/// Runs `lane(out, a, b, scratch)` along `dim` of two tensors of one size.
fn by_lane<T: Element>(
    dest: Dest,
    a: &View,
    b: &View,
    dim: usize,
    lane: impl Fn(&mut [T], &[T], &[T], &mut [T]) + Sync,
) -> Result<View> {
    let (len, last) = (a.sizes()[dim], a.ndim() - 1);
    let lanes_last = |x: &View| x.with(x.moved(dim, last));
    let first = dense::<T>(&lanes_last(a))?;
    let second = if a.coincides(b) { None } else { Some(dense::<T>(&lanes_last(b))?) };
    let second = second.as_deref().unwrap_or(&first);
    let dest = if dim == last { dest } else { Dest(None) };
    let out = dest.fill(lanes_last(a).sizes(), &[a, b], |out: &mut [T]| {
        let per_task = parallel::items_per_task(first.len() / len, COST * len + 200) * len;
        parallel::each(
            out.chunks_mut(per_task).zip(first.chunks(per_task)).zip(second.chunks(per_task)),
            first.len() * COST,
            |((out, a), b)| {
                let mut scratch = Array::<T>::unfilled(len)?;
                out.chunks_mut(len)
                    .zip(a.chunks(len))
                    .zip(b.chunks(len))
                    .for_each(|((out, a), b)| lane(out, a, b, &mut scratch));
                Ok(())
            },
        )
    })?;
    if dim == last { Ok(out) } else { converted(&out.with(out.moved(last, dim)), T::DTYPE) }
}

/// Whether enough lanes along `dim` lie side by side, or can cheaply be made to, to fill registers. A few long ones are
/// better transposed.
fn suits_tiles<T>(x: &View, dim: usize) -> bool {
    match x.around(dim) {
        (outer, len, 1) => outer >= most_lanes::<f32>() && len * size_of::<T>() <= SHORT_LANE_BYTES,
        (_, len, inner) => inner >= most_lanes::<f32>().max(len / 4),
    }
}

/// Runs `tile(out, copies, width)` on matrices whose `width` columns are lanes along `dim` of tensors of one size.
fn by_tile<T: Element, const N: usize>(
    dest: Dest,
    inputs: [&View; N],
    dim: usize,
    tile: impl Fn(&mut [T], [&mut [T]; N], usize) + Sync,
) -> Result<View> {
    let (outer, len, inner) = inputs[0].around(dim);
    let is_transposed = inner == 1;
    let (outer, inner, apart) = if is_transposed { (1, outer, len) } else { (outer, inner, 1) };
    let elements = inputs.iter().map(|input| dense::<T>(input)).collect::<Result<Vec<_>>>()?;
    let most = (TILE / len).next_multiple_of(NARROWEST_TILE).clamp(NARROWEST_TILE, WIDEST_TILE).min(inner);
    let (across, tiles) = (inner.div_ceil(most), outer * inner.div_ceil(most));
    dest.fill(inputs[0].sizes(), &inputs, |out: &mut [T]| {
        let (out, per_task) = (Scatter::new(out), parallel::items_per_task(tiles, COST * len * most));
        parallel::each((0..tiles).step_by(per_task), COST * inputs[0].count(), |first| {
            let mut scratch = Array::<T>::unfilled((N + 1) * len * most)?;
            for (block, left) in (first..tiles.min(first + per_task)).map(|nth| (nth / across, nth % across * most)) {
                let (corner, width) = (block * len * inner + left * apart, most.min(inner - left));
                let (results, scratch) = scratch.split_at_mut(len * width);
                let mut buffers = scratch.chunks_mut(len * width);
                let copies = std::array::from_fn(|nth| {
                    let copy = buffers.next().expect("one for each input");
                    if is_transposed {
                        Rows::packed(&elements[nth][corner..][..len * width], len).transpose_into(copy);
                    } else {
                        let rows = copy.chunks_mut(width).zip(elements[nth][corner..].chunks(inner));
                        rows.for_each(|(to, from)| to.copy_from_slice(&from[..width]));
                    }
                    copy
                });
                tile(results, copies, width);
                let rows = Rows::packed(results, width);
                let (rows, stride) = if is_transposed { (rows.transpose_into(scratch), len) } else { (rows, inner) };
                // SAFETY: each element is in one tile, and each tile in one task.
                (0..rows.count).for_each(|row| unsafe { out.write(corner + row * stride, rows.get(row)) });
            }
            Ok(())
        })
    })
}

/// The sum of each column, in double. For use inside `vectorised!`.
#[inline(always)]
fn column_sums<T: Real>(rows: &[T], width: usize) -> [f64; WIDEST_TILE] {
    let mut sums = [0.0; WIDEST_TILE];
    for row in rows.chunks(width) {
        update(&mut sums, row, |sum, x| sum + x.cast::<f64>());
    }
    sums
}

fn softmax_of_lane<T: Real>(out: &mut [T], x: &[T], powers: &mut [T], log: bool) {
    let largest = vectorised!(fold2(x, x, T::LOWEST, |largest, x, _| largest.larger(x), T::larger));
    map1(arch(), out, x, move |x| x - largest);
    elementary::exp(powers, out);
    let total = vectorised!(sum_by(powers, powers, |power, _| power.cast::<f64>()));
    let (log_total, share): (T, T) = (if log { total.ln() } else { 0.0 }.cast(), total.recip().cast());
    if log {
        map1(arch(), out, x, move |x| x - largest - log_total)
    } else {
        map1(arch(), out, powers, move |power| power * share)
    }
}

fn softmax_of_columns<T: Real>(out: &mut [T], x: &mut [T], width: usize, log: bool) {
    let by_column = &mut [T::LOWEST; WIDEST_TILE][..width];
    vectorised!({
        for row in x.chunks(width) {
            update(by_column, row, T::larger);
        }
        for row in x.chunks_mut(width) {
            update(row, by_column, |x, largest| x - largest);
        }
    });
    elementary::exp(out, x);
    vectorised!({
        let totals = column_sums(out, width);
        if log {
            transform(by_column, &totals, |total| total.ln().cast());
            for (out, x) in out.chunks_mut(width).zip(x.chunks(width)) {
                combine(out, x, by_column, |x, log_total| x - log_total);
            }
        } else {
            transform(by_column, &totals, |total| total.recip().cast());
            for row in out.chunks_mut(width) {
                update(row, by_column, |power, share| power * share);
            }
        }
    });
}

pub fn softmax(dest: Dest, x: &View, dim: usize, log: bool) -> Result<View> {
    with_real!(x.dtype(), T => match suits_tiles::<T>(x, dim) {
        true => by_tile(dest, [x], dim, |out: &mut [T], [x], width| softmax_of_columns(out, x, width, log)),
        false => by_lane(dest, x, x, dim, |out: &mut [T], x, _, powers| softmax_of_lane(out, x, powers, log)),
    })
}

fn gradient_of_lane<T: Real>(out: &mut [T], y: &[T], gradient: &[T], shares: &mut [T], log: bool) {
    let term = |y: T, gradient: T| if log { gradient } else { y * gradient }.cast::<f64>();
    let total: T = vectorised!(sum_by(y, gradient, term)).cast();
    if log {
        elementary::exp(shares, y);
        map2(arch(), out, shares, gradient, move |share, gradient| gradient - share * total);
    } else {
        map2(arch(), out, y, gradient, move |y, gradient| y * (gradient - total));
    }
}

fn gradient_of_columns<T: Real>(out: &mut [T], y: &[T], gradient: &[T], width: usize, log: bool) {
    let totals = &mut [T::ZERO; WIDEST_TILE][..width];
    if log {
        elementary::exp(out, y);
    } else {
        map2(arch(), out, y, gradient, T::times);
    }
    vectorised!({
        transform(totals, &column_sums(if log { gradient } else { &*out }, width), |total| total.cast());
        for ((out, y), gradient) in out.chunks_mut(width).zip(y.chunks(width)).zip(gradient.chunks(width)) {
            match log {
                true => update2(out, gradient, totals, |share, gradient, total| gradient - share * total),
                false => combine3(out, y, gradient, totals, |y, gradient, total| y * (gradient - total)),
            }
        }
    });
}

/// The input's gradient, from the output `y` and its gradient.
pub fn softmax_gradient(dest: Dest, y: &View, gradient: &View, dim: usize, log: bool) -> Result<View> {
    check_sizes("the gradient", gradient, y.sizes())?;
    with_real!(y.dtype(), T => match suits_tiles::<T>(y, dim) {
        true => by_tile(dest, [y, gradient], dim, |out: &mut [T], [y, gradient], width| gradient_of_columns(out, y, gradient, width, log)),
        false => by_lane(dest, y, gradient, dim, |out: &mut [T], y, gradient, shares| gradient_of_lane(out, y, gradient, shares, log)),
    })
}
