"""Hypothesis strategies for tensors of any type, shape and awkward layout. Needs the `strategies` extra.

```
@given(tensors(FLOAT_TYPES))
def test_layout_does_not_matter(x):
    assert_close(my_kernel(x), my_kernel(x.clone()))
```
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument
from hypothesis.extra import numpy as array_strategies

from . import _engine
from ._engine import Tensor
from ._numpy import from_numpy

__all__ = [
    "ALL_TYPES",
    "FLOAT_TYPES",
    "INTEGER_TYPES",
    "LAYOUTS",
    "NUMERIC_TYPES",
    "WRITABLE_LAYOUTS",
    "shapes",
    "tensors",
]

FLOAT_TYPES: tuple[type[Tensor], ...] = (_engine.DoubleTensor, _engine.FloatTensor)
INTEGER_TYPES: tuple[type[Tensor], ...] = (
    _engine.LongTensor,
    _engine.IntTensor,
    _engine.ShortTensor,
    _engine.CharTensor,
    _engine.ByteTensor,
)
NUMERIC_TYPES = FLOAT_TYPES + INTEGER_TYPES
"""The types that have arithmetic: all but Half."""
ALL_TYPES = (*NUMERIC_TYPES, _engine.HalfTensor)

WRITABLE_LAYOUTS = ("contiguous", "offset", "transposed", "strided", "unaligned")
"""The layouts in which every element has memory of its own."""
LAYOUTS = (*WRITABLE_LAYOUTS, "expanded")

# Fills the memory between elements, so that a kernel which strays into it gives a wrong answer.
_PADDING = 101


def shapes(
    *, min_dims: int = 1, max_dims: int = 4, min_side: int = 1, max_side: int = 6
) -> st.SearchStrategy[tuple[int, ...]]:
    """Tensor shapes. With `min_side=0` some of them give the empty tensor."""
    if min_dims < 1:
        raise InvalidArgument(f"min_dims={min_dims}, but there are no scalar tensors")
    return array_strategies.array_shapes(min_dims=min_dims, max_dims=max_dims, min_side=min_side, max_side=max_side)


@st.composite
def tensors(
    draw: st.DrawFn,
    dtype: Any = NUMERIC_TYPES,
    shape: int | Sequence[int] | st.SearchStrategy[Sequence[int]] | None = None,
    *,
    elements: st.SearchStrategy[Any] | Mapping[str, Any] | None = None,
    layout: str | Sequence[str] | st.SearchStrategy[str] = LAYOUTS,
) -> Tensor:
    """Tensors, which shrink towards small contiguous ones full of zeros.

    `dtype` is anything that `dtype=` takes elsewhere and `layout` is a name in `LAYOUTS`; either may also be a sequence
    to choose from, or a strategy. `shape` is a shape or a strategy, `shapes()` by default. `elements` is a strategy, or
    bounds such as `{"min_value": 0, "allow_nan": False}`; by default every value of the type can appear, NaN included.
    """
    tensor_type = type(_engine.empty(0, dtype=_choose(draw, dtype)))
    element_type = tensor_type(1).numpy().dtype
    if shape is None:
        shape = shapes()
    chosen_shape = draw(shape) if isinstance(shape, st.SearchStrategy) else shape
    sizes = (chosen_shape,) if isinstance(chosen_shape, int) else tuple(chosen_shape)
    chosen_layout = _choose(draw, layout)
    if chosen_layout not in LAYOUTS:
        raise InvalidArgument(f"layout={chosen_layout!r} is not one of {LAYOUTS}")
    if not sizes or 0 in sizes:
        return tensor_type()

    stored = sizes
    if chosen_layout == "expanded":
        repeated = draw(st.sets(st.sampled_from(range(len(sizes))), min_size=1))
        stored = tuple(1 if dim in repeated else size for dim, size in enumerate(sizes))
    values = draw(array_strategies.arrays(element_type, stored, elements=elements))
    if chosen_layout == "unaligned":
        memory = np.frombuffer(bytearray(values.nbytes + 1), element_type, offset=1).reshape(sizes)
        memory[...] = values
        return from_numpy(memory)

    offset, strides, extent = _place(draw, stored, chosen_layout)
    storage = tensor_type(np.full(extent, _PADDING, element_type)).storage()
    result = tensor_type(storage, offset, stored, strides)
    result.numpy()[...] = values
    return result.expand(sizes) if chosen_layout == "expanded" else result


def _choose(draw: st.DrawFn, choices: Any) -> Any:
    if isinstance(choices, list | tuple):
        choices = st.sampled_from(choices)
    return draw(choices) if isinstance(choices, st.SearchStrategy) else choices


def _place(draw: st.DrawFn, sizes: tuple[int, ...], layout: str) -> tuple[int, list[int], int]:
    """An offset and strides in the style of `layout`, and the size of a storage that holds them."""
    fastest_first = list(reversed(range(len(sizes))))
    if layout == "transposed":
        fastest_first = draw(st.permutations(range(len(sizes))))
    elif layout == "strided":
        fastest_first = draw(st.permutations(fastest_first))
    offset = draw(st.integers(1, 9)) if layout in ("offset", "strided") else 0
    strides = [0] * len(sizes)
    extent = draw(st.integers(1, 3)) if layout == "strided" else 1
    for dim in fastest_first:
        strides[dim] = extent
        extent *= sizes[dim] + (draw(st.integers(0, 2)) if layout == "strided" else 0)
    return offset, strides, extent + 2 * offset
