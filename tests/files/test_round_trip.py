import gzip
import io
import math
import os
import threading

import numpy as np
import pytest
from hypothesis import given

import torch7rs as t7
from support.t7_format import ENCODINGS, Writer, encode
from support.t7_graphs import assert_same_graph, graphs, nested, sample

MODES = ["binary", "ascii"]


def reloaded(value, mode="binary"):
    return t7.deserialize(t7.serialize(value, mode))


@given(graphs())
def test_any_graph_loads_from_every_encoding_and_saves_to_the_same_bytes(graph):
    for encoding in ENCODINGS:
        assert_same_graph(t7.deserialize(encode(graph, encoding)), graph)
    for mode in MODES:
        assert t7.serialize(graph, mode) == encode(graph, mode)


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_paths_load_in_every_encoding(tmp_path, encoding, mmap):
    path = tmp_path / "données.t7"
    path.write_bytes(encode(sample(), encoding))
    assert_same_graph(t7.load(path, mmap=mmap), sample())


@pytest.mark.parametrize(("mode", "encoding"), [("ascii",) * 2, ("binary",) * 2, ("b32", "long4"), ("b64", "binary")])
def test_the_mode_can_be_given(mode, encoding):
    assert_same_graph(t7.deserialize(encode(sample(), encoding), mode), sample())


@pytest.mark.parametrize("mode", MODES)
def test_depth_does_not_overflow_the_stack(mode):
    assert_same_graph(reloaded(nested(30_000), mode), nested(30_000))


@pytest.mark.parametrize("mode", MODES)
def test_numbers(mode):
    numbers = reloaded([3.0, -0.0, 2.0**60, math.inf, math.nan, np.float32(0.5), np.int8(-4), np.True_], mode)
    assert repr(numbers) == repr([3, -0.0, 2.0**60, math.inf, math.nan, 0.5, -4, True])


def test_plain_python_values_load_as_lua_values():
    loaded = reloaded({"pair": (1, b"\xff"), "empty": [], "gap": [1, None, 3], "none": None, "raw": bytearray(b"a")})
    assert loaded == {"pair": [1, "\udcff"], "empty": {}, "gap": {1: 1, 3: 3}, "raw": "a"}


def test_lists_can_stay_tables():
    loaded = t7.load(io.BytesIO(t7.serialize(["a", ["b"]])), lists=False)
    assert loaded == {1: "a", 2: {1: "b"}}
    assert type(loaded[2]) is t7.Table


def test_unreferenced_saving_copies_what_is_shared():
    stream, shared = io.BytesIO(), [1]
    t7.save(stream, [shared, shared], referenced=False)
    first, second = t7.load(io.BytesIO(stream.getvalue()), referenced=False)
    assert first == second == [1] and first is not second


def test_unreferenced_saving_refuses_a_cycle():
    with pytest.raises(ValueError, match=r"cycl|itself"):
        t7.save(io.BytesIO(), sample(), referenced=False)


@pytest.mark.parametrize(
    ("array", "typename"),
    [
        (np.arange(6, dtype=">f4").reshape(2, 3).T, "Float"),
        (np.arange(6.0)[::-2], "Double"),
        (np.broadcast_to(np.int16(3), (2, 2)), "Short"),
        (np.array([True, False]), "Byte"),
        (np.array([65535], np.uint16), "Int"),
        (np.array([2**63 - 1], np.uint64), "Long"),
        (np.zeros(0, np.float16), "Half"),
    ],
)
def test_arrays_save_as_tensors(array, typename):
    first, second = reloaded([array, array])
    assert first is second
    assert (first.type(), first.tolist()) == (f"torch.{typename}Tensor", array.tolist())


@pytest.mark.parametrize(
    ("value", "error", "words"),
    [
        ({1, 2}, TypeError, "set"),
        (print, TypeError, "function"),
        (2**53 + 1, ValueError, str(2**53 + 1)),
        (np.array([1j]), TypeError, "complex128"),
        (np.array([2**63], np.uint64), ValueError, "uint64"),
        (np.ma.array([1, 2], mask=[0, 1]), TypeError, "mask"),
        (t7.Object(), TypeError, "register_class"),
        (t7.Object("tds.Vec", {2: "gap"}), ValueError, "keys"),
        ({"a": 1, b"a": 2}, ValueError, "as str and as bytes"),
        ({math.nan: 1}, ValueError, "(?i)nan"),
    ],
)
def test_what_cannot_be_saved_is_refused_with_its_path(value, error, words):
    with pytest.raises(error, match=words) as raised:
        t7.serialize({"outer": {"inner": value}})
    assert "outer.inner" in str(raised.value)


def test_gpu_tensors_load_on_the_host():
    writer = Writer().header("torch.CudaTensor").ints(1).run("q", 2, 1, 1)
    loaded = t7.deserialize(bytes(writer.header("torch.CudaStorage").run("q", 2).run("f", 1.5, 2)))
    assert (loaded.type(), loaded.tolist()) == ("torch.FloatTensor", [1.5, 2])


def _special_layouts():
    devices = t7.List([1, 2])
    return [
        (Writer().header("tds.Vec", 0).run("q", 2).value("a").value(5), {1: "a", 2: 5}),
        (Writer().header("tds.Hash", 0).run("q", 2).value(1).value("a").value(True).value(5), {1: "a", t7.TRUE: 5}),
        (Writer().header("nn.GPU").value(["t", 2]).value({"_type": "t", "device": 2}), {"_type": "t", "device": 2}),
        (
            Writer().header("nn.DataParallelTable", 3).value(devices).value({"gpuAssignments": devices}),
            {"gpuAssignments": [1, 2]},
        ),
        (Writer().header("zoo.Herd").value(["a", "b"]), {1: "a", 2: "b"}),
    ]


@pytest.mark.parametrize(("writer", "fields"), _special_layouts())
def test_classes_with_their_own_layout(writer, fields):
    loaded = t7.deserialize(bytes(writer))
    assert t7.fields(loaded) == fields
    assert t7.serialize(loaded) == bytes(writer)


def test_a_generator_resumes():
    generator = t7.Generator()
    t7.manualSeed(generator, 5)
    t7.randn(generator, 3)
    assert t7.randn(reloaded(generator), 4).equal(t7.randn(generator, 4))


@pytest.mark.parametrize("mode", MODES)
def test_gzip_streams(tmp_path, mode):
    with gzip.open(tmp_path / "a.t7.gz", "wb") as stream:
        t7.save(stream, sample(), mode)
        assert not stream.closed
    with gzip.open(tmp_path / "a.t7.gz") as stream:
        assert_same_graph(t7.load(stream), sample())


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_pipe_that_cannot_seek(encoding):
    value = t7.List([t7.range(1, 20_000), sample()])
    reading, writing = os.pipe()

    def feed():
        with open(writing, "wb") as stream:
            stream.write(encode(value, encoding))

    feeder = threading.Thread(target=feed)
    feeder.start()
    with open(reading, "rb", buffering=0) as stream:
        assert_same_graph(t7.load(stream), value)
    feeder.join()


def test_streams_that_move_a_few_bytes_at_a_time():
    class Trickle(io.RawIOBase):
        def __init__(self):
            self.data = bytearray()

        def write(self, data):
            self.data += bytes(data)[:3]
            return min(len(data), 3)

        def readinto(self, buffer):
            count = min(len(buffer), len(self.data), 3)
            buffer[:count] = self.data[:count]
            del self.data[:count]
            return count

    stream = Trickle()
    t7.save(stream, sample())
    assert_same_graph(t7.load(stream), sample())


def test_a_stream_is_read_from_where_it_stands_and_its_errors_pass_through():
    stream = io.BytesIO(b"header" + t7.serialize("first") + t7.serialize("second"))
    stream.seek(6)
    assert t7.load(stream) == "first"

    class Failing:
        def read(self, size):
            raise ConnectionResetError("gone")

        write = read

    with pytest.raises(ConnectionResetError, match="gone"):
        t7.load(Failing())
    with pytest.raises(ConnectionResetError, match="gone"):
        t7.save(Failing(), 1)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: t7.load(io.StringIO("0\n")), TypeError, "binary mode"),
        (lambda: t7.save(io.StringIO(), 1, "ascii"), TypeError, "binary mode"),
        (lambda: t7.save({"a": 1}, "model.t7"), TypeError, r"save\(path, obj\)"),
        (lambda: t7.load(t7.serialize(1)), TypeError, "deserialize"),
        (lambda: t7.load(t7.MemoryFile()), TypeError, "readObject"),
        (lambda: t7.deserialize("model.t7"), TypeError, "load"),
        (lambda: t7.serialize(1, "text"), ValueError, "'binary', 'ascii'"),
        (lambda: t7.load(io.BytesIO(), "rb"), ValueError, "'rb'"),
        (lambda: t7.load("no such file.t7"), FileNotFoundError, "no such file.t7"),
    ],
)
def test_mistaken_calls_say_what_to_do(call, error, words):
    with pytest.raises(error, match=words):
        call()
