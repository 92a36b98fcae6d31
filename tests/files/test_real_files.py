"""What files and programs in the field hold, beyond the plain format."""

import copy
import enum
import pickle

import numpy as np
import pytest

import torch7rs as t7
from support.t7_format import Writer, encode
from torch7rs.lua import Runtime


class Label(enum.IntEnum):
    CAT = 1


@pytest.mark.parametrize(
    "mapping",
    [
        {1: "cat", 2: "dog"},
        {2: "dog", 1.0: "cat"},
        {np.int64(1): "cat", np.uint8(2): "dog"},
        {Label.CAT: "cat", 2: "dog", 3: None},
        t7.Table({1: "cat", 2: "dog"}),
    ],
)
def test_a_mapping_with_the_keys_1_to_n_comes_back_as_one(mapping):
    data = t7.serialize(mapping)
    loaded = t7.deserialize(data)
    assert (type(loaded), loaded) == (t7.Table, {1: "cat", 2: "dog"})
    assert t7.serialize(loaded) == data


def test_lua_reads_a_mapping_as_the_same_table():
    data = t7.serialize({1: "cat", 2: "dog"})
    assert data == encode({1: "cat", 2: "dog", 0: None})
    with Runtime() as lua:
        assert lua.eval("function(s) local t = torch.deserialize(s); return #t, t[0], next(t, 2) end")(data)[:2] == (
            2,
            None,
        )


@pytest.mark.parametrize("duplicate", [lambda x: x, copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_list_that_is_loaded_as_a_table_is_saved_as_it_came(tmp_path, duplicate):
    t7.save(tmp_path / "list.t7", ["cat", ["dog"]])
    assert t7.serialize(duplicate(t7.load(tmp_path / "list.t7", lists=False))) == encode(["cat", ["dog"]])


def test_numbered_fields_need_no_sign():
    animal = t7.Object("zoo.Animal", {1: "cat"})
    assert t7.serialize(animal) == encode(animal)


@pytest.mark.parametrize(("text", "version"), [("1.0", 1), ("2.0", 2), ("1.5", 1.5)])
def test_a_version_is_any_lua_number(text, version):
    loaded = t7.deserialize(bytes(Writer().header("zoo.Animal", text).value({})))
    assert repr(t7.version(loaded)) == repr(t7.version(t7.deserialize(t7.serialize(loaded)))) == repr(version)


def test_an_opencl_tensor_is_a_float_tensor():
    tensor = Writer().header("torch.ClTensor", "1.0").ints(1).run("q", 2, 1, 1)
    loaded = t7.deserialize(bytes(tensor.header("torch.ClStorage").run("q", 2).run("f", 1.5, 2)))
    assert (type(loaded), loaded.tolist()) == (t7.FloatTensor, [1.5, 2])


def test_a_timer_has_no_body():
    writer = Writer()
    writer.is_new(3, [])
    data = bytes(writer.ints(2).value("timer").header("torch.Timer").value("after").value(5))
    loaded = t7.deserialize(data)
    assert (t7.typename(loaded.timer), loaded.after, t7.serialize(loaded)) == ("torch.Timer", 5, data)
    with Runtime() as lua:
        read = lua.eval("function(s) local t = torch.deserialize(s); return t.timer:time().real >= 0, t.after end")
        assert read(data) == (True, 5)
