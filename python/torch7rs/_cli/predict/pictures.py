"""Pictures as arrays of `planes x height x width`, prepared by a preset."""

from __future__ import annotations

import io
import os
from typing import Any

import numpy as np

from torch7rs._cli.predict.presets import Preset
from torch7rs._extras import needing
from torch7rs._serial.atomic import atomic_path

with needing("pictures", "reading or writing a picture", "pillow"):
    from PIL import Image, ImageOps, UnidentifiedImageError

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_JPEG_QUALITY = 95


def _format_of(path: str) -> str | None:
    return Image.registered_extensions().get(os.path.splitext(path)[1].lower())


def _picture_formats() -> list[str]:
    """Pillow also knows documents and data files, which it cannot decode by itself. For EPS it runs Ghostscript."""
    Image.init()
    return [form for form in Image.ID if form not in ("BUFR", "EPS", "GRIB", "HDF5", "MPEG")]


def is_picture(path: str) -> bool:
    """By its name."""
    return _format_of(path) in _picture_formats()


def read_picture(path: str) -> Any:
    """RGB from 0 to 1, as a viewer would show it: upright, and over white where it is transparent."""
    with open(path, "rb") as file:
        try:
            return _rgb(ImageOps.exif_transpose(Image.open(file, formats=_picture_formats())))
        except UnidentifiedImageError:
            raise ValueError("it is not a picture in a format that Pillow reads") from None
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise ValueError(f"the picture cannot be read: {error}") from None


def _rgb(image: Any) -> Any:
    if image.mode.startswith(("I", "F")):  # `convert` would clip these at 255.
        white = 1 if image.mode == "F" else 65535
        grey = np.asarray(image, np.float32) / white
        if not 0 <= grey.min() <= grey.max() <= 1:
            raise ValueError(f"its values are not between 0 and {white:,}; scale them, or save them as .npy")
        return np.stack([grey] * 3)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        try:
            image = ImageCms.profileToProfile(
                image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
        except ImageCms.PyCMSError as error:
            raise ValueError(f"its colour profile cannot be used: {error}") from None
    pixels = np.asarray(image.convert("RGBA"), np.float32).transpose(2, 0, 1) / 255
    return pixels[:3] * pixels[3] + (1 - pixels[3])


def resized(pixels: Any, height: int, width: int, crop: bool) -> Any:
    """With `crop`, the largest middle part that has the new proportions; otherwise the whole, stretched."""
    if pixels.shape[1:] == (height, width):
        return pixels
    resize: Any = ImageOps.fit if crop else Image.Image.resize
    return np.stack([resize(Image.fromarray(plane), (width, height), Image.Resampling.BILINEAR) for plane in pixels])


def _grey(rgb: Any) -> Any:
    return np.tensordot(_LUMA, rgb, 1)[None]


def _statistics(preset: Preset, planes: int) -> tuple[Any, ...]:
    """The mean and the deviation, to broadcast over RGB or grey planes."""
    order = -1 if preset.blue_first else 1
    colour = [np.full(3, values[::order], np.float32).reshape(3, 1, 1) for values in (preset.mean, preset.std)]
    return tuple(colour if planes == 3 else map(_grey, colour))


def prepared(pixels: Any, preset: Preset, planes: int) -> Any:
    mean, std = _statistics(preset, planes)
    values = ((pixels if planes == 3 else _grey(pixels)) * preset.scale - mean) / std
    return values[::-1] if preset.blue_first else values


def as_planes(output: Any) -> Any:
    """A model's output as the planes of one picture, or `None` if it is something else."""
    planes = output[0] if output.ndim == 4 and len(output) == 1 else output
    return planes if planes.ndim == 3 and len(planes) in (1, 3) and planes[0].size > 1 else None


def write_picture(path: str, planes: Any, preset: Preset) -> None:
    """The reverse of `read_picture` and `prepared`, in 8 bits."""
    if (form := _format_of(path)) not in Image.SAVE:
        raise ValueError(f"cannot tell the format of {path}: end it in .png, .jpg or .npy, or in / for a folder")
    if np.isnan(planes).any():
        raise ValueError("the model's output has NaN in it; --output FILE.npy keeps it as it is")
    mean, std = _statistics(preset, len(planes))
    pixels = ((planes[::-1] if preset.blue_first else planes) * std + mean) / preset.scale
    levels = np.rint(pixels.clip(0, 1) * 255).astype(np.uint8)
    image = Image.fromarray(levels[0] if len(levels) == 1 else levels.transpose(1, 2, 0))
    with atomic_path(path) as temporary:
        image.save(temporary, form, **({"quality": _JPEG_QUALITY} if form == "JPEG" else {}))
