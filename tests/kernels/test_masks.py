"""Masks: bytes to Torch7, and booleans to every other library."""

import copy
import operator
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

import torch7rs as t7
from support.operands import assert_same, operands, values

FLAGS = np.array([[True, False, True], [False, False, True]])


@pytest.fixture
def mask():
    return t7.Tensor(FLAGS.astype(float)) > 0


def is_mask(x):
    return np.asarray(x).dtype == bool


def test_a_mask_selects_from_an_array():
    assert np.array([10, 20, 30])[t7.Tensor([1, 0, 1]) > 0].tolist() == [10, 30]


@given(operands())
def test_every_comparison_gives_booleans(x):
    for name in ("lt", "le", "gt", "ge", "eq", "ne"):
        for flags in (getattr(x, name)(1), getattr(operator, name)(x, x), getattr(t7, name)(t7.ByteTensor(), x, 0.5)):
            assert (flags.type(), flags.dtype, memoryview(flags).format) == ("torch.ByteTensor", bool, "?")
            assert np.from_dlpack(flags).dtype == bool
    assert_same(~(x > 1), ~(values(x) > 1))


KEEPING = {
    "views": lambda m: m.t()[1:].unsqueeze(0).expand(2, 2, 2),
    "constructor": t7.ByteTensor,
    "clone": lambda m: m.clone(),
    "contiguous": lambda m: m.t().contiguous(),
    "reshape": lambda m: m.reshape(6),
    "flatten": lambda m: m.flatten(),
    "resize": lambda m: m.resize(100),
    "list subscript": lambda m: m[[1, 0]],
    "mask subscript": lambda m: m[m],
    "index": lambda m: m.index(1, t7.LongTensor([2])),
    "gather": lambda m: m.gather(1, t7.LongTensor([[2], [0]])),
    "cat": lambda m: t7.cat([t7.ByteTensor(), m, m]),
    "stack": lambda m: t7.stack([m, m]),
    "repeat": lambda m: m.repeatTensor(2, 1),
    "tril": t7.tril,
    "tensor": t7.tensor,
    "booleans": lambda m: t7.tensor(FLAGS.tolist()),
    "logic": lambda m: ~m & m | m ^ True,
    "logic in place": lambda m: operator.iand(operator.ior(m, FLAGS), m[0]),
    "named logic": lambda m: m.cbitor(m),
    "logic with a list": lambda m: m & [True, False, True],
    "comparison into a part": lambda m: (t7.gt(t7.ones(3), 0, out=m[0]), m)[1],
    "a stored bool": lambda m: (m.__setitem__((0, 1), True), m)[1],
    "a stored mask": lambda m: (m.__setitem__(0, ~m[1]), m)[1],
    "stored booleans": lambda m: (m.__setitem__(m, FLAGS[0]), m)[1],
    "zeros_like": t7.zeros_like,
    "from_numpy": lambda m: t7.from_numpy(m.numpy()),
    "from_dlpack": t7.from_dlpack,
    "copy": copy.copy,
    "deepcopy": lambda m: copy.deepcopy([m[1], m])[0],
    "pickle": lambda m: pickle.loads(pickle.dumps(m.t(), 4)),
    "pickle 5": lambda m: pickle.loads(pickle.dumps(m, 5)),
    "pickled table": lambda m: pickle.loads(pickle.dumps(t7.Table(mask=m))).mask,
}


@pytest.mark.parametrize("name", KEEPING)
def test_what_stays_a_mask(mask, name):
    assert is_mask(KEEPING[name](mask))
    assert is_mask(mask)


def in_lua(statement):
    return lambda m: t7.lua.Runtime().eval(f"function(m) {statement} end")(m)


WRITES = {
    "mul": lambda m: m.mul(255),
    "fill": lambda m: m[0].fill(7),
    "copy": lambda m: m.copy(t7.range(1, 6)),
    "result": lambda m: t7.add(m, m, out=m),
    "element": lambda m: m.__setitem__((0, 0), 7),
    "row": lambda m: m.__setitem__(0, [1, 2, 3]),
    "operator": lambda m: operator.iadd(m, m),
    "operator with an array": lambda m: operator.iadd(m, np.ones(3, np.uint8)),
    "or with bytes": lambda m: operator.ior(m, 4),
    "apply": lambda m: m.apply(lambda flag: 9),
    "random": lambda m: m.random(),
    "maskedFill": lambda m: m.maskedFill(m.clone(), 3),
    "storage": lambda m: m.storage().fill(2),
    "storage element": lambda m: m.storage().__setitem__(0, 2),
    "storage window": lambda m: t7.ByteStorage(m.storage(), 1, 2).fill(2),
    "file": lambda m: t7.MemoryFile(t7.CharStorage([5] * 6 + [0])).binary().readByte(m.storage()),
    "Lua method": in_lua("m:mul(255)"),
    "Lua element": in_lua("m[1][1] = 7"),
    "Lua row": in_lua("m[1] = 7"),
    "Lua storage": in_lua("m:storage()[1] = 7"),
    "Lua apply": in_lua("m:apply(function() return 7 end)"),
    "Lua pointer": in_lua("m:data()[0] = 7"),
}


@pytest.mark.parametrize("name", WRITES)
def test_any_other_write_leaves_plain_bytes_in_every_view(mask, name):
    view = mask.t()
    WRITES[name](mask)
    assert np.asarray(view).dtype == np.uint8
    assert np.asarray(view).max() > 1


def test_what_is_not_a_mask(mask):
    plain = t7.ByteTensor(2, 3).fill(9)
    t7.gt(t7.ones(3), 0, out=plain[0])
    loaded = t7.deserialize(t7.serialize(mask))
    for x in (plain, loaded, mask + mask, mask | plain, t7.cat(mask, plain), mask.astype("u1"), t7.ByteTensor(FLAGS)):
        assert np.asarray(x).dtype == np.uint8


def test_a_refused_write_leaves_a_mask(mask):
    with pytest.raises(ValueError, match="300"):
        mask.fill(300)
    assert is_mask(mask)


def test_a_stored_pickle_is_a_mask():
    stored = pickle.loads((Path(__file__).parents[1] / "fixtures/0.2/mask.pickle").read_bytes())
    assert is_mask(stored) and stored.tolist() == [1, 0, 1]


def test_reductions_of_a_mask(mask):
    assert (t7.ones(300, 2) > 0).sum(0).tolist() == [[300, 300]]
    assert mask.mean() == 0.5
    assert_same(mask.mean(0), FLAGS.mean(0, keepdims=True))
    assert_same(mask.any(0), FLAGS.any(0, keepdims=True))
    assert_same(mask.all(0), FLAGS.all(0, keepdims=True))
    assert is_mask(mask.any(1))


def test_inverting_other_bytes():
    assert (~t7.ByteTensor([0, 1])).tolist() == [1, 0]
    with pytest.raises(ValueError, match=r"x == 0.*x \^ 255"):
        ~t7.ByteTensor([200])


def test_arithmetic_that_would_make_a_mask_negative_is_refused():
    x = t7.Tensor([-1, 2])
    for negative in (lambda: -(x > 0), lambda: (x > 0) - (x < 0)):
        with pytest.raises(TypeError, match=r"\.long\(\)"):
            negative()
    assert ((x > 0).long() - (x < 0).long()).tolist() == [-1, 1]
    assert (1 - (x > 0)).tolist() == (x == range(-1, 1)).tolist() == [1, 0]


@given(operands(kind="whole"))
def test_a_mask_in_an_operator_takes_the_type_of_the_other_tensor(x):
    a = values(x)
    assert_same(x * (x > 0), a * (a > 0))
    assert_same((x > 0) + x, (a > 0) + a)


def test_a_mask_cannot_be_widened_in_place(mask):
    with pytest.raises(TypeError, match=r"\.double\(\)"):
        mask *= t7.ones(2, 3)
    assert is_mask(mask)
