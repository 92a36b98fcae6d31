//! The sample picture: three lit balls on a chequered floor, which has edges, gradients and fine detail at any size.

use super::colour::Colour;
use super::picture::{Extent, finished, nearest_level};
use crate::element::DType;
use crate::error::Result;
use crate::ops::dest::fresh;
use crate::tensor::View;

const HORIZON: f64 = 0.42;
/// From back to front: the centre's `x` and `y` and the radius, as parts of the picture, and the colour.
const BALLS: [([f64; 3], Colour); 3] = [
    ([0.72, 0.46, 0.13], [0.3, 0.7, 0.4]),
    ([0.36, 0.52, 0.23], [0.85, 0.35, 0.3]),
    ([0.68, 0.75, 0.14], [0.9, 0.75, 0.3]),
];

fn mixed(from: Colour, to: Colour, part: f64) -> Colour {
    [0, 1, 2].map(|nth| from[nth] + part * (to[nth] - from[nth]))
}

fn scene(x: f64, y: f64) -> Colour {
    const HAZE: Colour = [0.88, 0.86, 0.82];
    for ([centre_x, centre_y, radius], colour) in BALLS.into_iter().rev() {
        let (u, v) = ((x - centre_x) / radius, (y - centre_y) / radius);
        if u.hypot(v) < 1.0 {
            let light = (0.7 * (1.0 - u * u - v * v).max(0.0).sqrt() - 0.45 * u - 0.55 * v).max(0.0);
            return mixed(colour.map(|part| part * (0.4 + 0.6 * light)), [1.0; 3], light.powi(40));
        }
    }
    if y <= HORIZON {
        return mixed([0.3, 0.5, 0.8], HAZE, y / HORIZON);
    }
    let distance = 1.0 / (y - HORIZON);
    let is_dark = (((x - 0.5) * 3.0 * distance).floor() + (2.0 * distance).floor()) % 2.0 == 0.0;
    let is_shaded =
        BALLS.iter().any(|([u, v, radius], _)| (x - u - radius / 3.0).hypot(4.0 * (y - v - radius)) < *radius);
    let tile = if is_dark { [0.3, 0.28, 0.35] } else { [0.8, 0.76, 0.68] };
    mixed(HAZE, tile.map(|part| if is_shaded { 0.6 * part } else { part }), (-distance / 12.0).exp())
}

/// With the 256 levels of a picture that was loaded.
pub fn still_life(extent: Extent, dtype: DType) -> Result<View> {
    let picture = fresh(&[3, extent.height, extent.width], |out: &mut [f64]| {
        for pixel in 0..extent.pixels() {
            let (x, y) = ((pixel % extent.width) as f64, (pixel / extent.width) as f64);
            for (plane, part) in scene(x / extent.width as f64, y / extent.height as f64).into_iter().enumerate() {
                out[plane * extent.pixels() + pixel] = nearest_level(255.0 * part) / 255.0;
            }
        }
        Ok(())
    })?;
    finished(picture, dtype)
}
