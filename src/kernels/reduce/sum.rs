//! Sums in the wide type: double for floats, and 64 bits for integers.
//!
//! Widening bounds a sum of floats. On AMD's cores it shares its ports with additions but not with multiply-adds, so
//! floats are multiplied by a 1 that the optimiser cannot see. That changes no bit, and nor does fusing a square, which
//! is exact in double.

use super::fold::{LANES, fold2_in_streams};
use super::reducer::{Fold, Reducer};
use super::rows::{Rows, SHORTEST_GROUPED, fold_blocks, fold_columns, fold_rows};
use crate::cpu::for_reading;
use crate::element::{DType, Element};
use crate::kernels::Number;
use bytemuck::{cast_slice, cast_slice_mut};
use std::hint::black_box;

const LONG: usize = 8 * LANES;

pub struct Sum<const SQUARES: bool>;
pub const SUM: Sum<false> = Sum;
pub const SUM_OF_SQUARES: Sum<true> = Sum;

#[inline(always)]
fn plain<T: Number, const SQUARES: bool>() -> impl Reducer<T, Partial = T::Wide> {
    let term = |x: T| if SQUARES { x.cast::<T::Wide>().times(x.cast()) } else { x.cast() };
    Fold { start: T::Wide::ZERO, term, merge: T::Wide::plus }
}

/// Runs `fold` if the rows are Floats and the level has fused multiply-add, and returns whether it did.
#[inline(always)]
fn widened<T: Number>(
    out: &mut [T::Wide],
    Rows { elements, count, width, stride }: Rows<'_, T>,
    len: usize,
    fold: impl FnOnce(&mut [f64], Rows<'_, f32>),
) -> bool {
    T::DTYPE == DType::Float && {
        let (out, rows) = (cast_slice_mut(out), Rows { elements: cast_slice(elements), count, width, stride });
        for_reading(
            len,
            #[inline(always)]
            move || fold(out, rows),
        )
        .is_some()
    }
}

#[inline(always)]
fn fused<const SQUARES: bool>() -> impl Fn(f64, f32) -> f64 + Copy {
    let one = black_box(1.0);
    move |total, x| f64::from(x).mul_add(if SQUARES { x.into() } else { one }, total)
}

impl<T: Number, const SQUARES: bool> Reducer<T> for Sum<SQUARES> {
    type Partial = T::Wide;
    const JOINS_BLOCKS: bool = true;

    #[inline(always)]
    fn row(&self, xs: &[T], first: usize) -> T::Wide {
        if T::DTYPE == DType::Float && xs.len() >= LONG {
            let (xs, add) = (cast_slice(xs), fused::<SQUARES>());
            if let Some(total) = for_reading(
                xs.len(),
                #[inline(always)]
                move || fold2_in_streams::<f32, _, LANES>(xs, xs, 0.0, |total, x, _| add(total, x), f64::plus),
            ) {
                return total.cast();
            }
        }
        plain::<T, SQUARES>().row(xs, first)
    }

    #[inline(always)]
    fn rows(&self, out: &mut [T::Wide], rows: Rows<'_, T>, first: usize) {
        if rows.width < SHORTEST_GROUPED
            || !widened(
                out,
                rows,
                rows.abreast(),
                #[inline(always)]
                |out, rows| fold_rows(out, rows, 0.0, fused::<SQUARES>(), f64::plus),
            )
        {
            plain::<T, SQUARES>().rows(out, rows, first);
        }
    }

    #[inline(always)]
    fn columns(&self, out: &mut [T::Wide], rows: Rows<'_, T>, first: usize) {
        if !widened(
            out,
            rows,
            rows.count * rows.width,
            #[inline(always)]
            |out, rows| fold_columns(out, rows, 0.0, fused::<SQUARES>()),
        ) {
            plain::<T, SQUARES>().columns(out, rows, first);
        }
    }

    #[inline(always)]
    fn blocks(&self, out: &mut [T::Wide], (rows, apart): (Rows<'_, T>, usize)) {
        if !widened(
            out,
            rows,
            out.len() * rows.count,
            #[inline(always)]
            move |out, rows| fold_blocks(out, (rows, apart), 0.0, fused::<SQUARES>()),
        ) {
            plain::<T, SQUARES>().blocks(out, (rows, apart));
        }
    }

    fn merge(&self, earlier: T::Wide, later: T::Wide) -> T::Wide {
        earlier.plus(later)
    }
}
