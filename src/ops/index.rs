//! Reading and writing at positions that a tensor gives.

use super::copy::{converted, copy, modify, plain, plain_apart, with_width};
use super::{Dest, Term};
use crate::element::Element;
use crate::error::{Result, position};
use crate::exec;
use crate::exec::simd::{narrow_arch, prefetch};
use crate::kernels::Number;
use crate::kernels::lanes::update;
use crate::tensor::View;

/// The work of finding a row, beside that of copying it.
const ROW_COST: usize = 3;
/// A larger source is beyond a core's own caches.
const NEAR_BYTES: usize = 4 << 20;

/// An index tensor whose positions have been checked, so that a refused call changes nothing.
pub struct Positions(View);

/// Another thread could have changed a position since it was checked, so each use keeps it in range again.
#[inline(always)]
fn clamped(at: i64, len: usize) -> usize {
    (at as usize).min(len - 1)
}

impl Positions {
    /// Positions among `size` things in `x`.
    #[inline(always)]
    pub fn new(index: View, x: &View, size: usize) -> Result<Self> {
        let index = if index.is_plain() && !index.overlaps(x) { index } else { converted(&index, index.dtype())? };
        let given = index.elements::<i64>();
        let check = |given: &[i64]| given.iter().try_for_each(|&at| position("index", at, size).map(drop));
        if given.len() <= 16 {
            check(given)?;
        } else {
            exec::each(given.chunks(1 << 13), given.len(), |given| {
                let largest =
                    vectorised!(on narrow_arch(), given.iter().fold(0, |largest, &at| (at as usize).max(largest)));
                if largest < size { Ok(()) } else { check(given) }
            })?;
        }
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
        33.. if len * width * size_of::<T>() > NEAR_BYTES => {
            each_block(out, source, sizes, |out, block| pick_far_rows(out, block, width, positions));
        }
        _ => vectorised!(on narrow_arch(), each_block(
            out,
            source,
            sizes,
            #[inline(always)]
            |out, block| {
                for (out, &at) in out.chunks_exact_mut(width).zip(positions) {
                    exec::take_strided(out, &block[clamped(at, len) * width..], 1);
                }
            },
        )),
    }
}

/// Asks for the start of each row early. The hardware cannot foresee them, and fetches even the output too late.
fn pick_far_rows<T: Copy>(out: &mut [T], source: &[T], width: usize, positions: &[i64]) {
    const AHEAD: usize = 8;
    const LINE: usize = 64;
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
    if x.ndim() == 1 && x.is_plain() && exec::is_small(positions.len().saturating_mul(1 + ROW_COST)) {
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
        let (elements, per_task) = (source.elements::<T>(), exec::items_per_task(rows, cost));
        exec::each(out.chunks_mut(per_task * inner).enumerate(), rows * cost, |(task, out)| {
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

/// Runs `write(slice of x, nth slice of the source)` for each position.
fn write_slices<T: Element>(
    x: &View,
    dim: usize,
    positions: &Positions,
    write: impl Fn(&mut [T], usize),
) -> Result<()> {
    let ((_, len, inner), positions) = (x.around(dim), positions.values());
    modify(x, |elements: &mut [T]| {
        for (nth_block, block) in elements.chunks_exact_mut(len * inner).enumerate() {
            for (nth, &at) in positions.iter().enumerate() {
                write(&mut block[clamped(at, len) * inner..][..inner], (nth_block * positions.len() + nth) * inner);
            }
        }
        Ok(())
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
        Term::Number(value) => write_slices(x, dim, positions, |slice, _| slice.fill(value.to::<T>())),
        Term::Tensor(source) => {
            check_source(x, dim, positions.count(), source)?;
            let source = plain_apart(source, x)?;
            let source = source.elements::<T>();
            write_slices(x, dim, positions, |slice, from| slice.copy_from_slice(&source[from..][..slice.len()]))
        }
    })
}

pub fn add(x: &View, dim: usize, positions: &Positions, source: &View) -> Result<()> {
    check_source(x, dim, positions.count(), source)?;
    let source = plain_apart(source, x)?;
    with_number!(x.dtype(), T => {
        let source = source.elements::<T>();
        write_slices(x, dim, positions, |slice, from| update(slice, &source[from..], T::plus))
    })
}

/// `out[.., i, ..] = x[.., index[.., i, ..], ..]`.
pub fn gather(dest: Dest, x: &View, dim: usize, positions: &Positions) -> Result<View> {
    let (index, source) = (&positions.0, plain(x)?);
    let ((outer, len, inner), picked) = (x.around(dim), index.sizes()[dim]);
    with_width!(x.dtype(), T => dest.fill_bits(x.dtype(), index.sizes(), &[x, index], |out: &mut [T]| {
        let (elements, values) = (source.elements::<T>(), positions.values());
        let per_task = exec::items_per_task(outer * picked, inner * 8);
        let tasks = out.chunks_mut(per_task * inner).zip(values.chunks(per_task * inner)).enumerate();
        exec::each(tasks, values.len() * 8, |(task, (out, values))| {
            let (mut block, mut row, mut column) = (task * per_task / picked * len * inner, task * per_task % picked, 0);
            for (out, &at) in out.iter_mut().zip(values) {
                *out = elements[block + clamped(at, len) * inner + column];
                column += 1;
                if column == inner {
                    (block, row, column) = if row + 1 == picked { (block + len * inner, 0, 0) } else { (block, row + 1, 0) };
                }
            }
            Ok(())
        })
    }))
}

/// `x[.., index[.., i, ..], ..] = source[.., i, ..]`.
pub fn scatter(x: &View, dim: usize, positions: &Positions, source: &Term) -> Result<()> {
    let index = &positions.0;
    let ((_, len, inner), picked) = (x.around(dim), index.sizes()[dim]);
    let source = match source {
        Term::Number(value) => super::create::full(Dest(None), x.dtype(), &[1], *value)?,
        Term::Tensor(source) => {
            let fits = source.ndim() == x.ndim()
                && source.sizes()[dim] >= picked
                && *source.sizes_with(dim, picked) == *index.sizes();
            ensure!(
                fits,
                Value,
                "a source of size {} does not go with an index of size {}",
                source.shape(),
                index.shape()
            );
            converted(&source.with(source.slice(dim, 0, picked, 1)), x.dtype())?
        }
    };
    with_width!(x.dtype(), T => modify(x, |elements: &mut [T]| {
        let mut values = source.elements::<T>().iter().cycle();
        for (block, positions) in elements.chunks_exact_mut(len * inner).zip(positions.values().chunks_exact(picked * inner)) {
            for ((&at, column), &value) in positions.iter().zip((0..inner).cycle()).zip(&mut values) {
                block[clamped(at, len) * inner + column] = value;
            }
        }
        Ok(())
    }))
}
