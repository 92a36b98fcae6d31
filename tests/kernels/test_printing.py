"""Torch7's text reads back as the tensor's values."""

import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import torch7rs as t7
from support.operands import FLOATS, assert_same, holding, lay_out, operands, sample, values
from torch7rs.strategies import shapes

PRINTABLE_SHAPES = shapes() | st.sampled_from([(2, 30), (3, 100), (2, 2, 45)])


def read_back(text, shape):
    array = np.full(shape, np.nan)
    matrix, column, row, scale = array.reshape(-1, shape[-1] if len(shape) > 1 else 1), 0, 0, 1.0
    for line in filter(str.strip, text.splitlines()[:-1]):
        if header := re.fullmatch(r"\(([\d,]+),\.,\.\) = ", line):
            matrix, column, row = array[tuple(map(int, header[1].split(",")))], 0, 0
        elif header := re.fullmatch(r" *Columns (\d+) to \d+", line):
            column, row = int(header[1]), 0
        elif line.endswith("*"):
            scale = float(line[:-1])
        else:
            cells = [float(cell) * scale for cell in line.split()]
            matrix[row, column : column + len(cells)] = cells
            row += 1
    return array


@given(x=operands(shape=PRINTABLE_SHAPES, kind="whole"))
def test_whole_numbers_read_back_exactly(x):
    text = str(x)
    assert text.splitlines()[-1] == f"[{x.type()} of size {'x'.join(map(str, x.shape))}]"
    np.testing.assert_array_equal(read_back(text, x.shape), values(x))


@given(dtype=st.sampled_from(FLOATS), shape=PRINTABLE_SHAPES, power=st.integers(-30, 30), data=st.data())
def test_fractions_read_back_to_four_decimals(dtype, shape, power, data):
    a = sample(dtype, shape, "real") * 10.0**power
    text = str(data.draw(holding(a)))
    assert_same(lay_out(read_back(text, shape).astype(dtype)), a, atol=6e-4 * np.abs(a).max())
    assert max(map(len, text.splitlines())) <= 80


@given(x=operands(shape=shapes(max_dims=3)))
def test_the_text_does_not_depend_on_the_layout(x):
    assert str(x) == repr(x) == str(lay_out(values(x)))


def test_repr_elides_a_large_tensor():
    text = repr(t7.ones(1, 1, 1).expand(10**4, 10**4, 10**4))
    assert "..." in text and len(text) < 4000
    assert text.splitlines()[-1] == "[torch.DoubleTensor of size 10000x10000x10000]"
