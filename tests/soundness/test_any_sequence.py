"""Views, resizes, maths, exports and drops in any order, against a model in NumPy."""

import math
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import torch7rs as t7
from soundness.isolation import SCALE

SHAPES = st.lists(st.integers(1, 4), min_size=1, max_size=3).map(tuple)
ANY = st.integers(0, 59)


def row_major(sizes):
    return tuple(math.prod(sizes[dim + 1 :]) for dim in range(len(sizes)))


@dataclass
class Memory:
    """A storage's model. `exports` pairs each array that shares the storage with the cells that it shows."""

    values: np.ndarray
    exports: list = field(default_factory=list)

    def resize(self, size):
        self.values = np.concatenate([self.values, np.zeros(size, np.int64)])[:size]


@dataclass
class Model:
    real: t7.Tensor
    memory: Memory
    offset: int
    sizes: tuple
    strides: tuple

    @property
    def cells(self):
        return self.offset + np.tensordot(self.strides, np.indices(self.sizes), 1)

    @property
    def dangles(self):
        return self.cells.max() >= len(self.memory.values)

    @property
    def values(self):
        return self.memory.values[self.cells]

    def changed(self, dim, size, stride, skipped=0):
        sizes, strides = list(self.sizes), list(self.strides)
        sizes[dim], strides[dim] = size, stride
        return self.offset + skipped * self.strides[dim], tuple(sizes), tuple(strides)


class Tensors(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.models, self.memories, self.made = [], [], 0

    def pick(self, nth):
        return self.models[nth % len(self.models)]

    def grows(self, memory, size, action):
        """Whether the action ran. Only growth of exported memory may be refused."""
        try:
            action()
        except BufferError:
            assert memory.exports and size > len(memory.values)
            return False
        return True

    @initialize(shape=SHAPES)
    def start(self, shape):
        self.create(shape)

    @rule(shape=SHAPES)
    def create(self, shape):
        self.made += 100
        memory = Memory(self.made + np.arange(math.prod(shape)))
        self.memories.append(memory)
        self.models.append(Model(t7.LongTensor(memory.values.reshape(shape)), memory, 0, shape, row_major(shape)))

    @rule(nth=ANY, dim=ANY, start=ANY, step=st.integers(1, 2))
    def slice(self, nth, dim, start, step):
        x = self.pick(nth)
        dim %= len(x.sizes)
        start %= x.sizes[dim]
        layout = x.changed(dim, len(range(start, x.sizes[dim], step)), x.strides[dim] * step, start)
        self.models.append(Model(x.real[(slice(None),) * dim + (slice(start, None, step),)], x.memory, *layout))

    @rule(nth=ANY)
    def reverse_dimensions(self, nth):
        x = self.pick(nth)
        real = x.real.permute(*reversed(range(len(x.sizes))))
        self.models.append(Model(real, x.memory, x.offset, x.sizes[::-1], x.strides[::-1]))

    @rule(nth=ANY)
    def expand(self, nth):
        x = self.pick(nth)
        offset, sizes, strides = x.changed(0, 3, 0)
        self.models.append(Model(x.real.narrow(0, 0, 1).expand(sizes), x.memory, offset, sizes, strides))

    @rule(nth=ANY, other=ANY)
    def set(self, nth, other):
        x, y = self.pick(nth), self.pick(other)
        x.real.set(y.real)
        x.memory, x.offset, x.sizes, x.strides = y.memory, y.offset, y.sizes, y.strides

    @rule(nth=ANY, shape=SHAPES)
    def resize(self, nth, shape):
        x = self.pick(nth)
        size = x.cells.max() + 1 if shape == x.sizes else x.offset + math.prod(shape)
        if self.grows(x.memory, size, lambda: x.real.resize(shape)):
            x.sizes, x.strides = shape, x.strides if shape == x.sizes else row_major(shape)
            x.memory.resize(max(size, len(x.memory.values)))

    @rule(nth=ANY, size=st.integers(0, 40))
    def resize_storage(self, nth, size):
        x = self.pick(nth)
        if self.grows(x.memory, size, lambda: x.real.storage().resize(size)):
            x.memory.resize(size)

    @rule(nth=ANY, other=ANY, name=st.sampled_from(["add", "cmul", "copy"]))
    def combine(self, nth, other, name):
        x = self.pick(nth)
        partners = [y for y in self.models if y.cells.size == x.cells.size]
        y = partners[other % len(partners)]
        if x.dangles or y.dangles:
            with pytest.raises(ValueError, match="resized"):
                getattr(x.real, name)(y.real)
        elif len(np.unique(x.cells)) == x.cells.size:
            operation = {"add": np.add, "cmul": np.multiply, "copy": lambda _, source: source}[name]
            getattr(x.real, name)(y.real)
            x.memory.values[x.cells] = operation(x.values, y.values.reshape(x.sizes))

    @rule(nth=ANY, value=ANY)
    def fill(self, nth, value):
        x = self.pick(nth)
        if not x.dangles:
            x.real.fill(value)
            x.memory.values[x.cells] = value

    @rule(nth=ANY, export=st.sampled_from([np.asarray, np.from_dlpack]))
    def export(self, nth, export):
        x = self.pick(nth)
        if not x.dangles:
            x.memory.exports.append((export(x.real), x.cells))

    @rule(nth=ANY, value=ANY, release=st.booleans())
    def use_export(self, nth, value, release):
        memory = self.memories[nth % len(self.memories)]
        if memory.exports and release:
            memory.exports.pop(0)
        elif memory.exports and memory.exports[-1][0].flags.writeable:
            array, cells = memory.exports[-1]
            array[...] = value
            memory.values[cells[cells < len(memory.values)]] = value

    @precondition(lambda self: len(self.models) > 1)
    @rule(nth=ANY)
    def drop(self, nth):
        del self.models[nth % len(self.models)]

    @invariant()
    def tensors_agree(self):
        for x in self.models:
            assert (x.real.shape, x.real.storage().tolist()) == (x.sizes, x.memory.values.tolist())
            if x.dangles:
                with pytest.raises(ValueError, match="resized"):
                    x.real.sum()
            else:
                assert x.real.tolist() == x.values.tolist()

    @invariant()
    def exports_agree(self):
        for memory in self.memories:
            for array, cells in memory.exports:
                inside = cells < len(memory.values)
                assert array[inside].tolist() == memory.values[cells[inside]].tolist()


TestTensors = Tensors.TestCase
TestTensors.settings = settings(max_examples=int(50 * SCALE), stateful_step_count=40)
