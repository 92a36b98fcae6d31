"""What the `image` package shares with Python's: writing files. Reading never comes here, so it needs no GIL."""

from __future__ import annotations

from ...._engine import Tensor
from ....image import display, save, saveJPG, savePGM, savePNG, savePPM

__all__ = ["save", "saveJPG", "savePGM", "savePNG", "savePPM", "show"]


def show(picture: Tensor, zoom: float, legend: str, window: str | None) -> str:
    """`display` of a picture that is already from 0 to 1."""
    return display(picture, zoom, legend=legend, win=window, min=0, max=1)
