//! A convolution's gradient for its weights: for each filter and tap, a sum over the positions of every image.

use super::band::Bands;
use super::{Plan, TAP_BLOCK};
use crate::cpu::l2_bytes;
use crate::error::Result;
use crate::gemm::microkernel::{Product, ROW_STEP};
use crate::kernels::Real;
use crate::kernels::lanes::update;
use crate::kernels::vectors::{most_lanes, odd_lines};
use crate::memory::Array;
use crate::ops::Dest;
use crate::ops::copy::{dense, reshaped};
use crate::ops::nn::{Window, check_sizes, joined, split};
use crate::strided::{self, take_strided};
use crate::tensor::View;
use crate::{gemm, parallel};
use faer::{MatMut, MatRef};
use std::ops::Range;

pub fn weight_gradient(x: &View, gradient: &View, window: &Window, groups: usize) -> Result<View> {
    let (channels, filters) = (split(x)?.1, split(gradient)?.1);
    with_real!(x.dtype(), T => {
        let mut plan = Plan::new::<T>(x.sizes(), filters, window, groups)?;
        check_sizes("the gradient", gradient, &plan.output_sizes)?;
        let (sizes, channels) = (joined(filters, channels / groups, &window.kernel()), channels / groups);
        let fills_blocks = plan.filters >= most_lanes::<T>() && channels >= ROW_STEP;
        if fills_blocks {
            plan.bands = Bands::gapless_if_small::<T>(window, split(x)?.2, &plan.output_sizes[2..], channels)?;
        }
        let sums = Sums { plan: &plan, x: &dense::<T>(x)?, gradient: &dense::<T>(gradient)? };
        if !(fills_blocks && plan.bands.is_gapless()) {
            let total = sums.in_shares(|total, pieces| sums.add_by_unrolling(total, pieces))?;
            return View::of_array(total, &sizes);
        }
        let slice_len = groups * plan.bands.taps_in_slice() * plan.filters;
        let turned = match sums.len() * size_of::<T>() > l2_bytes() {
            true => sums.by_slices(slice_len)?,
            false => sums.in_shares(|total, pieces| sums.add_turned(total, 0, pieces))?,
        };
        let turned = View::of_array(turned, &[sums.len() / slice_len, groups, plan.bands.taps_in_slice(), plan.filters])?;
        reshaped(Dest(None), &turned.with(turned.permute(&[1, 3, 0, 2])), &sizes)
    })
}

struct Sums<'a, T> {
    plan: &'a Plan,
    x: &'a [T],
    gradient: &'a [T],
}

impl<T: Real> Sums<'_, T> {
    fn len(&self) -> usize {
        (self.plan.groups * self.plan.filters).saturating_mul(self.plan.taps())
    }

    /// Each thread takes some of the pieces, and has totals of its own.
    fn in_shares(&self, add: impl Fn(&mut [T], Range<usize>) -> Result<()> + Sync) -> Result<Array<T>> {
        let (pieces, shares) = (self.plan.pieces(), self.plan.threads::<T>().min(self.plan.pieces()));
        let mut totals = (0..shares).map(|_| Array::<T>::unfilled(self.len())).collect::<Result<Vec<_>>>()?;
        let tasks = totals.iter_mut().map(|total| &mut total[..]).enumerate().collect::<Vec<_>>();
        parallel::each(tasks.into_iter(), self.plan.work::<T>(), |(share, total)| {
            total.fill(T::ZERO);
            add(total, share * pieces / shares..(share + 1) * pieces / shares)
        })?;
        let mut total = totals.pop().expect("there is a share");
        totals.iter().for_each(|other| vectorised!(update(&mut total, other, T::plus)));
        Ok(total)
    }

    /// Each thread takes some slices of the input in every piece, since the totals are too many to copy.
    fn by_slices(&self, slice_len: usize) -> Result<Array<T>> {
        let mut total = Array::<T>::unfilled(self.len())?;
        let slices = (self.len() / slice_len).div_ceil(self.plan.threads::<T>());
        parallel::each(total.chunks_mut(slices * slice_len).enumerate(), self.plan.work::<T>(), |(nth, total)| {
            total.fill(T::ZERO);
            self.add_turned(total, nth * slices, 0..self.plan.pieces())
        })?;
        Ok(total)
    }

    /// Shows `add` each piece's group, its staged input, and its gradient with a row for each filter.
    fn each_piece(
        &self,
        pieces: Range<usize>,
        mut add: impl FnMut(usize, &[T], MatRef<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let Plan { ref bands, filters, plane_len, .. } = *self.plan;
        let mut staged = Array::<T>::unfilled(bands.staged_len)?;
        for (image, band) in pieces.map(|piece| self.plan.piece(piece)) {
            bands.stage(&band, &self.x[image * self.plan.image_len..], &mut staged);
            let first = image * filters * plane_len + bands.output_rows(&band).next().expect("a band has rows").1;
            let positions = band.rows.len() * bands.output[2];
            let gradient =
                MatRef::from_row_major_slice_with_stride(&self.gradient[first..], filters, positions, plane_len);
            add(image % self.plan.groups, &staged, gradient)?;
        }
        Ok(())
    }

    /// `total` has the weights' order.
    fn add_by_unrolling(&self, total: &mut [T], pieces: Range<usize>) -> Result<()> {
        let (bands, filters, taps) = (&self.plan.bands, self.plan.filters, self.plan.taps());
        self.each_piece(pieces, |group, staged, gradient| {
            let positions = gradient.ncols();
            let mut unrolled = Array::<T>::unfilled(TAP_BLOCK.min(taps) * positions)?;
            for (block, starts) in bands.starts.chunks(TAP_BLOCK).enumerate() {
                vectorised!(for (row, &start) in unrolled.chunks_mut(positions).zip(starts) {
                    for (to, from) in row.chunks_mut(bands.output[2]).zip(staged[start..].chunks(bands.pitch)) {
                        take_strided(to, from, 1);
                    }
                });
                let rows = MatRef::from_row_major_slice(&unrolled[..starts.len() * positions], starts.len(), positions);
                let sums = MatMut::from_row_major_slice_mut(
                    &mut total[group * filters * taps..][..filters * taps],
                    filters,
                    taps,
                );
                gemm::serial(
                    sums.subcols_mut(block * TAP_BLOCK, starts.len()),
                    true,
                    gradient,
                    rows.transpose(),
                    T::ONE,
                )?;
            }
            Ok(())
        })
    }

    /// Turns the gradient, which is smaller than the unrolled input, so that the filters are in the lanes. `total` is
    /// `slices x groups x taps x filters`, from the `first` slice on.
    fn add_turned(&self, total: &mut [T], first: usize, pieces: Range<usize>) -> Result<()> {
        let (bands, filters) = (&self.plan.bands, self.plan.filters);
        let (taps, pitch) = (bands.taps_in_slice(), odd_lines::<T>(filters));
        let slice_len = self.plan.groups * taps * filters;
        let (slices, most) = (total.len() / slice_len, (l2_bytes() / 4 / size_of::<T>() / pitch).clamp(64, 512));
        let (mut room, starts) =
            (Array::<T>::unfilled(most * pitch)?, Vec::from_iter((0..most).map(|row| row * pitch)));
        self.each_piece(pieces, |group, staged, gradient| {
            let positions = gradient.ncols();
            let stretch = positions.div_ceil(positions.div_ceil(most));
            for (left, depth) in (0..positions).step_by(stretch).map(|left| (left, stretch.min(positions - left))) {
                let turned = MatMut::from_row_major_slice_mut(&mut room, most, pitch).get_mut(..depth, ..filters);
                strided::copy_matrix(turned, gradient.subcols(left, depth).transpose());
                for (tap, &start) in bands.starts[first * taps..][..taps].iter().enumerate() {
                    let (sums, inputs) = (&mut total[(group * taps + tap) * filters..], &staged[start + left..]);
                    Product {
                        out: MatMut::from_column_major_slice_with_stride_mut(sums, filters, slices, slice_len)
                            .transpose_mut(),
                        weights: MatRef::from_row_major_slice_with_stride(inputs, slices, depth, bands.slice_len()),
                        source: &room,
                        starts: &starts[..depth],
                        strips_apart: None,
                        alpha: T::ONE,
                        accumulate: true,
                    }
                    .run();
                }
            }
            Ok(())
        })
    }
}
