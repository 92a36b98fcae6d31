"""A refused call raises the documented exception and changes nothing, however late its fault lies."""

import numpy as np
import pytest

import torch7rs as t7
from support.forms import memory_of
from support.operands import lay_out, sample

REFUSALS = {
    TypeError: [
        "t7.add(r, x, x.float())",
        "t7.add(r, n, n)",
        "x.add('1')",
        "n.exp()",
        "x.half().add(1)",
        "x.bitand(1)",
        "x.indexFill(0, x[0], 1)",
        "x.maskedFill(n, 1)",
        "t7.cat(r, [x, n], 0)",
        "t7.sort(r, r.clone(), x)",
        "t7.sum(x, 0, out=r, nonsense=1)",
        "t7.mm(r, x, n)",
    ],
    IndexError: [
        "t7.sum(r, x, 2)",
        "t7.cumsum(r, x, -3)",
        "t7.sort(r, positions, x, 2)",
        "x[side, 0] = 1",
        "x[0, 0, 0] = 1",
        "x[last_too_large] = 1",
        "r.index(x, 0, last_too_large)",
        "x.indexFill(0, last_too_large, 1)",
        "x.indexCopy(0, last_too_large, y)",
        "x.indexAdd(1, last_too_large, y)",
        "x.indexFill(0, t7.LongTensor([0, -(2**63)]), 1)",
        "t7.gather(r, x, 0, last_too_large[:, None].expandAs(x))",
        "x.scatter(0, last_too_large[:, None].expandAs(x), y)",
        "x.select(0, side)",
    ],
    ZeroDivisionError: [
        "n.div(0)",
        "n.cdiv(last_zero)",
        "n.cfmod(last_zero)",
        "t7.cremainder(positions, n, last_zero)",
        "n.addcdiv(n, last_zero)",
        "n //= last_zero",
        "n %= 0",
    ],
    ValueError: [
        "t7.add(r, x, y[1:])",
        "x.addcmul(y, y[1:])",
        "x.copy(y[1:])",
        "x += y[:, 1:]",
        "x[1:] = y",
        "n.mul(0.5)",
        "n.fill(float('nan'))",
        "mask.fill(300)",
        "mask.add(-1)",
        "mask[...] = 256",
        "t7.mm(r, x, y[1:])",
        "x.addmm(y[1:], y)",
        "t7.mv(r, x, y[0, 1:])",
        "t7.cat(r, x, y[1:], 1)",
        "t7.conv2(r, x[1:], y)",
        "x.maskedCopy(mask, y[1:])",
        "x.maskedFill(mask[1:], 1)",
        "x.indexCopy(0, positions, y)",
        "x.view(side + 1, -1)",
        "x.t().view(-1)",
        "x.expand(side + 1, side)",
        "t7.reshape(r, x, side + 1)",
        "t7.range(r, 0, 5, 0)",
        "t7.multinomial(positions, t7.zeros(3), 1)",
        "t7.multinomial(positions, t7.tensor([1.0, -1.0, 1.0]), 1)",
        "t7.multinomial(positions, t7.ones(3), 4)",
        "x.bernoulli(1.5)",
        "x.geometric(1)",
        "x.normal(0, -1)",
        "n.random(5, 4)",
        "t7.stft(x[0], 4 * side)",
        "t7.setRNGState(t7.ByteTensor(3))",
    ],
    t7.LinAlgError: [
        "t7.inverse(r, t7.ones(side, side))",
        "t7.gesv(x, r, x, t7.zeros(side, side))",
        "t7.potrf(r, -t7.eye(side))",
        "t7.potrf(x, x)",
        "t7.trtrs(r, y, x, t7.zeros(side, side))",
        "t7.potri(r, t7.zeros(side, side))",
    ],
    (ValueError, IndexError): [
        "t7.topk(r, positions, x, side + 1)",
        "t7.kthvalue(r, positions, x, 0)",
        "x.narrow(0, 1, side)",
    ],
    (ValueError, TypeError): ["n /= 2", "n += 0.5", "t7.max(r, positions, t7.Tensor(), 0, 1)"],
    (ValueError, MemoryError): [
        "r.resize(2**40, 2**40)",
        "r.resize(2**59)",
        "t7.zeros(r, 2**30, 2**29)",
        "t7.repeatTensor(r, x, 2**25, 2**25)",
        "t7.add(r, x[:1, :1].expand(2**29, 2**29), 1)",
    ],
}


def snapshot(tensors):
    return [(x.shape, tuple(x.stride()), x.storageOffset(), memory_of(x)) for x in tensors] + [
        t7.getRNGState().tolist()
    ]


@pytest.mark.parametrize("side", [4, 300])
@pytest.mark.parametrize(
    ("source", "error"),
    [pytest.param(source, error, id=source) for error, sources in REFUSALS.items() for source in sources],
)
def test_refusal(source, error, side):
    shape = (side, side)
    tensors = {
        "r": t7.DoubleTensor([1, 2, 3]),
        "positions": t7.LongTensor([0, 1]),
        "x": lay_out(sample("float64", shape, "real")),
        "y": lay_out(sample("float64", shape, "real", seed=1)),
        "n": lay_out(sample("int64", shape, "divisor")),
        "mask": lay_out(np.ones(shape, np.uint8)),
        "last_zero": lay_out(np.arange(side * side)[::-1].reshape(shape)),
        "last_too_large": lay_out(np.arange(side) + 1),
    }
    before = snapshot(tensors.values())
    with pytest.raises(error, match=r"\w"):
        exec(source, {"t7": t7, "side": side, **tensors})
    assert snapshot(tensors.values()) == before


def test_messages_name_the_cause():
    with pytest.raises(ValueError, match=r"2x3.*1x3.*expand"):
        t7.add(t7.ones(2, 3), t7.ones(1, 3))
    with pytest.raises(TypeError, match=r"(?s)(?=.*DoubleTensor)(?=.*FloatTensor).*\.(double|float)\(\)"):
        t7.add(t7.ones(2), t7.ones(2).float())


@pytest.mark.parametrize("use", [t7.sum, t7.exp, t7.sort, str, np.asarray, lambda x: x[-1], lambda x: x.fill(1)])
def test_a_view_left_dangling_by_a_resize(use):
    x = t7.ones(1000)
    view = x[500:]
    x.storage().resize(10)
    with pytest.raises((ValueError, IndexError, BufferError)):
        use(view)
    assert x.storage().totable() == [1] * 10
