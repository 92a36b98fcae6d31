//! NumPy's subscripts: ints and slices make a view, and lists, index tensors and masks then pick from it.

use super::mask;
use super::positions::{self, Positions};
use crate::error::{Result, wrapped_position};
use crate::memory::Array;
use crate::ops::copy::{copy, dense, fill, reshaped};
use crate::ops::pointwise::operators::common_sizes;
use crate::ops::{Dest, Term};
use crate::tensor::{Dims, Key, Layout, Shape, View};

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

/// Lists of positions, each among so many, as one among their product. Negative ones count from the end.
fn joined(lists: &[(View, usize)], shape: &[usize], x: &View) -> Result<Positions> {
    if let [(list, size)] = lists
        && let Ok(positions) = Positions::new(list.clone(), x, *size)
    {
        return Ok(positions);
    }
    let mut flat = Array::<i64>::zeroed(crate::tensor::element_count(shape)?)?;
    for (list, size) in lists {
        for (flat, &index) in flat.iter_mut().zip(dense::<i64>(&list.with(list.broadcast(shape)?))?.iter()) {
            *flat = *flat * *size as i64 + wrapped_position("index", index, *size)? as i64;
        }
    }
    Positions::new(View::of_array(flat, shape)?, x, lists.iter().map(|(_, size)| size).product())
}

impl Picked {
    /// `None` if there is nothing to pick from.
    fn new(x: &View, keys: &[Key]) -> Result<Option<Self>> {
        let mut picked_dims = Dims::new();
        let (layout, _) = x.cut(keys, |dim| picked_dims.push(dim))?;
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
        let positions = joined(&lists, &shape, x)?;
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
    if let ([Key::Positions(list)], [size, ..]) = (keys, x.sizes())
        && list.ndim() == 1
        && let Ok(positions) = Positions::new(list.clone(), x, *size)
    {
        return positions::select(Dest(None), x, 0, &positions);
    }
    let Some(picked) = Picked::new(x, keys)? else { return Ok(View::empty(x.dtype())) };
    let out = positions::select(Dest(None), &picked.source()?, picked.dim, &picked.positions)?;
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
    if let ([Key::Mask(mask)], Term::Number(value)) = (keys, value)
        && mask.sizes() == x.sizes()
    {
        return mask::fill(x, mask, *value);
    }
    if !keys.iter().any(Key::picks) {
        let target = x.with(x.cut(keys, drop)?.0);
        return match value {
            Term::Number(value) => fill(&target, *value),
            Term::Tensor(_) if target.count() == 0 => to_nothing(),
            Term::Tensor(value) if value.sizes().iter().eq(target.sizes()) => copy(&target, value),
            Term::Tensor(value) => copy(&target, &spread(value, target.sizes())?),
        };
    }
    let Some(picked) = Picked::new(x, keys)? else { return to_nothing() };
    let source = picked.source()?;
    let value = match value {
        Term::Tensor(value) => {
            let sizes = source.sizes_with(picked.dim, picked.positions.count());
            Term::Tensor(match spread(value, &picked.result)? {
                value if value.dtype() == x.dtype() && value.is_contiguous() => {
                    value.with(Layout::contiguous(&sizes, value.offset())?)
                }
                value => {
                    let values = View::unfilled(x.dtype(), &sizes)?;
                    copy(&values, &value).map(|()| values)?
                }
            })
        }
        number => number.clone(),
    };
    positions::assign(&source, picked.dim, &picked.positions, &value)?;
    copy(&picked.arranged, &source)
}
