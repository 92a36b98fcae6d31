"""What the loader asks about a saved function that this LuaJIT cannot load."""

from __future__ import annotations

from ...._engine import Storage
from ...._serial import bytecode

__all__ = ["is_empty"]


def is_empty(dump: Storage) -> bool:
    return bytecode.is_empty(bytes(memoryview(dump)))
