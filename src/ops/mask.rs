//! Reading and writing where a mask is set.

use super::copy::{dense, modify, plain, plain_apart, with_width};
use super::elementwise::same_count;
use super::{Dest, Term, compare, reduce};
use crate::element::{DType, Element, Scalar};
use crate::error::Result;
use crate::exec;
use crate::exec::simd::narrow_arch;
use crate::kernels::flags;
use crate::kernels::lanes::map2;
use crate::tensor::View;
use bytemuck::{cast_slice, cast_slice_mut};

const CHUNK: usize = 1 << 13;

fn check_flags(has_others: bool) -> Result<()> {
    ensure!(!has_others, Value, "a mask may hold only 0 and 1");
    Ok(())
}

#[inline]
fn count_set(mask: &[u8]) -> Result<usize> {
    let (count, has_others) = flags::count(mask);
    check_flags(has_others).map(|()| count)
}

/// A vector of `value(position)` wherever the mask is set, in order.
#[inline(always)]
fn compact<T: Element>(dtype: DType, mask: &View, value: impl Fn(usize) -> T + Copy + Sync) -> Result<View> {
    let mask = plain(mask)?;
    let mask = mask.elements::<u8>();
    if mask.len() <= CHUNK {
        return Dest(None).fill_bits(dtype, &[count_set(mask)?], &[], |out| {
            flags::compact(out, mask, value);
            Ok(())
        });
    }
    let counts = exec::collect(mask.len().div_ceil(CHUNK), mask.len() / 4, |nth| {
        count_set(&mask[nth * CHUNK..mask.len().min((nth + 1) * CHUNK)])
    })?;
    Dest(None).fill_bits(dtype, &[counts.iter().sum()], &[], |mut rest| {
        let parts = counts.iter().map(|&count| rest.split_off_mut(..count).expect("counted"));
        exec::each(parts.zip(mask.chunks(CHUNK)).enumerate(), mask.len() * 3, |(nth, (out, mask))| {
            flags::compact(out, mask, move |at| value(nth * CHUNK + at));
            Ok(())
        })
    })
}

#[inline(always)]
pub fn select(x: &View, mask: &View) -> Result<View> {
    same_count(x, mask)?;
    let source = plain(x)?;
    with_width!(x.dtype(), T => {
        let elements = source.elements::<T>();
        compact(x.dtype(), mask, move |at| elements[at])
    })
}

pub fn fill(x: &View, mask: &View, value: Scalar) -> Result<()> {
    same_count(x, mask)?;
    check_flags(reduce::any(mask, |flag: u8| flag > 1)?)?;
    with_element!(x.dtype(), T => {
        let value: T = value.to();
        exec::map(x, &[x.into(), mask.into()], 1, &|_, out, inputs| {
            map2(narrow_arch(), cast_slice_mut(out), cast_slice(inputs[0]), inputs[1], move |x: T, flag| if flag == 0 { x } else { value });
        })
    })
}

/// Fills the set positions from the start of `source`.
pub fn assign(x: &View, mask: &View, source: &View) -> Result<()> {
    same_count(x, mask)?;
    let mask = plain_apart(mask, x)?;
    let wanted = count_set(mask.elements())?;
    ensure!(
        source.count() >= wanted,
        Value,
        "the mask sets {wanted} elements, but the source has only {}",
        source.count()
    );
    let source = plain_apart(source, x)?;
    with_width!(x.dtype(), T => modify(x, |elements: &mut [T]| {
        let mut values = source.elements::<T>().iter();
        flags::visit(mask.elements(), |at| {
            if let Some(&value) = values.next() {
                elements[at] = value;
            }
        });
        Ok(())
    }))
}

/// The row-major positions where the mask is set.
pub fn positions(mask: &View) -> Result<View> {
    compact(DType::Long, mask, |at| at as i64)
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
