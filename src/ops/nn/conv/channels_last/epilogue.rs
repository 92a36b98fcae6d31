//! What follows a convolution, done while its sums are in the cache.

use super::image::Image;
use faer::MatMut;
use faer::reborrow::ReborrowMut;
use pulp::Simd;

/// NaN passes through each.
#[derive(Clone, Copy, Default)]
pub enum Activation<'a> {
    #[default]
    None,
    Clamp(f32, f32),
    /// Negative values are multiplied by their channel's slope.
    Leaky(&'a [f32]),
}

/// `activation(sum * scale + shift + residual)`, with a scale and a shift for each channel.
#[derive(Clone, Copy)]
pub struct Epilogue<'a> {
    pub scale: &'a [f32],
    pub shift: &'a [f32],
    /// Channels-last, and of the output's size.
    pub residual: Option<Image<'a>>,
    pub activation: Activation<'a>,
}

impl Epilogue<'_> {
    /// Finishes a row of pixels, whose sums are `pitch` apart. `place` is the image, channel, row and column of the first.
    #[inline(always)]
    pub fn finish<S: Simd>(&self, simd: S, mut out: MatMut<'_, f32>, sums: &[f32], pitch: usize, place: [usize; 4]) {
        let residual = self.residual.map(|image| (image.from(place), image.pixel_stride()));
        let whole = out.ncols() / S::F32_LANES * S::F32_LANES;
        for pixel in 0..out.nrows() {
            let out = out.rb_mut().row_mut(pixel).try_as_row_major_mut().expect("adjacent channels").as_slice_mut();
            let (sums, residual) = (&sums[pixel * pitch..], residual.map(|(row, pitch)| &row[pixel * pitch..]));
            let (out, rest) = out.split_at_mut(whole);
            self.finish_registers(simd, out, sums, residual, place[1]);
            if !rest.is_empty() {
                let residual = residual.map(|residual| &residual[whole..]);
                self.finish_registers(pulp::Scalar::new(), rest, &sums[whole..], residual, place[1] + whole);
            }
        }
    }

    #[inline(always)]
    fn finish_registers<S: Simd>(
        &self,
        simd: S,
        out: &mut [f32],
        sums: &[f32],
        residual: Option<&[f32]>,
        channel: usize,
    ) {
        let out = S::as_mut_simd_f32s(out).0;
        let len = out.len();
        let registers = |floats| &S::as_simd_f32s(floats).0[..len];
        let (sums, scale, shift) =
            (registers(sums), registers(&self.scale[channel..]), registers(&self.shift[channel..]));
        let residual = residual.map(registers);
        for nth in 0..len {
            let mut value = simd.mul_add_e_f32s(sums[nth], scale[nth], shift[nth]);
            if let Some(residual) = residual {
                value = simd.add_f32s(value, residual[nth]);
            }
            out[nth] = match self.activation {
                Activation::None => value,
                Activation::Clamp(low, high) => {
                    let (low, high) = (simd.splat_f32s(low), simd.splat_f32s(high));
                    let value = simd.select_f32s(simd.less_than_f32s(value, low), low, value);
                    simd.select_f32s(simd.less_than_f32s(high, value), high, value)
                }
                Activation::Leaky(slopes) => {
                    let leaked = simd.mul_f32s(value, registers(&slopes[channel..])[nth]);
                    simd.select_f32s(simd.less_than_f32s(value, simd.splat_f32s(0.0)), leaked, value)
                }
            };
        }
    }
}
