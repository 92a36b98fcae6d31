//! Reading and writing at positions that a tensor gives.

use crate::cpu::tuning::{DISTANT_BYTES, OWNED_SLICE};
use crate::cpu::{LINE, narrow_arch, prefetch};
use crate::element::Element;
use crate::error::{Result, position};
use crate::kernels::Number;
use crate::kernels::lanes::update;
use crate::ops::copy::{converted, copy, modify, plain, with_width};
use crate::ops::{Dest, Term};
use crate::tensor::{Layout, View};
use crate::{parallel, strided};
use std::slice;

/// The work of finding a row, beside that of copying it.
const ROW_COST: usize = 3;
/// The work of moving one element to or from its own position.
const ELEMENT_COST: usize = 6;

/// An index tensor whose positions have been checked, so that a refused call changes nothing.
pub struct Positions(View);

/// Another thread could have changed a position since it was checked, so each use keeps it in range again.
#[inline(always)]
fn clamped(at: i64, len: usize) -> usize {
    (at as usize).min(len - 1)
}

#[inline(always)]
fn check_positions(given: &[i64], size: usize) -> Result<()> {
    let check = |given: &[i64]| given.iter().try_for_each(|&at| position("index", at, size).map(drop));
    if given.len() <= 16 {
        return check(given);
    }
    parallel::each(given.chunks(1 << 13), given.len(), |given| {
        // A position is negative, or its distance from the last one is, if it is out of range.
        let join = |signs, &at| signs | at | (size as i64 - 1).wrapping_sub(at);
        if vectorised!(on narrow_arch(), given.iter().fold(0, join)) >= 0 { Ok(()) } else { check(given) }
    })
}

impl Positions {
    /// Positions among `size` things in `x`.
    #[inline(always)]
    pub fn new(index: View, x: &View, size: usize) -> Result<Self> {
        let index = if index.is_plain() && !index.overlaps(x) { index } else { converted(&index, index.dtype())? };
        check_positions(index.elements(), size)?;
        Ok(Self(index))
    }

    #[inline(always)]
    fn values(&self) -> &[i64] {
        self.0.elements()
    }

    pub fn count(&self) -> usize {
        self.0.count()
    }

    /// Along `dim` of `x`, from a vector.
    #[inline(always)]
    pub fn listed(index: View, x: &View, dim: usize) -> Result<Self> {
        ensure!(index.ndim() <= 1, Value, "the index must be a vector, not of size {}", index.shape());
        Self::new(index, x, x.sizes()[dim])
    }

    /// Along `dim` of `x`, from a tensor that matches `x` in the other dimensions.
    pub fn shaped(index: View, x: &View, dim: usize) -> Result<Self> {
        check_lanes(&index, x, dim)?;
        Self::new(index, x, x.sizes()[dim])
    }
}

fn check_lanes(index: &View, x: &View, dim: usize) -> Result<()> {
    let fits = index.ndim() == x.ndim() && *index.sizes_with(dim, x.sizes()[dim]) == *x.sizes();
    ensure!(
        fits,
        Value,
        "an index of size {} must match size {} outside the indexed dimension",
        index.shape(),
        x.shape()
    );
    Ok(())
}

/// Fills `out` with the rows at `positions` of one block of `source` after another. A block is `len` rows of `width`.
#[inline(always)]
fn pick_rows<T: Copy>(out: &mut [T], source: &[T], (len, width): (usize, usize), positions: &[i64]) {
    #[inline(always)]
    fn each_block<T>(mut out: &mut [T], mut source: &[T], [read, written]: [usize; 2], pick: impl Fn(&mut [T], &[T])) {
        while !out.is_empty() {
            let now = out.split_off_mut(..written.min(out.len())).expect("within the slice");
            pick(now, source.split_off(..read).expect("a block for each"));
        }
    }
    /// A row of known width moves without a call to `memcpy`.
    #[inline(always)]
    fn short<T: Copy, const WIDTH: usize>(out: &mut [T], source: &[T], len: usize, positions: &[i64]) {
        assert!(len > 0);
        each_block(out.as_chunks_mut::<WIDTH>().0, source.as_chunks().0, [len, positions.len()], |out, rows| {
            out.iter_mut().zip(positions).for_each(|(out, &at)| *out = rows[clamped(at, len)]);
        });
    }
    let sizes = [len * width, positions.len() * width];
    match width {
        1 => short::<T, 1>(out, source, len, positions),
        2 => short::<T, 2>(out, source, len, positions),
        3 => short::<T, 3>(out, source, len, positions),
        4 => short::<T, 4>(out, source, len, positions),
        // Shorter rows are copied in so few instructions that the core runs ahead by itself.
        33.. if len * width * size_of::<T>() > DISTANT_BYTES => {
            each_block(out, source, sizes, |out, block| pick_far_rows(out, block, width, positions));
        }
        _ => vectorised!(on narrow_arch(), each_block(
            out,
            source,
            sizes,
            #[inline(always)]
            |out, block| {
                for (out, &at) in out.chunks_exact_mut(width).zip(positions) {
                    strided::take_strided(out, &block[clamped(at, len) * width..], 1);
                }
            },
        )),
    }
}

/// Asks for the start of each row early (`order/index rows`). The hardware cannot foresee them, and fetches even
/// the output too late.
fn pick_far_rows<T: Copy>(out: &mut [T], source: &[T], width: usize, positions: &[i64]) {
    const AHEAD: usize = 8;
    let (len, lines) = (source.len() / width, (width * size_of::<T>()).div_ceil(LINE).min(8));
    let row = |at: i64| &source[clamped(at, len) * width..][..width];
    for (nth, (out, &at)) in out.chunks_exact_mut(width).zip(positions).enumerate() {
        if let Some(&later) = positions.get(nth + AHEAD) {
            let (from, to) = (row(later).as_ptr(), out.as_ptr().wrapping_add(AHEAD * width));
            for line in 0..lines {
                prefetch(from.wrapping_byte_add(line * LINE));
                prefetch(to.wrapping_byte_add(line * LINE));
            }
        }
        out.copy_from_slice(row(at));
    }
}

/// The slices of `x` at `positions`.
#[inline(always)]
pub fn select(dest: Dest, x: &View, dim: usize, positions: &Positions) -> Result<View> {
    let (inputs, positions) = ([x, &positions.0], positions.values());
    if x.ndim() == 1 && x.is_plain() && parallel::is_small(positions.len().saturating_mul(1 + ROW_COST)) {
        return with_width!(x.dtype(), T => dest.fill_bits(x.dtype(), &[positions.len()], &inputs, |out: &mut [T]| {
            pick_rows(out, x.elements(), (x.count(), 1), positions);
            Ok(())
        }));
    }
    select_slices(dest, inputs, dim, positions)
}

fn select_slices(dest: Dest, inputs @ [x, _]: [&View; 2], dim: usize, positions: &[i64]) -> Result<View> {
    let (outer, len, inner) = x.around(dim);
    let sizes = x.sizes_with(dim, positions.len());
    if !x.is_plain() && positions.len() < x.count() / 64 {
        // A few slices of a large strided or unaligned tensor are not worth a copy of all of it.
        let out = dest.apart(x.dtype(), &sizes, &inputs)?;
        for (nth, &at) in positions.iter().enumerate() {
            copy(&out.with(out.select(dim, nth)), &x.with(x.select(dim, clamped(at, len))))?;
        }
        return Ok(out);
    }
    let (source, rows, cost) = (plain(x)?, outer.saturating_mul(positions.len()), inner + ROW_COST);
    with_width!(x.dtype(), T => dest.fill_bits(x.dtype(), &sizes, &inputs, |out: &mut [T]| {
        let (elements, per_task) = (source.elements::<T>(), parallel::items_per_task(rows, cost));
        parallel::each(out.chunks_mut(per_task * inner).enumerate(), rows * cost, |(task, out)| {
            // A task may begin inside a block.
            let (block, first) = (task * per_task / positions.len(), task * per_task % positions.len());
            let (head, rest) = out.split_at_mut(out.len().min((positions.len() - first) * inner));
            for (out, block, positions) in [(head, block, &positions[first..]), (rest, block + 1, positions)] {
                pick_rows(out, &elements[block * len * inner..], (len, inner), positions);
            }
            Ok(())
        })
    }))
}

/// Runs `write(slice of x, start of the nth slice of the source)` for each position. Each task owns some of the slices of
/// `x` and passes over the others, so a repeated position is written in order.
fn write_slices<T: Element>(
    x: &View,
    dim: usize,
    positions: &Positions,
    source: &[&View],
    write: impl Fn(&mut [T], usize) + Copy + Sync,
) -> Result<()> {
    let inputs = [&[&positions.0], source].concat();
    let ((outer, len, inner), positions) = (x.around(dim), positions.values());
    let block_work = positions.len().saturating_mul(inner + ROW_COST);
    let per_task = match outer == 1 && inner >= OWNED_SLICE && parallel::is_parallel(block_work) {
        true => len.div_ceil(parallel::cores_in_use()),
        false => parallel::items_per_task(outer, block_work) * len,
    };
    let write_own = |(task, own): (usize, &mut [T])| {
        // A copy's captures stay in registers.
        let (first, count, write) = (task * per_task, own.len() / inner, write);
        for block in first / len..(first + count).div_ceil(len) {
            let from = block * positions.len();
            if inner == 1 {
                let row = &mut own[block * len - first..][..len];
                each_place(from.., positions, [len, 1, row.len()], |from, place| {
                    write(slice::from_mut(&mut row[place]), from)
                })?;
                continue;
            }
            for (nth, &at) in positions.iter().enumerate() {
                let slice = (block * len + clamped(at, len)).wrapping_sub(first);
                if slice < count {
                    write(&mut own[slice * inner..][..inner], (from + nth) * inner);
                }
            }
        }
        Ok(())
    };
    let work = outer.saturating_mul(block_work);
    modify(x, &inputs, |elements: &mut [T]| {
        parallel::each(elements.chunks_mut(per_task * inner).enumerate(), work, write_own)
    })
}

fn check_source(x: &View, dim: usize, count: usize, source: &View) -> Result<()> {
    let wanted = x.count() / x.sizes()[dim] * count;
    let fits = source.count() == wanted && (wanted == 0 || source.sizes().get(dim) == Some(&count));
    ensure!(fits, Value, "{count} slices of size {} cannot come from size {}", x.shape(), source.shape());
    Ok(())
}

/// Sets the slices at `positions` to those of a tensor, or to a number.
pub fn assign(x: &View, dim: usize, positions: &Positions, source: &Term) -> Result<()> {
    with_element!(x.dtype(), T => match source {
        Term::Number(value) => {
            let value: T = value.to();
            write_slices(x, dim, positions, &[], move |slice, _| slice.fill(value))
        }
        Term::Tensor(source) => {
            check_source(x, dim, positions.count(), source)?;
            let source = &*plain(source)?;
            let values = source.elements::<T>();
            write_slices(x, dim, positions, &[source], move |slice, from| slice.copy_from_slice(&values[from..][..slice.len()]))
        }
    })
}

pub fn add(x: &View, dim: usize, positions: &Positions, source: &View) -> Result<()> {
    check_source(x, dim, positions.count(), source)?;
    let source = &*plain(source)?;
    with_number!(x.dtype(), T => {
        let values = source.elements::<T>();
        write_slices(x, dim, positions, &[source], move |slice, from| match slice {
            [only] => *only = T::plus(*only, values[from]),
            _ => vectorised!(on narrow_arch(), update(slice, &values[from..], T::plus)),
        })
    })
}

/// Shows `visit` each item, and where its position points in a block of `len` rows of `inner` elements. Given as the length
/// of the block's slice, their `count` lets one check serve for both.
#[inline(always)]
fn each_place<I: Iterator>(
    items: I,
    positions: &[i64],
    [len, inner, count]: [usize; 3],
    mut visit: impl FnMut(I::Item, usize),
) -> Result<()> {
    if inner == 1 {
        for (item, &at) in items.zip(positions) {
            visit(item, position("index", at, count)?);
        }
        return Ok(());
    }
    let mut column = 0;
    for (item, &at) in items.zip(positions) {
        visit(item, position("index", at, len)? * inner + column);
        column = if column + 1 == inner { 0 } else { column + 1 };
    }
    Ok(())
}

/// `out[.., i, ..] = x[.., index[.., i, ..], ..]`.
pub fn gather(dest: Dest, x: &View, dim: usize, index: &View) -> Result<View> {
    check_lanes(index, x, dim)?;
    if !index.is_contiguous()
        && index.dims().enumerate().all(|(nth, (size, stride))| nth == dim || size == 1 || stride == 0)
    {
        // Every lane has the same positions, so they pick whole slices.
        let lane = index.with(Layout::new(&[index.sizes()[dim]], &[index.strides()[dim]], index.offset())?);
        return select(dest, x, dim, &Positions::listed(lane, x, dim)?);
    }
    let (index, source) = (&*plain(index)?, plain(x)?);
    let ((outer, len, inner), picked) = (x.around(dim), index.sizes()[dim]);
    // A new result can be given up half way.
    if dest.0.is_some() {
        check_positions(index.elements(), len)?;
    }
    with_width!(x.dtype(), T => dest.fill_bits(x.dtype(), index.sizes(), &[x, index], |out: &mut [T]| {
        let (elements, positions) = (source.elements::<T>(), index.elements::<i64>());
        let per_task = parallel::items_per_task(outer * picked, inner * ELEMENT_COST);
        let tasks = out.chunks_mut(per_task * inner).zip(positions.chunks(per_task * inner)).enumerate();
        parallel::each(tasks, positions.len() * ELEMENT_COST, |(task, (mut out, mut positions))| {
            // A task may begin inside a block.
            let (mut block, mut rows) = (task * per_task / picked, picked - task * per_task % picked);
            while !out.is_empty() {
                let (count, from) = (out.len().min(rows * inner), &elements[block * len * inner..][..len * inner]);
                let (to, positions) = out.split_off_mut(..count).zip(positions.split_off(..count)).expect("within both");
                each_place(to.iter_mut(), positions, [len, inner, from.len()], |to, place| *to = from[place])?;
                (block, rows) = (block + 1, picked);
            }
            Ok(())
        })
    }))
}

/// Writes each block of `x` at its positions, with the `values` from the first of those on.
fn scatter_blocks<T: Element, I: Iterator<Item = T>>(
    x: &View,
    dim: usize,
    positions: &Positions,
    source: &[&View],
    values: impl Fn(usize) -> I + Sync,
) -> Result<()> {
    let (outer, len, inner) = x.around(dim);
    let inputs = [&[&positions.0], source].concat();
    let (written, positions) = (positions.0.sizes()[dim] * inner, positions.values());
    let per_task = parallel::items_per_task(outer, written * ELEMENT_COST);
    let write_blocks = |(task, blocks): (usize, &mut [T])| {
        for (to, block) in blocks.chunks_exact_mut(len * inner).zip(task * per_task..) {
            let positions = &positions[block * written..][..written];
            each_place(values(block * written), positions, [len, inner, to.len()], |value, place| to[place] = value)?;
        }
        Ok(())
    };
    let work = positions.len() * ELEMENT_COST;
    modify(x, &inputs, |elements: &mut [T]| {
        parallel::each(elements.chunks_mut(per_task * len * inner).enumerate(), work, write_blocks)
    })
}

/// `x[.., index[.., i, ..], ..] = source[.., i, ..]`.
pub fn scatter(x: &View, dim: usize, positions: &Positions, source: &Term) -> Result<()> {
    let source = match source {
        Term::Number(value) => {
            return with_element!(x.dtype(), T => scatter_blocks(x, dim, positions, &[], |_| std::iter::repeat(value.to::<T>())));
        }
        Term::Tensor(source) => source,
    };
    let (index, picked) = (&positions.0, positions.0.sizes()[dim]);
    let fits =
        source.ndim() == x.ndim() && source.sizes()[dim] >= picked && *source.sizes_with(dim, picked) == *index.sizes();
    ensure!(fits, Value, "a source of size {} does not go with an index of size {}", source.shape(), index.shape());
    let used = source.with(source.slice(dim, 0, picked, 1));
    let used = plain(&used)?;
    with_width!(x.dtype(), T => {
        let values = used.elements::<T>();
        scatter_blocks(x, dim, positions, &[&used], |first| values[first..].iter().copied())
    })
}
