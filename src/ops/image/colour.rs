//! Colour spaces and colour maps.

use super::picture::{Extent, doubles, finished};
use crate::element::DType;
use crate::error::Result;
use crate::ops::dest::fresh;
use crate::parallel;
use crate::tensor::View;

pub type Colour = [f64; 3];

#[inline(always)]
fn product<const N: usize>(matrix: [Colour; N], [a, b, c]: Colour) -> [f64; N] {
    matrix.map(|row| row[0] * a + row[1] * b + row[2] * c)
}

const LUMA: Colour = [0.299, 0.587, 0.114];

pub fn rgb_to_yuv(rgb: Colour) -> Colour {
    product([LUMA, [-0.14713, -0.28886, 0.436], [0.615, -0.51499, -0.10001]], rgb)
}

pub fn yuv_to_rgb(yuv: Colour) -> Colour {
    product([[1.0, 0.0, 1.13983], [1.0, -0.39465, -0.58060], [1.0, 2.03211, 0.0]], yuv)
}

pub fn normalised(rgb: Colour) -> Colour {
    rgb.map(|part| part / (rgb[0] + rgb[1] + rgb[2] + 1e-6))
}

/// The hue as a part of the circle, the smallest component and the largest.
fn hue_and_range([r, g, b]: Colour) -> Colour {
    let (low, high) = (r.min(g).min(b), r.max(g).max(b));
    let sixths = match high - low {
        0.0 => 0.0,
        chroma if high == r => (g - b) / chroma + if g < b { 6.0 } else { 0.0 },
        chroma if high == g => (b - r) / chroma + 2.0,
        chroma => (r - g) / chroma + 4.0,
    };
    [sixths / 6.0, low, high]
}

/// The colour of a hue whose largest component is `high`, and whose smallest is `chroma` less.
fn of_hue(hue: f64, high: f64, chroma: f64) -> Colour {
    [5.0, 3.0, 1.0].map(|phase| {
        let turned = phase + 6.0 * hue;
        let sixths = turned - 6.0 * (turned / 6.0).floor();
        high - chroma * sixths.min(4.0 - sixths).clamp(0.0, 1.0)
    })
}

pub fn rgb_to_hsv(rgb: Colour) -> Colour {
    let [hue, low, high] = hue_and_range(rgb);
    [hue, if low == high { 0.0 } else { (high - low) / high }, high]
}

pub fn hsv_to_rgb([hue, saturation, value]: Colour) -> Colour {
    of_hue(hue, value, value * saturation)
}

pub fn rgb_to_hsl(rgb: Colour) -> Colour {
    let [hue, low, high] = hue_and_range(rgb);
    let sum = low + high;
    [hue, if low == high { 0.0 } else { (high - low) / sum.min(2.0 - sum) }, sum / 2.0]
}

pub fn hsl_to_rgb([hue, saturation, lightness]: Colour) -> Colour {
    let reach = saturation * lightness.min(1.0 - lightness);
    of_hue(hue, lightness + reach, 2.0 * reach)
}

/// D65, in XYZ.
const WHITE: Colour = [0.950456, 1.0, 1.088754];
/// CIE's constants for the straight part of the lightness curve: where it ends, and its slope.
const EPSILON: f64 = 216.0 / 24389.0;
const KAPPA: f64 = 24389.0 / 27.0;

pub fn rgb_to_lab(rgb: Colour) -> Colour {
    let linear = rgb.map(|part| if part <= 0.04045 { part / 12.92 } else { ((part + 0.055) / 1.055).powf(2.4) });
    let to_xyz = [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]];
    let xyz = product(to_xyz, linear);
    let [x, y, z] = [0, 1, 2].map(|nth| match xyz[nth] / WHITE[nth] {
        part if part > EPSILON => part.cbrt(),
        part => (KAPPA * part + 16.0) / 116.0,
    });
    [116.0 * y - 16.0, 500.0 * (x - y), 200.0 * (y - z)]
}

pub fn lab_to_rgb([lightness, a, b]: Colour) -> Colour {
    let y = (lightness + 16.0) / 116.0;
    let parts = [y + a / 500.0, y, y - b / 200.0]
        .map(|root| if root.powi(3) > EPSILON { root.powi(3) } else { (116.0 * root - 16.0) / KAPPA });
    let from_xyz =
        [[3.2404542, -1.5371385, -0.4985314], [-0.9692660, 1.8760108, 0.0415560], [0.0556434, -0.2040259, 1.0572252]];
    product(from_xyz, [0, 1, 2].map(|nth| parts[nth] * WHITE[nth]))
        .map(|part| if part <= 0.0031308 { 12.92 * part } else { 1.055 * part.powf(1.0 / 2.4) - 0.055 })
}

/// The first `planes` planes of `change` of each colour. A fourth is the picture's own.
fn recoloured(picture: &View, planes: usize, change: fn(Colour) -> Colour) -> Result<View> {
    let &[3 | 4, height, width] = picture.sizes() else {
        fail!(Value, "a colour picture is 3 x height x width, not {}", picture.shape())
    };
    let (pixels, len, is_bytes) = (&*doubles(picture)?, height * width, picture.dtype() == DType::Byte);
    // Bytes give exactly the rounded result of the same picture in Float.
    let unit = |level: f64| if is_bytes { f64::from(level as f32 / 255.0) } else { level };
    let level = |unit: f64| if is_bytes { f64::from(unit as f32 * 255.0) } else { unit };
    let changed = fresh(&[planes, height, width], |out: &mut [f64]| {
        parallel::run(8 * pixels.len(), || {
            for pixel in 0..len {
                let colour = change([0, len, 2 * len].map(|plane| unit(pixels[plane + pixel])));
                for (plane, part) in colour.into_iter().enumerate().take(planes) {
                    out[plane * len + pixel] = level(part);
                }
            }
            if planes == 4 {
                out[3 * len..].copy_from_slice(&pixels[3 * len..]);
            }
        });
        Ok(())
    })?;
    finished(changed, picture.dtype())
}

pub fn convert(picture: &View, change: fn(Colour) -> Colour) -> Result<View> {
    recoloured(picture, picture.sizes().first().copied().unwrap_or(0), change)
}

/// [`convert`] to or from a space whose values bytes cannot hold.
pub fn convert_signed(picture: &View, change: fn(Colour) -> Colour) -> Result<View> {
    with_type!(picture.dtype(), _Real => convert(picture, change); Float f32, Double f64;
        "cannot hold the values of this colour space: convert it with .float(), and divide bytes by 255")
}

pub fn luma(picture: &View) -> Result<View> {
    recoloured(picture, 1, |rgb| [product([LUMA], rgb)[0]; 3])
}

fn colour_table(count: usize, dtype: DType, mut colour: impl FnMut(usize) -> Colour) -> Result<View> {
    let table = fresh(&[count, 3], |out: &mut [f64]| {
        out.chunks_exact_mut(3).enumerate().for_each(|(nth, row)| row.copy_from_slice(&colour(nth)));
        Ok(())
    })?;
    finished(table, dtype)
}

/// Colours that are easy to tell apart.
pub fn distinct_map(count: usize, dtype: DType) -> Result<View> {
    // Summed step by step, as in Torch7: the rounding decides where the saturation wraps.
    let mut ninths = 0.0;
    colour_table(count, dtype, |nth| {
        let saturation = ninths % 0.7 + 0.3;
        ninths += 1.0 / 9.0;
        hsl_to_rgb([(nth * 39 % 360) as f64 / 360.0, saturation, 0.5])
    })
}

/// From blue at 0 to red at 1.
fn jet(part: f64) -> Colour {
    [3.0, 2.0, 1.0].map(|peak: f64| (1.5 - (4.0 * part - peak).abs()).clamp(0.0, 1.0))
}

pub fn jet_map(count: usize, dtype: DType) -> Result<View> {
    colour_table(count, dtype, |nth| jet((nth + 1) as f64 / count as f64))
}

/// Colours levels, from 1 to the largest, by the jet map.
pub fn levels_to_jet(levels: &View) -> Result<View> {
    let extent = match *levels.sizes() {
        [width] => Extent { height: 1, width },
        [height, width] | [1, height, width] => Extent { height, width },
        _ => fail!(Value, "the levels must be one plane, not {}", levels.shape()),
    };
    let (values, white) = (doubles(levels)?, if levels.dtype() == DType::Byte { 255.0 } else { 1.0 });
    if let Some(level) = values.iter().find(|&&level| !(level > 0.0 && level.is_finite())) {
        fail!(Value, "levels count from 1, but one is {level}");
    }
    let top = values.iter().copied().fold(1.0, f64::max);
    let coloured = fresh(&[3, extent.height, extent.width], |out: &mut [f64]| {
        for (pixel, level) in values.iter().enumerate() {
            for (plane, part) in jet(level.floor().max(1.0) / top).into_iter().enumerate() {
                out[plane * values.len() + pixel] = white * part;
            }
        }
        Ok(())
    })?;
    finished(coloured, levels.dtype())
}
