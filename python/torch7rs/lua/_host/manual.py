"""Help texts, for Lua's `dok`."""

from __future__ import annotations

import inspect
from functools import reduce
from itertools import takewhile
from pathlib import Path

import torch7rs

__all__ = ["definition", "describe"]

_PACKAGES = Path(__file__).parent.parent / "packages"


def describe(name: str) -> str | None:
    """What the Python API says about its counterpart of a name such as `torch.randn` or `nn.Linear`."""
    if "." not in name:
        return None
    try:
        found = reduce(getattr, name.removeprefix("torch.").split("."), torch7rs)
    except AttributeError:
        return None
    text = inspect.getdoc(found) if callable(found) else None
    return text and f"{name}, as Python has it. Lua counts from 1, and has no keywords.\n\n{text}"


def definition(source: str, line: int) -> str | None:
    """A Lua function's first line with the comment above it, from the `source` and the line that Lua gives."""
    path = Path(source.replace("@[torch7rs]", str(_PACKAGES)).removeprefix("@"))
    if not source.startswith("@") or not path.is_file():
        return None
    lines = [text.strip() for text in path.read_text("utf-8", "replace").split("\n")[:line]]
    comment = takewhile(lambda text: text.startswith("--"), reversed(lines[:-1]))
    return "\n".join([*reversed(list(comment)), *lines[-1:]])
