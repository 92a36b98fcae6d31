//! The gradient for the weights: for each channel, entry and filter, a sum over the positions of every image. With Winograd's
//! method it is a sum over the tiles, for each point.

use super::blocks::{Block, Blocks, LINE_FLOATS, chunks, offsets, padded, share, share_of_panels, with_scratch};
use super::geometry::{Geometry, Scheme};
use super::image::{Image, Patch, Region, Transformed, off_the_sets};
use super::method::Method;
use super::winograd::{Tile, registers, registers_mut, with_transforms};
use crate::cpu::l2_bytes;
use crate::cpu::tuning::{BLOCK_PIXELS, BLOCK_TILES, cost};
use crate::error::Result;
use crate::gemm::indirect::{Indirect, lanes, panel_width};
use crate::kernels::lanes::update;
use crate::memory::Array;
use crate::parallel;
use crate::strided::copy_matrix;
use faer::{MatMut, MatRef};
use std::ops::Range;

/// Adds `scale` times the gradient of a plain convolution to `total`, which is `filters x channels x kernel`.
pub fn add_weight_gradient(
    total: &mut [f32],
    scale: f32,
    geometry: &Geometry,
    x: Image<'_>,
    gradient: Image<'_>,
) -> Result<()> {
    let tile =
        geometry.tiles().min_by(|a, b| time(geometry, *a).total_cmp(&time(geometry, *b))).expect("the direct method");
    Sums { geometry, scheme: geometry.scheme(tile), x, gradient, scale }.add_all(total)
}

fn blocks(geometry: &Geometry, tile: Tile) -> Blocks {
    Blocks::new(geometry, tile, if tile == Tile::DIRECT { 2 * BLOCK_PIXELS.end() } else { *BLOCK_TILES.end() })
}

/// For one channel and one register of filters.
fn time(geometry: &Geometry, tile: Tile) -> f32 {
    let (blocks, parts) = (blocks(geometry, tile), geometry.parts(tile) as f32);
    let (tiles, points) = (blocks.tiles as f32, tile.points() as f32);
    let transforms =
        tiles * (parts * Method::input_share(geometry) + 1.0 / geometry.channels as f32) * cost::TILE_TRANSFORM
            + blocks.count() as f32 * parts * (cost::WEIGHT_TRANSFORM + cost::TOTAL);
    points * if tile == Tile::DIRECT { tiles * parts } else { tiles * parts * cost::TILE_PRODUCT + transforms }
}

pub(super) struct Sums<'a> {
    pub geometry: &'a Geometry,
    pub scheme: Scheme,
    pub x: Image<'a>,
    pub gradient: Image<'a>,
    pub scale: f32,
}

impl Sums<'_> {
    /// Threads take shares of the panels. Where those are too few, they take shares of the blocks, with totals of their own.
    pub fn add_all(&self, total: &mut [f32]) -> Result<()> {
        let Geometry { filters, channels, .. } = *self.geometry;
        let (blocks, threads, row) =
            (blocks(self.geometry, self.scheme.tile), Method::threads(self.geometry), total.len() / filters);
        let is_light = size_of_val(total) <= l2_bytes() && blocks.count() >= 2 * threads;
        let splits = if is_light { 1 } else { threads.min(filters.div_ceil(panel_width())) };
        let copies = (threads / splits).min(blocks.count());
        let mut others = (1..copies).map(|_| Array::<f32>::zeroed(total.len())).collect::<Result<Vec<_>>>()?;
        let mut tasks = Vec::new();
        for (copy, mut rest) in
            [&mut *total].into_iter().chain(others.iter_mut().map(|other| &mut other[..])).enumerate()
        {
            for filters in (0..splits).map(|split| share_of_panels(filters, splits, split)) {
                tasks.push((rest.split_off_mut(..filters.len() * row).expect("a row for each filter"), copy, filters));
            }
        }
        parallel::each(tasks.into_iter(), Method::work(self.geometry), |(total, copy, filters)| {
            share(blocks.count(), copies, copy)
                .try_for_each(|nth| self.add_block(total, &blocks.get(nth), filters.clone(), 0..channels))
        })?;
        others.iter().for_each(|other| vectorised!(update(total, other, |a, b| a + b)));
        Ok(())
    }

    /// `total` starts with the first of `filters`.
    fn add_block(&self, total: &mut [f32], block: &Block, filters: Range<usize>, channels: Range<usize>) -> Result<()> {
        let Self { geometry, ref scheme, .. } = *self;
        let (tile, kernel_len, widest) = (scheme.tile, geometry.kernel_len(), padded(filters.len()).min(panel_width()));
        let (region, tiles) = (Region::of_input(geometry, tile, block, channels.clone()), block.tiles(tile));
        let (count, is_direct) = (tiles.iter().product::<usize>(), tile == Tile::DIRECT);
        let pitch = off_the_sets(if is_direct { channels.len() } else { padded(channels.len()) });
        let transformed = Transformed::new(scheme, count, channels.len());
        // Whole groups of the micro-kernel's rows.
        let chunk =
            ((l2_bytes() / 4 / size_of::<f32>() / (scheme.weights() * widest)).max(6) / 6 * 6).min(channels.len());
        let points = if is_direct { 0 } else { tile.points() };
        let lens = [
            region.pixels() * pitch,
            transformed.len,
            count * tile.outputs.pow(2) * widest,
            points * (count * widest + LINE_FLOATS),
            points * (scheme.phases[0].len() * chunk * widest + LINE_FLOATS),
            chunk * kernel_len * widest,
            chunk * kernel_len * widest,
        ];
        with_scratch(lens, |[staged, inputs, outputs, gradients, products, sums, by_filter]| {
            let patch = self.x.stage(&region, pitch, staged);
            if !is_direct {
                transformed.fill(inputs, geometry, scheme, patch, tiles);
            }
            let row = geometry.channels * kernel_len;
            for (filters, total) in chunks(filters, panel_width()).zip(total.chunks_mut(panel_width() * row)) {
                let (width, [images, rows, columns]) = (padded(filters.len()), block.0.clone());
                let (origin, size) =
                    ([rows.start as isize, columns.start as isize], [1, 2].map(|dim| tiles[dim] * tile.outputs));
                let outputs =
                    self.gradient.stage(&Region { images, origin, size, channels: filters.clone() }, width, outputs);
                if !is_direct {
                    transform_gradient(tile, gradients, outputs, tiles);
                }
                for part in chunks(0..channels.len(), chunk) {
                    let (first, len) = (channels.start + part.start, part.len() * kernel_len);
                    match is_direct {
                        true => self.sum_directly(sums, patch, outputs, tiles, part.clone()),
                        false => self.sum_tiles(
                            sums,
                            products,
                            (inputs, &transformed),
                            gradients,
                            [count, width],
                            part.clone(),
                        ),
                    }
                    let by_filter = &mut by_filter[..filters.len() * len];
                    let sums = MatRef::from_column_major_slice_with_stride(sums, filters.len(), len, width);
                    copy_matrix(MatMut::from_row_major_slice_mut(by_filter, filters.len(), len), sums);
                    if is_direct || vectorised!(by_filter.iter().fold(true, |all, sum| all & sum.is_finite())) {
                        vectorised!(for (total, sums) in total.chunks_mut(row).zip(by_filter.chunks(len)) {
                            update(&mut total[first * kernel_len..], sums, |total, sum| total + self.scale * sum);
                        });
                    } else {
                        // Winograd's method spreads a NaN or an infinity over the whole kernel.
                        let direct = Self { scheme: geometry.scheme(Tile::DIRECT), ..*self };
                        direct.add_block(total, block, filters.clone(), first..first + part.len())?;
                    }
                }
            }
            Ok(())
        })
    }

    /// Fills `sums`, which is `channels x kernel x filters`.
    fn sum_directly(
        &self,
        sums: &mut [f32],
        patch: Patch<'_>,
        outputs: Patch<'_>,
        positions: [usize; 3],
        channels: Range<usize>,
    ) {
        let ([images, down, depth], strides) = (positions, patch.grid_strides(self.geometry, 1));
        let rows = Vec::from_iter(
            channels.flat_map(|channel| self.scheme.phases[0].iter().map(move |part| patch.at(part.offset) + channel)),
        );
        let (width, runs) = (outputs.strides[2], &offsets([images, down, 1], strides));
        let targets = &offsets([1, 1, rows.len()], [0, 0, width]);
        Indirect {
            source: patch.data,
            rows: &rows,
            runs,
            depth,
            step: strides[2],
            panel: outputs.data,
            width,
            targets,
            accumulate: false,
        }
        .run(sums, &mut &[][..]);
    }

    /// The same from the transformed `inputs` and `gradients` of so many `tiles`.
    fn sum_tiles(
        &self,
        sums: &mut [f32],
        products: &mut [f32],
        (inputs, layout): (&[f32], &Transformed),
        gradients: &[f32],
        [tiles, width]: [usize; 2],
        channels: Range<usize>,
    ) {
        let (tile, parts, kernel_len, len) =
            (self.scheme.tile, &self.scheme.phases[0], self.geometry.kernel_len(), channels.len());
        let (rows, targets) = (
            &offsets([1, parts.len(), len], [0, layout.part_pitch, 1]),
            &offsets([1, 1, parts.len() * len], [0, 0, width]),
        );
        let matrix = off_the_sets(rows.len() * width);
        for point in 0..tile.points() {
            let (source, panel) =
                (&inputs[point * layout.matrix + channels.start..], &gradients[point * off_the_sets(tiles * width)..]);
            Indirect {
                source,
                rows,
                runs: &[0],
                depth: tiles,
                step: layout.pitch,
                panel,
                width,
                targets,
                accumulate: false,
            }
            .run(&mut products[point * matrix..], &mut &[][..]);
        }
        let [count, matrix] = [width, matrix].map(|len| len / lanes());
        for (part, products) in parts.iter().zip((0..).map(|nth| &products[nth * len * width..])) {
            with_transforms!(tile, T, |simd| {
                let (products, sums, indices) =
                    (registers(simd, products), registers_mut(simd, sums), &part.entries[..T::KERNEL * T::KERNEL]);
                for channel in 0..len {
                    for register in 0..count {
                        let (from, out) = (
                            &products[channel * count + register..],
                            &mut sums[channel * kernel_len * count + register..],
                        );
                        T::kernel_gradient(
                            simd,
                            #[inline(always)]
                            |y, x| from[(y * T::SIDE + x) * matrix],
                            #[inline(always)]
                            |y, x, value| {
                                if let Some(entry) = indices[y * T::KERNEL + x] {
                                    out[entry * count] = value;
                                }
                            },
                        );
                    }
                }
            });
        }
    }
}

/// Makes a panel for each point, with a row for each tile.
fn transform_gradient(tile: Tile, out: &mut [f32], gradient: Patch<'_>, tiles: [usize; 3]) {
    let [image, down, count] = gradient.strides.map(|stride| stride / lanes());
    let corners = offsets(tiles, [image, down * tile.outputs, count * tile.outputs]);
    let matrix = off_the_sets(corners.len() * gradient.strides[2]) / lanes();
    with_transforms!(tile, T, |simd| {
        let (from, out) = (registers(simd, gradient.data), registers_mut(simd, out));
        for (tile, &corner) in corners.iter().enumerate() {
            for register in 0..count {
                let (from, out) = (&from[corner + register..], &mut out[tile * count + register..]);
                T::output_gradient(
                    simd,
                    #[inline(always)]
                    |y, x| from[y * down + x * count],
                    #[inline(always)]
                    |y, x, value| out[(y * T::SIDE + x) * matrix] = value,
                );
            }
        }
    });
}
