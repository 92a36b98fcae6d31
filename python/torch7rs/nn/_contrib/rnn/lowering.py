"""Step layers in a graph. A scan carries the states of all that are inside its step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from torch7rs.graph import Builder, Dim, Variable
from torch7rs.nn._core.values import Value, map_nested

_STATES = "the states of step layers"


@contextmanager
def stepping(graph: Builder, states: dict[Any, list[Value]]) -> Iterator[None]:
    """Let step layers read and replace their entries in `states`. One without an entry takes its first step."""
    outer, graph.notes[_STATES] = graph.notes.get(_STATES), states
    try:
        yield
    finally:
        graph.notes[_STATES] = outer


def states_in(graph: Builder) -> dict[Any, list[Value]]:
    states: dict[Any, list[Value]] | None = graph.notes.get(_STATES)
    if states is None:
        graph.refuse("it keeps a state from one call to the next: put it in nn.Sequencer, to take a whole sequence")
    return states


def zeros(graph: Builder, like: Value, shape: Sequence[Dim]) -> Variable:
    return graph.full(shape, 0, graph.constant(like).dtype)


def scan(graph: Builder, layer: Any, stacked: Value) -> Value:
    """The outputs of the step layer `layer` for a sequence."""
    # A first step, which is not recorded, finds the layers that have a state, and its shapes.
    found: dict[Any, list[Value]] = {}
    with graph.apart(), stepping(graph, found):
        layer.lower(graph, map_nested(lambda x: x.select(0, 0), stacked))
    first = [
        [map_nested(lambda x: zeros(graph, x, x.shape), part) if given is None else given for part, given in pairs]
        for pairs in (zip(state, each._given_state(), strict=True) for each, state in found.items())
    ]

    def step(input: Value, last: list[list[Value]]) -> tuple[Value, list[list[Value]]]:
        states = dict(zip(found, last, strict=True))
        with stepping(graph, states):
            return layer.lower(graph, input), list(states.values())

    return graph.scan(step, stacked, first)[0]
