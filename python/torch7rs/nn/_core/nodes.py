"""nngraph's nodes, and the two graphs that a `gModule` saves for Torch7 to run."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from torch7rs._serial.objects import Object, Table, register_class
from torch7rs.nn._core.values import Value, is_table, items

if TYPE_CHECKING:
    from typing_extensions import Self


@register_class("nngraph.Node")
class Node(Object):
    """One step of a graph. Calling a module makes one: `Linear(3, 2)()` has no source, `Tanh()(node)` has one."""

    def __init__(self, data: Table | None = None) -> None:
        data = Table() if data is None else data
        for name in ("annotations", "mapindex"):
            data.setdefault(name, Table())
        self._fields.update(data=data, id=0, children=Table(), visited=False, marked=False)

    def split(self, noutput: int) -> tuple[Node, ...]:
        """A node for each item of this node's output, a list of `noutput`."""
        if noutput < 2:
            raise ValueError(f"a node splits into at least 2, not {noutput}")
        whole = fed_by([self], nSplitOutputs=noutput)
        return tuple(fed_by([whole], selectindex=index, input=Table()) for index in range(1, noutput + 1))

    def annotate(self, annotations: Mapping[str, Any] | None = None, **more: Any) -> Self:
        """Add to `data.annotations`, as in `annotate(name="gate")`."""
        self["data"]["annotations"].update(annotations or {}, **more)
        return self


def _enlist(table: Table, value: Any) -> int:
    """Append to a table that maps positions to values and values back to positions. Returns the position."""
    if value not in table:
        position = len(table) // 2 + 1
        table[position], table[value] = value, position
    found: int = table[value]
    return found


def feed(node: Node, source: Node) -> None:
    """Make `source` the next argument of `node`."""
    _enlist(node["children"], source)
    _enlist(node["data"]["mapindex"], source["data"])


def fed_by(sources: Sequence[Node], **data: Any) -> Node:
    """A new node whose arguments are `sources`."""
    if len(set(sources)) < len(sources):
        raise ValueError("a node cannot take the same source twice: pass one of them through Identity()")
    node = Node(Table(data))
    for source in sources:
        feed(node, source)
    return node


def are_nodes(value: Value) -> bool:
    """Whether a module that is called with `value` is being placed in a graph."""
    given = items(value) if value is None or is_table(value) else [value]
    return value is None or (bool(given) and all(isinstance(item, Node) for item in given))


def node_for(module: Object, sources: Value) -> Node:
    """The node that runs `module` on no source, one or a list."""
    return fed_by([sources] if isinstance(sources, Node) else items(sources), module=module)


def sources_of(node: Node) -> Sequence[Node]:
    return items(node["children"])


def postorder(root: Node, following: Callable[[Node], Sequence[Node]]) -> list[Node]:
    """Every node that `root` leads to, each after all that follow it."""
    order, seen = [], {root}
    path = [(root, iter(following(root)))]
    while path:
        node, rest = path[-1]
        child = next((child for child in rest if child not in seen), None)
        if child is None:
            order.append(node)
            path.pop()
        else:
            seen.add(child)
            path.append((child, iter(following(child))))
    return order


def graph_fields(innode: Node, outnode: Node) -> dict[str, Any]:
    """The fields that describe a finished graph. Edges run backward as built; the forward graph has twin nodes."""
    edges, seen, pending = [], {outnode}, deque([outnode])
    while pending:
        node = pending.popleft()
        for source in sources_of(node):
            edges.append((node, source))
            if source not in seen:
                seen.add(source)
                pending.append(source)
    twins = {node: Node(node["data"]) for node in seen}
    originals = {twin: node for node, twin in twins.items()}
    backward, forward = _graph(edges), _graph([(twins[source], twins[node]) for node, source in edges])
    for twin in originals:
        twin["data"]["forwardNodeId"] = twin["id"]
    return {
        "bg": backward,
        "fg": forward,
        "innode": twins[innode],
        "outnode": outnode,
        "forwardnodes": [twins[node] for node in postorder(outnode, sources_of)],
        "backwardnodes": [originals[twin] for twin in postorder(twins[innode], sources_of)],
    }


def _graph(edges: Sequence[tuple[Node, Node]]) -> Object:
    nodes, links = Table(), Table()
    for start, end in edges:
        _enlist(links, Object("graph.Edge", {"from": start, "to": end}))
        start["id"], end["id"] = _enlist(nodes, start), _enlist(nodes, end)
        _enlist(start["children"], end)
    return Object("graph.Graph", {"nodes": nodes, "edges": links})
