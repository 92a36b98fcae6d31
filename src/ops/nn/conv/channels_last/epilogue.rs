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
    pub fn finish<S: Simd>(&self, simd: S, out: MatMut<'_, f32>, sums: &[f32], pitch: usize, place: [usize; 4]) {
        let whole = out.ncols() / S::F32_LANES * S::F32_LANES;
        let (out, rest) = out.split_at_col_mut(whole);
        self.finish_registers(simd, out, sums, pitch, place);
        if rest.ncols() > 0 {
            let place = [place[0], place[1] + whole, place[2], place[3]];
            self.finish_registers(pulp::Scalar::new(), rest, &sums[whole..], pitch, place);
        }
    }

    #[inline(always)]
    fn finish_registers<S: Simd>(&self, simd: S, out: MatMut<'_, f32>, sums: &[f32], pitch: usize, place: [usize; 4]) {
        let len = out.ncols();
        let registers = |floats| S::as_simd_f32s(<[f32]>::split_at(floats, len).0).0;
        let (scale, shift) = (registers(&self.scale[place[1]..]), registers(&self.shift[place[1]..]));
        let slopes =
            if let Activation::Leaky(slopes) = self.activation { registers(&slopes[place[1]..]) } else { scale };
        let (activation, residual) =
            (self.activation, self.residual.map(|image| (image.from(place), image.pixel_stride())));
        let mut out = out.try_as_row_major_mut().expect("adjacent channels");
        for pixel in 0..out.nrows() {
            let (out, sums) =
                (S::as_mut_simd_f32s(out.rb_mut().row_mut(pixel).as_slice_mut()).0, registers(&sums[pixel * pitch..]));
            let others = residual.map_or(sums, |(row, pitch)| registers(&row[pixel * pitch..]));
            for nth in 0..out.len() {
                let mut value = simd.mul_add_e_f32s(sums[nth], scale[nth], shift[nth]);
                if residual.is_some() {
                    value = simd.add_f32s(value, others[nth]);
                }
                out[nth] = match activation {
                    Activation::None => value,
                    Activation::Clamp(low, high) => {
                        let (low, high) = (simd.splat_f32s(low), simd.splat_f32s(high));
                        let value = simd.select_f32s(simd.less_than_f32s(value, low), low, value);
                        simd.select_f32s(simd.less_than_f32s(high, value), high, value)
                    }
                    Activation::Leaky(_) => {
                        let is_negative = simd.less_than_f32s(value, simd.splat_f32s(0.0));
                        simd.select_f32s(is_negative, simd.mul_f32s(value, slopes[nth]), value)
                    }
                };
            }
        }
    }
}
