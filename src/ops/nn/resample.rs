//! Average pooling, upsampling and padding. Along one dimension each is a small sparse matrix, and its gradient is
//! that matrix's transpose, so one kernel serves them all.

use super::pool::{adaptive_span, check_spans};
use super::{Window, check_sizes, joined, split};
use crate::element::Element;
use crate::error::Result;
use crate::exec;
use crate::kernels::Real;
use crate::kernels::lanes::update;
use crate::ops::copy::dense;
use crate::ops::dest::fresh;
use crate::tensor::{Dims, View};
use std::ops::Range;

/// For each output position, the run of input positions that it reads, and the weights of the first and the others.
struct Stencil {
    input: usize,
    rows: Vec<(Range<usize>, [f64; 2])>,
}

impl Stencil {
    fn new(input: usize, output: usize, row: impl Fn(usize) -> (Range<usize>, [f64; 2])) -> Result<Self> {
        ensure!(input > 0 && output > 0, Value, "a size is not positive");
        crate::memory::probe(output.saturating_mul(64))?;
        Ok(Self { input, rows: (0..output).map(row).collect() })
    }

    /// One block of `positions x inner` elements.
    #[inline(always)]
    fn block<T: Real>(&self, out: &mut [T], block: &[T], inner: usize, transposed: bool) {
        out.fill(T::ZERO);
        for (row, (span, weights)) in self.rows.iter().enumerate() {
            for column in span.clone() {
                let weight: T = weights[usize::from(column > span.start)].cast();
                let (to, from) = if transposed { (column, row) } else { (row, column) };
                match inner {
                    1 => out[to] += weight * block[from],
                    _ => update(&mut out[to * inner..][..inner], &block[from * inner..], |total, x| total + weight * x),
                }
            }
        }
    }

    fn apply(&self, x: &View, dim: usize, transposed: bool) -> Result<View> {
        let ((outer, from, inner), to) = (x.around(dim), if transposed { self.input } else { self.rows.len() });
        with_real!(x.dtype(), T => {
            let elements = dense::<T>(x)?;
            fresh(&x.sizes_with(dim, to), |out: &mut [T]| {
                let each_work = (from + to) * (inner + 8);
                let per_task = exec::items_per_task(outer, each_work);
                exec::each(out.chunks_mut(per_task * to * inner).zip(elements.chunks(per_task * from * inner)), outer * each_work, |(out, blocks)| {
                    vectorised!(for (out, block) in out.chunks_mut(to * inner).zip(blocks.chunks(from * inner)) {
                        self.block(out, block, inner, transposed);
                    });
                    Ok(())
                })
            })
        })
    }
}

/// Applies one stencil to each spatial dimension of `x`. With `input`, `x` is a gradient for an input of that size.
fn separable(x: &View, input: Option<&[usize]>, stencil: impl Fn(usize, usize) -> Result<Stencil>) -> Result<View> {
    let (batch, channels, spatial) = split(x)?;
    let sizes = input.unwrap_or(spatial);
    ensure!(
        sizes.len() == spatial.len(),
        Value,
        "size {} needs {} spatial sizes, not {sizes:?}",
        x.shape(),
        spatial.len()
    );
    let stencils = sizes.iter().enumerate().map(|(dim, &size)| stencil(dim, size)).collect::<Result<Vec<_>>>()?;
    let output: Dims = stencils.iter().map(|stencil| stencil.rows.len()).collect();
    if input.is_some() {
        check_sizes("the gradient", x, &joined(batch, channels, &output))?;
    }
    // The last dimension does not vectorise, so it is done when the tensor is at its smallest.
    let mut order: Vec<_> = stencils.iter().enumerate().collect();
    if (output.iter().product::<usize>() > sizes.iter().product()) != input.is_some() {
        order.reverse();
    }
    order.into_iter().try_fold(x.clone(), |x, (dim, stencil)| stencil.apply(&x, 2 + dim, input.is_some()))
}

#[derive(Clone, Copy)]
pub enum Divisor {
    Padded,
    Inside,
    None,
}

pub fn avg_pool(x: &View, input: Option<&[usize]>, window: &Window, ceil: bool, divisor: Divisor) -> Result<View> {
    let output = window.output(input.unwrap_or(split(x)?.2), ceil)?;
    separable(x, input, |dim, size| {
        let axis = window.moving()[dim];
        Stencil::new(size, output[dim], |nth| {
            let padded = nth * axis.stride..(nth * axis.stride + axis.kernel).min(size + 2 * axis.pad);
            let span = padded.start.saturating_sub(axis.pad)..padded.end.saturating_sub(axis.pad).min(size);
            let count = match divisor {
                Divisor::Padded => padded.len(),
                Divisor::Inside => span.len(),
                Divisor::None => 1,
            };
            (span, [1.0 / count as f64; 2])
        })
    })
}

#[derive(Clone, Copy)]
pub enum Interpolation {
    Nearest,
    /// With the corners aligned.
    Linear,
    Average,
}

/// Resizes `x` to `size`, or with `gradient`, takes `x` back to an input of that size.
pub fn resample(x: &View, size: &[usize], mode: Interpolation, gradient: bool) -> Result<View> {
    let spatial = split(x)?.2;
    ensure!(
        size.len() == spatial.len(),
        Value,
        "size {} needs {} spatial sizes, not {size:?}",
        x.shape(),
        spatial.len()
    );
    check_spans(size)?;
    separable(x, gradient.then_some(size), |dim, from| {
        let to = if gradient { spatial[dim] } else { size[dim] };
        Stencil::new(from, to, |nth| {
            let span = adaptive_span(nth, to, from);
            match mode {
                Interpolation::Nearest => (span.start..span.start + 1, [1.0; 2]),
                Interpolation::Average => (span.clone(), [1.0 / span.len() as f64; 2]),
                Interpolation::Linear => {
                    let at = nth as f64 * (from - 1) as f64 / (to - 1).max(1) as f64;
                    let first = (at as usize).min(from - 1);
                    (first..from.min(first + 1 + usize::from(at.fract() > 0.0)), [1.0 - at.fract(), at.fract()])
                }
            }
        })
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Padding {
    Zero,
    Reflect,
    Replicate,
    Circular,
}

impl Padding {
    /// Negative amounts crop.
    fn stencil(self, size: usize, before: i64, after: i64) -> Result<Stencil> {
        let (last, most) = (size as i64 - 1, before.max(after));
        let padded = (last + 1).saturating_add(before).saturating_add(after);
        ensure!(
            padded > 0 && before.min(after) > i64::MIN / 2,
            Value,
            "padding by {before} and {after} leaves nothing of size {size}"
        );
        ensure!(
            self != Self::Reflect || most <= last,
            Value,
            "cannot reflect {most} elements of a dimension of size {size}"
        );
        Stencil::new(size, padded as usize, |nth| {
            let at = nth as i64 - before;
            let source = match self {
                Self::Zero => at,
                Self::Reflect => last - (last - at.abs()).abs(),
                Self::Replicate => at.clamp(0, last),
                Self::Circular => at.rem_euclid(last + 1),
            };
            (if (0..=last).contains(&source) { source as usize..source as usize + 1 } else { 0..0 }, [1.0; 2])
        })
    }

    pub fn along(self, x: &View, dim: usize, before: i64, after: i64) -> Result<View> {
        self.stencil(x.sizes()[dim], before, after)?.apply(x, dim, false)
    }

    /// Pads `x`, or with `gradient`, takes `x` back to the size before padding.
    pub fn spatial(self, x: &View, before: &[i64], after: &[i64], gradient: bool) -> Result<View> {
        let spatial = split(x)?.2;
        ensure!(
            before.len() == spatial.len() && after.len() == spatial.len(),
            Value,
            "size {} needs {} amounts a side",
            x.shape(),
            spatial.len()
        );
        let unpadded =
            |dim: usize| (spatial[dim] as i64).saturating_sub(before[dim]).saturating_sub(after[dim]).max(0) as usize;
        let input: Dims = (0..spatial.len()).map(unpadded).collect();
        separable(x, gradient.then_some(&input), |dim, size| self.stencil(size, before[dim], after[dim]))
    }
}
