//! Max pooling and its inverse. Indices are flat within a plane.

use super::maxima::{Span, Windows};
use crate::error::{Result, position};
use crate::kernels::{Number, Real};
use crate::memory::Array;
use crate::ops::copy::dense;
use crate::ops::dest::fresh;
use crate::ops::nn::{Window, in_three, joined, split};
use crate::parallel;
use crate::tensor::{View, element_count};
use std::ops::Range;

/// The work for one element of the input.
const COST: usize = 8;

/// The first largest element of each window, and its index.
fn largest_in_spans<T: Real>(x: &View, spans: &[Vec<Span>; 3], output: &[usize]) -> Result<[View; 2]> {
    let (batch, channels, input) = split(x)?;
    let [depth, height, _] = in_three(input);
    ensure!(spans.iter().flatten().all(|(span, _)| !span.is_empty()), Value, "a window lies wholly in the padding");
    ensure!(depth * height <= u32::MAX as usize, Value, "a plane of size {} is too large to pool", x.shape());
    let (sizes, elements) = (joined(batch, channels, output), dense::<T>(x)?);
    let (count, planes) = (element_count(&sizes)?, batch * channels);
    ensure!(count > 0, Value, "an output size is 0");
    let (mut values, mut indices) = (Array::<T>::unfilled(count)?, Array::<i64>::unfilled(count)?);
    let (from, to, windows) = (elements.len() / planes, count / planes, Windows::new(spans, in_three(input)));
    let per_task = parallel::items_per_task(planes, from * COST);
    let tasks =
        elements.chunks(per_task * from).zip(values.chunks_mut(per_task * to)).zip(indices.chunks_mut(per_task * to));
    parallel::each(tasks, elements.len() * COST, |((elements, values), indices)| {
        windows.find(elements, values, indices)
    })?;
    Ok([View::of_array(values, &sizes)?, View::of_array(indices, &sizes)?])
}

pub(super) fn check_spans(output: &[usize]) -> Result<()> {
    ensure!(
        output.iter().all(|size| (1..=crate::ops::nn::LARGEST_SETTING).contains(size)),
        Value,
        "output size {output:?} is out of range"
    );
    crate::memory::probe(64 * output.iter().sum::<usize>())
}

pub fn max_pool(x: &View, window: &Window, ceil: bool) -> Result<[View; 2]> {
    let input = split(x)?.2;
    let output = window.output(input, ceil)?;
    check_spans(&output)?;
    let spans = std::array::from_fn(|dim| {
        let (axis, size) = (window.axes[dim], in_three(input)[dim]);
        let dilated = crate::ops::nn::Axis { stride: axis.dilation, ..axis };
        let span = |nth| {
            let (inside, first) = dilated.inside(nth * axis.stride, size, axis.kernel);
            (first..first + inside.len() * axis.dilation, axis.dilation)
        };
        (0..in_three(&output)[dim]).map(span).collect()
    });
    with_real!(x.dtype(), T => largest_in_spans::<T>(x, &spans, &output))
}

/// The `nth` of `count` windows that share out `size` positions.
pub(super) fn adaptive_span(nth: usize, count: usize, size: usize) -> Range<usize> {
    let scaled = |nth: usize| nth as u128 * size as u128;
    (scaled(nth) / count as u128) as usize..scaled(nth + 1).div_ceil(count as u128) as usize
}

pub fn adaptive_max_pool(x: &View, output: &[usize]) -> Result<[View; 2]> {
    let input = split(x)?.2;
    ensure!(
        output.len() == input.len(),
        Value,
        "size {} needs {} output sizes, not {output:?}",
        x.shape(),
        input.len()
    );
    check_spans(output)?;
    let (sizes, counts) = (in_three(input), in_three(output));
    let spans = std::array::from_fn(|dim| {
        (0..counts[dim]).map(|nth| (adaptive_span(nth, counts[dim], sizes[dim]), 1)).collect()
    });
    with_real!(x.dtype(), T => largest_in_spans::<T>(x, &spans, output))
}

/// Adds each value at its index into a zero plane of spatial size `size`.
pub fn unpool(values: &View, indices: &View, size: &[usize]) -> Result<View> {
    let (batch, channels, pooled) = split(values)?;
    crate::ops::nn::check_sizes("the indices", indices, values.sizes())?;
    let (from, to, indices) = (pooled.iter().product::<usize>(), element_count(size)?, dense::<i64>(indices)?);
    ensure!(to > 0, Value, "an output size is 0");
    with_real!(values.dtype(), T => {
        let values = dense::<T>(values)?;
        fresh(&joined(batch, channels, size), |out: &mut [T]| {
            let (per_task, work) = (parallel::items_per_task(batch * channels, to + 8 * from), out.len() + 8 * values.len());
            parallel::each(out.chunks_mut(per_task * to).enumerate(), work, |(task, out)| {
                out.fill(T::ZERO);
                for (out, at) in out.chunks_mut(to).zip((task * per_task..).map(|plane| plane * from)) {
                    for (&value, &index) in values[at..at + from].iter().zip(&indices[at..]) {
                        out[position("index", index, to)?] += value;
                    }
                }
                Ok(())
            })
        })
    })
}
