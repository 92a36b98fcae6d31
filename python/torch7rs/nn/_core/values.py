"""What flows between layers: tensors, and Lua arrays of them nested to any depth."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import Any, TypeAlias

from torch7rs._engine import DoubleTensor, FloatTensor, LongTensor, Tensor
from torch7rs._serial.objects import Table
from torch7rs.graph import Variable, example

# A tensor, a number or a table of those. A table is a list, a `Table` or a proxy of a Lua table.
Value: TypeAlias = Any
# Checks of an input serve `lower` too, where variables stand for the tensors.
AnyTensor: TypeAlias = Tensor | Variable


def is_table(value: Value) -> bool:
    """Whether `value` stands for a Lua table."""
    return isinstance(value, Sequence | Mapping) and not isinstance(value, str | bytes)


def items(table: Value) -> Sequence[Any]:
    """The array part of a Lua table, however it is held. `None` counts as empty."""
    if isinstance(table, list):
        return table
    if table is None:
        return ()
    if isinstance(table, Mapping):
        return [table[key] for key in takewhile(table.__contains__, count(1))]
    if is_table(table):
        return list(table)
    raise TypeError(f"expected a list, got {describe(table)}")


def entries(value: Value, count: int | None, what: str) -> Sequence[Any]:
    """The first `count` items of a table, or all. As in Lua, a tensor may stand for the list of its slices."""
    if not (isinstance(value, AnyTensor) or is_table(value)):
        raise TypeError(f"expected a list of {what}, got {describe(value)}")
    found = list(value) if isinstance(value, AnyTensor) else items(value)
    if count is not None and len(found) < count:
        raise ValueError(f"expected a list of {count} {what}, got {describe(value)}")
    return found[:count]


def leaves(value: Value) -> Iterator[Any]:
    """Everything in `value` that is not a table, in order."""
    if is_table(value):
        for item in items(value):
            yield from leaves(item)
    else:
        yield value


def map_nested(function: Callable[..., Any], value: Value, *others: Value) -> Value:
    """Apply `function` to the matching leaves of values that are nested alike."""
    if isinstance(value, Tensor) or not is_table(value):
        return function(value, *others)
    columns = [items(table) for table in (value, *others)]
    if any(len(column) != len(columns[0]) for column in columns):
        raise ValueError(f"lists differ in length: {' and '.join(describe(table) for table in (value, *others))}")
    return [map_nested(function, *row) for row in zip(*columns, strict=True)]


def zeros_nested(value: Value) -> Value:
    """Zeros in the shape of `value`: the gradient of an input that had no effect."""
    return map_nested(lambda leaf: leaf.new(leaf.shape) if isinstance(leaf, Tensor) else 0, value)


def cloned_nested(value: Value) -> Value:
    """`value` with a copy of each tensor, also of those under keys."""
    if isinstance(value, Mapping):
        return Table({key: cloned_nested(item) for key, item in value.items()})
    if isinstance(value, list):
        return [cloned_nested(item) for item in value]
    return value.clone() if isinstance(value, Tensor) else value


def sum_nested(values: Sequence[Value]) -> Value:
    """The leaf-by-leaf sum of gradients, which stay as they are. Absent ones (`None`) are left out."""
    present = [value for value in values if value is not None]
    if len(present) < 2:
        return present[0] if present else None
    return map_nested(_sum_leaves, *present)


def _sum_leaves(*terms: Any) -> Any:
    tensors = [term for term in terms if isinstance(term, Tensor) and term.dim()]
    if len(tensors) < 2:
        return tensors[0] if tensors else terms[0]
    total = tensors[0].new().add(tensors[0], tensors[1])
    for term in tensors[2:]:
        total.add(term)
    return total


def reshaped(x: Tensor, *shape: int) -> Tensor:
    """`x` in another shape: a view if it is contiguous, else a copy."""
    return x.contiguous().view(*shape)


def axis(x: Tensor, dimension: int, sample_dims: int | None = None) -> int:
    """The Python dimension of `x` that a saved one names.

    Saved dimensions count from 1, or from the end when negative. If `x` has one dimension more than `sample_dims`,
    it is a batch, and its first dimension is not counted.
    """
    if dimension < 0:
        found = x.dim() + dimension
    else:
        found = dimension - 1 + (sample_dims is not None and x.dim() == sample_dims + 1)
    if dimension == 0 or not 0 <= found < x.dim():
        raise IndexError(f"dimension {dimension} (counted from 1) is out of range for shape {tuple(x.shape)}")
    return found


def example_of(x: Variable) -> Value:
    """`x` with the example's sizes, on which a layer can make its guesses without fixing a free size."""
    return Variable([example(size) for size in x.shape], x.dtype)


def describe(value: Value) -> str:
    """The type and shape of `value`, for messages."""
    if isinstance(value, AnyTensor):
        return f"a {value.type().removeprefix('torch.')} of shape {tuple(value.shape)}"
    if is_table(value):
        shown = [f"{tuple(item.shape)}" if isinstance(item, AnyTensor) else "..." for item in items(value)[:8]]
        return f"a list of {len(items(value))} [{', '.join(shown)}]"
    return "None" if value is None else f"a value of type {type(value).__name__}"


def wrong_shape(x: Value, wanted: str, what: str = "an input") -> ValueError:
    """The error for a value that is not of the `wanted` shape, such as "(3,) or (N, 3)"."""
    got = tuple(x.shape) if isinstance(x, AnyTensor) else describe(x)
    return ValueError(f"expected {what} of shape {wanted}, got {got}")


def from_arrays(value: Value, like: Callable[[], Tensor | None]) -> Value:
    """`value` with each array, NumPy's or another library's, copied to a tensor: of the type of `like()`, if any."""
    if not any(_is_array(leaf) for leaf in leaves(value)):
        return value
    model = like()
    return map_nested(lambda leaf: _from_array(leaf.__array__(), model) if _is_array(leaf) else leaf, value)


def _is_array(value: Value) -> bool:
    return not isinstance(value, Tensor) and hasattr(value, "__array__") and getattr(value, "ndim", 0) > 0


def _from_array(array: Any, model: Tensor | None) -> Tensor:
    # Integers too large for a float to hold exactly can only be indices.
    if array.dtype.kind in "iu" and array.size and array.max() > 2**24:
        return LongTensor(array)
    if model is not None:
        return type(model)(array)
    return FloatTensor(array) if array.dtype.name == "float32" else DoubleTensor(array)
