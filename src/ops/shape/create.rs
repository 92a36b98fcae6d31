//! Tensors made from numbers, or from a pattern of another.

use crate::element::{DType, Element, Scalar};
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::pointwise::convert::convert_blocks;
use crate::ops::Dest;
use crate::ops::copy::{copy, fill, plain, with_width};
use crate::tensor::{Dims, Layout, View, element_count};
use crate::{parallel, strided};

pub fn full(dest: Dest, dtype: DType, sizes: &[usize], value: Scalar) -> Result<View> {
    // Fresh pages are already zero, and cost nothing until they are touched. Smaller blocks are mostly reused.
    const FRESH_BYTES: usize = 32 << 20;
    if dest.0.is_none() && value == Scalar::Int(0) && element_count(sizes)? >= FRESH_BYTES / dtype.width() {
        return View::zeroed(dtype, sizes);
    }
    let out = dest.strided(dtype, sizes)?;
    fill(&out, value)?;
    Ok(out)
}

pub fn eye(dest: Dest, dtype: DType, rows: usize, columns: usize) -> Result<View> {
    let out = full(dest, dtype, &[rows, columns], Scalar::Int(0))?;
    if out.count() > 0 {
        fill(&out.with(out.diagonal(0)?), Scalar::Int(1))?;
    }
    Ok(out)
}

/// A result that already has `len` elements keeps its shape, as in Torch7. `value` gets a position as the type it returns.
fn sequence<V: Number>(dest: Dest, dtype: DType, len: usize, value: impl Fn(V) -> V + Copy + Sync) -> Result<View> {
    #[inline(always)]
    fn count_from<V: Number>(values: &mut [V], first: V, value: impl Fn(V) -> V) {
        for (out, nth) in values.iter_mut().zip(0i32..) {
            *out = value(first.plus(nth.cast()));
        }
    }
    let sizes =
        Dims::from_slice(dest.0.as_ref().filter(|view| view.count() == len).map_or(&[len], |view| view.sizes()));
    let out = dest.strided(dtype, &sizes)?;
    let values_from = |values: &mut [V], first: usize| vectorised!(count_from(values, (first as i64).cast(), value));
    with_element!(dtype, T => strided::map_in_order(&out, &[], &strided::Kernel::new(4, &|runs| runs.each(|first, out, []: [&[T]; 0]| {
        convert_blocks::<V, T, 256>(out, |at, values| values_from(values, first + at));
    }))))?;
    Ok(out)
}

/// From `start` to `end`, which is included if `closed`.
pub fn range(dest: Dest, dtype: DType, [start, end, step]: [Scalar; 3], closed: bool) -> Result<View> {
    let [from, to, by] = [start, end, step].map(Scalar::to::<f64>);
    ensure!(
        by != 0.0 && (to - from).is_finite() && by.is_finite(),
        Value,
        "the bounds must be finite and the step not 0"
    );
    let rises = (to - from) * by.signum() >= 0.0;
    ensure!(rises || !closed, Value, "a step of {step} does not lead from {start} to {end}");
    if let [Some(from), Some(to), Some(by)] = [start, end, step].map(Scalar::exact_int) {
        let (distance, stride) = (from.abs_diff(to), by.unsigned_abs());
        let len = if closed {
            (distance / stride).saturating_add(1)
        } else if rises {
            distance.div_ceil(stride)
        } else {
            0
        };
        // Doubles count exactly this far, and need no conversion that AVX2 lacks.
        if !dtype.is_integer() && from.unsigned_abs().max(to.unsigned_abs()) < 1 << 52 {
            return sequence(dest, dtype, len as usize, |nth: f64| from as f64 + nth * by as f64);
        }
        return sequence(dest, dtype, len as usize, |nth| from.wrapping_add(by.wrapping_mul(nth)));
    }
    let len = if closed { (to - from) / by + 1.0 } else { ((to - from) / by).ceil() };
    sequence(dest, dtype, len as usize, |nth: f64| from + nth * by)
}

/// Evenly spaced values, or `base` to the power of each.
pub fn spaced(dest: Dest, dtype: DType, (start, end): (f64, f64), len: usize, base: Option<f64>) -> Result<View> {
    ensure!(len > 1 || len == 1 && start == end, Value, "{len} steps cannot lead from {start} to {end}");
    let last = (len - 1) as f64;
    let value = move |nth: f64| if nth == last { end } else { start + nth * (end - start) / last };
    match base {
        Some(base) => sequence(dest, dtype, len, |nth| base.powf(value(nth))),
        None => sequence(dest, dtype, len, value),
    }
}

/// A matrix with this diagonal, or this matrix's diagonal.
pub fn diag(x: &View, k: i64) -> Result<View> {
    match *x.sizes() {
        [len] => {
            let out = full(Dest(None), x.dtype(), &[len.saturating_add(k.unsigned_abs() as usize); 2], Scalar::Int(0))?;
            copy(&out.with(out.diagonal(k)?), x)?;
            Ok(out)
        }
        [_, _] => crate::ops::copy::converted(&x.with(x.diagonal(k)?), x.dtype()),
        _ => fail!(Value, "it needs a vector or a matrix, not size {}", x.shape()),
    }
}

/// Zeroes what lies below the `k`th diagonal if `upper`, otherwise what lies above.
pub fn triangle(dest: Dest, x: &View, k: i64, upper: bool) -> Result<View> {
    let &[_, columns] = x.sizes() else { fail!(Value, "it needs a matrix, not size {}", x.shape()) };
    // Row `n` is cut before column `n + shift`. The rows above the first cut and below the last are each one run.
    let shift = k.saturating_add(i64::from(!upper));
    let first_cut = 1i64.saturating_sub(shift).max(0) as usize;
    let run_at = |at: usize| {
        let (row, column) = (at / columns, at % columns);
        match shift.saturating_add(row as i64).clamp(0, columns as i64) as usize {
            cut if cut == columns => (usize::MAX, !upper),
            cut if column < cut => (cut - column, !upper),
            _ => ((row + 1).max(first_cut).saturating_mul(columns) - at, upper),
        }
    };
    let source = plain(x)?;
    with_width!(x.dtype(), T => dest.fill_bits(x.dtype(), x.sizes(), &[x], |out: &mut [T]| {
        let (elements, per_task) = (source.elements::<T>(), parallel::items_per_task(x.count(), 1));
        parallel::each(out.chunks_mut(per_task).enumerate(), x.count(), |(task, mut out)| {
            let mut at = task * per_task;
            while !out.is_empty() {
                let (len, is_kept) = run_at(at);
                let run = out.split_off_mut(..len.min(out.len())).expect("clipped");
                if is_kept { run.copy_from_slice(&elements[at..][..run.len()]) } else { run.fill(0) }
                at += run.len();
            }
            Ok(())
        })
    }))
}

/// Tiles `x`; extra counts add leading dimensions.
pub fn repeat(dest: Dest, x: &View, counts: &[usize]) -> Result<View> {
    ensure!(x.ndim() > 0, Value, "the tensor is empty");
    ensure!(
        counts.len() >= x.ndim(),
        Value,
        "size {} needs at least {} counts, not {}",
        x.shape(),
        x.ndim(),
        counts.len()
    );
    let dims: Vec<_> = std::iter::repeat_n((1, 0), counts.len() - x.ndim()).chain(x.dims()).collect();
    let sizes: Dims = dims.iter().zip(counts).map(|(&(size, _), &count)| size.saturating_mul(count)).collect();
    let walk = dims.iter().zip(counts).flat_map(|(&dim, &count)| [(count, 0), dim]).filter(|&(size, _)| size != 1);
    let (walk_sizes, strides): (Dims, Dims) = walk.chain([(1, 0)]).unzip();
    crate::ops::copy::reshaped(dest, &x.with(Layout::new(&walk_sizes, &strides, x.offset())?), &sizes)
}
