//! The QR iteration on a Hessenberg matrix whose largest entry is near 1: where it splits, and which shifts to try.

use super::chain::{Product, Reflector};
use super::sweep::{sweep, tile};
use crate::element::Element;
use crate::error::Result;
use crate::kernels::Real;
use crate::ops::linalg::matrix::{Matrix, no_convergence, unit_of};
use faer::{MatRef, c64};
use num_traits::Float;

/// About two are needed for each eigenvalue.
const MOST_SWEEPS_EACH: usize = 60;
/// After so many sweeps without an eigenvalue, one has other shifts, to break a cycle.
const PATIENCE: usize = 10;

/// The eigenvalues of a matrix of order 2, with the positive imaginary part first, and an eigenvector of the first.
pub(super) fn solve_pair<T: Real>(pair: MatRef<'_, T>) -> ([c64; 2], [c64; 2]) {
    let entries = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|at| pair[at].cast::<f64>());
    let unit = unit_of(entries.iter().map(|entry| entry.abs()).sum());
    let [a, b, c, d] = entries.map(|entry| entry / unit);
    let half_gap = (a - d) / 2.0;
    let square = half_gap * half_gap + b * c;
    let (beyond, values) = if square < 0.0 {
        let first = c64::new((a + d) / 2.0, (-square).sqrt());
        (c64::new(half_gap, first.im), [first, first.conj()])
    } else {
        let beyond = half_gap + square.sqrt().copysign(half_gap);
        (beyond.into(), [d + beyond, if beyond == 0.0 { d } else { d - b * c / beyond }].map(c64::from))
    };
    (values.map(|value| value * unit), [beyond, c.into()])
}

/// Whether the entry left of the diagonal in this row can be taken for 0. Ahues and Tisseur's test keeps small eigenvalues
/// accurate. Without it, the test is against the whole matrix.
fn is_cut<T: Real>(matrix: MatRef<'_, T>, row: usize, is_strict: bool) -> bool {
    let (entry, epsilon) = (|row, column| matrix[(row, column)].cast::<f64>(), <T as Float>::epsilon().cast::<f64>());
    let (left, earlier, later) = (entry(row, row - 1).abs(), entry(row - 1, row - 1), entry(row, row));
    if left <= <T as Float>::min_positive_value().cast::<f64>() / epsilon || !is_strict && left <= epsilon {
        return true;
    }
    let mut beside = earlier.abs() + later.abs();
    if beside == 0.0 {
        beside = entry(row + 1, row).abs() + if row >= 2 { entry(row - 1, row - 2).abs() } else { 0.0 };
    }
    left <= epsilon * beside && {
        let (above, gap) = (entry(row - 1, row).abs(), (earlier - later).abs());
        let scale = left.max(above) + later.abs().max(gap);
        left * (above / scale) <= epsilon * later.abs() * (gap / scale)
    }
}

/// A conjugate pair, or twice the real eigenvalue that is nearest to the corner of a block.
fn shift<T: Real>(block: MatRef<'_, T>, sweeps: usize) -> c64 {
    let (last, entry) = (block.nrows() - 1, |row, column| block[(row, column)].cast::<f64>());
    if sweeps.is_multiple_of(PATIENCE) {
        let (row, corner) = if sweeps.is_multiple_of(2 * PATIENCE) { (last - 1, last) } else { (1, 0) };
        let size = entry(row, row - 1).abs() + entry(row + 1, row).abs();
        return c64::new(0.75, 0.4375f64.sqrt()) * size + entry(corner, corner);
    }
    solve_pair(block.get(last - 1.., last - 1..)).0[1]
}

/// A multiple of the first column of `(block - shift)(block - conj shift)`.
fn lead<T: Real>(block: MatRef<'_, T>, shift: c64) -> [T; 3] {
    let entry = |row, column| block[(row, column)].cast::<f64>();
    let off = entry(0, 0) - shift.re;
    let scale = off.abs() + shift.im.abs() + entry(1, 0).abs();
    let below = entry(1, 0) / scale;
    let head = below * entry(0, 1) + off * (off / scale) + shift.im * (shift.im / scale);
    [head, below * (off + (entry(1, 1) - shift.re)), below * entry(2, 1)].map(f64::cast)
}

/// Returns the eigenvalues, and leaves a block of order 2 on the diagonal for each conjugate pair. `basis` is multiplied by
/// the same reflections.
pub(super) fn solve<T: Real>(
    matrix: &mut Matrix<T>,
    order: usize,
    mut basis: Option<&mut Product<T>>,
) -> Result<Vec<c64>> {
    let (mut values, mut chain, mut tile) = (vec![c64::default(); order], Vec::with_capacity(order), tile()?);
    let (mut end, mut sweeps, mut allowed) = (order, 0, 0..MOST_SWEEPS_EACH * order.max(PATIENCE));
    while end > 0 {
        let first = (1..end).rfind(|&row| is_cut(matrix.get(), row, sweeps < 3 * PATIENCE)).unwrap_or(0);
        if first > 0 {
            matrix.edit()[(first, first - 1)] = T::ZERO;
        }
        let block = matrix.get().get(first..end, first..end);
        chain.clear();
        match end - first {
            1 => values[first] = block[(0, 0)].cast::<f64>().into(),
            2 => {
                let (pair, [x, y]) = solve_pair(block);
                values[first..end].copy_from_slice(&pair);
                if pair[0].im == 0.0 {
                    chain.push(Reflector::of([x.re, y.re, 0.0].map(f64::cast)).0);
                }
            }
            _ => {
                allowed.next().ok_or_else(no_convergence)?;
                sweeps += 1;
                let lead = lead(block, shift(block, sweeps));
                sweep(matrix, &mut tile, first..end, lead, &mut chain);
            }
        }
        if let Some(basis) = basis.as_mut().filter(|_| !chain.is_empty()) {
            basis.multiply(first, &chain)?;
        }
        if end - first <= 2 {
            (end, sweeps) = (first, 0);
        }
    }
    Ok(values)
}
