//! Reduces the lanes along one dimension: the columns of blocks of rows, by the route that suits their proportions.

use crate::cpu::arch_for;
use crate::cpu::tuning::{BAND_ROWS, CACHED_PART, NARROW_BLOCK, REDUCED_COLUMNS, SHORT_ROW_BYTES, STREAMED_PART};
use crate::element::Element;
use crate::error::Result;
use crate::kernels::lanes::update;
use crate::kernels::reduce::reducer::Reducer;
use crate::kernels::reduce::rows::Rows;
use crate::memory::Array;
use crate::parallel;
use crate::tensor::View;
use bytemuck::Pod;
use smallvec::SmallVec;

/// `outer` blocks of `len` rows of `inner` adjacent elements. A lane is one column of a block.
#[derive(Clone, Copy)]
pub(super) struct Blocks<'a, T> {
    elements: &'a [T],
    outer: usize,
    len: usize,
    inner: usize,
    /// From block to block.
    apart: usize,
    /// From row to row, which is 1 if `inner` is.
    stride: usize,
}

impl<'a, T: Element> Blocks<'a, T> {
    /// `None` if the lanes of `x` along `dim` cannot be reduced where they lie. Those of a plain view always can.
    #[inline]
    pub fn of(x: &'a View, dim: usize) -> Option<Self> {
        if x.is_plain() {
            let (outer, len, inner) = x.around(dim);
            return Some(Self { elements: x.elements(), outer, len, inner, apart: len * inner, stride: inner });
        }
        let (others, stride): (SmallVec<[_; 4]>, _) = (x.merged_dims(Some(dim)).collect(), x.strides()[dim]);
        let (inner, (outer, apart)) = match *others {
            [(inner @ 2.., 1)] => (inner, (1, 0)),
            [(inner @ NARROW_BLOCK.., 1), blocks] => (inner, blocks),
            [blocks] if stride == 1 => (1, blocks),
            _ => return None,
        };
        x.is_aligned().then(|| Self { elements: x.span(), outer, len: x.sizes()[dim], inner, apart, stride })
    }
}

/// Each special route names the benchmark row that it is kept for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    /// Each lane is contiguous: `reduce/sum dim 1`.
    Rows,
    /// The same, but so short that it is better transposed, where finding a position takes no second pass:
    /// `reduce/max scores dim 1`.
    TransposedRows,
    /// Too few lanes lie side by side to fill a register, so they are transposed into rows: `reduce/sum points dim 0`.
    TransposedColumns,
    /// The general route: lanes side by side.
    Columns,
}

impl Route {
    /// By the sizes alone, since routes add in different orders.
    fn of<T>(blocks: &Blocks<'_, T>, uses_positions: bool) -> Self {
        let is_short = blocks.len * size_of::<T>() < SHORT_ROW_BYTES && blocks.outer >= NARROW_BLOCK;
        match blocks.inner {
            1 if uses_positions && is_short => Self::TransposedRows,
            1 => Self::Rows,
            ..NARROW_BLOCK => Self::TransposedColumns,
            _ => Self::Columns,
        }
    }
}

/// A reducer behind pointers, so that the planning below is compiled once for each pair of types.
trait Kernels<T, P>: Sync {
    fn of_rows(&self, out: &mut [P], rows: Rows<'_, T>, first: usize);
    fn of_columns(&self, out: &mut [P], rows: Rows<'_, T>, first: usize);
    /// Merges later partial results into earlier ones.
    fn merge_into(&self, totals: &mut [P], later: &[P]);
}

impl<T, R: Reducer<T>> Kernels<T, R::Partial> for R {
    fn of_rows(&self, out: &mut [R::Partial], rows: Rows<'_, T>, first: usize) {
        vectorised!(on arch_for(4 * rows.width), self.rows(out, rows, first));
    }

    fn of_columns(&self, out: &mut [R::Partial], rows: Rows<'_, T>, first: usize) {
        vectorised!(on arch_for(rows.count * rows.width), self.columns(out, rows, first));
    }

    fn merge_into(&self, totals: &mut [R::Partial], later: &[R::Partial]) {
        update(totals, later, |earlier, later| self.merge(earlier, later));
    }
}

/// The total of each lane, for tasks that each take `per_task` of them.
pub(super) struct Totals<'a, T, P> {
    blocks: Blocks<'a, T>,
    kernels: &'a dyn Kernels<T, P>,
    route: Route,
    /// Long lanes are cut into bands, whose partial results are found first. These are all the lanes' for each band in turn.
    partials: Option<Array<P>>,
    pub per_task: usize,
    pub work: usize,
}

impl<'a, T: Element, P: Pod + Send + Sync> Totals<'a, T, P> {
    #[inline]
    pub fn new<R: Reducer<T, Partial = P>>(blocks: Blocks<'a, T>, reducer: &'a R) -> Result<Self> {
        Self::by(Route::of(&blocks, R::USES_POSITIONS), blocks, reducer, R::PASSES)
    }

    fn by(route: Route, blocks: Blocks<'a, T>, kernels: &'a dyn Kernels<T, P>, passes: usize) -> Result<Self> {
        let Blocks { outer, len, inner, .. } = blocks;
        let width = inner.div_ceil(inner.div_ceil(REDUCED_COLUMNS)).next_multiple_of(NARROW_BLOCK).min(inner);
        // A band that is read twice, or copied, must stay in the cache. Any other need only be short enough to share out.
        let cached = (CACHED_PART / width).max(BAND_ROWS / 4);
        let tallest = match route {
            Route::Rows if passes == 1 => STREAMED_PART / 4,
            Route::Columns if passes == 1 => cached.max(BAND_ROWS),
            _ => cached,
        };
        let is_cut = len > if route == Route::Rows { tallest } else { cached };
        let height = if is_cut { len.div_ceil(len.div_ceil(tallest).next_multiple_of(2)) } else { len };
        // Short or narrow lanes are taken an element at a time.
        let cost =
            passes * size_of::<T>().div_ceil(4) * if inner < NARROW_BLOCK && (inner > 1 || len < 32) { 4 } else { 1 };
        let per_task =
            if width < inner { width } else { parallel::items_per_task(outer, height * inner * cost) * inner };
        let (lanes, work) = (outer * inner, (outer * len * inner).saturating_mul(cost));
        let totals = Self { blocks, kernels, route, partials: None, per_task, work };
        if !is_cut {
            return Ok(totals);
        }
        let mut partials = Array::<P>::unfilled(len.div_ceil(height) * lanes)?;
        let bands = partials.chunks_mut(lanes).zip((0..).step_by(height));
        let tasks: Vec<_> =
            bands.flat_map(|(band, top)| band.chunks_mut(per_task).enumerate().map(move |task| (top, task))).collect();
        parallel::each(tasks.into_iter(), work, |(top, (task, found))| {
            let band =
                Blocks { elements: &blocks.elements[top * blocks.stride..], len: height.min(len - top), ..blocks };
            totals.reduce(band, top, task * per_task, found)
        })?;
        let (per_task, work) = (REDUCED_COLUMNS, 2 * partials.len());
        Ok(Self { partials: Some(partials), per_task, work, ..totals })
    }

    /// Shows `visit` the totals of the `count` lanes of a task, some at a time, with their position in the task.
    pub fn visit(&self, task: usize, count: usize, visit: &mut dyn FnMut(usize, &[P])) -> Result<()> {
        let Blocks { outer, inner, .. } = self.blocks;
        let step = if inner < REDUCED_COLUMNS { REDUCED_COLUMNS / inner * inner } else { REDUCED_COLUMNS };
        let mut found = Array::unfilled(step.min(count))?;
        for at in (0..count).step_by(step) {
            let (first, found) = (task * self.per_task + at, &mut found[..step.min(count - at)]);
            if let Some(partials) = &self.partials {
                found.copy_from_slice(&partials[first..][..found.len()]);
                partials.chunks(outer * inner).skip(1).for_each(|band| self.kernels.merge_into(found, &band[first..]));
            } else {
                self.reduce(self.blocks, 0, first, found)?;
            }
            visit(at, found);
        }
        Ok(())
    }

    /// Fills `found` with the partial results of the lanes from the `first` on, in a band that starts at row `top`.
    fn reduce(&self, band: Blocks<'_, T>, top: usize, mut first: usize, mut found: &mut [P]) -> Result<()> {
        let Blocks { elements, len, inner, apart, stride, .. } = band;
        // Whole blocks are transposed several at a time, if all their rows are evenly spaced.
        let most = match self.route {
            Route::Rows => usize::MAX,
            Route::TransposedRows => (CACHED_PART / 4 / len).max(1).next_multiple_of(64),
            Route::TransposedColumns if apart == len * stride => (CACHED_PART / 4 / (len * inner)).max(1) * inner,
            Route::TransposedColumns | Route::Columns => inner,
        };
        let copied = if matches!(self.route, Route::Rows | Route::Columns) { 0 } else { most.min(found.len()) };
        let (mut copy, mut by_column) = (Array::<T>::unfilled(copied * len)?, Vec::new());
        while !found.is_empty() {
            let (elements, count) =
                (&elements[first / inner * apart + first % inner..], found.len().min(most - first % inner));
            let found = found.split_off_mut(..count).expect("within the slice");
            let lanes = Rows { elements, count, width: len, stride: apart };
            match self.route {
                Route::Rows => self.kernels.of_rows(found, lanes, top),
                Route::TransposedRows => self.kernels.of_columns(found, lanes.transpose_into(&mut copy), top),
                Route::TransposedColumns => {
                    Rows { elements, count: count / inner * len, width: inner, stride }.transpose_into(&mut copy);
                    by_column.resize(count, P::zeroed());
                    self.kernels.of_rows(&mut by_column, Rows::packed(&copy[..count * len], len), top);
                    for (column, totals) in by_column.chunks_exact(count / inner).enumerate() {
                        found.chunks_exact_mut(inner).zip(totals).for_each(|(found, &total)| found[column] = total);
                    }
                }
                Route::Columns => {
                    self.kernels.of_columns(found, Rows { elements, count: len, width: count, stride }, top)
                }
            }
            first += count;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::reduce::reducer::{Extreme, adder};
    use crate::tensor::Layout;

    fn check<R: Reducer<f32, Partial: PartialEq>>(reducer: &R) {
        let base =
            View::of_array(Array::from_fn(300_000, |nth| (nth * nth % 1009) as f32).unwrap(), &[300_000]).unwrap();
        let plain =
            [[1, 1, 1], [70, 10, 1], [5, 45, 1], [2, 70_000, 1], [900, 3, 3], [2, 9000, 3], [3, 300, 70], [2, 5, 2500]];
        let with_gaps = [([40, 20, 1], [25, 1, 1]), ([1, 99, 3], [0, 7, 1]), ([3, 7, 20], [200, 25, 1])];
        for (sizes @ [outer, len, inner], strides) in
            plain.map(|sizes| (sizes, [sizes[1] * sizes[2], sizes[2], 1])).into_iter().chain(with_gaps)
        {
            let x = base.with(Layout::new(&sizes, &strides, 0).unwrap());
            let lane = |nth: usize| {
                Vec::from_iter((0..len).map(|row| x.get((nth / inner * len + row) * inner + nth % inner).to::<f32>()))
            };
            let wanted: Vec<_> = (0..outer * inner).map(|nth| reducer.row(&lane(nth), 0)).collect();
            let routes = [
                (Route::Rows, inner == 1),
                (Route::TransposedRows, inner == 1),
                (Route::TransposedColumns, inner <= REDUCED_COLUMNS),
                (Route::Columns, true),
            ];
            for route in routes.into_iter().filter_map(|(route, accepts)| accepts.then_some(route)) {
                let (totals, mut found) =
                    (Totals::by(route, Blocks::of(&x, 1).unwrap(), reducer, R::PASSES).unwrap(), Vec::new());
                for (task, lanes) in wanted.chunks(totals.per_task).enumerate() {
                    totals.visit(task, lanes.len(), &mut |_, some| found.extend_from_slice(some)).unwrap();
                }
                assert!(found == wanted, "{route:?} on {sizes:?}, strides {strides:?}");
            }
        }
    }

    #[test]
    fn every_route_reduces_all_that_it_accepts() {
        check(&adder::<f32>());
        check(&Extreme::<true>);
    }
}
