"""Torch7's printed tree of layers, bounded so that a cyclic or huge model still prints at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from torch7rs._serial.objects import Object
from torch7rs._text import printable, printable_lines
from torch7rs.nn._core.component import Component
from torch7rs.nn._core.errors import first_position
from torch7rs.nn._core.values import is_table, items

_MAX_DEPTH = 32
_MAX_LAYERS = 10_000
_REPEAT_COST = 20  # A small file can only make a large tree by repeating its containers.


@dataclass
class _Budget:
    depth: int = _MAX_DEPTH
    layers: int = _MAX_LAYERS
    shown: dict[int, Any] = field(default_factory=dict)

    def charge(self, child: Any) -> None:
        repeated = id(child) in self.shown and isinstance(child, Object) and "modules" in child
        self.shown[id(child)] = child
        self.layers -= _REPEAT_COST if repeated else 1


_budget: ContextVar[_Budget | None] = ContextVar("budget", default=None)


@contextmanager
def _one_level_down() -> Iterator[_Budget]:
    # A context variable, because children are printed by `str`, which users override and which takes no arguments.
    budget = _budget.get() or _Budget()
    token = _budget.set(budget)
    budget.depth -= 1
    try:
        yield budget
    finally:
        budget.depth += 1
        _budget.reset(token)


def texts_of(children: Sequence[Any]) -> list[str]:
    """What each child prints as, ending early with "..." if the tree is too large."""
    texts: list[str] = []
    with _one_level_down() as budget:
        for child in children:
            if budget.depth < 0 or budget.layers <= 0:
                return [*texts, "..."]
            budget.charge(child)
            texts.append(_text_of(child))
    return texts


def _text_of(child: Any) -> str:
    if isinstance(child, Component):
        text = child._safe_text()
    elif not isinstance(child, Object):
        return f"<{type(child).__name__}>"
    else:
        name, modules = printable(child._typename), child._fields.get("modules")
        text = listing(name, items(modules)) if is_table(modules) else name
    return printable_lines(text)


def heading_of(module: Any) -> str:
    """The first line of what a module prints as, without visiting its children."""
    token = _budget.set(_Budget(depth=0))
    try:
        return printable(_text_of(module).partition("\n")[0].removesuffix(" {"))
    finally:
        _budget.reset(token)


def _numbered(texts: Sequence[str]) -> list[str]:
    return [f"({number}): {text}" for number, text in enumerate(texts, first_position())]


def _indented(text: str, margin: str) -> str:
    return text.replace("\n", "\n" + margin)


def block(name: str, lines: Sequence[str]) -> str:
    """`name { ... }`, with `lines` indented inside."""
    return _indented("\n".join([f"{name} {{", *lines]), "  ") + "\n}"


def listing(name: str, children: Sequence[Any]) -> str:
    """Children one below another."""
    return block(name, _numbered(texts_of(children)))


def chain(name: str, children: Sequence[Any]) -> str:
    """Children that feed one another."""
    texts = texts_of(children)
    steps = "".join(f" -> ({number})" for number, _ in enumerate(texts, first_position()))
    return block(name, [f"[input{steps} -> output]", *_numbered(texts)])


def fan(name: str, children: Sequence[Any]) -> str:
    """Children side by side."""
    texts = _numbered(texts_of(children))
    branches = [f"  |`-> {_indented(text, '  |    ')}" for text in texts[:-1]]
    branches += [f"   `-> {_indented(text, '       ')}" for text in texts[-1:]]
    return block(name, ["input", *branches, "   ... -> output"])
