//! What every function does first and last: measuring a picture, and going to and from Double.

use crate::element::{DType, Scalar};
use crate::error::Result;
use crate::memory::Slice;
use crate::ops::copy::{converted, copy, dense, fill, modify};
use crate::tensor::{Dims, View};

/// No picture that is read or made has more pixels than 16384 x 16384.
const MOST_PIXELS: usize = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub height: usize,
    pub width: usize,
}

impl Extent {
    pub fn new(height: usize, width: usize) -> Result<Self> {
        ensure!(height > 0 && width > 0, Value, "a picture cannot be {width} wide and {height} high");
        ensure!(
            height.saturating_mul(width) <= MOST_PIXELS,
            Value,
            "a picture {width} wide and {height} high is too large: the limit is {MOST_PIXELS} pixels"
        );
        Ok(Self { height, width })
    }

    /// Computed sizes are truncated, to at least 1.
    pub fn truncated(height: f64, width: f64) -> Result<Self> {
        ensure!(!height.is_nan() && !width.is_nan(), Value, "a picture's size cannot be NaN");
        Self::new((height as usize).max(1), (width as usize).max(1))
    }

    pub fn of(picture: &View) -> Result<Self> {
        match *picture.sizes() {
            [height, width] | [_, height, width] => Ok(Self { height, width }),
            _ => fail!(Value, "a picture is height x width or planes x height x width, not {}", picture.shape()),
        }
    }

    /// That of a destination, which must have the planes of `source`.
    pub fn of_destination(destination: &View, source: &View) -> Result<Self> {
        let extent = Self::of(destination)?;
        ensure!(
            *extent.like(source) == *destination.sizes(),
            Value,
            "the destination, {}, does not have the planes of the source, {}",
            destination.shape(),
            source.shape()
        );
        Ok(extent)
    }

    pub fn pixels(self) -> usize {
        self.height * self.width
    }

    /// The sizes of a picture of this extent with the planes of another.
    pub(super) fn like(self, other: &View) -> Dims {
        other.sizes().iter().take(other.ndim().saturating_sub(2)).copied().chain([self.height, self.width]).collect()
    }
}

/// The part of a picture, or of several, that starts at a row and a column.
pub(super) fn region(picture: &View, [top, left]: [usize; 2], extent: Extent) -> Result<View> {
    let rows = picture.narrow(picture.ndim() - 2, top as i64, extent.height as i64)?;
    Ok(picture.with(rows.narrow(picture.ndim() - 1, left as i64, extent.width as i64)?))
}

pub(super) fn filled(dtype: DType, sizes: &[usize], value: f64) -> Result<View> {
    let canvas = View::unfilled(dtype, sizes)?;
    fill(&canvas, Scalar::Float(value))?;
    Ok(canvas)
}

pub(super) fn paste(canvas: &View, corner: [usize; 2], picture: &View) -> Result<()> {
    copy(&region(canvas, corner, Extent::of(picture)?)?, picture)
}

pub(super) fn as_type(x: &View, dtype: DType) -> Result<View> {
    if x.dtype() == dtype { Ok(x.clone()) } else { converted(x, dtype) }
}

pub(super) fn doubles(x: &View) -> Result<Slice<f64>> {
    dense(x)
}

/// Rounds half up, and clamps.
#[inline(always)]
pub(super) fn nearest_byte(value: f64) -> u8 {
    (value + 0.5) as u8
}

#[inline(always)]
pub(super) fn nearest_level(value: f64) -> f64 {
    nearest_byte(value).into()
}

/// Doubles that have just been computed, as a result of the given type.
pub(super) fn finished(values: View, dtype: DType) -> Result<View> {
    if dtype == DType::Byte {
        modify(&values, &[], |values: &mut [f64]| {
            values.iter_mut().for_each(|value| *value = nearest_level(*value));
            Ok(())
        })?;
    }
    as_type(&values, dtype)
}

/// The weights of Catmull-Rom's spline for four neighbours, a fraction `t` of the way between the middle two.
#[inline(always)]
pub(super) fn catmull_rom(t: f64) -> [f64; 4] {
    let s = 1.0 - t;
    [-0.5 * t * s * s, 1.0 + t * t * (1.5 * t - 2.5), 1.0 + s * s * (1.5 * s - 2.5), -0.5 * s * t * t]
}
