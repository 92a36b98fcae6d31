//! A tall factor that is copied once for many products, as a factorisation's panel is.

use super::panels::{by_packed, pack, packed_len, panel_bytes, parts, starts};
use super::{Job, in_rows};
use crate::cpu::L1_BYTES;
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::vectors::{most_lanes, odd_lines};
use crate::memory::Array;
use crate::parallel;
use faer::{MatMut, MatRef};

pub struct Reused<'a, T> {
    /// The kernels make rows of the output, so they get every product transposed, and this is their `b`.
    b: MatRef<'a, T>,
    /// `None` if the factor is too small to gain from a copy.
    strips: Option<Array<T>>,
}

impl<'a, T: Number> Reused<'a, T> {
    pub fn new(tall: MatRef<'a, T>) -> Result<Self> {
        let (b, line) = (tall.transpose(), most_lanes::<T>());
        let (depth, columns) = b.shape();
        if columns < line || depth * columns * size_of::<T>() <= L1_BYTES {
            return Ok(Self { b, strips: None });
        }
        let mut strips = Array::unfilled(packed_len::<T>(depth, columns))?;
        let width = parallel::items_per_task(columns, 4 * depth).next_multiple_of(line);
        parallel::each(
            strips.chunks_mut(packed_len::<T>(depth, width)).enumerate(),
            4 * depth * columns,
            |(nth, room)| {
                pack(room, b.get(.., (nth * width).min(columns - line)..columns.min((nth + 1) * width)));
                Ok(())
            },
        )?;
        Ok(Self { b, strips: Some(strips) })
    }

    /// Subtracts the product of the factor's last rows and `right` from a column-major `out`, on this thread.
    pub fn subtract_from(&self, out: MatMut<'_, T>, right: MatRef<'_, T>) -> Result<()> {
        self.run(out.transpose_mut(), true, right.transpose(), T::ONE.negated())
    }

    /// Puts the product of `a` and the factor's transpose in a row-major `out`, or adds it, on this thread.
    pub fn multiply(&self, out: MatMut<'_, T>, accumulate: bool, a: MatRef<'_, T>) -> Result<()> {
        self.run(out, accumulate, a, T::ONE)
    }

    /// Takes as many of the last columns of `b` as `out` has.
    fn run(&self, out: MatMut<'_, T>, accumulate: bool, a: MatRef<'_, T>, alpha: T) -> Result<()> {
        let (skipped, line, depth) = (self.b.ncols() - out.ncols(), most_lanes::<T>(), self.b.nrows());
        let b = self.b.get(.., skipped..);
        let Some(strips) = self.strips.as_ref().filter(|_| skipped.is_multiple_of(line) && b.ncols() > 0) else {
            return super::serial(out, accumulate, a, b, alpha);
        };
        let (is_turned, pitch) = (a.col_stride() != 1, odd_lines::<T>(depth));
        let mut room = Array::unfilled(if is_turned { a.nrows() * pitch } else { 0 })?;
        let a = if is_turned { in_rows(&mut room, pitch, a) } else { a };
        let (width, starts) =
            (parts(b.ncols(), panel_bytes() / size_of::<T>() / depth + 1, 4 * line).0, starts(depth, line));
        let panels = Job { out, a, b, alpha, accumulate }.by_columns(width);
        for (mut job, left) in panels.zip((skipped..).step_by(width)) {
            match job.b.ncols() < line {
                true => job.run()?,
                false => by_packed(job, &strips[packed_len::<T>(depth, left)..], &starts),
            }
        }
        Ok(())
    }
}
