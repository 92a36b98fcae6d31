"""LuaJIT with Torch7's packages, on the same tensors as Python. Lua is not a sandbox: run only code you trust."""

from .._engine import LuaError
from ._bridge import Function, Table, Value
from ._runtime import Runtime

__all__ = ["Function", "LuaError", "Runtime", "Table", "Value"]
