//! Pooling of channels-last images, where each pixel of a window is a few registers.

use super::images::{dense_in, filled, sizes_of};
use crate::error::Result;
use crate::ops::nn::conv::channels_last::Order;
use crate::parallel;
use crate::tensor::View;
use pulp::Simd;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// NaN is the largest.
    Max,
    Mean {
        counts_padding: bool,
    },
}

pub struct Pool {
    kind: Kind,
    input: [usize; 4],
    /// Down and across: the pixels of each window, and its size with the padding.
    windows: [Vec<(Range<usize>, usize)>; 2],
}

impl Pool {
    /// `counts_padding` is for the mean, and `None` for the maximum. `settings` are the kernel, stride and padding.
    pub fn new(
        counts_padding: Option<bool>,
        [input, output]: [[usize; 4]; 2],
        settings: [[usize; 2]; 3],
    ) -> Result<Self> {
        let windows = [0, 1].map(|dim| {
            let ([kernel, stride, pad], size) = (settings.map(|setting| setting[dim]), input[2 + dim]);
            let window = |nth: usize| {
                let padded = nth * stride..(nth * stride + kernel).min(size + 2 * pad);
                (padded.start.saturating_sub(pad)..padded.end.saturating_sub(pad).min(size), padded.len())
            };
            (0..output[2 + dim]).map(window).collect::<Vec<_>>()
        });
        ensure!(
            windows.iter().flatten().all(|(pixels, _)| !pixels.is_empty()),
            Value,
            "a window lies wholly in the padding"
        );
        Ok(Self {
            kind: counts_padding.map_or(Kind::Max, |counts_padding| Kind::Mean { counts_padding }),
            input,
            windows,
        })
    }

    pub(super) fn run(&self, x: &View) -> Result<View> {
        ensure!(sizes_of(x)? == self.input, Value, "this step is for size {:?}, not {}", self.input, x.shape());
        let (x, [batch, channels, ..], [down, across]) = (dense_in(x, Order::ChannelsLast)?, self.input, &self.windows);
        let (row_len, image_len) = (across.len() * channels, x.count() / batch);
        let per_task = parallel::items_per_task(batch * down.len(), image_len / down.len());
        filled([batch, channels, down.len(), across.len()], Order::ChannelsLast, |out| {
            parallel::each(out.chunks_mut(per_task * row_len).enumerate(), x.count(), |(task, out)| {
                with_simd!(|simd| for (nth, out) in (task * per_task..).zip(out.chunks_mut(row_len)) {
                    let image = &x.span()[nth / down.len() * image_len..];
                    for (out, columns) in out.chunks_mut(channels).zip(across) {
                        let whole = self.window(simd, out, image, [&down[nth % down.len()], columns], 0);
                        self.window(pulp::Scalar::new(), out, image, [&down[nth % down.len()], columns], whole);
                    }
                });
                Ok(())
            })
        })
    }

    /// One pixel of the output, for whole registers of channels from the `first`. Returns the channel after those.
    #[inline(always)]
    fn window<S: Simd>(
        &self,
        simd: S,
        out: &mut [f32],
        image: &[f32],
        window: [&(Range<usize>, usize); 2],
        first: usize,
    ) -> usize {
        let ([(rows, height), (columns, width)], [_, channels, _, pitch]) = (window, self.input);
        let out = S::as_mut_simd_f32s(&mut out[first..]).0;
        let (start, share) = match self.kind {
            Kind::Max => (f32::NEG_INFINITY, 1.0),
            Kind::Mean { counts_padding: true } => (0.0, 1.0 / (height * width) as f32),
            Kind::Mean { counts_padding: false } => (0.0, 1.0 / (rows.len() * columns.len()) as f32),
        };
        out.fill(simd.splat_f32s(start));
        for row in if out.is_empty() { 0..0 } else { rows.clone() } {
            for pixel in image[(row * pitch + columns.start) * channels..].chunks_exact(channels).take(columns.len()) {
                for (total, &x) in out.iter_mut().zip(S::as_simd_f32s(&pixel[first..]).0) {
                    *total = match self.kind {
                        Kind::Max => simd.select_f32s(
                            simd.equal_f32s(x, x),
                            simd.select_f32s(simd.less_than_f32s(*total, x), x, *total),
                            x,
                        ),
                        Kind::Mean { .. } => simd.mul_add_e_f32s(x, simd.splat_f32s(share), *total),
                    };
                }
            }
        }
        first + out.len() * S::F32_LANES
    }
}
