//! The parts of a subscript, and what ints and slices among them leave of a layout.

use super::layout::Layout;
use super::layout::check_ndim;
use super::view::View;
use crate::error::{Result, wrapped_position};
use smallvec::SmallVec;

pub enum Key {
    Index(i64),
    /// Open ends are `0` and `i64::MAX`; the step is positive.
    Slice {
        start: i64,
        stop: i64,
        step: usize,
    },
    NewAxis,
    Ellipsis,
    Positions(View),
    Mask(View),
}

impl Key {
    #[inline]
    pub fn dims_used(&self) -> usize {
        match self {
            Self::NewAxis | Self::Ellipsis => 0,
            Self::Mask(mask) => mask.ndim().max(1),
            _ => 1,
        }
    }

    #[inline]
    pub fn picks(&self) -> bool {
        matches!(self, Self::Positions(_) | Self::Mask(_))
    }
}

/// The first position and the count that a slice takes from `size`.
#[inline]
pub fn clipped(start: i64, stop: i64, step: usize, size: usize) -> (usize, usize) {
    let clip = |bound: i64| if bound < 0 { (bound + size as i64).max(0) as usize } else { size.min(bound as usize) };
    let span = clip(stop).saturating_sub(clip(start));
    (clip(start), if step == 1 { span } else { span.div_ceil(step) })
}

impl Layout {
    /// What the plain keys leave, and whether that is one element for lack of dimensions. `picking` is told the dimension
    /// at which each other key starts.
    #[inline(always)]
    pub fn cut(&self, keys: &[Key], mut picking: impl FnMut(usize)) -> Result<(Self, bool)> {
        let (sizes, strides) = if self.ndim() == 0 { (&[0][..], &[1][..]) } else { (self.sizes(), self.strides()) };
        let (mut used, mut ellipses) = (0, 0);
        for key in keys {
            (used, ellipses) = (used + key.dims_used(), ellipses + usize::from(matches!(key, Key::Ellipsis)));
        }
        ensure!(used <= sizes.len(), Index, "{used} subscripts are too many for a tensor of size {}", self.shape());
        ensure!(ellipses < 2, Index, "only one ... is allowed");
        let (mut kept, mut offset, mut dim) = (SmallVec::<[_; 6]>::new(), self.offset, 0);
        for key in keys.iter().chain((ellipses == 0).then_some(&Key::Ellipsis)) {
            let whole = match *key {
                Key::Index(index) => {
                    offset += wrapped_position("index", index, sizes[dim])? * strides[dim];
                    dim += 1;
                    continue;
                }
                Key::Slice { start, stop, step } => {
                    let (first, len) = clipped(start, stop, step, sizes[dim]);
                    offset += if len > 0 { first * strides[dim] } else { 0 };
                    kept.push((len, strides[dim] * if len > 1 { step } else { 1 }));
                    dim += 1;
                    continue;
                }
                Key::NewAxis => {
                    kept.push((1, 1));
                    continue;
                }
                Key::Ellipsis => sizes.len() - used,
                Key::Positions(_) | Key::Mask(_) => {
                    picking(kept.len());
                    key.dims_used()
                }
            };
            for _ in 0..whole {
                kept.push((sizes[dim], strides[dim]));
                dim += 1;
            }
        }
        check_ndim(kept.len())?;
        let is_element = kept.is_empty();
        let dims = if is_element { &[(1, 1)] } else { &kept[..] };
        let is_empty = dims.iter().any(|&(size, _)| size == 0);
        Ok((if is_empty { Self::default() } else { Self::of(dims.iter().copied(), offset) }, is_element))
    }
}
