//! Reading and writing where a mask is set.

use crate::element::{DType, Element, Scalar};
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::lanes::update;
use crate::kernels::pointwise::flags;
use crate::ops::copy::{modify, plain, with_width};
use crate::ops::term::same_count;
use crate::ops::{Dest, reduce};
use crate::tensor::{Dims, View};
use crate::{parallel, strided};
use bytemuck::cast_slice;
use std::ops::Range;

const CHUNK: usize = 1 << 13;

fn check_flags(has_others: bool) -> Result<()> {
    ensure!(!has_others, Value, "a mask may hold only 0 and 1");
    Ok(())
}

/// Whether bytes are all 0 or 1.
pub fn holds_only_flags(bytes: &View) -> Result<bool> {
    Ok(bytes.is_mask() || !reduce::any(bytes, |byte: u8| byte > 1)?)
}

#[inline]
fn count_set(mask: &[u8]) -> Result<usize> {
    let (count, has_others) = flags::count(mask);
    check_flags(has_others).map(|()| count)
}

/// Part of a result is left unwritten only if another thread has changed the flags since they were counted.
#[inline(always)]
fn clear<T: Element>(unwritten: &mut [T]) {
    unwritten.fill(T::default());
}

/// A result with `width` elements for each flag that is set among `len`. The flags of each chunk are counted, and then
/// `write` fills that chunk's part.
#[inline(always)]
fn by_chunks<T: Element>(
    (dtype, len, width): (DType, usize, Option<usize>),
    count: impl Fn(Range<usize>) -> Result<usize> + Sync,
    write: impl Fn(&mut [T], Range<usize>) -> Result<()> + Sync,
) -> Result<View> {
    let result = |count: usize, fill: &mut dyn FnMut(&mut [T]) -> Result<()>| match width {
        Some(width) => Dest(None).fill_bits(dtype, &[count, width], &[], fill),
        None => Dest(None).fill_bits(dtype, &[count], &[], fill),
    };
    if len <= CHUNK {
        return result(count(0..len)?, &mut |out| write(out, 0..len));
    }
    let (chunk, width) = (|nth: usize| nth * CHUNK..len.min((nth + 1) * CHUNK), width.unwrap_or(1));
    let counts = parallel::collect(len.div_ceil(CHUNK), len / 4, |nth| count(chunk(nth)))?;
    let total = counts.iter().sum();
    result(total, &mut |mut rest| {
        let parts = counts.iter().map(|&count| rest.split_off_mut(..count * width).expect("counted"));
        parallel::each(parts.enumerate(), len + 4 * total * width, |(nth, out)| write(out, chunk(nth)))
    })
}

#[inline(always)]
pub fn select(x: &View, mask: &View) -> Result<View> {
    same_count(x, mask)?;
    let (source, mask) = (plain(x)?, plain(mask)?);
    let mask = mask.elements::<u8>();
    with_width!(x.dtype(), T => {
        let elements = source.elements::<T>();
        by_chunks((x.dtype(), mask.len(), None), |chunk| count_set(&mask[chunk]), |out, chunk| {
            let elements = &elements[chunk.clone()];
            let run = move |all: &mut [T; _], at: usize| *all = *elements[at..].first_chunk().expect("a whole group");
            clear(flags::compact(out, &mask[chunk], move |at| elements[at], run));
            Ok(())
        })
    })
}

pub fn fill(x: &View, mask: &View, value: Scalar) -> Result<()> {
    same_count(x, mask)?;
    check_flags(reduce::any(mask, |flag: u8| flag > 1)?)?;
    with_width!(x.dtype(), T => {
        let value: T = with_element!(x.dtype(), U => bytemuck::pod_read_unaligned(bytemuck::bytes_of(&value.to::<U>())));
        // By bits, since a choice compiles to a masked store, which is slow in AVX2.
        let set = move |x: T, flag: u8| x ^ (x ^ value) & T::from(flag).wrapping_neg();
        strided::map(x, &[mask.into()], &strided::inlined_kernel!(1, u8, |out, [flags]| update(out, flags, set)).updating())
    })
}

/// Fills the set positions from the start of `source`.
pub fn assign(x: &View, mask: &View, source: &View) -> Result<()> {
    same_count(x, mask)?;
    let mask = plain(mask)?;
    let wanted = count_set(mask.elements())?;
    ensure!(
        source.count() >= wanted,
        Value,
        "the mask sets {wanted} elements, but the source has only {}",
        source.count()
    );
    let source = plain(source)?;
    with_width!(x.dtype(), T => modify(x, &[&mask, &source], |elements: &mut [T]| {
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
    let mask = plain(mask)?;
    let mask = mask.elements::<u8>();
    by_chunks(
        (DType::Long, mask.len(), None),
        |chunk| count_set(&mask[chunk]),
        |out, chunk| {
            clear(flags::positions(out, &mask[chunk.clone()], chunk.start));
            Ok(())
        },
    )
}

/// Shows `visit` the flags of those elements of a `chunk` that are not zero, a run at a time, and where each run starts.
fn nonzero_flags(x: &View, chunk: Range<usize>, visit: &mut dyn FnMut(&[u8], usize)) -> Result<()> {
    const RUN: usize = 2048;
    let (mut buffer, mut first) = ([0; RUN], chunk.start);
    with_number!(x.dtype(), T => strided::Scan::new(&[x.into()]).visit(chunk, &mut |slices| {
        for run in cast_slice::<u8, T>(slices[0]).chunks(RUN) {
            flags::mark(&mut buffer[..run.len()], run, run, |value, _| value != T::ZERO);
            visit(&buffer[..run.len()], first);
            first += run.len();
        }
    }))
}

/// Turns the rising positions at the end of `out` into its rows of subscripts. Only a new row of `sizes` costs divisions.
#[inline(always)]
fn unravel(out: &mut [i64], sizes: &[usize]) {
    let (ndim, columns) = (sizes.len(), sizes[sizes.len() - 1]);
    let (count, mut row, mut leading) = (out.len() / ndim, 0..0, Dims::from_elem(0, ndim - 1));
    let leading = &mut leading[..ndim - 1];
    for nth in 0..count {
        let at = out[(ndim - 1) * count + nth] as usize;
        if !row.contains(&at) {
            let mut left = at / columns;
            row = left * columns..(left + 1) * columns;
            for (subscript, &size) in leading.iter_mut().zip(sizes).skip(1).rev() {
                (*subscript, left) = (left % size, left / size);
            }
            leading[0] = left;
        }
        let subscripts = &mut out[nth * ndim..][..ndim];
        subscripts.iter_mut().zip(&*leading).for_each(|(out, &subscript)| *out = subscript as i64);
        subscripts[ndim - 1] = (at - row.start) as i64;
    }
}

/// One row of subscripts for each element that is not zero.
pub fn nonzero(x: &View) -> Result<View> {
    let count = |chunk| {
        let mut count = 0;
        nonzero_flags(x, chunk, &mut |flags, _| count += flags::count(flags).0).map(|()| count)
    };
    by_chunks((DType::Long, x.count(), Some(x.ndim())), count, |out, chunk| {
        let start = out.len() - out.len() / x.ndim();
        let mut rest = &mut out[start..];
        nonzero_flags(x, chunk, &mut |flags, first| {
            rest = flags::positions(std::mem::take(&mut rest), flags, first);
        })?;
        clear(rest);
        // A known number of subscripts is written without a loop.
        match x.sizes() {
            [_] => {}
            sizes @ [_, _] => unravel(out, sizes),
            sizes @ [_, _, _] => unravel(out, sizes),
            sizes @ [_, _, _, _] => unravel(out, sizes),
            sizes => unravel(out, sizes),
        }
        Ok(())
    })
}
