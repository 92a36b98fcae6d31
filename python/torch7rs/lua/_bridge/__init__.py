"""Python's side of a Lua state: the values that cross, and the proxies of those that stay."""

from .proxies import Function, Table, Value
from .state import Bridge, Opaque, calling_bridge

__all__ = ["Bridge", "Function", "Opaque", "Table", "Value", "calling_bridge"]
