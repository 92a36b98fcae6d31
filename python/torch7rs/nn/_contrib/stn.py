"""Spatial transformers (stnbhwd). Images are `N x H x W x C`, and points are (y, x), from -1 to 1."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch7rs._engine as t7
from torch7rs._engine import LongTensor, Tensor
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import across, rows, shaped_like, tensors
from torch7rs.nn._core.values import Value, describe, items, reshaped, wrong_shape
from torch7rs.nn._layers.distances import shaped_as_input
from torch7rs.nn._layers.tables.arithmetic import PairModule


@register_class("nn.AffineTransformMatrixGenerator")
class AffineTransformMatrixGenerator(Module):
    """A 2 x 3 matrix from the angle, scale and two shifts that are in use; with none, from its six entries."""

    _buffers = ("rotationOutput", "scaleOutput")

    def __init__(self, useRotation: bool = False, useScale: bool = False, useTranslation: bool = False) -> None:
        super().__init__()
        self._set(fullMode=not (useRotation or useScale or useTranslation))
        self._set(useRotation=bool(useRotation), useScale=bool(useScale), useTranslation=bool(useTranslation))

    def _used(self) -> list[bool]:
        return [bool(self._get(name)) for name in ("useRotation", "useScale", "useTranslation", "useTranslation")]

    def _settings(self, input: Value) -> list[Any]:
        """The angle, scale and shifts, each as a column."""
        used = self._used()
        columns = iter(rows(input, sum(used)).chunk(sum(used), 1))
        zero = rows(input).narrow(1, 0, 1) * 0
        return [next(columns) if use else zero + rest for use, rest in zip(used, (0, 1, 0, 0), strict=True)]

    def _matrices(self, input: Value, maths: Any, join: Callable[..., Any]) -> Value:
        if self._get("fullMode"):
            return reshaped(rows(input, 6), *input.shape[:-1], 2, 3)
        angle, scale, first, second = self._settings(input)
        cos, sin = maths.cos(angle) * scale, maths.sin(angle) * scale
        entries = [cos, -sin, cos * first - sin * second, sin, cos, sin * first + cos * second]
        return join(entries, 1).view(*input.shape[:-1], 2, 3)

    def _forward(self, input: Tensor) -> Value:
        return self._matrices(input, t7, t7.cat)

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._matrices(input, graph, graph.concat)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        if self._get("fullMode"):
            return shaped_like(gradOutput, input)
        angle, scale, first, second = self._settings(input)
        cos, sin = t7.cos(angle), t7.sin(angle)
        a, b, c, d, e, f = reshaped(gradOutput, len(angle), 6).split(1, 1)
        of_cos, of_sin = a + e + c * first + f * second, d - b + f * first - c * second
        gradients = [
            (of_sin * cos - of_cos * sin) * scale,
            of_cos * cos + of_sin * sin,
            (c * cos + f * sin) * scale,
            (f * cos - c * sin) * scale,
        ]
        return t7.cat(list(itertools.compress(gradients, self._used())), 1).view(input.shape)


@register_class("nn.AffineGridGeneratorBHWD")
class AffineGridGeneratorBHWD(Module):
    """For a 2 x 3 matrix, the `height x width x 2` points to which it takes a regular grid."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        if min(height, width) < 2:
            raise ValueError(f"{self._label} needs at least 2 rows and columns, got {height} and {width}")
        grid = t7.ones(height, width, 3)
        grid[..., 0], grid[..., 1] = t7.linspace(-1, 1, height).unsqueeze(1), t7.linspace(-1, 1, width)
        self._set(height=height, width=width, baseGrid=grid, batchGrid=grid.unsqueeze(0).clone())

    def _points(self, input: Value) -> Tensor:
        if input.dim() not in (2, 3) or tuple(input.shape[-2:]) != (2, 3):
            raise wrong_shape(input, "(2, 3) or (N, 2, 3)")
        return reshaped(self._fields["baseGrid"], -1, 3)

    def _as_grids(self, coordinates: Value, input: Value) -> Value:
        """From a row for each coordinate of each sample."""
        by_point = coordinates.view(-1, 2, coordinates.size(1)).transpose(1, 2)
        return reshaped(by_point, *input.shape[:-2], *self._fields["baseGrid"].shape[:2], 2)

    def _forward(self, input: Tensor) -> Value:
        points = self._points(input)
        return self._as_grids(t7.mm(reshaped(input, -1, 3), points.t()), input)

    def lower(self, graph: Builder, input: Value) -> Value:
        points = self._points(input)
        return self._as_grids(input.view(-1, 3) @ points.t(), input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        points = self._points(input)
        by_coordinate = reshaped(reshaped(gradOutput, -1, len(points), 2).transpose(1, 2), -1, len(points))
        return t7.mm(by_coordinate, points).view(input.shape)


class _Neighbour(NamedTuple):
    """One of the two pixels around each point along one axis: its position, its weight, and the slope of that."""

    position: Tensor
    weight: Tensor
    slope: Tensor


def _neighbours(coordinates: Tensor, size: int) -> Iterator[_Neighbour]:
    # Far points are drawn in to where they still read nothing, so that positions fit an integer.
    places = ((coordinates + 1) * ((size - 1) / 2)).clamp(-2, size + 1)
    below = t7.floor(places)
    for position, weight, sign in ((below, below + 1 - places, -1), (below + 1, places - below, 1)):
        inside = ((position >= 0) & (position < size)).typeAs(places)
        yield _Neighbour(position.long().clamp(0, size - 1), weight * inside, inside * (sign * (size - 1) / 2))


@register_class("nn.BilinearSamplerBHWD")
class BilinearSamplerBHWD(PairModule):
    """For `[images, grids]`, the images read bilinearly at the points of the grids, with zeros outside."""

    def _batches(self, input: Value) -> tuple[Any, Any]:
        images, grids = (x.unsqueeze(0) if x.dim() == 3 else x for x in tensors(input, 2))
        if images.dim() != 4 or grids.dim() != 4 or grids.size(3) != 2 or images.size(0) != grids.size(0):
            raise ValueError(f"expected inputs of shapes (N, H, W, C) and (N, h, w, 2), got {describe(input)}")
        return images, grids

    def _corners(self, images: Tensor, grids: Tensor) -> Iterator[tuple[Tensor, _Neighbour, _Neighbour]]:
        """For each of the four pixels around the points: its number among all pixels, its row and its column."""
        count, height, width, _ = images.shape
        points, firsts = reshaped(grids, count, -1, 2), t7.arange(count, dtype=LongTensor).view(-1, 1) * height
        for row, column in itertools.product(_neighbours(points[..., 0], height), _neighbours(points[..., 1], width)):
            yield ((firsts + row.position) * width + column.position).view(-1), row, column

    def _forward(self, input: Value) -> Tensor:
        images, grids = self._batches(input)
        pixels = reshaped(images, -1, images.size(3))
        output = pixels.new(grids.nElement() // 2, pixels.size(1))
        for numbers, row, column in self._corners(images, grids):
            output.addcmul(pixels.index(0, numbers), across(row.weight * column.weight, output))
        return output.view(*items(input)[1].shape[:-1], -1)

    def lower(self, graph: Builder, input: Value) -> Value:
        images, grids = self._batches(input)
        output: Value = graph.grid_sample(images.permute(0, 3, 1, 2), graph.flip(grids, 3)).permute(0, 2, 3, 1)
        return reshaped(output, *items(input)[1].shape[:-1], images.size(3))

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        images, grids = self._batches(input)
        pixels = reshaped(images, -1, images.size(3))
        gradient = reshaped(gradOutput, grids.nElement() // 2, pixels.size(1))
        of_pixels, of_points = t7.zeros_like(pixels), grids.new(len(gradient), 2)
        for numbers, row, column in self._corners(images, grids):
            of_pixels.indexAdd(0, numbers, t7.cmul(gradient, across(row.weight * column.weight, gradient)))
            of_weights = pixels.index(0, numbers).cmul(gradient).sum(1)
            of_points[:, 0].addcmul(of_weights, row.slope * column.weight)
            of_points[:, 1].addcmul(of_weights, row.weight * column.slope)
        return shaped_as_input([of_pixels, of_points], input)
