//! A band of a convolution's input, laid out so that each entry of the kernel reads one contiguous run.
//!
//! The band is padded with zeros and split by the phase of the stride. Output positions are numbered along rows of the
//! same `pitch`, which leaves a few unused positions at the end of each row. A gapless band has none: it
//! holds a shifted copy of the input for each column of the kernel.

use crate::cpu::l2_bytes;
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::lanes::update_short;
use crate::kernels::vectors::most_lanes;
use crate::ops::nn::{Axis, Window, in_three};
use crate::tensor::element_count;
use std::ops::Range;

const MOST_POSITIONS: usize = 4096;
/// With so many weights on each input plane, unused positions cost more than the copies of a gapless band.
const MANY_WEIGHTS: usize = 512;

/// A band should stay in the cache while the filters and their sums pass through it.
fn band_bytes() -> usize {
    l2_bytes() / 16 * 5
}

/// The size of a gapless band of so many output rows.
fn gapless_bytes<T>(window: &Window, channels: usize, [rows, width]: [usize; 2]) -> usize {
    let [deep, down, across] = window.axes;
    let height = (rows * down.stride).saturating_add((down.kernel - 1) * down.dilation);
    [channels, deep.kernel, across.kernel, height, width].into_iter().fold(size_of::<T>(), usize::saturating_mul)
}

pub struct Bands {
    axes: [Axis; 3],
    input: [usize; 3],
    pub output: [usize; 3],
    channels: usize,
    /// The offsets, down and across, from which the input is copied.
    phases: [Vec<usize>; 2],
    /// Rows that a band needs beyond its output rows.
    halo: usize,
    pub pitch: usize,
    /// Output rows in a full band.
    pub height: usize,
    plane_len: usize,
    /// Where each entry's run starts, in the order of the weights.
    pub starts: Vec<usize>,
    pub staged_len: usize,
}

/// Some rows of one depth slice of the output.
pub struct Band {
    pub depth: usize,
    pub rows: Range<usize>,
}

impl Bands {
    pub fn new<T: Number>(
        window: &Window,
        input: &[usize],
        output: &[usize],
        channels: usize,
        filters: usize,
    ) -> Result<Self> {
        let ([_, down, across], [_, height, width]) = (window.axes, in_three(output));
        let is_gapless = 4 * across.overhang() >= width
            && filters.saturating_mul(down.kernel * across.kernel) >= MANY_WEIGHTS
            && gapless_bytes::<T>(window, channels, [height, width]) <= band_bytes();
        let (deep, output) = (window.axes[0], in_three(output));
        // With a stride beyond its reach, each entry has a phase of its own.
        let split = if is_gapless { Axis { stride: usize::MAX, ..across } } else { across };
        let offsets = |axis: Axis| {
            (0..axis.kernel)
                .map(move |entry| (entry * axis.dilation % axis.stride, entry * axis.dilation / axis.stride))
        };
        // The phases repeat as soon as one is 0 again.
        let phases = [down, split].map(|axis| {
            [0].into_iter()
                .chain(offsets(axis).skip(1).map(|(phase, _)| phase).take_while(|&phase| phase > 0))
                .collect::<Vec<_>>()
        });
        let (halo, overhang) = (down.overhang(), split.overhang());
        let (pitch, planes) =
            (output[2] + overhang, element_count(&[channels, deep.kernel, phases[0].len(), phases[1].len()])?);
        let fitting = (band_bytes() / size_of::<T>() / element_count(&[planes, pitch])?).saturating_sub(halo);
        let most = fitting.min(MOST_POSITIONS / pitch).max(256 / pitch).max(halo.min(4)).clamp(1, output[1]);
        let height = output[1].div_ceil(output[1].div_ceil(most));
        let plane_len = element_count(&[height + halo, pitch])?.next_multiple_of(most_lanes::<T>());
        let staged_len = element_count(&[planes, plane_len])? + overhang + most_lanes::<T>();
        let entries = element_count(&[channels, deep.kernel, down.kernel, across.kernel])?;
        let mut starts = Vec::new();
        ensure!(starts.try_reserve_exact(entries).is_ok(), Memory, "cannot allocate a kernel of {entries} entries");
        for slice in 0..channels * deep.kernel {
            for (row_entry, (_, row)) in offsets(down).enumerate() {
                let first_plane = (slice * phases[0].len() + row_entry % phases[0].len()) * phases[1].len();
                let start =
                    |(entry, (_, column))| (first_plane + entry % phases[1].len()) * plane_len + row * pitch + column;
                starts.extend(offsets(split).enumerate().map(start));
            }
        }
        Ok(Self {
            axes: window.axes,
            input: in_three(input),
            output,
            channels,
            phases,
            halo,
            pitch,
            height,
            plane_len,
            starts,
            staged_len,
        })
    }

    pub fn count(&self) -> usize {
        self.output[0] * self.output[1].div_ceil(self.height)
    }

    pub fn get(&self, nth: usize) -> Band {
        let per_slice = self.output[1].div_ceil(self.height);
        let top = nth % per_slice * self.height;
        Band { depth: nth / per_slice, rows: top..self.output[1].min(top + self.height) }
    }

    /// How many numbered positions a band spans.
    pub fn positions(&self, band: &Band) -> usize {
        (band.rows.len() - 1) * self.pitch + self.output[2]
    }

    /// Where each of a band's rows starts among the numbered positions, and in an output plane.
    pub fn output_rows(&self, band: &Band) -> impl Iterator<Item = (usize, usize)> {
        let first = band.depth * self.output[1] + band.rows.start;
        (0..band.rows.len()).map(move |row| (row * self.pitch, (first + row) * self.output[2]))
    }

    /// Calls `visit(staged range, index in the image)` for each run of real input; its elements are a stride apart.
    #[inline(always)]
    fn runs(&self, band: &Band, mut visit: impl FnMut(Range<usize>, usize)) {
        let ([deep, down, across], [depth, height, width]) = (self.axes, self.input);
        let planes_each = self.phases[0].len() * self.phases[1].len();
        for entry in 0..deep.kernel {
            let Some(slice) =
                (band.depth * deep.stride + entry * deep.dilation).checked_sub(deep.pad).filter(|&slice| slice < depth)
            else {
                continue;
            };
            for phase in 0..planes_each {
                let shift = band.rows.start * down.stride + self.phases[0][phase / self.phases[1].len()];
                let (rows, top) = down.inside(shift, height, band.rows.len() + self.halo);
                let (columns, left) = across.inside(self.phases[1][phase % self.phases[1].len()], width, self.pitch);
                for channel in 0..if columns.is_empty() { 0 } else { self.channels } {
                    let plane = ((channel * deep.kernel + entry) * planes_each + phase) * self.plane_len;
                    let mut to = plane + rows.start * self.pitch + columns.start;
                    let mut from = ((channel * depth + slice) * height + top) * width + left;
                    for _ in rows.clone() {
                        visit(to..to + columns.len(), from);
                        (to, from) = (to + self.pitch, from + down.stride * width);
                    }
                }
            }
        }
    }

    pub fn stage<T: Number>(&self, band: &Band, image: &[T], staged: &mut [T]) {
        staged.fill(T::ZERO);
        let stride = self.axes[2].stride;
        vectorised!(self.runs(
            band,
            #[inline(always)]
            |to, from| crate::strided::take_strided(&mut staged[to], &image[from..], stride)
        ));
    }

    /// The transpose of [`Self::stage`]: adds the band back into the image.
    pub fn unstage<T: Number>(&self, band: &Band, staged: &[T], image: &mut [T]) {
        let stride = self.axes[2].stride;
        self.runs(
            band,
            #[inline(always)]
            |from, to| match (&mut image[to..], &staged[from]) {
                (totals, parts) if stride == 1 => update_short(&mut totals[..parts.len()], parts, T::plus),
                (totals, parts) => {
                    (0..parts.len()).for_each(|nth| totals[nth * stride] = totals[nth * stride].plus(parts[nth]))
                }
            },
        );
    }
}
