//! Convolution (in the layers' sense: no flip) and its two gradients. Scratch memory is one band for each thread.

use super::band::{Band, Bands};
use super::{Window, check_sizes, joined, split};
use crate::error::Result;
use crate::exec::{self, take_strided};
use crate::kernels::lanes::update;
use crate::kernels::taps::{Product, ROW_STEP};
use crate::kernels::vectors::most_lanes;
use crate::kernels::{Number, gemm};
use crate::memory::{Array, Scatter};
use crate::ops::copy::dense;
use crate::ops::dest::fresh;
use crate::tensor::{Dims, View};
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
            bands: Bands::new::<T>(window, spatial, &output, channels / groups)?,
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

    /// One band of an image's output gradient, with zeros at the unused positions.
    fn spread<T: Number>(&self, band: &Band, gradient: &[T], image: usize) -> Result<Array<T>> {
        let (positions, width) = (self.bands.positions(band), self.bands.output[2]);
        let mut spread = Array::zeroed(self.filters * positions)?;
        for (row, plane) in
            spread.chunks_mut(positions).zip(gradient[image * self.filters * self.plane_len..].chunks(self.plane_len))
        {
            self.bands
                .output_rows(band)
                .for_each(|(to, from)| take_strided(&mut row[to..][..width], &plane[from..], 1));
        }
        Ok(spread)
    }

    fn forward<T: Number>(&self, out: &mut [T], x: &[T], weights: &[T], bias: Option<&[T]>) -> Result<()> {
        let (bands, out, width) = (&self.bands, Scatter::new(out), self.bands.output[2]);
        let (pieces, threads) =
            (self.images * bands.count(), if exec::is_parallel(self.work::<T>()) { exec::cores_in_use() } else { 1 });
        // Few bands cannot keep every thread busy. Then each thread visits them all, and takes the filters that are left.
        let (visits, blocks) = (if pieces >= 8 * threads { 1 } else { threads }, (self.filters / ROW_STEP).max(1));
        let taken: Vec<_> = (0..pieces).map(|_| AtomicUsize::new(0)).collect();
        exec::each(0..pieces * visits, self.work::<T>(), |task| {
            let piece = (task + task / pieces * pieces / visits) % pieces;
            let mut untaken =
                repeat_with(|| taken[piece].fetch_add(1, Relaxed)).take_while(|&nth| nth < blocks).peekable();
            if untaken.peek().is_none() {
                return Ok(());
            }
            let (image, band) = (piece / bands.count(), bands.get(piece % bands.count()));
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
                    batch: None,
                    starts: &bands.starts,
                    alpha: T::ONE,
                    accumulate: bias.is_some(),
                }
                .run();
                for (sums, filter) in sums.chunks(columns).zip(image * self.filters + first..) {
                    bands
                        .output_rows(&band)
                        .for_each(|(from, to)| out.write(filter * self.plane_len + to, &sums[from..][..width]));
                }
            }
            Ok(())
        })
    }

    fn input_gradient<T: Number>(&self, out: &mut [T], gradient: &[T], weights: &[T]) -> Result<()> {
        let bands = &self.bands;
        exec::each(
            out.chunks_mut(self.image_len).enumerate(),
            if self.images > 1 { self.work::<T>() } else { 0 },
            |(image, out)| {
                out.fill(T::ZERO);
                let mut staged = Array::<T>::unfilled(bands.staged_len)?;
                for band in (0..bands.count()).map(|nth| bands.get(nth)) {
                    let (spread, positions) = (self.spread(&band, gradient, image)?, bands.positions(&band));
                    let mut unrolled = Array::<T>::unfilled(TAP_BLOCK.min(self.taps()) * positions)?;
                    staged.fill(T::ZERO);
                    for (block, starts) in bands.starts.chunks(TAP_BLOCK).enumerate() {
                        let rows = MatMut::from_row_major_slice_mut(
                            &mut unrolled[..starts.len() * positions],
                            starts.len(),
                            positions,
                        );
                        let weights = self.weights(weights, image).subcols(block * TAP_BLOCK, starts.len()).transpose();
                        let multiply = if self.images > 1 { gemm::serial } else { gemm::parallel };
                        multiply(
                            rows,
                            false,
                            weights,
                            MatRef::from_row_major_slice(&spread, self.filters, positions),
                            T::ONE,
                        )?;
                        vectorised!(for (row, &start) in unrolled.chunks(positions).zip(starts) {
                            update(&mut staged[start..], row, T::plus);
                        });
                    }
                    bands.unstage(&band, &staged, out);
                }
                Ok(())
            },
        )
    }

    /// Adds the pieces in `range` to `total`, which has the weights' size.
    fn add_weight_gradient<T: Number>(
        &self,
        total: &mut [T],
        range: std::ops::Range<usize>,
        x: &[T],
        gradient: &[T],
    ) -> Result<()> {
        let (bands, len) = (&self.bands, self.filters * self.taps());
        let mut staged = Array::<T>::unfilled(bands.staged_len)?;
        for (image, band) in range.map(|piece| (piece / bands.count(), bands.get(piece % bands.count()))) {
            bands.stage(&band, &x[image * self.image_len..], &mut staged);
            let (width, positions) = (bands.output[2], band.rows.len() * bands.output[2]);
            let first =
                image * self.filters * self.plane_len + bands.output_rows(&band).next().expect("a band has rows").1;
            let gradient =
                MatRef::from_row_major_slice_with_stride(&gradient[first..], self.filters, positions, self.plane_len);
            let mut unrolled = Array::<T>::unfilled(TAP_BLOCK.min(self.taps()) * positions)?;
            for (block, starts) in bands.starts.chunks(TAP_BLOCK).enumerate() {
                vectorised!(for (row, &start) in unrolled.chunks_mut(positions).zip(starts) {
                    for (to, from) in row.chunks_mut(width).zip(staged[start..].chunks(bands.pitch)) {
                        take_strided(to, from, 1);
                    }
                });
                let rows = MatRef::from_row_major_slice(&unrolled[..starts.len() * positions], starts.len(), positions);
                let sums = MatMut::from_row_major_slice_mut(
                    &mut total[image % self.groups * len..][..len],
                    self.filters,
                    self.taps(),
                );
                gemm::serial(
                    sums.subcols_mut(block * TAP_BLOCK, starts.len()),
                    true,
                    gradient,
                    rows.transpose(),
                    T::ONE,
                )?;
            }
        }
        Ok(())
    }

    fn weight_gradient<T: Number>(&self, out: &mut [T], x: &[T], gradient: &[T]) -> Result<()> {
        let pieces = self.images * self.bands.count();
        let shares = if exec::is_parallel(self.work::<T>()) { exec::cores_in_use().min(pieces) } else { 1 };
        let mut others = Array::<T>::zeroed((shares - 1) * out.len())?;
        out.fill(T::ZERO);
        let totals: Vec<_> = others.chunks_mut(out.len()).chain([&mut *out]).collect();
        exec::each(totals.into_iter().enumerate(), self.work::<T>(), |(share, total)| {
            self.add_weight_gradient(total, share * pieces / shares..(share + 1) * pieces / shares, x, gradient)
        })?;
        others.chunks(out.len()).for_each(|other| update(out, other, T::plus));
        Ok(())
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

/// The gradient for an input of spatial size `size`, which is also the transposed convolution.
pub fn input_gradient(gradient: &View, weight: &View, size: &[usize], window: &Window, groups: usize) -> Result<View> {
    let (batch, (filters, channels, _)) = (split(gradient)?.0, split(weight)?);
    let sizes = joined(batch, channels.saturating_mul(groups), size);
    with_real!(gradient.dtype(), T => {
        let plan = Plan::new::<T>(&sizes, filters, window, groups)?;
        check_sizes("the gradient", gradient, &plan.output_sizes)?;
        fresh(&sizes, |out| plan.input_gradient(out, &dense::<T>(gradient)?, &dense(weight)?))
    })
}

pub fn weight_gradient(x: &View, gradient: &View, window: &Window, groups: usize) -> Result<View> {
    let (channels, filters) = (split(x)?.1, split(gradient)?.1);
    with_real!(x.dtype(), T => {
        let plan = Plan::new::<T>(x.sizes(), filters, window, groups)?;
        check_sizes("the gradient", gradient, &plan.output_sizes)?;
        fresh(&joined(filters, channels / groups, &window.kernel()), |out| plan.weight_gradient(out, &dense::<T>(x)?, &dense(gradient)?))
    })
}
