//! Margins around the last dimensions. Each row of the result is written once, from one row of the input.

use super::resample::separable;
use super::stencil::Stencil;
use crate::cpu::narrow_arch;
use crate::element::Element;
use crate::error::Result;
use crate::memory::Array;
use crate::ops::copy::dense;
use crate::ops::dest::fresh;
use crate::ops::nn::split;
use crate::tensor::{Dims, View};
use crate::{parallel, strided};
use std::ops::Range;

/// The work of finding a row and its margins, beside that of copying it.
const ROW_COST: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Padding {
    Zero,
    Reflect,
    Replicate,
    Circular,
}

impl Padding {
    /// Which of `size` elements shows at a position inside or outside them, unless a zero does.
    #[inline]
    pub fn source(self, at: i64, size: usize) -> Option<usize> {
        let last = size as i64 - 1;
        let source = match self {
            Self::Zero => at,
            Self::Reflect => last - (last - at.abs()).abs(),
            Self::Replicate => at.clamp(0, last),
            Self::Circular => at.rem_euclid(last + 1),
        };
        (0..=last).contains(&source).then_some(source as usize)
    }
}

/// One dimension's padding. Negative amounts crop.
#[derive(Clone, Copy)]
struct Margins {
    padding: Padding,
    size: i64,
    before: i64,
    padded: usize,
}

impl Margins {
    const NONE: Self = Self { padding: Padding::Zero, size: 1, before: 0, padded: 1 };

    fn new(padding: Padding, size: usize, before: i64, after: i64) -> Result<Self> {
        let (size, most) = (size as i64, before.max(after));
        let padded = size.saturating_add(before).saturating_add(after);
        ensure!(
            size > 0 && padded > 0 && before.min(after) > i64::MIN / 2,
            Value,
            "padding by {before} and {after} leaves nothing of size {size}"
        );
        ensure!(
            padding != Padding::Reflect || most < size,
            Value,
            "cannot reflect {most} elements of a dimension of size {size}"
        );
        Ok(Self { padding, size, before, padded: padded as usize })
    }

    /// Where the `nth` element of the result comes from, unless it is a zero.
    fn source(self, nth: usize) -> Option<usize> {
        self.padding.source(nth as i64 - self.before, self.size as usize)
    }

    /// The elements of the result that are the input's own, in order.
    fn inside(self) -> Range<usize> {
        let place = |at: i64| at.saturating_add(self.before).clamp(0, self.padded as i64) as usize;
        place(0)..place(self.size)
    }
}

/// Stands for the source of a zero, and lies beyond any slice.
const NOWHERE: usize = usize::MAX;

/// Where the elements of a padded volume come from.
struct Sources {
    /// The start of each row.
    rows: Array<usize>,
    /// For each element in the margins of a row, its place and that of its source.
    edges: Array<[usize; 2]>,
    columns: Margins,
    /// The elements in a volume of the input.
    volume: usize,
}

impl Sources {
    fn new([slices, rows, columns]: [Margins; 3]) -> Result<Self> {
        let (height, width, inside) = (rows.size as usize, columns.size as usize, columns.inside());
        let start = |nth| Some((slices.source(nth / rows.padded)? * height + rows.source(nth % rows.padded)?) * width);
        let edge = |nth| if nth < inside.start { nth } else { nth + inside.len() };
        Ok(Self {
            rows: Array::from_fn(slices.padded * rows.padded, |nth| start(nth).unwrap_or(NOWHERE))?,
            edges: Array::from_fn(columns.padded - inside.len(), |nth| {
                [edge(nth), columns.source(edge(nth)).unwrap_or(NOWHERE)]
            })?,
            columns,
            volume: slices.size as usize * height * width,
        })
    }

    /// Fills rows of the result from the `first` on.
    #[inline(always)]
    fn fill<T: Element>(&self, out: &mut [T], elements: &[T], first: usize) {
        let (starts, edges, inside) = (&*self.rows, &*self.edges, self.columns.inside());
        let skipped = (-self.columns.before).clamp(0, self.columns.size) as usize;
        let (mut out, mut top) = (out.chunks_exact_mut(self.columns.padded), first % starts.len());
        for volume in elements
            .chunks_exact(self.volume)
            .take((first + out.len()).div_ceil(starts.len()))
            .skip(first / starts.len())
        {
            for (&start, out) in starts[std::mem::take(&mut top)..].iter().zip(&mut out) {
                let Some(row) = volume.get(start..) else {
                    out.fill(T::default());
                    continue;
                };
                strided::take_strided(&mut out[inside.clone()], &row[skipped..], 1);
                for &[place, source] in edges {
                    out[place] = row.get(source).copied().unwrap_or_default();
                }
            }
        }
    }
}

impl Padding {
    /// Pads the last dimensions of `x`, up to three, by one amount for each.
    pub fn last(self, x: &View, before: &[i64], after: &[i64]) -> Result<View> {
        let (mut sizes, mut margins) = (Dims::from_slice(x.sizes()), [Margins::NONE; 3]);
        let amounts = before.iter().zip(after).rev();
        for ((size, margins), (&before, &after)) in sizes.iter_mut().rev().zip(margins.iter_mut().rev()).zip(amounts) {
            *margins = Margins::new(self, *size, before, after)?;
            *size = margins.padded;
        }
        with_real!(x.dtype(), T => {
            let (elements, width) = (dense::<T>(x)?, margins[2].padded);
            fresh(&sizes, |out: &mut [T]| {
                let (rows, cost) = (out.len() / width, width + ROW_COST);
                let (sources, per_task) = (Sources::new(margins)?, parallel::items_per_task(rows, cost));
                parallel::each(out.chunks_mut(per_task * width).enumerate(), rows * cost, |(task, out)| {
                    vectorised!(on narrow_arch(), sources.fill(out, &elements, task * per_task));
                    Ok(())
                })
            })
        })
    }

    /// Pads `x`, or with `gradient`, takes `x` back to the size before padding.
    pub fn spatial(self, x: &View, before: &[i64], after: &[i64], gradient: bool) -> Result<View> {
        let spatial = split(x)?.2;
        ensure!(
            before.len() == spatial.len() && after.len() == spatial.len(),
            Value,
            "size {} needs {} amounts a side",
            x.shape(),
            spatial.len()
        );
        if !gradient {
            return self.last(x, before, after);
        }
        if self == Self::Zero {
            let negated = |amounts: &[i64]| amounts.iter().map(|amount| amount.saturating_neg()).collect::<Vec<_>>();
            return self.last(x, &negated(before), &negated(after));
        }
        let unpadded =
            |dim: usize| (spatial[dim] as i64).saturating_sub(before[dim]).saturating_sub(after[dim]).max(0) as usize;
        let input: Dims = (0..spatial.len()).map(unpadded).collect();
        separable(x, Some(&input), |dim, size| {
            let margins = Margins::new(self, size, before[dim], after[dim])?;
            Stencil::new(size, margins.padded, |nth| (margins.source(nth).map_or(0..0, |at| at..at + 1), [1.0; 2]))
        })
    }
}
