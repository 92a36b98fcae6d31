import json
import os
import struct
import sys
import threading
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import torch7rs as t7
from support.t7_format import ENCODINGS, Writer, encode
from support.t7_graphs import KINDS, sample
from torch7rs._cli import progress
from torch7rs._cli.convert import files as convert

needs_named_pipes = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
each_format = pytest.mark.parametrize("target", ["out.safetensors", "out.npz"])


def arrays_in(path):
    if path.endswith(".safetensors"):
        return safetensors.numpy.load_file(path)
    with np.load(path) as archive:
        return dict(archive)


def described(arrays):
    return {name: (np.asarray(x).dtype, x.tolist()) for name, x in arrays.items()}


@each_format
def test_tensors_go_there_and_back(cli, target):
    x = t7.range(1, 12).view(3, 4)
    value = {
        "types": [x.type(f"torch.{kind}Tensor") for kind in KINDS],
        "views": {"transposed": x.t(), "column": x[:, 1], "expanded": x[:1].expand(2, 4), "empty": t7.IntTensor()},
        "file": x,
    }
    t7.save("in.t7", value)
    assert "13 tensors" in cli("convert", "in.t7", target).out
    assert described(arrays_in(target)) == described(t7.named_tensors(value))
    cli("convert", target, "back.t7")
    assert described(t7.load("back.t7")) == described(t7.named_tensors(value))
    assert os.stat(target).st_mode == os.stat("in.t7").st_mode


@each_format
def test_what_the_target_cannot_hold_is_said(cli, target):
    Path("in.t7").write_bytes(t7.serialize(sample()) + b"twelve bytes")
    err = cli("convert", "in.t7", target).err
    for loss in "epoch", "string", "1 function (hook)", "ByteStorage (pixels)", "zoo.Animal", "sharing", "12 bytes":
        assert loss in err


@each_format
def test_names_that_the_target_cannot_hold_are_changed(cli, target):
    t7.save("in.t7", {name: t7.ones(1) for name in ("\udcff", r"\xff", "a\0b", "__metadata__")})
    names, renamed = {r"\xff#2", r"\xff", r"a\x00b", "__metadata__#2"}, 3
    if sys.platform == "win32" and target == "out.npz":
        names, renamed = {name.replace("\\", "/") for name in names}, 4
    assert cli("convert", "in.t7", target).err.count("renamed") == renamed
    assert set(arrays_in(target)) == names


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_any_encoding_becomes_native(cli, encoding):
    Path("in.t7").write_bytes(encode(sample(), encoding))
    assert not cli("convert", "in.t7", "text", "--to", "t7", "--ascii").err
    cli("convert", "in.t7", "in.t7", "--force")
    assert Path("text").read_bytes() == t7.serialize(sample(), "ascii")
    assert Path("in.t7").read_bytes() == t7.serialize(sample())


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_value_of_a_file_is_converted(cli, encoding):
    x, writer = t7.LongTensor([1, 2]), Writer(**ENCODINGS[encoding])
    Path("in.t7").write_bytes(bytes(writer.value("no longs yet").value({"x": x}).value([x])))
    converted = cli("convert", "in.t7", "out.t7")
    assert "3 values" in converted.out and not converted.err
    with t7.DiskFile("out.t7").binary() as file:
        title, table, array = (file.readObject() for _ in range(3))
    assert title == "no longs yet" and table.x is array[0] and table.x.tolist() == [1, 2]
    assert "3 values" in cli("convert", "in.t7", "out.npz").err
    assert described(arrays_in("out.npz")) == described({"1.x": x, "2.0": x})


def test_further_values_without_tensors_do_not_change_the_names(cli):
    Path("in.t7").write_bytes(t7.serialize({"x": t7.ones(1)}) + t7.serialize(2))
    assert "left out 1 value" in cli("convert", "in.t7", "out.npz").err
    assert list(arrays_in("out.npz")) == ["x"]


@pytest.mark.parametrize("rest", [b"junk", b" " * 100 + b"x", t7.serialize(2) + b"\1"])
@pytest.mark.parametrize("piped", [False, pytest.param(True, marks=needs_named_pipes)])
def test_bytes_that_are_not_values_are_said_to_be_left_out(cli, rest, piped):
    feeder = threading.Thread(target=Path("in.t7").write_bytes, args=[t7.serialize(1) + rest], daemon=True)
    if piped:
        os.mkfifo("in.t7")
    feeder.start() if piped else feeder.run()
    assert f"left out {len(rest)} bytes" in cli("convert", "in.t7", "out.t7").err
    assert t7.load("out.t7") == 1


@needs_named_pipes
@each_format
def test_a_pipe_is_written_to_and_not_replaced(cli, target):
    t7.save("in.t7", t7.ones(2))
    os.mkfifo(target)
    with open(os.open(target, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        cli("convert", "in.t7", target, "--force")
        Path(f"piped-{target}").write_bytes(pipe.read())
    assert Path(target).is_fifo() and arrays_in(f"piped-{target}")["tensor"].tolist() == [1, 1]


def _save_bfloat16(path, array):
    header = json.dumps({"w": {"dtype": "BF16", "shape": array.shape, "data_offsets": [0, 2 * array.size]}}).encode()
    Path(path).write_bytes(struct.pack("<Q", len(header)) + header + (array.view("u4") >> 16).astype("<u2").tobytes())


@pytest.mark.parametrize(
    ("source", "save"),
    [
        ("in.safetensors", lambda path, array: safetensors.numpy.save_file({"w": array}, path)),
        ("in.safetensors", _save_bfloat16),
        ("in.npz", lambda path, array: np.savez(path, w=array)),
        ("in.npz", lambda path, array: np.savez_compressed(path, w=array)),
    ],
    ids=["safetensors", "bfloat16", "npz", "compressed"],
)
def test_arrays_are_not_read_into_memory(cli, source, save):
    array = np.tile(np.arange(256, dtype="f4"), (20_000, 1))
    save(source, array)
    tracemalloc.start()
    try:
        cli("convert", source, "out.t7")
        assert tracemalloc.get_traced_memory()[1] < array.nbytes / 2
    finally:
        tracemalloc.stop()
    assert np.array_equal(t7.load("out.t7").w, array) and sorted(os.listdir()) == [source, "out.t7"]


@pytest.mark.parametrize("target", ["out.t7", "out.safetensors", "out.npz"])
def test_the_layout_of_an_array_does_not_matter(cli, target):
    arrays = {"odd": np.ones(3, "u1"), "fortran": np.arange(6.0).reshape(2, 3).T, "swapped": np.array([1, 2], ">i2")}
    if target != "out.t7":
        arrays |= {"scalar": np.array(2.5), "mask": np.array([True]), "none": np.ones((2, 0)), "é": np.ones(1, "u8")}
    np.savez("in.npz", **arrays)
    cli("convert", "in.npz", target)
    converted = t7.load(target) if target == "out.t7" else arrays_in(target)
    assert {name: x.tolist() for name, x in converted.items()} == {name: x.tolist() for name, x in arrays.items()}


def test_arrays_that_torch7_lacks_are_widened_or_left_out(cli):
    np.savez("in.npz", mask=[True], scalar=2.5, text=["a"], swapped=np.array([1, 2], ">i4"))
    err = cli("convert", "in.npz", "out.t7").err
    assert all(f"'{name}'" in err for name in ("mask", "scalar", "text"))
    assert {name: x.tolist() for name, x in t7.load("out.t7").items()} == {
        "mask": [1],
        "scalar": [2.5],
        "swapped": [1, 2],
    }


def test_bfloat16_is_widened(cli):
    _save_bfloat16("in.safetensors", np.array([1.5, -2], "f4"))
    assert "bfloat16" in cli("convert", "in.safetensors", "out.t7").err
    assert t7.load("out.t7").w.tolist() == [1.5, -2]


def test_nothing_is_overwritten_without_force_or_by_a_failure(cli):
    t7.save("in.t7", t7.ones(2))
    Path("bad.t7").write_bytes(Path("in.t7").read_bytes()[:-1])
    Path("out.npz").write_text("old")
    assert "--force" in cli("convert", "in.t7", "out.npz", code=1).err
    cli("convert", "bad.t7", "out.npz", "--force", code=1)
    assert Path("out.npz").read_text() == "old"
    cli("convert", "in.t7", "out.npz", "--force")
    assert list(arrays_in("out.npz")) == ["tensor"]
    assert sorted(os.listdir()) == ["bad.t7", "in.t7", "out.npz"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("words.t7 out.npz", "no tensors"),
        ("huge.t7 out.safetensors", "refusing to expand"),
        ("huge.t7 out.h5", "--to"),
        ("huge.t7 out.npz --ascii", "--ascii"),
        ("missing.t7 out.npz", "missing.t7"),
        ("junk.npz out.t7", "junk.npz"),
        ("junk.safetensors out.t7", "junk.safetensors"),
        ("pickled.npz out.t7", "pickle"),
        ("short.npz out.t7", "do not match its shape"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(cli, arguments, words):
    t7.save("words.t7", ["a"])
    t7.save("huge.t7", t7.ones(1).expand(2**40))
    np.savez("pickled.npz", code=np.array([{}]))
    with zipfile.ZipFile("short.npz", "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (2**40,)})
    for name in "junk.npz", "junk.safetensors":
        Path(name).write_text("something else entirely")
    before = sorted(os.listdir())
    assert words in cli("convert", *arguments.split(), code=1).err
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize("terminal", [False, True])
def test_long_work_shows_progress(cli, monkeypatch, terminal):
    monkeypatch.setattr(progress, "LONG_WORK_BYTES", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    t7.save("in.t7", t7.ones(2))
    assert "writing [red]out.npz" in cli("convert", "in.t7", "[red]out.npz").err


def test_odd_members_of_an_npz_are_left_out(cli):
    np.savez("odd.npz", good=np.ones(2), code=np.array([{}]), huge=np.array([2**63], "u8"))
    with zipfile.ZipFile("odd.npz", "a") as archive:
        archive.writestr("README", "about")
        archive.writestr("folder/", "")
    notes = cli("convert", "odd.npz", "out.t7").err
    assert list(t7.load("out.t7")) == ["good"]
    assert [name for name in ("code", "huge", "README") if f"left out '{name}'" not in notes] == []


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
@pytest.mark.parametrize("target", ["out.t7", "out.npz", "out.safetensors"])
def test_a_full_disk_names_the_target(cli, target):
    import resource

    t7.save("in.t7", t7.ones(10**6))
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, before[1]))
    try:
        assert f"{target}: File too large" in cli("convert", "in.t7", target, code=1).err
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.skipif(os.name != "posix", reason="truncates a mapped file")
def test_a_source_that_shrinks_is_named(cli, monkeypatch):
    def truncate_and_write(*arguments, write=convert._write_t7):
        os.truncate("in.t7", 0)
        write(*arguments)

    t7.save("in.t7", t7.ones(10**6))
    monkeypatch.setattr(convert, "_write_t7", truncate_and_write)
    assert "in.t7: the file was cut short" in cli("convert", "in.t7", "out.t7", code=1).err


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_source_is_no_longer_mapped_when_it_is_replaced(cli, monkeypatch):
    """Windows could not replace it."""
    cyclic = {"x": t7.ones(100_000)}
    cyclic["self"] = cyclic
    t7.save("own.t7", cyclic)

    def replace(source, target, replace=os.replace):
        assert target not in Path("/proc/self/maps").read_text()
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace)
    cli("convert", "own.t7", "own.t7", "--force", "--ascii")
    assert t7.load("own.t7", "ascii").x.sum() == 100_000
