//! The micro-kernel of channels-last convolutions: a product whose left-hand rows are runs that lie anywhere, by a packed
//! panel. With a run for each position of the window, it needs no im2col.
#![allow(unsafe_code)]

use crate::cpu::{LINE, prefetch};
use pulp::Simd;
use std::sync::LazyLock;

/// The Floats in a register, and the registers.
static REGISTERS: LazyLock<(usize, usize)> = LazyLock::new(|| {
    const fn of<S: Simd>(_: S) -> (usize, usize) {
        (S::F32_LANES, S::REGISTER_COUNT)
    }
    with_simd!(|simd| of(simd))
});

#[inline]
pub fn lanes() -> usize {
    REGISTERS.0
}

/// The most columns in a panel: six rows of sums and one of the panel then fill the registers.
#[inline]
pub fn panel_width() -> usize {
    REGISTERS.0 * REGISTERS.1 / 8
}

/// `out[targets[i] + j] = Σ source[rows[i] + runs[r] + k * step] * panel[r * depth + k, j]` over `r` and `k < depth`.
#[derive(Clone, Copy)]
pub struct Indirect<'a> {
    pub source: &'a [f32],
    pub rows: &'a [usize],
    pub runs: &'a [usize],
    pub depth: usize,
    pub step: usize,
    pub panel: &'a [f32],
    /// Whole registers, up to [`panel_width`].
    pub width: usize,
    pub targets: &'a [usize],
    /// Whether the sums are added to `out`.
    pub accumulate: bool,
}

impl Indirect<'_> {
    /// Meanwhile fetches the start of `ahead`, the weights that come next, and leaves the rest of them in it.
    pub fn run(&self, out: &mut [f32], ahead: &mut &[f32]) {
        with_simd!(|simd| self.checked(simd, out, ahead));
    }

    #[inline(always)]
    fn checked<S: Simd>(&self, simd: S, out: &mut [f32], ahead: &mut &[f32]) {
        let last = |offsets: &[usize]| offsets.iter().fold(0, |last, &offset| offset.max(last));
        let terms = self.runs.len().saturating_mul(self.depth);
        let reach = self.depth.saturating_sub(1).saturating_mul(self.step).saturating_add(last(self.runs));
        assert!(terms == 0 || reach.saturating_add(last(self.rows)) < self.source.len());
        assert!(terms.saturating_mul(self.width) <= self.panel.len() && self.width.is_multiple_of(S::F32_LANES));
        assert!(self.targets.len() == self.rows.len() && last(self.targets).saturating_add(self.width) <= out.len());
        // SAFETY: every offset has been checked, for so many registers.
        unsafe {
            match self.width / S::F32_LANES {
                1 => self.in_groups::<S, 1>(simd, out, ahead),
                2 => self.in_groups::<S, 2>(simd, out, ahead),
                3 if S::REGISTER_COUNT >= 32 => self.in_groups::<S, 3>(simd, out, ahead),
                4 if S::REGISTER_COUNT >= 32 => self.in_groups::<S, 4>(simd, out, ahead),
                _ => unreachable!("a panel is no wider than the registers allow"),
            }
        }
    }

    /// Takes the rows in groups of nearly equal height, since a short one cannot hide the latency of its additions.
    #[inline(always)]
    #[expect(unsafe_op_in_unsafe_fn, reason = "it only passes on the caller's promise")]
    unsafe fn in_groups<S: Simd, const WIDE: usize>(&self, simd: S, out: &mut [f32], ahead: &mut &[f32]) {
        let is_tall = 9 * WIDE < S::REGISTER_COUNT && WIDE <= 2;
        let (mut top, mut groups) = (0, self.rows.len().div_ceil(if is_tall { 8 } else { 6 }));
        let (mut height, fetched) = (self.rows.len().div_ceil(groups.max(1)), self.runs.len() * self.depth * LINE / 4);
        while groups > 0 {
            if (height - 1) * groups >= self.rows.len() - top {
                height -= 1;
            }
            let next = if ahead.is_empty() { (self.panel.as_ptr(), 0) } else { (ahead.as_ptr(), LINE) };
            match height {
                1 => self.group::<S, 1, WIDE>(simd, top, out, next),
                2 => self.group::<S, 2, WIDE>(simd, top, out, next),
                3 => self.group::<S, 3, WIDE>(simd, top, out, next),
                4 => self.group::<S, 4, WIDE>(simd, top, out, next),
                5 => self.group::<S, 5, WIDE>(simd, top, out, next),
                7 if is_tall => self.group::<S, 7, WIDE>(simd, top, out, next),
                8 if is_tall => self.group::<S, 8, WIDE>(simd, top, out, next),
                _ => self.group::<S, 6, WIDE>(simd, top, out, next),
            }
            (top, groups, *ahead) = (top + height, groups - 1, ahead.get(fetched..).unwrap_or_default());
        }
    }

    /// Keeps `ROWS` by `WIDE` registers for the whole sum, and fetches one line at `next` for each term.
    ///
    /// # Safety
    /// The offsets must have passed the checks of [`Self::checked`], with a width of `WIDE` registers.
    #[inline(always)]
    unsafe fn group<S: Simd, const ROWS: usize, const WIDE: usize>(
        &self,
        simd: S,
        top: usize,
        out: &mut [f32],
        (mut next, next_step): (*const f32, usize),
    ) {
        let (rows, targets) = (&self.rows[top..][..ROWS], &self.targets[top..][..ROWS]);
        let (mut panel, out) = (self.panel.as_ptr().cast::<[S::f32s; WIDE]>(), out.as_mut_ptr());
        let mut sums = [[simd.splat_f32s(0.0); WIDE]; ROWS];
        let mut sources = [self.source.as_ptr(); ROWS];
        // SAFETY: the caller vouches for every address.
        unsafe {
            for row in 0..ROWS {
                sources[row] = sources[row].wrapping_add(rows[row]);
                if self.accumulate {
                    sums[row] = out.add(targets[row]).cast::<[S::f32s; WIDE]>().read_unaligned();
                }
            }
            for &run in self.runs {
                let (mut at, end) = (run, panel.add(self.depth));
                while panel != end {
                    let weights = panel.read_unaligned();
                    prefetch(next);
                    for row in 0..ROWS {
                        let value = simd.splat_f32s(sources[row].add(at).read());
                        for column in 0..WIDE {
                            sums[row][column] = simd.mul_add_e_f32s(value, weights[column], sums[row][column]);
                        }
                    }
                    (at, panel, next) = (at + self.step, panel.add(1), next.wrapping_byte_add(next_step));
                }
            }
            for row in 0..ROWS {
                out.add(targets[row]).cast::<[S::f32s; WIDE]>().write_unaligned(sums[row]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_height_and_width_gives_the_sum() {
        let source: Vec<_> = (0..200).map(|nth| (nth % 7) as f32).collect();
        for (height, width) in
            (1..30).flat_map(|rows| (lanes()..=panel_width()).step_by(lanes()).map(move |w| (rows, w)))
        {
            let (rows, targets): (Vec<_>, Vec<_>) = (0..height).map(|row| (3 * row, row * width)).unzip();
            let (runs, panel) = ([40, 1], Vec::from_iter((0..6 * width).map(|nth| (nth % 5) as f32)));
            let mut out = vec![1.0; height * width];
            let (source, rows, targets, panel) = (&source, &rows, &targets, &panel);
            Indirect { source, rows, runs: &runs, depth: 3, step: 2, panel, width, targets, accumulate: true }
                .run(&mut out, &mut &source[..]);
            for (nth, &sum) in out.iter().enumerate() {
                let term =
                    |k: usize| source[rows[nth / width] + runs[k / 3] + k % 3 * 2] * panel[k * width + nth % width];
                assert_eq!(sum, 1.0 + (0..6).map(term).sum::<f32>());
            }
        }
    }
}
