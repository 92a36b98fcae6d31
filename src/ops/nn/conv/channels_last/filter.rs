//! The weights, packed and transformed a chunk of channels at a time.

use super::blocks::{chunks, padded};
use super::geometry::Scheme;
use super::winograd::{registers, registers_mut, with_transforms};
use crate::error::Result;
use crate::gemm::indirect::{lanes, panel_width};
use crate::memory::Array;
use crate::parallel;
use crate::strided::copy_matrix;
use faer::{MatMut, MatRef};
use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
enum Arrangement {
    /// `filters x channels x kernel`.
    Plain,
    /// `channels x filters x kernel`.
    Transposed,
    /// For each panel, `channels x kernel x filters`, with zeros up to a whole register.
    Packed,
}

#[derive(Clone, Copy)]
pub struct Filter<'a> {
    data: &'a [f32],
    arrangement: Arrangement,
    filters: usize,
    channels: usize,
    kernel_len: usize,
}

impl<'a> Filter<'a> {
    /// A layer's weight, whose `sizes` have the channels first if it is transposed.
    pub fn new(data: &'a [f32], sizes: &[usize], is_transposed: bool) -> Self {
        let (arrangement, filters, channels) = match is_transposed {
            true => (Arrangement::Transposed, sizes[1], sizes[0]),
            false => (Arrangement::Plain, sizes[0], sizes[1]),
        };
        Self { data, arrangement, filters, channels, kernel_len: sizes[2..].iter().product() }
    }

    /// The same for what [`Self::pack`] gave.
    pub fn packed(data: &'a [f32], sizes: &[usize], is_transposed: bool) -> Self {
        Self { arrangement: Arrangement::Packed, ..Self::new(data, sizes, is_transposed) }
    }

    pub fn pack(&self) -> Result<Array<f32>> {
        self.by_chunks(self.kernel_len, self.channels, |filters, channels, out| {
            self.pack_chunk(filters, channels, out);
            Ok(())
        })
    }

    /// Each chunk of each panel, as [`Self::transform`] makes it.
    pub(super) fn transform_all(&self, scheme: &Scheme, chunk: usize) -> Result<Array<f32>> {
        self.by_chunks(scheme.weights(), chunk, |filters, channels, out| {
            let mut scratch = Array::unfilled(self.scratch_len(channels.len()))?;
            self.transform(scheme, self.chunk(filters, channels.clone(), &mut scratch), channels.len(), out);
            Ok(())
        })
    }

    /// An array with so many `weights` for each channel and filter, which `fill` makes a chunk at a time.
    fn by_chunks(
        &self,
        weights: usize,
        chunk: usize,
        fill: impl Fn(&Range<usize>, Range<usize>, &mut [f32]) -> Result<()> + Sync,
    ) -> Result<Array<f32>> {
        let mut all = Array::unfilled(padded(self.filters).saturating_mul(self.channels * weights))?;
        let (work, mut rest, mut tasks) = (all.len(), &mut all[..], Vec::new());
        for filters in chunks(0..self.filters, panel_width()) {
            for channels in chunks(0..self.channels, chunk) {
                let out =
                    rest.split_off_mut(..padded(filters.len()) * channels.len() * weights).expect("within the total");
                tasks.push((filters.clone(), channels, out));
            }
        }
        parallel::each(tasks.into_iter(), work, |(filters, channels, out)| fill(&filters, channels, out))?;
        Ok(all)
    }

    /// Where a chunk starts among the panels, if they have so many `weights` for each channel and filter.
    pub(super) fn start(&self, filters: &Range<usize>, channel: usize, weights: usize) -> usize {
        (filters.start * self.channels + channel * padded(filters.len())) * weights
    }

    /// Whether its packed chunks are already what `scheme` takes.
    pub(super) fn is_transformed(&self, scheme: &Scheme) -> bool {
        self.arrangement == Arrangement::Packed && self.kernel_len == 1 && scheme.weights() == 1
    }

    pub(super) fn scratch_len(&self, channels: usize) -> usize {
        if self.arrangement == Arrangement::Packed { 0 } else { channels * self.kernel_len * panel_width() }
    }

    /// `channels x kernel x filters`, and then the chunks that follow if they are packed already.
    pub(super) fn chunk<'b>(&self, filters: &Range<usize>, channels: Range<usize>, scratch: &'b mut [f32]) -> &'b [f32]
    where
        'a: 'b,
    {
        if self.arrangement == Arrangement::Packed {
            return &self.data[self.start(filters, channels.start, self.kernel_len)..];
        }
        let out = &mut scratch[..channels.len() * self.kernel_len * padded(filters.len())];
        self.pack_chunk(filters, channels, out);
        out
    }

    fn pack_chunk(&self, filters: &Range<usize>, channels: Range<usize>, out: &mut [f32]) {
        let (kernel_len, len, width) = (self.kernel_len, filters.len(), padded(filters.len()));
        if len < width {
            out.fill(0.0);
        }
        let transpose = |out: &mut [f32], first: usize, between_filters: usize| {
            let rows = out.len() / width;
            let from = MatRef::from_column_major_slice_with_stride(
                &self.data[first * kernel_len..],
                rows,
                len,
                between_filters,
            );
            copy_matrix(MatMut::from_row_major_slice_mut(out, rows, width).subcols_mut(0, len), from);
        };
        match self.arrangement {
            Arrangement::Plain => {
                transpose(out, filters.start * self.channels + channels.start, self.channels * kernel_len)
            }
            Arrangement::Transposed => {
                for (channel, out) in channels.zip(out.chunks_mut(kernel_len * width)) {
                    transpose(out, channel * self.filters + filters.start, kernel_len);
                }
            }
            Arrangement::Packed => {
                out.copy_from_slice(&self.data[self.start(filters, channels.start, kernel_len)..][..out.len()])
            }
        }
    }

    /// Turns a packed chunk into a panel for each phase and point, with a row for each part and channel.
    pub(super) fn transform(&self, scheme: &Scheme, packed: &[f32], channels: usize, out: &mut [f32]) {
        let (tile, kernel_len, mut rest) = (scheme.tile, self.kernel_len, out);
        let part_len = rest.len() / scheme.weights().max(1);
        let count = part_len / channels / lanes();
        for parts in &scheme.phases {
            let out = rest.split_off_mut(..tile.points() * parts.len() * part_len).expect("a panel for each phase");
            let matrix = parts.len() * channels * count;
            for (nth, part) in parts.iter().enumerate() {
                let out = &mut out[nth * part_len..];
                with_transforms!(tile, T, |simd| {
                    let (packed, out, zero) =
                        (registers(simd, packed), registers_mut(simd, out), bytemuck::Zeroable::zeroed());
                    let indices = &part.entries[..T::KERNEL * T::KERNEL];
                    for channel in 0..channels {
                        for register in 0..count {
                            let (from, out) = (
                                &packed[channel * kernel_len * count + register..],
                                &mut out[channel * count + register..],
                            );
                            T::kernel(
                                simd,
                                #[inline(always)]
                                |y, x| indices[y * T::KERNEL + x].map_or(zero, |entry| from[entry * count]),
                                #[inline(always)]
                                |y, x, value| out[(y * T::SIDE + x) * matrix] = value,
                            );
                        }
                    }
                });
            }
        }
    }
}
