"""`cjson` against Python's own JSON."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import torch7rs as t7

# cjson cannot tell an empty array from an empty object, and writes 14 digits.
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**13), 10**13) | st.text(),
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@pytest.fixture(scope="module")
def again():
    with t7.lua.Runtime() as lua:
        yield lua.execute("local c = require 'cjson'; return function(text) return c.encode(c.decode(text)) end")


@settings(derandomize=True)
@given(VALUES, st.booleans())
def test_values_come_back(again, value, escaped):
    assert json.loads(again(json.dumps(value, ensure_ascii=escaped))) == value


@settings(derandomize=True, max_examples=500)
@given(st.text('[]{}:,"\\ +-.01xeinfau', max_size=12))
def test_any_text_gives_json_or_a_lua_error(again, text):
    try:
        json.loads(again(text))
    except t7.lua.LuaError as error:
        assert "invalid JSON" in str(error) or "NaN or Inf" in str(error)


@pytest.mark.parametrize(
    ("text", "written"),
    [('\ufeff[0x1F, +1, 012, "0x1F/"]', '[31,1,12,"0x1F\\/"]'), ("[null,[]]\r\n", "[null,{}]")],
)
def test_what_cjson_takes_beyond_json(again, text, written):
    assert again(text) == written


def test_bytes_that_are_not_utf8_pass_through(lua):
    assert lua.eval(r"""require('cjson').decode('["\255\195\169"]')[1] == '\255\195\169'""")


def test_deep_nesting_is_refused(lua):
    value, message = lua.eval("require('cjson.safe').decode(('['):rep(1e6) .. (']'):rep(1e6))")
    assert value is None
    assert "nested" in message
