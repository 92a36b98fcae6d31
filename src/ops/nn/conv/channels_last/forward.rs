//! The convolution itself, plain or transposed.

use super::blocks::{Block, LINE_FLOATS, chunks, offsets, padded, with_scratch};
use super::epilogue::Epilogue;
use super::filter::Filter;
use super::geometry::{Geometry, Scheme};
use super::image::{Image, Patch, Region, Transformed, off_the_sets};
use super::method::Method;
use super::output::{Order, Share, each_share};
use super::winograd::{Tile, registers, registers_mut, with_transforms};
use crate::error::Result;
use crate::gemm::indirect::{Indirect, lanes, panel_width};
use crate::memory::Array;
use pulp::Simd;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A convolution of inputs of one size, by one method.
pub struct Convolution {
    geometry: Geometry,
    method: Method,
    scheme: Scheme,
    /// The transformed weights, if the method keeps them.
    prepared: Option<Arc<Array<f32>>>,
}

impl Convolution {
    /// `earlier` convolutions by the same filter lend their transformed weights where those fit.
    pub fn new<'a>(
        geometry: Geometry,
        method: Method,
        filter: Filter<'_>,
        earlier: impl IntoIterator<Item = &'a Self>,
    ) -> Result<Self> {
        let scheme = geometry.scheme(method.tile);
        let prepared = match earlier.into_iter().find(|other| other.method == method && other.scheme == scheme) {
            Some(other) => other.prepared.clone(),
            None if !method.is_prepared || filter.is_transformed(&scheme) => None,
            None => Some(Arc::new(filter.transform_all(&scheme, method.chunk)?)),
        };
        Ok(Self { geometry, method, scheme, prepared })
    }

    pub fn output_sizes(&self) -> [usize; 4] {
        self.geometry.output_sizes()
    }

    pub fn run(
        &self,
        out: &mut [f32],
        order: Order,
        x: Image<'_>,
        filter: Filter<'_>,
        epilogue: &Epilogue<'_>,
    ) -> Result<()> {
        let pass = Pass { convolution: self, x, filter, epilogue, is_finite: AtomicBool::new(true) };
        let (tasks, work) = (self.method.tasks(&self.geometry), Method::work(&self.geometry));
        each_share((out, order), &self.geometry, tasks, work, |block, filters, out| pass.block(block, filters, out))?;
        if pass.is_finite.into_inner() {
            return Ok(());
        }
        // Winograd's method spreads a NaN or an infinity over its whole tile.
        let direct = Method::new(&self.geometry, Tile::DIRECT, false);
        Self::new(self.geometry.clone(), direct, filter, [])?.run(out, order, x, filter, epilogue)
    }
}

struct Pass<'a> {
    convolution: &'a Convolution,
    x: Image<'a>,
    filter: Filter<'a>,
    epilogue: &'a Epilogue<'a>,
    is_finite: AtomicBool,
}

/// The left-hand factors of a block's products: a matrix for each phase and point.
struct Factors<'a> {
    data: &'a [f32],
    /// From one matrix to the next.
    matrix: usize,
    rows: Vec<usize>,
    /// For each phase, where its parts start in a row, and how many of them lie end to end.
    runs: SmallVec<[(SmallVec<[usize; 9]>, usize); 1]>,
}

impl Pass<'_> {
    fn block(&self, block: &Block, filters: Range<usize>, out: &mut Share<'_>) -> Result<()> {
        let Convolution { geometry, method, scheme, prepared } = self.convolution;
        let (tile, channels, widest) = (method.tile, geometry.channels, padded(filters.len()).min(panel_width()));
        let (region, tiles) = (Region::of_input(geometry, tile, block, 0..channels), block.tiles(tile));
        let count: usize = tiles.iter().product();
        let borrowed = self.x.borrow(&region).filter(|_| method.is_direct());
        let pitch = if method.is_direct() { channels } else { padded(channels) };
        let transformed = Transformed::new(scheme, count, channels);
        let unless = |is_spared: bool, len: usize| if is_spared { 0 } else { len };
        let lens = [
            unless(borrowed.is_some(), region.pixels() * pitch),
            transformed.len,
            unless(prepared.is_some(), self.filter.scratch_len(method.chunk)),
            unless(prepared.is_some(), scheme.weights() * method.chunk * widest),
            unless(method.is_direct(), geometry.phases() * tile.points() * (count * widest + LINE_FLOATS)),
            count * tile.outputs.pow(2) * geometry.phases() * widest,
            out.scratch_len(widest),
        ];
        with_scratch(lens, |[staged, points, packed, weights, products, sums, finished]| {
            let patch = borrowed.unwrap_or_else(|| self.x.stage(&region, pitch, staged));
            let factors = if method.is_direct() {
                self.direct_factors(patch, tiles)
            } else {
                transformed.fill(points, geometry, scheme, patch, tiles);
                let runs = |parts: &Vec<_>| ((0..parts.len()).map(|nth| nth * transformed.part_pitch).collect(), 1);
                let (rows, runs) =
                    (offsets([1, 1, count], [0, 0, transformed.pitch]), scheme.phases.iter().map(runs).collect());
                Factors { data: points, matrix: transformed.matrix, rows, runs }
            };
            let [down, across] = [0, 1].map(|nth| geometry.extents[nth].phases());
            for filters in chunks(filters, panel_width()) {
                let width = padded(filters.len());
                let row = tiles[2] * tile.outputs * across * width;
                let strides = [tiles[1] * tile.outputs * down * row, row, width];
                let corners = offsets(tiles, [strides[0], tile.outputs * down * row, tile.outputs * across * width]);
                let phase_start = |phase: usize| phase / across * row + phase % across * width;
                if method.is_direct() {
                    self.multiply(&factors, &filters, [packed, weights], sums, &corners, &phase_start);
                } else {
                    let (matrix, targets) = (off_the_sets(count * width), offsets([1, 1, count], [0, 0, width]));
                    self.multiply(&factors, &filters, [packed, weights], products, &targets, &|nth| nth * matrix);
                    for (phase, products) in products.chunks(tile.points() * matrix).take(down * across).enumerate() {
                        let apart = [down * row, across * width];
                        if !transform_output(
                            tile,
                            &mut sums[phase_start(phase)..],
                            &corners,
                            apart,
                            products,
                            [matrix, width],
                        ) {
                            self.is_finite.store(false, Relaxed);
                        }
                    }
                }
                out.store(Patch { data: sums, strides }, &filters, self.epilogue, finished);
            }
            Ok(())
        })
    }

    fn direct_factors<'b>(&self, patch: Patch<'b>, positions: [usize; 3]) -> Factors<'b> {
        let Convolution { geometry, method, scheme, .. } = self.convolution;
        let runs = scheme.phases.iter().map(|parts| {
            let starts: SmallVec<[_; 9]> = parts.iter().map(|part| patch.at(part.offset)).collect();
            // A row of the window over a few channels is one run.
            let joins = |run: &[usize]| run.windows(2).all(|pair| pair[1] == pair[0] + geometry.channels);
            let row = parts.iter().take_while(|part| part.offset[0] == parts[0].offset[0]).count().max(1);
            let joined = if method.chunk == geometry.channels && starts.chunks(row).all(joins) { row } else { 1 };
            (starts.into_iter().step_by(joined).collect(), joined)
        });
        Factors {
            data: patch.data,
            matrix: 0,
            rows: offsets(positions, patch.grid_strides(geometry, 1)),
            runs: runs.collect(),
        }
    }

    /// The products of one panel, for each phase and point. `start` says where the `targets` of each start in `out`.
    fn multiply(
        &self,
        factors: &Factors<'_>,
        filters: &Range<usize>,
        [packed, transformed]: [&mut [f32]; 2],
        out: &mut [f32],
        targets: &[usize],
        start: &dyn Fn(usize) -> usize,
    ) {
        let Convolution { geometry, method, scheme, prepared } = self.convolution;
        let (width, points) = (padded(filters.len()), method.tile.points());
        for channels in chunks(0..geometry.channels, method.chunk) {
            let len = channels.len() * scheme.weights() * width;
            let (mut weights, ahead) = match prepared {
                Some(prepared) => {
                    prepared[self.filter.start(filters, channels.start, scheme.weights())..].split_at(len)
                }
                None => {
                    let packed = self.filter.chunk(filters, channels.clone(), packed);
                    let (packed, ahead) = packed.split_at(channels.len() * geometry.kernel_len() * width);
                    if self.filter.is_transformed(scheme) {
                        (packed, ahead)
                    } else {
                        self.filter.transform(scheme, packed, channels.len(), &mut transformed[..len]);
                        (&transformed[..len], &ahead[..packed.len().min(ahead.len())])
                    }
                }
            };
            let mut ahead = &ahead[..len.min(ahead.len())];
            for (phase, (runs, joined)) in factors.runs.iter().enumerate() {
                let depth = joined * channels.len();
                for matrix in phase * points..(phase + 1) * points {
                    let panel = weights.split_off(..runs.len() * depth * width).expect("a panel for each");
                    let (source, rows) = (&factors.data[matrix * factors.matrix + channels.start..], &factors.rows);
                    let product = Indirect {
                        source,
                        rows,
                        runs,
                        depth,
                        step: 1,
                        panel,
                        width,
                        targets,
                        accumulate: channels.start > 0,
                    };
                    match prepared.is_some() && !weights.is_empty() {
                        true => product.run(&mut out[start(matrix)..], &mut &weights[..panel.len().min(weights.len())]),
                        false => product.run(&mut out[start(matrix)..], &mut ahead),
                    }
                }
            }
        }
    }
}

/// Turns each tile's products into its outputs, whose rows and columns are `apart`. Returns whether all are finite.
fn transform_output(
    tile: Tile,
    sums: &mut [f32],
    corners: &[usize],
    apart: [usize; 2],
    products: &[f32],
    pitches: [usize; 2],
) -> bool {
    let lanes = lanes();
    let ([down, across], [matrix, count]) = (apart.map(|len| len / lanes), pitches.map(|len| len / lanes));
    with_transforms!(tile, T, |simd| {
        let (products, sums, zero) = (registers(simd, products), registers_mut(simd, sums), simd.splat_f32s(0.0));
        let mut check = zero;
        for (tile, &corner) in corners.iter().enumerate() {
            let corner = corner / lanes;
            for register in 0..count {
                let (from, out) = (&products[tile * count + register..], &mut sums[corner + register..]);
                let mut total = zero;
                T::output(
                    simd,
                    #[inline(always)]
                    |y, x| from[(y * T::SIDE + x) * matrix],
                    #[inline(always)]
                    |y, x, value| {
                        (out[y * down + x * across], total) = (value, simd.add_f32s(total, value));
                    },
                );
                check = simd.mul_add_e_f32s(total, zero, check);
            }
        }
        simd.reduce_sum_f32s(check) == 0.0
    })
}
