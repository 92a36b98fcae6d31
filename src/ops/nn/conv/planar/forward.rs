//! The convolution itself, and the plan that its two gradients share.
#![allow(unsafe_code)]

use super::band::{Band, Bands};
use crate::error::Result;
use crate::gemm::microkernel::{Product, ROW_STEP};
use crate::kernels::Number;
use crate::kernels::vectors::most_lanes;
use crate::memory::{Array, Scatter};
use crate::ops::Dest;
use crate::ops::copy::dense;
use crate::ops::nn::Window;
use crate::ops::nn::conv::problem::Problem;
use crate::tensor::View;
use crate::{gemm, parallel};
use faer::{MatMut, MatRef};
use std::iter::repeat_with;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Rows of the im2col matrix that the gradients handle at once.
pub const IM2COL_ROWS: usize = 192;

pub struct Plan {
    pub bands: Bands,
    /// Batch size times groups: the independent convolutions.
    pub images: usize,
    pub groups: usize,
    /// Filters in a group.
    pub filters: usize,
    pub image_len: usize,
    pub plane_len: usize,
}

impl Plan {
    pub fn new<T: Number>(input: &[usize], output: &[usize], window: &Window, groups: usize) -> Result<Self> {
        let (batch, channels, spatial, filters, output) = (input[0], input[1], &input[2..], output[1], &output[2..]);
        Ok(Self {
            bands: Bands::new::<T>(window, spatial, output, channels / groups, filters / groups)?,
            images: batch * groups,
            groups,
            filters: filters / groups,
            image_len: crate::tensor::element_count(input)? / (batch * groups),
            plane_len: output.iter().product(),
        })
    }

    /// The terms in each sum: the rows of the im2col matrix.
    pub fn depth(&self) -> usize {
        self.bands.starts.len()
    }

    pub fn work<T>(&self) -> usize {
        gemm::work::<T>(self.filters, self.depth(), self.plane_len).saturating_mul(self.images)
    }

    pub fn weights<'a, T>(&self, weights: &'a [T], image: usize) -> MatRef<'a, T> {
        let len = self.filters * self.depth();
        MatRef::from_row_major_slice(&weights[image % self.groups * len..][..len], self.filters, self.depth())
    }

    /// A piece is one band of one image.
    pub fn pieces(&self) -> usize {
        self.images * self.bands.count()
    }

    pub fn piece(&self, nth: usize) -> (usize, Band) {
        (nth / self.bands.count(), self.bands.get(nth % self.bands.count()))
    }

    pub fn threads<T>(&self) -> usize {
        if parallel::is_parallel(self.work::<T>()) { parallel::cores_in_use() } else { 1 }
    }

    pub fn forward<T: Number>(&self, out: &mut [T], x: &[T], weights: &[T], bias: Option<&[T]>) -> Result<()> {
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

pub fn forward(dest: Dest, problem: &Problem<'_>, x: &View, weight: &View, bias: Option<&View>) -> Result<View> {
    with_number!(x.dtype(), T => {
        let plan = Plan::new::<T>(&problem.input, &problem.output, problem.window, problem.groups)?;
        let bias = bias.map(|bias| Array::copy_of(&dense::<T>(bias)?)).transpose()?;
        dest.fill(&problem.output, &[x, weight], |out| plan.forward(out, &dense::<T>(x)?, &dense(weight)?, bias.as_deref()))
    })
}
