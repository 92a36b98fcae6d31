"""Linear layers that read only some inputs, or compute only some outputs. Their indices count from 1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch7rs._engine as t7
from torch7rs._engine import LongTensor, Tensor
from torch7rs._serial.objects import Table, register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.branches import ParallelTable
from torch7rs.nn._containers.container import Sequential
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import across, label_vector, positions, rows, whole
from torch7rs.nn._core.values import (
    Value,
    describe,
    entries,
    is_table,
    items,
    leaves,
    reshaped,
    wrong_shape,
    zeros_nested,
)
from torch7rs.nn._layers.lookup import LookupTable
from torch7rs.nn._layers.pointwise.passing import Identity
from torch7rs.nn._layers.tables.arithmetic import MM

if TYPE_CHECKING:
    from typing_extensions import Self


_BIAS_SHRINK = 1e-6  # Torch7 starts these layers with next to no bias


class _Entries(NamedTuple):
    """The nonzero inputs of a batch: each one's sample, feature (both from 0) and value."""

    batch_size: int
    samples: Tensor
    features: Tensor
    values: Tensor

    @staticmethod
    def of(sizes: Sequence[int], features: Tensor, values: Tensor) -> _Entries:
        if not sum(sizes) == features.nElement() == values.nElement():
            raise ValueError(
                f"expected {sum(sizes)} keys and values, got {features.nElement()} and {values.nElement()}"
            )
        samples = t7.cat([LongTensor(size).fill(sample) for sample, size in enumerate(sizes)], 0)
        return _Entries(len(sizes), samples, features, values)

    def product(self, matrix: Tensor, bias: Tensor) -> Tensor:
        """The batch times `matrix`, which has a row for each feature, plus `bias`."""
        terms = matrix.index(0, self.features)
        output = bias.unsqueeze(0).expand(self.batch_size, len(bias)).clone()
        return output.indexAdd(0, self.samples, terms.cmul(across(self.values, terms)))

    def add_gradient(self, gradMatrix: Tensor, gradOutput: Tensor, scale: float) -> None:
        terms = gradOutput.index(0, self.samples)
        gradMatrix.indexAdd(0, self.features, terms.cmul(across(self.values, terms)).mul(scale))


def _lower_sum(graph: Builder, matrix: Tensor, features: Value, values: Value) -> Value:
    """`_Entries.product` without the bias, for samples that lie along the last dimension."""
    return graph.sum(graph.index_select(matrix, 0, features) * values.unsqueeze(-1), -2, keepdim=False)


class _SparseInput(Module):
    def reset(self, stdv: float | None = None) -> Self:
        self._reset_uniform(stdv, self.weight.size(1)).bias.mul(_BIAS_SHRINK)
        return self

    def _output_gradient(self, gradOutput: Tensor, found: _Entries) -> Tensor:
        return reshaped(gradOutput, found.batch_size, len(self.bias))


@register_class("nn.SparseLinear")
class SparseLinear(_SparseInput):
    """A `Linear` whose sample is a matrix of (index, value) rows. A batch is a list of those, or a 3-D tensor.

    With `doGradInput`, the gradient of a sample has such a row for every index.
    """

    _buffers = ("lastInput", "formatted_input")

    def __init__(self, inputSize: int, outputSize: int, doGradInput: bool = False) -> None:
        super().__init__()
        self._add_parameter("weight", outputSize, inputSize)
        self._add_parameter("bias", outputSize)
        self._set(weightDecay=0, doGradInput=bool(doGradInput), sparseUpdate=0, gradInput=Table())
        self.reset()

    def _checked(self, pairs: Value) -> Value:
        if pairs.dim() not in (2, 3) or pairs.size(-1) != 2:
            raise wrong_shape(pairs, "(K, 2) or (N, K, 2)")
        return pairs

    def _is_single(self, input: Value) -> bool:
        return not is_table(input) and self._checked(input).dim() == 2

    def _entries(self, input: Value) -> _Entries:
        samples = [input] if self._is_single(input) else entries(input, None, "samples")
        indices, values = t7.cat([self._checked(sample) for sample in samples], 0).t()
        # A value of 0 pads a sample, whatever its index.
        features = positions(whole(indices.clone().maskedFill(t7.eq(values, 0), 1)), self.weight.size(1), "indices")
        return _Entries.of([len(sample) for sample in samples], features, values)

    def _forward(self, input: Value) -> Tensor:
        output = self._entries(input).product(self.weight.t(), self.bias)
        return output.view(-1) if self._is_single(input) else output

    def lower(self, graph: Builder, input: Value) -> Value:
        if is_table(input):
            return graph.stack([self.lower(graph, sample) for sample in items(input)])
        features = graph.maximum(self._checked(input).select(-1, 0), 1) - 1
        return _lower_sum(graph, self.weight.t(), features, input.select(-1, 1)) + self.bias

    def _backward(self, input: Value, gradOutput: Tensor) -> Value:
        if not self._get("doGradInput"):
            return zeros_nested(input)
        slopes = t7.mm(rows(gradOutput, len(self.bias)), self.weight)
        indices = t7.arange(1, slopes.size(1) + 1).typeAs(slopes).unsqueeze(0).expandAs(slopes)
        pairs = t7.stack([indices, slopes], 2)
        return list(pairs) if is_table(input) or self._is_single(input) else pairs

    def accGradParameters(self, input: Value, gradOutput: Tensor, scale: float = 1) -> None:
        found = self._entries(input)
        gradient = self._output_gradient(gradOutput, found)
        if decay := self._get("weightDecay"):
            self._gradient("weight").add(decay * scale, self.weight)
        found.add_gradient(self._gradient("weight").t(), gradient, scale)
        self._gradient("bias").add(scale, gradient.sum(0))


@register_class("nn.IndexLinear")
class IndexLinear(_SparseInput):
    """A `Linear` on `[keys, values]`: two vectors, two lists of vectors, or with `sizes` third, a batch end to end.

    `keysOffset` is added to the keys. The weights start as zeros until `reset()`. With `normalize`, a value is divided
    by the largest magnitude that training has seen for its key, and shifted by a learned amount.
    """

    # With `normalize`, the first columns of `weight` hold for each key: that magnitude, its inverse, a mark, the shift.
    _EXTRA_COLUMNS = 4

    def __init__(
        self,
        inputSize: int,
        outputSize: int,
        doGradInput: bool = False,
        keysOffset: int = 0,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        normalize: bool = False,
    ) -> None:
        super().__init__()
        extra = self._EXTRA_COLUMNS * bool(normalize)
        weight = Tensor(inputSize, outputSize + extra) if weight is None else weight
        inputSize, outputSize = weight.size(0), weight.size(1) - extra
        self._set(weight=weight, bias=weight.new(outputSize) if bias is None else bias, gradBias=weight.new(outputSize))
        self._set(inputSize=inputSize, outputSize=outputSize, normalize=extra, offset=keysOffset - 1)
        self._set(doGradInput=bool(doGradInput), weightDecay=0, sizesCache=Table(), cumSumSizesCache=Table())
        self._set(running=Table(cumSumSizes=Table(), keys=Table(), gradWeight=Table(), counter=1))
        self._set(
            **{name: weight.new() for name in ("gradWeight", "gradWeightBuffer", "valuesBuffer", "normalizedValues")}
        )

    def reset(self, stdv: float | None = None) -> Self:
        super().reset(stdv)
        if extra := self._extra():
            self.weight.narrow(1, 0, extra).zero()
        return self

    def _extra(self) -> int:
        return int(self._get("normalize", 0))

    def _mode_matters(self) -> bool:
        return bool(self._extra())

    def _matrix(self, weight: Tensor) -> Tensor:
        return weight.narrow(1, self._extra(), len(self.bias))

    def _parts_of(self, input: Value) -> Sequence[Any]:
        parts = items(input) if is_table(input) else ()
        if len(parts) not in (2, 3) or is_table(parts[0]) != is_table(parts[1]):
            raise TypeError(f"expected [keys, values] or [keys, values, sizes], got {describe(input)}")
        return parts

    def _is_single(self, input: Value) -> bool:
        keys, _, *sizes = self._parts_of(input)
        return not (sizes or is_table(keys))

    def _entries(self, input: Value, learn: bool = False) -> _Entries:
        keys, values, *given = self._parts_of(input)
        sizes = label_vector(given[0]).tolist() if given else [len(part) for part in leaves(keys)]
        keys, values = (t7.cat(list(leaves(part)), 0) for part in (keys, values))
        features = positions(t7.add(whole(keys), int(self._fields["offset"]) + 1), len(self.weight), "keys")
        return _Entries.of(sizes, features, self._normalized(features, values, learn) if self._extra() else values)

    def _normalized(self, features: Tensor, values: Tensor, learn: bool) -> Tensor:
        scaled = values.new(len(values))
        for i, (feature, value) in enumerate(zip(features.tolist(), values.tolist(), strict=True)):
            row = self.weight[feature]
            if learn:
                row[2] = 1
                if abs(value) > row[0]:
                    row[0], row[1] = abs(value), 1 / abs(value)
            scaled[i] = (math.copysign(1, value) if abs(value) > row[0] else value * row[1]) + row[3]
        return scaled

    def _forward(self, input: Value) -> Tensor:
        output = self._entries(input, self._in_training()).product(self._matrix(self.weight), self.bias)
        return output.view(-1) if self._is_single(input) else output

    def lower(self, graph: Builder, input: Value) -> Value:
        keys, values, *sizes = self._parts_of(input)
        if is_table(keys):
            return graph.stack([self.lower(graph, pair) for pair in map(list, zip(keys, values, strict=True))])
        features = graph.cast(keys, "int64") + int(self._fields["offset"])
        if self._extra():
            limit, inverse, shift = (graph.index_select(self.weight[:, i], 0, features) for i in (0, 1, 3))
            values = graph.where(abs(values) > limit, values / abs(values), values * inverse) + shift
        if sizes:  # Each sample gets all the values, with zeros for those of the others.
            places, ends = graph.arange(keys.size(0)), graph.cumsum(graph.cast(sizes[0], "int64"), 0).unsqueeze(1)
            starts = ends - graph.cast(sizes[0], "int64").unsqueeze(1)
            spread = graph.where(places >= starts, graph.where(places < ends, values, 0), 0)
            return spread @ graph.index_select(self._matrix(self.weight), 0, features) + self.bias
        return _lower_sum(graph, self._matrix(self.weight), features, values) + self.bias

    def _backward(self, input: Value, gradOutput: Tensor) -> Value:
        if not self._get("doGradInput"):
            return zeros_nested(input)
        if self._extra():
            raise NotImplementedError("there is no gradient for the input of a layer with normalize")
        slopes = t7.mm(rows(gradOutput, len(self.bias)), self.weight.t())
        keys = t7.arange(1, len(self.weight) + 1, dtype=LongTensor).repeatTensor(len(slopes), 1)
        if self._is_single(input):
            return [keys[0], slopes[0]]
        return [keys, slopes] if len(items(input)) == 3 else [list(keys), list(slopes)]

    def accGradParameters(self, input: Value, gradOutput: Tensor, scale: float = 1) -> None:
        found, gradWeight = self._entries(input), self._gradient("weight")
        gradient, used = self._output_gradient(gradOutput, found), self._matrix(self.weight).index(0, found.features)
        if self._extra():
            shifts = t7.cmul(used, gradient.index(0, found.samples)).sum(1).view(-1)
            gradWeight.select(1, 3).indexAdd(0, found.features, shifts.mul(scale))
        if decay := self._get("weightDecay"):
            self._matrix(gradWeight).indexAdd(0, found.features, used.mul(decay * scale))
        found.add_gradient(self._matrix(gradWeight), gradient, scale)
        self._gradient("bias").add(scale, gradient.sum(0))


@register_class("nn.PartialLinear")
class PartialLinear(Module):
    """A `Linear` on a batch that computes only the outputs chosen with `setPartition`."""

    _parts = ("network",)
    _buffers = ("buffer", "addBuffer")

    def __init__(self, inputsize: int, outputsize: int, bias: bool = True) -> None:
        super().__init__()
        branches = ParallelTable().add(Identity()).add(LookupTable(outputsize, inputsize))
        self._set(network=Sequential().add(branches).add(MM(False, True)), inputsize=inputsize, outputsize=outputsize)
        self._set(allcolumns=t7.range(1, outputsize))
        if bias:
            self._add_parameter("bias", 1, outputsize)
        self.resetPartition()

    def setPartition(self, indices: Tensor) -> None:
        """Compute only these outputs, counted from 1."""
        self._set(partition=label_vector(indices).typeAs(self._fields["allcolumns"]))

    def resetPartition(self) -> None:
        """Compute all the outputs."""
        self._set(partition=self._fields["allcolumns"])

    def parameters(self) -> list[Tensor]:
        return [*self._fields["network"].parameters(), *super().parameters()]

    def gradParameters(self) -> list[Tensor]:
        return [*self._fields["network"].gradParameters(), *super().gradParameters()]

    def _columns(self) -> Tensor:
        return positions(label_vector(self._fields["partition"]), self._fields["outputsize"], "the partition's indices")

    def _forward(self, input: Tensor) -> Tensor:
        output: Tensor = self._fields["network"].updateOutput([input, self._fields["partition"]])
        bias = self._get("bias")
        return output if bias is None else output.add(bias.index(1, self._columns()).expandAs(output))

    def lower(self, graph: Builder, input: Value) -> Value:
        weight, *bias = self.parameters()
        chosen = [graph.index_select(x, 0, self._columns()) for x in (weight, *(x.view(-1) for x in bias))]
        return graph.linear(input, *chosen)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Value:
        return items(self._fields["network"].updateGradInput([input, self._fields["partition"]], gradOutput))[0]

    def _accumulate(self, method: str, input: Tensor, gradOutput: Tensor, factor: float) -> None:
        getattr(self._fields["network"], method)([input, self._fields["partition"]], gradOutput, factor)

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        self._accumulate("accGradParameters", input, gradOutput, scale)
        if self._get("bias") is not None:
            self._gradient("bias").indexAdd(1, self._columns(), gradOutput.sum(0).mul(scale))

    def accUpdateGradParameters(self, input: Tensor, gradOutput: Tensor, lr: float) -> None:
        self._accumulate("accUpdateGradParameters", input, gradOutput, lr)
        if self._get("bias") is not None:
            self.bias.indexAdd(1, self._columns(), gradOutput.sum(0).mul(-lr))

    def __str__(self) -> str:
        note = " without bias" if self._get("bias") is None else ""
        return f"{self._label}({self._fields['inputsize']} -> {self._fields['outputsize']}){note}"
