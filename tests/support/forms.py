"""Checks one call in each of its calling forms."""

import numpy as np
from hypothesis import strategies as st

import torch7rs as t7
from support.operands import assert_same, lay_out, values
from torch7rs.strategies import WRITABLE_LAYOUTS


def memory_of(x):
    return np.asarray(x.storage()).tobytes()


def check_forms(data, name, arguments, expected, *, method="new", receiver=True, new=None, **tolerance):
    """`t7.name(*arguments)` gives `expected` however it is spelt, and changes nothing but its result.

    `method` says what `arguments[0].name(...)` does: "new", "in place", or None where there is no such form.
    `receiver` says whether `result.name(*arguments)` exists. `expected` is a tuple for several results.
    `new` is what a new result holds, if that differs from one that is passed in.
    """
    function, several = getattr(t7, name), isinstance(expected, tuple)
    arrays = [
        array.astype(np.uint8) if array.dtype == bool else array for array in (expected if several else [expected])
    ]
    inputs = [argument for argument in arguments if isinstance(argument, t7.Tensor)]
    before = list(map(memory_of, inputs))
    layout = data.draw(st.sampled_from(WRITABLE_LAYOUTS), label="layout of the result")

    def check(returned, targets=None):
        results = returned if several else [returned]
        for result, array in zip(results, [new] if new is not None and targets is None else arrays, strict=True):
            assert_same(result, array, **tolerance)
        assert targets is None or list(map(id, results)) == list(map(id, targets))
        assert list(map(memory_of, inputs)) == before

    def check_into(call, contents):
        targets = [lay_out(array, layout) for array in contents]
        memories = list(map(memory_of, targets))
        check(call(*targets), targets)
        for target, array in zip(targets, contents, strict=True):
            target.copy(t7.tensor(array))
        assert list(map(memory_of, targets)) == memories, "wrote between the result's elements"

    check(function(*arguments))
    empties = [t7.empty(0, dtype=array.dtype) for array in arrays]
    check(function(*arguments, out=tuple(empties) if several else empties[0]), empties)
    stale = [np.full_like(array, 77) for array in arrays]
    check_into(lambda *targets: function(*targets, *arguments), stale)
    if receiver:
        check_into(lambda first, *rest: getattr(first, name)(*rest, *arguments), stale)
    if method == "new":
        check(getattr(arguments[0], name)(*arguments[1:]))
    elif method == "in place":
        check_into(lambda x: getattr(x, name)(*arguments[1:]), [values(arguments[0])])
        check_into(lambda x: function(x, x, *arguments[1:]), [values(arguments[0])])
