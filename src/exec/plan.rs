//! How each operand of a loop reaches the kernel: where it lies, or through a tile.

use super::driver::{MAX_OPERANDS, Operand};
use super::track::Track;
use crate::element::{DType, Scalar};
use crate::error::Result;
use crate::memory::Array;
use crate::tensor::View;
use smallvec::SmallVec;
use std::mem::MaybeUninit;
use std::ops::Range;

/// Elements in a tile: all operands' tiles fit the first-level cache together.
pub(super) const TILE: usize = 1024;
/// A shorter row of Floats costs less to copy than to call a kernel for.
const SHORTEST_RUN: usize = 256;
/// A transposed operand is copied this many rows at a time, so that whole cache lines are used.
pub(super) const PANEL_ROWS: usize = 32;
const LARGEST_PANEL: usize = 1 << 19;

enum Source<'a> {
    InPlace(Track<'a>),
    Tiled(Track<'a>),
    /// Repeats after this many elements, so one copy of a period and a tile holds every run.
    Periodic(Track<'a>, usize),
    Constant(DType, Scalar),
}

pub(super) struct Plan<'a> {
    /// The output, if there is one, comes first.
    sources: SmallVec<[Source<'a>; MAX_OPERANDS]>,
    has_output: bool,
    reads_output: bool,
    /// The most elements a kernel gets at once.
    pub step: usize,
}

#[repr(align(64))]
struct Tile(#[expect(dead_code, reason = "reached through pointers")] [u64; TILE]);

impl<'a> Plan<'a> {
    #[inline]
    pub fn new(output: Option<&'a View>, reads_output: bool, inputs: &[Operand<'a>]) -> Self {
        let mut plan = Self { sources: SmallVec::new(), has_output: output.is_some(), reads_output, step: usize::MAX };
        plan.sources.extend(output.map(|view| Source::InPlace(Track::new(view))));
        for input in inputs {
            plan.sources.push(match *input {
                Operand::Constant(dtype, value) => Source::Constant(dtype, value),
                Operand::View(view) if output.is_some_and(|output| output.start() == view.start()) => {
                    Source::Tiled(Track::new(view))
                }
                Operand::View(view) => {
                    let track = Track::new(view);
                    match track.period().filter(|&period| period <= TILE && view.count() >= (16 * period).max(4 * TILE))
                    {
                        Some(period) => Source::Periodic(track, period),
                        None => Source::InPlace(track),
                    }
                }
            });
        }
        let panel = plan.sources.iter().find_map(|source| match source {
            Source::InPlace(track) | Source::Tiled(track) => track.transposed_row(),
            Source::Periodic(..) | Source::Constant(..) => None,
        });
        let panel =
            panel.map(|row| row.saturating_mul(PANEL_ROWS)).filter(|size| (TILE..=LARGEST_PANEL).contains(size));
        for (nth, source) in plan.sources.iter_mut().enumerate() {
            if let Source::InPlace(track) = source {
                let copies = 1 + usize::from(nth == 0 && reads_output);
                let is_long = |row| copies * row * track.width.div_ceil(4) >= SHORTEST_RUN && panel.is_none();
                if track.usable_row().is_some_and(|row| track.is_one_row() || is_long(row)) {
                    continue;
                }
                if let Source::InPlace(track) = std::mem::replace(source, Source::Constant(DType::Byte, Scalar::Int(0)))
                {
                    *source = Source::Tiled(track);
                }
            }
            // What is filled only once costs nothing in each step, so the steps can be longer.
            let is_refilled = matches!(source, Source::Tiled(_));
            plan.step = plan.step.min(panel.unwrap_or(if is_refilled { TILE } else { 2 * TILE }));
        }
        plan
    }

    pub fn walk(&self, range: Range<usize>, kernel: &mut dyn FnMut(usize, &mut [u8], &[&[u8]])) -> Result<()> {
        let tile_len = self.step.min(range.len());
        let mut stack = [const { MaybeUninit::<Tile>::uninit() }; MAX_OPERANDS];
        let mut panels = Vec::new();
        let mut tiles = [std::ptr::null_mut::<u8>(); MAX_OPERANDS];
        for ((source, tile), stack) in self.sources.iter().zip(&mut tiles).zip(&mut stack) {
            let (len, width) = match source {
                Source::InPlace(_) => continue,
                Source::Tiled(track) => (tile_len, track.width),
                Source::Periodic(track, period) => ((period + tile_len).min(track.count), track.width),
                Source::Constant(dtype, _) => (tile_len, dtype.width()),
            };
            if len * width <= size_of::<Tile>() {
                *tile = stack.as_mut_ptr().cast();
            } else {
                let mut panel = Array::<u64>::unfilled((len * width).div_ceil(size_of::<u64>()))?;
                *tile = panel.as_mut_ptr().cast();
                panels.push(panel);
            }
            // SAFETY: the tile is aligned and holds `len` elements, which a periodic source has.
            unsafe {
                match *source {
                    Source::Constant(dtype, value) => _ = repeated(*tile, len, dtype, value),
                    Source::Periodic(ref track, _) => track.transfer::<true>(0, len, *tile),
                    _ => {}
                }
            }
        }
        let mut first = range.start;
        while first < range.end {
            let mut count = tile_len.min(range.end - first);
            let mut starts = tiles;
            for (source, start) in self.sources.iter().zip(&mut starts) {
                match source {
                    Source::InPlace(track) => {
                        let (address, in_row, _) = track.locate(first);
                        (*start, count) = (address, count.min(in_row));
                    }
                    Source::Periodic(track, period) => *start = start.wrapping_add(first % period * track.width),
                    _ => {}
                }
            }
            let (mut output, mut inputs): (&mut [u8], [&[u8]; MAX_OPERANDS]) = (&mut [], [&[]; MAX_OPERANDS]);
            let outputs = usize::from(self.has_output);
            for (nth, (source, &start)) in self.sources.iter().zip(&starts).enumerate() {
                // SAFETY: `start` is a tile or the rest of a row, either with room for `count` elements. `map` has
                // copied or tiled every input that overlaps the output, and tasks cover disjoint ranges of it.
                unsafe {
                    let width = match source {
                        Source::Tiled(track) if nth >= outputs || self.reads_output => {
                            track.transfer::<true>(first, count, start);
                            track.width
                        }
                        Source::Tiled(track) | Source::InPlace(track) | Source::Periodic(track, _) => track.width,
                        Source::Constant(dtype, _) => dtype.width(),
                    };
                    match nth.checked_sub(outputs) {
                        Some(input) => inputs[input] = std::slice::from_raw_parts(start, count * width),
                        None => output = std::slice::from_raw_parts_mut(start, count * width),
                    }
                }
            }
            kernel(first, output, &inputs[..self.sources.len() - outputs]);
            if let (true, Source::Tiled(track)) = (self.has_output, &self.sources[0]) {
                // SAFETY: the kernel has filled the tile with these `count` elements.
                unsafe { track.transfer::<false>(first, count, tiles[0]) };
            }
            first += count;
        }
        Ok(())
    }
}

/// Inlined, its loops would be set up by every small call, whether or not it has a constant.
///
/// # Safety
/// `tile` must be aligned, and have room for `count` elements for as long as the result is used.
#[inline(never)]
pub(super) unsafe fn repeated<'a>(tile: *mut u8, count: usize, dtype: DType, value: Scalar) -> &'a [u8] {
    // SAFETY: the caller vouches for the tile, which is filled before it is read.
    unsafe {
        with_element!(dtype, T => std::slice::from_raw_parts_mut(tile.cast(), count).fill(MaybeUninit::new(value.to::<T>())));
        std::slice::from_raw_parts(tile, count * dtype.width())
    }
}
