//! Exact changes of basis that make eigenvalues more accurate, as LAPACK's do for Torch7.

use crate::element::Element;
use crate::kernels::Real;
use crate::kernels::reduce::fold::sum_by;
use crate::ops::linalg::matrix::{Matrix, unit_of};
use std::ops::Range;

/// Most matrices need one or two. A long chain of unequal entries would take as many as it is long.
const MOST_ROUNDS: usize = 32;

/// An order of rows and columns in which all but a block in the middle is triangular, and that block.
pub(super) fn isolate<T: Real>(a: &Matrix<T>) -> (Vec<usize>, Range<usize>) {
    let (order, entries) = (a.rows, a.get());
    let is_linked = |row, column| usize::from(row != column && entries[(row, column)] != T::ZERO);
    let (mut in_row, mut in_column) = (vec![0; order], vec![0; order]);
    for (column, count) in in_column.iter_mut().enumerate() {
        for (row, other) in in_row.iter_mut().enumerate() {
            (*count, *other) = (*count + is_linked(row, column), *other + is_linked(row, column));
        }
    }
    let (mut places, mut block): (Vec<_>, _) = ((0..order).collect(), 0..order);
    loop {
        let (from, to) = if let Some(at) = block.clone().rfind(|&at| in_row[places[at]] == 0) {
            (at, block.next_back())
        } else if let Some(at) = block.clone().find(|&at| in_column[places[at]] == 0) {
            (at, block.next())
        } else {
            return (places, block);
        };
        let isolated = places[from];
        places.swap(from, to.expect("not empty"));
        for &other in &places[block.clone()] {
            in_row[other] -= is_linked(other, isolated);
            in_column[other] -= is_linked(isolated, other);
        }
    }
}

/// Multiplies each column by a power of two and divides its row by it, until the two have about equal sums in `block`.
/// Returns those powers.
pub(super) fn scale<T: Real>(a: &mut Matrix<T>, block: Range<usize>) -> Vec<f64> {
    let (order, widest) = (a.rows, (T::BIAS / 3.0).floor().exp2());
    let (mut scales, magnitude) = (vec![1.0; order], |entry: &T| entry.magnitude().cast::<f64>());
    for _ in 0..MOST_ROUNDS {
        let mut is_even = true;
        for nth in block.clone() {
            let column = &a.elements[nth * order..][block.clone()];
            let down: f64 = vectorised!(sum_by(column, column, |entry, _| entry.magnitude())).cast();
            let across: f64 = a.get().row(nth).get(block.clone()).iter().map(magnitude).sum();
            let wanted = scales[nth] * unit_of((2.0 * across / down).sqrt());
            let factor = wanted.clamp(widest.recip(), widest) / scales[nth];
            if down > 0.0 && across > 0.0 && down * factor + across / factor < 0.95 * (down + across) {
                (scales[nth], is_even) = (scales[nth] * factor, false);
                let diagonal = a.get()[(nth, nth)];
                a.edit().col_mut(nth).iter_mut().for_each(|entry| *entry *= factor.cast::<T>());
                a.edit().row_mut(nth).iter_mut().for_each(|entry| *entry *= factor.recip().cast::<T>());
                a.edit()[(nth, nth)] = diagonal;
            }
        }
        if is_even {
            break;
        }
    }
    scales
}
