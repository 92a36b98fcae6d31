"""Gives tensors, storages, generators, tables and objects their support for `pickle`, `copy`, `repr` and `getsizeof`.

What walks a graph is imported on first use, which keeps `import torch7rs` quick.
"""

from __future__ import annotations

from .._engine import Generator, Storage, Tensor
from .objects import Node, Object
from .pickling import reduce_generator, reduce_storage, reduce_tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _copy_tensor(self: Tensor) -> Tensor:
    return self.clone()


def _deepcopy_tensor(self: Tensor, memo: dict[int, object]) -> Tensor:
    from copy import deepcopy

    if self.dim() == 0:
        return type(self)()
    # Through `memo`, views of one storage become views of one copy.
    return type(self)(deepcopy(self.storage(), memo), self.storageOffset(), self.size(), self.stride())


def _copy_storage(self: Storage, memo: object = None) -> Storage:
    return self[:]


def _repr_node(self: Node) -> str:
    from .repr import bounded_repr

    return bounded_repr(self)


def _reduce_node(self: Node) -> tuple[Any, ...]:
    from .graph_pickle import reduce_graph

    return reduce_graph(self)


def _copy_node(self: Node) -> Node:
    from .graph import shallow_copy

    return shallow_copy(self)


def _deepcopy_node(self: Node, memo: dict[int, Any]) -> Node:
    from .graph import deep_copy

    return deep_copy(self, memo)


def _sizeof_object(self: Object) -> int:
    """Dask looks inside lists and dicts by itself, but takes an object's word for its size."""
    from .graph import storages_of

    return object.__sizeof__(self) + sum(storage.__sizeof__() for storage in storages_of(self))


def install() -> None:
    methods: dict[type, dict[str, object]] = {
        Tensor: {"__reduce_ex__": reduce_tensor, "__copy__": _copy_tensor, "__deepcopy__": _deepcopy_tensor},
        Storage: {"__reduce_ex__": reduce_storage, "__copy__": _copy_storage, "__deepcopy__": _copy_storage},
        Generator: {"__reduce_ex__": reduce_generator},
        Node: {
            "__repr__": _repr_node,
            "__reduce__": _reduce_node,
            "__copy__": _copy_node,
            "__deepcopy__": _deepcopy_node,
        },
        Object: {"__sizeof__": _sizeof_object},
    }
    for owner, named in methods.items():
        for name, method in named.items():
            setattr(owner, name, method)
