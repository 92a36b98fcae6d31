//! Runs a [`Reducer`] over a whole tensor or along one dimension.
//!
//! Parts depend on the sizes alone and merge in order, so results have the same bits on any number of threads.

use super::Dest;
use super::copy::{converted, dense};
use crate::element::Element;
use crate::error::Result;
use crate::exec::{self, Operand};
use crate::kernels::fold::{Fold, Reducer, Rows};
use crate::kernels::lanes::take_strided;
use crate::memory::{Array, Scatter};
use crate::tensor::{Dims, View};
use bytemuck::{Pod, cast_slice};

/// Elements in a part: few enough that a reducer's second pass finds them in the cache.
const PART: usize = 1 << 14;
const WIDEST_BLOCK: usize = 2048;
const BLOCK_ROWS: usize = 64;
/// Fewer columns than this do not fill a register, so each is copied out and reduced as a row.
const NARROW: usize = 16;

type Merge<'a, P> = &'a (dyn Fn(P, P) -> P + Sync);

/// Reduces `inputs` side by side. `None` if they are empty.
pub fn zipped<P: Pod + Send + Sync>(
    inputs: &[Operand<'_>],
    run: &(dyn Fn(&[&[u8]]) -> P + Sync),
    merge: Merge<'_, P>,
) -> Result<Option<P>> {
    let Operand::View(first) = inputs[0] else { unreachable!("a reduction starts with a tensor") };
    let count = first.count();
    let part = |range| {
        let mut total = None;
        exec::scan(inputs, range, &mut |slices| {
            total = Some(total.map_or_else(|| run(slices), |total| merge(total, run(slices))))
        })?;
        Ok(total)
    };
    if count <= PART {
        return part(0..count);
    }
    // Tasks of several parts keep the list of partial results short.
    let per_task = (count / 256).next_multiple_of(PART).max(PART);
    let work = count.saturating_mul(inputs.len());
    let partials = exec::collect(count.div_ceil(per_task), work, |task| {
        let (start, end) = (task * per_task, count.min((task + 1) * per_task));
        let mut parts =
            (start..end).step_by(PART).map(|at| part(at..end.min(at + PART)).map(|total| total.expect("not empty")));
        let first = parts.next().expect("not empty")?;
        parts.try_fold(first, |total, later| Ok(merge(total, later?)))
    })?;
    Ok(partials.iter().copied().reduce(merge))
}

/// For reducers that ignore positions, since the elements are taken in memory order.
#[inline]
pub fn whole<T: Element, R: Reducer<T>>(x: &View, reducer: &R) -> Result<Option<R::Partial>> {
    let reordered = (!x.is_contiguous()).then(|| x.with(x.permute(&x.memory_order())));
    let run = |slices: &[&[u8]]| vectorised!(reducer.row(cast_slice(slices[0]), 0));
    zipped(&[reordered.as_ref().unwrap_or(x).into()], &run, &|earlier, later| reducer.merge(earlier, later))
}

pub fn any<T: Element>(x: &View, holds: impl Fn(T) -> bool + Sync) -> Result<bool> {
    let fold = Fold { start: 0u8, term: |value| u8::from(holds(value)), merge: |a, b| a | b };
    Ok(whole(x, &fold)? == Some(1))
}

/// A reducer behind pointers, so that the planning below is compiled once for each pair of types.
struct Kernels<'a, T, P> {
    rows: &'a (dyn Fn(&mut [P], Rows<'_, T>, usize) + Sync),
    columns: &'a (dyn Fn(&mut [P], Rows<'_, T>, usize) + Sync),
    merge: Merge<'a, P>,
}

impl<T: Element, P: Pod + Send + Sync> Kernels<'_, T, P> {
    /// Reduces the middle of `outer × len × inner`.
    fn middle(&self, elements: &[T], (outer, len, inner): (usize, usize, usize)) -> Result<Array<P>> {
        let width = inner.min(WIDEST_BLOCK);
        let height = len.min(if inner < NARROW { PART / inner } else { (PART / width).max(BLOCK_ROWS) });
        let (bands, strips) = (len.div_ceil(height), inner.div_ceil(width));
        let depth = exec::items_per_task(outer, height * width * 2);
        let groups = outer.div_ceil(depth);
        let mut partials = Array::<P>::unfilled(bands * outer * inner)?;
        let scatter = Scatter::new(&mut partials);
        exec::each(0..groups * bands * strips, elements.len() * 2, |task| {
            let (first, band, left) = (task / strips / bands * depth, task / strips % bands, task % strips * width);
            let (top, last, width) = (band * height, outer.min(first + depth), width.min(inner - left));
            let count = height.min(len - top);
            let block = |nth: usize| &elements[(nth * len + top) * inner + left..];
            let mut found = vec![P::zeroed(); if inner == 1 { (last - first).min(WIDEST_BLOCK) } else { width }];
            let mut columns = Vec::new();
            for nth in (first..last).step_by(if inner == 1 { WIDEST_BLOCK } else { 1 }) {
                let rows = Rows { elements: block(nth), count, width, stride: inner };
                if inner == 1 {
                    found.truncate(last - nth);
                    let rows = Rows { count: found.len(), width: count, stride: len, ..rows };
                    (self.rows)(&mut found, rows, top);
                } else if inner < NARROW && count >= NARROW {
                    columns.resize(count * width, T::default());
                    vectorised!(for (column, copy) in columns.chunks_exact_mut(count).enumerate() {
                        take_strided(copy, &rows.elements[column..], inner);
                    });
                    (self.rows)(
                        &mut found,
                        Rows { elements: &columns, count: width, width: count, stride: count },
                        top,
                    );
                } else {
                    (self.columns)(&mut found, rows, top);
                }
                scatter.write((band * outer + nth) * inner + left, &found);
            }
            Ok(())
        })?;
        let (totals, later) = partials.split_at_mut(outer * inner);
        let per_task = exec::items_per_task(totals.len(), bands * 8);
        exec::each(totals.chunks_mut(per_task).enumerate(), later.len() * 8, |(task, totals)| {
            for band in later.chunks_exact(outer * inner) {
                totals
                    .iter_mut()
                    .zip(&band[task * per_task..])
                    .for_each(|(total, &part)| *total = (self.merge)(*total, part));
            }
            Ok(())
        })?;
        Ok(partials)
    }

    fn along(&self, x: &View, dim: usize) -> Result<Reduced<P>> {
        // A permutation of a contiguous tensor is reduced where it lies, and only the result is permuted back.
        let order = Some(x.memory_order()).filter(|order| !x.is_contiguous() && x.permute(order).is_contiguous());
        let (source, place) = match &order {
            Some(order) => {
                (x.with(x.permute(order)), order.iter().position(|&from| from == dim).expect("a permutation"))
            }
            None => (x.clone(), dim),
        };
        let partials = self.middle(&dense(&source)?, source.around(place))?;
        Ok(Reduced { partials, sizes: source.sizes_with(place, 1), order })
    }
}

/// One partial result for each lane, in its first elements.
pub struct Reduced<P> {
    partials: Array<P>,
    sizes: Dims,
    order: Option<Dims>,
}

impl<P: Pod + Sync> Reduced<P> {
    pub fn finish<U: Element>(&self, dest: Dest, value: impl Fn(P) -> U + Sync) -> Result<View> {
        let dest = if self.order.is_some() { Dest(None) } else { dest };
        let partials = &*self.partials;
        let out = dest.fill(&self.sizes, &[], |out: &mut [U]| {
            let (per_task, work) = (exec::items_per_task(out.len(), 4), out.len() * 4);
            exec::each(out.chunks_mut(per_task).zip(partials.chunks(per_task)), work, |(out, partials)| {
                out.iter_mut().zip(partials).for_each(|(out, &partial)| *out = value(partial));
                Ok(())
            })
        })?;
        let Some(order) = &self.order else { return Ok(out) };
        let mut back = order.clone();
        order.iter().enumerate().for_each(|(place, &dim)| back[dim] = place);
        converted(&out.with(out.permute(&back)), U::DTYPE)
    }
}

pub fn along<T: Element, R: Reducer<T>>(x: &View, dim: usize, reducer: &R) -> Result<Reduced<R::Partial>> {
    let rows = |out: &mut [R::Partial], rows: Rows<'_, T>, first| {
        vectorised!(for (nth, out) in out.iter_mut().enumerate() {
            *out = reducer.row(rows.get(nth), first);
        });
    };
    let columns = |out: &mut [R::Partial], rows: Rows<'_, T>, first| vectorised!(reducer.columns(out, rows, first));
    Kernels { rows: &rows, columns: &columns, merge: &|earlier, later| reducer.merge(earlier, later) }.along(x, dim)
}
