"""The operations of neural networks, which complete the builder that `lower` methods are given."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from torch7rs._engine import Tensor
from torch7rs.graph._nodes import Graph, flattened, refilled
from torch7rs.graph._operations import Array, Operations, common_type
from torch7rs.graph._sizes import Dim, example, examples, match, suggest_name
from torch7rs.graph._variables import Variable

Ints: TypeAlias = Sequence[int]
CellKind: TypeAlias = Literal["lstm", "gru", "gru_reset_before", "tanh", "relu"]

GATES = {"lstm": 4, "gru": 3, "gru_reset_before": 3, "tanh": 1, "relu": 1}


class Cell(NamedTuple):
    """The weights of one direction of a recurrent layer, laid out as in PyTorch and cuDNN.

    The matrices are `gates * hidden` by `input` and by `hidden`. An LSTM's gates go input, forget, candidate, output,
    and a GRU's reset, update, candidate.
    """

    input_weight: Array
    hidden_weight: Array
    input_bias: Array | None = None
    hidden_bias: Array | None = None


def end_padding(kernel: int, stride: int, pad: int, ceil: bool) -> int:
    """The padding at the end with which rounding down gives a pooling's windows. None starts in the padding."""
    return max(pad, min(pad + stride - 1, kernel - 1)) if ceil else pad


def _planes(x: Variable, dims: int, channels: Dim | None = None) -> tuple[Dim, ...]:
    """The sizes of the planes of the batch `x`."""
    if x.dim() != dims + 2 or not 1 <= dims <= 3 or not (channels is None or match(x.shape[1], channels)):
        raise ValueError(f"expected a batch of {channels or 'any'} planes of {dims} dimensions, got shape {x.shape}")
    names = ("depth", "height", "width")[-dims:] if dims > 1 else ["length"]
    for size, name in zip(x.shape[1:], ("channels", *names), strict=True):
        suggest_name(size, name)
    return x.shape[2:]


def _windows(x: Variable, kernel: Ints, stride: Ints, pad: Ints, dilation: Ints, ceil: bool = False) -> list[Dim]:
    """How many windows fit along each dimension of the planes."""
    if min(*kernel, *stride, *dilation) < 1 or min(pad) < 0:
        raise ValueError(f"kernel {kernel}, stride {stride}, padding {pad} or dilation {dilation} is out of range")
    counts = []
    for size, k, step, margin, gap in zip(_planes(x, len(kernel)), kernel, stride, pad, dilation, strict=True):
        reach = (k - 1) * gap + 1
        counts.append((size + margin + end_padding(reach, step, margin, ceil) - reach) // step + 1)
    if min(examples(counts)) < 1:
        raise ValueError(f"an input of size {x.shape[2:]} is too small for a kernel of size {tuple(kernel)}")
    return counts


def _each(setting: int | Ints, dims: int) -> tuple[int, ...]:
    return (setting,) * dims if isinstance(setting, int) else tuple(setting)


class Builder(Operations):
    """Records what a layer's `lower(self, graph, input)` computes, in evaluation mode.

    Operands are variables, tensors (which become constants) or numbers. Operations on planes take a batch,
    `N x C x ...` with one to three more dimensions, and settings outermost first, or one number for all.
    """

    def _weights(self, x: Variable, *weights: Array | None) -> list[Any]:
        common_type(x, *weights)
        return [None if weight is None else self.parameter(weight) for weight in weights]

    def _per_channel(self, x: Variable, channels: Dim, *vectors: Array | None) -> list[Any]:
        for vector in vectors:
            if vector is not None and not (vector.dim() == 1 and match(vector.shape[0], channels)):
                raise ValueError(f"expected one value for each of {channels} channels, got shape {tuple(vector.shape)}")
        return self._weights(x, *vectors)

    def linear(self, x: Variable, weight: Array, bias: Array | None = None) -> Variable:
        """`x @ weight.t() + bias`, along the last dimension."""
        (matrix,) = self._weights(x, weight)
        if matrix.dim() != 2 or not x.dim() or not match(x.shape[-1], matrix.shape[1]):
            raise ValueError(f"an input of shape {x.shape} does not fit a weight of shape {matrix.shape}")
        inputs = [x, matrix, *self._per_channel(x, matrix.shape[0], bias)]
        return self.emit("linear", inputs, (*x.shape[:-1], matrix.shape[0]))

    def embedding(self, indices: Array, weight: Array, padding: int | None = None) -> Variable:
        """The rows of `weight` that `indices` names. The row `padding` is not trained."""
        indices, table = self.cast(indices, "int64"), self.parameter(weight)
        if indices.dim() == 2:
            suggest_name(indices.shape[1], "length")
        return self.emit("embedding", [indices, table], (*indices.shape, table.shape[1]), table.dtype, padding=padding)

    def conv(
        self,
        x: Variable,
        weight: Array,
        bias: Array | None = None,
        stride: int | Ints = 1,
        pad: int | Ints = 0,
        dilation: int | Ints = 1,
        groups: int = 1,
    ) -> Variable:
        """A convolution with a weight of `outputs x inputs / groups x ...`."""
        (filters,) = self._weights(x, weight)
        outputs, inputs, *kernel = map(int, filters.shape)
        stride, pad, dilation = (_each(setting, len(kernel)) for setting in (stride, pad, dilation))
        _planes(x, len(kernel), inputs * groups)
        shape = (x.shape[0], outputs, *_windows(x, kernel, stride, pad, dilation))
        operands = [x, filters, *self._per_channel(x, outputs, bias)]
        return self.emit("conv", operands, shape, stride=stride, pad=pad, dilation=dilation, groups=groups)

    def conv_transpose(
        self,
        x: Variable,
        weight: Array,
        bias: Array | None = None,
        stride: int | Ints = 1,
        pad: int | Ints = 0,
        extra: int | Ints = 0,
        groups: int = 1,
    ) -> Variable:
        """A transposed convolution with a weight of `inputs x outputs / groups x ...`. `extra` adds to each size."""
        (filters,) = self._weights(x, weight)
        inputs, outputs, *kernel = map(int, filters.shape)
        stride, pad, extra = (_each(setting, len(kernel)) for setting in (stride, pad, extra))
        settings = zip(_planes(x, len(kernel), inputs), kernel, stride, pad, extra, strict=True)
        sizes = [(size - 1) * step - 2 * margin + k + more for size, k, step, margin, more in settings]
        if min(examples(sizes)) < 1:
            raise ValueError(f"the input is too small: the output planes would have size {tuple(sizes)}")
        operands = [x, filters, *self._per_channel(x, outputs * groups, bias)]
        shape = (x.shape[0], outputs * groups, *sizes)
        return self.emit("conv_transpose", operands, shape, stride=stride, pad=pad, extra=extra, groups=groups)

    def batch_norm(
        self,
        x: Variable,
        mean: Array,
        variance: Array,
        weight: Array | None = None,
        bias: Array | None = None,
        eps: float = 1e-5,
        momentum: float = 0.1,
    ) -> Variable:
        """`(x - mean) / sqrt(variance + eps) * weight + bias` by channel. `momentum` is for further training."""
        if not eps and isinstance(variance, Tensor) and variance.min() == 0:  # a constant plane normalises to zero
            variance = variance.clone().maskedFill(variance.eq(0), math.inf)
        statistics = self.constant(mean), self.constant(variance)
        operands = [x, *self._per_channel(x, x.size(1), *statistics, weight, bias)]
        return self.emit("batch_norm", operands, x.shape, eps=eps, momentum=momentum)

    def instance_norm(
        self, x: Variable, weight: Array | None = None, bias: Array | None = None, eps: float = 1e-5
    ) -> Variable:
        """`batch_norm` by the mean and biased variance of each plane of each sample."""
        _planes(x, x.dim() - 2)
        channels = int(x.shape[1])
        return self.emit("instance_norm", [x, *self._per_channel(x, channels, weight, bias)], x.shape, eps=eps)

    def lrn(self, x: Variable, size: int, alpha: float, beta: float, k: float) -> Variable:
        """`x / (k + alpha / size * s) ** beta`, where `s` sums the squares of `size` planes. A node if that is odd."""
        _planes(x, 2)
        if size % 2 and min(alpha, beta) > 0:
            return self.emit("lrn", [x], x.shape, size=size, alpha=alpha, beta=beta, k=k)
        rows = self.pad((x * x).view(x.shape[0], 1, x.shape[1], -1), [(size - 1) // 2, 0], [size // 2, 0])
        return x / (self.avg_pool(rows, [size, 1], 1).view(x.shape) * alpha + k) ** beta

    def prelu(self, x: Variable, slopes: Array) -> Variable:
        """`leaky_relu` with a vector of one slope, or of one for each entry of dimension 1."""
        channels = 1 if slopes.nElement() == 1 else x.size(1)
        return self.emit("prelu", [x, *self._per_channel(x, channels, slopes)], x.shape)

    def dropout(self, x: Variable, p: float, planes: bool = False) -> Variable:
        """`x`. An export that is trained further drops elements, or planes of a batch, and scales up the rest."""
        return self.emit("dropout", [x], x.shape, p=p, planes=planes) if p else x.clone()

    def max_pool(
        self,
        x: Variable,
        kernel: Ints,
        stride: int | Ints,
        pad: int | Ints = 0,
        dilation: int | Ints = 1,
        ceil: bool = False,
    ) -> tuple[Variable, Variable]:
        """The maximum of each window, and its position within the flattened plane."""
        kernel, stride, pad, dilation = (_each(setting, len(kernel)) for setting in (kernel, stride, pad, dilation))
        shape = (*x.shape[:2], *_windows(x, kernel, stride, pad, dilation, ceil))
        settings = {"kernel": kernel, "stride": stride, "pad": pad, "dilation": dilation, "ceil": ceil}
        values, positions = self.emit_node("max_pool", [x], [(shape, x.dtype), (shape, "int64")], **settings)
        return values, positions

    def max_unpool(self, x: Variable, positions: Variable, sizes: Sequence[Dim]) -> Variable:
        """Planes of zeros, with the elements of `x` at the `positions` that `max_pool` gave."""
        if x.dim() != positions.dim() or not all(map(match, x.shape, positions.shape)):
            raise ValueError(f"the max pooling gave shape {positions.shape}, not {x.shape}")
        return self.emit("max_unpool", [x, positions], (*x.shape[:2], *sizes))

    def avg_pool(
        self,
        x: Variable,
        kernel: Ints,
        stride: int | Ints,
        pad: int | Ints = 0,
        ceil: bool = False,
        count_pad: bool = True,
    ) -> Variable:
        """The mean of each window. With `count_pad`, the padding's zeros are part of it."""
        kernel, stride, pad, dilation = (_each(setting, len(kernel)) for setting in (kernel, stride, pad, 1))
        shape = (*x.shape[:2], *_windows(x, kernel, stride, pad, dilation, ceil))
        return self.emit("avg_pool", [x], shape, kernel=kernel, stride=stride, pad=pad, ceil=ceil, count_pad=count_pad)

    def adaptive_pool(self, x: Variable, sizes: Ints, kind: Literal["max", "mean"]) -> Variable:
        """Pooling to `sizes`. Window `i` of `n` spans from `floor(i * size / n)` to `ceil((i + 1) * size / n)`."""
        _planes(x, len(sizes))
        return self.emit("adaptive_pool", [x], (*x.shape[:2], *sizes), kind=kind)

    def resize(self, x: Variable, sizes: Sequence[Dim], mode: Literal["nearest", "linear"]) -> Variable:
        """Planes of `sizes`. "nearest" reads `floor(i * old / new)`, and "linear" aligns the corners."""
        if mode not in ("nearest", "linear"):
            raise ValueError(f'the mode must be "nearest" or "linear", not {mode!r}')
        _planes(x, len(sizes))
        return self.emit("resize", [x], (*x.shape[:2], *sizes), mode=mode)

    def pixel_shuffle(self, x: Variable, factor: int) -> Variable:
        """Each `factor ** 2` planes as one that is `factor` times as high and wide."""
        height, width = _planes(x, 2)
        if example(x.shape[1]) % factor**2:
            raise ValueError(f"expected a multiple of {factor**2} planes, got shape {x.shape}")
        shape = (x.shape[0], x.shape[1] // factor**2, height * factor, width * factor)
        return self.emit("pixel_shuffle", [x], shape, factor=factor)

    def grid_sample(self, x: Variable, grid: Variable) -> Variable:
        """Images read bilinearly at `N x H x W x 2` points `(x, y)`, with the corners at -1 and 1 and zeros outside."""
        _planes(x, 2)
        if grid.dim() != 4 or not (match(grid.shape[0], x.shape[0]) and match(grid.shape[3], 2)):
            raise ValueError(f"a grid of shape {grid.shape} does not fit images of shape {x.shape}")
        return self.emit("grid_sample", [x, grid], (*x.shape[:2], *grid.shape[1:3]), common_type(x, grid))

    def recurrent(
        self,
        kind: CellKind,
        x: Variable,
        cells: Sequence[Cell],
        state: Sequence[Array | None] = (),
        batch_first: bool = False,
    ) -> list[Variable]:
        """One recurrent layer over `T x N x input`. A second cell runs backward, and its outputs are joined on.

        `state` is the first `[h]`, or `[h, c]` for an LSTM, each `directions x N x hidden`, and zeros where absent.
        Returns the outputs and then the last state. A "gru" resets after the product with the state, as cuDNN does.
        The node's inputs are `x`, `h`, `c` and the four of each cell.
        """
        weights = [weight for cell in cells for weight in self._weights(x, *cell)]
        if any(weight is not None and weight.value is None for weight in weights):
            raise TypeError("a cell's weights must be tensors: use scan() for ones that are computed")
        hidden, width = weights[1].shape[1], weights[0].shape[1]
        if x.dim() != 3 or not match(x.shape[2], width):
            leading = "N, T" if batch_first else "T, N"
            raise ValueError(f"expected an input of shape ({leading}, {width}), got {x.shape}")
        rows = GATES[kind] * hidden
        for weight, shape in zip(weights, [(rows, width), (rows, hidden), (rows,), (rows,)] * len(cells), strict=True):
            if weight is not None and weight.shape != shape:
                raise ValueError(f"expected a weight of shape {shape}, got {weight.shape}")
        batch = x.shape[not batch_first]
        suggest_name(x.shape[batch_first], "length")
        suggest_name(batch, "batch")
        state_shape = (len(cells), batch, hidden)
        common_type(x, *state)
        given = [None if part is None else self.constant(part) for part in (*state, None, None)[:2]]
        for part in given:
            if part is not None and not (part.dim() == 3 and all(map(match, part.shape, state_shape))):
                raise ValueError(f"expected a state of shape {state_shape}, got {part.shape}")
        shapes = [(*x.shape[:2], len(cells) * hidden), *[state_shape] * (2 if kind == "lstm" else 1)]
        outputs = [(shape, x.dtype) for shape in shapes]
        return self.emit_node("recurrent", [x, *given, *weights], outputs, kind=kind, batch_first=batch_first)

    def scan(self, step: Callable[[Any, Any], tuple[Any, Any]], sequence: Any, state: Any = ()) -> tuple[Any, Any]:
        """A loop over the first dimension of `sequence`: `output, state = step(slice, state)`.

        Each of those is a variable or nested lists of them. Returns the stacked outputs and the last state. `step` is
        called once, and may use any variable from outside. The node's inputs are the `states`, the `sequences`, and
        those from outside; its outputs and its `body`'s are the states, then the outputs.
        """
        sequences, states = ([self.constant(x) for x in flattened(nested)] for nested in (sequence, state))
        length = sequences[0].size(0)
        if not all(match(x.size(0), length) for x in sequences):
            raise ValueError(f"the sequences differ in length: {', '.join(str(x.shape) for x in sequences)}")
        suggest_name(length, "length")
        before = [Variable(x.shape, x.dtype, self) for x in states]
        slices = [Variable(x.shape[1:], x.dtype, self) for x in sequences]
        with self.apart() as nodes:
            output, new_state = step(refilled(sequence, slices), refilled(state, before))
            after, outputs = ([self.current(self.constant(x)) for x in flattened(y)] for y in (new_state, output))
        if len(after) != len(before) or not all(map(_alike, before, after)):
            raise ValueError(f"a step must keep the state's shape, but turns {before} into {after}")
        body = Graph([*before, *slices], nodes, [*after, *outputs])
        results = [(x.shape, x.dtype) for x in before] + [((length, *y.shape), y.dtype) for y in outputs]
        found = self.emit_node(
            "scan", [*states, *sequences], results, body=body, states=len(states), sequences=len(slices)
        )
        return refilled(output, found[len(states) :]), refilled(state, found[: len(states)])


def _alike(a: Variable, b: Variable) -> bool:
    return (a.dtype, a.dim()) == (b.dtype, b.dim()) and all(map(match, a.shape, b.shape))
