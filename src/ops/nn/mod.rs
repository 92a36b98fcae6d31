//! The kernels behind `nn`'s layers. Inputs are `batch x channels x` one to three spatial dimensions.

pub mod activation;
pub mod channel;
pub mod conv;
pub mod linear;
pub mod lookup;
pub mod loss;
pub mod normalization;
pub mod planes;
pub mod recurrent;
pub mod softmax;
pub mod solvers;

use crate::element::Scalar;
use crate::error::Result;
use crate::ops::Dest;
use crate::ops::copy::copy;
use crate::ops::pointwise::arithmetic::add_scaled;
use crate::tensor::{Dims, Shape, View};
use std::ops::Range;

/// Keeps every sum and product of a window's numbers far from overflow.
const LARGEST_SETTING: usize = 1 << 24;

/// How a window moves along one dimension.
#[derive(Clone, Copy)]
pub struct Axis {
    kernel: usize,
    stride: usize,
    pad: usize,
    dilation: usize,
}

impl Axis {
    const STILL: Self = Self { kernel: 1, stride: 1, pad: 0, dilation: 1 };

    /// The whole strides that the window reaches beyond its first entry.
    fn overhang(self) -> usize {
        (self.kernel - 1) * self.dilation / self.stride
    }

    /// The number of windows. With `ceil` a partial one counts. If any axis `is_padded`, it must start inside the input.
    fn positions(self, size: usize, ceil: bool, is_padded: bool) -> Option<usize> {
        let room = size + 2 * self.pad + if ceil { self.stride - 1 } else { 0 };
        let last = room.checked_sub((self.kernel - 1) * self.dilation + 1)? / self.stride;
        Some(last + usize::from(!ceil || !is_padded || last * self.stride < size + self.pad))
    }

    /// Among `count` steps of the stride from `shift` in the padded input, those that land inside the real one, and
    /// where the first of them lands.
    #[inline]
    fn inside(self, shift: usize, size: usize, count: usize) -> (Range<usize>, usize) {
        let first = self.pad.saturating_sub(shift).div_ceil(self.stride).min(count);
        let end = (size + self.pad).saturating_sub(shift).div_ceil(self.stride).clamp(first, count);
        (first..end, (first * self.stride + shift).saturating_sub(self.pad))
    }
}

/// Always three axes: missing ones come first and stand still.
pub struct Window {
    axes: [Axis; 3],
    spatial: usize,
}

impl Window {
    pub fn new(kernel: &[usize], stride: &[usize], pad: &[usize], dilation: &[usize]) -> Result<Self> {
        let spatial = kernel.len();
        let complete = (1..=3).contains(&spatial) && [stride, pad, dilation].iter().all(|list| list.len() == spatial);
        ensure!(complete, Value, "kernel, stride, padding and dilation need one number each for 1 to 3 dimensions");
        let positive = [kernel, stride, dilation].concat().iter().all(|value| (1..=LARGEST_SETTING).contains(value));
        ensure!(
            positive && pad.iter().all(|&pad| pad <= LARGEST_SETTING),
            Value,
            "kernel {kernel:?}, stride {stride:?}, padding {pad:?} or dilation {dilation:?} is out of range"
        );
        let mut axes = [Axis::STILL; 3];
        for (nth, axis) in axes[3 - spatial..].iter_mut().enumerate() {
            *axis = Axis { kernel: kernel[nth], stride: stride[nth], pad: pad[nth], dilation: dilation[nth] };
        }
        Ok(Self { axes, spatial })
    }

    fn moving(&self) -> &[Axis] {
        &self.axes[3 - self.spatial..]
    }

    fn kernel(&self) -> Dims {
        self.moving().iter().map(|axis| axis.kernel).collect()
    }

    /// The spatial sizes of the smallest input that gives the batch `output`, plus `adjustment`.
    pub fn input(&self, output: &View, adjustment: &[usize]) -> Result<Dims> {
        let sizes = split(output)?.2;
        let fits = sizes.len() == self.spatial && adjustment.len() == self.spatial;
        ensure!(fits, Value, "it needs {} spatial dimensions, not size {}", self.spatial, output.shape());
        let size = |((axis, &count), &extra): ((&Axis, &usize), &usize)| {
            ensure!(
                extra < axis.stride,
                Value,
                "each adjustment must be below its stride, but they are {adjustment:?}"
            );
            let padded =
                (count - 1).saturating_mul(axis.stride).saturating_add((axis.kernel - 1) * axis.dilation + 1 + extra);
            ensure!(padded > 2 * axis.pad, Value, "an input of size {} is too small for its padding", output.shape());
            Ok(padded - 2 * axis.pad)
        };
        self.moving().iter().zip(sizes).zip(adjustment).map(size).collect()
    }

    /// The output's spatial sizes.
    fn output(&self, input: &[usize], ceil: bool) -> Result<Dims> {
        ensure!(
            input.len() == self.spatial,
            Value,
            "it needs {} spatial dimensions, not {}",
            self.spatial,
            input.len()
        );
        ensure!(crate::tensor::element_count(input)? > 0, Value, "a spatial size is 0");
        let is_padded = self.axes.iter().any(|axis| axis.pad > 0);
        let sizes: Option<Dims> =
            self.moving().iter().zip(input).map(|(axis, &size)| axis.positions(size, ceil, is_padded)).collect();
        let Some(sizes) = sizes else {
            fail!(
                Value,
                "an input of size {} is too small for a kernel of size {}",
                Shape(input),
                Shape(&self.kernel())
            )
        };
        Ok(sizes)
    }
}

/// Batch size, channels and spatial sizes.
fn split(x: &View) -> Result<(usize, usize, &[usize])> {
    match x.sizes() {
        [batch, channels, spatial @ ..] if (1..=3).contains(&spatial.len()) => Ok((*batch, *channels, spatial)),
        _ => fail!(Value, "it needs batch x channels x 1 to 3 spatial dimensions, not size {}", x.shape()),
    }
}

fn joined(first: usize, second: usize, rest: &[usize]) -> Dims {
    [first, second].iter().chain(rest).copied().collect()
}

fn in_three(sizes: &[usize]) -> [usize; 3] {
    let mut three = [1; 3];
    three[3 - sizes.len()..].copy_from_slice(sizes);
    three
}

fn check_sizes(what: &str, x: &View, wanted: &[usize]) -> Result<()> {
    ensure!(x.sizes() == wanted, Value, "{what} must have size {}, not {}", Shape(wanted), x.shape());
    Ok(())
}

/// Adds `scale * term` to a parameter's gradient, which may have another shape.
pub fn accumulate(total: &View, scale: Scalar, term: &View) -> Result<()> {
    copy(total, &add_scaled(Dest(Some(total.clone())), total, scale, term, false)?)
}
