//! Sizes, strides and an offset, all in elements. Every way to make a layout keeps these invariants:
//!
//! - there are at most [`MAX_DIMS`] dimensions, and none only for the empty tensor;
//! - every size is at least 1;
//! - the element count, every stride and the [extent](Layout::extent) are at most [`MAX_ELEMENTS`], so sums of them
//!   and their sizes in bytes cannot overflow.

use crate::error::{Result, wrapped_position};
use crate::memory::Counted;
use smallvec::SmallVec;
use std::fmt;
use std::ops::Deref;
use std::sync::LazyLock;

pub const MAX_DIMS: usize = 64;
pub(super) const MAX_ELEMENTS: usize = isize::MAX as usize / 8;

const INLINE_DIMS: usize = 4;

pub type Dims = SmallVec<[usize; INLINE_DIMS]>;

/// Immutable and shared, so that tensors and views move and copy as a pointer or two. That is most of a small call's cost.
#[derive(Clone)]
pub struct Layout(Counted<Fields>);

#[derive(Default, PartialEq)]
pub struct Fields {
    pub(super) sizes: Dims,
    pub(super) strides: Dims,
    pub(super) offset: usize,
    count: usize,
    extent: usize,
    has_gaps: bool,
}

impl Fields {
    #[inline(always)]
    fn blank(sizes: Dims, strides: Dims) -> Self {
        Self { sizes, strides, offset: 0, count: 0, extent: 0, has_gaps: false }
    }

    #[inline(always)]
    fn fill(&mut self, dims: impl Iterator<Item = (usize, usize)>, offset: usize) {
        let (mut count, mut extent, mut has_gaps, mut outer_stride) = (1, offset + 1, false, 1);
        for (slots, (size, stride)) in self.sizes.iter_mut().zip(&mut self.strides).zip(dims) {
            (*slots.0, *slots.1) = (size, stride);
            if size > 1 {
                has_gaps |= count > 1 && outer_stride != size * stride;
                (count, extent, outer_stride) = (count * size, extent + (size - 1) * stride, stride);
            }
        }
        (self.offset, self.count, self.extent, self.has_gaps) = (offset, count, extent, has_gaps || outer_stride != 1);
    }
}

impl Deref for Layout {
    type Target = Fields;

    #[inline]
    fn deref(&self) -> &Fields {
        &self.0
    }
}

impl Default for Layout {
    fn default() -> Self {
        static EMPTY: LazyLock<Layout> = LazyLock::new(|| Layout(Counted::new(Fields::default)));
        EMPTY.clone()
    }
}

/// Shows sizes as Torch7 does: `3x4`.
pub struct Shape<'a>(pub &'a [usize]);

impl fmt::Display for Shape<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.0.split_first() else { return f.write_str("empty") };
        write!(f, "{first}")?;
        rest.iter().try_for_each(|size| write!(f, "x{size}"))
    }
}

#[inline]
pub(super) fn check_ndim(ndim: usize) -> Result<()> {
    ensure!(ndim <= MAX_DIMS, Value, "a tensor has at most {MAX_DIMS} dimensions, not {ndim}");
    Ok(())
}

#[inline]
pub fn element_count(sizes: &[usize]) -> Result<usize> {
    check_ndim(sizes.len())?;
    let count = sizes.iter().fold(usize::from(!sizes.is_empty()), |count, &size| count.saturating_mul(size));
    ensure!(count <= MAX_ELEMENTS, Memory, "a tensor of size {} has too many elements", Shape(sizes));
    Ok(count)
}

impl Layout {
    /// From sizes and strides that are known to keep the invariants.
    #[inline(always)]
    pub(super) fn of(dims: impl Iterator<Item = (usize, usize)> + Clone, offset: usize) -> Self {
        let ndim = dims.clone().count();
        if !(1..=INLINE_DIMS).contains(&ndim) {
            return Self::of_rare(&mut { dims }, ndim, offset);
        }
        let zeros = || Dims::from_buf_and_len([0; INLINE_DIMS], ndim);
        Self(Counted::finished(
            #[inline(always)]
            || Fields::blank(zeros(), zeros()),
            #[inline(always)]
            |fields| fields.fill(dims, offset),
        ))
    }

    #[cold]
    fn of_rare(dims: &mut dyn Iterator<Item = (usize, usize)>, ndim: usize, offset: usize) -> Self {
        let blank = || Fields::blank(Dims::from_elem(0, ndim), Dims::from_elem(0, ndim));
        if ndim == 0 { Self::default() } else { Self(Counted::finished(blank, |fields| fields.fill(dims, offset))) }
    }

    /// The row-major layout of these sizes from offset 0, which is usually this one.
    #[inline]
    pub fn fresh(&self) -> Result<Self> {
        let is_fresh = self.offset == 0
            && self.dims().rev().try_fold(1, |step, (size, stride)| (stride == step).then_some(step * size)).is_some();
        if is_fresh { Ok(self.clone()) } else { Self::contiguous(&self.sizes, 0) }
    }

    /// See [`Counted::share`].
    #[inline(always)]
    pub fn share(&mut self) -> Self {
        Self(self.0.share())
    }

    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        self.0.address() == other.0.address()
    }

    /// Any size of 0 gives the empty layout.
    pub fn new(sizes: &[usize], strides: &[usize], offset: usize) -> Result<Self> {
        ensure!(sizes.len() == strides.len(), Value, "{} sizes do not go with {} strides", sizes.len(), strides.len());
        if element_count(sizes)? == 0 {
            return Ok(Self::default());
        }
        let reach =
            |last: usize, (&size, &stride): (&usize, &usize)| last.saturating_add((size - 1).saturating_mul(stride));
        let fits =
            sizes.iter().zip(strides).fold(offset, reach) < MAX_ELEMENTS && strides.iter().all(|&s| s <= MAX_ELEMENTS);
        ensure!(fits, Value, "size {} with strides {strides:?} at offset {offset} overflows", Shape(sizes));
        Ok(Self::of(sizes.iter().copied().zip(strides.iter().copied()), offset))
    }

    /// Row-major.
    #[inline(always)]
    pub fn contiguous(sizes: &[usize], offset: usize) -> Result<Self> {
        const SHORT: usize = MAX_ELEMENTS.isqrt();
        match *sizes {
            [len @ 1..=MAX_ELEMENTS] if offset == 0 => Ok(Self::vector(len)),
            [rows @ 1..SHORT, columns @ 1..SHORT] if offset == 0 => Ok(Self::matrix(rows, columns)),
            _ => Self::any_contiguous(sizes, offset),
        }
    }

    fn vector(len: usize) -> Self {
        Self::of([(len, 1)].into_iter(), 0)
    }

    fn matrix(rows: usize, columns: usize) -> Self {
        Self::of([(rows, columns), (columns, 1)].into_iter(), 0)
    }

    fn any_contiguous(sizes: &[usize], offset: usize) -> Result<Self> {
        let count = element_count(sizes)?;
        if count == 0 {
            return Ok(Self::default());
        }
        ensure!(offset <= MAX_ELEMENTS - count, Value, "offset {offset} overflows");
        Ok(Self::of((0..sizes.len()).map(|dim| (sizes[dim], sizes[dim + 1..].iter().product())), offset))
    }

    #[inline]
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    #[inline]
    pub fn strides(&self) -> &[usize] {
        &self.strides
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    #[inline]
    pub fn ndim(&self) -> usize {
        self.sizes.len()
    }

    pub fn shape(&self) -> Shape<'_> {
        Shape(&self.sizes)
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// Size and stride of each dimension.
    #[inline]
    pub fn dims(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + ExactSizeIterator + Clone {
        self.sizes.iter().copied().zip(self.strides.iter().copied())
    }

    /// Sizes above 1 and their strides, innermost first and without dimension `except`, merged where they are evenly spaced.
    #[inline(always)]
    pub fn merged_dims(&self, except: Option<usize>) -> impl Iterator<Item = (usize, usize)> {
        let counts = move |&(dim, (size, _)): &(usize, (usize, usize))| size > 1 && Some(dim) != except;
        let mut dims = self.dims().enumerate().rev().filter(counts).map(|(_, own)| own);
        let mut next = dims.next();
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let (mut size, stride) = next?;
                loop {
                    next = dims.next();
                    match next {
                        Some((outer, apart)) if apart == size * stride => size *= outer,
                        _ => return Some((size, stride)),
                    }
                }
            },
        )
    }

    /// How many elements a storage needs to hold this layout.
    #[inline]
    pub fn extent(&self) -> usize {
        self.extent
    }

    #[inline]
    pub fn dim(&self, dim: i64) -> Result<usize> {
        wrapped_position("dimension", dim, self.ndim())
    }

    #[inline]
    pub fn is_contiguous(&self) -> bool {
        !self.has_gaps
    }

    /// Dimensions from the largest stride to the smallest.
    pub fn memory_order(&self) -> Dims {
        let mut order: Dims = (0..self.ndim()).collect();
        order.sort_by_key(|&dim| std::cmp::Reverse(self.strides[dim]));
        order
    }

    /// Whether two positions may share an element. Never wrongly false.
    pub fn overlaps_itself(&self) -> bool {
        let mut reach = 0;
        self.memory_order().iter().rev().any(|&dim| {
            let interleaves = self.sizes[dim] > 1 && self.strides[dim] <= reach;
            reach += (self.sizes[dim] - 1) * self.strides[dim];
            interleaves
        })
    }

    /// How many of the storage's elements, from the offset on, are shown before the first gap.
    pub fn gapless_prefix(&self) -> usize {
        let from_innermost = self.memory_order().into_iter().rev().map(|dim| (self.sizes()[dim], self.strides()[dim]));
        let extend = |shown: usize, (size, stride): (usize, usize)| {
            if stride <= shown { shown + (size - 1) * stride } else { shown }
        };
        from_innermost.fold(self.count().min(1), extend)
    }

    /// The storage index of the element that comes `nth` in row-major order.
    #[inline]
    pub fn locate(&self, nth: usize) -> usize {
        self.dims()
            .rev()
            .fold((self.offset, nth), |(at, left), (size, stride)| (at + left % size * stride, left / size))
            .0
    }

    /// Element counts before, along and after `dim`.
    #[inline]
    pub fn around(&self, dim: usize) -> (usize, usize, usize) {
        (self.sizes[..dim].iter().product(), self.sizes[dim], self.sizes[dim + 1..].iter().product())
    }

    #[inline(always)]
    pub fn sizes_with(&self, dim: usize, size: usize) -> Dims {
        let mut sizes = Dims::new();
        self.sizes.iter().enumerate().for_each(|(nth, &own)| sizes.push(if nth == dim { size } else { own }));
        sizes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overflowing_layouts_are_refused() {
        assert!(Layout::contiguous(&[1 << 40, 1 << 40], 0).is_err());
        assert!(Layout::new(&[3], &[usize::MAX / 2], 0).is_err());
        assert!(Layout::new(&[1], &[1], usize::MAX).is_err());
    }

    #[test]
    fn a_layout_is_contiguous_exactly_when_its_elements_are_in_order() {
        for sizes in [[2, 3, 1], [1, 2, 3], [3, 1, 2], [1, 1, 1], [2, 2, 2]] {
            for strides in (0..7 * 7 * 7).map(|digits| [digits % 7, digits / 7 % 7, digits / 49]) {
                let layout = Layout::new(&sizes, &strides, 0).unwrap();
                let in_order = (0..layout.count()).all(|nth| layout.locate(nth) == nth);
                assert_eq!(layout.is_contiguous(), in_order, "{sizes:?} {strides:?}");
            }
        }
    }

    #[test]
    fn self_overlap_is_never_missed() {
        for strides in (0..8usize).flat_map(|a| (0..8).map(move |b| [a, b])) {
            let layout = Layout::new(&[3, 4], &strides, 0).unwrap();
            let cells: std::collections::HashSet<_> = (0..12).map(|nth| layout.locate(nth)).collect();
            assert!(cells.len() == 12 || layout.overlaps_itself(), "{strides:?}");
        }
        assert!(!Layout::new(&[3, 4], &[1, 3], 0).unwrap().overlaps_itself());
    }
}
