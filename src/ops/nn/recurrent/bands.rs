//! Samples do not depend on each other, so each thread takes a band of the batch through all steps, and waits for none.

use super::layer::Layer;
use crate::cpu::tuning::FEWEST_RECURRENT_ROWS;
use crate::error::Result;
use crate::gemm::{self, Prepacked};
use crate::kernels::Real;
use crate::parallel;
use crate::tensor::View;
use faer::{MatMut, MatRef};
use std::ops::Range;

/// A weight that every step multiplies by.
pub(super) struct Factor<'a, T> {
    matrix: MatRef<'a, T>,
    /// `None` for a single band, whose products go across the pool instead.
    packed: Option<Prepacked<'a, T>>,
}

impl<T: Real> Factor<'_, T> {
    /// `out = a x self`, or `out += ...`.
    pub(super) fn multiply(&self, out: MatMut<'_, T>, accumulate: bool, a: MatRef<'_, T>) -> Result<()> {
        match &self.packed {
            Some(packed) => packed.multiply(out, accumulate, a),
            None => gemm::parallel(out, accumulate, a, self.matrix, T::ONE),
        }
    }
}

pub(super) fn rows<T>(elements: &[T], width: usize) -> MatRef<'_, T> {
    MatRef::from_row_major_slice(elements, elements.len() / width, width)
}

pub(super) fn rows_mut<T>(elements: &mut [T], width: usize) -> MatMut<'_, T> {
    MatMut::from_row_major_slice_mut(elements, elements.len() / width, width)
}

impl Layer {
    fn repays_packing(&self) -> bool {
        self.steps > 1 && self.batch >= 2 * FEWEST_RECURRENT_ROWS
    }

    /// The first and the second weight, or their transposes.
    pub(super) fn factors<T: Real>(&self, transposed: bool) -> Result<(Factor<'_, T>, Option<Factor<'_, T>>)> {
        fn factor<T: Real>(weight: &View, transposed: bool, packs: bool) -> Result<Factor<'_, T>> {
            let matrix = gemm::matrix::<T>(weight, 0);
            let matrix = if transposed { matrix.transpose() } else { matrix };
            Ok(Factor { matrix, packed: packs.then(|| Prepacked::new(matrix)).transpose()? })
        }
        let packs = self.repays_packing();
        let second = self.second.as_ref().map(|second| factor(second, transposed, packs)).transpose()?;
        Ok((factor(&self.first, transposed, packs)?, second))
    }

    /// Runs `band(samples, parts)` for each band. Each of `sequences` comes with its width, and its part is the band's
    /// rows of each of its steps.
    pub(super) fn by_bands<T: Real, const N: usize>(
        &self,
        sequences: [(&mut [T], usize); N],
        band: impl Fn(Range<usize>, [Vec<&mut [T]>; N]) -> Result<()> + Sync,
    ) -> Result<()> {
        let most = if self.repays_packing() { self.batch / FEWEST_RECURRENT_ROWS } else { 1 };
        let height = self.batch.div_ceil(most.min(parallel::cores_in_use()));
        let samples = (0..self.batch).step_by(height).map(|first| first..self.batch.min(first + height));
        let mut bands: Vec<(_, [Vec<_>; N])> = samples.map(|samples| (samples, [const { Vec::new() }; N])).collect();
        for (nth, (elements, width)) in sequences.into_iter().enumerate() {
            for step in elements.chunks_mut(self.batch * width) {
                bands.iter_mut().zip(step.chunks_mut(height * width)).for_each(|(band, rows)| band.1[nth].push(rows));
            }
        }
        let work = gemm::work::<T>(self.steps * self.batch, self.outputs, self.width());
        parallel::each(bands.into_iter(), work, |(samples, parts)| band(samples, parts))
    }
}
