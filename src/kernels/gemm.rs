//! Matrix products over any strides: `out = alpha * a * b`, or `out += ...`.
#![allow(unsafe_code)]

use super::Number;
use super::lanes::update;
use super::taps::{Product, ROW_STEP, column_step};
use crate::error::Result;
use crate::exec;
use crate::memory::Array;
use crate::tensor::View;
use faer::reborrow::ReborrowMut;
use faer::{Accum, MatMut, MatRef, Par};

/// The library's product, for the types it has one for.
pub trait Gemm: Sized {
    const LIBRARY: Option<Library<Self>> = None;
}

type Library<T> = fn(MatMut<'_, T>, Accum, MatRef<'_, T>, MatRef<'_, T>, T);

impl Gemm for u8 {}
impl Gemm for i8 {}
impl Gemm for i16 {}
impl Gemm for i32 {}
impl Gemm for i64 {}

impl Gemm for f32 {
    const LIBRARY: Option<Library<Self>> =
        Some(|out, accum, a, b, alpha| faer::linalg::matmul::matmul(out, accum, a, b, alpha, Par::Seq));
}

impl Gemm for f64 {
    const LIBRARY: Option<Library<Self>> =
        Some(|out, accum, a, b, alpha| faer::linalg::matmul::matmul(out, accum, a, b, alpha, Par::Seq));
}

/// The `nth` matrix of an aligned view with two dimensions, or three.
#[inline]
pub fn matrix<T: Number>(view: &View, nth: usize) -> MatRef<'_, T> {
    assert!(view.dtype() == T::DTYPE && view.is_aligned());
    let (start, rows, columns, down, across) = match (view.sizes(), view.strides()) {
        (&[rows, columns], &[down, across]) => (0, rows, columns, down, across),
        (&[count, rows, columns], &[step, down, across]) if nth < count => (nth * step, rows, columns, down, across),
        _ => unreachable!("not a matrix"),
    };
    // SAFETY: a view lies inside the buffer that it keeps alive, and this one is aligned and of this type.
    unsafe {
        MatRef::from_raw_parts(view.start().cast::<T>().add(start), rows, columns, down as isize, across as isize)
    }
}

/// Rows of `b` in one packed panel, and the panel's size in bytes: about half of a second-level cache.
const PANEL_DEPTH: usize = 256;
const PANEL_BYTES: usize = 256 << 10;

/// Copies `b` a panel at a time into rows padded to whole registers, and multiplies by each.
fn packed<T: Number>(
    mut out: MatMut<'_, T>,
    accumulate: bool,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    alpha: T,
) -> Result<()> {
    let (depth, step) = (b.nrows().min(PANEL_DEPTH), column_step::<T>());
    let width = (PANEL_BYTES / PANEL_DEPTH / size_of::<T>()).min(b.ncols().next_multiple_of(step));
    let mut panel = Array::<T>::zeroed(depth * width)?;
    let mut block = Array::<T>::unfilled(ROW_STEP * 4 * width)?;
    let starts: Vec<_> = (0..depth).map(|row| row * width).collect();
    for left in (0..b.ncols()).step_by(width) {
        let columns = width.min(b.ncols() - left);
        for first in (0..b.nrows()).step_by(depth) {
            let starts = &starts[..depth.min(b.nrows() - first)];
            for (row, packed) in panel.chunks_exact_mut(width).take(starts.len()).enumerate() {
                packed
                    .iter_mut()
                    .zip(b.row(first + row).subcols(left, columns).iter())
                    .for_each(|(to, from)| *to = *from);
            }
            for top in (0..a.nrows()).step_by(ROW_STEP * 4) {
                let rows = (ROW_STEP * 4).min(a.nrows() - top);
                let sums = MatMut::from_row_major_slice_mut(&mut block[..rows * width], rows, width);
                let weights = a.submatrix(top, first, rows, starts.len());
                Product { out: sums, weights, source: &panel, starts, alpha, accumulate: false }.run();
                for (row, sums) in block.chunks_exact(width).take(rows).enumerate() {
                    for (total, &sum) in out.rb_mut().row_mut(top + row).subcols_mut(left, columns).iter_mut().zip(sums)
                    {
                        *total = if accumulate || first > 0 { total.plus(sum) } else { sum };
                    }
                }
            }
        }
    }
    Ok(())
}

/// More than the library takes for packing, on each thread's first product.
pub const PACKING_BYTES: usize = 128 << 20;

/// Makes the library allocate now, while that is known to work: it aborts when it cannot.
pub fn reserve_packing() -> Result<()> {
    thread_local!(static READY: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    if !READY.get() {
        crate::memory::probe(PACKING_BYTES * exec::cores_in_use().min(4))?;
        let (factor, mut product) = (faer::Mat::<f32>::zeros(32, 32), faer::Mat::<f32>::zeros(32, 32));
        faer::linalg::matmul::matmul(&mut product, Accum::Replace, factor.transpose(), &factor, 1.0, Par::Seq);
        READY.set(true);
    }
    Ok(())
}

/// On this thread.
#[inline]
pub fn serial<T: Number>(
    mut out: MatMut<'_, T>,
    accumulate: bool,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    alpha: T,
) -> Result<()> {
    if super::thin::multiply(out.rb_mut(), accumulate, a, b, alpha) {
        return Ok(());
    }
    let has_plain_rows = b.col_stride() == 1 && out.col_stride() == 1 && b.ncols().is_multiple_of(column_step::<T>());
    if has_plain_rows
        && (1..=PANEL_DEPTH).contains(&b.nrows())
        && b.row_stride() as usize * b.nrows() * size_of::<T>() <= PANEL_BYTES
    {
        // Already a panel, so packing it would only cost time.
        let starts: smallvec::SmallVec<[usize; PANEL_DEPTH]> =
            (0..b.nrows()).map(|row| row * b.row_stride() as usize).collect();
        // SAFETY: this is the span from the matrix's first element to its last, all in one buffer.
        let source = unsafe { std::slice::from_raw_parts(b.as_ptr(), starts[b.nrows() - 1] + b.ncols()) };
        Product { out, weights: a, source, starts: &starts, alpha, accumulate }.run();
        return Ok(());
    }
    let is_tiny = a.nrows().max(a.ncols()).max(b.ncols()) <= 16;
    let Some(library) = T::LIBRARY.filter(|_| is_tiny || reserve_packing().is_ok()) else {
        return packed(out, accumulate, a, b, alpha);
    };
    library(out, if accumulate { Accum::Add } else { Accum::Replace }, a, b, alpha);
    Ok(())
}

/// The work of a product, in the pool's units. A thin one is bound by reading its operands.
#[inline]
pub fn work<T>(rows: usize, depth: usize, columns: usize) -> usize {
    let multiplies = rows.saturating_mul(depth).saturating_mul(columns);
    (multiplies / 8).max(multiplies / rows.min(depth).min(columns).max(1)).saturating_mul(size_of::<T>().div_ceil(4))
}

/// So few rows of output that the product is bound by reading the other factor.
const FEW: usize = 8;

/// Whether the output for this left factor is small beside the sum that makes it.
fn is_deep<T>(a: MatRef<'_, T>) -> bool {
    a.ncols() >= 128 * exec::cores_in_use() && a.nrows() <= 1 << 13
}

/// Each thread takes a stretch of the sum, so that it reads one block of `b`'s memory instead of a piece of every row.
fn by_depth<T: Number>(
    mut out: MatMut<'_, T>,
    accumulate: bool,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    alpha: T,
) -> Result<()> {
    let ((rows, columns), stretch) = (out.shape(), b.nrows().div_ceil(exec::cores_in_use()));
    let size = (rows * columns).next_multiple_of(64);
    let mut sums = Array::<T>::unfilled(b.nrows().div_ceil(stretch) * size)?;
    exec::each(sums.chunks_mut(size).enumerate(), work::<T>(rows, b.nrows(), columns), |(nth, sum)| {
        let (first, len) = (nth * stretch, stretch.min(b.nrows() - nth * stretch));
        let sum = MatMut::from_row_major_slice_mut(&mut sum[..rows * columns], rows, columns);
        serial(sum, false, a.subcols(first, len), b.subrows(first, len), alpha)
    })?;
    let (total, others) = sums.split_at_mut(size);
    others.chunks(size).for_each(|sum| update(total, sum, T::plus));
    for (row, total) in out.rb_mut().row_iter_mut().zip(total.chunks(columns)) {
        row.iter_mut().zip(total).for_each(|(out, &total)| *out = if accumulate { out.plus(total) } else { total });
    }
    Ok(())
}

/// Across the pool, each thread taking a band of the output unless that is small.
pub fn parallel<T: Number>(
    out: MatMut<'_, T>,
    accumulate: bool,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    alpha: T,
) -> Result<()> {
    let work = work::<T>(a.nrows(), a.ncols(), b.ncols());
    if !exec::is_parallel(work) {
        return exec::each([out].into_iter(), work, |out| serial(out, accumulate, a, b, alpha));
    }
    if out.ncols() <= FEW && a.row_stride() == 1 && is_deep(a) {
        return by_depth(out.transpose_mut(), accumulate, b.transpose(), a.transpose(), alpha);
    }
    if out.nrows() <= FEW && b.col_stride() == 1 && is_deep(b.transpose()) {
        return by_depth(out, accumulate, a, b, alpha);
    }
    let by_rows = out.nrows() >= out.ncols();
    let mut rest = if by_rows { out } else { out.transpose_mut() };
    let size = rest.nrows().div_ceil(exec::cores_in_use()).next_multiple_of(16);
    let mut bands = Vec::new();
    while rest.nrows() > 0 {
        let len = size.min(rest.nrows());
        let (band, after) = rest.split_at_row_mut(len);
        bands.push((bands.len() * size, len, band));
        rest = after;
    }
    exec::each(bands.into_iter(), work, |(first, len, band)| match by_rows {
        true => serial(band, accumulate, a.subrows(first, len), b, alpha),
        false => serial(band.transpose_mut(), accumulate, a, b.subcols(first, len), alpha),
    })
}
