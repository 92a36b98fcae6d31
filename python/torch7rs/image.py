"""Torch7's `image` package: loading, saving, scaling, warping, colour, filters and drawing.

A picture is `height x width` or `planes x height x width`, from 0 to 255 in bytes and from 0 to 1 otherwise.
"""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Sequence
from typing import Any, Literal

from ._engine import Tensor
from ._engine import image as _image
from ._serial.atomic import atomic_path

__all__ = [
    "affinetransform",
    "colormap",
    "compressJPG",
    "compressPNG",
    "convolve",
    "crop",
    "decompress",
    "decompressJPG",
    "decompressPNG",
    "dilate",
    "display",
    "drawRect",
    "drawText",
    "erode",
    "fabio",
    "flip",
    "gaussian",
    "gaussian1D",
    "gaussianpyramid",
    "getSize",
    "hflip",
    "hsl2rgb",
    "hsv2rgb",
    "jetColormap",
    "lab2rgb",
    "laplacian",
    "lcn",
    "lena",
    "load",
    "loadJPG",
    "loadPNG",
    "loadPPM",
    "logpolar",
    "minmax",
    "polar",
    "rgb2hsl",
    "rgb2hsv",
    "rgb2lab",
    "rgb2nrgb",
    "rgb2y",
    "rgb2yuv",
    "rotate",
    "save",
    "saveJPG",
    "savePGM",
    "savePNG",
    "savePPM",
    "scale",
    "toDisplayTensor",
    "translate",
    "vflip",
    "warp",
    "y2jet",
    "yuv2rgb",
]

_Path = str | bytes | os.PathLike[str]
_ENDINGS: tuple[Literal["png", "jpg", "jpeg", "ppm", "pgm"], ...] = ("png", "jpg", "jpeg", "ppm", "pgm")

affinetransform = _image.affinetransform
colormap = _image.colormap
convolve = _image.convolve
crop = _image.crop
decompress = _image.decompress
dilate = _image.dilate
drawRect = _image.drawRect
drawText = _image.drawText
erode = _image.erode
fabio = _image.fabio
flip = _image.flip
gaussian = _image.gaussian
gaussian1D = _image.gaussian1D
gaussianpyramid = _image.gaussianpyramid
hflip = _image.hflip
hsl2rgb = _image.hsl2rgb
hsv2rgb = _image.hsv2rgb
jetColormap = _image.jetColormap
lab2rgb = _image.lab2rgb
laplacian = _image.laplacian
lcn = _image.lcn
lena = _image.lena
logpolar = _image.logpolar
minmax = _image.minmax
polar = _image.polar
rgb2hsl = _image.rgb2hsl
rgb2hsv = _image.rgb2hsv
rgb2lab = _image.rgb2lab
rgb2nrgb = _image.rgb2nrgb
rgb2y = _image.rgb2y
rgb2yuv = _image.rgb2yuv
rotate = _image.rotate
scale = _image.scale
toDisplayTensor = _image.toDisplayTensor
translate = _image.translate
vflip = _image.vflip
warp = _image.warp
y2jet = _image.y2jet
yuv2rgb = _image.yuv2rgb


def load(
    filename: _Path, depth: int | None = None, tensortype: Literal["byte", "float", "double"] | None = None
) -> Tensor:
    """Read a PNG, JPEG, PPM or PGM file, whatever its name. A depth of 1 or 3 asks for grey or colour."""
    return _image.load(os.fsencode(filename), depth, tensortype)


def getSize(filename: _Path) -> Tensor:
    """The planes, height and width of a picture file, without decoding it."""
    return _image.getSize(os.fsencode(filename))


loadPNG = loadJPG = loadPPM = load
decompressPNG = decompressJPG = decompress


def compressPNG(tensor: Tensor) -> Tensor:
    """The bytes of a PNG file."""
    return _image.compress(tensor, "png")


def compressJPG(tensor: Tensor, quality: int = 75) -> Tensor:
    """The bytes of a JPEG file, at a quality from 0 to 100."""
    return _image.compress(tensor, "jpg", quality)


def _write(filename: _Path, content: Tensor) -> None:
    with atomic_path(os.fsdecode(filename)) as temporary, open(temporary, "wb") as file:
        file.write(content)


def save(filename: _Path, tensor: Tensor, quality: int = 75) -> None:
    """Write a picture in the format that the name ends in. A file is replaced whole, or not at all."""
    name = os.fsdecode(filename)
    for ending in _ENDINGS:
        if name.lower().endswith(f".{ending}"):
            return _write(name, _image.compress(tensor, ending, quality))
    raise ValueError(f"unknown image type: {name!r} does not end in .{', .'.join(_ENDINGS)}")


def savePNG(filename: _Path, tensor: Tensor) -> None:
    """Write 1, 3 or 4 planes as PNG, whatever the name."""
    _write(filename, compressPNG(tensor))


def saveJPG(filename: _Path, tensor: Tensor, quality: int = 75) -> None:
    """Write 1 or 3 planes as JPEG, whatever the name."""
    _write(filename, compressJPG(tensor, quality))


def savePPM(filename: _Path, tensor: Tensor) -> None:
    """Write 3 planes as PPM, whatever the name."""
    _write(filename, _image.compress(tensor, "ppm"))


def savePGM(filename: _Path, tensor: Tensor) -> None:
    """Write 1 plane as PGM, whatever the name."""
    _write(filename, _image.compress(tensor, "pgm"))


class _Window(str):
    """The path of a displayed picture, which a notebook shows as that picture."""

    def _repr_png_(self) -> bytes:
        with open(self, "rb") as file:
            return file.read()


def display(
    image: Tensor | Sequence[Tensor], zoom: float = 1, *, legend: str = "", win: str | None = None, **layout: Any
) -> str:
    """Write what `toDisplayTensor(image, **layout)` gives to a new PNG file, say where, and give its path.

    A path that it gave stands for a window: as `win`, that file is written again. A notebook shows the picture.
    """
    picture = scale(toDisplayTensor(image, **layout), f"*{zoom}", "simple")
    if win is None:
        descriptor, win = tempfile.mkstemp(prefix="image-", suffix=".png")
        os.close(descriptor)
        print(f"image.display: {f'{legend!r} is in' if legend else 'wrote'} {win}", file=sys.stderr)
    savePNG(win, picture)
    return _Window(win)
