"""TH's functions, called through the FFI, against what Lua's own give."""

import ctypes
import re
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torch7rs as t7

PRELUDE = """
    ffi = require 'ffi'
    ffi.cdef(...)
    -- TH.name(...) calls THDoubleTensor_name with the structs of its arguments.
    TH = setmetatable({}, {__index = function(_, name)
       return function(...)
          local arguments = {...}
          for i, value in ipairs(arguments) do
             if type(value) == 'userdata' then arguments[i] = ffi.cast('void *', torch.pointer(value)) end
          end
          return ffi.C['THDoubleTensor_' .. name](unpack(arguments))
       end
    end})
"""
OPERANDS = """
    torch.manualSeed(1)
    local x, y, r, s, indices = torch.rand(3, 3), torch.rand(3, 3), torch.Tensor(), torch.Tensor(), torch.LongTensor()
    local index, sizes, spd = torch.LongTensor{3, 1}, torch.LongStorage{1, 9}, x * x:t()
    local function again(draw) torch.manualSeed(2); return draw() end
"""


@pytest.fixture(scope="module")
def declarations(flags):
    command = ["cc", "-E", "-P", *(flag for flag in flags if flag.startswith("-I")), "-"]
    text = subprocess.run(
        command, input="#include <TH.h>\n#include <luaT.h>", capture_output=True, text=True, check=True
    )
    statements = (" ".join(statement.split()) for statement in re.split("[;{}]", text.stdout))
    prototype = re.compile(
        r"(?:extern|const|int|void|long|double)[\w *]*?[ *(]+(_?TH\w+|lua[TL]?_\w+)\)? ?\((?!\*).*\)"
    )
    return [(found[0], found[1]) for found in map(prototype.fullmatch, statements) if found]


@pytest.fixture(scope="module")
def lua(declarations):
    doubles = "".join(
        f"{text};" for text, name in declarations if name.startswith(("THDoubleTensor_", "THDoubleBlas_"))
    )
    with t7.lua.Runtime() as runtime:
        runtime.execute(
            PRELUDE, "typedef struct THGenerator THGenerator; typedef struct THDescBuff THDescBuff;" + doubles
        )
        yield runtime


def test_all_that_is_declared_is_exported(lua, declarations):
    names = {name for _, name in declarations if not name.startswith("THWalk")}
    process = ctypes.CDLL(None)
    assert len(names) > 2000 and [name for name in names if not hasattr(process, name)] == []


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("TH.sub(r, x, 2)", "x - 2"),
        ("TH.csub(r, x, 2, y)", "x - y * 2"),
        ("TH.tpow(r, 2, x)", "torch.pow(2, x)"),
        ("TH.cmaxValue(r, x, 0.5)", "torch.cmax(x, 0.5)"),
        ("TH.ltTensorT(r, x, y)", "x:lt(y):double()"),
        ("TH.addmm(r, 2, x, 3, x, y)", "torch.addmm(2, x, 3, x, y)"),
        ("r = torch.Tensor{TH.medianall(x)}", "x:view(9):median(1)"),
        ("TH.zerosLike(r, x)", "x * 0"),
        ("TH.ones(r, sizes)", "torch.ones(1, 9)"),
        ("TH.eye(r, 2, 0)", "torch.eye(2)"),
        ("TH.arange(r, 0, 3, 1)", "torch.range(0, 2)"),
        ("TH.reshape(r, x, sizes)", "x:view(1, 9)"),
        ("TH.cat(r, x, y, 0)", "torch.cat(x, y, 1)"),
        ("TH.catArray(r, ffi.new('THDoubleTensor *[2]', x:cdata(), y:cdata()), 2, -2)", "torch.cat(x, y)"),
        ("TH.indexFill(r:zeros(3), 0, index, 5)", "torch.Tensor{5, 0, 5}"),
        ("TH.nonzero(indices, torch.Tensor{0, 4}); r = indices", "torch.LongTensor{{1}}"),
        ("TH.nonzero(indices, torch.zeros(2)); r = indices", "torch.LongTensor()"),
        ("TH.median(s, indices, x, 1, 0); r = indices", "select(2, x:median(2)):view(3) - 1"),
        ("TH.topk(r, indices, x, 2, 0, 1, 1)", "x:topk(2, 1, true, true)"),
        ("TH.kthvalue(r, indices, x, 1, 0, 1)", "x:min(1)"),
        ("TH.std(r, x, 1, 1, 0)", "x:std(2, true):view(3)"),
        ("TH.norm(r, x, 3, 0, 1)", "x:norm(3, 1)"),
        ("TH.renorm(r, x, 2, 1, 0.5)", "torch.renorm(x, 2, 2, 0.5)"),
        ("TH.sum(r, x[1], 0, 0)", "x[1]:sum(1)"),
        ("TH.cross(r, x, y, -1)", "torch.cross(x, y)"),
        ("TH.gesv(r, s, x, y)", "torch.gesv(x, y)"),
        ("TH.getri(r, x)", "torch.inverse(x)"),
        ("TH.potrf(r, spd, 'L')", "torch.potrf(spd, 'L')"),
        ("TH.gesvd(s, r, torch.Tensor(), x, 'S')", "select(2, torch.svd(x))"),
        ("TH.squeeze(r, x:narrow(1, 2, 1):narrow(2, 2, 1))", "x[2]:narrow(1, 2, 1)"),
        ("TH.unsqueeze1d(r, x, 2)", "x:view(3, 3, 1)"),
        ("TH.expand(r, x:view(9, 1), torch.LongStorage{9, 2})", "x:view(9, 1):expand(9, 2)"),
        ("TH.setStorage1d(r, x:storage(), 1, 2, 3)", "x:select(2, 2):narrow(1, 1, 2)"),
        ("TH.resize3d(r, 2, 0, 5); r:zero()", "torch.zeros(2)"),
        ("TH.resize1d(r:ones(2), 0)", "torch.Tensor()"),
        ("again(function() TH.randn(r, torch._gen, sizes) end)", "again(function() return torch.randn(1, 9) end)"),
    ],
)
def test_a_function_agrees_with_lua(lua, call, expected):
    result, reference = lua.execute(f"{OPERANDS} {call}; return r, ({expected})")
    assert (result.type(), result.tolist()) == (reference.type(), reference.tolist())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("TH.get2d(x, 0, 3)", "index 3 is out of range"),
        ("TH.get1d(x, 0)", "must have 1 dimensions"),
        ("x:storage():resize(2); TH.get2d(x, 2, 2)", "out of range for size 2"),
        ("TH.sum(r, x, -1, 1)", "index -1 is out of range"),
        ("TH.narrow(r, x, 2, 0, 1)", "dimension 2 is out of range 0 to 1"),
        ("TH.select(r, x[1], 0, 0)", "cannot select on a vector"),
        ("TH.resize2d(r, 2 ^ 40, 2 ^ 40)", "elements"),
    ],
)
def test_a_bad_argument_raises(lua, call, message):
    with pytest.raises(t7.LuaError, match=message):
        lua.execute(OPERANDS + call)


@given(st.text("nt", min_size=2, max_size=2), st.tuples(*[st.integers(1, 4)] * 3), st.integers(0, 2), st.integers(0, 2))
def test_gemm_and_gemv_are_column_major_and_skip_the_gaps(lua, trans, sizes, gap, beta):
    def stored(matrix):
        return np.pad(matrix.T, [(0, 0), (0, gap)], constant_values=99).copy(), len(matrix) + gap

    (m, n, k), random = sizes, np.random.default_rng(0)
    a, b, c = (random.integers(-9, 9, shape).astype(float) for shape in [(m, k), (k, n), (m, n)])
    (left, lda), (right, ldb) = (stored(x.T if turn == "t" else x) for x, turn in zip((a, b), trans, strict=True))
    (result, ldc), vector, expected = stored(c), c[:, 0].repeat(2), 2 * a @ b + beta * c
    call = (
        "local t = {...}; for i, x in ipairs(t) do t[i] = torch.isTensor(x) and x:data() or x end; ffi.C.%s(unpack(t))"
    )
    lua.execute(call % "THDoubleBlas_gemm", *trans.encode(), m, n, k, 2, left, lda, right, ldb, beta, result, ldc)
    assert np.array_equal(result, stored(expected)[0])
    shape, column = (m, k) if trans[0] == "n" else (k, m), b[:, 0].copy()
    lua.execute(call % "THDoubleBlas_gemv", ord(trans[0]), *shape, 2, left, lda, column, 1, beta, vector, 2)
    assert np.array_equal(vector.reshape(m, 2).T, [expected[:, 0], c[:, 0]])
