//! A convolution's gradient for its weights: for each filter and entry, a sum over the positions of every image.

use super::forward::{IM2COL_ROWS, Plan};
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::update;
use crate::memory::Array;
use crate::ops::copy::dense;
use crate::ops::nn::conv::problem::Problem;
use crate::strided::take_strided;
use crate::tensor::View;
use crate::{gemm, parallel};
use faer::{MatMut, MatRef};
use std::ops::Range;

pub fn weight_gradient(problem: &Problem<'_>, x: &View, gradient: &View) -> Result<View> {
    with_real!(x.dtype(), T => {
        let plan = Plan::new::<T>(&problem.input, &problem.output, problem.window, problem.groups)?;
        let sums = Sums { plan: &plan, x: &dense::<T>(x)?, gradient: &dense::<T>(gradient)? };
        View::of_array(sums.in_shares()?, &problem.weight_sizes())
    })
}

struct Sums<'a, T> {
    plan: &'a Plan,
    x: &'a [T],
    gradient: &'a [T],
}

impl<T: Real> Sums<'_, T> {
    fn len(&self) -> usize {
        (self.plan.groups * self.plan.filters).saturating_mul(self.plan.depth())
    }

    /// Each thread takes some of the pieces, and has totals of its own.
    fn in_shares(&self) -> Result<Array<T>> {
        let (pieces, shares) = (self.plan.pieces(), self.plan.threads::<T>().min(self.plan.pieces()));
        let mut totals = (0..shares).map(|_| Array::<T>::unfilled(self.len())).collect::<Result<Vec<_>>>()?;
        let tasks = totals.iter_mut().map(|total| &mut total[..]).enumerate().collect::<Vec<_>>();
        parallel::each(tasks.into_iter(), self.plan.work::<T>(), |(share, total)| {
            total.fill(T::ZERO);
            self.add(total, share * pieces / shares..(share + 1) * pieces / shares)
        })?;
        let mut total = totals.pop().expect("there is a share");
        totals.iter().for_each(|other| vectorised!(update(&mut total, other, T::plus)));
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
    fn add(&self, total: &mut [T], pieces: Range<usize>) -> Result<()> {
        let (bands, filters, entries) = (&self.plan.bands, self.plan.filters, self.plan.depth());
        self.each_piece(pieces, |group, staged, gradient| {
            let positions = gradient.ncols();
            let mut im2col = Array::<T>::unfilled(IM2COL_ROWS.min(entries) * positions)?;
            for (block, starts) in bands.starts.chunks(IM2COL_ROWS).enumerate() {
                vectorised!(for (row, &start) in im2col.chunks_mut(positions).zip(starts) {
                    for (to, from) in row.chunks_mut(bands.output[2]).zip(staged[start..].chunks(bands.pitch)) {
                        take_strided(to, from, 1);
                    }
                });
                let rows = MatRef::from_row_major_slice(&im2col[..starts.len() * positions], starts.len(), positions);
                let sums = MatMut::from_row_major_slice_mut(
                    &mut total[group * filters * entries..][..filters * entries],
                    filters,
                    entries,
                );
                gemm::serial(
                    sums.subcols_mut(block * IM2COL_ROWS, starts.len()),
                    true,
                    gradient,
                    rows.transpose(),
                    T::ONE,
                )?;
            }
            Ok(())
        })
    }
}
