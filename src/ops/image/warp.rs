//! Transforms that read each pixel from a computed position: rotation, polar coordinates, flow fields and matrices.

use super::picture::{Extent, as_type, catmull_rom, doubles, nearest_byte};
use crate::element::{DType, Element};
use crate::error::Result;
use crate::memory::Array;
use crate::ops::copy::{dense, reshaped};
use crate::ops::{Dest, dest};
use crate::parallel;
use crate::tensor::View;
use std::f64::consts::{PI, TAU};

#[derive(Clone, Copy, PartialEq)]
pub enum Interpolation {
    Simple,
    Bilinear,
    /// Reads missing neighbours as the pad value.
    Bicubic,
    /// Of radius 3. Repeats the border.
    Lanczos,
}

/// How a position is read.
#[derive(Clone, Copy)]
pub struct Reading {
    pub interpolation: Interpolation,
    /// Whether a position outside the picture reads its border, rather than the pad value.
    pub clamps: bool,
    pub pad: f64,
}

/// The row and column that an output pixel reads, inside the source; or none, for the pad value.
type Position = Option<[f64; 2]>;

/// Writes the positions of one row of the output.
type Locate<'a> = &'a (dyn Fn(usize, &mut [Position]) + Sync);

struct Source<'a, T> {
    pixels: &'a [T],
    extent: Extent,
    pad: f64,
}

impl<T: Element> Source<'_, T> {
    /// Fills a row of every plane. `weights` is given the fraction past the last of the first `N / 2` neighbours.
    #[inline(always)]
    fn row<const N: usize>(&self, out: &mut [T], positions: &[Position], weights: impl Fn(f64) -> [f64; N]) {
        let (width, pads) = (positions.len(), N == 4);
        let finished =
            |value: f64| if T::DTYPE == DType::Byte { nearest_byte(value).cast() } else { value.cast::<T>() };
        let neighbours = |at: f64, size: usize| {
            let whole = (if N == 1 { at + 0.5 } else { at }) as i64;
            let (mut weights, mut places) = (weights(at - whole as f64), [0; N]);
            for nth in 0..N {
                let place = whole + nth as i64 - (N as i64 - 1) / 2;
                places[nth] = place.max(0).min(size as i64 - 1) as usize;
                if pads && places[nth] as i64 != place {
                    weights[nth] = 0.0;
                }
            }
            (places, weights)
        };
        for (x, &position) in positions.iter().enumerate() {
            let Some([row, column]) = position else {
                out[x..].iter_mut().step_by(width).for_each(|pixel| *pixel = finished(self.pad));
                continue;
            };
            let (rows, down) = neighbours(row, self.extent.height);
            let (columns, across) = neighbours(column, self.extent.width);
            let missing =
                if pads { self.pad * (1.0 - down.iter().sum::<f64>() * across.iter().sum::<f64>()) } else { 0.0 };
            let (mut plane, mut place) = (0, x);
            while place < out.len() {
                let mut sum = missing;
                for (row, weight) in rows.into_iter().zip(down) {
                    let row = &self.pixels[plane + row * self.extent.width..];
                    sum += weight * (0..N).map(|nth| across[nth] * row[columns[nth]].to_f64()).sum::<f64>();
                }
                out[place] = finished(sum);
                (plane, place) = (plane + self.extent.pixels(), place + width);
            }
        }
    }

    /// A row of every plane lies together in the result, so that each position is worked out once.
    fn rows(&self, to: Extent, interpolation: Interpolation, locate: Locate<'_>) -> Result<View> {
        let planes = self.pixels.len() / self.extent.pixels();
        dest::fresh(&[to.height, planes, to.width], |out: &mut [T]| {
            let (len, work) = (planes * to.width, 32 * out.len());
            let step = parallel::items_per_task(to.height, 32 * len);
            crate::memory::probe(to.width * size_of::<Position>())?;
            parallel::each(out.chunks_mut(step * len).enumerate(), work, |(task, out)| {
                let positions = &mut vec![None; to.width];
                for (y, out) in (task * step..).zip(out.chunks_exact_mut(len)) {
                    locate(y, positions);
                    match interpolation {
                        Interpolation::Simple => self.row(out, positions, |_| [1.0]),
                        Interpolation::Bilinear => self.row(out, positions, |t| [1.0 - t, t]),
                        Interpolation::Bicubic => self.row(out, positions, catmull_rom),
                        Interpolation::Lanczos => self.row(out, positions, lanczos),
                    }
                }
                Ok(())
            })
        })
    }
}

fn lanczos(fraction: f64) -> [f64; 6] {
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    let weights = [2.0, 1.0, 0.0, -1.0, -2.0, -3.0].map(|step| sinc(fraction + step) * sinc((fraction + step) / 3.0));
    let total: f64 = weights.iter().sum();
    weights.map(|weight| weight / total)
}

fn remap(
    picture: &View,
    to: Extent,
    interpolation: Interpolation,
    pad: f64,
    position: impl Fn(usize, usize) -> Position + Sync,
) -> Result<View> {
    let locate = |y, row: &mut [Position]| row.iter_mut().enumerate().for_each(|(x, slot)| *slot = position(y, x));
    let extent = Extent::of(picture)?;
    let rows = match picture.dtype() {
        DType::Byte => Source::<u8> { pixels: &dense(picture)?, extent, pad }.rows(to, interpolation, &locate),
        DType::Float => Source::<f32> { pixels: &dense(picture)?, extent, pad }.rows(to, interpolation, &locate),
        _ => Source { pixels: &doubles(picture)?, extent, pad }.rows(to, interpolation, &locate),
    };
    let rows = as_type(&rows?, picture.dtype())?;
    reshaped(Dest(None), &rows.with(rows.transpose(0, 1)), &to.like(picture))
}

/// The last row and the last column.
fn far_corner(extent: Extent) -> [f64; 2] {
    [extent.height, extent.width].map(|size| (size - 1) as f64)
}

/// The nearest position inside the picture, if `at` is at most `margin` outside it.
#[inline]
fn inside(at: [f64; 2], corner: [f64; 2], margin: f64) -> Option<[f64; 2]> {
    let is_near = |axis: usize| at[axis] >= -margin && at[axis] <= corner[axis] + margin;
    (is_near(0) && is_near(1)).then(|| [at[0].max(0.0).min(corner[0]), at[1].max(0.0).min(corner[1])])
}

impl Reading {
    fn read(self, picture: &View, to: Extent, position: impl Fn(usize, usize) -> [f64; 2] + Sync) -> Result<View> {
        let (corner, margin) = (far_corner(Extent::of(picture)?), if self.clamps { f64::INFINITY } else { 0.0 });
        remap(picture, to, self.interpolation, self.pad, |y, x| inside(position(y, x), corner, margin))
    }
}

/// `field` holds the rows and then the columns to read; with `offsets`, counted from the pixel itself.
pub fn warp(picture: &View, field: &View, offsets: bool, reading: Reading) -> Result<View> {
    let &[2, height, width] = field.sizes() else {
        fail!(Value, "the field must be 2 x height x width, not {}", field.shape())
    };
    let (field, own) = (doubles(field)?, f64::from(u8::from(offsets)));
    let (rows, columns) = field.split_at(height * width);
    reading.read(picture, Extent { height, width }, |y, x| {
        [own * y as f64 + rows[y * width + x], own * x as f64 + columns[y * width + x]]
    })
}

/// Reads `centre + matrix * (position - centre) - translation`, with rows first.
pub fn affine(picture: &View, matrix: &View, translation: &[f64], reading: Reading) -> Result<View> {
    ensure!(matrix.sizes() == [2, 2], Value, "the matrix must be 2x2, not {}", matrix.shape());
    ensure!(translation.len() == 2, Value, "the translation must be two numbers, y and x, not {}", translation.len());
    let (extent, matrix) = (Extent::of(picture)?, doubles(matrix)?);
    let (centre, matrix) = (far_corner(extent).map(|last| last / 2.0), &*matrix);
    reading.read(picture, extent, |y, x| {
        let (y, x) = (y as f64 - centre[0], x as f64 - centre[1]);
        [0, 1].map(|axis| centre[axis] + matrix[2 * axis] * y + matrix[2 * axis + 1] * x - translation[axis])
    })
}

pub fn rotate(picture: &View, angle: f64, interpolation: Interpolation) -> Result<View> {
    let extent = Extent::of(picture)?;
    let (corner, (sin, cos)) = (far_corner(extent), angle.sin_cos());
    let [middle_row, middle_column] = corner.map(|last| last / 2.0);
    remap(picture, extent, interpolation, 0.0, |y, x| {
        let (y, x) = (y as f64 - middle_row, x as f64 - middle_column);
        inside([middle_row + x * sin + y * cos, middle_column + x * cos - y * sin], corner, 0.5)
    })
}

/// Rows are angles and columns are radii, which reach the corners if `full`, and else the nearest side.
pub fn polar(picture: &View, to: Option<Extent>, interpolation: Interpolation, full: bool, log: bool) -> Result<View> {
    let from = Extent::of(picture)?;
    let side = from.height.max(from.width);
    let to = to.map_or_else(|| Extent::new(side, side), Ok)?;
    let (corner, centre) = (far_corner(from), [from.height, from.width].map(|size| size as f64 / 2.0));
    let reach = if full { centre[0].hypot(centre[1]) } else { centre[0].min(centre[1]) };
    let radii = &*Array::from_fn(to.width, |x| match log {
        true => reach.powf(x as f64 / to.width as f64),
        false => reach * x as f64 / to.width as f64,
    })?;
    let directions = &*Array::from_fn(to.height, |y| <[f64; 2]>::from((TAU * y as f64 / to.height as f64).sin_cos()))?;
    remap(picture, to, interpolation, 0.0, |y, x| {
        let [sin, cos] = directions[y];
        let at = [centre[0] + radii[x] * cos, centre[1] - radii[x] * sin];
        let pixel = inside(at.map(f64::floor), corner, 0.0)?;
        let has_neighbours = pixel[0] < corner[0] && pixel[1] < corner[1];
        Some(if interpolation == Interpolation::Bilinear && has_neighbours { at } else { pixel })
    })
}
