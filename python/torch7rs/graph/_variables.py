"""What flows through a graph: tensors of which only the type and shape are known."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, overload

from torch7rs._engine import ByteTensor, Tensor
from torch7rs._serial.classes import TENSOR_CLASSES
from torch7rs.graph._sizes import Dim, FreeSize, exact_quotient, example, examples, match, same, same_shape

TENSOR_TYPES: dict[str, type[Tensor]] = {"bool": ByteTensor, **TENSOR_CLASSES}
_DTYPES = {tensor_type: name for name, tensor_type in TENSOR_TYPES.items()}


def dtype_of(x: Tensor | Variable) -> str:
    """NumPy's name for the type of the elements."""
    return x.dtype if isinstance(x, Variable) else _DTYPES[type(x)]


def _listed(sizes: tuple[Any, ...]) -> list[Dim]:
    return list(sizes if not sizes or hasattr(sizes[0], "__index__") else sizes[0])


class Variable:
    """A tensor in a graph. It has a `Tensor`'s methods for sizes and views, and NumPy's operators, which broadcast.

    One without dimensions stands for a number. A constant has its `value`: a tensor, or a number.
    """

    __slots__ = ("_builder", "dtype", "name", "shape", "trainable", "value")

    def __init__(self, shape: Sequence[Dim], dtype: str, builder: Any = None) -> None:
        self.shape: tuple[Any, ...] = tuple(shape)
        self.dtype = dtype
        self.value: Any = None
        self.name = ""
        self.trainable = False
        self._builder = builder

    def __repr__(self) -> str:
        return f"Variable({self.shape}, {self.dtype!r})"

    def dim(self) -> int:
        return len(self.shape)

    def size(self, dim: int) -> Any:
        return self.shape[self.axis(dim)]

    def nElement(self) -> Any:
        return math.prod(self.shape)

    def type(self) -> str:
        return TENSOR_TYPES[self.dtype]().type()

    def axis(self, dim: int, extra: int = 0) -> int:
        """`dim` counted from the start. `extra` is 1 for a dimension that is to be inserted."""
        count = self.dim() + extra
        if not -count <= dim < count:
            raise IndexError(f"dimension {dim} is out of range for shape {self.shape}")
        return dim % count

    def resized(self, dim: int, *sizes: Dim) -> tuple[Dim, ...]:
        """The shape with `sizes` in the place of dimension `dim`."""
        return (*self.shape[:dim], *sizes, *self.shape[dim + 1 :])

    def _view(self, op: str, shape: Sequence[Dim], **attributes: Any) -> Variable:
        if op != "permute" and same_shape(shape, self.shape):
            return self
        view: Variable = self._builder.emit_view(op, self, shape, attributes)
        return view

    def view(self, *sizes: Any) -> Variable:
        """The elements in another shape. One size may be -1."""
        shape, count = _listed(sizes), self.nElement()
        if unknown := [i for i, size in enumerate(shape) if same(size, -1)]:
            known = -math.prod(shape)
            rest = exact_quotient(count, known) if example(known) > 0 else 0
            if rest is None:
                # What is left over is the batch, if it looks like it, and not a number of samples that varies.
                batched = unknown == [0] and example(count) == example(known * self.shape[0])
                rest = self.shape[0] if batched else count // known
            shape[unknown[0]] = rest
        if min(examples(shape), default=1) < 1 or not match(math.prod(shape), count):
            raise ValueError(f"cannot view shape {self.shape} as {tuple(_listed(sizes))}")
        return self._view("reshape", shape)

    def unsqueeze(self, dim: int) -> Variable:
        dim = self.axis(dim, 1)
        return self._view("reshape", (*self.shape[:dim], 1, *self.shape[dim:]))

    def permute(self, *dims: Any) -> Variable:
        order = tuple(self.axis(int(dim)) for dim in _listed(dims))
        if sorted(order) != list(range(self.dim())):
            raise ValueError(f"{order} is no order of the dimensions of shape {self.shape}")
        if order == tuple(sorted(order)):
            return self
        return self._view("permute", [self.shape[dim] for dim in order], order=order)

    def transpose(self, first: int, second: int) -> Variable:
        order = list(range(self.dim()))
        order[self.axis(first)], order[self.axis(second)] = second, first
        return self.permute(order)

    def t(self) -> Variable:
        return self.permute(1, 0)

    def narrow(self, dim: int, start: Dim, length: Dim, step: int = 1) -> Variable:
        """`length` slices of `dim`, `step` apart."""
        dim, stop = self.axis(dim), start + (length - 1) * step + 1
        if not 0 <= example(start) < example(stop) <= example(self.shape[dim]):
            raise IndexError(f"{length} slices from {start} on do not fit a size of {self.shape[dim]}")
        return self._view("slice", self.resized(dim, length), dim=dim, start=start, step=step)

    def select(self, dim: int, index: Dim) -> Variable:
        """One slice, without the dimension. A negative index counts from the end."""
        dim = self.axis(dim)
        if example(index) < 0:
            index += self.shape[dim]
        if not 0 <= example(index) < example(self.shape[dim]):
            raise IndexError(f"index {index} is out of range for a size of {self.shape[dim]}")
        if same(self.shape[dim], 1):
            return self._view("reshape", self.resized(dim))
        return self._view("select", self.resized(dim), dim=dim, index=index)

    def chunk(self, count: int, dim: int = 0) -> list[Variable]:
        """`count` parts of equal size."""
        if example(self.size(dim)) % count:
            raise ValueError(f"cannot cut a size of {self.size(dim)} into {count} equal parts")
        length = self.size(dim) // count
        return [self.narrow(dim, i * length, length) for i in range(count)]

    def expand(self, *sizes: Any) -> Variable:
        shape = _listed(sizes)
        if len(shape) != self.dim() or not same_shape(broadcast(shape, self.shape), shape):
            raise ValueError(f"cannot expand shape {self.shape} to {tuple(shape)}")
        return self._view("expand", shape)

    def expandAs(self, other: Variable | Tensor) -> Variable:
        return self.expand(other.shape)

    def clone(self) -> Variable:
        """The same values, which a later `copy` into this variable leaves alone."""
        twin: Variable = self._builder.emit("identity", [self], self.shape)
        return twin

    def contiguous(self) -> Variable:
        return self if self._builder.is_contiguous(self) else self.clone()

    def copy(self, source: Variable) -> Variable:
        """Overwrite the elements, as an in-place layer does. Whoever reads them later, by any view, sees that."""
        self._builder.overwrite(self, source.view(self.shape))
        return self

    def __iter__(self) -> Iterator[Variable]:
        return (self.select(0, i) for i in range(self.size(0)))

    def __bool__(self) -> bool:
        raise TypeError("the elements of a variable are not known yet: choose between results with where()")

    def _pointwise(self, op: str, *operands: Any) -> Variable:
        result: Variable = self._builder.pointwise(op, *operands)
        return result

    def __neg__(self) -> Variable:
        return self._pointwise("neg", self)

    def __abs__(self) -> Variable:
        return self._pointwise("abs", self)

    def __add__(self, other: Any) -> Variable:
        return self._pointwise("add", self, other)

    def __sub__(self, other: Any) -> Variable:
        return self._pointwise("sub", self, other)

    def __rsub__(self, other: Any) -> Variable:
        return self._pointwise("sub", other, self)

    def __mul__(self, other: Any) -> Variable:
        return self._pointwise("mul", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> Variable:
        return self._pointwise("div", self, other)

    def __rtruediv__(self, other: Any) -> Variable:
        return self._pointwise("div", other, self)

    def __pow__(self, exponent: float) -> Variable:
        return self.clone() if exponent == 1 else self._pointwise("pow", self, exponent)

    def __lt__(self, other: Any) -> Variable:
        return self._pointwise("less", self, other)

    def __le__(self, other: Any) -> Variable:
        return self._pointwise("less_equal", self, other)

    def __gt__(self, other: Any) -> Variable:
        return self._pointwise("less", other, self)

    def __ge__(self, other: Any) -> Variable:
        return self._pointwise("less_equal", other, self)

    def __matmul__(self, other: Variable | Tensor) -> Variable:
        product: Variable = self._builder.matmul(self, other)
        return product


class Slices(Sequence[Variable]):
    """The slices of `x` along `dim`, as a list whose length stays free until it is asked for."""

    def __init__(self, x: Variable, dim: int = 0) -> None:
        self._whole, self._dim = x, x.axis(dim)

    @property
    def stacked(self) -> Variable:
        """The slices along the first dimension of one variable."""
        return self._whole.permute(self._dim, *(dim for dim in range(self._whole.dim()) if dim != self._dim))

    def __len__(self) -> int:
        return int(self._whole.size(self._dim))

    @overload
    def __getitem__(self, index: int) -> Variable: ...
    @overload
    def __getitem__(self, index: slice) -> list[Variable]: ...
    def __getitem__(self, index: int | slice) -> Variable | list[Variable]:
        return list(self)[index] if isinstance(index, slice) else self._whole.select(self._dim, index)

    def __iter__(self) -> Iterator[Variable]:
        return (self[index] for index in range(len(self)))


def broadcast(*shapes: Sequence[Dim]) -> tuple[Dim, ...]:
    """The shape to which all of `shapes` expand, by NumPy's rule. The first has the say where sizes are equal."""
    result: list[Dim] = [1] * max(map(len, shapes))
    for shape in shapes:
        for i, size in enumerate(shape, len(result) - len(shape)):
            if same(result[i], 1):
                result[i] = size
            elif not (same(size, 1) or match(result[i], size) or _is_one(size)):
                if not _is_one(result[i]):
                    raise ValueError(f"the shapes {' and '.join(str(tuple(shape)) for shape in shapes)} do not match")
                result[i] = size
    return tuple(result)


def _is_one(size: Dim) -> bool:
    return isinstance(size, FreeSize) and size.example == 1 and match(size, 1)
