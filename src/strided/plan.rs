//! How each operand of a loop reaches the kernel: where it lies, or through a buffer.

use super::indexer::Indexer;
use super::runs::{Kernel, MAX_OPERANDS, Operand, Runs, StridedPtr};
use crate::cpu::tuning::{IN_PLACE_CALL, IN_PLACE_ROW, LARGEST_PANEL, TILE};
use crate::element::{DType, Scalar};
use crate::error::Result;
use crate::memory::Array;
use crate::tensor::View;
use smallvec::SmallVec;
use std::mem::MaybeUninit;
use std::ops::Range;

/// Each special route names the benchmark row that it is kept for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    /// Its rows are slices, and long enough to be used where they lie: `pointwise/add expanded row`.
    InPlace,
    /// It repeats after this many elements, so one copy of a period and a tile holds every run:
    /// `pointwise/points plus a row`.
    Periodic(usize),
    /// The general route, for what is strided, unaligned, transposed, an expanded column or the output itself: it is copied
    /// a tile at a time.
    Buffered,
}

impl Route {
    /// Rows as long as the `common_row` can be given to a kernel many at a time.
    #[inline(always)]
    fn of(operand: &Indexer<'_>, common_row: Option<usize>, has_panels: bool) -> Self {
        let (rows, row) = (operand.rows().size, operand.columns.size);
        let repays_a_call = |len: usize| len * operand.width.div_ceil(4) >= IN_PLACE_CALL;
        let has_long_runs = operand.outer.is_empty()
            || repays_a_call(row) && !has_panels
            || common_row == Some(row) && row >= IN_PLACE_ROW && repays_a_call(rows * row);
        match operand.period() {
            Some(period) if period <= TILE && operand.count >= (16 * period).max(4 * TILE) => Self::Periodic(period),
            _ if operand.has_plain_rows() && has_long_runs => Self::InPlace,
            _ => Self::Buffered,
        }
    }
}

enum Source<'a> {
    View(Indexer<'a>, Route),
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
        let (reads_output, is_inlined) =
            kernel.map_or((false, false), |kernel| (kernel.reads_output, kernel.is_inlined));
        let mut plan = Self { sources: SmallVec::new(), has_output: output.is_some(), reads_output, step: usize::MAX };
        for operand in output.map(Operand::View).iter().chain(inputs) {
            plan.sources.push(match *operand {
                Operand::View(view) => Source::View(Indexer::new(view), Route::Buffered),
                Operand::Constant(dtype, value) => Source::Constant(dtype, value),
            });
        }
        let views = || {
            plan.sources.iter().filter_map(|source| if let Source::View(view, _) = source { Some(view) } else { None })
        };
        // A transposed operand is buffered as a panel of whole rows, which then sets the step.
        let panel = views().find_map(|view| Some((view.panel_rows()?, view.columns.size)));
        let panel = panel.filter(|&(rows, row)| (TILE..=LARGEST_PANEL).contains(&rows.saturating_mul(row)));
        let first_row =
            || views().find(|view| view.has_plain_rows() && !view.outer.is_empty()).map(|view| view.columns.size);
        let common_row = panel.map(|(_, row)| row).or_else(first_row).filter(|&row| is_inlined || row >= IN_PLACE_CALL);
        for (nth, source) in plan.sources.iter_mut().enumerate() {
            if let Source::View(view, route) = source {
                // The output is not filled just once, and an input that is the output cannot be a second slice of it.
                let is_output = output.is_some_and(|output| output.start() == view.start);
                *route = match Route::of(view, common_row, panel.is_some()) {
                    Route::InPlace if nth == 0 => Route::InPlace,
                    _ if is_output => Route::Buffered,
                    route => route,
                };
            }
            if !matches!(source, Source::View(_, Route::InPlace)) {
                plan.step = panel.map_or(TILE, |(rows, row)| rows * row);
            }
        }
        plan
    }

    pub fn walk(&self, range: Range<usize>, kernel: &mut dyn FnMut(&mut Runs)) -> Result<()> {
        let tile_len = self.step.min(range.len());
        let mut stack = [const { MaybeUninit::<Tile>::uninit() }; MAX_OPERANDS];
        let mut heap = Vec::new();
        let mut tiles = [std::ptr::null_mut::<u8>(); MAX_OPERANDS];
        for ((source, tile), stack) in self.sources.iter().zip(&mut tiles).zip(&mut stack) {
            let (len, width) = match source {
                Source::View(_, Route::InPlace) => continue,
                Source::View(view, Route::Buffered) => (tile_len, view.width),
                Source::View(view, Route::Periodic(period)) => ((period + tile_len).min(view.count), view.width),
                Source::Constant(dtype, _) => (tile_len, dtype.width()),
            };
            *tile = stack.as_mut_ptr().cast();
            if len * width > size_of::<Tile>() {
                let mut panel = Array::<u64>::unfilled((len * width).div_ceil(size_of::<u64>()))?;
                *tile = panel.as_mut_ptr().cast();
                heap.push(panel);
            }
            // SAFETY: the tile is aligned and holds `len` elements, which a periodic source has.
            unsafe {
                match source {
                    Source::Constant(dtype, value) => repeat(*tile, len, *dtype, *value),
                    Source::View(view, Route::Periodic(_)) => view.transfer::<true>(0, len, *tile),
                    Source::View(..) => {}
                }
            }
        }
        let mut first = range.start;
        while first < range.end {
            let (len, count, operands) = self.runs_from(first, tile_len.min(range.end - first), &tiles);
            let unread = usize::from(self.has_output && !self.reads_output);
            // SAFETY: the elements are in the range, a tile holds a step, and each pointer is to a tile, the rest of a row or
            // whole rows of a matrix. The driver has copied or buffered every input that overlaps the output, and tasks cover
            // disjoint ranges of it.
            unsafe {
                for (source, &tile) in self.sources.iter().zip(&tiles).skip(unread) {
                    if let Source::View(view, Route::Buffered) = source {
                        view.transfer::<true>(first, count * len, tile);
                    }
                }
                kernel(&mut Runs::new(first, len, count, operands));
                if let (true, Source::View(view, Route::Buffered)) = (self.has_output, &self.sources[0]) {
                    view.transfer::<false>(first, count * len, tiles[0]);
                }
            }
            first += count * len;
        }
        Ok(())
    }

    /// The length and number of the runs that start at `first` and cover at `most` so many elements, and where they are.
    #[inline(always)]
    fn runs_from(&self, first: usize, most: usize, tiles: &[*mut u8]) -> (usize, usize, [StridedPtr; MAX_OPERANDS]) {
        let (mut places, mut len) = ([(std::ptr::null_mut(), 0, 0); MAX_OPERANDS], most);
        for (source, place) in self.sources.iter().zip(&mut places) {
            if let Source::View(view, Route::InPlace) = source {
                *place = view.locate(first);
                len = len.min(place.1);
            }
        }
        let (mut count, mut operands) = (most / len, [StridedPtr::NONE; MAX_OPERANDS]);
        for (nth, (source, operand)) in
            self.sources.iter().zip(&mut operands[usize::from(!self.has_output)..]).enumerate()
        {
            let (start, in_row, rows) = places[nth];
            let adjacent = |start, width| StridedPtr { start, width, pitch: len * width };
            *operand = match source {
                Source::View(view, Route::InPlace) if len == view.columns.size => {
                    count = count.min(rows);
                    StridedPtr { start, width: view.width, pitch: view.rows().stride * view.width }
                }
                Source::View(view, Route::InPlace) => {
                    count = count.min(in_row / len);
                    adjacent(start, view.width)
                }
                Source::View(view, Route::Buffered) => adjacent(tiles[nth], view.width),
                Source::View(view, Route::Periodic(period)) => {
                    adjacent(tiles[nth].wrapping_add(first % period * view.width), view.width)
                }
                Source::Constant(dtype, _) => StridedPtr::single(tiles[nth], dtype.width()),
            };
        }
        (len, count, operands)
    }
}

/// Inlined, its loops would be set up by every small call, whether or not it has a constant.
///
/// # Safety
/// `tile` must be aligned, and hold `count` elements.
#[inline(never)]
pub(super) unsafe fn repeat(tile: *mut u8, count: usize, dtype: DType, value: Scalar) {
    // SAFETY: the caller vouches for the tile.
    unsafe {
        with_element!(dtype, T => std::slice::from_raw_parts_mut(tile.cast(), count).fill(MaybeUninit::new(value.to::<T>())));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::Layout;

    fn accepted(view: &View, is_output: bool) -> Vec<Route> {
        let view = Indexer::new(view);
        let periodic = view.period().filter(|_| !is_output).map(Route::Periodic);
        [Some(Route::Buffered), view.has_plain_rows().then_some(Route::InPlace), periodic]
            .into_iter()
            .flatten()
            .collect()
    }

    #[test]
    fn every_mix_of_routes_pairs_the_elements_of_all_that_they_accept() {
        let counting = |sizes: [usize; 2], strides: [usize; 2]| {
            let base = View::of_array(Array::from_fn(4000, |nth| nth as i32).unwrap(), &[4000]).unwrap();
            base.with(Layout::new(&sizes, &strides, 3).unwrap())
        };
        let layouts = [([30, 50], [50, 1]), ([30, 50], [60, 1]), ([500, 3], [4, 1]), ([30, 50], [1, 30])];
        let expanded = [([30, 50], [0, 1]), ([30, 50], [1, 0]), ([500, 3], [0, 2]), ([1, 1500], [0, 0])];
        let inputs: Vec<_> =
            layouts.iter().chain(&expanded).map(|&(sizes, strides)| counting(sizes, strides)).collect();
        let routed: Vec<_> =
            inputs.iter().flat_map(|x| accepted(x, false).into_iter().map(move |route| (x, route))).collect();
        let add = |runs: &mut Runs| {
            runs.each(|_, out: &mut [i32], [x, y]: [&[i32]; 2]| {
                (0..out.len()).for_each(|nth| out[nth] += 3 * x[nth] - y[nth])
            })
        };
        for ((sizes, strides), &(x, x_route)) in
            layouts.into_iter().flat_map(|layout| routed.iter().map(move |x| (layout, x)))
        {
            let before = counting(sizes, strides);
            for (out_route, &(y, y_route)) in
                accepted(&before, true).into_iter().flat_map(|route| routed.iter().map(move |y| (route, y)))
            {
                let (out, routes) = (counting(sizes, strides), [out_route, x_route, y_route]);
                let sources =
                    [&out, x, y].into_iter().zip(routes).map(|(view, route)| Source::View(Indexer::new(view), route));
                let plan = Plan { sources: sources.collect(), has_output: true, reads_output: true, step: TILE };
                [0..77, 77..1500].into_iter().for_each(|range| plan.walk(range, &mut { add }).unwrap());
                let at = |view: &View, nth| view.get(nth).to::<i32>();
                let is_right = (0..1500).all(|nth| at(&out, nth) == at(&before, nth) + 3 * at(x, nth) - at(y, nth));
                assert!(is_right, "{routes:?} on strides {strides:?}, {:?} and {:?}", x.strides(), y.strides());
            }
        }
    }
}
