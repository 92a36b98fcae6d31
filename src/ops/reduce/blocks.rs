//! Reduces the middle dimension of blocks of rows, by the kernel that suits their proportions.

use super::{PART, STREAM};
use crate::cpu::{L1_BYTES, arch_for};
use crate::element::Element;
use crate::error::Result;
use crate::kernels::lanes::update;
use crate::kernels::reduce::fold::{FEW_LANES, LANES, STREAMED};
use crate::kernels::reduce::reducer::Reducer;
use crate::kernels::reduce::rows::{NARROWEST_BLOCK, Rows, SHORTEST_GROUPED};
use crate::memory::{Array, Scatter};
use crate::ops::copy::plain;
use crate::parallel;
use crate::tensor::View;
use bytemuck::Pod;
use smallvec::SmallVec;

const WIDEST_BLOCK: usize = 2048;
const BLOCK_ROWS: usize = 64;
/// Rows in a band that is read only once. Its totals go from one core to another, which costs as much as several rows.
const STREAMED_ROWS: usize = 256;
/// Fewer columns than this do not fill a register, so several blocks or rows are taken at once, or each column as a row.
const NARROW: usize = 16;
/// So many rows are shared out evenly enough in groups of four.
const MANY_ROWS: usize = 32;
/// A shorter row is over before its registers have paid for their setting up.
const SHORT_BYTES: usize = 256;

/// Small blocks are reduced several at a time, up to this width and from this number on.
const WIDEST_JOINED: usize = 64;
const FEWEST_JOINED: usize = 6;
/// Fewer evenly spaced elements cost less to copy than to call a kernel for.
const SMALLEST_GROUP: usize = 128;

/// Whether a narrow block is work enough by itself.
fn is_tall(rows: usize, columns: usize) -> bool {
    rows >= 48 && rows * columns >= 512
}

/// Takes the totals of consecutive lanes, and the number of the first.
pub(super) type Sink<'a, P> = &'a (dyn Fn(usize, &[P]) + Sync);

/// A reducer behind pointers, so that the planning below is compiled once for each pair of types.
struct Kernels<'a, T, P> {
    row: &'a (dyn Fn(&[T], usize) -> P + Sync),
    rows: &'a (dyn Fn(&mut [P], Rows<'_, T>, usize) + Sync),
    columns: &'a (dyn Fn(&mut [P], Rows<'_, T>, usize) + Sync),
    blocks: &'a (dyn Fn(&mut [P], (Rows<'_, T>, usize)) + Sync),
    /// Merges later partial results into earlier ones.
    merge: &'a (dyn Fn(&mut [P], &[P]) + Sync),
    passes: usize,
    uses_positions: bool,
    narrowest_block: usize,
}

/// How a task takes its blocks. A block of one column counts as a row.
#[derive(Clone, Copy)]
enum Way {
    Joined,
    GroupedRows,
    LongRows,
    Rows,
    Quarters,
    Narrow,
    Abreast,
    Columns,
}

/// `outer` blocks of `len` rows of `inner` elements.
#[derive(Clone, Copy)]
struct Blocks<'a, T> {
    elements: &'a [T],
    sizes: (usize, usize, usize),
    /// From block to block and from row to row. Blocks too narrow for [`Kernels::blocks`] have no gaps.
    strides: (usize, usize),
    /// So many blocks are evenly spaced, and the next such group starts so far on.
    group: (usize, usize),
}

impl<'a, T: Element> Blocks<'a, T> {
    /// A view with gaps, such as some columns of a matrix, if its lanes along `dim` can be reduced where they lie.
    #[inline]
    fn with_gaps(x: &'a View, dim: usize, narrowest: usize) -> Option<Self> {
        if x.is_contiguous() || !x.is_aligned() {
            return None;
        }
        let others: SmallVec<[_; 4]> = x.merged_dims(Some(dim)).collect();
        let (len, stride) = (x.sizes()[dim], x.strides()[dim]);
        let (inner, outer) = match *others {
            [(inner, 1), ref outer @ ..] if inner >= narrowest => (inner, outer),
            ref outer if stride == 1 => (1, outer),
            _ => return None,
        };
        let ((grouped, apart), (groups, far)) = match *outer {
            [] => ((1, 0), (1, 0)),
            [blocks] => (blocks, (1, 0)),
            [blocks, groups] if blocks.0.saturating_mul(len * inner) >= SMALLEST_GROUP => (blocks, groups),
            _ => return None,
        };
        Some(Self {
            elements: x.span(),
            sizes: (grouped * groups, len, inner),
            strides: (apart, stride),
            group: (grouped, far),
        })
    }
}

impl<T: Element, P: Pod + Send + Sync> Kernels<'_, T, P> {
    /// Reduces the columns of each block. A long one is cut into bands, which are merged afterwards.
    fn middle(&self, blocks: Blocks<'_, T>, sink: Sink<'_, P>) -> Result<()> {
        let (outer, len, inner) = blocks.sizes;
        let cached_rows = (PART / inner.min(WIDEST_BLOCK)).max(BLOCK_ROWS);
        let streamed_rows = cached_rows.max(STREAMED_ROWS);
        let height = match inner {
            1 if self.passes == 1 && len > 4 * PART => len.div_ceil(len.div_ceil(STREAM / 4)).next_multiple_of(64),
            ..NARROW => PART / inner,
            _ if self.passes == 1 && len > cached_rows => len.div_ceil(len.div_ceil(streamed_rows).next_multiple_of(2)),
            _ => cached_rows,
        };
        if len <= height {
            return self.bands(blocks, len, sink);
        }
        let lanes = outer * inner;
        let mut partials = Array::<P>::unfilled(len.div_ceil(height) * lanes)?;
        let scatter = Scatter::new(&mut partials);
        self.bands(blocks, height, &|at, found| scatter.write(at, found))?;
        let (totals, later) = partials.split_at_mut(lanes);
        parallel::each(totals.chunks_mut(WIDEST_BLOCK).enumerate(), later.len() * 2, |(task, totals)| {
            later.chunks_exact(lanes).for_each(|band| (self.merge)(totals, &band[task * WIDEST_BLOCK..]));
            sink(task * WIDEST_BLOCK, totals);
            Ok(())
        })
    }

    /// For bands of `count` rows.
    #[inline]
    fn way(&self, blocks: &Blocks<'_, T>, count: usize) -> Way {
        let Blocks { sizes: (outer, len, inner), strides: (apart, stride), .. } = *blocks;
        // Rows are folded four at a time, unless they are few and each makes long streams by itself.
        let suits_groups = len >= SHORTEST_GROUPED && (len < STREAMED || outer >= MANY_ROWS);
        // Each strip of a block after the first reads it again.
        let later_strips = if inner <= LANES && inner.is_power_of_two() { 0 } else { (inner - 1) / FEW_LANES };
        let suits_joining = (self.narrowest_block..=WIDEST_JOINED).contains(&inner)
            && outer >= FEWEST_JOINED
            && later_strips * len * inner * size_of::<T>() <= L1_BYTES;
        match inner {
            _ if count == len && suits_joining => Way::Joined,
            1 if count == len && self.passes == 1 && suits_groups => Way::GroupedRows,
            1 if count >= STREAMED => Way::LongRows,
            1 => Way::Rows,
            ..NARROW if (stride, apart) != (inner, len * inner) => Way::Quarters,
            ..NARROW => Way::Narrow,
            ..LANES if stride == inner && count >= 8 * NARROW && !self.uses_positions => Way::Abreast,
            _ => Way::Columns,
        }
    }

    /// Gives `sink` the partial results for `bands × outer × inner`, where a band is `height` rows.
    fn bands(&self, blocks: Blocks<'_, T>, height: usize, sink: Sink<'_, P>) -> Result<()> {
        let Blocks { elements, sizes: (outer, len, inner), strides: (apart, stride), group: (grouped, far) } = blocks;
        let (bands, strips) = (len.div_ceil(height), inner.div_ceil(WIDEST_BLOCK));
        let width = inner.div_ceil(strips).next_multiple_of(NARROW).min(inner);
        // Short lanes are taken an element at a time.
        let cost = self.passes
            * size_of::<T>().div_ceil(4)
            * if len < LANES && inner < NARROW { 4 } else { 1 + usize::from((2..NARROW).contains(&inner)) };
        let usual = self.way(&blocks, height);
        let depth = parallel::items_per_task(outer, height * width * cost);
        let depth = if matches!(usual, Way::Joined | Way::GroupedRows) { depth.next_multiple_of(4) } else { depth };
        // Whole narrow blocks are taken several at a time. Those that are copied first must fit the cache.
        let batch = match (usual, bands) {
            (Way::GroupedRows | Way::LongRows | Way::Rows, 1) => WIDEST_BLOCK,
            (Way::Joined, _) => (WIDEST_BLOCK / inner).next_multiple_of(4),
            (Way::Narrow, 1) if !is_tall(len, inner) => (PART / inner / len).min(WIDEST_BLOCK).div_ceil(inner),
            _ => 1,
        };
        parallel::each(0..outer.div_ceil(depth) * bands * strips, (outer * len * inner).saturating_mul(cost), |task| {
            let (first, band, left) = (task / strips / bands * depth, task / strips % bands, task % strips * width);
            let (top, last, width) = (band * height, outer.min(first + depth), width.min(inner - left));
            let count = height.min(len - top);
            let way = if count == height { usual } else { self.way(&blocks, count) };
            let mut found = Array::unfilled(batch.min(last - first) * width)?;
            let (mut copy, mut partials) = (Vec::new(), Vec::new());
            let mut nth = first;
            while nth < last {
                let (group, place) = if nth < grouped { (0, nth) } else { (nth / grouped, nth % grouped) };
                let taken = batch.min(last - nth).min(grouped - place);
                let (found, elements) =
                    (&mut found[..taken * width], &elements[group * far + place * apart + top * stride + left..]);
                let rows = Rows { elements, count, width, stride };
                match way {
                    Way::Joined => (self.blocks)(found, (rows, apart)),
                    Way::LongRows => {
                        for (row, found) in found.iter_mut().enumerate() {
                            *found = (self.row)(&elements[row * apart..][..count], top);
                        }
                    }
                    Way::GroupedRows | Way::Rows => self.each_row(
                        found,
                        Rows { elements, count: taken, width: count, stride: apart },
                        top,
                        &mut copy,
                    ),
                    Way::Quarters => self.in_quarters(found, rows, &mut partials),
                    Way::Narrow => {
                        self.narrow(found, &elements[..found.len() * count], inner, top, (&mut copy, &mut partials))
                    }
                    Way::Abreast => self.abreast(found, &elements[..count * inner], &mut partials),
                    Way::Columns => (self.columns)(found, rows, top),
                }
                sink((band * outer + nth) * inner + left, found);
                nth += taken;
            }
            Ok(())
        })
    }

    /// Reduces the columns of adjacent blocks, `inner` wide, by copying each column out and taking it as a row.
    fn narrow(
        &self,
        found: &mut [P],
        blocks: &[T],
        inner: usize,
        top: usize,
        (columns, by_column): (&mut Vec<T>, &mut Vec<P>),
    ) {
        let (count, height) = (found.len(), blocks.len() / found.len());
        if !self.uses_positions && is_tall(height, inner) {
            return self.abreast(found, blocks, by_column);
        }
        columns.resize(blocks.len(), T::default());
        by_column.resize(count, P::zeroed());
        Rows::packed(blocks, inner).turn_into(columns);
        (self.rows)(by_column, Rows::packed(columns, height), top);
        for (column, totals) in by_column.chunks_exact(count / inner).enumerate() {
            found.chunks_exact_mut(inner).zip(totals).for_each(|(found, &total)| found[column] = total);
        }
    }

    /// Reduces each row. Short ones are taken as the columns of their transpose, where finding a position needs no second pass.
    fn each_row(&self, found: &mut [P], rows: Rows<'_, T>, top: usize, copy: &mut Vec<T>) {
        let len = rows.width;
        if !self.uses_positions || len * size_of::<T>().max(2) >= SHORT_BYTES || rows.count < NARROW {
            return (self.rows)(found, rows, top);
        }
        let batch = (PART / 4 / len).next_multiple_of(64).min(found.len());
        copy.resize(batch * len, T::default());
        for (nth, found) in found.chunks_mut(batch).enumerate() {
            let (copy, width) = (&mut copy[..found.len() * len], found.len());
            Rows { elements: &rows.elements[nth * batch * rows.stride..], count: width, ..rows }.turn_into(copy);
            (self.columns)(found, Rows::packed(copy, width), 0);
        }
    }

    /// Reduces the columns of one narrow block with gaps by taking its quarters as blocks.
    fn in_quarters(&self, found: &mut [P], rows: Rows<'_, T>, partials: &mut Vec<P>) {
        let quarter = (rows.count - 1) / 4;
        let head = rows.count - 4 * quarter;
        (self.columns)(found, Rows { count: head, ..rows }, 0);
        if quarter > 0 {
            let rest = Rows { elements: &rows.elements[head * rows.stride..], count: quarter, ..rows };
            partials.resize(4 * rows.width, P::zeroed());
            (self.blocks)(partials, (rest, quarter * rows.stride));
            partials.chunks_exact(rows.width).for_each(|later| (self.merge)(found, later));
        }
    }

    /// Reduces the columns of one tall, narrow block by taking several of its rows as one.
    fn abreast(&self, found: &mut [P], block: &[T], partials: &mut Vec<P>) {
        let inner = found.len();
        // Fewer rows leave less to merge.
        let together = (block.len() / inner / 32).next_power_of_two().clamp(4, NARROW);
        let width = inner * together;
        let (whole, rest) = block.split_at(block.len() / width * width);
        partials.resize(width, P::zeroed());
        (self.columns)(partials, Rows::packed(whole, width), 0);
        for halving in 1..=together.ilog2() {
            let (lower, upper) = partials.split_at_mut(width >> halving);
            (self.merge)(lower, upper);
        }
        found.copy_from_slice(&partials[..inner]);
        if !rest.is_empty() {
            (self.columns)(&mut partials[..inner], Rows::packed(rest, inner), 0);
            (self.merge)(found, partials);
        }
    }
}

/// Gives `sink` the total of each lane of `x` along `dim`.
pub(super) fn reduce<T: Element, R: Reducer<T>>(
    x: &View,
    dim: usize,
    reducer: &R,
    sink: Sink<'_, R::Partial>,
) -> Result<()> {
    let kernels = Kernels::<T, R::Partial> {
        row: &|xs, first| vectorised!(reducer.row(xs, first)),
        rows: &|out, rows, first| vectorised!(on arch_for(rows.abreast()), reducer.rows(out, rows, first)),
        columns: &|out, rows, first| vectorised!(on arch_for(rows.count * rows.width), reducer.columns(out, rows, first)),
        blocks: &|out, blocks| vectorised!(on arch_for(out.len() * blocks.0.count), reducer.blocks(out, blocks)),
        merge: &|totals, later| update(totals, later, |earlier, later| reducer.merge(earlier, later)),
        passes: R::PASSES,
        uses_positions: R::USES_POSITIONS,
        narrowest_block: if R::JOINS_BLOCKS { NARROWEST_BLOCK } else { NARROW },
    };
    if let Some(blocks) = Blocks::with_gaps(x, dim, kernels.narrowest_block) {
        return kernels.middle(blocks, sink);
    }
    let (x, sizes @ (outer, len, inner)) = (plain(x)?, x.around(dim));
    kernels.middle(Blocks { elements: x.elements(), sizes, strides: (len * inner, inner), group: (outer, 0) }, sink)
}
