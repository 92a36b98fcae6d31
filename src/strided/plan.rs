//! How each operand of a loop reaches the kernel: where it lies, or through a tile.

use super::driver::{MAX_OPERANDS, Operand};
use super::runs::{Kernel, Runs, Strand};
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
/// Fewer Floats cost less to copy than to call a kernel for.
const SHORTEST_CALL: usize = 256;
/// A shorter row costs less to copy than even a nimble kernel takes to start on it.
const SHORTEST_ROW: usize = 5;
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
    pub fn new(writing: Option<(&'a View, &Kernel<'_>)>, inputs: &[Operand<'a>]) -> Self {
        let (output, kernel) = writing.unzip();
        let (reads_output, is_nimble) = kernel.map_or((false, false), |kernel| (kernel.reads_output, kernel.is_nimble));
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
            Source::InPlace(track) | Source::Tiled(track) => track.panel(),
            Source::Periodic(..) | Source::Constant(..) => None,
        });
        let panel = panel.filter(|&(rows, row)| (TILE..=LARGEST_PANEL).contains(&rows.saturating_mul(row)));
        // Rows that a step takes several of must be of one length.
        let mut shared_row = panel.map(|(_, row)| row);
        let panel = panel.map(|(rows, row)| rows * row);
        for (nth, source) in plan.sources.iter_mut().enumerate() {
            if let Source::InPlace(track) = source {
                let copies = 1 + usize::from(nth == 0 && reads_output);
                let is_long = |len: usize| len.saturating_mul(copies * track.width.div_ceil(4)) >= SHORTEST_CALL;
                if let Some((rows, row)) = track.usable_rows()
                    && (track.is_one_row()
                        || is_long(row) && panel.is_none()
                        || (is_long(row) || is_nimble && row >= SHORTEST_ROW && is_long(rows * row))
                            && *shared_row.get_or_insert(row) == row)
                {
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

    pub fn walk(&self, range: Range<usize>, kernel: &mut dyn FnMut(&mut Runs)) -> Result<()> {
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
                    Source::Constant(dtype, value) => repeat(*tile, len, dtype, value),
                    Source::Periodic(ref track, _) => track.transfer::<true>(0, len, *tile),
                    _ => {}
                }
            }
        }
        let (mut first, skipped) = (range.start, usize::from(!self.has_output));
        while first < range.end {
            let most = tile_len.min(range.end - first);
            let mut places = [(std::ptr::null_mut(), 0, 0); MAX_OPERANDS];
            let mut len = most;
            for (source, place) in self.sources.iter().zip(&mut places) {
                if let Source::InPlace(track) = source {
                    *place = track.locate(first);
                    len = len.min(place.1);
                }
            }
            // SAFETY: each strand is set to a tile, the rest of a row or whole rows of a matrix, with room for the runs. The
            // driver has copied or tiled every input that overlaps the output, and tasks cover disjoint ranges of it.
            let mut runs = unsafe { Runs::new(first, len) };
            let mut count = if len < most { most / len } else { 1 };
            for (nth, (source, strand)) in self.sources.iter().zip(&mut runs.strands[skipped..]).enumerate() {
                let adjacent = |start, width| Strand { start, width, pitch: len * width };
                *strand = match source {
                    Source::InPlace(track) => match (places[nth], track.pitch_of(len)) {
                        ((start, _, rows), Some(pitch)) => {
                            count = count.min(rows);
                            Strand { start, width: track.width, pitch }
                        }
                        ((start, in_row, _), None) => {
                            count = if count * len > in_row { in_row / len } else { count };
                            adjacent(start, track.width)
                        }
                    },
                    Source::Tiled(track) => adjacent(tiles[nth], track.width),
                    Source::Periodic(track, period) => {
                        adjacent(tiles[nth].wrapping_add(first % period * track.width), track.width)
                    }
                    Source::Constant(dtype, _) => Strand::single(tiles[nth], dtype.width()),
                };
            }
            runs.count = count;
            // SAFETY: the elements are in the range, and a tile holds a step.
            unsafe {
                let unread = usize::from(self.has_output && !self.reads_output);
                for (source, &tile) in self.sources.iter().zip(&tiles).skip(unread) {
                    if let Source::Tiled(track) = source {
                        track.transfer::<true>(first, count * len, tile);
                    }
                }
                kernel(&mut runs);
                if let (true, Source::Tiled(track)) = (self.has_output, &self.sources[0]) {
                    track.transfer::<false>(first, count * len, tiles[0]);
                }
            }
            first += count * len;
        }
        Ok(())
    }
}

/// Inlined, its loops would be set up by every small call, whether or not it has a constant.
///
/// # Safety
/// `tile` must be aligned, and have room for `count` elements.
#[inline(never)]
pub(super) unsafe fn repeat(tile: *mut u8, count: usize, dtype: DType, value: Scalar) {
    // SAFETY: the caller vouches for the tile.
    unsafe {
        with_element!(dtype, T => std::slice::from_raw_parts_mut(tile.cast(), count).fill(MaybeUninit::new(value.to::<T>())));
    }
}
