//! Kernels, and the filters that convolve with them.

use super::picture::{Extent, as_type, doubles, filled, finished, paste, region};
use super::scale::{self, Mode};
use crate::element::DType;
use crate::error::Result;
use crate::ops::copy::converted;
use crate::ops::dest::fresh;
use crate::ops::signal::conv;
use crate::tensor::View;

/// A kernel that falls away from its centre. Each pair is for rows and then columns, as parts of the kernel's size.
pub struct Bell {
    pub extent: Extent,
    pub sigma: [f64; 2],
    pub mean: [f64; 2],
    pub amplitude: f64,
    pub normalize: bool,
}

impl Bell {
    fn blur(size: usize, sigma: f64) -> Result<View> {
        let extent = Extent { height: size, width: size };
        Self { extent, sigma: [sigma; 2], mean: [0.5; 2], amplitude: 1.0, normalize: true }.gaussian(DType::Double)
    }

    /// `profile` takes half the squared distance from the centre, in sigmas.
    fn sampled(&self, dtype: DType, profile: fn(f64) -> f64) -> Result<View> {
        let sizes = [self.extent.height, self.extent.width];
        let squared = |axis: usize, at: usize| {
            let size = sizes[axis] as f64;
            ((at as f64 + 0.5 - self.mean[axis] * size) / (self.sigma[axis] * size)).powi(2)
        };
        let kernel = fresh(&sizes, |out: &mut [f64]| {
            for (nth, value) in out.iter_mut().enumerate() {
                *value = self.amplitude * profile((squared(0, nth / sizes[1]) + squared(1, nth % sizes[1])) / 2.0);
            }
            if self.normalize {
                let total: f64 = out.iter().sum();
                out.iter_mut().for_each(|value| *value /= total);
            }
            Ok(())
        })?;
        finished(kernel, dtype)
    }

    pub fn gaussian(&self, dtype: DType) -> Result<View> {
        self.sampled(dtype, |distance| (-distance).exp())
    }

    pub fn laplacian(&self, dtype: DType) -> Result<View> {
        self.sampled(dtype, |distance| (1.0 - distance) * (-distance).exp())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Overlap {
    Valid,
    Full,
    Same,
}

/// A kernel of two dimensions serves every plane.
pub fn convolve(picture: &View, kernel: &View, overlap: Overlap) -> Result<View> {
    let (extent, mut kernel) = (Extent::of(picture)?, as_type(kernel, picture.dtype())?);
    if kernel.ndim() == 2 {
        kernel = kernel.with(kernel.broadcast(&Extent::of(&kernel)?.like(picture))?);
    }
    let result = conv::convolve(picture, &kernel, 2, true, overlap != Overlap::Valid)?;
    if overlap != Overlap::Same {
        return Ok(result);
    }
    let corner = [2, 1].map(|from_end| (kernel.sizes()[kernel.ndim() - from_end] - 1) / 2);
    converted(&region(&result, corner, extent)?, picture.dtype())
}

/// Each level is picked from the one before it, blurred.
pub fn pyramid(picture: &View, scales: &[f64]) -> Result<Vec<View>> {
    let (extent, blur) = (Extent::of(picture)?, Bell::blur(3, 0.25)?);
    let mut levels: Vec<View> = Vec::new();
    for &factor in scales {
        let source = match levels.last() {
            Some(last) => finished(convolve(&as_type(last, DType::Double)?, &blur, Overlap::Same)?, picture.dtype())?,
            None => picture.clone(),
        };
        levels.push(scale::scale(&source, scale::times(extent, factor, 1.0)?, Mode::Simple)?);
    }
    Ok(levels)
}

fn mapped(sizes: &[usize], value: &dyn Fn(usize) -> f64) -> Result<View> {
    fresh(sizes, |out: &mut [f64]| {
        out.iter_mut().enumerate().for_each(|(nth, place)| *place = value(nth));
        Ok(())
    })
}

/// Local contrast normalisation: the standardised picture, less its local mean, over its local deviation if above 1.
pub fn normalise_contrast(picture: &View, kernel: Option<View>) -> Result<View> {
    let (&[height, width] | &[1, height, width]) = picture.sizes() else {
        fail!(Value, "a grey picture is needed, not {}", picture.shape())
    };
    let kernel = kernel.map_or_else(|| Bell::blur(9, 1.591 / 9.0), Ok)?;
    let (pixels, count) = (doubles(picture)?, picture.count() as f64);
    let mean = pixels.iter().sum::<f64>() / count;
    let deviation = (pixels.iter().map(|pixel| (pixel - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
    let standard = |nth: usize| (pixels[nth] - mean) / deviation;
    let moment =
        |power| convolve(&mapped(&[height, width], &|nth| standard(nth).powi(power))?, &kernel, Overlap::Valid);
    let (means, squares) = (moment(1)?, moment(2)?);
    let (valid, window) = (Extent::of(&means)?, Extent::of(&kernel)?);
    let (means, squares) = (doubles(&means)?, doubles(&squares)?);
    mapped(&[valid.height, valid.width], &|nth| {
        let centre = (nth / valid.width + window.height / 2) * width + nth % valid.width + window.width / 2;
        (standard(centre) - means[nth]) / (squares[nth] - means[nth].powi(2)).max(1.0).sqrt()
    })
}

/// Erodes or dilates a picture of 0s and 1s, which is taken to be `pad` beyond its border.
pub fn morph(picture: &View, kernel: Option<View>, pad: f64, erodes: bool) -> Result<View> {
    let kernel =
        kernel.map_or_else(|| filled(DType::Double, &[3, 3], 1.0), |kernel| as_type(&kernel, DType::Double))?;
    let (extent, window) = (Extent::of(picture)?, Extent::of(&kernel)?);
    ensure!(
        kernel.ndim() == 2 && window.pixels() % 2 == 1,
        Value,
        "the kernel must have an odd height and width, not {}",
        kernel.shape()
    );
    let outer = Extent { height: extent.height + window.height - 1, width: extent.width + window.width - 1 };
    let padded = filled(DType::Double, &outer.like(picture), pad)?;
    paste(&padded, [window.height / 2, window.width / 2], picture)?;
    let total: f64 = doubles(&kernel)?.iter().sum();
    let kernel = kernel.with(kernel.broadcast(&window.like(picture))?);
    let counts = doubles(&conv::convolve(&padded, &kernel, 2, erodes, false)?)?;
    let is_set = |count: f64| if erodes { count == total } else { count > 0.0 };
    as_type(&mapped(picture.sizes(), &|nth| u8::from(is_set(counts[nth])).into())?, picture.dtype())
}
