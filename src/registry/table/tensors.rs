//! Building, describing, converting and viewing tensors.

use crate::context::default_type;
use crate::element::{DType, Scalar};
use crate::error::{Result, position, wrapped_position};
use crate::memory::Storage;
use crate::ops::copy;
use crate::registry::call::{Call, unsigned};
use crate::registry::entry::Style::{Constructor, Method, Shared};
use crate::registry::entry::{Entry, entry};
use crate::tensor::{Dims, Layout, Tensor};
use crate::value::Value;

/// A negative stride means the contiguous one.
fn strided(c: &Call<'_>, given: &[i64], strides: &[i64], offset: usize) -> Result<Layout> {
    let sizes = &*c.shape_of(given)?;
    if strides.is_empty() {
        return Layout::contiguous(sizes, offset);
    }
    ensure!(strides.len() == given.len(), Value, "{} sizes do not go with {} strides", given.len(), strides.len());
    let (mut steps, mut next) = (Dims::from_slice(sizes), 1);
    for dim in (0..sizes.len()).rev() {
        steps[dim] = usize::try_from(strides[dim]).unwrap_or(next);
        next = steps[dim].saturating_mul(sizes[dim]);
    }
    Layout::new(sizes, &steps, offset)
}

/// A view of argument 1 from the offset in argument 2, by default of all that follows. The storage grows to fit.
fn on_storage(c: &Call<'_>, sizes: Option<&[i64]>, strides: &[i64]) -> Result<Tensor> {
    let (storage, offset) = (c.storage(1), c.position(2)?);
    let offset = position("offset", offset, if sizes.is_some() { isize::MAX as usize } else { storage.size().max(1) })?;
    let layout = strided(c, sizes.unwrap_or(&[storage.size().saturating_sub(offset) as i64]), strides, offset)?;
    storage.grow_to(layout.extent())?;
    Ok(Tensor::over(storage.clone(), layout))
}

fn with_layout(dtype: DType, layout: Layout) -> Result<Tensor> {
    Ok(if layout.ndim() == 0 {
        Tensor::empty(dtype)
    } else {
        Tensor::over(Storage::zeroed(dtype, layout.extent())?, layout)
    })
}

/// The forms that the constructors and `set` share. `$finish` receives the tensor that each describes.
macro_rules! construction {
    ($first:literal, $finish:expr) => {
        &[
            (concat!($first, " => self"), |c| $finish(c, Tensor::empty(c.dtype))),
            (concat!($first, ", other => self"), |c| $finish(c, c.tensor(1).derive(|layout| Ok(layout.clone()))?)),
            (concat!($first, ", storage:storage, offset:position=0 => self"), |c| {
                $finish(c, on_storage(c, None, &[])?)
            }),
            (concat!($first, ", storage:storage, offset:position, sizes:ints, strides:ints? => self"), |c| {
                $finish(c, on_storage(c, Some(&c.ints(3)?), &c.ints(4)?)?)
            }),
            (concat!($first, ", storage:storage, offset:position, size_stride_pairs:sizes => self"), |c| {
                let (sizes, strides): (Vec<_>, Vec<_>) =
                    c.ints(3)?.chunks(2).map(|pair| (pair[0], pair.get(1).copied().unwrap_or(-1))).unzip();
                $finish(c, on_storage(c, Some(&sizes), &strides)?)
            }),
            (concat!($first, ", sizes:sizes, strides:ints? => self"), |c| {
                $finish(c, with_layout(c.dtype, strided(c, &c.ints(1)?, &c.ints(2)?, 0)?)?)
            }),
        ]
    };
}

fn built(_: &Call<'_>, tensor: Tensor) -> Result<Value> {
    Ok(tensor.into())
}

fn adopted(c: &Call<'_>, tensor: Tensor) -> Result<Value> {
    c.tensor(0).set_to(&tensor);
    c.receiver()
}

fn as_type(c: &Call<'_>, dtype: DType) -> Result<Value> {
    if dtype == c.tensor(0).dtype { c.receiver() } else { c.give(copy::converted(&c.view(0)?, dtype)) }
}

fn viewed(c: &Call<'_>, reshape: impl FnOnce(&Layout) -> Result<Layout>) -> Result<Value> {
    c.give_view(c.tensor(0).derive(reshape))
}

/// A view as a value of its own.
pub fn new_view(x: &Tensor, reshape: impl FnOnce(&Layout) -> Result<Layout>) -> Result<Value> {
    x.derive(reshape).map(Value::Tensor)
}

/// The slice at `index` along `dim`; of a vector, the element.
#[inline]
pub fn view_or_element(x: &Tensor, dim: i64, index: i64) -> Result<Value> {
    let place = |layout: &Layout| {
        layout.dim(dim).and_then(|dim| Ok((dim, wrapped_position("index", index, layout.sizes()[dim])?)))
    };
    let element = |layout: &Layout| {
        Some(layout.offset() + (layout.ndim() == 1).then(|| place(layout).ok())??.1 * layout.strides()[0])
    };
    x.get(element)?.map_or_else(
        || new_view(x, |layout| place(layout).map(|(dim, index)| layout.select(dim, index))),
        |number| Ok(number.into()),
    )
}

fn select(c: &Call<'_>) -> Result<Value> {
    // Torch7 never looks at the dimension of a vector, and scripts rely on that.
    let is_ignored = c.language == crate::registry::language::Language::Lua && c.tensor(0).layout().ndim() == 1;
    view_or_element(c.tensor(0), if is_ignored { 0 } else { c.position(1)? }, c.position(2)?)
}

#[inline(always)]
fn listed(c: &Call<'_>, numbers: fn(&Layout) -> &[usize]) -> Result<Value> {
    let layout = &c.tensor(0).shared.lock().layout;
    if c.has(1) {
        return Ok(numbers(layout)[c.dim(1, layout)?].into());
    }
    Ok(Storage::copy_of(&numbers(layout).iter().map(|&number| number as i64).collect::<Vec<_>>())?.into())
}

fn sub(c: &Call<'_>) -> Result<Value> {
    let bounds = c.positions(1)?;
    ensure!(bounds.len().is_multiple_of(2), Value, "it needs a first and a last index for each dimension");
    viewed(c, |whole| {
        bounds.chunks(2).enumerate().try_fold(whole.clone(), |layout, (dim, ends)| {
            let size = layout.sizes()[layout.dim(dim as i64)?];
            let (first, last) = (wrapped_position("index", ends[0], size)?, wrapped_position("index", ends[1], size)?);
            ensure!(first <= last, Value, "a range ends before it starts");
            Ok(layout.slice(dim, first, last - first + 1, 1))
        })
    })
}

fn permute(c: &Call<'_>) -> Result<Value> {
    let given = c.positions(1)?;
    viewed(c, |layout| {
        let (mut order, mut named) = (Dims::new(), 0u64);
        for &dim in &given {
            let dim = layout.dim(dim)?;
            order.push(dim);
            named |= 1 << dim;
        }
        let is_permutation = order.len() == layout.ndim() && named.count_ones() as usize == layout.ndim();
        ensure!(is_permutation, Value, "it must name each of the {} dimensions once", layout.ndim());
        Ok(layout.permute(&order))
    })
}

/// Pieces along the dimension in argument 2, each as long as `piece` says for that dimension's size.
fn split(c: &Call<'_>, piece: impl FnOnce(usize, usize) -> usize) -> Result<Value> {
    let (parts, amount) = (c.tensor(0).parts(), c.count(1)?);
    ensure!(amount > 0, Value, "the size or number of pieces must be positive");
    let (dim, storage) = (c.dim(2, &parts.layout)?, parts.storage.expect("a tensor with dimensions has a storage"));
    let size = parts.layout.sizes()[dim];
    let len = piece(size, amount);
    crate::memory::probe((size / len + 1).saturating_mul(512))?;
    let view =
        |start: usize| Tensor::over(storage.clone(), parts.layout.slice(dim, start, len.min(size - start), 1)).into();
    Ok(Value::List((0..size).step_by(len).map(view).collect()))
}

fn item(c: &Call<'_>) -> Result<Value> {
    let x = c.view(0)?;
    ensure!(x.count() == 1, Value, "it needs exactly one element, not size {}", x.shape());
    Ok(x.get(0).into())
}

macro_rules! conversion {
    ($name:literal, $dtype:expr) => {
        entry(
            Method,
            $name,
            "A copy of this type, or the tensor itself if it has it.",
            &[("x => Tensor", |c| as_type(c, $dtype))],
        )
    };
}

pub static TABLE: &[Entry] = &[
    entry(
        Constructor,
        "Tensor",
        "Zeros of a size, or a view of a tensor or storage.",
        construction!("class:dtype", built),
    ),
    entry(Method, "set", "Makes this tensor a view of another tensor or of a storage.", construction!("x", adopted)),
    entry(
        Method,
        "isSetTo",
        "Whether both view the same storage in the same way.",
        &[("x, other => bool", |c| {
            let [x, other] = [0, 1].map(|nth| c.tensor(nth).parts());
            let shared = x.storage.zip(other.storage).is_some_and(|(a, b)| a.shared.identity() == b.shared.identity());
            Ok((shared && *x.layout == *other.layout).into())
        })],
    ),
    entry(
        Method,
        "resize",
        "Changes the sizes. The storage grows if it must, and never shrinks.",
        &[
            ("x, sizes:sizes? => self", |c| c.tensor(0).resize(&c.shape(1)?).and(c.receiver())),
            ("x, sizes:ints, strides:ints => self", |c| {
                c.tensor(0)
                    .relayout(strided(c, &c.ints(1)?, &c.ints(2)?, c.tensor(0).layout().offset())?)
                    .and(c.receiver())
            }),
        ],
    ),
    entry(
        Method,
        "resizeAs",
        "Takes the sizes of other.",
        &[("x, other:any => self", |c| c.tensor(0).resize(c.tensor(1).layout().sizes()).and(c.receiver()))],
    ),
    entry(
        Method,
        "copy",
        "Copies as many elements from a tensor of any type and shape.",
        &[("x, source:any => self", |c| c.done(copy::copy(&c.view(0)?, &c.view(1)?)))],
    ),
    entry(
        Shared,
        "fill",
        "Sets every element.",
        &[("x, value:element => self", |c| c.done(copy::fill(&c.view(0)?, c.element(1)?)))],
    ),
    entry(
        Shared,
        "zero",
        "Sets every element to 0.",
        &[("x => self", |c| c.done(copy::fill(&c.view(0)?, Scalar::Int(0))))],
    ),
    entry(
        Method,
        "clone",
        "A contiguous copy.",
        &[("x => self", |c| c.give_alike(copy::converted(&c.view(0)?, c.dtype)))],
    ),
    entry(
        Method,
        "contiguous",
        "The tensor itself if it is contiguous, otherwise a copy.",
        &[("x => self", |c| match c.view(0)? {
            x if x.is_contiguous() => c.receiver(),
            x => c.give_alike(copy::converted(&x, c.dtype)),
        })],
    ),
    entry(
        Method,
        "type",
        "The name of the type; or given one, the tensor as that type.",
        &[
            ("x => str", |c| Ok(format!("torch.{}Tensor", c.dtype).into())),
            ("x, dtype:dtype => Tensor", |c| as_type(c, c.type_given(1)?)),
        ],
    ),
    entry(
        Method,
        "typeAs",
        "The tensor as the type of other.",
        &[("x, other:any => Tensor", |c| as_type(c, c.tensor(1).dtype))],
    ),
    conversion!("byte", DType::Byte),
    conversion!("char", DType::Char),
    conversion!("short", DType::Short),
    conversion!("int", DType::Int),
    conversion!("long", DType::Long),
    conversion!("float", DType::Float),
    conversion!("double", DType::Double),
    conversion!("half", DType::Half),
    conversion!("real", default_type()),
    entry(
        Method,
        "dim nDimension",
        "The number of dimensions; 0 for the empty tensor.",
        &[("x => int", |c| Ok(c.tensor(0).shared.lock().layout.ndim().into()))],
    ),
    entry(
        Shared,
        "nElement numel",
        "The number of elements.",
        &[("x => int", |c| Ok(c.tensor(0).shared.lock().layout.count().into()))],
    ),
    entry(
        Method,
        "size",
        "All sizes, or one.",
        &[("x, dim:position => int", |c| listed(c, Layout::sizes)), ("x => LongStorage", |c| listed(c, Layout::sizes))],
    ),
    entry(
        Method,
        "stride",
        "All strides, or one, in elements.",
        &[
            ("x, dim:position => int", |c| listed(c, Layout::strides)),
            ("x => LongStorage", |c| listed(c, Layout::strides)),
        ],
    ),
    entry(
        Method,
        "storage",
        "The storage that this tensor views. A new empty tensor has none.",
        &[("x => Storage", |c| Ok(c.tensor(0).storage().map_or(Value::Nil, Value::Storage)))],
    ),
    entry(
        Method,
        "storageOffset",
        "The position of the first element in the storage.",
        &[("x => int", |c| Ok((c.tensor(0).layout().offset() as i64 + c.base()).into()))],
    ),
    entry(Method, "elementSize", "The bytes in one element.", &[("x => int", |c| Ok(c.dtype.width().into()))]),
    entry(
        Method,
        "isContiguous",
        "Whether the elements lie in row-major order without gaps.",
        &[("x => bool", |c| Ok(c.tensor(0).layout().is_contiguous().into()))],
    ),
    entry(
        Method,
        "isSize",
        "Whether the tensor has these sizes.",
        &[("x, sizes:sizes => bool", |c| {
            Ok(c.tensor(0).layout().sizes().iter().map(|&size| size as i64).eq(c.ints(1)?).into())
        })],
    ),
    entry(
        Method,
        "isSameSizeAs",
        "Whether both have the same sizes.",
        &[("x, other:any => bool", |c| Ok((c.tensor(0).layout().sizes() == c.tensor(1).layout().sizes()).into()))],
    ),
    entry(Method, "item", "The only element, as a number.", &[("x => number", item)]),
    entry(
        Method,
        "narrow",
        "A view of length positions along dim, from start.",
        &[("x, dim:position, start:position, length:int => self", |c| {
            viewed(c, |layout| layout.narrow(c.dim(1, layout)?, c.position(2)?, c.int(3)))
        })],
    ),
    entry(
        Method,
        "select",
        "A view of one slice along dim. Of a vector, the element.",
        &[("x, dim:position, index:position => Any", select)],
    ),
    entry(
        Method,
        "sub",
        "A view between a first and a last index, both included, for each leading dimension.",
        &[("x, bounds:positions => self", sub)],
    ),
    entry(
        Method,
        "transpose",
        "A view with two dimensions swapped.",
        &[("x, dim0:position, dim1:position => self", |c| {
            viewed(c, |layout| Ok(layout.transpose(c.dim(1, layout)?, c.dim(2, layout)?)))
        })],
    ),
    entry(
        Method,
        "t",
        "A transposed view of a matrix.",
        &[("x => self", |c| {
            viewed(c, |layout| {
                ensure!(layout.ndim() == 2, Value, "it needs a matrix, not size {}", layout.shape());
                Ok(layout.transpose(0, 1))
            })
        })],
    ),
    entry(Shared, "permute", "A view with the dimensions in this order.", &[("x, dims:positions => self", permute)]),
    entry(
        Method,
        "unfold",
        "A view of the windows of size along dim, step apart, in a new last dimension.",
        &[("x, dim:position, size:count, step:count => self", |c| {
            viewed(c, |layout| layout.unfold(c.dim(1, layout)?, c.count(2)?, c.count(3)?))
        })],
    ),
    entry(
        Shared,
        "view",
        "A view of a contiguous tensor with other sizes, of which one may be -1.",
        &[("x, sizes:sizes -> tensor", |c| {
            let sizes = c.ints(1)?;
            viewed(c, |layout| layout.view(&sizes))
        })],
    ),
    entry(
        Shared,
        "viewAs",
        "view with the sizes of other.",
        &[("x, other:any -> tensor", |c| {
            let sizes: Vec<_> = c.tensor(1).layout().sizes().iter().map(|&size| size as i64).collect();
            viewed(c, |layout| layout.view(&sizes))
        })],
    ),
    entry(
        Shared,
        "expand",
        "A view that repeats each dimension of size 1, without copying. A size of -1 stays as it is.",
        &[("x, sizes:sizes -> tensor", |c| {
            let mut sizes = c.ints(1)?;
            for (size, &own) in sizes.iter_mut().zip(c.tensor(0).layout().sizes()).filter(|(size, _)| **size == -1) {
                *size = own as i64;
            }
            let sizes = unsigned(&sizes)?;
            viewed(c, |layout| layout.expand(&sizes))
        })],
    ),
    entry(
        Shared,
        "expandAs",
        "expand to the sizes of other.",
        &[("x, other:any -> tensor", |c| {
            let other = c.tensor(1).layout();
            viewed(c, |layout| layout.expand(other.sizes()))
        })],
    ),
    entry(
        Shared,
        "squeeze",
        "A view without the dimensions of size 1, or without dim if it is one. A single element gives a number.",
        &[
            ("x -> tensor", |c| {
                let is_single = c.tensor(0).shared.lock().layout.count() == 1;
                let number = is_single.then(|| item(c)).transpose()?;
                viewed(c, |layout| Ok(layout.squeeze(None))).map(|squeezed| number.unwrap_or(squeezed))
            }),
            ("x, dim:position -> tensor", |c| viewed(c, |layout| Ok(layout.squeeze(Some(c.dim(1, layout)?))))),
        ],
    ),
    entry(
        Shared,
        "unsqueeze",
        "A view with a new dimension of size 1 at dim.",
        &[("x, dim:position => self", |c| {
            viewed(c, |layout| layout.unsqueeze(wrapped_position("dimension", c.position(1)?, layout.ndim() + 1)?))
        })],
    ),
    entry(
        Shared,
        "split",
        "A list of views along dim, each of size, the last perhaps shorter.",
        &[("x, size:count, dim:position=0 => list", |c| split(c, |_, size| size))],
    ),
    entry(
        Shared,
        "chunk",
        "split into at most chunks pieces.",
        &[("x, chunks:count, dim:position=0 => list", |c| split(c, usize::div_ceil))],
    ),
];
