//! Convolution (in the layers' sense: no flip) and the plan that its two gradients share.
#![allow(unsafe_code)]

mod band;
mod input_gradient;
mod weight_gradient;

pub use input_gradient::input_gradient;
pub use weight_gradient::weight_gradient;

use super::{Window, check_sizes, joined, split};
use crate::error::Result;
use crate::gemm::microkernel::{Product, ROW_STEP};
use crate::kernels::Number;
use crate::kernels::vectors::most_lanes;
use crate::memory::{Array, Scatter};
use crate::ops::copy::dense;
use crate::ops::dest::fresh;
use crate::tensor::{Dims, View};
use crate::{gemm, parallel};
use band::{Band, Bands};
use faer::{MatMut, MatRef};
use std::iter::repeat_with;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Rows of the unrolled input that the gradients handle at once.
const TAP_BLOCK: usize = 192;

struct Plan {
    bands: Bands,
    /// Batch size times groups: the independent convolutions.
    images: usize,
    groups: usize,
    /// Filters in a group.
    filters: usize,
    image_len: usize,
    plane_len: usize,
    output_sizes: Dims,
}

impl Plan {
    fn new<T: Number>(input: &[usize], filters: usize, window: &Window, groups: usize) -> Result<Self> {
        let (batch, channels, spatial) = (input[0], input[1], &input[2..]);
        let divides = groups > 0 && channels.is_multiple_of(groups) && filters.is_multiple_of(groups);
        ensure!(divides, Value, "{groups} groups do not divide {channels} input and {filters} output planes");
        let output = window.output(spatial, false)?;
        let output_sizes = joined(batch, filters, &output);
        crate::tensor::element_count(&output_sizes)?;
        Ok(Self {
            bands: Bands::new::<T>(window, spatial, &output, channels / groups, filters / groups)?,
            images: batch * groups,
            groups,
            filters: filters / groups,
            image_len: crate::tensor::element_count(input)? / (batch * groups),
            plane_len: output.iter().product(),
            output_sizes,
        })
    }

    fn taps(&self) -> usize {
        self.bands.starts.len()
    }

    fn work<T>(&self) -> usize {
        gemm::work::<T>(self.filters, self.taps(), self.plane_len).saturating_mul(self.images)
    }

    fn weights<'a, T>(&self, weights: &'a [T], image: usize) -> MatRef<'a, T> {
        let len = self.filters * self.taps();
        MatRef::from_row_major_slice(&weights[image % self.groups * len..][..len], self.filters, self.taps())
    }

    /// A piece is one band of one image.
    fn pieces(&self) -> usize {
        self.images * self.bands.count()
    }

    fn piece(&self, nth: usize) -> (usize, Band) {
        (nth / self.bands.count(), self.bands.get(nth % self.bands.count()))
    }

    fn threads<T>(&self) -> usize {
        if parallel::is_parallel(self.work::<T>()) { parallel::cores_in_use() } else { 1 }
    }

    fn forward<T: Number>(&self, out: &mut [T], x: &[T], weights: &[T], bias: Option<&[T]>) -> Result<()> {
        let (bands, out, width) = (&self.bands, Scatter::new(out), self.bands.output[2]);
        let (pieces, threads) = (self.pieces(), self.threads::<T>());
        // Few bands cannot keep every thread busy. Then each thread visits them all, and takes the filters that are left.
        let (visits, blocks) = (if pieces >= 8 * threads { 1 } else { threads }, (self.filters / ROW_STEP).max(1));
        let taken: Vec<_> = (0..pieces).map(|_| AtomicUsize::new(0)).collect();
        parallel::each(0..pieces * visits, self.work::<T>(), |task| {
            let piece = (task + task / pieces * pieces / visits) % pieces;
            let mut untaken =
                repeat_with(|| taken[piece].fetch_add(1, Relaxed)).take_while(|&nth| nth < blocks).peekable();
            if untaken.peek().is_none() {
                return Ok(());
            }
            let (image, band) = self.piece(piece);
            let mut staged = Array::<T>::unfilled(bands.staged_len)?;
            bands.stage(&band, &x[image * self.image_len..], &mut staged);
            let columns = bands.positions(&band).next_multiple_of(most_lanes::<T>());
            let mut sums = Array::<T>::unfilled((2 * ROW_STEP).min(self.filters) * columns)?;
            for nth in untaken {
                // The first block has the odd filters too.
                let end = self.filters - (blocks - 1 - nth) * ROW_STEP;
                let (first, rows) = if nth == 0 { (0, end) } else { (end - ROW_STEP, ROW_STEP) };
                let sums = &mut sums[..rows * columns];
                if let Some(bias) = bias {
                    let bias = &bias[image % self.groups * self.filters + first..];
                    vectorised!(sums.chunks_mut(columns).zip(bias).for_each(|(sums, &bias)| sums.fill(bias)));
                }
                let (block, weights) = (
                    MatMut::from_row_major_slice_mut(sums, rows, columns),
                    self.weights(weights, image).subrows(first, rows),
                );
                Product {
                    out: block,
                    weights,
                    source: &staged,
                    strips_apart: None,
                    starts: &bands.starts,
                    alpha: T::ONE,
                    accumulate: bias.is_some(),
                }
                .run();
                for (sums, filter) in sums.chunks(columns).zip(image * self.filters + first..) {
                    // SAFETY: each block of filters of each band is taken once.
                    bands.output_rows(&band).for_each(|(from, to)| unsafe {
                        out.write(filter * self.plane_len + to, &sums[from..][..width])
                    });
                }
            }
            Ok(())
        })
    }
}

pub fn forward(x: &View, weight: &View, bias: Option<&View>, window: &Window, groups: usize) -> Result<View> {
    let (channels, filters) = (split(x)?.1, split(weight)?.0);
    with_number!(x.dtype(), T => {
        let plan = Plan::new::<T>(x.sizes(), filters, window, groups)?;
        check_sizes("the weight", weight, &joined(filters, channels / groups, &window.kernel()))?;
        let bias = bias.map(|bias| check_sizes("the bias", bias, &[filters]).and_then(|()| dense::<T>(bias))).transpose()?;
        fresh(&plan.output_sizes, |out| plan.forward(out, &dense::<T>(x)?, &dense(weight)?, bias.as_deref()))
    })
}
