"""Drawing curves into a file, for Lua's `optim.Logger`."""

from __future__ import annotations

from pathlib import Path

from ..._extras import needing
from ..._serial.atomic import atomic_path
from .._bridge import Table

__all__ = ["draw"]

_MARKED_STYLES = ("+", ".", "+-", "|")  # These mean the same to gnuplot and matplotlib. Any other is a line.


def draw(path: str, title: str, curves: Table, logarithmic: bool) -> str | None:
    """Plot in the format that the path's extension names, or say what must be installed first."""
    try:
        with needing("plot", "plotting", "matplotlib"):
            from matplotlib.figure import Figure
    except ImportError as error:
        return str(error)

    figure = Figure()
    axes = figure.subplots()
    for curve in curves.values():
        values, style = curve["values"].numpy(), curve["style"]
        axes.plot(range(1, len(values) + 1), values, style if style in _MARKED_STYLES else "-", label=curve["name"])
    axes.set_yscale("log" if logarithmic else "linear")
    axes.grid()
    for text in (axes.set_title(title), *axes.legend(framealpha=1).get_texts()):
        text.set_parse_math(False)
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format=Path(path).suffix.removeprefix("."))
    return None
