//! Reading and writing at positions that a tensor gives.

use super::copy::{bits, converted, copy, dense, dense_apart, modify, retyped, with_width};
use super::{Dest, Term};
use crate::element::{DType, Element};
use crate::error::{Result, position};
use crate::exec;
use crate::kernels::Number;
use crate::kernels::lanes::update;
use crate::memory::Array;
use crate::tensor::{Dims, View};

/// A private, checked copy of an index tensor: whatever then happens to the tensor, these stay in range.
pub struct Positions {
    values: Array<usize>,
    sizes: Dims,
}

impl Positions {
    /// Positions among `size` things.
    pub fn new(index: &View, size: usize) -> Result<Self> {
        let mut values = Array::<usize>::unfilled(index.count())?;
        let (given, per_task) = (dense::<i64>(index)?, exec::items_per_task(index.count(), 2));
        exec::each(values.chunks_mut(per_task).zip(given.chunks(per_task)), 2 * given.len(), |(values, given)| {
            let all_fit = vectorised!(values.iter_mut().zip(given).fold(true, |all_fit, (slot, &value)| {
                *slot = value as usize;
                all_fit & ((value as usize) < size)
            }));
            if all_fit {
                Ok(())
            } else {
                values.iter().try_for_each(|&at| position("index", at as i64, size).map(drop))
            }
        })?;
        Ok(Self { values, sizes: Dims::from_slice(index.sizes()) })
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }

    /// Along `dim` of `x`, from a vector.
    pub fn listed(index: &View, x: &View, dim: usize) -> Result<Self> {
        ensure!(index.ndim() <= 1, Value, "the index must be a vector, not of size {}", index.shape());
        Self::new(index, x.sizes()[dim])
    }

    /// Along `dim` of `x`, from a tensor that matches `x` in the other dimensions.
    pub fn shaped(index: &View, x: &View, dim: usize) -> Result<Self> {
        check_lanes(index, x, dim)?;
        Self::new(index, x.sizes()[dim])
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

fn retyped_dest(dest: Dest, x: &View, dtype: DType) -> Dest {
    Dest(dest.0.filter(|view| view.dtype() == x.dtype()).map(|view| retyped(&view, dtype)))
}

/// The slices of `x` at `positions`.
pub fn select(dest: Dest, x: &View, dim: usize, positions: &Positions) -> Result<View> {
    let (positions, (_, len, inner)) = (&*positions.values, x.around(dim));
    let sizes = x.sizes_with(dim, positions.len());
    if !(x.is_contiguous() && x.is_aligned()) && positions.len() < x.count() / 64 {
        // A few slices of a large strided or unaligned tensor are not worth a copy of all of it.
        let out = dest.apart(x.dtype(), &sizes, &[x])?;
        for (nth, &at) in positions.iter().enumerate() {
            copy(&out.with(out.select(dim, nth)), &x.with(x.select(dim, at)))?;
        }
        return Ok(out);
    }
    let out = with_width!(x.dtype(), T => {
        let elements = dense::<T>(&bits::<T>(x))?;
        retyped_dest(dest, x, T::DTYPE).fill(&sizes, &[x], |out: &mut [T]| {
            let (per_task, work) = (exec::items_per_task(out.len() / inner, inner + 8), out.len() / inner * (inner + 8));
            exec::each(out.chunks_mut(per_task * inner).enumerate(), work, |(task, mut out)| {
                let (mut block, mut first) = (task * per_task / positions.len(), task * per_task % positions.len());
                while !out.is_empty() {
                    let (source, positions) = (&elements[block * len * inner..][..len * inner], &positions[first..]);
                    let now = out.split_off_mut(..out.len().min(positions.len() * inner)).expect("within the slice");
                    match inner {
                        1 => now.iter_mut().zip(positions).for_each(|(out, &at)| *out = source[at]),
                        _ => now.chunks_exact_mut(inner).zip(positions).for_each(|(out, &at)| out.copy_from_slice(&source[at * inner..][..inner])),
                    }
                    (block, first) = (block + 1, 0);
                }
                Ok(())
            })
        })?
    });
    Ok(retyped(&out, x.dtype()))
}

/// Runs `write(slice of x, nth slice of the source)` for each position.
fn write_slices<T: Element>(x: &View, dim: usize, positions: &[usize], write: impl Fn(&mut [T], usize)) -> Result<()> {
    let (_, len, inner) = x.around(dim);
    modify(x, |elements: &mut [T]| {
        for (nth_block, block) in elements.chunks_exact_mut(len * inner).enumerate() {
            for (nth, &at) in positions.iter().enumerate() {
                write(&mut block[at * inner..][..inner], (nth_block * positions.len() + nth) * inner);
            }
        }
        Ok(())
    })
}

fn check_source(x: &View, dim: usize, positions: &[usize], source: &View) -> Result<()> {
    let wanted = x.count() / x.sizes()[dim] * positions.len();
    let fits = source.count() == wanted && (wanted == 0 || source.sizes().get(dim) == Some(&positions.len()));
    ensure!(fits, Value, "{} slices of size {} cannot come from size {}", positions.len(), x.shape(), source.shape());
    Ok(())
}

/// Sets the slices at `positions` to those of a tensor, or to a number.
pub fn assign(x: &View, dim: usize, positions: &Positions, source: &Term) -> Result<()> {
    let positions = &*positions.values;
    with_element!(x.dtype(), T => match source {
        Term::Number(value) => write_slices(x, dim, positions, |slice, _| slice.fill(value.to::<T>())),
        Term::Tensor(source) => {
            check_source(x, dim, positions, source)?;
            let source = dense_apart::<T>(source, x)?;
            write_slices(x, dim, positions, |slice, from| slice.copy_from_slice(&source[from..][..slice.len()]))
        }
    })
}

pub fn add(x: &View, dim: usize, positions: &Positions, source: &View) -> Result<()> {
    check_source(x, dim, &positions.values, source)?;
    with_number!(x.dtype(), T => {
        let source = dense_apart::<T>(source, x)?;
        write_slices(x, dim, &positions.values, |slice, from| update(slice, &source[from..], T::plus))
    })
}

/// `out[.., i, ..] = x[.., index[.., i, ..], ..]`.
pub fn gather(dest: Dest, x: &View, dim: usize, positions: &Positions) -> Result<View> {
    let ((outer, len, inner), picked) = (x.around(dim), positions.sizes[dim]);
    let out = with_width!(x.dtype(), T => {
        let (elements, values) = (dense::<T>(&bits::<T>(x))?, &*positions.values);
        retyped_dest(dest, x, T::DTYPE).fill(&positions.sizes, &[x], |out: &mut [T]| {
            let per_task = exec::items_per_task(outer * picked, inner * 8);
            let tasks = out.chunks_mut(per_task * inner).zip(values.chunks(per_task * inner)).enumerate();
            exec::each(tasks, values.len() * 8, |(task, (out, values))| {
                let (mut block, mut row, mut column) = (task * per_task / picked * len * inner, task * per_task % picked, 0);
                for (out, &at) in out.iter_mut().zip(values) {
                    *out = elements[block + at * inner + column];
                    column += 1;
                    if column == inner {
                        (block, row, column) = if row + 1 == picked { (block + len * inner, 0, 0) } else { (block, row + 1, 0) };
                    }
                }
                Ok(())
            })
        })?
    });
    Ok(retyped(&out, x.dtype()))
}

/// `x[.., index[.., i, ..], ..] = source[.., i, ..]`.
pub fn scatter(x: &View, dim: usize, positions: &Positions, source: &Term) -> Result<()> {
    let ((_, len, inner), picked) = (x.around(dim), positions.sizes[dim]);
    let source = match source {
        Term::Number(value) => super::create::full(Dest(None), x.dtype(), &[1], *value)?,
        Term::Tensor(source) => {
            let fits = source.ndim() == x.ndim()
                && source.sizes()[dim] >= picked
                && source.sizes_with(dim, picked) == positions.sizes;
            ensure!(
                fits,
                Value,
                "a source of size {} does not go with an index of size {}",
                source.shape(),
                crate::tensor::Shape(&positions.sizes)
            );
            converted(&source.with(source.slice(dim, 0, picked, 1)), x.dtype())?
        }
    };
    with_width!(x.dtype(), T => {
        let source = dense::<T>(&bits::<T>(&source))?;
        let mut values = source.iter().cycle();
        modify(&bits::<T>(x), |elements: &mut [T]| {
            for (block, positions) in elements.chunks_exact_mut(len * inner).zip(positions.values.chunks_exact(picked * inner)) {
                for ((&at, column), &value) in positions.iter().zip((0..inner).cycle()).zip(&mut values) {
                    block[at * inner + column] = value;
                }
            }
            Ok(())
        })
    })
}
