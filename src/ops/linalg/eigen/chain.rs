//! Reflectors of three entries, each one place after the last, and their effect on many rows at once.

use crate::element::Element;
use crate::error::Result;
use crate::kernels::Real;
use crate::ops::linalg::matrix::{Matrix, unit_of};
use crate::parallel;
use faer::MatRef;

/// Rows that a chain is applied to together: enough to hide its latency, and few enough to stay in registers.
pub(super) const STRIP: usize = 16;
/// Pending reflectors for each column of a product. They stream past a strip, which is fetched once for all of them.
const PENDING_EACH: usize = 16;

/// `I - tau v vᵀ`, where `v` starts with 1.
#[derive(Clone, Copy)]
pub(super) struct Reflector<T> {
    tail: [T; 2],
    /// `-tau v`
    scaled: [T; 3],
}

impl<T: Real> Reflector<T> {
    /// The one that turns `column` into zeros below its first entry, and that entry.
    #[inline(always)]
    pub fn of(column: [T; 3]) -> (Self, T) {
        if column[1] == T::ZERO && column[2] == T::ZERO {
            return (Self { tail: [T::ZERO; 2], scaled: [T::ZERO; 3] }, column[0]);
        }
        let squares = |[x, y, z]: [f64; 3]| x * x + (y * y + z * z);
        let (mut column, mut unit) = (column.map(T::cast::<f64>), 1.0);
        if squares(column) < f64::MIN_POSITIVE / f64::EPSILON {
            unit = unit_of(column.iter().map(|entry| entry.abs()).sum());
            column = column.map(|entry| entry / unit);
        }
        let ([x, y, z], length) = (column, squares(column).sqrt().copysign(column[0]));
        let (tail, scaled) =
            ([y, z].map(|entry| entry / (x + length)), [x + length, y, z].map(|entry| -entry / length));
        (Self { tail: tail.map(f64::cast), scaled: scaled.map(f64::cast) }, (-length * unit).cast())
    }

    #[inline(always)]
    pub fn reflect<const FUSED: bool>(&self, [a, b, c]: [T; 3]) -> [T; 3] {
        let along = self.tail[0].times_plus::<FUSED>(b, self.tail[1].times_plus::<FUSED>(c, a));
        let moved = |nth: usize, entry| self.scaled[nth].times_plus::<FUSED>(along, entry);
        [moved(0, a), moved(1, b), moved(2, c)]
    }
}

/// Multiplies a strip of rows by a chain from the right. Its columns are `apart`, and there are two more than reflectors.
#[inline(never)]
pub(super) fn apply<T: Real>(chain: &[Reflector<T>], columns: &mut [[T; STRIP]], apart: usize) {
    #[inline(always)]
    fn run<T: Real, const FUSED: bool>(chain: &[Reflector<T>], columns: &mut [[T; STRIP]], apart: usize) {
        let (mut a, mut b, mut at) = (columns[0], columns[apart], 0);
        for reflector in chain {
            let (c, mut done) = (&columns[at + 2 * apart], [T::ZERO; STRIP]);
            for row in 0..STRIP {
                [done[row], a[row], b[row]] = reflector.reflect::<FUSED>([a[row], b[row], c[row]]);
            }
            columns[at] = done;
            at += apart;
        }
        (columns[at], columns[at + apart]) = (a, b);
    }
    vectorised!(FUSED => run::<T, FUSED>(chain, columns, apart));
}

/// A square matrix that is multiplied by one chain after another. They are collected, so that a strip meets many at once.
pub(super) struct Product<T> {
    /// Strips side by side, each with a spare column for a chain that ends with a reflector of two entries.
    strips: Matrix<T>,
    order: usize,
    pending: Vec<Reflector<T>>,
    /// The first column and the length of each pending chain.
    chains: Vec<(usize, usize)>,
}

impl<T: Real> Product<T> {
    pub fn new(start: MatRef<'_, T>) -> Result<Self> {
        let order = start.nrows();
        let mut strips = Matrix::zeroed(STRIP, order.div_ceil(STRIP) * (order + 1))?;
        for (nth, top) in (0..order).step_by(STRIP).enumerate() {
            let rows = start.subrows(top, STRIP.min(order - top));
            strips.edit().submatrix_mut(0, nth * (order + 1), rows.nrows(), order).copy_from(rows);
        }
        Ok(Self { strips, order, pending: Vec::new(), chains: Vec::new() })
    }

    pub fn multiply(&mut self, first: usize, chain: &[Reflector<T>]) -> Result<()> {
        self.pending.extend_from_slice(chain);
        self.chains.push((first, chain.len()));
        if self.pending.len() >= PENDING_EACH * self.order { self.catch_up() } else { Ok(()) }
    }

    fn catch_up(&mut self) -> Result<()> {
        let strips = self.strips.elements.as_chunks_mut().0.chunks_exact_mut(self.order + 1);
        parallel::each(strips, 4 * self.pending.len() * self.order, |columns| {
            let mut pending = &self.pending[..];
            for &(first, len) in &self.chains {
                apply(pending.split_off(..len).expect("counted"), &mut columns[first..], 1);
            }
            Ok(())
        })?;
        self.pending.clear();
        self.chains.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Matrix<T>> {
        self.catch_up()?;
        let (order, mut matrix) = (self.order, Matrix::unfilled(self.order, self.order)?);
        for (nth, top) in (0..order).step_by(STRIP).enumerate() {
            let rows = self.strips.get().submatrix(0, nth * (order + 1), STRIP.min(order - top), order);
            matrix.edit().subrows_mut(top, rows.nrows()).copy_from(rows);
        }
        Ok(matrix)
    }
}
