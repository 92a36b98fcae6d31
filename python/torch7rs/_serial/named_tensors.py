"""Dotted names for the values in an object graph."""

from __future__ import annotations

from .._engine import Tensor
from .objects import BooleanKey, LuaFunction, Object

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Iterator
    from typing import Any

CONTAINERS = (list, tuple, dict, Object, LuaFunction)
LONE_TENSOR = "tensor"

# Names grow with depth, so together they can be quadratic in the size of the file.
_NAMES_ALLOWANCE = 32 << 20
_ALLOWANCE_PER_NAME = 1024


def contents(container: Any) -> Any:
    """The list or mapping that holds a container's entries."""
    if isinstance(container, Object):
        return container._fields
    return {"upvalues": container.upvalues} if isinstance(container, LuaFunction) else container


def entries(container: Any) -> Iterator[tuple[Any, Any]]:
    """Each step into a container and the value there. A key that is a table or a tensor is an entry itself."""
    held = contents(container)
    if isinstance(held, (list, tuple)):
        yield from enumerate(held)
        return
    for position, (key, value) in enumerate(held.items()):
        if isinstance(key, (bool, BooleanKey)):
            yield "true" if key else "false", value
        elif isinstance(key, bytes):
            yield key.decode(errors="surrogateescape"), value
        elif isinstance(key, (str, int, float)) or type(key).__module__ == "numpy":
            yield key, value
        else:
            yield f"<key {position}>", key
            yield f"<value {position}>", value


class Homes:
    """Where each container of a graph lives: the nearest place to the root that holds it.

    Entering containers only at home visits each once, so sharing and cycles cost nothing.
    """

    def __init__(self, root: object) -> None:
        self.containers: list[Any] = [root] if isinstance(root, CONTAINERS) else []
        self._homes: dict[int, tuple[Any, int, Any]] = {id(root): (None, 0, None)}
        for parent in self.containers:  # The list grows: this is a breadth-first search.
            for position, (step, child) in enumerate(entries(parent)):
                if isinstance(child, CONTAINERS) and id(child) not in self._homes:
                    self._homes[id(child)] = parent, position, step
                    self.containers.append(child)

    def is_home(self, container: object, parent: object, position: int) -> bool:
        home = self._homes[id(container)]
        return home[0] is parent and home[1] == position

    def steps_up(self, container: object) -> Iterator[Any]:
        """The steps that lead to a container, last first."""
        container, _, step = self._homes[id(container)]
        while container is not None:
            yield step
            container, _, step = self._homes[id(container)]


def unused_name(name: str, taken: Container[str], counts: dict[str, int]) -> str:
    """`name`, or else `name#2`, `name#3`...; `counts` remembers how far each got."""
    candidate = name
    while candidate in taken:
        counts[name] = counts.get(name, 1) + 1
        candidate = f"{name}#{counts[name]}"
    return candidate


def named_tensors(obj: object) -> dict[str, Tensor]:
    """Every tensor reachable from `obj`, under a name such as "model.modules.0.weight".

    List positions count from 0. A shared table or object is entered once, by its shortest path. If two paths
    spell the same name, the later ends in "#2". A lone tensor is named "tensor".
    """
    if isinstance(obj, Tensor):
        return {LONE_TENSOR: obj}
    homes = Homes(obj)
    named: dict[str, Tensor] = {}
    counts: dict[str, int] = {}
    allowance = _NAMES_ALLOWANCE
    path: list[str] = []
    stack = [(root, enumerate(entries(root))) for root in homes.containers[:1]]
    while stack:
        parent, remaining = stack[-1]
        for position, (step, child) in remaining:
            if isinstance(child, Tensor):
                name = ".".join([*path, str(step)])
                allowance += _ALLOWANCE_PER_NAME - len(name)
                if allowance < 0:
                    raise ValueError(f"the tensors' names would exceed 32 MiB: they are nested {len(stack)} deep")
                named[unused_name(name, named, counts)] = child
            elif isinstance(child, CONTAINERS) and homes.is_home(child, parent, position):
                path.append(str(step))
                stack.append((child, enumerate(entries(child))))
                break
        else:
            stack.pop()
            del path[-1:]
    return named
