"""The usual ways in which pixels were prepared for a model."""

from __future__ import annotations

from typing import NamedTuple


class Preset(NamedTuple):
    """A pixel from 0 to 1 becomes `(pixel * scale - mean) / std`. Those have one value, or one for each plane."""

    summary: str
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)
    scale: float = 1
    blue_first: bool = False


PRESETS = {
    "unit": Preset("RGB, 0 to 1"),
    "signed": Preset("RGB, -1 to 1", (0.5,), (0.5,)),
    "imagenet": Preset(
        "RGB, standardised by ImageNet's mean and deviation", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    ),
    "caffe": Preset("BGR, 0 to 255, less ImageNet's mean", (103.939, 116.779, 123.68), scale=255, blue_first=True),
}
PRESETS_TEXT = "; ".join(f"{name} ({preset.summary})" for name, preset in PRESETS.items())


def adjusted(name: str | None, mean: tuple[float, ...], std: tuple[float, ...]) -> Preset:
    """The preset `name`, with the `mean` and `std` that are not empty in place of its own."""
    if name is None:
        raise ValueError(f"a .t7 file does not record how pixels were prepared, so give --preset: {PRESETS_TEXT}")
    if not {len(mean), len(std)} <= {0, 1, 3}:
        raise ValueError("--mean and --std each take one number, or three")
    if 0 in std:
        raise ValueError("--std cannot be 0")
    preset = PRESETS[name]
    return preset._replace(mean=mean or preset.mean, std=std or preset.std)
