//! Max pooling and its inverse. Indices are flat within a plane.

use super::{Window, in_three, joined, split};
use crate::error::{Result, position};
use crate::exec::{self, simd::narrow_arch};
use crate::kernels::reducer::Extreme;
use crate::kernels::{Number, Real};
use crate::memory::Array;
use crate::ops::copy::dense;
use crate::ops::dest::fresh;
use crate::tensor::{View, element_count};
use std::hint::select_unpredictable;
use std::ops::Range;

/// Lets `pool` turn each plane of `x` into values and indices of spatial size `output`.
fn by_plane<T: Real>(
    x: &View,
    output: &[usize],
    pool: impl Fn(&[T], &mut [T], &mut [i64]) -> Result<()> + Sync,
) -> Result<[View; 2]> {
    let (batch, channels, _) = split(x)?;
    let (sizes, elements) = (joined(batch, channels, output), dense::<T>(x)?);
    let (count, planes) = (element_count(&sizes)?, batch * channels);
    ensure!(count > 0, Value, "an output size is 0");
    let (mut values, mut indices) = (Array::<T>::unfilled(count)?, Array::<i64>::unfilled(count)?);
    let (from, to) = (elements.len() / planes, count / planes);
    let per_task = exec::items_per_task(planes, from * 16);
    let tasks =
        elements.chunks(per_task * from).zip(values.chunks_mut(per_task * to)).zip(indices.chunks_mut(per_task * to));
    exec::each(tasks, elements.len() * 16, |((elements, values), indices)| pool(elements, values, indices))?;
    Ok([View::of_array(values, &sizes)?, View::of_array(indices, &sizes)?])
}

/// The positions that each window covers along one dimension, a step apart.
type Spans = Vec<(Range<usize>, usize)>;

/// The largest of each column among the `rows` of a plane, and the first row that has it. The last `N` columns overlap
/// the others.
#[inline(always)]
fn down_columns<T: Real, const N: usize>(best: &mut [T], best_rows: &mut [u32], plane: &[T], rows: &[u32]) {
    let width = best.len();
    for left in (0..width.div_ceil(N)).map(|nth| (nth * N).min(width - N)) {
        let block = |row: u32| *plane[row as usize * width + left..].first_chunk::<N>().expect("in the plane");
        let (mut values, mut places) = (block(rows[0]), [rows[0]; N]);
        for &row in &rows[1..] {
            let xs = block(row);
            for lane in 0..N {
                let beats = Extreme::<true>::beats(xs[lane], values[lane]);
                values[lane] = select_unpredictable(beats, xs[lane], values[lane]);
                places[lane] = select_unpredictable(beats, row, places[lane]);
            }
        }
        best[left..][..N].copy_from_slice(&values);
        best_rows[left..][..N].copy_from_slice(&places);
    }
}

/// The first largest element of each window.
fn largest_in_spans<T: Real>(x: &View, spans: &[Spans; 3], output: &[usize]) -> Result<[View; 2]> {
    let [depth, height, width] = in_three(split(x)?.2);
    ensure!(spans.iter().flatten().all(|(span, _)| !span.is_empty()), Value, "a window lies wholly in the padding");
    ensure!(depth * height <= u32::MAX as usize, Value, "a plane of size {} is too large to pool", x.shape());
    let [slices, rows, columns] = spans;
    let most_taps = |spans: &Spans| spans.iter().map(|(span, step)| span.len().div_ceil(*step)).max().unwrap_or(0);
    by_plane(x, output, |planes: &[T], values, indices| {
        let (mut best, mut best_rows) = (Array::<T>::unfilled(width)?, Array::<u32>::unfilled(width)?);
        let (best, best_rows) = (&mut *best, &mut *best_rows);
        let mut out = values.chunks_mut(columns.len()).zip(indices.chunks_mut(columns.len()));
        let mut covered = Array::<u32>::unfilled(most_taps(slices) * most_taps(rows))?;
        vectorised!(on narrow_arch(), for plane in planes.chunks(depth * height * width) {
            for (slices, slice_step) in slices {
                for ((rows, row_step), (values, indices)) in rows.iter().zip(&mut out) {
                    // First down the window's rows, all columns at once; then across, where ties go to the earlier row.
                    let (mut count, mut slice) = (0, slices.start);
                    while slice < slices.end {
                        let mut row = rows.start;
                        while row < rows.end {
                            (covered[count], count, row) = ((slice * height + row) as u32, count + 1, row + row_step);
                        }
                        slice += slice_step;
                    }
                    match width {
                        8.. => down_columns::<T, 8>(best, best_rows, plane, &covered[..count]),
                        _ => down_columns::<T, 1>(best, best_rows, plane, &covered[..count]),
                    }
                    for (((columns, step), value), index) in columns.iter().zip(values).zip(indices) {
                        let (mut at, mut column) = (columns.start, columns.start + step);
                        while column < columns.end {
                            let earlier_tie = (best[column] == best[at]) & (best_rows[column] < best_rows[at]);
                            at = select_unpredictable(
                                Extreme::<true>::beats(best[column], best[at]) | earlier_tie,
                                column,
                                at,
                            );
                            column += step;
                        }
                        (*value, *index) = (best[at], (best_rows[at] as usize * width + at) as i64);
                    }
                }
            }
        });
        Ok(())
    })
}

pub(super) fn check_spans(output: &[usize]) -> Result<()> {
    ensure!(
        output.iter().all(|size| (1..=super::LARGEST_SETTING).contains(size)),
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
        let taps = super::Axis { stride: axis.dilation, ..axis };
        let span = |nth| {
            let (inside, first) = taps.inside(nth * axis.stride, size, axis.kernel);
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
    super::check_sizes("the indices", indices, values.sizes())?;
    let (from, to, indices) = (pooled.iter().product::<usize>(), element_count(size)?, dense::<i64>(indices)?);
    ensure!(to > 0, Value, "an output size is 0");
    with_real!(values.dtype(), T => {
        let values = dense::<T>(values)?;
        fresh(&joined(batch, channels, size), |out: &mut [T]| {
            let (per_task, work) = (exec::items_per_task(batch * channels, to + 8 * from), out.len() + 8 * values.len());
            exec::each(out.chunks_mut(per_task * to).enumerate(), work, |(task, out)| {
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
