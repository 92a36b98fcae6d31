//! The output, shared out among tasks that each write a block of some panels.
#![allow(unsafe_code)]

use super::blocks::{Block, Blocks, share_of_panels};
use super::epilogue::Epilogue;
use super::geometry::Geometry;
use super::image::Patch;
use crate::error::Result;
use crate::parallel;
use crate::strided::copy_matrix;
use faer::{MatMut, MatRef};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// How a dense batch of images lies in memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Torch7's: each channel is a plane.
    Planar,
    ChannelsLast,
}

impl Order {
    /// For `batch x channels x height x width`.
    pub fn strides(self, [_, channels, height, width]: [usize; 4]) -> [usize; 4] {
        match self {
            Self::Planar => [channels * height * width, height * width, width, 1],
            Self::ChannelsLast => [channels * height * width, 1, width * channels, channels],
        }
    }
}

/// The elements of the output that one task, and no other, may write.
pub struct Share<'a> {
    start: *mut f32,
    order: Order,
    sizes: [usize; 4],
    /// Images, rows and columns.
    pixels: [Range<usize>; 3],
    filters: Range<usize>,
    _borrow: PhantomData<&'a mut [f32]>,
}

/// Runs `task` on each block, for each of so many `splits` of the panels.
pub fn each_share(
    (out, order): (&mut [f32], Order),
    geometry: &Geometry,
    (blocks, splits): (Blocks, usize),
    work: usize,
    task: impl Fn(&Block, Range<usize>, &mut Share<'_>) -> Result<()> + Sync,
) -> Result<()> {
    let sizes = geometry.output_sizes();
    assert_eq!(out.len(), sizes.iter().product::<usize>());
    let (start, count) = (AtomicPtr::new(out.as_mut_ptr()), blocks.count());
    let order = if sizes[2] * sizes[3] == 1 { Order::ChannelsLast } else { order };
    parallel::each(0..count * splits, work, |nth| {
        let (block, filters) = (blocks.get(nth % count), share_of_panels(geometry.filters, splits, nth / count));
        let steps = [(1, sizes[0]), (geometry.extents[0].phases(), sizes[2]), (geometry.extents[1].phases(), sizes[3])];
        let pixels =
            [0, 1, 2].map(|dim| block.0[dim].start * steps[dim].0..steps[dim].1.min(block.0[dim].end * steps[dim].0));
        let start = start.load(Relaxed);
        task(&block, filters.clone(), &mut Share { start, order, sizes, pixels, filters, _borrow: PhantomData })
    })
}

impl Share<'_> {
    pub fn scratch_len(&self, filters: usize) -> usize {
        if self.order == Order::Planar { self.pixels[1].len() * self.pixels[2].len() * filters } else { 0 }
    }

    fn is_whole_rows(&self) -> bool {
        self.pixels[2].len() == self.sizes[3]
    }

    /// `pixels x filters`, for one row or several whole ones.
    #[inline(always)]
    fn matrix(&mut self, image: usize, rows: Range<usize>, filters: &Range<usize>) -> MatMut<'_, f32> {
        let within = |part: &Range<usize>, whole: &Range<usize>| whole.start <= part.start && part.end <= whole.end;
        assert!(self.pixels[0].contains(&image) && within(&rows, &self.pixels[1]) && within(filters, &self.filters));
        assert!(rows.len() == 1 || self.is_whole_rows());
        let (strides, place) =
            (self.order.strides(self.sizes), [image, filters.start, rows.start, self.pixels[2].start]);
        let first = self.start.wrapping_add((0..4).map(|dim| place[dim] * strides[dim]).sum());
        let (pixels, between_pixels) = (rows.len() * self.pixels[2].len(), strides[3] as isize);
        // SAFETY: the matrix is inside this share. Blocks and splits are partitions, so shares are inside the output and apart.
        unsafe { MatMut::from_raw_parts_mut(first, pixels, filters.len(), between_pixels, strides[1] as isize) }
    }

    /// Finishes the sums of one panel for all of the share's pixels, and stores them.
    pub fn store(&mut self, sums: Patch<'_>, filters: &Range<usize>, epilogue: &Epilogue<'_>, scratch: &mut [f32]) {
        let ([images, rows, columns], len) = (self.pixels.clone(), filters.len());
        for (nth, image) in images.enumerate() {
            with_simd!(|simd| for (down, row) in rows.clone().enumerate() {
                let out = match self.order {
                    Order::ChannelsLast => self.matrix(image, row..row + 1, filters),
                    Order::Planar => MatMut::from_row_major_slice_mut(
                        &mut scratch[down * columns.len() * len..][..columns.len() * len],
                        columns.len(),
                        len,
                    ),
                };
                let from = &sums.data[nth * sums.strides[0] + down * sums.strides[1]..];
                epilogue.finish(simd, out, from, sums.strides[2], [image, filters.start, row, columns.start]);
            });
            if self.order == Order::Planar {
                let height = if self.is_whole_rows() { rows.len() } else { 1 };
                for (top, from) in rows.clone().step_by(height).zip(scratch.chunks(height * columns.len() * len)) {
                    let from = MatRef::from_row_major_slice(from, height * columns.len(), len);
                    copy_matrix(self.matrix(image, top..top + height, filters).transpose_mut(), from.transpose());
                }
            }
        }
    }
}
