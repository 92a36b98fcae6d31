"""Running Lua from Python."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

from ._bridge import Bridge, Table

if TYPE_CHECKING:
    from typing_extensions import Self

    from .._engine import LuaReference


class Runtime:
    """An independent LuaJIT state with `torch`, `paths` and `sys` loaded.

    Tensors and storages are shared with Lua, not copied. Lua's tables arrive as live proxies, and Python's lists and
    dicts go as new tables. No result is None, and several are a tuple. A Lua error raises `LuaError`.
    """

    __module__ = "torch7rs.lua"

    def __init__(self) -> None:
        self._bridge = Bridge()
        self._bridge.ask("require", "torch")

    @property
    def globals(self) -> Table:
        """Lua's table of global variables."""
        table: Table = self._bridge.ask("globals")
        return table

    def execute(self, source: str | bytes, *args: object) -> Any:
        """Run statements, which see `args` as `...`, and give what they return."""
        return self._run(self._bridge.state.load(source, "=(lua)"), *args)

    def eval(self, expression: str | bytes, *args: object) -> Any:
        """The value of an expression, which sees `args` as `...`."""
        if isinstance(expression, bytes):
            return self.execute(b"return " + expression, *args)
        return self.execute("return " + expression, *args)

    def dofile(self, path: str | os.PathLike[str], *args: object) -> Any:
        """Run a file, which sees `args` as `...`, and give what it returns."""
        name = os.fsdecode(path)
        open(name, "rb").close()  # A missing file is an OSError, as anywhere else in Python.
        return self._run(self._bridge.helpers["dofile"], name, *args)

    def require(self, name: str) -> Any:
        """Load a module as Lua's `require` does, and give it."""
        return self._run(self._bridge.helpers["require"], name)

    def close(self) -> None:
        """Free the state now, closing the files that it left open. Tensors stay valid; proxies do not."""
        self._bridge.close(wait=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._bridge.close(wait=error is None)

    def _run(self, function: LuaReference, *args: object) -> Any:
        if sys.stdout is not None:  # Lua prints through C's buffer, which would overtake Python's.
            sys.stdout.flush()
        return self._bridge.call(function, *args)
