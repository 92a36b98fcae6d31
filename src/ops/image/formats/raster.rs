//! Pixels as files hold them, with the samples of each side by side.

use crate::element::{DType, Element};
use crate::error::Result;
use crate::memory::Array;
use crate::ops::copy::dense;
use crate::ops::dest::fresh;
use crate::ops::image::picture::{Extent, as_type, doubles};
use crate::parallel;
use crate::tensor::View;

const TASK_PIXELS: usize = 1 << 15;

#[derive(Clone, Copy)]
pub struct Header {
    pub planes: usize,
    pub extent: Extent,
}

impl Header {
    pub(super) fn of(picture: &View) -> Result<Self> {
        let Extent { height, width } = Extent::of(picture)?;
        Ok(Self { planes: picture.count() / (height * width), extent: Extent::new(height, width)? })
    }

    pub(super) fn samples(self) -> usize {
        self.planes * self.extent.pixels()
    }

    /// Refuses a size that so few bytes cannot hold, before any memory is taken for it.
    pub(super) fn check_room(self, bytes: usize, most_pixels_per_byte: usize) -> Result<()> {
        let Extent { height, width } = self.extent;
        ensure!(
            self.extent.pixels() <= bytes.saturating_mul(most_pixels_per_byte),
            Format,
            "the file is cut short or corrupt: {bytes} bytes cannot hold a picture {width} wide and {height} high"
        );
        Ok(())
    }
}

pub struct Raster {
    pub header: Header,
    /// Each pixel has at least one sample for each plane.
    pub samples: Array<u8>,
    /// Whether a sample is two bytes, the high one first.
    pub is_wide: bool,
}

fn interleave<T: Copy + Sync>(planes: &[T], pixels: usize, level: impl Fn(T) -> u8 + Sync) -> Result<Array<u8>> {
    let (mut samples, step) = (Array::unfilled(planes.len())?, planes.len() / pixels);
    parallel::each(samples.chunks_mut(TASK_PIXELS * step).enumerate(), 4 * planes.len(), |(task, samples)| {
        for (nth, plane) in planes.chunks_exact(pixels).enumerate() {
            for (pixel, &value) in samples.chunks_exact_mut(step).zip(&plane[task * TASK_PIXELS..]) {
                pixel[nth] = level(value);
            }
        }
        Ok(())
    })?;
    Ok(samples)
}

impl Raster {
    /// Any type but Byte is clamped to [0, 1], multiplied by 255 and truncated.
    pub fn of(picture: &View, header: Header) -> Result<Self> {
        let pixels = header.extent.pixels();
        let samples = match picture.dtype() {
            DType::Byte => interleave(&dense::<u8>(picture)?, pixels, |level| level),
            DType::Float => interleave(&dense::<f32>(picture)?, pixels, |value| (value * 255.0) as u8),
            _ => interleave(&doubles(picture)?, pixels, |value| (value * 255.0) as u8),
        }?;
        Ok(Self { header, samples, is_wide: false })
    }

    fn planes_of<T: Element>(&self, chosen: &[usize]) -> Result<View> {
        let Extent { height, width } = self.header.extent;
        let step = self.samples.len() / (height * width);
        let levels: [T; 256] =
            std::array::from_fn(|level| T::from_f64(level as f64 / if T::INTEGER { 1.0 } else { 255.0 }));
        fresh(&[chosen.len(), height, width], |out: &mut [T]| {
            out.chunks_exact_mut(height * width).zip(chosen).try_for_each(|(out, &plane)| {
                let tasks = out.chunks_mut(TASK_PIXELS).zip(self.samples.chunks(TASK_PIXELS * step));
                parallel::each(tasks, 4 * height * width, |(out, samples)| {
                    let (pairs, at) = (out.iter_mut().zip(samples.chunks_exact(step)), plane << u8::from(self.is_wide));
                    if self.is_wide && !T::INTEGER {
                        let wide = |pixel: &[u8]| f64::from(u16::from_be_bytes([pixel[at], pixel[at + 1]])) / 65535.0;
                        pairs.for_each(|(value, pixel)| *value = T::from_f64(wide(pixel)));
                    } else {
                        pairs.for_each(|(value, pixel)| *value = levels[usize::from(pixel[at])]);
                    }
                    Ok(())
                })
            })
        })
    }

    pub fn planes(&self, chosen: &[usize], dtype: DType) -> Result<View> {
        match dtype {
            DType::Byte => self.planes_of::<u8>(chosen),
            DType::Float => self.planes_of::<f32>(chosen),
            _ => as_type(&self.planes_of::<f64>(chosen)?, dtype),
        }
    }
}
