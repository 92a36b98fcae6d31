//! The choice between the direct method and Winograd's tiles, by an estimate of their times.

use super::blocks::{Blocks, padded};
use super::geometry::Geometry;
use super::winograd::Tile;
use crate::cpu::l2_bytes;
use crate::cpu::tuning::{BLOCK_PIXELS, BLOCK_TILES, CHUNK_TERMS, LARGEST_TRANSFORMED, cost};
use crate::gemm::indirect::{lanes, panel_width};
use crate::{gemm, parallel};

/// For how long the weights stay the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Weights {
    ForOneCall,
    /// They are transformed once for all calls.
    Constant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Method {
    pub(super) tile: Tile,
    /// Whether all the weights are transformed beforehand. Otherwise each block transforms them, in the cache.
    pub(super) is_prepared: bool,
    /// The channels that are taken at a time.
    pub(super) chunk: usize,
}

impl Method {
    pub(super) fn new(geometry: &Geometry, tile: Tile, is_prepared: bool) -> Self {
        let parts = geometry.parts(tile).max(1);
        let most = match is_prepared {
            true => CHUNK_TERMS / parts.div_ceil(geometry.phases()),
            false => (l2_bytes() / 3 / size_of::<f32>() / (parts * tile.points() * panel_width())).min(CHUNK_TERMS),
        };
        Self { tile, is_prepared, chunk: geometry.channels.div_ceil(geometry.channels.div_ceil(most.max(4))) }
    }

    pub fn all(geometry: &Geometry) -> impl Iterator<Item = Self> {
        geometry.tiles().flat_map(move |tile| [true, false].map(|is_prepared| Self::new(geometry, tile, is_prepared)))
    }

    pub fn fastest(geometry: &Geometry, weights: Weights) -> Self {
        let methods = Self::all(geometry);
        let may_keep =
            |method: &Self| weights == Weights::Constant || method.weight_bytes(geometry) <= LARGEST_TRANSFORMED;
        let timed = methods
            .filter(|method| !method.is_prepared || may_keep(method))
            .map(|method| (method.time(geometry, weights), method));
        timed.min_by(|a, b| a.0.total_cmp(&b.0)).expect("the direct method serves all").1
    }

    pub fn is_direct(self) -> bool {
        self.tile == Tile::DIRECT
    }

    fn weight_bytes(self, geometry: &Geometry) -> usize {
        geometry.parts(self.tile) * self.tile.points() * geometry.channels * padded(geometry.filters) * size_of::<f32>()
    }

    pub(super) fn work(geometry: &Geometry) -> usize {
        let positions = geometry.batch * geometry.extents[0].grid() * geometry.extents[1].grid();
        gemm::work::<f32>(positions, geometry.channels * geometry.kernel_len(), geometry.filters)
    }

    pub(super) fn threads(geometry: &Geometry) -> usize {
        if parallel::is_parallel(Self::work(geometry)) { parallel::cores_in_use() } else { 1 }
    }

    /// The blocks, and into how many splits the panels go so that all threads have equal work.
    pub(super) fn tasks(self, geometry: &Geometry) -> (Blocks, usize) {
        let (threads, panels) = (Self::threads(geometry), geometry.filters.div_ceil(panel_width()));
        let (limits, width) =
            (if self.is_direct() { BLOCK_PIXELS } else { BLOCK_TILES }, padded(geometry.filters).min(panel_width()));
        let inputs = if self.is_direct() {
            geometry.extents.iter().map(|extent| extent.stride).product()
        } else {
            geometry.parts(self.tile)
        };
        let tile_bytes =
            self.tile.points() * (inputs * geometry.channels + geometry.phases() * width) * size_of::<f32>();
        let capacity = match self.is_prepared && self.weight_bytes(geometry) <= l2_bytes() {
            true => (l2_bytes() / 8 / tile_bytes).clamp(*limits.start(), 2 * limits.end()),
            false => *limits.end(),
        };
        let mut blocks = Blocks::new(geometry, self.tile, capacity);
        let is_even = |tasks: usize| tasks.is_multiple_of(threads) || tasks >= 8 * threads;
        if let Some(splits) = (1..=panels.min(threads)).find(|splits| is_even(blocks.count() * splits)) {
            return (blocks, splits);
        }
        blocks = Blocks::new(geometry, self.tile, blocks.tiles.div_ceil(blocks.count().next_multiple_of(threads)));
        (blocks, 1)
    }

    /// The registers of the input's transform for each channel and register of filters.
    pub(super) fn input_share(geometry: &Geometry) -> f32 {
        padded(geometry.channels) as f32 / (geometry.channels * padded(geometry.filters)) as f32
    }

    /// For one channel and one register of filters.
    fn time(self, geometry: &Geometry, weights: Weights) -> f32 {
        let (blocks, _) = self.tasks(geometry);
        let (tiles, blocks, parts) = (blocks.tiles as f32, blocks.count() as f32, geometry.parts(self.tile) as f32);
        let (points, phases) = (self.tile.points() as f32, geometry.phases() as f32);
        let products = tiles * points * (parts + phases * cost::TOTAL / self.chunk as f32);
        let (products, transforms) = match self.is_direct() {
            true => (products, 0.0),
            false => {
                let registers =
                    tiles * points * (parts * Self::input_share(geometry) + phases / geometry.channels as f32);
                (products * cost::TILE_PRODUCT, registers * cost::TILE_TRANSFORM)
            }
        };
        let (transformed, plain) = (parts * points, geometry.kernel_len() as f32);
        let (passes, first_read, later_reads) = match (self.is_prepared, weights) {
            (true, Weights::Constant) => (0.0, transformed, transformed),
            (true, Weights::ForOneCall) => (2.0, plain, transformed),
            (false, _) => (blocks, plain, plain),
        };
        let reading = lanes() as f32 * (first_read * cost::MEMORY + (blocks - 1.0) * later_reads * cost::LAST_CACHE);
        products + reading + transforms + passes * transformed * cost::WEIGHT_TRANSFORM
    }
}
