//! Making tensors fit to look at: stretching their range to [0, 1], and laying several out in a grid.

use super::picture::{Extent, as_type, doubles, filled, paste};
use crate::element::DType;
use crate::error::Result;
use crate::ops::copy::{converted, copy, modify};
use crate::tensor::View;

/// The values that become 0 and 1. One that is not given comes from the data.
#[derive(Clone, Copy)]
pub struct Range {
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// Whether the data's range is widened to have 0 in its middle.
    pub symmetric: bool,
    /// Whether values outside the range are clamped.
    pub saturate: bool,
}

fn extremes(values: &[f64]) -> (f64, f64) {
    values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &value| (low.min(value), high.max(value)))
}

impl Range {
    fn stretch(self, values: &mut [f64]) {
        let (mut low, mut high) = extremes(values);
        if self.symmetric {
            high = high.abs().max(low.abs());
            low = -high;
        }
        let (low, high) = (self.min.unwrap_or(low), self.max.unwrap_or(high));
        let span = if high == low { 1.0 } else { high - low };
        for value in values {
            let part = (*value - low) / span;
            *value = if self.saturate { part.clamp(0.0, 1.0) } else { part };
        }
    }

    /// A copy in Double, in which each run of `len` elements is stretched by itself.
    fn stretched(self, x: &View, len: usize) -> Result<View> {
        let values = converted(x, DType::Double)?;
        modify(&values, &[], |values: &mut [f64]| {
            values.chunks_mut(len.max(1)).for_each(|run| self.stretch(run));
            Ok(())
        })?;
        Ok(values)
    }

    pub fn apply(self, x: &View, dtype: DType) -> Result<View> {
        as_type(&self.stretched(x, x.count())?, dtype)
    }
}

/// Pictures of one size as `count x planes x height x width`.
pub fn stacked(pictures: &[View]) -> Result<View> {
    let Some(first) = pictures.first() else { fail!(Value, "there are no pictures to show") };
    let extent = Extent::of(first)?;
    let sizes = [pictures.len(), first.count() / extent.pixels(), extent.height, extent.width];
    let stack = View::unfilled(DType::Double, &sizes)?;
    for (nth, picture) in pictures.iter().enumerate() {
        ensure!(
            picture.count() == first.count(),
            Value,
            "pictures of {} and {} differ",
            first.shape(),
            picture.shape()
        );
        copy(&stack.with(stack.select(0, nth)), picture)?;
    }
    Ok(stack)
}

pub struct Grid {
    pub padding: usize,
    pub per_row: usize,
    /// Whether each picture is stretched by itself.
    pub each: bool,
    pub range: Range,
}

impl Grid {
    /// One or three planes are one picture, and any other number are several.
    pub fn arrange(&self, pictures: &View, dtype: DType) -> Result<View> {
        let (count, height, width) = match *pictures.sizes() {
            [_, _] | [1 | 3, _, _] => return self.range.apply(pictures, dtype),
            [count, height, width] | [count, 1 | 3, height, width] => (count, height, width),
            _ => fail!(Value, "HxW, KxHxW, Kx1xHxW or Kx3xHxW can be shown, but not {}", pictures.shape()),
        };
        ensure!(self.per_row > 0, Value, "nrow must be at least 1");
        let pictures = match self.each {
            true => self.range.stretched(pictures, pictures.count() / count)?,
            false => as_type(pictures, DType::Double)?,
        };
        let picture = |nth| pictures.with(pictures.select(0, nth));
        let (columns, cell) = (self.per_row.min(count), [height, width].map(|size| size.saturating_add(self.padding)));
        let extent = Extent::new(cell[0].saturating_mul(count.div_ceil(columns)), cell[1].saturating_mul(columns))?;
        let grid = filled(DType::Double, &extent.like(&picture(0)), extremes(&doubles(&pictures)?).1)?;
        for nth in 0..count {
            let corner = [nth / columns * cell[0], nth % columns * cell[1]];
            paste(&grid, corner.map(|start| start + self.padding / 2), &picture(nth))?;
        }
        if self.each { as_type(&grid, dtype) } else { self.range.apply(&grid, dtype) }
    }
}
