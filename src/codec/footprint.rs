//! Which elements of its storage a view shows.

use crate::error::Result;
use crate::memory::Array;
use crate::parallel::host::check_interrupt;
use crate::strided;
use crate::tensor::{Dims, Layout, View};
use std::ops::Range;

/// The most elements that are copied at once, between two looks for Ctrl-C.
const PIECE: usize = 1 << 20;

/// The same elements as a view, in the order of memory and without the repeats of `expand` and `unfold`.
#[derive(Clone)]
pub struct Footprint(pub Layout);

impl Footprint {
    /// Also the strides that the view would have over the footprint's elements alone, one after another.
    pub fn with_closed_strides(view: &Layout) -> Result<(Self, Dims)> {
        let (mut sizes, mut strides, mut closed) = (Dims::new(), Dims::new(), Dims::from_slice(view.strides()));
        let mut pitch = 1;
        for dim in view.memory_order().into_iter().rev() {
            match (view.sizes()[dim], view.strides()[dim], sizes.first_mut().zip(strides.first())) {
                (1, ..) | (_, 0, _) => {}
                (size, stride, Some((len, &step))) if stride.is_multiple_of(step) && stride / step <= *len => {
                    closed[dim] = stride / step * pitch;
                    *len += stride / step * (size - 1);
                }
                (size, stride, inner) => {
                    pitch *= inner.map_or(1, |(len, _)| *len);
                    closed[dim] = pitch;
                    sizes.insert(0, size);
                    strides.insert(0, stride);
                }
            }
        }
        let (sizes, strides) = if sizes.is_empty() { (&[1][..], &[1][..]) } else { (&sizes[..], &strides[..]) };
        Ok((Self(Layout::new(sizes, strides, view.offset())?), closed))
    }

    pub fn of(view: &Layout) -> Result<Self> {
        Self::with_closed_strides(view).map(|(footprint, _)| footprint)
    }

    pub fn dense(range: Range<usize>) -> Result<Self> {
        Layout::contiguous(&[range.len()], range.start).map(Self)
    }

    /// From the first element to the last.
    pub fn span(&self) -> Range<usize> {
        self.0.offset()..self.0.extent()
    }

    pub fn is_dense(&self) -> bool {
        self.0.is_contiguous()
    }

    /// Whether some elements may still come twice. Only strides that were set by hand do that.
    pub fn is_tangled(&self) -> bool {
        self.0.overlaps_itself()
    }

    /// Equal for footprints of one layout, and sorts them by where they start.
    pub fn key(&self) -> (usize, &[usize], &[usize]) {
        (self.0.offset(), self.0.sizes(), self.0.strides())
    }

    /// Where the elements lie in a buffer that begins at the storage's element `start`.
    pub fn counted_from(&self, start: usize) -> Result<Layout> {
        Layout::new(self.0.sizes(), self.0.strides(), self.0.offset() - start)
    }

    /// For each element of the span, 1 if it is shown. The work follows the span, which repeats can far outnumber.
    pub fn mask(&self) -> Result<Array<u8>> {
        let mut shown = Array::<u8>::zeroed(self.span().len())?;
        shown[0] = 1;
        for (size, stride) in self.0.dims() {
            let mut done = 1;
            while done < size {
                check_interrupt()?;
                let more = done.min(size - done);
                (more * stride..shown.len()).rev().for_each(|nth| shown[nth] |= shown[nth - more * stride]);
                done += more;
            }
        }
        Ok(shown)
    }
}

/// Visits layouts of one shape in step, in row-major pieces of a bounded size.
pub fn in_pieces<const N: usize>(
    layouts: [&Layout; N],
    visit: &mut dyn FnMut([&Layout; N]) -> Result<()>,
) -> Result<()> {
    let whole = layouts[0];
    let Some(dim) = whole.sizes().iter().position(|&size| size > 1).filter(|_| whole.count() > PIECE) else {
        return visit(layouts);
    };
    let size = whole.sizes()[dim];
    let step = (PIECE / (whole.count() / size)).max(1);
    (0..size).step_by(step).try_for_each(|start| {
        check_interrupt()?;
        in_pieces(layouts.map(|layout| layout.slice(dim, start, step.min(size - start), 1)).each_ref(), visit)
    })
}

/// Copies between views of one shape.
pub fn copy(to: &View, from: &View) -> Result<()> {
    in_pieces([to, from], &mut |[target, source]| strided::copy(&to.with(target.clone()), &from.with(source.clone())))
}

/// A contiguous copy.
pub fn packed(from: &View) -> Result<View> {
    let to = View::zeroed(from.dtype(), from.sizes())?;
    copy(&to, from).map(|()| to)
}
