//! Reading a batch of images of any strides, a patch at a time, in channels-last order.

use super::blocks::{Block, LINE_FLOATS, offsets, padded};
use super::geometry::{Geometry, Scheme};
use super::winograd::{Tile, registers, registers_mut, with_transforms};
use crate::error::Result;
use crate::gemm::indirect::lanes;
use crate::ops::copy::plain;
use crate::ops::nn::planes::padding::Padding;
use crate::strided::copy_matrix;
use crate::tensor::View;
use faer::{MatMut, MatRef};
use std::borrow::Cow;
use std::ops::Range;

/// `batch x channels x height x width`, and what lies beyond its edges.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    data: &'a [f32],
    sizes: [usize; 4],
    strides: [usize; 4],
    padding: Padding,
}

/// Some rows and columns, inside the images or not, of some of their channels.
pub struct Region {
    pub images: Range<usize>,
    pub origin: [isize; 2],
    pub size: [usize; 2],
    pub channels: Range<usize>,
}

impl Region {
    /// What a block reads.
    pub fn of_input(geometry: &Geometry, tile: Tile, block: &Block, channels: Range<usize>) -> Self {
        let ([_, down, across], [images, grid @ ..]) = (block.tiles(tile), &block.0);
        let origin =
            [0, 1].map(|nth| geometry.extents[nth].origin + (grid[nth].start * geometry.extents[nth].stride) as isize);
        Self { images: images.clone(), origin, size: geometry.patch(tile, [down, across]), channels }
    }

    pub fn pixels(&self) -> usize {
        self.images.len() * self.size[0] * self.size[1]
    }
}

/// A region whose channels are adjacent.
#[derive(Clone, Copy)]
pub struct Patch<'a> {
    pub data: &'a [f32],
    /// Between images, rows and pixels.
    pub strides: [usize; 3],
}

impl<'a> Image<'a> {
    /// The view or a copy of it, whichever is aligned and has adjacent channels or adjacent pixels.
    pub fn readable(view: &View) -> Result<Cow<'_, View>> {
        if view.is_aligned() && (view.strides()[1] == 1 || view.strides()[3] == 1) {
            Ok(Cow::Borrowed(view))
        } else {
            plain(view)
        }
    }

    /// `view` must be [readable](Self::readable) Floats in four dimensions.
    pub fn new(view: &'a View, padding: Padding) -> Self {
        let four = |numbers: &[usize]| numbers.try_into().expect("four dimensions");
        Self { data: view.span(), sizes: four(view.sizes()), strides: four(view.strides()), padding }
    }

    pub fn is_channels_last(&self) -> bool {
        self.strides[1] == 1 || self.sizes[1] == 1
    }

    /// Everything from one element on.
    #[inline(always)]
    pub fn from(&self, place: [usize; 4]) -> &'a [f32] {
        &self.data[(0..4).map(|dim| place[dim] * self.strides[dim]).sum::<usize>()..]
    }

    pub fn pixel_stride(&self) -> usize {
        self.strides[3]
    }

    /// The region where it lies, if that is inside the images and they are channels-last.
    pub fn borrow(&self, region: &Region) -> Option<Patch<'a>> {
        let inside = |nth: usize| {
            usize::try_from(region.origin[nth]).ok().filter(|first| first + region.size[nth] <= self.sizes[2 + nth])
        };
        let corner = [region.images.start, region.channels.start, inside(0)?, inside(1)?];
        self.is_channels_last()
            .then(|| Patch { data: self.from(corner), strides: [self.strides[0], self.strides[2], self.strides[3]] })
    }

    /// Copies the region, with its pixels `pitch` apart.
    pub fn stage<'b>(&self, region: &Region, pitch: usize, out: &'b mut [f32]) -> Patch<'b> {
        let ([height, width], [top, left], channels) = (region.size, region.origin, region.channels.len());
        let out = &mut out[..region.pixels() * pitch];
        // Leftovers in the spare lanes could be subnormal, which is slow.
        if channels < padded(channels).min(pitch) {
            out.fill(0.0);
        }
        let place = |at: isize| (at - left).clamp(0, width as isize) as usize;
        let inside = place(0)..place(self.sizes[3] as isize);
        for (image, out) in region.images.clone().zip(out.chunks_exact_mut(height * width * pitch)) {
            for (row, out) in (top..).zip(out.chunks_exact_mut(width * pitch)) {
                let Some(row) = self.padding.source(row as i64, self.sizes[2]) else {
                    out.fill(0.0);
                    continue;
                };
                let from = |column| self.from([image, region.channels.start, row, column]);
                if !inside.is_empty() {
                    let from = from((left + inside.start as isize) as usize);
                    self.copy_pixels(&mut out[inside.start * pitch..inside.end * pitch], pitch, from, channels);
                }
                for column in (0..inside.start).chain(inside.end..width) {
                    let out = &mut out[column * pitch..][..pitch];
                    match self.padding.source((left + column as isize) as i64, self.sizes[3]) {
                        Some(column) => self.copy_pixels(out, pitch, from(column), channels),
                        None => out.fill(0.0),
                    }
                }
            }
        }
        Patch { data: out, strides: [height * width * pitch, width * pitch, pitch] }
    }

    fn copy_pixels(&self, out: &mut [f32], pitch: usize, from: &[f32], channels: usize) {
        let ([_, between_channels, _, between_pixels], pixels) = (self.strides, out.len() / pitch);
        if self.is_channels_last() && between_pixels == pitch && channels == pitch {
            return out.copy_from_slice(&from[..out.len()]);
        }
        let from = match self.is_channels_last() {
            true => MatRef::from_row_major_slice_with_stride(from, pixels, channels, between_pixels),
            false => MatRef::from_column_major_slice_with_stride(from, pixels, channels, between_channels),
        };
        copy_matrix(MatMut::from_row_major_slice_mut(out, pixels, pitch).subcols_mut(0, channels), from);
    }
}

impl Patch<'_> {
    /// The offset of a pixel.
    pub fn at(&self, [row, column]: [usize; 2]) -> usize {
        row * self.strides[1] + column * self.strides[2]
    }

    /// The strides between images, and between rows and columns of positions that are `apart` times the grid's.
    pub fn grid_strides(&self, geometry: &Geometry, apart: usize) -> [usize; 3] {
        let ([image, row, pixel], [down, across]) = (self.strides, &geometry.extents);
        [image, row * down.stride * apart, pixel * across.stride * apart]
    }
}

/// Winograd's transform of a patch: for each phase and point, a matrix with a row for each tile and, for each part of the
/// phase, the channels in whole registers.
pub struct Transformed {
    /// From one part to the next, and from one tile to the next.
    pub part_pitch: usize,
    pub pitch: usize,
    /// From one matrix to the next.
    pub matrix: usize,
    pub len: usize,
}

impl Transformed {
    pub fn new(scheme: &Scheme, tiles: usize, channels: usize) -> Self {
        let (part_pitch, parts) = (padded(channels), scheme.phases.iter().map(Vec::len).max().unwrap_or(0));
        let (pitch, matrices) = (off_the_sets(parts * part_pitch), scheme.phases.len() * scheme.tile.points());
        let matrix = off_the_sets(tiles * pitch);
        Self { part_pitch, pitch, matrix, len: if scheme.tile == Tile::DIRECT { 0 } else { matrices * matrix } }
    }

    /// The pixels of `patch` must be whole registers.
    pub fn fill(&self, out: &mut [f32], geometry: &Geometry, scheme: &Scheme, patch: Patch<'_>, tiles: [usize; 3]) {
        let (lanes, tile) = (lanes(), scheme.tile);
        let corners = offsets(tiles, patch.grid_strides(geometry, tile.outputs).map(|stride| stride / lanes));
        let [_, down, across] = patch.grid_strides(geometry, 1).map(|stride| stride / lanes);
        let [count, pitch, matrix] = [self.part_pitch, self.pitch, self.matrix].map(|len| len / lanes);
        for (parts, out) in scheme.phases.iter().zip(out.chunks_mut(tile.points() * self.matrix)) {
            for (nth, part) in parts.iter().enumerate() {
                let (from, out) = (&patch.data[patch.at(part.offset)..], &mut out[nth * self.part_pitch..]);
                with_transforms!(tile, T, |simd| {
                    let (from, out) = (registers(simd, from), registers_mut(simd, out));
                    for (tile, &corner) in corners.iter().enumerate() {
                        for register in 0..count {
                            let (from, out) = (&from[corner + register..], &mut out[tile * pitch + register..]);
                            T::input(
                                simd,
                                #[inline(always)]
                                |y, x| from[y * down + x * across],
                                #[inline(always)]
                                |y, x, value| out[(y * T::SIDE + x) * matrix] = value,
                            );
                        }
                    }
                });
            }
        }
    }
}

/// A pitch of `len` Floats or a line more, at which consecutive rows do not crowd into a few of the cache's sets.
pub fn off_the_sets(len: usize) -> usize {
    if len.is_multiple_of(8 * LINE_FLOATS) { len + LINE_FLOATS } else { len }
}
