import pytest
from hypothesis import given
from hypothesis import strategies as st

import torch7rs as t7

KEYS = st.sampled_from([1, 2, 2.5, -0.0, 0, "1", "", "a\0b"])
VALUES = st.sampled_from([None, False, 3, 0.5, "text"])
INDICES = st.integers(1, 6)


@pytest.fixture(scope="module")
def lua():
    with t7.lua.Runtime() as runtime:
        runtime.execute("tds = require 'tds'")
        yield runtime


@given(st.lists(st.tuples(KEYS, VALUES)))
def test_a_hash_is_a_dictionary(lua, assignments):
    lua.execute("hash = tds.Hash()")
    for key, value in assignments:
        lua.execute("local key, value = ...; hash[key] = value", key, value)
    expected = {key: value for key, value in dict(assignments).items() if value is not None}
    size, found = lua.execute("local t = {}; for k, v in pairs(hash) do t[k] = v end; return #hash, t")
    assert (size, dict(found)) == (len(expected), expected)


@given(st.lists(st.tuples(st.sampled_from(["set", "insert", "remove", "resize"]), INDICES, VALUES)))
def test_a_vector_is_a_list(lua, steps):
    lua.execute("vec = tds.Vec()")
    expected = []
    for action, index, value in steps:
        lua.execute("vec[...] = select(2, ...)" if action == "set" else f"vec:{action}(...)", index, value)
        expected += [None] * ({"insert": index - 1, "remove": 0}.get(action, index) - len(expected))
        replaced = {"insert": slice(index - 1, index - 1), "resize": slice(index, None)}.get(action)
        expected[replaced or slice(index - 1, index)] = [value] if action in ("set", "insert") else []
    assert [lua.eval("vec[...]", index + 1) for index in range(lua.eval("#vec"))] == expected


@given(st.lists(st.integers(0, 9)), st.sampled_from(["<", "<="]))
def test_sorting_and_joining(lua, numbers, operator):
    code = f"local vec = tds.Vec(...); vec:sort(function(a, b) return a {operator} b end); return vec:concat(', ')"
    assert lua.execute(code, numbers) == ", ".join(map(str, sorted(numbers)))


def test_keys_can_be_removed_while_iterating(lua):
    code = "local h, n = tds.Hash{1, 2, 3, 4}, 0; for k in pairs(h) do h[k], h[5 - k], n = nil, nil, n + 1 end"
    assert lua.execute(f"{code}; return n, #h") == (2, 0)


def test_tensors_are_held_by_reference_and_contents_stay_out_of_luas_heap(lua):
    x = t7.ones(2)
    assert lua.execute("local h = tds.Hash{x = ..., [...] = 5}; collectgarbage(); return h.x, h[...]", x) == (x, 5)
    heap = "collectgarbage(); collectgarbage(); return collectgarbage('count')"
    before = lua.execute(heap)
    lua.execute("vec = tds.Vec(); for i = 1, 2000 do vec[i] = ('x'):rep(1000) .. i end")
    assert lua.execute(heap) < before + 200


def test_the_saved_form_is_the_originals(lua):
    text = lua.eval("torch.serialize(tds.Hash{only = {7, 'x'}}, 'ascii')")
    assert " ".join(text.split()) == "4 1 3 V 0 8 tds.Hash 1 2 4 only 4 2 3 V 0 7 tds.Vec 2 1 7 2 1 x"
    assert lua.eval("torch.deserialize(..., 'ascii').only[2]", text) == "x"
    assert t7.fields(t7.fields(t7.deserialize(text.encode()))["only"])[1] == 7


def test_python_can_hold_one_and_give_it_back(lua):
    assert lua.eval("(...):inc(), (...):get()", lua.eval("tds.AtomicCounter()")) == (0, 1)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("tds.Hash().x = {}", "a table cannot be stored"),
        ("tds.Hash()[nil] = 1", "key nil"),
        ("local t = {}; t.t = t; tds.Hash(t)", "contains itself"),
        ("tds.Vec{a = 1}", "keys are all numbers"),
        ("tds.Vec()[0] = 1", "at least 1"),
        ("tds.Vec():resize(2 ^ 60)", "cannot allocate"),
        ("tds.Vec()[math.huge] = 1", "cannot allocate"),
        ("tds.Vec().insert(tds.Hash(), 1)", "expected a tds.Vec"),
    ],
)
def test_bad_input(lua, code, words):
    with pytest.raises(t7.LuaError, match=words):
        lua.execute(code)
