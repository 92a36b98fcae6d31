"""Recording nodes: calls of layers, and the effect of in-place layers on views."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

from torch7rs._engine import Tensor
from torch7rs.graph._constants import Constants, place
from torch7rs.graph._layers import EagerCall, check_lowering, label_of, positions_in
from torch7rs.graph._nodes import LoweringError, Node, Scope, flattened, refilled
from torch7rs.graph._sizes import Dim, FreeSize, Space, example, examples, same
from torch7rs.graph._variables import Variable, dtype_of


@dataclass
class _Frame:
    layer: Any
    scope: Scope
    positions: dict[int, str] | None = None


class Recorder:
    """The part of `Builder` that knows no operation."""

    def __init__(self, model: Any, space: Space | None, eager: bool) -> None:
        self.nodes: list[Node] = []
        self.notes: dict[Any, Any] = {}
        """For what one layer leaves for another, as a max pooling does for the unpooling."""
        self._space, self._eager = space, eager
        self._frames: list[_Frame] = []
        self._constants = Constants(model, self)
        self._views: dict[Variable, Node] = {}
        self._written: dict[Variable, Variable] = {}
        self._replayed: dict[tuple[Variable, Variable], Variable] = {}
        self._outermost = Scope(label_of(model))

    def call(self, layer: Any, input: Any, name: str | None = None) -> Any:
        """Lower a layer that this one holds, and return its output. `name` replaces the layer's field of that name."""
        with self.inside(layer, name) as scope:
            try:
                check_lowering(layer)
                return layer.lower(self, input)
            except LoweringError as error:
                if not self._eager or hasattr(error, "scope") or not hasattr(type(layer), "forward"):
                    raise
            return self._call_eagerly(layer, input, scope)

    @contextmanager
    def inside(self, layer: Any, name: str | None = None) -> Iterator[Scope]:
        """Count what is recorded as the work of `layer`, and have errors say so."""
        scope = self._scope_for(layer, name)
        self._frames.append(_Frame(layer, scope))
        try:
            yield scope
        except Exception as error:
            if not hasattr(error, "scope") and len(error.args) == 1:
                if isinstance(error, KeyError):
                    error = ValueError(f"the field {error} is missing").with_traceback(error.__traceback__)
                error.args = (f"{scope}: {error}",)
                vars(error)["scope"] = scope
            raise error from error.__cause__
        finally:
            self._frames.pop()

    def _scope_for(self, layer: Any, name: str | None) -> Scope:
        given = name or getattr(layer, "_fields", {}).get("name")
        scope = Scope(label_of(layer), name=given if isinstance(given, str) else "")
        if self._frames:
            frame = self._frames[-1]
            if frame.positions is None:
                frame.positions = positions_in(frame.layer)
            scope.parent = frame.scope
            scope.position = ".".join(filter(None, (frame.scope.position, frame.positions.get(id(layer)))))
        return scope

    def refuse(self, reason: str) -> NoReturn:
        """Say that this layer, as it is set up, has no lowering. An export fails, and `nn.compile` runs the layer."""
        raise LoweringError(reason)

    def _call_eagerly(self, layer: Any, input: Any, scope: Scope) -> Any:
        call = EagerCall(layer, input)
        given, output = call.take_trial()
        results = flattened(output)
        outputs = [Variable(tuple(y.shape), dtype_of(y), self) for y in results]
        self.nodes.append(Node("opaque", [self.current(x) for x in call.inputs], [*outputs], {"call": call}, scope))
        # A layer that hands back its input's memory, in whatever shape, may have worked in place.
        sources = {place(x.view(-1)): variable for x, variable in zip(given, call.inputs, strict=True)}
        for number, (result, y) in enumerate(zip(results, outputs, strict=True)):
            if result.dim() and result.isContiguous() and (source := sources.get(place(result.view(-1)))) is not None:
                outputs[number] = source.copy(y).view(y.shape)
        return refilled(output, outputs)

    @contextmanager
    def apart(self) -> Iterator[list[Node]]:
        """Record into a list of its own, for the body of a loop. Writes to memory inside it are not seen after it."""
        outer = self.nodes, self._written, self._replayed
        self.nodes, self._written, self._replayed = [], dict(self._written), dict(self._replayed)
        try:
            yield self.nodes
        finally:
            self.nodes, self._written, self._replayed = outer

    def emit_node(
        self,
        op: str,
        inputs: Sequence[Variable | None],
        outputs: Sequence[tuple[Sequence[Dim], str]],
        **attributes: Any,
    ) -> list[Variable]:
        """Record an operation whose outputs have these shapes and types."""
        results = [Variable(shape, dtype, self) for shape, dtype in outputs]
        current = [None if x is None else self.current(x) for x in inputs]
        self.nodes.append(Node(op, current, results, attributes, self._scope()))
        return results

    def emit(
        self, op: str, inputs: Sequence[Any], shape: Sequence[Dim], dtype: str | None = None, **attributes: Any
    ) -> Variable:
        """Record an operation with one output, by default of the first input's type."""
        return self.emit_node(op, inputs, [(shape, dtype or inputs[0].dtype)], **attributes)[0]

    def unknown_size(self, most: Dim) -> Dim:
        """A size that depends on the elements."""
        if self._space is None:
            error = LoweringError("the size of the output depends on the elements")
            vars(error)["scope"] = self._frames[-1].scope  # Running the layer would not tell the size either.
            raise error
        return self._space.symbol(example(most))

    def constant(self, value: Any, dtype: str | None = None) -> Variable:
        """A tensor, a number or a free size as a variable. Operations call this on their operands by themselves.

        A tensor is not copied. If it is among the model's parameters, or a view of one, it stays trainable.
        """
        if isinstance(value, Variable):
            return value
        if isinstance(value, Tensor):
            return self._held(value, derived=False)
        if isinstance(value, FreeSize):
            return self.emit("full", [], (), dtype or "int64", value=value)
        if not isinstance(value, int | float):
            raise TypeError(f"expected a tensor, got {'a list' if isinstance(value, Sequence) else repr(value)}")
        number = Variable((), dtype or ("int64" if isinstance(value, int) else "float64"), self)
        number.value = value
        return number

    def parameter(self, value: Tensor | Variable) -> Variable:
        """Like `constant`, but a tensor that was computed from the layer's parameters is trainable too."""
        return self._held(value, derived=True) if isinstance(value, Tensor) else self.constant(value)

    def _held(self, x: Tensor, derived: bool) -> Variable:
        return self._constants.of(x, self._frames[-1].layer if self._frames else None, self._scope(), derived)

    # In-place layers. The graph itself never overwrites: a later read of the same memory is given the new variable.

    def emit_view(self, op: str, x: Variable, shape: Sequence[Dim], attributes: dict[str, Any]) -> Variable:
        view = self.emit(op, [x], shape, **attributes)
        self._views[view] = Node(op, [x], [view], attributes, self.nodes[-1].scope)
        self._replayed[view, self.nodes[-1].inputs[0]] = view
        return view

    def current(self, x: Variable) -> Variable:
        """The variable that holds what is now in the memory of `x`."""
        if (node := self._views.get(x)) is None:
            return self._written.get(x, x)
        source = self.current(node.inputs[0])
        if (x, source) not in self._replayed:
            view = self._replayed[x, source] = Variable(x.shape, x.dtype, self)
            self.nodes.append(Node(node.op, [source], [view], node.attributes, self._scope()))
        return self._replayed[x, source]

    def _scope(self) -> Scope:
        return self._frames[-1].scope if self._frames else self._outermost

    def is_contiguous(self, x: Variable) -> bool:
        if (node := self._views.get(x)) is None:
            return True
        source = node.inputs[0]
        if node.op in ("slice", "select"):
            whole_rows = math.prod(examples(source.shape[: node.attributes["dim"]])) == 1
            return whole_rows and node.attributes.get("step", 1) == 1 and self.is_contiguous(source)
        return node.op == "reshape" and self.is_contiguous(source)

    def overwrite(self, x: Variable, new: Variable) -> None:
        new = new.clone()  # a variable of its own, which is no view and is never overwritten
        if (node := self._views.get(x)) is None:
            self._written[x] = new
            return
        source = node.inputs[0]
        self.overwrite(source, self._with_view_replaced(node, source, new))
        self._replayed[x, self.current(source)] = new

    def _with_view_replaced(self, node: Node, source: Variable, new: Variable) -> Variable:
        attributes = node.attributes
        if node.op == "reshape":
            return self.emit("reshape", [new], source.shape)
        if node.op == "permute":
            return new.permute([attributes["order"].index(dim) for dim in range(new.dim())])
        if node.op == "expand" or attributes.get("step", 1) != 1:
            self.refuse("it works in place on an input whose elements repeat or are spread out")
        dim, start = attributes["dim"], attributes["index" if node.op == "select" else "start"]
        middle = new.unsqueeze(dim) if node.op == "select" else new
        stop = start + middle.size(dim)
        parts = [
            *([] if same(start, 0) else [self._piece(source, dim, 0, start)]),
            middle,
            *([] if same(stop, source.size(dim)) else [self._piece(source, dim, stop, source.size(dim) - stop)]),
        ]
        return self.emit("concat", parts, source.shape, dim=dim)

    def _piece(self, x: Variable, dim: int, start: Dim, length: Dim) -> Variable:
        return self.emit("slice", [x], x.resized(dim, length), dim=dim, start=start, step=1)
