//! Sums of the powers of magnitudes, in double, for the norms that have no loop of their own.

use super::fold::sum_by;
use super::reducer::Reducer;
use super::rows::Rows;
use crate::kernels::Real;
use crate::kernels::lanes::{combine, update};
use crate::kernels::pointwise::elementary;

const BLOCK: usize = 128;
/// Fewer powers cost less from the C library than a block costs to set up.
const FEW: usize = 8;

#[derive(Clone, Copy)]
pub struct Powers(pub f64);

impl Powers {
    /// Shows `visit` where each block of the pairs starts, and the powers of their `base`s.
    #[inline(always)]
    fn each_block<T: Real>(self, xs: &[T], ys: &[T], base: impl Fn(T, T) -> T, mut visit: impl FnMut(usize, &[f64])) {
        let magnitude = |x, y| base(x, y).to_f64().abs();
        if xs.len() < FEW {
            return (0..xs.len()).for_each(|nth| visit(nth, &[magnitude(xs[nth], ys[nth]).powf(self.0)]));
        }
        let [mut bases, exponents, mut powers] = [[self.0; BLOCK]; 3];
        for (nth, (xs, ys)) in xs.chunks(BLOCK).zip(ys.chunks(BLOCK)).enumerate() {
            combine(&mut bases, xs, ys, magnitude);
            elementary::pow(&mut powers[..xs.len()], &bases[..xs.len()], &exponents[..xs.len()]);
            visit(nth * BLOCK, &powers[..xs.len()]);
        }
    }

    #[inline(always)]
    pub fn sum<T: Real>(self, xs: &[T], ys: &[T], base: impl Fn(T, T) -> T) -> f64 {
        let mut total = 0.0;
        self.each_block(xs, ys, base, |_, powers| total += sum_by(powers, powers, |power, _| power));
        total
    }
}

impl<T: Real> Reducer<T> for Powers {
    type Partial = f64;

    #[inline(always)]
    fn row(&self, xs: &[T], _: usize) -> f64 {
        self.sum(xs, xs, |x, _| x)
    }

    #[inline(always)]
    fn columns(&self, out: &mut [f64], rows: Rows<'_, T>, _: usize) {
        out.fill(0.0);
        for xs in (0..rows.count).map(|row| rows.get(row)) {
            self.each_block(
                xs,
                xs,
                |x, _| x,
                |at, powers| update(&mut out[at..], powers, |total, power| total + power),
            );
        }
    }

    fn merge(&self, earlier: f64, later: f64) -> f64 {
        earlier + later
    }
}
