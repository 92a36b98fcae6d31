//! A right-hand factor that is packed once for many products, as a recurrent layer's weights are.

use super::blocked::{pack_strips, parts, starts, strip_len};
use super::job::Job;
use super::microkernel::Product;
use super::route::multiply;
use crate::cpu::l2_bytes;
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::vectors::most_lanes;
use crate::memory::Array;
use crate::parallel;
use faer::{MatMut, MatRef};

pub struct Prepacked<'a, T> {
    b: MatRef<'a, T>,
    /// Its columns, as far as they fill whole strips.
    strips: Array<T>,
}

impl<'a, T: Number> Prepacked<'a, T> {
    pub fn new(b: MatRef<'a, T>) -> Result<Self> {
        let (depth, line, len) = (b.nrows(), most_lanes::<T>(), strip_len::<T>(b.nrows()));
        let count = if depth == 0 { 0 } else { b.ncols() / line };
        let (mut strips, per_task) = (Array::unfilled(count * len)?, parallel::items_per_task(count, 4 * len));
        parallel::each(strips.chunks_mut(per_task * len).enumerate(), 4 * count * len, |(task, strips)| {
            pack_strips(strips, b.subcols(task * per_task * line, strips.len() / len * line));
            Ok(())
        })?;
        Ok(Self { b, strips })
    }

    /// Puts `a * b` in a row-major `out`, or adds it, on this thread.
    pub fn multiply(&self, out: MatMut<'_, T>, accumulate: bool, a: MatRef<'_, T>) -> Result<()> {
        let (depth, line, len, alpha) = (self.b.nrows(), most_lanes::<T>(), strip_len::<T>(self.b.nrows()), T::ONE);
        let packed = self.strips.len() / len * line;
        let (mut out, rest) = out.split_at_col_mut(packed);
        if packed > 0 {
            let starts = &starts(depth, line);
            for panel in parts(packed, (l2_bytes() / 2 / size_of::<T>()).div_ceil(depth), 4 * line).1 {
                let (source, out) = (&self.strips[panel.start / line * len..], out.as_mut().get_mut(.., panel));
                Product { out, weights: a, source, starts, strips_apart: Some(len), alpha, accumulate }.run();
            }
        }
        multiply(Job::new(rest, accumulate, a, self.b.get(.., packed..), alpha))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::Mat;

    #[test]
    fn it_gives_the_product_with_or_without_whole_strips() {
        for (depth, columns) in [(5, 3), (40, 16), (600, 300)] {
            let a = Mat::from_fn(7, depth, |i, j| ((i + 2 * j) % 5) as f32);
            let b = Mat::from_fn(depth, columns, |i, j| ((i * j) % 7) as f32);
            let mut out = Mat::from_fn(columns, 7, |_, _| 1.0);
            Prepacked::new(b.as_ref()).unwrap().multiply(out.as_mut().transpose_mut(), true, a.as_ref()).unwrap();
            assert!(out == Mat::from_fn(columns, 7, |j, i| (0..depth).fold(1.0, |sum, k| sum + a[(i, k)] * b[(k, j)])));
        }
    }
}
