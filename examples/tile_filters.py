"""Draw the first convolution's filters of a `.t7` model as one PNG. Needs Pillow.

python examples/tile_filters.py model.t7 filters.png -zoom 8
"""

import math

from PIL import Image

import torch7rs as t7


def first_filters(model: object) -> t7.Tensor | None:
    """The first convolution's weight, as filters x planes x height x width."""
    pending, seen = [model], set()
    while pending:
        node = pending.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, t7.Object):
            if "SpatialConvolution" in t7.type(node) and "weight" in node and "nInputPlane" in node:
                # Some layers store each filter as one row.
                filters: t7.Tensor = node.weight.float().contiguous().view(node.nOutputPlane, -1, node.kH, node.kW)
                return filters
            node = t7.fields(node)
        if isinstance(node, dict | list):
            pending.extend(reversed(node.values() if isinstance(node, dict) else node))
    return None


def tile(filters: t7.Tensor) -> t7.Tensor:
    """A height x width x 3 picture of the filters on a white grid, each stretched to the full range."""
    if filters.size(1) != 3:
        filters = filters.mean(1)  # One grey plane, which broadcasts to the three colours.
    count, _, height, width = filters.shape
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    picture = t7.ByteTensor(rows * (height + 1) + 1, columns * (width + 1) + 1, 3).fill(255)
    for number, kernel in enumerate(filters):
        row, column = divmod(number, columns)
        top, left = 1 + row * (height + 1), 1 + column * (width + 1)
        shades = (kernel - kernel.min()) * (255 / (kernel.max() - kernel.min() or 1))
        picture[top : top + height, left : left + width] = shades.round().byte().permute(1, 2, 0)
    return picture


def main() -> None:
    cmd = t7.CmdLine()
    cmd.argument("model", "a .t7 file with a convolutional network")
    cmd.argument("picture", "the PNG to write")
    cmd.option("-zoom", 8, "pixels for each weight")
    params = cmd.parse()

    filters = first_filters(t7.load(params.model))
    if filters is None:
        raise SystemExit(f"{params.model} has no spatial convolution")
    image = Image.fromarray(tile(filters).numpy())
    image = image.resize((image.width * params.zoom, image.height * params.zoom), Image.Resampling.NEAREST)
    image.save(params.picture)
    print(f"{len(filters)} filters in {params.picture} ({image.width} x {image.height})")


if __name__ == "__main__":
    main()
