//! Rectangles and text. Whatever falls outside the picture is left out.

use super::picture::{Extent, region};
use crate::element::{DType, Scalar};
use crate::error::Result;
use crate::ops::copy::fill;
use crate::tensor::View;
use std::ops::Range;

/// The printable ASCII characters and then a box for all others, sixteen to a line.
const FONT: &str = include_str!("font.txt");
const GLYPH_WIDTH: usize = 6;
const GLYPH_HEIGHT: usize = 8;

/// Red, green and blue, from 0 to 255.
#[derive(Clone, Copy)]
pub struct Ink([f64; 3]);

impl Ink {
    pub const RED: Self = Self([255.0, 0.0, 0.0]);

    pub fn new(levels: &[f64]) -> Result<Self> {
        let &[red, green, blue, ..] = levels else {
            fail!(Value, "a colour is three levels from 0 to 255, not {levels:?}")
        };
        Ok(Self([red, green, blue].map(|level| level.trunc().clamp(0.0, 255.0))))
    }
}

pub struct Canvas {
    picture: View,
    extent: Extent,
}

/// How text is set.
pub struct Lettering {
    pub ink: Ink,
    pub background: Option<Ink>,
    /// The side of one dot, in pixels.
    pub size: i32,
    pub wraps: bool,
}

impl Canvas {
    pub fn new(picture: View) -> Result<Self> {
        let &[3, height, width] = picture.sizes() else {
            fail!(Value, "only a picture of 3 x height x width can be drawn on, not {}", picture.shape())
        };
        Ok(Self { picture, extent: Extent { height, width } })
    }

    fn paint(&self, rows: Range<i64>, columns: Range<i64>, ink: Ink) -> Result<()> {
        let clipped = |span: Range<i64>, size: usize| span.start.max(0) as usize..size.min(span.end.max(0) as usize);
        let (rows, columns) = (clipped(rows, self.extent.height), clipped(columns, self.extent.width));
        if rows.is_empty() || columns.is_empty() {
            return Ok(());
        }
        let area =
            region(&self.picture, [rows.start, columns.start], Extent { height: rows.len(), width: columns.len() })?;
        let white = if area.dtype() == DType::Byte { 1.0 } else { 255.0 };
        (0..3).try_for_each(|plane| fill(&area.with(area.select(0, plane)), Scalar::Float(ink.0[plane] / white)))
    }

    /// Each line starts half its thickness, rounded down, before its coordinate.
    pub fn rectangle(&self, corners: [i32; 4], thickness: i32, ink: Ink) -> Result<()> {
        let thickness = i64::from(thickness);
        let [left, top, right, bottom] = corners.map(|at| i64::from(at) - thickness / 2);
        for (row, column) in [(top, left), (bottom, right)] {
            self.paint(row..row + thickness, left..right + thickness, ink)?;
            self.paint(top..bottom + thickness, column..column + thickness, ink)?;
        }
        Ok(())
    }

    fn glyph(&self, character: char, [top, left]: [i64; 2], lettering: &Lettering) -> Result<()> {
        let nth = if (' '..='~').contains(&character) { character as usize - 32 } else { 95 };
        let dot = |start: i64, nth: usize| {
            let start = start + nth as i64 * i64::from(lettering.size);
            start..start + i64::from(lettering.size)
        };
        for (y, line) in FONT.lines().skip(nth / 16 * GLYPH_HEIGHT).take(GLYPH_HEIGHT).enumerate() {
            for (x, mark) in line.bytes().skip(nth % 16 * GLYPH_WIDTH).take(GLYPH_WIDTH).enumerate() {
                if let Some(ink) = if mark == b'#' { Some(lettering.ink) } else { lettering.background } {
                    self.paint(dot(top, y), dot(left, x), ink)?;
                }
            }
        }
        Ok(())
    }

    /// A new line starts under the first; one that is wrapped starts at the picture's edge.
    pub fn text(&self, text: &str, corner: [i32; 2], lettering: &Lettering) -> Result<()> {
        ensure!(lettering.size > 0, Value, "the size of text must be at least 1, not {}", lettering.size);
        let [advance, leading] = [GLYPH_WIDTH, GLYPH_HEIGHT].map(|dots| dots as i64 * i64::from(lettering.size));
        let ([mut top, margin], width) = (corner.map(i64::from), self.extent.width as i64);
        for line in text.lines() {
            let mut left = margin;
            for character in line.chars() {
                if lettering.wraps && left + advance >= width {
                    (top, left) = (top + leading, 0);
                }
                if top >= self.extent.height as i64 || left >= width {
                    break;
                }
                self.glyph(character, [top, left], lettering)?;
                left += advance;
            }
            top = top.saturating_add(leading).min(self.extent.height as i64);
        }
        Ok(())
    }
}
