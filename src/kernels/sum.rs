//! Sums in the wide type: double for floats, and 64 bits for integers.
//!
//! Widening bounds a sum of floats. On AMD's cores it is fastest at 256 bits, and shares its ports with additions but not
//! with multiply-adds, so floats are multiplied by a 1 that the optimiser cannot see. That changes no bit.

use super::Number;
use super::fold::{LANES, MEDIUM, Rows, fold_columns, fold_medium_rows, fold2, halve, in_lanes, side_by_side};
use super::reducer::{Fold, Reducer, each_row};
use crate::element::{DType, Element};
use crate::exec::simd::at_256_bits;
use bytemuck::{cast_slice, cast_slice_mut};
use std::hint::black_box;
use std::ops::Range;

const LONG: usize = 8 * LANES;
/// A longer row comes alone.
const PAIRED: Range<usize> = LANES..1 << 14;

pub struct Sum;

#[inline(always)]
fn plain<T: Number>() -> impl Reducer<T, Partial = T::Wide> {
    Fold { start: T::Wide::ZERO, term: T::cast::<T::Wide>, merge: T::Wide::plus }
}

#[inline(always)]
fn totals<const ROWS: usize>(rows: [&[f32]; ROWS], add: impl Fn(f64, f32) -> f64 + Copy) -> [f64; ROWS] {
    const WIDTH: usize = LANES / 2;
    let mut totals = [0.0; ROWS];
    for ((total, mut lanes), row) in totals.iter_mut().zip(side_by_side::<_, _, ROWS, WIDTH>(rows, 0.0, add)).zip(rows)
    {
        halve(&mut lanes, [8, 4], f64::plus);
        let (blocks, rest) = row.as_chunks::<WIDTH>().1.as_chunks::<4>();
        let mut lanes = in_lanes(blocks, blocks, *lanes.first_chunk().expect("fewer"), |total, x, _| add(total, x));
        halve(&mut lanes, [2, 1], f64::plus);
        *total = rest.iter().copied().fold(lanes[0], add);
    }
    totals
}

/// Reads a long row from each half at once: two streams arrive faster than one.
#[inline(always)]
fn in_pairs(out: &mut [f64], rows: Rows<'_, f32>, add: impl Fn(f64, f32) -> f64 + Copy) {
    if MEDIUM.contains(&rows.width) {
        return fold_medium_rows(out, rows, 0.0, add, f64::plus);
    }
    let half = out.len() / 2;
    for nth in 0..half {
        [out[nth], out[half + nth]] = totals([rows.get(nth), rows.get(half + nth)], add);
    }
    if let Some(last) = out.get_mut(2 * half) {
        [*last] = totals([rows.get(2 * half)], add);
    }
}

#[inline(always)]
fn floats<T: Number>(Rows { elements, count, width, stride }: Rows<'_, T>) -> Rows<'_, f32> {
    Rows { elements: cast_slice(elements), count, width, stride }
}

#[inline(always)]
fn fused() -> impl Fn(f64, f32) -> f64 + Copy {
    let one = black_box(1.0);
    move |total, x| f64::from(x).mul_add(one, total)
}

impl<T: Number> Reducer<T> for Sum {
    type Partial = T::Wide;

    #[inline(always)]
    fn row(&self, xs: &[T], first: usize) -> T::Wide {
        if T::DTYPE == DType::Float && xs.len() >= LONG {
            let (xs, add) = (cast_slice(xs), fused());
            if let Some(total) = at_256_bits(
                #[inline(always)]
                move || fold2(xs, xs, 0.0, |total, x, _| add(total, x), f64::plus),
            ) {
                return total.cast();
            }
        }
        plain().row(xs, first)
    }

    #[inline(always)]
    fn rows(&self, out: &mut [T::Wide], rows: Rows<'_, T>, first: usize) {
        if T::DTYPE != DType::Float {
            return plain().rows(out, rows, first);
        }
        if !PAIRED.contains(&rows.width) {
            return each_row(self, out, rows, first);
        }
        let (out, rows, add) = (cast_slice_mut(out), floats(rows), fused());
        if at_256_bits(
            #[inline(always)]
            || in_pairs(out, rows, add),
        )
        .is_none()
        {
            in_pairs(out, rows, |total, x| total + f64::from(x));
        }
    }

    #[inline(always)]
    fn columns(&self, out: &mut [T::Wide], rows: Rows<'_, T>, first: usize) {
        if T::DTYPE == DType::Float {
            let (out, rows, add) = (cast_slice_mut(out), floats(rows), fused());
            if at_256_bits(
                #[inline(always)]
                move || fold_columns(out, rows, 0.0, add),
            )
            .is_some()
            {
                return;
            }
        }
        plain().columns(out, rows, first);
    }

    fn merge(&self, earlier: T::Wide, later: T::Wide) -> T::Wide {
        earlier.plus(later)
    }
}
