"""Decorators that watch a module while it runs."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._serial.objects import Object, register_class
from torch7rs._text import printable
from torch7rs.graph import Builder
from torch7rs.nn._containers.wrappers import Decorator
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, leaves

_ids = itertools.count(1)


@register_class("nn.NaN")
class NaN(Decorator):
    """Raises as soon as `module` gives a NaN, and says where it came from. `id` tells several apart."""

    def __init__(self, module: Module, id: int | str | None = None) -> None:
        super().__init__(module)
        self._set(id=next(_ids) if id is None else id)

    def _check(self, **places: Value) -> None:
        """Raise if the last of `places` holds a NaN, naming the first that does."""
        spoilt = [
            name
            for name, value in places.items()
            if any(isinstance(x, Tensor) and x.dim() and t7.ne(x, x).any() for x in leaves(value))
        ]
        if spoilt and spoilt[-1] == list(places)[-1]:
            raise ValueError(f"NaN found in {spoilt[0]} of module {self}")

    def _forward(self, input: Value) -> Value:
        output = super()._forward(input)
        self._check(input=input, parameters=self.parameters(), output=output)
        return output

    def lower(self, graph: Builder, input: Value) -> Value:
        return super().lower(graph, input)

    def _backward(self, input: Value, gradOutput: Value) -> Value:
        gradInput = super()._backward(input, gradOutput)
        self._check(gradOutput=gradOutput, gradInput=gradInput)
        return gradInput

    def accGradParameters(self, input: Value, gradOutput: Value, scale: float = 1) -> None:
        super().accGradParameters(input, gradOutput, scale)
        self._check(gradParameters=self.gradParameters())

    def _heading(self) -> str:
        return f"{self._label}({self._fields['id']})"


@register_class("nn.Profile")
class Profile(Decorator):
    """Prints how long `module` took, after every `print_interval` passes in either direction."""

    def __init__(self, module: Module, print_interval: int = 100, name: str | None = None) -> None:
        super().__init__(module)
        self._set(module=module, print_interval=print_interval, name=name or module._label, timer=Object("torch.Timer"))
        self._set(numFwds=0, numBwds=0, summedFwdTime=0, summedBwdTime=0)

    def _timed(self, short: str, direction: str, run: Callable[[], Value]) -> Value:
        fields, start = self._fields, time.perf_counter()
        result = run()
        count, seconds = fields[f"num{short}s"] + 1, fields[f"summed{short}Time"] + time.perf_counter() - start
        if count >= fields["print_interval"]:
            print(f"{printable(str(fields['name']))} took {seconds:.3f} seconds for {count} {direction} passes")
            count = seconds = 0
        fields[f"num{short}s"], fields[f"summed{short}Time"] = count, seconds
        return result

    def _forward(self, input: Value) -> Value:
        return self._timed("Fwd", "forward", lambda: Decorator._forward(self, input))

    def lower(self, graph: Builder, input: Value) -> Value:
        return super().lower(graph, input)

    def updateGradInput(self, input: Value, gradOutput: Value) -> Value:
        return self._timed("Bwd", "backward", lambda: Decorator.updateGradInput(self, input, gradOutput))
