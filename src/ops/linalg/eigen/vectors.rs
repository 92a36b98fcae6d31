//! The eigenvectors of a matrix that is triangular but for a block of order 2 for each conjugate pair.

use super::iterate::solve_pair;
use super::schur::{Schur, product};
use crate::element::Element;
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::update2;
use crate::ops::linalg::matrix::Matrix;
use crate::parallel;
use faer::c64;
use std::f64::consts::SQRT_2;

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

/// Stores what was `found` for the rows `top..end` of a diagonal block, and takes it out of the equations above.
#[inline(always)]
fn eliminate<T: Real>(triangle: &Matrix<T>, parts: &mut [T], (top, end): (usize, usize), mut found: [c64; 2]) {
    let (order, largest) = (triangle.rows, size(found[0]).max(size(found[1])));
    if largest > LARGEST {
        found = found.map(|entry| entry / largest);
        parts.iter_mut().for_each(|entry| *entry = (entry.cast::<f64>() / largest).cast());
    }
    let [first, last] = [top, end - 1].map(|column| &triangle.elements[column * order..][..top]);
    for (part, amounts) in parts.chunks_exact_mut(order).zip([found.map(|x| x.re), found.map(|x| x.im)]) {
        let [of_first, of_last] = amounts.map(f64::cast::<T>);
        (part[end - 1], part[top]) = (of_last, of_first);
        update2(&mut part[..top], first, last, |side, first, last| side - of_first * first - of_last * last);
    }
}

impl<T: Real> Schur<T> {
    /// Solves the first `end` rows of `triangle - value` for a multiple of `parts`. No pivot is taken to be under `noise`.
    fn substitute(&self, value: c64, noise: f64, parts: &mut [T], mut end: usize) {
        let (order, floor) = (self.triangle.rows, noise.max(SMALLEST_PIVOT));
        let entry = |row: usize, column: usize| c64::from(self.triangle.elements[column * order + row].cast::<f64>());
        vectorised!(while end > 0 {
            let (top, last) = (end - 1 - usize::from(self.values[end - 1].im < 0.0), end - 1);
            let sides = [entry_of(parts, order, top), entry_of(parts, order, last)];
            let found = if top == last {
                [sides[0] * reciprocal(self.values[top] - value, floor), c64::default()]
            } else {
                solve_two(
                    [[entry(top, top) - value, entry(top, last)], [entry(last, top), entry(last, last) - value]],
                    sides,
                    floor,
                )
            };
            eliminate(&self.triangle, parts, (top, end), found);
            end = top;
        });
    }

    /// Lets `find` turn the zeros for each of `values` into a vector in this basis, and returns them in the matrix's own.
    fn vectors_by(&self, values: &[c64], find: impl Fn(usize, &mut [T]) + Sync) -> Result<Matrix<T>> {
        let (order, mut found) = (values.len(), Matrix::zeroed(values.len(), values.len())?);
        let columns: Vec<_> = by_eigenvalue(&mut found, values).collect();
        parallel::each(columns.into_iter(), order.saturating_pow(2).saturating_mul(order / 4 + 32), |(nth, parts)| {
            find(nth, parts);
            Ok(())
        })?;
        product(self.basis.get(), found.get())
    }

    /// Of no particular length. A conjugate pair shares two columns.
    pub fn eigenvectors(&self) -> Result<Matrix<T>> {
        self.vectors_by(&self.values, |nth, parts| {
            let (end, mut own) = (nth + parts.len() / self.values.len(), [c64::from(1.0), c64::default()]);
            if end - nth == 2 {
                let pair = solve_pair(self.triangle.get().get(nth..end, nth..end)).1;
                own = pair.map(|entry| entry / (size(pair[0]) + size(pair[1])));
            }
            eliminate(&self.triangle, parts, (nth, end), own);
            self.substitute(self.values[nth], self.noise[nth], parts, nth);
        })
    }

    /// [`Self::eigenvectors`] for `values` that were found another way, by one step of inverse iteration. Each
    /// `attempt` has other starts.
    pub fn vectors_for(&self, values: &[c64], attempt: usize) -> Result<Matrix<T>> {
        let (order, noise) = (values.len(), self.noise.iter().copied().fold(0.0, f64::max));
        self.vectors_by(values, |nth, parts| {
            // Any start will do that has no pattern, and another gives a repeated eigenvalue another vector.
            let starts = (1..).map(|row| ((row * row * (attempt * order + nth + 1)) as f64 * SQRT_2).fract() - 0.5);
            parts[..order].iter_mut().zip(starts).for_each(|(entry, start)| *entry = start.cast());
            self.substitute(values[nth], noise, parts, order);
        })
    }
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
