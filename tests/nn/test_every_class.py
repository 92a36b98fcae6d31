"""Promises that every layer and criterion keeps."""

from collections import UserDict, UserList

import pytest

import torch7rs as t7
from support.nn_cases import COMBINATIONS, LAYERS, LOSSES, flat, mapped
from torch7rs import nn
from torch7rs.testing import assert_close

pytestmark = pytest.mark.parametrize("case", LAYERS + LOSSES + COMBINATIONS, ids=lambda case: case.name)


def tensors_mapped(function, value):
    return mapped(lambda leaf: function(leaf) if t7.isTensor(leaf) else leaf, value)


def copied(value):
    return tensors_mapped(t7.Tensor.clone, value)


def passes(subject, input, target, prepare=copied):
    """The output, and the gradient of the input for a gradOutput made from that output."""
    t7.manualSeed(3)
    input = prepare(input)
    if isinstance(subject, nn.Criterion):
        return [subject.forward(input, prepare(target)), subject.backward(input, prepare(target))]
    output = copied(subject.forward(input))
    return [output, copied(subject.backward(input, prepare(tensors_mapped(t7.cos, output))))]


def test_a_saved_copy_computes_the_same(case):
    subject, input, target = case.make()
    before = t7.serialize(subject)
    expected = passes(subject, input, target)
    after = t7.serialize(subject)
    for saved in (before, after, t7.serialize(subject.clearState())):
        loaded = t7.deserialize(saved)
        if isinstance(loaded, nn.Module):
            loaded.training()
        assert_close(passes(loaded, input, target), expected, rtol=0, atol=0)


def test_float_agrees_with_double(case):
    subject, input, target = case.make()

    def single(value):
        return tensors_mapped(lambda x: x.float() if isinstance(x, t7.DoubleTensor) else x, value)

    expected = passes(subject, input, target)
    assert_close(passes(subject.float(), single(input), single(target)), single(expected), rtol=1e-3, atol=1e-4)


def test_strides_do_not_matter(case):
    subject, input, target = case.make()

    def spread_out(value):
        return tensors_mapped(lambda x: x.new(*x.shape, 2).select(x.dim(), 1).copy(x), value)

    assert_close(passes(subject, input, target, spread_out), passes(subject, input, target), rtol=1e-12, atol=1e-12)


def test_later_calls_leave_results_and_gradOutput_alone(case):
    subject, input, target = case.make()
    given = copied(input)
    if isinstance(subject, nn.Criterion):
        held = [given, target, subject.forward(given, target), subject.backward(given, target)]
        assert_close(given, input, rtol=0, atol=0)
    else:
        output = subject.forward(given)
        gradOutput = tensors_mapped(t7.cos, output)
        sent = copied(gradOutput)
        held = [output, subject.backward(given, sent)]
        assert_close(sent, gradOutput, rtol=0, atol=0)
    snapshot = [leaf for leaf in flat(copied(held)) if leaf is not None]
    passes(subject, tensors_mapped(lambda x: x if isinstance(x, t7.LongTensor) else x * 0.9, input), target)
    assert_close([leaf for leaf in flat(held) if leaf is not None], snapshot, rtol=0, atol=0)


def test_the_fields_are_the_whole_state(case):
    """Lua runs these classes over its own tables, which are neither dicts nor lists."""
    subject, input, target = case.make()
    twin = type(subject).__new__(type(subject))
    fields = t7.fields(subject.clone())
    twin._fields = UserDict(
        {key: UserList(value) if isinstance(value, list) else value for key, value in fields.items()}
    )
    assert_close(passes(twin, input, target), passes(subject, input, target), rtol=0, atol=0)
