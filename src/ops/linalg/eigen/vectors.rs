//! The eigenvectors of a matrix that is triangular but for a block of order 2 for each conjugate pair.

use super::iterate::solve_pair;
use crate::element::Element;
use crate::error::Result;
use crate::exec;
use crate::kernels::Real;
use crate::kernels::lanes::update2;
use crate::ops::linalg::Matrix;
use faer::c64;

/// A vector is scaled down when an entry passes this, so that no quotient can overflow.
const LARGEST: f64 = 1024.0;
const SMALLEST_PIVOT: f64 = f64::MIN_POSITIVE / (f64::EPSILON * f64::EPSILON);

#[inline(always)]
fn size(value: c64) -> f64 {
    value.re.abs() + value.im.abs()
}

/// An entry of a vector that is held as its real part, and then any imaginary part.
#[inline(always)]
pub(super) fn entry_of<T: Real>(parts: &[T], order: usize, row: usize) -> c64 {
    c64::new(parts[row].cast(), parts.get(order + row).map_or(0.0, |im| im.cast()))
}

/// The reciprocal of a pivot, or of `floor` if that is larger.
#[inline(always)]
fn reciprocal(pivot: c64, floor: f64) -> c64 {
    if size(pivot) < floor {
        return floor.recip().into();
    }
    let scale = size(pivot).recip();
    (pivot * scale).conj() * (scale / (pivot * scale).norm_sqr())
}

/// Two equations, by elimination from the largest entry.
#[inline(always)]
fn solve_two(rows: [[c64; 2]; 2], sides: [c64; 2], floor: f64) -> [c64; 2] {
    let larger = |a: (usize, usize), b: (usize, usize)| if size(rows[b.0][b.1]) > size(rows[a.0][a.1]) { b } else { a };
    let (row, column) = larger(larger((0, 0), (0, 1)), larger((1, 0), (1, 1)));
    let (first, beside) = (reciprocal(rows[row][column], floor), rows[row][1 - column]);
    let factor = rows[1 - row][column] * first;
    let other = (sides[1 - row] - factor * sides[row]) * reciprocal(rows[1 - row][1 - column] - factor * beside, floor);
    let own = (sides[row] - beside * other) * first;
    if column == 0 { [own, other] } else { [other, own] }
}

/// Fills the zeros of `parts` with the eigenvector for `values[nth]`.
#[inline(always)]
fn substitute<T: Real>(schur: &Matrix<T>, values: &[c64], nth: usize, floor: f64, parts: &mut [T]) {
    let (order, value, matrix) = (schur.rows, values[nth], schur.get());
    let entry = |row, column| c64::from(matrix[(row, column)].cast::<f64>());
    let (mut top, mut end) = (nth, nth + parts.len() / order);
    let mut found = [c64::from(1.0), c64::default()];
    if end - top == 2 {
        let pair = solve_pair(matrix.get(top..end, top..end)).1;
        found = pair.map(|entry| entry / (size(pair[0]) + size(pair[1])));
    }
    loop {
        let largest = size(found[0]).max(size(found[1]));
        if largest > LARGEST {
            found = found.map(|entry| entry / largest);
            parts.iter_mut().for_each(|entry| *entry = (entry.cast::<f64>() / largest).cast());
        }
        let [first, last] = [top, end - 1].map(|column| &schur.elements[column * order..][..top]);
        for (part, amounts) in parts.chunks_exact_mut(order).zip([found.map(|x| x.re), found.map(|x| x.im)]) {
            let [of_first, of_last] = amounts.map(f64::cast::<T>);
            (part[end - 1], part[top]) = (of_last, of_first);
            update2(&mut part[..top], first, last, |side, first, last| side - of_first * first - of_last * last);
        }
        if top == 0 {
            return;
        }
        (top, end) = (top - 1 - usize::from(values[top - 1].im < 0.0), top);
        let side = |row| entry_of(parts, order, row);
        found = if end - top == 1 {
            [side(top) * reciprocal(values[top] - value, floor), c64::default()]
        } else {
            let rows = [
                [entry(top, top) - value, entry(top, top + 1)],
                [entry(top + 1, top), entry(top + 1, top + 1) - value],
            ];
            solve_two(rows, [side(top), side(top + 1)], floor)
        };
    }
}

/// A conjugate pair shares two columns. Eigenvalues that differ by less than the `noise` in a column count as that far apart.
pub(super) fn of_schur<T: Real>(schur: &Matrix<T>, values: &[c64], noise: &[f64]) -> Result<Matrix<T>> {
    let (order, mut vectors) = (schur.rows, Matrix::zeroed(schur.rows, schur.rows)?);
    let columns: Vec<_> = by_eigenvalue(&mut vectors, values).collect();
    exec::each(columns.into_iter(), order.saturating_pow(2).saturating_mul(order / 4 + 32), |(nth, parts)| {
        vectorised!(substitute(schur, values, nth, noise[nth].max(SMALLEST_PIVOT), parts));
        Ok(())
    })?;
    Ok(vectors)
}

/// The column of each real eigenvalue and the two of each pair, with the number of the first.
pub(super) fn by_eigenvalue<'a, T: Real>(
    vectors: &'a mut Matrix<T>,
    values: &[c64],
) -> impl Iterator<Item = (usize, &'a mut [T])> {
    let (order, mut rest) = (vectors.rows, &mut *vectors.elements);
    values.iter().enumerate().filter(|(_, value)| value.im >= 0.0).map(move |(nth, value)| {
        (nth, rest.split_off_mut(..order << usize::from(value.im > 0.0)).expect("a column for each eigenvalue"))
    })
}
