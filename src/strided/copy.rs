//! Copies between views.

use super::block::{Block, Place};
use super::driver::map;
use super::indexer::{Dim, Indexer};
use super::row::take_strided;
use super::runs::inlined_kernel;
use crate::cpu::tuning::{COPY_BLOCK, SMALLEST_COPY_BLOCK, TRANSPOSED_ROWS};
use crate::error::Result;
use crate::parallel::{each, items_per_task};
use crate::tensor::View;
use bytemuck::Pod;

/// Copies between views of one width and count, which may overlap in any way.
#[inline]
pub fn copy(to: &View, from: &View) -> Result<()> {
    assert!(to.count() == from.count() && to.dtype().width() == from.dtype().width());
    if to.is_contiguous() != from.is_contiguous() && to.count() > 0 && !to.overlaps(from) && !to.overlaps_itself() {
        return in_blocks(to, from);
    }
    match from.dtype().width() {
        1 => in_runs::<u8>(to, from),
        2 => in_runs::<u16>(to, from),
        4 => in_runs::<u32>(to, from),
        _ => in_runs::<u64>(to, from),
    }
}

#[inline(always)]
fn in_runs<W: Pod>(to: &View, from: &View) -> Result<()> {
    map(to, &[from.into()], &inlined_kernel!(1, W, |to, [from]| take_strided(to, from, 1)))
}

/// Where one side is contiguous, it stands in for the loop's buffers. The other is cut into blocks that use whole cache lines.
fn in_blocks(to: &View, from: &View) -> Result<()> {
    let gathers = to.is_contiguous();
    let (strided, flat) = if gathers { (Indexer::new(from), to) } else { (Indexer::new(to), from) };
    assert!(flat.is_contiguous() && flat.count() == strided.count && !to.overlaps(from) && !to.overlaps_itself());
    let (Indexer { count, width, columns, .. }, outer) = (&strided, &strided.outer);
    // A block's rows are those of the contiguous dimension, wherever it is, or else the first that makes it large enough.
    let is_contiguous = |dim: &Dim| dim.stride == 1 && columns.stride > 1;
    let is_enough = |dim: &Dim| dim.size * columns.size >= SMALLEST_COPY_BLOCK;
    let chosen =
        outer.iter().position(|dim| is_contiguous(dim) && is_enough(dim)).or_else(|| outer.iter().position(is_enough));
    let rows = chosen.map_or(strided.rows(), |dim| outer[dim]);
    let between: usize = outer[..chosen.unwrap_or(0)].iter().map(|dim| dim.size).product();
    let least_height = if is_contiguous(&rows) { TRANSPOSED_ROWS * 4usize.div_ceil(*width) } else { 1 };
    let height = (COPY_BLOCK / columns.size).next_multiple_of(least_height).max(least_height).min(rows.size);
    let len = (COPY_BLOCK / height).next_multiple_of(64).max(64);
    let (down, across) = (rows.size.div_ceil(height), columns.size.div_ceil(len));
    let (blocks, work) = (count / (rows.size * columns.size) * down * across, count.saturating_mul(width.div_ceil(4)));
    let per_task = items_per_task(blocks, work / blocks);
    each((0..blocks).step_by(per_task), work, |first| {
        for nth in first..blocks.min(first + per_task) {
            let (left, skipped, band) = (nth % across * len, nth / across % between, nth / across / between);
            let (top, matrix) = (band % down * height, band / down);
            let at = ((matrix * rows.size + top) * between + skipped) * columns.size + left;
            let own = Place { start: strided.locate(at).0, down: rows.stride, across: columns.stride };
            let other = Place { start: flat.start().wrapping_add(at * width), down: between * columns.size, across: 1 };
            let (to, from) = if gathers { (other, own) } else { (own, other) };
            let block = Block { to, from, rows: height.min(rows.size - top), columns: len.min(columns.size - left) };
            // SAFETY: the block lies in both views, which are apart, and no other block writes its elements.
            unsafe { block.copy(*width) }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::{DType, Scalar};
    use crate::memory::Array;
    use crate::tensor::Layout;

    fn counting(len: usize) -> View {
        View::of_array(Array::from_fn(len, |nth| nth as i32).unwrap(), &[len]).unwrap()
    }

    #[test]
    fn every_layout_is_copied_in_row_major_order_in_blocks_and_in_runs() {
        let layouts: [(&[usize], &[usize]); 8] = [
            (&[301, 333], &[1, 301]),
            (&[301, 333], &[400, 1]),
            (&[999, 3], &[0, 7]),
            (&[9, 10_210], &[0, 2]),
            (&[50, 40], &[3, 0]),
            (&[3, 9000], &[1, 3]),
            (&[2, 41, 5, 37], &[8000, 1, 41, 205]),
            (&[3000, 3, 3], &[9, 1, 3]),
        ];
        for ((sizes, strides), copy) in
            layouts.into_iter().flat_map(|layout| [in_blocks, in_runs::<u32>].map(|copy| (layout, copy)))
        {
            let strided = counting(200_000).with(Layout::new(sizes, strides, 5).unwrap());
            let flat = View::zeroed(DType::Int, &[strided.count()]).unwrap();
            copy(&flat, &strided).unwrap();
            assert!((0..flat.count()).all(|nth| flat.get(nth) == strided.get(nth)), "from {sizes:?} {strides:?}");
            if !strided.overlaps_itself() {
                copy(&strided, &counting(flat.count())).unwrap();
                assert!(
                    (0..flat.count()).all(|nth| strided.get(nth) == Scalar::Int(nth as i64)),
                    "to {sizes:?} {strides:?}"
                );
            }
        }
    }

    #[test]
    fn a_shifted_input_is_read_before_it_is_overwritten() {
        let base = counting(5000);
        copy(&base.with(base.slice(0, 1, 4999, 1)), &base.with(base.slice(0, 0, 4999, 1))).unwrap();
        assert!((1..5000).all(|nth| base.get(nth) == Scalar::Int(nth as i64 - 1)));
    }
}
