"""How an export finds a free size when it runs: by measuring the tensors that it has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Literal, NamedTuple, TypeAlias

from torch7rs.graph import Dim, FreeSize, Graph, Node, Variable
from torch7rs.graph._sizes import atom_of, exact_quotient, key_of, same, symbols_of


class Measure(NamedTuple):
    tensor: Variable
    dim: int


class Arithmetic(NamedTuple):
    op: Literal["add", "mul", "quotient", "maximum"]
    left: Formula
    right: Formula


Formula: TypeAlias = int | Measure | Arithmetic


def _varying_part(size: FreeSize) -> object:
    return key_of(size - size.terms.get((), 0))


def _combined(op: Literal["add", "mul"], left: Formula, right: Formula) -> Formula:
    neutral = int(op == "mul")
    return left if right == neutral else right if left == neutral else Arithmetic(op, left, right)


class Ruler:
    """Follows the nodes in order, and knows the latest tensor that has each free size."""

    def __init__(self, outer: Ruler | None = None) -> None:
        self._latest: dict[object, Measure] = dict(outer._latest) if outer else {}

    def note(self, tensors: Iterable[Variable]) -> None:
        for x in tensors:
            free = [(dim, size) for dim, size in enumerate(x.shape) if isinstance(size, FreeSize)]
            self._latest.update((_varying_part(size), Measure(x, dim)) for dim, size in free)

    def formula(self, size: Dim, near: Sequence[Variable | None]) -> Formula:
        """`size` from the sizes of the tensors `near` if possible, and else from earlier ones."""
        if isinstance(size, int):
            return size
        close = [Measure(x, dim) for x in near if x is not None for dim in range(x.dim())]
        close = [measure for measure in close if isinstance(measure.tensor.shape[measure.dim], FreeSize)]
        earlier = self._latest.get(_varying_part(size))
        for measure in [*close, *filter(None, [earlier])]:
            if isinstance(offset := size - measure.tensor.shape[measure.dim], int):
                return _combined("add", measure, offset)
        for measure in close:
            if (factor := exact_quotient(size, measure.tensor.shape[measure.dim])) is not None:
                return _combined("mul", measure, self.formula(factor, near))
        if (atom := atom_of(size)) is not None and atom.kind != "symbol":
            left, right = (self.formula(operand, near) for operand in atom.operands)
            return Arithmetic(atom.kind, left, right)
        total: Formula = 0
        for monomial, count in sorted(size.terms.items(), key=lambda term: (not term[0], term[1] < 0)):
            factors = [*(self.formula(FreeSize(size.space, {(i,): 1}), near) for i in monomial), count]
            total = _combined("add", total, reduce(lambda a, b: _combined("mul", a, b), factors))
        return total


def from_either_end(position: Dim, size: Dim) -> Dim:
    """A position as an int if it can be one, by counting from the end as negative subscripts do."""
    from_end = position - size
    return from_end if isinstance(position, FreeSize) and isinstance(from_end, int) and from_end else position


def slice_bounds(node: Node) -> tuple[Dim, Dim | None]:
    """The start and stop of a "slice" node as Python writes them."""
    dim, start, step = (node.attributes[name] for name in ("dim", "start", "step"))
    size, stop = node.inputs[0].shape[dim], start + (node.output.shape[dim] - 1) * step + 1
    return from_either_end(start, size), None if same(stop, size) else from_either_end(stop, size)


def whole_scales(node: Node) -> list[int] | None:
    """The factors of a "resize" node, if they are whole numbers."""
    scales = [exact_quotient(new, old) for new, old in zip(node.output.shape, node.inputs[0].shape, strict=True)]
    whole = [scale for scale in scales[2:] if isinstance(scale, int)]
    return whole if len(whole) == len(scales) - 2 else None


def named_shapes(graph: Graph) -> tuple[list[tuple[int | str, ...]], list[tuple[int | str, ...]]]:
    """The shapes of the inputs and of the outputs, with names for the free sizes."""
    names: dict[object, str] = {}
    seen: Counter[str] = Counter()

    def name(size: Dim) -> int | str:
        if isinstance(size, int):
            return size
        if (atom := atom_of(size)) and atom.name:
            return atom.name
        if key_of(size) not in names:
            sources = [size.space.atoms[symbol].name for symbol in symbols_of(size)]
            stem = f"output_{sources[0] if len(sources) == 1 and sources[0] else 'size'}"
            seen[stem] += 1
            names[key_of(size)] = stem if seen[stem] == 1 else f"{stem}_{seen[stem]}"
        return names[key_of(size)]

    inputs, outputs = ([tuple(map(name, x.shape)) for x in tensors] for tensors in (graph.inputs, graph.outputs))
    return inputs, outputs
