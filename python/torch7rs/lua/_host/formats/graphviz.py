"""Drawing graphs, for Lua's `graph` package."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

__all__ = ["render"]


def render(source: str, algorithm: str, name: str) -> None:
    """Lay out DOT source with Graphviz, into a file of the format that its extension names."""
    program, path = shutil.which("dot"), Path(name)
    if program is None:
        raise FileNotFoundError("drawing a graph needs Graphviz, whose program `dot` is not on PATH")
    command = [program, f"-K{algorithm}", f"-T{path.suffix.removeprefix('.')}"]
    path.write_bytes(subprocess.run(command, input=source.encode(), stdout=subprocess.PIPE, check=True).stdout)
