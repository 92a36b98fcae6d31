//! A convolution's gradient for its input, which is also the transposed convolution.

use super::band::Band;
use super::forward::{IM2COL_ROWS, Plan};
use crate::cpu::narrow_arch;
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::update_short;
use crate::kernels::vectors::{most_lanes, odd_lines};
use crate::memory::{Array, Slice};
use crate::ops::Dest;
use crate::ops::copy::{dense, plain};
use crate::ops::nn::conv::problem::Problem;
use crate::ops::nn::{Axis, Window};
use crate::strided::take_strided;
use crate::tensor::{Layout, View};
use crate::{gemm, parallel};
use faer::{MatMut, MatRef};

pub fn input_gradient(
    dest: Dest,
    problem: &Problem<'_>,
    gradient: &View,
    weight: &View,
    bias: Option<&View>,
) -> Result<View> {
    let (sizes, window, groups, channels) = (&problem.output, problem.window, problem.groups, weight.sizes()[1]);
    with_real!(gradient.dtype(), T => {
        let plan = Plan::new::<T>(sizes, gradient.sizes(), window, groups)?;
        let bias = bias.map_or_else(|| Array::zeroed(sizes[1]), |bias| Array::copy_of(&dense::<T>(bias)?))?;
        let kernel = plan.depth() / channels;
        // Convolving the gradient computes every entry at every input position, in whole registers.
        let repays = (plan.image_len / channels).max(most_lanes::<T>()) <= plan.plane_len + plan.plane_len / 4;
        let Some(reverse) = reversed(window).filter(|_| repays) else {
            let weights = exchanged::<T>(weight, [groups, plan.filters, plan.depth(), 1])?;
            return dest.fill(sizes, &[gradient, weight], |out| by_scattering(&plan, out, &dense::<T>(gradient)?, &weights, &bias));
        };
        let weights = exchanged::<T>(weight, [groups, plan.filters, channels, kernel])?;
        let mut plan = Plan::new::<T>(gradient.sizes(), sizes, &reverse, groups)?;
        plan.bands.starts.chunks_mut(kernel).for_each(<[usize]>::reverse);
        dest.fill(sizes, &[gradient, weight], |out| plan.forward(out, &dense::<T>(gradient)?, &weights, Some(&bias)))
    })
}

/// The window that takes the output's size back to the input's, if there is one.
fn reversed(window: &Window) -> Option<Window> {
    let mut axes = window.axes;
    for Axis { kernel, stride, pad, dilation } in &mut axes {
        *pad = ((*kernel - 1) * *dilation).checked_sub(*pad).filter(|_| *stride == 1)?;
    }
    Some(Window { axes, ..*window })
}

/// The weights as a tensor of these `sizes`, with its middle dimensions exchanged.
fn exchanged<T: Real>(weight: &View, sizes: [usize; 4]) -> Result<Slice<T>> {
    let weight = plain(weight)?;
    dense(&weight.with(Layout::contiguous(&sizes, weight.offset())?.transpose(1, 2)))
}

/// One band of an image's output gradient in rows `pitch` apart, with zeros at the unused positions.
fn spread<T: Real>(plan: &Plan, band: &Band, planes: &[T], pitch: usize) -> Result<Array<T>> {
    let (mut spread, width) = (Array::zeroed(plan.filters * pitch)?, plan.bands.output[2]);
    for (row, plane) in spread.chunks_mut(pitch).zip(planes.chunks(plan.plane_len)) {
        plan.bands.output_rows(band).for_each(|(to, from)| take_strided(&mut row[to..][..width], &plane[from..], 1));
    }
    Ok(spread)
}

/// Finds each entry's share of a band by a product, and adds it where the entry read. `weights` has a row for each entry.
fn by_scattering<T: Real>(plan: &Plan, out: &mut [T], gradient: &[T], weights: &[T], bias: &[T]) -> Result<()> {
    let (bands, filters) = (&plan.bands, plan.filters);
    let is_batch = plan.images > 1;
    let multiply = if is_batch { gemm::serial } else { gemm::parallel };
    let images = out.chunks_mut(plan.image_len).zip(gradient.chunks(filters * plan.plane_len));
    parallel::each(images.enumerate(), if is_batch { plan.work::<T>() } else { 0 }, |(image, (out, planes))| {
        let channels = bias.len() / plan.groups;
        out.chunks_mut(plan.image_len / channels)
            .zip(&bias[image % plan.groups * channels..])
            .for_each(|(plane, &bias)| plane.fill(bias));
        let weights = &weights[image % plan.groups * filters * plan.depth()..];
        let mut staged = Array::<T>::unfilled(bands.staged_len)?;
        for band in (0..bands.count()).map(|nth| bands.get(nth)) {
            let positions = bands.positions(&band);
            let pitch = odd_lines::<T>(positions);
            let spread = spread(plan, &band, planes, pitch)?;
            let spread = MatRef::from_row_major_slice(&spread, filters, pitch).subcols(0, positions);
            let mut shares = Array::<T>::unfilled(IM2COL_ROWS.min(plan.depth()) * pitch)?;
            staged.fill(T::ZERO);
            for (starts, weights) in bands.starts.chunks(IM2COL_ROWS).zip(weights.chunks(IM2COL_ROWS * filters)) {
                let (shares, entries) = (&mut shares[..starts.len() * pitch], starts.len());
                let rows = MatMut::from_row_major_slice_mut(shares, entries, pitch).subcols_mut(0, positions);
                multiply(
                    rows,
                    false,
                    MatRef::from_row_major_slice(&weights[..entries * filters], entries, filters),
                    spread,
                    T::ONE,
                )?;
                vectorised!(on narrow_arch(), for (share, &start) in shares.chunks(pitch).zip(starts) {
                    update_short(&mut staged[start..][..positions], share, T::plus);
                });
            }
            bands.unstage(&band, &staged, out);
        }
        Ok(())
    })
}
