"""Containers around a single module."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import TYPE_CHECKING, Any

from torch7rs._engine import Tensor
from torch7rs._serial.objects import List, register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.container import Router, Step
from torch7rs.nn._core import tree
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, reshaped

if TYPE_CHECKING:
    from typing_extensions import Self


class _Wrapper(Router):
    def _inner(self) -> Any:
        if not self._children():
            raise ValueError("there is no module to run")
        return self._children()[0]

    def _forward(self, input: Value) -> Value:
        return self._run(0, self._inner(), input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.call(self._inner(), input)

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        return self._step(step, 0, self._inner(), input, gradOutput)

    def _heading(self) -> str:
        return self._label

    def __str__(self) -> str:
        return " @ ".join([self._heading(), *tree.texts_of(self._children()[:1])])


@register_class("nn.Decorator")
class Decorator(_Wrapper):
    """Runs `module` unchanged: a base for classes that add something around it."""

    def __init__(self, module: Module) -> None:
        super().__init__()
        self.add(module)

    # Until 2017 the module was also in the field `module`, and at first only there.

    def _children(self) -> Sequence[Any]:
        return super()._children() or ([self._fields["module"]] if "module" in self._fields else ())

    def _set_children(self, children: Sequence[Any]) -> None:
        super()._set_children(children)
        if "module" in self._fields:
            self._set(module=children[0] if children else None)


@register_class("nn.Bottle")
class Bottle(Decorator):
    """Runs a module that takes `nInputDim` dimensions on an input with more, by merging the leading ones."""

    def __init__(self, module: Module, nInputDim: int = 2, nOutputDim: int | None = None) -> None:
        super().__init__(module)
        nOutputDim = nInputDim if nOutputDim is None else nOutputDim
        self._set(nInputDim=nInputDim, nOutputDim=nOutputDim, dimDelta=nInputDim - nOutputDim)
        self._set(inShape=Tensor(nInputDim), outShape=Tensor(nOutputDim))

    def _leading(self, input: Tensor) -> tuple[int, ...]:
        """The sizes that are merged, or none if the module takes the input as it is."""
        extra = input.dim() - self._fields["nInputDim"]
        return tuple(input.shape[: extra + 1]) if extra > 0 else ()

    def _forward(self, input: Value) -> Value:
        return self._around(super()._forward, input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._around(lambda x: graph.call(self._inner(), x), input)

    def _around(self, run: Callable[[Value], Value], input: Value) -> Value:
        leading = self._leading(input)
        output = run(_merged(input, leading))
        if not leading:
            return output
        if output.dim() != self._fields["nOutputDim"] or output.size(0) % prod(leading[:-1]):
            wanted = f"{self._fields['nOutputDim']} dimensions"
            raise ValueError(f"expected the module to give a batch of {wanted}, got shape {tuple(output.shape)}")
        return reshaped(output, *leading[:-1], -1, *output.shape[1:])

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        leading = self._leading(input)
        return super()._propagate(_merged(input, leading), _merged(gradOutput, leading), step)

    def _collect(self, input: Value, propagated: Value) -> Value:
        return None if propagated is None else reshaped(propagated, *input.shape)


def _merged(x: Tensor, leading: Sequence[int]) -> Tensor:
    return reshaped(x, -1, *x.shape[len(leading) :]) if leading else x


@register_class("nn.GPU")
class GPU(Decorator):
    """Placed a module on a device. Here it runs the module on the CPU."""

    def __init__(self, module: Module, device: int, outdevice: int | None = None) -> None:
        super().__init__(module)
        self._set(device=device, outdevice=device if outdevice is None else outdevice)

    def _heading(self) -> str:
        return f"{self._label}({int(self._fields['device'])})"


@register_class("nn.DataParallelTable")
class DataParallelTable(_Wrapper):
    """Split a batch among replicas on several devices. Here the first replica takes the whole batch."""

    def __init__(self, dimension: int, flattenParams: bool = False, usenccl: bool = False) -> None:
        super().__init__()
        self._set(dimension=dimension, flattenParams=flattenParams, usenccl=usenccl, gpuAssignments=List())

    def add(self, module: Module, gpus: int | Sequence[int] = 1) -> Self:
        """Append the replica for the devices `gpus`."""
        super().add(module)
        self._set_items(
            "gpuAssignments", [*self._items("gpuAssignments"), *([gpus] if isinstance(gpus, int) else gpus)]
        )
        return self

    def _learners(self) -> list[Module]:
        return self._members()[:1]

    def _named_children(self) -> list[tuple[str, Any]]:
        return super()._named_children()[:1]
