"""From a model and an example of its input to a graph."""

from __future__ import annotations

from collections import Counter
from typing import Any

from torch7rs._engine import Tensor
from torch7rs.graph._builder import Builder
from torch7rs.graph._nodes import Graph, flattened, nested_map
from torch7rs.graph._passes import simplify
from torch7rs.graph._sizes import Dim, FreeSize, Space, atom_of
from torch7rs.graph._variables import Variable, dtype_of


def lower(model: Any, example: Any, *, free: bool = False, eager: bool = False) -> Graph:
    """The graph of what `model` computes in evaluation mode. No kernel runs, and the constants are the model's own.

    Only the types and shapes of `example` count, so a `Variable(shape, dtype)` can stand for a tensor. With `free`,
    every size that the model does not depend on is a `FreeSize`, and dropout is kept; otherwise all sizes are ints.
    With `eager`, a layer that has no lowering becomes an "opaque" node, whose attribute `call` runs that very layer in
    the mode that it is in. A copy of the layer is run once to find the shapes.
    """
    if hasattr(type(model), "_accept"):
        example = model._accept(example)
    shapes = [tuple(x.shape) for x in flattened(example) if isinstance(x, Tensor | Variable)]
    sizes = [size for shape in shapes for size in shape]
    if not free:
        return simplify(_record(model, example, sizes, None, eager), drop={"identity", "dropout"})
    # Each size of the inputs names the first that it has to equal, or is `None` once it is fixed. The model is lowered
    # until it assumes nothing more.
    leaders: list[int | None] = list(range(len(sizes)))
    while True:
        space = Space()
        symbols = [space.symbol(size) for size in sizes]
        dims = [size if leader is None else symbols[leader] for size, leader in zip(sizes, leaders, strict=True)]
        graph = _record(model, example, dims, space, eager)
        if (settled := _settled(leaders, space)) == leaders:
            break
        leaders = settled
    if any(symbol >= len(sizes) for symbols_met in (space.fixed, *space.entangled) for symbol in symbols_met):
        raise ValueError("a layer needs a fixed size, but is given one that depends on the elements of the input")
    _name_sizes(graph.inputs)
    return simplify(graph, drop={"identity"})


def _record(model: Any, example: Any, sizes: list[Dim], space: Space | None, eager: bool) -> Graph:
    builder, graph, remaining = Builder(model, space, eager), Graph([]), iter(sizes)

    def declare(x: Any) -> Any:
        if not isinstance(x, Tensor | Variable):
            return x
        graph.inputs.append(Variable([next(remaining) for _ in x.shape], dtype_of(x), builder))
        return graph.inputs[-1]

    output = builder.call(model, nested_map(declare, example))
    graph.result = nested_map(lambda y: builder.current(builder.constant(y)), output)
    graph.nodes, graph.outputs = builder.nodes, flattened(graph.result)
    return graph


def _settled(leaders: list[int | None], space: Space) -> list[int | None]:
    """`leaders` after the assumptions of one lowering, of which those that fix the fewest sizes go first."""
    count, settled = len(leaders), list(leaders)
    for first, second in space.merged:
        if max(first, second) < count and (old := settled[max(first, second)]) != (new := settled[min(first, second)]):
            settled = [new if leader == old else leader for leader in settled]
    fixed = space.fixed if space.fixed or settled != leaders else next(iter(space.entangled), frozenset())
    lost = {settled[symbol] for symbol in fixed if symbol < count}
    return [None if leader in lost else leader for leader in settled]


def _name_sizes(inputs: list[Variable]) -> None:
    """Give each free size of the inputs a name of its own."""
    free = {atom_of(size): dim for x in inputs for dim, size in enumerate(x.shape) if isinstance(size, FreeSize)}
    seen: Counter[str] = Counter()
    for atom, dim in free.items():
        if atom is not None:
            name = atom.name or ("size" if dim else "batch")
            seen[name] += 1
            atom.name = name if seen[name] == 1 else f"{name}_{seen[name]}"
