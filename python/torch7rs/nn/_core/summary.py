"""A model as a table of its layers, for notebooks."""

from __future__ import annotations

from html import escape

from torch7rs._engine import Tensor
from torch7rs._serial.objects import Object
from torch7rs._serial.repr import size_text
from torch7rs._text import printable
from torch7rs.nn._core.tree import heading_of
from torch7rs.nn._core.walk import is_known, walk

_MAX_ROWS = 500
_MAX_INDENT = 16


def _parameters(module: Object) -> dict[str, Tensor]:
    names = getattr(type(module), "_learned", ("weight", "bias"))
    return {name: x for name in names if isinstance(x := module._fields.get(name), Tensor) and x.dim()}


def _row(position: str, layer: str, shapes: str, count: str, tag: str = "td", indent: int = 0) -> str:
    left = "text-align:left"
    styles = f"{left};padding-left:{indent + 0.5}em", left, left, "text-align:right"
    cells = zip(styles, (position, layer, shapes, count), strict=True)
    return "<tr>" + "".join(f'<{tag} style="{style}">{escape(text)}</{tag}>' for style, text in cells) + "</tr>"


def _layer_row(position: str, module: Object, depth: int) -> str:
    own = _parameters(module)
    return _row(
        printable(position),
        heading_of(module) + ("" if is_known(module) else " (cannot run)"),
        ", ".join(f"{name} {size_text(x)}" for name, x in own.items()),
        f"{sum(x.nElement() for x in own.values()):,}" if own else "",
        indent=min(depth, _MAX_INDENT),
    )


def html_table(model: Object) -> str:
    """A row for each of the first layers, and the total over all, in which shared weights count once."""
    rows, layers, counts = [], 0, {}
    for layers, (path, module) in enumerate(walk(model), 1):
        counts.update({(x.storage(), x.storageOffset(), x.shape): x.nElement() for x in _parameters(module).values()})
        if layers <= _MAX_ROWS:
            rows.append(_layer_row(path[-1] if path else "", module, max(len(path) - 1, 0)))
    if layers > _MAX_ROWS:
        rows.append(_row("...", f"{layers - _MAX_ROWS:,} more", "", ""))
    head = _row("Position", "Layer", "Parameters", "Count", "th")
    total = _row("Total", "", "", f"{sum(counts.values()):,}", "th")
    # The classes keep MathJax from taking a file's dollar signs for formulas.
    table = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{table}<thead>{head}</thead><tbody>{''.join(rows)}</tbody><tfoot>{total}</tfoot></table>"
