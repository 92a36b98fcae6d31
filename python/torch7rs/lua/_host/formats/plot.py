"""Drawing a figure into a file, for Lua's `gnuplot` and `optim.Logger`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._extras import needing
from ...._serial.atomic import atomic_path
from ..._bridge import Table

__all__ = ["draw"]

_MARKED_STYLES = ("+", ".", "+-")  # These mean the same to gnuplot and matplotlib. Any other but boxes is a line.
_SPATIAL_KINDS = ("splot", "scatter3")
_LEGEND_WORDS = {"top": "upper", "bottom": "lower", "middle": "center"}


def _abscissa_and_values(arrays: list[NDArray[Any]]) -> list[NDArray[Any]]:
    first = arrays[0]
    if len(arrays) > 1:
        return arrays
    if first.ndim == 2 and first.shape[1] > 1:
        return [first[:, 0], first[:, 1:]]
    return [np.arange(1, len(first) + 1), first]


def _add_curve(axes: Any, curve: Table) -> None:
    arrays = [curve[key].numpy() for key in curve if isinstance(key, int)]
    kind, style, label = curve["kind"], curve["style"], curve["name"]
    if kind == "imagesc":
        axes.figure.colorbar(axes.imshow(arrays[0], cmap="viridis" if style == "color" else "gray"))
    elif kind == "splot":
        axes.plot_surface(*(arrays if len(arrays) == 3 else [*np.indices(arrays[0].shape) + 1, arrays[0]]))
    elif kind == "scatter3":
        axes.scatter(*arrays, label=label)
    else:
        x, y = _abscissa_and_values(arrays)
        if kind == "bar" or style == "|":
            axes.bar(
                x, y.reshape(len(x), -1)[:, 0], width=0.8 * (np.ptp(x) / (len(x) - 1) if len(x) > 1 else 1), label=label
            )
        else:
            axes.plot(x, y, style if style in _MARKED_STYLES else "-", label=label)


def _decorate(axes: Any, figure: Table) -> None:
    for field in ("title", "xlabel", "ylabel", "zlabel"):
        if field in figure and hasattr(axes, f"set_{field}"):
            getattr(axes, f"set_{field}")(figure[field], parse_math=False)
    if figure.get("logscale"):
        axes.set_yscale("log")
    axes.grid(figure.get("grid", False))
    if isinstance(figure.get("axis"), Table):  # An empty string leaves a limit automatic.
        axes.axis([None if limit == "" else limit for limit in figure["axis"].values()])
    elif figure.get("axis") in ("equal", "image"):
        axes.axis(figure["axis"])
    if axes.get_legend_handles_labels()[0]:
        words = [_LEGEND_WORDS.get(word, word) for word in figure["legend"].values()] if "legend" in figure else []
        for text in axes.legend(loc=" ".join(dict.fromkeys(reversed(words))) or "best", framealpha=1).get_texts():
            text.set_parse_math(False)


def draw(path: str, file_format: str, figure: Table) -> str | None:
    """Write the figure, or say what must be installed first."""
    try:
        with needing("plot", "plotting", "matplotlib"):
            from matplotlib.figure import Figure
    except ImportError as error:
        return str(error)

    canvas, curves = Figure(), list(figure["curves"].values())
    axes = canvas.add_subplot(projection="3d" if any(curve["kind"] in _SPATIAL_KINDS for curve in curves) else None)
    for curve in curves:
        _add_curve(axes, curve)
    _decorate(axes, figure)
    with atomic_path(path) as temporary:
        canvas.savefig(temporary, format=file_format)
    return None
