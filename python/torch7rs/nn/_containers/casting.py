"""Containers that change the type or the layout of what passes through."""

from __future__ import annotations

import builtins
import math
from typing import Any

from torch7rs._engine import Tensor
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.container import Container, Step
from torch7rs.nn._containers.wrappers import Decorator
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.storage import layer_type
from torch7rs.nn._core.values import Value, leaves, map_nested, reshaped, wrong_shape


def _first_type(value: Value) -> str | None:
    return next((x.type() for x in leaves(value) if isinstance(x, Tensor)), None)


def _cast(value: Value, name: str | None) -> Value:
    return value if name is None else map_nested(lambda x: x.type(name) if isinstance(x, Tensor) else x, value)


@register_class("nn.DontCast")
class DontCast(Decorator):
    """Keeps `module` in its type when the model is converted.

    With `castin` the input is converted to `moduleType`, and with `castout` the output to the model's type.
    """

    _buffers = ("_input", "_gradOutput")

    def __init__(
        self, module: Module, castin: bool = False, castout: bool | None = None, moduleType: str | None = None
    ) -> None:
        super().__init__(module)
        self._set(castin=castin, castout=castin if castout is None else castout, moduleType=moduleType or module.type())

    def type(self, type: str | builtins.type[Tensor] | None = None, tensorCache: Any = None) -> Any:
        if type is None:
            return super().type()
        name = self._fields["_type"] = layer_type(type)().type()
        for field, flag in (("output", "castout"), ("gradInput", "castin")):
            if self._get(flag):
                self._fields[field] = _cast(self._get(field), name)
        return self

    def _typed_tensor(self) -> Tensor | None:
        return None if self._get("castin") else super()._typed_tensor()

    def _inside(self, flag: str) -> str | None:
        return self._fields["moduleType"] if self._get(flag) else None

    def _outside(self, flag: str, field: str) -> str | None:
        return (_first_type(self._get(field)) or self._get("_type")) if self._get(flag) else None

    def _forward(self, input: Value) -> Value:
        return _cast(super()._forward(_cast(input, self._inside("castin"))), self._outside("castout", "output"))

    def lower(self, graph: Builder, input: Value) -> Value:
        def cast(value: Value, name: str | None) -> Value:
            return value if name is None else map_nested(lambda x: graph.cast(x, Tensor().type(name)), value)

        return cast(super().lower(graph, cast(input, self._inside("castin"))), self._outside("castout", "output"))

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        return super()._propagate(
            _cast(input, self._inside("castin")), _cast(gradOutput, self._inside("castout")), step
        )

    def _collect(self, input: Value, propagated: Value) -> Value:
        return _cast(propagated, self._outside("castin", "gradInput"))


@register_class("nn.Convert")
class Convert(Container):
    """Copies a tensor of any type to the model's, and from one layout to another, as in `Convert("bhwc", "bchw")`.

    A letter names each dimension, and `b` the batch, which may be absent. Besides a permutation, the output may be
    "bf" (all of a sample as features), "b" (its only feature or its first target) or, from "b", "bt".
    """

    _buffers = ("_input", "_gradInput", "__input", "__output", "__gradInput", "__gradOutput")

    def __init__(self, inputShape: str = "b*", outputShape: str | None = None) -> None:
        super().__init__()
        source, target = (name if "b" in name else f"b{name}" for name in (inputShape, outputShape or inputShape))
        if (source == "b*") != (target == "b*"):
            raise ValueError(f'nn.Convert: both layouts or neither must be "b*", not {source!r} and {target!r}')
        self._set(inputShape=source, outputShape=target, transposition=sorted(source) == sorted(target))
        for side, name in (("Input", source), ("Output", target)):
            self._fields[f"n{side}Dim"] = -1 if name == "b*" else len(name)
            self._fields[f"{side.lower()}BatchDim"] = name.index("b") + 1

    def _selected(self, x: Value) -> tuple[Value, list[Any]]:
        """A view of the elements of `x` that make the output, in its order, and the output's shape."""
        source, target = self._fields["inputShape"], self._fields["outputShape"]
        if source == "b*":
            return x, list(x.shape)
        if len(source) - x.dim() not in (0, 1):
            raise wrong_shape(x, f"({', '.join(source)})")
        single = x.dim() < len(source)
        if single:
            x = x.unsqueeze(source.index("b"))
        if sorted(source) == sorted(target):
            x = x.permute([source.index(letter) for letter in target])
            shape = list(x.shape)
        else:
            x = x.transpose(0, source.index("b"))
            shape = [x.size(0), math.prod(x.shape[1:])]
            if target == "b" and source in ("bt", "tb", "bf", "fb") and ("t" in source or shape[1] == 1):
                x, shape = x.narrow(1, 0, 1), shape[:1]
            elif (source, target) != ("b", "bt") and (target != "bf" or source == "bt"):
                raise ValueError(f"cannot convert the layout {source!r} to {target!r}")
        if single:
            del shape[target.index("b")]
        return x, shape or [1]

    def _forward(self, input: Tensor) -> Tensor:
        selected, shape = self._selected(input)
        output: Tensor = self._fields["output"].new(*shape)
        return output.copy(selected)

    def lower(self, graph: Builder, input: Value) -> Value:
        selected, shape = self._selected(graph.cast(input, self._fields["output"]))
        return reshaped(selected.clone(), *shape)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        gradInput = gradOutput.new(input.shape)
        self._selected(gradInput)[0].copy(gradOutput)
        return gradInput

    def __str__(self) -> str:
        return f"{self._label}({self._fields['inputShape']} -> {self._fields['outputShape']})"
