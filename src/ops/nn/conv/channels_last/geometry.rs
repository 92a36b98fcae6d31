//! Plain and transposed convolutions in one form. At each position of a grid, every phase gives one output pixel from a few
//! entries of the kernel. A plain convolution has one phase, and a transposed one as many as its strides say.

use super::winograd::Tile;
use crate::ops::nn::Axis;
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq)]
struct Entry {
    /// In the kernel.
    index: usize,
    /// In the input, from where the grid's position starts.
    offset: usize,
}

type Entries = SmallVec<[Entry; 4]>;

/// One spatial dimension.
#[derive(Clone)]
pub struct Extent {
    pub output: usize,
    pub kernel: usize,
    /// Input pixels from one position of the grid to the next.
    pub stride: usize,
    /// Where the first position starts in the input.
    pub origin: isize,
    is_dilated: bool,
    phases: SmallVec<[Entries; 2]>,
}

impl Extent {
    fn plain(Axis { kernel, stride, pad, dilation }: Axis, output: usize) -> Self {
        let entries = (0..kernel).map(|index| Entry { index, offset: index * dilation }).collect();
        Self {
            output,
            kernel,
            stride,
            origin: -(pad as isize),
            is_dilated: dilation > 1,
            phases: [entries].into_iter().collect(),
        }
    }

    fn transposed(Axis { kernel, stride, pad, dilation }: Axis, input: usize, output: usize) -> Self {
        // A single pixel has no stride. With the whole output as one, no entry reads padding.
        let stride = if input == 1 { output } else { stride } as isize;
        let reads = |phase: isize| {
            let distances =
                (0..kernel).rev().map(move |index| (index, phase + pad as isize - (index * dilation) as isize));
            distances
                .filter(move |(_, distance)| distance % stride == 0)
                .map(move |(index, distance)| (index, distance / stride))
        };
        let origin = (0..stride).flat_map(reads).map(|(_, at)| at).min().unwrap_or(0);
        let entries = |phase| reads(phase).map(|(index, at)| Entry { index, offset: (at - origin) as usize }).collect();
        Self { output, kernel, stride: 1, origin, is_dilated: dilation > 1, phases: (0..stride).map(entries).collect() }
    }

    pub fn phases(&self) -> usize {
        self.phases.len()
    }

    pub fn grid(&self) -> usize {
        self.output.div_ceil(self.phases())
    }

    /// The most entries of a phase that are a stride apart.
    fn longest_part(&self) -> usize {
        let span = |entries: &Entries| entries.last().map_or(0, |last| last.offset - entries[0].offset + 1);
        self.phases.iter().map(span).max().unwrap_or(0).div_ceil(self.stride)
    }

    /// The entries of a phase at which parts of so many entries start.
    fn starts<'a>(&self, entries: &'a Entries, len: usize) -> &'a [Entry] {
        &entries[..if len == 1 { entries.len() } else { entries.len().min(self.stride) }]
    }
}

#[derive(Clone)]
pub struct Geometry {
    pub batch: usize,
    pub channels: usize,
    pub filters: usize,
    pub extents: [Extent; 2],
}

/// A square of entries that are a stride apart: one entry for the direct method, and a tile's kernel for Winograd's.
#[derive(Clone, PartialEq)]
pub struct Part {
    pub offset: [usize; 2],
    /// Indices in the kernel. Those that it lacks count as zeros.
    pub entries: SmallVec<[Option<usize>; 1]>,
}

/// A kernel cut into the parts that a tile takes, for each phase.
#[derive(Clone, PartialEq)]
pub struct Scheme {
    pub tile: Tile,
    pub phases: Vec<Vec<Part>>,
}

impl Geometry {
    /// `input` and `output` are `batch x channels x height x width`.
    pub fn new(input: &[usize], output: &[usize], axes: &[Axis], is_transposed: bool) -> Self {
        let extents = [0, 1].map(|nth| match is_transposed {
            true => Extent::transposed(axes[nth], input[2 + nth], output[2 + nth]),
            false => Extent::plain(axes[nth], output[2 + nth]),
        });
        Self { batch: input[0], channels: input[1], filters: output[1], extents }
    }

    pub fn output_sizes(&self) -> [usize; 4] {
        [self.batch, self.filters, self.extents[0].output, self.extents[1].output]
    }

    pub fn kernel_len(&self) -> usize {
        self.extents[0].kernel * self.extents[1].kernel
    }

    pub fn phases(&self) -> usize {
        self.extents[0].phases() * self.extents[1].phases()
    }

    /// The tiles that can compute it, the direct method first.
    pub fn tiles(&self) -> impl Iterator<Item = Tile> + use<> {
        let is_dilated = self.extents.iter().any(|extent| extent.is_dilated);
        let entries = self.extents[0].longest_part().max(self.extents[1].longest_part());
        Tile::ALL.into_iter().filter(move |tile| *tile == Tile::DIRECT || !is_dilated && tile.kernel == entries)
    }

    /// The parts of all phases.
    pub fn parts(&self, tile: Tile) -> usize {
        let along = |extent: &Extent| {
            extent.phases.iter().map(|entries| extent.starts(entries, tile.kernel).len()).sum::<usize>()
        };
        along(&self.extents[0]) * along(&self.extents[1])
    }

    /// The size of the patch of input that so many tiles read.
    pub fn patch(&self, tile: Tile, tiles: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|nth| {
            let extent = &self.extents[nth];
            let starts = extent.phases.iter().flat_map(|entries| extent.starts(entries, tile.kernel));
            (tiles[nth] * tile.outputs + tile.kernel - 2) * extent.stride
                + starts.map(|entry| entry.offset).max().unwrap_or(0)
                + 1
        })
    }

    pub fn scheme(&self, tile: Tile) -> Scheme {
        let [down, across] = &self.extents;
        let index = |extent: &Extent, entries: &Entries, start: &Entry, nth: usize| {
            entries.iter().find(|entry| entry.offset == start.offset + nth * extent.stride).map(|entry| entry.index)
        };
        let phase = |rows: &Entries, columns: &Entries| {
            let part = |top: &Entry, left: &Entry| {
                let entry = |nth: usize| {
                    Some(
                        index(down, rows, top, nth / tile.kernel)? * across.kernel
                            + index(across, columns, left, nth % tile.kernel)?,
                    )
                };
                Part { offset: [top.offset, left.offset], entries: (0..tile.kernel.pow(2)).map(entry).collect() }
            };
            let lefts = across.starts(columns, tile.kernel);
            down.starts(rows, tile.kernel).iter().flat_map(|top| lefts.iter().map(|left| part(top, left))).collect()
        };
        let phases = down.phases.iter().flat_map(|rows| across.phases.iter().map(|columns| phase(rows, columns)));
        Scheme { tile, phases: phases.collect() }
    }
}

impl Scheme {
    /// The registers of transformed weights for each register of filters and each channel.
    pub fn weights(&self) -> usize {
        self.phases.iter().map(Vec::len).sum::<usize>() * self.tile.points()
    }
}
