//! Reading and writing where a mask is set.

use super::copy::{bits, dense, dense_apart, modify, retyped, with_width};
use super::elementwise::same_count;
use super::{Term, compare, reduce};
use crate::element::{Element, Scalar};
use crate::error::Result;
use crate::exec;
use crate::kernels::fold::fold2;
use crate::kernels::lanes::map2;
use crate::memory::Array;
use crate::tensor::View;
use bytemuck::{cast_slice, cast_slice_mut};

const CHUNK: usize = 1 << 16;
const TILE: usize = 256;

/// How many elements each chunk of the mask sets.
fn counts(mask: &[u8]) -> Result<Array<usize>> {
    exec::collect(mask.len().div_ceil(CHUNK), mask.len() / 2, |nth| {
        let chunk = &mask[nth * CHUNK..mask.len().min((nth + 1) * CHUNK)];
        check_flags(vectorised!(fold2(chunk, chunk, 0, |any, flag, _| any | flag, |a, b| a | b)) > 1)?;
        Ok(vectorised!(chunk.iter().map(|&flag| u32::from(flag)).sum::<u32>()) as usize)
    })
}

fn check_flags(has_others: bool) -> Result<()> {
    ensure!(!has_others, Value, "a mask may hold only 0 and 1");
    Ok(())
}

/// `value(position)` wherever the mask is set, in order.
fn compact<T: Element>(mask: &[u8], value: impl Fn(usize) -> T + Sync) -> Result<Array<T>> {
    let counts = counts(mask)?;
    let mut out = Array::<T>::unfilled(counts.iter().sum())?;
    let mut rest = &mut *out;
    let parts: Vec<_> = counts.iter().map(|&count| rest.split_off_mut(..count).expect("counted")).collect();
    exec::each(parts.into_iter().zip(mask.chunks(CHUNK)).enumerate(), mask.len() * 4, |(nth, (mut out, mask))| {
        let mut kept = [T::default(); TILE];
        for (tile, mask) in mask.chunks(TILE).enumerate() {
            // Every value is stored and only the count depends on the flag, so there is no branch to mispredict.
            let mut count = 0;
            for (&flag, at) in mask.iter().zip(nth * CHUNK + tile * TILE..) {
                kept[count % TILE] = value(at);
                count += usize::from(flag & 1);
            }
            let count = count.min(out.len());
            out.split_off_mut(..count).expect("clamped").copy_from_slice(&kept[..count]);
        }
        // Not empty only if another thread has changed the mask since it was counted.
        out.fill(T::default());
        Ok(())
    })?;
    Ok(out)
}

pub fn select(x: &View, mask: &View) -> Result<View> {
    same_count(x, mask)?;
    with_width!(x.dtype(), T => {
        let elements = dense::<T>(&bits::<T>(x))?;
        let elements = &*elements;
        let kept = compact(&dense(mask)?, |at| elements[at])?;
        let len = kept.len();
        Ok(retyped(&View::of_array(kept, &[len])?, x.dtype()))
    })
}

pub fn fill(x: &View, mask: &View, value: Scalar) -> Result<()> {
    same_count(x, mask)?;
    check_flags(reduce::any(mask, |flag: u8| flag > 1)?)?;
    with_element!(x.dtype(), T => {
        let value: T = value.to();
        exec::map(x, &[x.into(), mask.into()], 1, &|_, out, inputs| {
            map2(cast_slice_mut(out), cast_slice(inputs[0]), inputs[1], move |x: T, flag| if flag == 0 { x } else { value });
        })
    })
}

/// Fills the set positions from the start of `source`.
pub fn assign(x: &View, mask: &View, source: &View) -> Result<()> {
    same_count(x, mask)?;
    let mask = dense_apart::<u8>(mask, x)?;
    let wanted: usize = counts(&mask)?.iter().sum();
    ensure!(
        source.count() >= wanted,
        Value,
        "the mask sets {wanted} elements, but the source has only {}",
        source.count()
    );
    with_width!(x.dtype(), T => {
        let source = dense_apart::<T>(&bits::<T>(source), x)?;
        modify(&bits::<T>(x), |elements: &mut [T]| {
            let set = elements.iter_mut().zip(mask.iter()).filter(|(_, flag)| **flag != 0);
            set.zip(source.iter()).for_each(|((element, _), value)| *element = *value);
            Ok(())
        })
    })
}

/// The row-major positions where the mask is set.
pub fn positions(mask: &View) -> Result<View> {
    let found = compact(&dense(mask)?, |at| at as i64)?;
    let len = found.len();
    View::of_array(found, &[len])
}

/// One row of subscripts for each element that is not zero.
pub fn nonzero(x: &View) -> Result<View> {
    let zero = Term::Number(Scalar::Int(0));
    let mask = compare::compare(Default::default(), compare::Comparison::NotEqual, &Term::Tensor(x.clone()), &zero)?;
    let (found, ndim) = (dense::<i64>(&positions(&mask)?)?, x.ndim());
    super::dest::fresh(&[found.len(), ndim], |out: &mut [i64]| {
        let per_task = exec::items_per_task(found.len(), 16 * ndim);
        exec::each(
            out.chunks_mut(per_task * ndim).zip(found.chunks(per_task)),
            found.len() * 16 * ndim,
            |(out, found)| {
                for (subscripts, &at) in out.chunks_exact_mut(ndim).zip(found) {
                    subscripts[0] =
                        subscripts.iter_mut().zip(x.sizes()).skip(1).rev().fold(at, |left, (subscript, &size)| {
                            *subscript = left % size as i64;
                            left / size as i64
                        });
                }
                Ok(())
            },
        )
    })
}
