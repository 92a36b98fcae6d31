"""nngraph's `gModule`: modules wired as a directed graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from torch7rs._serial.objects import List, Table, register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.container import Router, Step
from torch7rs.nn._core.errors import child_position
from torch7rs.nn._core.nodes import Node, fed_by, feed, graph_fields, postorder, sources_of
from torch7rs.nn._core.values import Value, describe, entries, items, sum_nested, zeros_nested

if TYPE_CHECKING:
    from typing_extensions import Self


def _bare(arguments: Sequence[Value]) -> Value:
    """One source is passed bare, several as a list."""
    return arguments[0] if len(arguments) == 1 else list(arguments)


def _check_wiring(inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
    for name, nodes in (("inputs", inputs), ("outputs", outputs)):
        if not nodes or not all(isinstance(node, Node) for node in nodes):
            raise TypeError(f"{name} must be a list of nodes, which calling a module makes, as in Identity()()")
    if len(set(inputs)) < len(inputs) or any(sources_of(node) for node in inputs):
        raise ValueError("each input must be a different node that has no source, and belongs to no other graph")
    starts = {node for node in postorder(fed_by(outputs), sources_of) if not sources_of(node)}
    if unused := [index for index, node in enumerate(inputs) if node not in starts]:
        raise ValueError(f"inputs[{unused[0]}] leads to no output")
    if len(starts) > len(inputs):
        raise ValueError("the outputs depend on a node that has no source and is not among the inputs")


@register_class("nn.gModule")
class gModule(Router):
    """The graph that leads from the nodes `inputs` to the nodes `outputs`. Several of either make a list.

    A node is known by its `data` table, which the forward and the backward graph share.
    """

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        super().__init__()
        inputs, outputs = items(inputs), items(outputs)
        _check_wiring(inputs, outputs)
        innode = fed_by([], input=Table())
        for node, source in zip(inputs, innode.split(len(inputs)) if len(inputs) > 1 else [innode], strict=True):
            feed(node, source)
        self._set(**graph_fields(innode, fed_by(outputs, input=Table())), verbose=False, nInputs=len(inputs))
        for name in ("forwardnodes", "backwardnodes"):
            self._set_items(name, self._items(name))
        self._set_items("modules", self._children())

    def _steps(self) -> list[Any]:
        """The `data` of every node, in running order."""
        return [node["data"] for node in self._items("forwardnodes")]

    def _children(self) -> Sequence[Any]:
        return [data["module"] for data in self._steps() if "module" in data]

    def _set_children(self, children: Sequence[Any]) -> None:
        steps = [data for data in self._steps() if "module" in data]
        if len(steps) != len(children):
            raise TypeError("modules cannot be added to a finished graph or removed from it, only replaced")
        for data, module in zip(steps, children, strict=True):
            data["module"] = module
        super()._set_children(children)

    def _position(self, index: int) -> str:
        """Where the module of the node at `index` is. Old files have no `modules`."""
        if "modules" in self._fields:
            return child_position(sum("module" in data for data in self._steps()[:index]))
        return child_position(index, "forwardnodes") + ".data.module"

    def _positions(self) -> Iterator[tuple[str, Any]]:
        if "modules" in self._fields:
            return super()._positions()
        return ((self._position(i), data["module"]) for i, data in enumerate(self._steps()) if "module" in data)

    def _forward(self, input: Value) -> Value:
        return self._flow(input, None)

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._flow(input, graph)

    def _flow(self, input: Value, graph: Builder | None) -> Value:
        """Take the input through the nodes, whose modules run, or are lowered into `graph`."""
        start = self._fields["innode"]["data"]
        values: dict[Any, Value] = {}
        for index, data in enumerate(self._steps()):
            sources = () if data is start else items(data.get("mapindex"))
            if not all(source in values for source in sources):
                raise ValueError(f"{child_position(index, 'forwardnodes')} comes before one of its sources")
            arguments = [input] if data is start else [values[source] for source in sources]
            if graph is None:
                data["input"] = List(arguments)
            values[data] = self._evaluate(index, data, _bare(arguments), graph)
        end = self._fields["outnode"]["data"]
        if end not in values:
            raise ValueError("outnode is not among forwardnodes")
        return values[end]

    def _evaluate(self, index: int, data: Any, value: Value, graph: Builder | None) -> Value:
        if (selected := data.get("selectindex")) is not None:
            if selected < 1:
                raise ValueError(f"selectindex counts from 1, but is {selected}")
            return entries(value, selected, "values")[selected - 1]
        if "module" in data and graph is not None:
            value = graph.call(data["module"], value, data.get("annotations", {}).get("name"))
        elif "module" in data:
            value = self._run(index, data["module"], value)
        if (count := data.get("nSplitOutputs")) is not None and len(entries(value, None, "values")) != count:
            raise ValueError(f"expected a list of {count} values, got {describe(value)}")
        return value

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        start = self._fields["innode"]["data"]
        # The gradients that have reached each node: for its whole value, and by index for items of it.
        whole: defaultdict[Any, list[Value]] = defaultdict(list, {self._fields["outnode"]["data"]: [gradOutput]})
        parts: dict[Any, list[tuple[Value, list[Value]]]] = {}
        for index, data in reversed(list(enumerate(self._steps()))):
            if data in parts:
                whole[data].append([_total(item, terms) for item, terms in parts.pop(data)])
            gradient = sum_nested(whole.pop(data, []))
            if data is start:
                return gradient
            if gradient is None:
                continue
            sources, arguments = items(data["mapindex"]), items(data.get("input"))
            if len(arguments) != len(sources):
                raise ValueError("forward must run before backward")
            if (selected := data.get("selectindex")) is not None:
                slots = parts.setdefault(sources[0], [(item, []) for item in entries(arguments[0], None, "values")])
                slots[selected - 1][1].append(gradient)
                continue
            if "module" in data:
                gradient = self._step(step, index, data["module"], _bare(arguments), gradient)
            if gradient is not None and sources:
                shares = [gradient] if len(sources) == 1 else entries(gradient, len(sources), "gradients")
                for source, share in zip(sources, shares, strict=True):
                    whole[source].append(share)
        return None

    def clearState(self) -> Self:
        for data in self._steps():
            for name in ("input", "gradOutput", "gradOutputBuffer"):
                data.pop(name, None)
        return super().clearState()


def _total(value: Value, gradients: list[Value]) -> Value:
    return sum_nested(gradients) if gradients else zeros_nested(value)
