"""What modules and criterions have in common."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Sequence
from functools import wraps
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, overload

from torch7rs._engine import Tensor
from torch7rs._serial.objects import List, Object, Table
from torch7rs._text import printable, printable_lines
from torch7rs.nn._core.errors import label_of
from torch7rs.nn._core.functions import replaceable
from torch7rs.nn._core.storage import Converted, convert_fields, layer_type
from torch7rs.nn._core.values import Value, is_table, items, leaves
from torch7rs.nn._core.walk import walk

if TYPE_CHECKING:
    from typing_extensions import Self

    class _Field(Any):  # type: ignore[misc]
        """To a type checker, a field can be used in any way but called: that is a misspelt method."""

        __call__: None


_SINGLE_PRECISION = ("torch.FloatTensor", "torch.CudaTensor", "torch.ClTensor")
# Methods that return their receiver.
_CHAINING = frozenset({"clearState", "double", "evaluate", "float", "reset", "share", "training", "type"})


def _guard_methods(cls: builtins.type) -> None:
    for name, member in list(vars(cls).items()):
        if isinstance(member, FunctionType) and not name.startswith("_"):
            setattr(cls, name, replaceable(member))


def _guard_text(cls: builtins.type) -> None:
    """What our layers print as is made of their fields, which a file may have filled with anything."""
    if cls.__module__.startswith("torch7rs.") and (method := vars(cls).get("__str__")):
        setattr(cls, method.__name__, wraps(method)(lambda self: printable_lines(method(self))))


class Component(Object):
    """A module or a criterion. All its state is in Torch7's fields."""

    # Fields that a pass leaves behind, and `clearState` empties.
    _buffers: ClassVar[tuple[str, ...]] = ()
    # Fields, other than `modules`, that hold a module or a criterion which runs inside this one.
    _parts: ClassVar[tuple[str, ...]] = ()

    if TYPE_CHECKING:
        output: Value
        gradInput: Value

        def __getattr__(self, name: str) -> _Field: ...

    def __init_subclass__(cls, **options: Any) -> None:
        _guard_methods(cls)
        _guard_text(cls)
        super().__init_subclass__(**options)

    def _instead_of(self, method: str) -> Any:
        """What a method gives when an empty function has taken its place."""
        return self if method in _CHAINING else None

    def _held_parts(self) -> list[tuple[str, Any]]:
        return [(name, part) for name in self._parts if (part := self._fields.get(name)) is not None]

    def _positions(self) -> Iterator[tuple[str, Any]]:
        """Each module that runs inside this one, and the expression that reaches it."""
        return iter(self._held_parts())

    def _get(self, name: str, default: Any = None) -> Any:
        """A field that may be absent, as in old files."""
        value = self._fields.get(name)
        return default if value is None else value

    def _set(self, **fields: Any) -> None:
        """Write fields. `None` removes one, as nil does in Lua."""
        for name, value in fields.items():
            if value is None:
                self._fields.pop(name, None)
            else:
                self._fields[name] = value

    def _items(self, name: str) -> Sequence[Any]:
        """A field that holds a Lua array, for reading."""
        return items(self._fields.get(name))

    def _set_items(self, name: str, values: Sequence[Any]) -> None:
        self._fields[name] = List(values)

    @overload
    def type(self) -> str: ...
    @overload
    def type(self, type: str | builtins.type[Tensor], tensorCache: Converted | None = None) -> Self: ...
    def type(self, type: str | builtins.type[Tensor] | None = None, tensorCache: Converted | None = None) -> Self | str:
        """Convert to a tensor type, or with no argument return its name.

        Shared weights stay shared. To keep them shared between two models, pass both the same dict as `tensorCache`.
        """
        if type is None:
            return self._type_name()
        target = layer_type(type)
        convert_fields(self._fields, target, {} if tensorCache is None else tensorCache)
        self._fields["_type"] = target().type()
        return self

    def _typed_tensor(self) -> Tensor | None:
        """A tensor of the type that inputs must have, or `None` if any will do."""
        for name in ("weight", "bias", "running_mean", "kernel"):
            if isinstance(held := self._fields.get(name), Tensor) and held.dim():
                return held
        inner = (part._typed_tensor() for _, part in self._positions() if isinstance(part, Component))
        return next((held for held in inner if held is not None), None)

    def _type_name(self) -> str:
        # `_type` is missing from old files, names a GPU type in others, and knows nothing of a container's children.
        if (held := self._typed_tensor()) is not None:
            return held.type()
        results = (module._fields.get(name) for _, module in walk(self) for name in ("gradInput", "output"))
        types = (x.type() for result in results for x in leaves(result) if isinstance(x, Tensor))
        name = self._get("_type") or next(types, "")
        return "torch.FloatTensor" if name in _SINGLE_PRECISION else "torch.DoubleTensor"

    def float(self) -> Self:
        """Convert to single precision."""
        return self.type("torch.FloatTensor")

    def double(self) -> Self:
        """Convert to double precision."""
        return self.type("torch.DoubleTensor")

    def clearState(self) -> Self:
        """Drop the activations and buffers that passes left behind, to make a saved file small."""
        for name in ("output", "gradInput", *self._buffers):
            value = self._fields.get(name)
            if isinstance(value, Tensor):
                self._fields[name] = value.new()
            elif is_table(value):
                self._fields[name] = Table()
        for _, part in self._held_parts():
            if isinstance(part, Component):
                part.clearState()
        return self

    @property
    def _label(self) -> str:
        """The class's name, for trees and messages."""
        return printable(label_of(self))

    def __str__(self) -> str:
        return self._label

    def _safe_text(self) -> str:
        """`str(self)`, or just the name if the fields are too damaged for that."""
        try:
            return str(self)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            return self._label

    def __repr__(self) -> str:
        return self._safe_text()


_guard_methods(Component)
