import contextlib
import gzip
import io
import pickle
import random
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import torch7rs as t7
from support.t7_format import ENCODINGS, Writer, encode
from support.t7_graphs import assert_same_graph, doubling, nested, sample


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_truncation_is_refused(encoding):
    data = encode(sample(), encoding)
    # An ASCII file is whole without its last line end.
    for length in range(len(data) - (encoding == "ascii")):
        with pytest.raises(t7.FormatError):
            t7.deserialize(data[:length])


@pytest.mark.parametrize("mmap", [False, True])
def test_damage_is_located(tmp_path, mmap):
    path = tmp_path / "cut.t7"
    path.write_bytes(encode({"model": {"weight": t7.ones(10)}})[:-5])
    with pytest.raises(t7.FormatError, match=r"(byte|offset) \d+") as raised:
        t7.load(path, mmap=mmap)
    assert "model.weight" in str(raised.value)


@pytest.mark.parametrize("encoding", ["binary", "ascii"])
def test_whatever_loads_after_damage_also_prints_saves_and_reloads(encoding):
    data, rng, survivors = encode(sample(), encoding), random.Random(7), 0
    for _ in range(1500):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] = rng.choice(b"\0\1\3\4\x08\x7f\xff-019 \n")
        try:
            value = t7.deserialize(damaged)
        except t7.FormatError:
            continue
        survivors += 1
        repr(value), t7.named_tensors(value)
        saved = t7.serialize(value)
        assert t7.serialize(t7.deserialize(saved)) == saved
    assert survivors > 100


@pytest.mark.parametrize(
    "value",
    [sample(), t7.FloatTensor([1.5, 2]), t7.List([1, 2.5, True]), "word", "two\nlines", t7.ByteStorage([1, 10, 2])],
    ids=["sample", "tensor", "numbers", "word", "lines", "bytes"],
)
def test_crlf_line_ends_load_the_same_or_are_named(value):
    try:
        loaded = t7.deserialize(encode(value, "ascii").replace(b"\n", b"\r\n"))
    except t7.FormatError as error:
        assert "CRLF" in str(error)
    else:
        assert_same_graph(loaded, value)


def test_spaces_at_line_ends_are_named():
    with pytest.raises(t7.FormatError, match="spaces at its line ends"):
        t7.deserialize(encode(["a"], "ascii").replace(b"\n", b" \n"))


@pytest.mark.parametrize("value", ["café", ["café", 1], {"crème brûlée": 2}])
def test_an_ascii_file_saved_in_another_encoding_is_refused(value):
    with pytest.raises(t7.FormatError, match=r"editor changed its encoding|truncated"):
        t7.deserialize(encode(value, "ascii").decode().encode("latin-1"))


def test_an_ascii_file_may_lose_its_last_line_end():
    assert t7.deserialize(encode("café", "ascii").rstrip()) == "café"


def _written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def _pytorch_zip(stream):
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}, 2))


FOREIGN = {
    "empty": b"",
    "gzip": gzip.compress(encode(1), mtime=0),
    "LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "HTML": b"<!DOCTYPE html>\n<html><body>Not found</body></html>",
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(40),
    "npy": _written(lambda stream: np.save(stream, np.ones(2))),
    "torch.load": _written(_pytorch_zip),
    "PyTorch": pickle.dumps(0x1950A86A20F9469CFC6C, 2) + pickle.dumps(1001, 2),
    "text": b"epoch,loss\n1,0.5\n",
}


@pytest.mark.parametrize("name", FOREIGN)
def test_other_formats_are_named(name):
    with pytest.raises(t7.FormatError, match=name):
        t7.load(io.BytesIO(FOREIGN[name]))


def _view(size, stride, offset):
    writer = Writer().header("torch.FloatTensor").ints(1).run("q", size, stride, offset)
    return writer.value(t7.FloatStorage([1, 2]))


CORRUPT = {
    "terabytes of elements": Writer().header("torch.DoubleStorage").run("q", 2**40),
    "terabytes of ASCII elements": Writer(ascii=True).header("torch.DoubleStorage").run("q", 2**40).run("d", 1),
    "billions of entries": Writer().ints(3, 1, 2**31 - 1),
    "billions of characters": Writer().ints(2, 2**31 - 1),
    "billions of dimensions": Writer().header("torch.FloatTensor").ints(2**31 - 1),
    "trillions of items": Writer().header("tds.Vec").run("q", 2**40),
    "a view past the end": _view(3, 1, 1),
    "a view before the start": _view(2, 1, 0),
    "a stride that wraps around": _view(5, 2**62, 1),
    "a nil key": Writer().ints(3, 1, 1).value(None).value(1),
    "a nil key in a hash": Writer().header("tds.Hash").run("q", 1).value(None).value(1),
    "a body that is no table": Writer().header("zoo.Odd").value(5),
    "upvalues that are no table": Writer().ints(8, 1).text("code").value(5),
}


@pytest.mark.parametrize("name", CORRUPT)
def test_corrupt_files_are_refused_from_bytes_and_from_streams(name):
    with pytest.raises(t7.FormatError):
        t7.deserialize(bytes(CORRUPT[name]))
    with pytest.raises(t7.FormatError):
        t7.load(gzip.open(io.BytesIO(gzip.compress(bytes(CORRUPT[name])))))  # noqa: SIM115


def _sequential(*modules):
    return t7.Object("nn.Sequential", {"modules": t7.List(modules)})


def _traps():
    shared = t7.Object("nn.Tanh")
    deep = looped = _sequential()
    looped["modules"].append(looped)
    for _ in range(60):
        shared = _sequential(shared, shared)
    for _ in range(1000):
        deep = _sequential(deep)
    return {
        "expanded": {"weight": t7.ones(1, 1).expand(2**20, 2**20)},
        "overlapping": [t7.DoubleTensor(t7.DoubleStorage(400), 0, [50] * 8, [1] * 8)],
        "doubling": doubling(100, t7.ones(2)),
        "deep": nested(5000, t7.ones(2)),
        "doubling model": shared,
        "looped model": looped,
        "deep model": deep,
    }


EVERYTHING = """
import contextlib, io, resource, sys
import torch7rs as t7
from torch7rs._cli import main

resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    value = t7.load(path)
    assert len(repr(value)) < 1_000_000, path
    assert len(t7.named_tensors(value)) <= 2, path
    for command in "inspect", "inspect --stats", "inspect --json --depth 1000 --entries 0":
        with contextlib.redirect_stdout(io.StringIO()) as output:
            assert main([*command.split(), path]) == 0, (path, command)
        assert len(output.getvalue()) < 2_000_000, (path, command)
    for suffix in ".t7", ".npz", ".safetensors":
        assert main(["convert", path, path + suffix]) in (0, 1)
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_small_files_that_stand_for_huge_ones_cost_little(tmp_path):
    for name, value in _traps().items():
        t7.save(tmp_path / name, value)
    paths = [str(path) for path in tmp_path.iterdir()]
    result = subprocess.run([sys.executable, "-c", EVERYTHING, *paths], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    assert int(result.stdout.split()[-1]) < 100_000
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 2_000_000


def test_a_file_cannot_supply_the_attributes_that_numpy_trusts():
    interface = {"shape": [8], "typestr": "|u1", "data": [1, False], "version": 3}
    fields = {"__array_interface__": interface, "__deepcopy__": 1}
    for value in t7.deserialize(t7.serialize([fields, t7.Object("zoo.Trap", fields)])):
        assert not hasattr(value, "__array_interface__")
        assert value["__array_interface__"] == interface
        with contextlib.suppress(TypeError):
            assert np.asarray(value).dtype == object
