import copy
import io
import pickle
import re
import sys
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given

import torch7rs as t7
from support.t7_graphs import Cached, assert_same_graph, graphs, nested, sample
from torch7rs._serial import graph_pickle

FIXTURES = Path(__file__).parents[1] / "fixtures"


def out_of_band(value):
    buffers = []
    data = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[bytearray(buffer) for buffer in buffers])


COPIERS = {
    "deepcopy": copy.deepcopy,
    "protocol 2": lambda value: pickle.loads(pickle.dumps(value, 2)),
    "protocol 5": lambda value: pickle.loads(pickle.dumps(value, 5)),
    "out of band": out_of_band,
}
each_copier = pytest.mark.parametrize("duplicate", COPIERS.values(), ids=COPIERS)


@given(graphs())
def test_any_graph_is_copied_whole(graph):
    for duplicate in COPIERS.values():
        assert_same_graph(duplicate(graph), graph)


@each_copier
def test_depth_does_not_overflow_the_stack(duplicate):
    value = nested(6000, sample())
    assert_same_graph(duplicate(value), value)


@each_copier
def test_graphs_copied_together_keep_what_they_share(duplicate):
    root = sample()
    value = [root.animals[0], root, t7.Table(other=root.animals)]
    assert_same_graph(duplicate(value), value)


@each_copier
def test_ties_hold_through_subclasses_and_plain_containers(duplicate):
    model = t7.nn.Sequential().add(t7.nn.Linear(3, 2)).add(t7.nn.Linear(2, 3))
    model.modules[1].weight = model.modules[0].weight.t()
    model.extra = {"rows": ([model.modules[0].weight[1]],), "note": SimpleNamespace(owner=model)}
    twin = duplicate(model)
    twin.modules[0].weight.fill(2)
    assert type(twin.modules[1]) is t7.nn.Linear and twin.extra["note"].owner is twin
    assert (twin.modules[1].weight.sum(), twin.extra["rows"][0][0].sum()) == (12, 6)
    assert model.modules[0].weight.max() < 1


@each_copier
def test_a_subclass_keeps_its_slots(duplicate):
    twin = duplicate(t7.List([Cached([1])]))[0]
    assert type(twin) is Cached and twin.cache == [1] and twin.cache is twin.required
    assert not hasattr(twin, "unset")


def test_a_pickler_in_use_does_not_affect_another():
    root, stream = sample(), io.BytesIO()
    alone = pickle.dumps(root.animals)
    pickler = pickle.Pickler(stream)
    pickler.dump(root)
    assert pickle.dumps(root.animals) == alone
    root.animals[0].name = "changed"
    assert pickle.loads(pickle.dumps(root.animals))[0].name == "changed"
    pickler.dump(root.animals[0])
    unpickler = pickle.Unpickler(io.BytesIO(stream.getvalue()))
    assert unpickler.load().animals[0] is unpickler.load()


def test_picklers_that_take_turns_each_write_whole_graphs():
    streams, root = [io.BytesIO(), io.BytesIO()], sample()
    picklers, values = [pickle.Pickler(stream) for stream in streams], [root.hook, root["keys"], root]
    for value in values:
        for pickler in picklers:
            pickler.dump(value)
    for stream in streams:
        unpickler = pickle.Unpickler(io.BytesIO(stream.getvalue()))
        for value in values:
            assert_same_graph(unpickler.load(), value)


def test_many_roots_in_one_graph_do_not_multiply_the_work():
    nodes = [t7.Table(number=number) for number in range(2000)]
    for node in nodes:
        node.all = nodes
    data = pickle.dumps(tuple(nodes))
    assert len(data) < 100 * len(nodes)
    assert all(twin.all[twin.number] is twin for twin in pickle.loads(data))


def test_a_shallow_copy_has_its_own_fields():
    original = t7.Object("zoo.Animal", {"weight": t7.ones(1)}, 3)
    twin = copy.copy(original)
    twin.extra = 1
    assert twin.weight is original.weight and "extra" not in original and t7.version(twin) == 3
    for table in t7.List([original]), t7.Table(a=original):
        assert copy.copy(table) == table and type(copy.copy(table)) is type(table)


def test_elements_travel_out_of_band():
    buffers = []
    assert len(pickle.dumps(t7.Table(x=t7.ones(10_000)), 5, buffer_callback=buffers.append)) < 1000
    assert [buffer.raw().nbytes for buffer in buffers] == [80_000]


def test_a_pickle_from_a_newer_release_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(graph_pickle, "VERSION", 99)
        data = pickle.dumps(t7.Table())
    with pytest.raises(pickle.UnpicklingError, match="newer torch7rs"):
        pickle.loads(data)


@pytest.mark.parametrize("name", ["sample.t7", "sample.ascii.t7", "sample.pickle", "sample.layout2.pickle"])
def test_what_the_first_release_wrote_still_opens(name):
    data = (FIXTURES / "0.1" / name).read_bytes()
    assert_same_graph(pickle.loads(data) if name.endswith("pickle") else t7.deserialize(data), sample())


@pytest.mark.parametrize("name", ["model.t7", "model.pickle"])
def test_a_model_from_the_first_release_still_runs(name):
    data = (FIXTURES / "0.1" / name).read_bytes()
    model = pickle.loads(data) if name.endswith("pickle") else t7.deserialize(data)
    assert model.forward(t7.DoubleTensor([1, 1])).tolist() == [3.5, 0]


@pytest.mark.parametrize(
    ("stored", "public"),
    [
        ("_serialization.load", "load"),
        ("_objects.typename", "typename"),
        ("_classes.isTypeOf", "isTypeOf"),
        ("_named_tensors.named_tensors", "named_tensors"),
        ("_numpy.from_numpy", "from_numpy"),
        ("_timer.tic", "tic"),
        ("nn._linear.Linear", "nn.Linear"),
        ("nn._module.Module", "nn.Module"),
        ("optim._first_order.sgd", "optim.sgd"),
    ],
)
def test_classes_and_functions_that_the_first_release_pickled_are_found(stored, public):
    module, _, name = stored.rpartition(".")
    assert pickle.loads(f"ctorch7rs.{module}\n{name}\n.".encode()) is attrgetter(public)(t7)


def test_pickles_name_no_place_that_may_move():
    named = re.findall(rb"c(torch7rs\S*)\n", pickle.dumps([sample(), t7.Generator(), t7.nn.Linear(2, 2)], 0))
    assert set(named) == {b"torch7rs", b"torch7rs._graph_pickle", b"torch7rs._pickling"}


@pytest.mark.parametrize("name", ["sample.t7", "sample.ascii.t7", "sample.pickle"])
def test_what_the_second_release_wrote_still_opens(name):
    data = (FIXTURES / "0.2" / name).read_bytes()
    loaded = pickle.loads(data) if name.endswith("pickle") else t7.deserialize(data)
    assert_same_graph(loaded.sample, sample())
    assert (type(loaded.names), loaded.names) == (t7.Table, {1: "cat", 2: "dog"})
    assert [view.tolist() for view in loaded.views] == [[2, 3], [5]] and loaded.column.tolist() == [2, 4]
    assert loaded.views[0].storage() is loaded.views[1].storage()
    if name.endswith("t7"):
        assert loaded.views[0].storage().totable() == [2, 3, 0, 5]
        assert t7.serialize(loaded, "ascii" if "ascii" in name else "binary") == data


def test_an_objects_size_counts_each_storage_once():
    weight = t7.zeros(1000, 100)
    model = t7.Object("my.Model", {"layers": [{"weight": weight}, t7.Object("my.Tied", {"weight": weight.t()})]})
    model.itself = model
    assert 800_000 < sys.getsizeof(model) < 801_000
