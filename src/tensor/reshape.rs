//! New layouts over the same elements.

use super::layout::{Dims, Layout, Shape};
use super::layout::{MAX_ELEMENTS, check_ndim};
use crate::error::{Result, position};

impl Layout {
    pub fn narrow(&self, dim: usize, start: i64, len: i64) -> Result<Self> {
        let size = self.sizes[dim];
        let start = position("index", start, size)?;
        ensure!(len >= 0, Value, "a length cannot be negative, but is {len}");
        ensure!(len as usize <= size - start, Index, "length {len} runs past the end of a dimension of size {size}");
        Ok(self.slice(dim, start, len as usize, 1))
    }

    /// `len` positions of `dim`, `step` apart, which the caller has clipped to its size.
    #[inline(always)]
    pub fn slice(&self, dim: usize, start: usize, len: usize, step: usize) -> Self {
        if len == 0 {
            return Self::default();
        }
        assert!(start + (len - 1) * step < self.sizes[dim]);
        let sliced = (len, self.strides[dim] * if len > 1 { step } else { 1 });
        Self::of(
            self.dims().enumerate().map(|(nth, own)| if nth == dim { sliced } else { own }),
            self.offset + start * self.strides[dim],
        )
    }

    /// Drops `dim`, unless it is the only one.
    #[inline]
    pub fn select(&self, dim: usize, index: usize) -> Self {
        if self.ndim() == 1 {
            return self.slice(dim, index, 1, 1);
        }
        assert!(index < self.sizes[dim]);
        Self::of(
            self.dims().enumerate().filter(|&(nth, _)| nth != dim).map(|(_, own)| own),
            self.offset + index * self.strides[dim],
        )
    }

    fn reordered(&self, order: impl Iterator<Item = usize> + Clone) -> Self {
        Self::of(order.map(|dim| (self.sizes[dim], self.strides[dim])), self.offset)
    }

    pub fn transpose(&self, a: usize, b: usize) -> Self {
        if let (&[rows, columns], &[down, across], 1) = (self.sizes(), self.strides(), a + b) {
            return Self::of([(columns, across), (rows, down)].into_iter(), self.offset);
        }
        self.reordered((0..self.ndim()).map(|dim| {
            if dim == a {
                b
            } else if dim == b {
                a
            } else {
                dim
            }
        }))
    }

    /// Takes dimension `from` to place `to`, and keeps the others in order.
    pub fn moved(&self, from: usize, to: usize) -> Self {
        let others = (0..self.ndim()).filter(|&dim| dim != from);
        self.permute(&others.clone().take(to).chain([from]).chain(others.skip(to)).collect::<Dims>())
    }

    /// `order` names each dimension once.
    pub fn permute(&self, order: &[usize]) -> Self {
        self.reordered(order.iter().copied())
    }

    pub fn unfold(&self, dim: usize, size: usize, step: usize) -> Result<Self> {
        let along = self.sizes[dim];
        ensure!((1..=along).contains(&size), Value, "a window of {size} does not fit a dimension of size {along}");
        ensure!(step > 0, Value, "the step must be positive");
        let (mut sizes, mut strides) = (self.sizes_with(dim, (along - size) / step + 1), self.strides.clone());
        sizes.push(size);
        strides.push(strides[dim]);
        strides[dim] = strides[dim].saturating_mul(step);
        Self::new(&sizes, &strides, self.offset)
    }

    /// `sizes` with its -1, if any, worked out from this layout's element count.
    #[inline]
    pub fn infer_sizes(&self, sizes: &[i64]) -> Result<Dims> {
        let (mut inferred, mut known, mut free) = (Dims::new(), 1usize, None);
        for &size in sizes {
            let is_valid = size >= 0 || size == -1 && free.replace(inferred.len()).is_none();
            ensure!(is_valid, Value, "{sizes:?} is no size: only one may be -1");
            inferred.push(size as usize);
            known = known.saturating_mul(size.unsigned_abs() as usize);
        }
        check_ndim(sizes.len())?;
        if let Some(dim) = free {
            inferred[dim] = self.count().checked_div(known).unwrap_or(0);
            known *= inferred[dim];
        }
        ensure!(
            self.count() == if sizes.is_empty() { 0 } else { known },
            Value,
            "size {sizes:?} does not fit the {} elements of a tensor of size {}",
            self.count(),
            self.shape()
        );
        Ok(inferred)
    }

    #[inline]
    pub fn view(&self, sizes: &[i64]) -> Result<Self> {
        ensure!(self.is_contiguous(), Value, "view needs a contiguous tensor: call contiguous() first, or use reshape");
        Self::contiguous(&self.infer_sizes(sizes)?, self.offset)
    }

    /// Repeats dimensions of size 1, and adds leading ones, as NumPy's broadcasting does.
    pub fn broadcast(&self, sizes: &[usize]) -> Result<Self> {
        let fits = self.ndim() <= sizes.len()
            && (self.ndim() > 0 || sizes.is_empty())
            && self.sizes.iter().rev().zip(sizes.iter().rev()).all(|(&from, &to)| from == to || from == 1);
        ensure!(fits, Value, "cannot expand size {} to {}: only a size of 1 can grow", self.shape(), Shape(sizes));
        let mut strides = Dims::from_elem(0, sizes.len() - self.ndim());
        let kept = &sizes[strides.len()..];
        strides.extend(self.dims().zip(kept).map(|((from, stride), &to)| if from == to { stride } else { 0 }));
        Self::new(sizes, &strides, self.offset)
    }

    /// Torch7's `expand`, which keeps the number of dimensions.
    pub fn expand(&self, sizes: &[usize]) -> Result<Self> {
        ensure!(
            sizes.len() == self.ndim(),
            Value,
            "cannot expand size {} to {}: the number of dimensions differs",
            self.shape(),
            Shape(sizes)
        );
        let layout = self.broadcast(sizes)?;
        // Torch7 also zeroes the stride of a dimension that stays at size 1.
        Ok(Self::of(
            layout.dims().zip(&self.sizes).map(|((size, stride), &from)| (size, if from == 1 { 0 } else { stride })),
            self.offset,
        ))
    }

    /// Drops `only`, or every dimension, if its size is 1. The last dimension left always stays.
    pub fn squeeze(&self, only: Option<usize>) -> Self {
        let is_kept = |&(dim, (size, _)): &(usize, (usize, usize))| size > 1 || only.is_some_and(|only| only != dim);
        let kept = self.dims().enumerate().filter(is_kept).map(|(_, own)| own);
        if kept.clone().next().is_some() {
            Self::of(kept, self.offset)
        } else {
            Self::of(self.dims().take(1), self.offset)
        }
    }

    pub fn unsqueeze(&self, dim: usize) -> Result<Self> {
        ensure!(self.ndim() > 0, Value, "an empty tensor has no dimensions to add to");
        check_ndim(self.ndim() + 1)?;
        let stride = self.dims().nth(dim).map_or(1, |(size, stride)| size * stride);
        ensure!(stride <= MAX_ELEMENTS, Value, "a stride of {stride} overflows");
        let own = |nth: usize| (self.sizes[nth], self.strides[nth]);
        let dims =
            (0..self.ndim() + 1).map(|nth| if nth == dim { (1, stride) } else { own(nth - usize::from(nth > dim)) });
        Ok(Self::of(dims, self.offset))
    }

    /// The `k`th diagonal of a matrix, counted upwards from the main one.
    pub fn diagonal(&self, k: i64) -> Result<Self> {
        let (row, column) = if k < 0 { (k.unsigned_abs() as usize, 0) } else { (0, k as usize) };
        let len = self.sizes[0].saturating_sub(row).min(self.sizes[1].saturating_sub(column));
        if len == 0 {
            return Ok(Self::default());
        }
        let [down, across] = [self.strides[0], self.strides[1]];
        Self::new(&[len], &[if len > 1 { down + across } else { 1 }], self.offset + row * down + column * across)
    }
}
