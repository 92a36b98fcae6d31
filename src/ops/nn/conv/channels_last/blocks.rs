//! How the output is cut up: its grid into blocks that fit the cache, and its filters into panels.

use super::geometry::Geometry;
use super::winograd::Tile;
use crate::error::Result;
use crate::gemm::indirect::{lanes, panel_width};
use crate::memory::Array;
use std::cell::Cell;
use std::ops::Range;

pub const LINE_FLOATS: usize = crate::cpu::LINE / size_of::<f32>();

/// The `nth` of `count` nearly equal parts of `0..len`.
pub fn share(len: usize, count: usize, nth: usize) -> Range<usize> {
    nth * len / count..(nth + 1) * len / count
}

/// `range` in steps of `len`.
pub fn chunks(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    range.clone().step_by(len).map(move |first| first..range.end.min(first + len))
}

/// The `nth` of `count` shares of whole panels.
pub fn share_of_panels(filters: usize, count: usize, nth: usize) -> Range<usize> {
    let panels = share(filters.div_ceil(panel_width()), count, nth);
    panels.start * panel_width()..filters.min(panels.end * panel_width())
}

/// So many Floats in whole registers.
pub fn padded(len: usize) -> usize {
    len.next_multiple_of(lanes())
}

/// Images, rows and columns of the grid.
#[derive(Clone)]
pub struct Block(pub [Range<usize>; 3]);

impl Block {
    /// The images, and the tiles down and across each.
    pub fn tiles(&self, tile: Tile) -> [usize; 3] {
        let [images, rows, columns] = &self.0;
        [images.len(), rows.len().div_ceil(tile.outputs), columns.len().div_ceil(tile.outputs)]
    }
}

/// The offset of each element of a three-dimensional array, in order.
pub fn offsets(sizes: [usize; 3], strides: [usize; 3]) -> Vec<usize> {
    let mut offsets = Vec::with_capacity(sizes.iter().product());
    for start in (0..sizes[0]).flat_map(|image| (0..sizes[1]).map(move |row| image * strides[0] + row * strides[1])) {
        offsets.extend((0..sizes[2]).map(|column| start + column * strides[2]));
    }
    offsets
}

/// A partition of the grid into blocks of whole tiles.
#[derive(Clone, Copy)]
pub struct Blocks {
    grid: [usize; 3],
    steps: [usize; 3],
    counts: [usize; 3],
    pub tiles: usize,
}

impl Blocks {
    /// Each has at most `capacity` tiles, in two rows or more so that they share some of their margins.
    pub fn new(geometry: &Geometry, tile: Tile, capacity: usize) -> Self {
        let (grid, steps) =
            ([geometry.batch, geometry.extents[0].grid(), geometry.extents[1].grid()], [1, tile.outputs, tile.outputs]);
        let [images, rows, columns] = [0, 1, 2].map(|nth| grid[nth].div_ceil(steps[nth]));
        let count = |len: usize, each: usize| len.div_ceil((capacity / each).max(1));
        let across = count(columns, rows.min(2));
        let counts = [count(images, rows * columns), count(rows, columns.div_ceil(across)), across];
        Self { grid, steps, counts, tiles: images * rows * columns }
    }

    pub fn count(&self) -> usize {
        self.counts.iter().product()
    }

    pub fn get(&self, nth: usize) -> Block {
        let [_, down, across] = self.counts;
        let place = [nth / across / down, nth / across % down, nth % across];
        Block([0, 1, 2].map(|dim| {
            let (len, step) = (self.grid[dim], self.steps[dim]);
            let tiles = share(len.div_ceil(step), self.counts[dim], place[dim]);
            tiles.start * step..len.min(tiles.end * step)
        }))
    }
}

/// Runs `work` with arrays of these lengths, which hold leftovers. Each thread keeps its own memory for them, which then
/// stays in that core's cache from task to task.
pub fn with_scratch<const N: usize, R>(lens: [usize; N], work: impl FnOnce([&mut [f32]; N]) -> Result<R>) -> Result<R> {
    const LARGEST_KEPT: usize = 4 << 20;
    thread_local!(static KEPT: Cell<Option<Array<f32>>> = const { Cell::new(None) });
    let in_lines = |len: usize| len.next_multiple_of(LINE_FLOATS);
    let total = lens.iter().fold(0, |total: usize, &len| total.saturating_add(in_lines(len)));
    let mut memory = KEPT.take().filter(|kept| kept.len() >= total).map_or_else(|| Array::unfilled(total), Ok)?;
    let mut rest = &mut memory[..];
    let outcome = work(lens.map(|len| &mut rest.split_off_mut(..in_lines(len)).expect("within the total")[..len]));
    KEPT.set(Some(memory).filter(|memory| memory.len() <= LARGEST_KEPT));
    outcome
}
