import os
import shlex
import struct

import pytest

import torch7rs as t7

posix_only = pytest.mark.skipif(os.name != "posix", reason="pipes through cat")


@pytest.fixture(params=["disk", "memory", pytest.param("pipe", marks=posix_only)])
def written(request, tmp_path):
    """Let a function write to a file of each class, and give a file that reads what it wrote."""
    path = str(tmp_path / "file")

    def through(write):
        if request.param == "memory":
            file = t7.MemoryFile()
            write(file)
            return t7.MemoryFile(file.storage(), "r")
        piped = request.param == "pipe"
        with t7.PipeFile(f"cat > {shlex.quote(path)}", "w") if piped else t7.DiskFile(path, "w") as file:
            write(file)
        return t7.PipeFile(f"cat {shlex.quote(path)}") if piped else t7.DiskFile(path)

    return through


@pytest.mark.parametrize("mode", ["binary", "ascii"])
@pytest.mark.parametrize("kind", ["Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double"])
def test_one_value_a_count_and_a_storage(written, kind, mode):
    storage = getattr(t7, f"{kind}Storage")

    def write(file):
        put = getattr(getattr(file, mode)(), f"write{kind}")
        put(7)
        assert put(storage([1, 10, 32])) == 3
        put(storage([4, 5]))

    with written(write) as file:
        get, last = getattr(getattr(file, mode)(), f"read{kind}"), storage(2)
        assert (get(), get(3).totable(), get(last), last.totable()) == (7, [1, 10, 32], 2, [4, 5])


def test_objects_stay_shared_through_one_file(written):
    shared = [1, 2]
    with written(lambda file: [file.writeObject(value) for value in (shared, "between", {"again": shared})]) as file:
        first, between, last = (file.readObject() for _ in range(3))
    assert (first, between) == ([1, 2], "between") and last.again is first


def test_strings_and_spacing(written):
    def write(file):
        assert file.writeString("caf\xe9\n") == 6
        file.writeInt(t7.IntStorage([1, 2]))
        file.noAutoSpacing().writeDouble(0.5)

    with written(write) as file:
        assert (file.readString("*l"), file.readString("*a")) == ("caf\xe9", "1 2\n0.5")


def test_a_short_read_raises_unless_the_file_is_quiet(written):
    with written(lambda file: file.writeInt(t7.IntStorage([1, 2]))) as file:
        assert file.quiet().readInt(5).totable() == [1, 2] and file.hasError()
        assert not file.clearError().hasError()
        with pytest.raises(EOFError):
            file.pedantic().readInt()


def test_misuse_is_refused(written):
    with written(lambda file: file.writeInt(1)) as file:
        assert file.isReadable() and not file.isWritable()
        with pytest.raises((OSError, ValueError)):
            file.writeInt(1)
    with pytest.raises((OSError, ValueError), match="closed"):
        file.readInt()


def test_a_pipes_command_keeps_its_quotes(tmp_path):
    (path := tmp_path / "a b").write_text("text")
    program = "type" if os.name == "nt" else "cat"
    with t7.PipeFile(f'{program} "{path}"') as pipe:
        assert pipe.readString("*a") == "text"


def test_byte_order_width_and_seeking(tmp_path):
    path = tmp_path / "file"
    with t7.DiskFile(path, "rw") as file:
        file.binary().bigEndianEncoding().longSize(4).writeLong(t7.LongStorage([1, -2, 3]))
        file.seek(4).littleEndianEncoding().writeShort(258)
        assert (file.position(), file.seekEnd().position()) == (6, 12)
        assert file.seek(8).bigEndianEncoding().readLong() == 3
        with pytest.raises(ValueError):
            file.writeLong(2**40)
    assert path.read_bytes() == struct.pack(">i2Bhi", 1, 2, 1, -2, 3)


def test_a_memory_file_holds_what_serialize_gives():
    file = t7.MemoryFile().binary()
    file.writeObject({"a": 1})
    assert bytes(memoryview(file.storage())) == t7.serialize({"a": 1}) + b"\0"
    assert t7.deserialize(file.storage()) == {"a": 1}


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        t7.DiskFile(tmp_path / "absent")
