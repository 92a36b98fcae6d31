//! NumPy's subscripts: ints and slices make a view, and lists, index tensors and masks then pick from it.

use super::copy::{copy, dense, fill, reshaped};
use super::index::{self, Positions};
use super::operators::common_sizes;
use super::{Dest, Term, mask};
use crate::error::{Result, wrapped_position};
use crate::memory::Array;
use crate::tensor::{Dims, Layout, Shape, View};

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
    fn dims_used(&self) -> usize {
        match self {
            Self::NewAxis | Self::Ellipsis => 0,
            Self::Mask(mask) => mask.ndim().max(1),
            _ => 1,
        }
    }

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

/// What the plain keys leave.
pub struct Basic {
    pub layout: Layout,
    /// Whether every dimension got an int, so that the layout's one element stands for a number.
    pub is_element: bool,
    /// The dimension at which each picking key starts.
    picked_dims: Dims,
}

pub fn basic(whole: &Layout, keys: &[Key]) -> Result<Basic> {
    let (used, ndim) = (keys.iter().map(Key::dims_used).sum::<usize>(), whole.ndim().max(1));
    ensure!(used <= ndim, Index, "{used} subscripts are too many for a tensor of size {}", whole.shape());
    ensure!(keys.iter().filter(|key| matches!(key, Key::Ellipsis)).count() < 2, Index, "only one ... is allowed");
    let (mut sizes, mut strides, mut offset, mut picked_dims) = (Dims::new(), Dims::new(), whole.offset(), Dims::new());
    let mut dims = whole.dims().chain([(0, 1)]).take(ndim);
    for key in keys {
        let kept = match *key {
            Key::Index(index) => {
                let (size, stride) = dims.next().expect("counted");
                offset += wrapped_position("index", index, size)? * stride;
                0
            }
            Key::Slice { start, stop, step } => {
                let (size, stride) = dims.next().expect("counted");
                let (first, len) = clipped(start, stop, step, size);
                offset += first * stride;
                sizes.push(len);
                strides.push(if len > 1 { stride * step } else { stride });
                0
            }
            Key::NewAxis => {
                sizes.push(1);
                strides.push(1);
                0
            }
            Key::Ellipsis => ndim - used,
            Key::Positions(_) | Key::Mask(_) => {
                picked_dims.push(sizes.len());
                key.dims_used()
            }
        };
        dims.by_ref().take(kept).for_each(|(size, stride)| (sizes.push(size), strides.push(stride)).0);
    }
    dims.for_each(|(size, stride)| (sizes.push(size), strides.push(stride)).0);
    let is_element = sizes.is_empty();
    let layout = if is_element { Layout::new(&[1], &[1], offset) } else { Layout::new(&sizes, &strides, offset) }?;
    Ok(Basic { layout, is_element, picked_dims })
}

/// All picking keys as one list of positions along one merged dimension.
struct Picked {
    /// The view, with the picked dimensions next to each other.
    arranged: View,
    /// Its sizes with those dimensions merged at `dim`.
    merged: Dims,
    dim: usize,
    positions: Positions,
    result: Dims,
}

impl Picked {
    /// `None` if there is nothing to pick from.
    fn new(x: &View, keys: &[Key]) -> Result<Option<Self>> {
        let Basic { layout, picked_dims, .. } = basic(x, keys)?;
        if layout.ndim() == 0 {
            return Ok(None);
        }
        let (mut lists, mut covered, mut shape) = (Vec::new(), Dims::new(), Dims::from_slice(&[1]));
        for (key, &dim) in keys.iter().filter(|key| key.picks()).zip(&picked_dims) {
            let sizes = &layout.sizes()[dim..dim + key.dims_used()];
            let list = match key {
                Key::Mask(mask) if mask.sizes() == sizes => mask::positions(mask)?,
                Key::Mask(mask) => fail!(Index, "a mask of size {} does not match size {}", mask.shape(), Shape(sizes)),
                Key::Positions(list) => list.clone(),
                _ => unreachable!("filtered"),
            };
            if list.count() == 0 {
                return Ok(None);
            }
            shape = common_sizes(&shape, list.sizes()).map_err(|error| error!(Index, "{error}"))?;
            covered.extend(dim..dim + sizes.len());
            lists.push((list, sizes.iter().product::<usize>()));
        }
        let mut flat = Array::<i64>::zeroed(crate::tensor::element_count(&shape)?)?;
        for (list, size) in &lists {
            for (flat, &index) in flat.iter_mut().zip(dense::<i64>(&list.with(list.broadcast(&shape)?))?.iter()) {
                *flat = *flat * *size as i64 + wrapped_position("index", index, *size)? as i64;
            }
        }
        // NumPy puts the picked dimensions first when anything but an int separates the picking keys and the ints.
        let is_advanced = |key: &Key| key.picks() || matches!(key, Key::Index(_));
        let together =
            keys.chunk_by(|a, b| is_advanced(a) == is_advanced(b)).filter(|run| is_advanced(&run[0])).count() == 1;
        let dim = if together { covered[0] } else { 0 };
        let mut order: Dims = (0..layout.ndim()).filter(|nth| !covered.contains(nth)).collect();
        let mut merged: Dims = order.iter().map(|&nth| layout.sizes()[nth]).collect();
        let mut result = merged.clone();
        result.insert_from_slice(dim, &shape);
        merged.insert(dim, lists.iter().map(|(_, size)| size).product());
        order.insert_from_slice(dim, &covered);
        let positions = Positions::new(View::of_array(flat, &shape)?, x, merged[dim])?;
        Ok(Some(Self { arranged: x.with(layout.permute(&order)), merged, dim, positions, result }))
    }

    /// A copy if the picked dimensions cannot be merged where they lie.
    fn source(&self) -> Result<View> {
        match &self.arranged {
            x if x.ndim() == self.merged.len() => Ok(x.clone()),
            x if x.is_contiguous() => Ok(x.with(Layout::contiguous(&self.merged, x.offset())?)),
            x => reshaped(Dest(None), x, &self.merged),
        }
    }
}

pub fn pick(x: &View, keys: &[Key]) -> Result<View> {
    if let [Key::Mask(mask)] = keys
        && mask.sizes() == x.sizes()
    {
        return mask::select(x, mask);
    }
    let Some(picked) = Picked::new(x, keys)? else { return Ok(View::empty(x.dtype())) };
    let out = index::select(Dest(None), &picked.source()?, picked.dim, &picked.positions)?;
    Ok(out.with(Layout::contiguous(&picked.result, 0)?))
}

/// As in NumPy, a value may have extra leading dimensions of size 1.
fn spread(value: &View, sizes: &[usize]) -> Result<View> {
    let mut layout: Layout = (**value).clone();
    while layout.ndim() > sizes.len().max(1) && layout.sizes()[0] == 1 {
        layout = layout.select(0, 0);
    }
    let refused = |_| error!(Value, "a value of size {} cannot be assigned to size {}", value.shape(), Shape(sizes));
    Ok(value.with(layout.broadcast(sizes).map_err(refused)?))
}

pub fn assign(x: &View, keys: &[Key], value: &Term) -> Result<()> {
    let to_nothing =
        || value.view().filter(|value| value.count() > 1).map_or(Ok(()), |value| spread(value, &[]).map(drop));
    match (keys, value) {
        ([Key::Mask(mask)], Term::Number(value)) if mask.sizes() == x.sizes() => return mask::fill(x, mask, *value),
        _ if keys.iter().any(Key::picks) => {}
        (_, Term::Number(value)) => return fill(&x.with(basic(x, keys)?.layout), *value),
        (_, Term::Tensor(value)) => {
            let target = x.with(basic(x, keys)?.layout);
            return if target.count() == 0 { to_nothing() } else { copy(&target, &spread(value, target.sizes())?) };
        }
    }
    let Some(picked) = Picked::new(x, keys)? else { return to_nothing() };
    let source = picked.source()?;
    let value = match value {
        Term::Tensor(value) => {
            let sizes = source.sizes_with(picked.dim, picked.positions.count());
            let values = View::unfilled(x.dtype(), &sizes)?;
            copy(&values, &spread(value, &picked.result)?).map(|()| Term::Tensor(values))?
        }
        number => number.clone(),
    };
    index::assign(&source, picked.dim, &picked.positions, &value)?;
    copy(&picked.arranged, &source)
}
