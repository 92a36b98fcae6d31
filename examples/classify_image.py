"""Classify an image with a model that Torch7 saved.

    python examples/classify_image.py resnet-18.t7 cat.jpg --labels synset_words.txt

A .t7 file does not say how its images were prepared. The defaults are those of the usual ImageNet models: RGB from 0 to
1, the middle 224 x 224 of an image scaled to 256, less a mean and over a deviation. For models converted from Caffe,
try `--bgr --mean 0.408 0.458 0.485 --std 0.00392`. A single --mean or --std applies to every plane.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import torch7rs as t7
from torch7rs import nn


def load_model(path: Path) -> nn.Module:
    saved = t7.load(path)
    model = saved.get("model") if isinstance(saved, dict) else saved
    if not isinstance(model, nn.Module):
        raise ValueError(f"{path} holds no model that can run: see `torch7rs inspect`")
    return model.float().evaluate()


def load_image(options: argparse.Namespace) -> t7.Tensor:
    """A batch of one image, `1 x planes x size x size`."""
    with Image.open(options.image) as file:
        image = (ImageOps.exif_transpose(file) or file).convert("L" if options.gray else "RGB")
    side = round(options.size / options.crop)
    margin = (side - options.size) // 2
    image = ImageOps.fit(image, (side, side)).crop((margin, margin, margin + options.size, margin + options.size))
    pixels = np.atleast_3d(np.asarray(image)) / 255
    planes = pixels.shape[2]
    pixels = ((pixels[..., ::-1] if options.bgr else pixels) - options.mean[:planes]) / options.std[:planes]
    return t7.FloatTensor(pixels.transpose(2, 0, 1)[None])


def probabilities(scores: t7.Tensor) -> t7.Tensor:
    """Models end in SoftMax, LogSoftMax or neither. A softmax turns the last two into the first."""
    if scores.min() >= 0 and abs(scores.sum() - 1) < 1e-3:
        return scores
    normalized: t7.Tensor = nn.SoftMax().forward(scores)
    return normalized


def classify(options: argparse.Namespace) -> None:
    names = options.labels.read_text(encoding="utf-8").splitlines() if options.labels else None
    output = load_model(options.model).forward(load_image(options))
    if not isinstance(output, t7.Tensor):
        raise ValueError("the model gives a list, not one score for each class")
    scores = probabilities(output.contiguous().view(-1))
    if names is None:
        names = [f"class {number}" for number in range(1, len(scores) + 1)]
    if len(names) != len(scores):
        raise ValueError(f"the model has {len(scores)} classes, but {options.labels} has {len(names)} lines")
    best, indices = scores.sort(True)
    for probability, index in list(zip(best, indices, strict=True))[: options.top]:
        print(f"{probability:6.1%}  {names[index]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="a .t7 file of a model, or of a table with the key 'model'")
    parser.add_argument("image", type=Path)
    parser.add_argument("--labels", type=Path, help="a text file with a line for each class")
    parser.add_argument("--size", type=int, default=224, help="the side of the model's input, in pixels")
    parser.add_argument("--crop", type=float, default=0.875, help="the part of the image's shorter side to keep")
    parser.add_argument("--mean", type=float, nargs="+", default=[0.485, 0.456, 0.406])
    parser.add_argument("--std", type=float, nargs="+", default=[0.229, 0.224, 0.225])
    parser.add_argument("--bgr", action="store_true", help="put the blue plane first")
    parser.add_argument("--gray", action="store_true", help="give the model one plane")
    parser.add_argument("--top", type=int, default=5, help="how many classes to show")
    options = parser.parse_args()
    if options.size < 1 or options.top < 1 or not 0 < options.crop <= 1 or 0 in options.std:
        parser.error("--size and --top must be positive, --crop above 0 and at most 1, and --std not 0")
    try:
        classify(options)
    except (OSError, ValueError, TypeError, NotImplementedError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
