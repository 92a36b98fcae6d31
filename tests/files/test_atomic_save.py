import errno
import os
import stat
import subprocess
import sys
import threading

import pytest

import torch7rs as t7

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, signals and limits")


@pytest.fixture
def path(tmp_path):
    t7.save(tmp_path / "model.t7", "old")
    return tmp_path / "model.t7"


def assert_untouched(path):
    assert t7.load(path) == "old"
    assert list(path.parent.iterdir()) == [path]


def run(script, path):
    script = f"import os, signal, sys, torch7rs as t7\npath = sys.argv[1]\n{script}"
    return subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, timeout=120)


def test_an_unsavable_value_leaves_the_old_file(path):
    with pytest.raises(TypeError):
        t7.save(path, [t7.ones(100_000), object()])
    assert_untouched(path)


@posix_only
def test_a_full_disk_leaves_the_old_file(path):
    result = run(
        "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\nt7.save(path, t7.ones(200))", path
    )
    assert "OSError" in result.stderr and "too large" in result.stderr
    assert_untouched(path)


@posix_only
def test_a_kill_leaves_the_old_file(path):
    script = """
@t7.register_class("zoo.Fatal")
class Fatal(t7.Object):
    def write(self, file):
        os.kill(os.getpid(), signal.SIGKILL)
t7.save(path, [t7.ones(100_000), Fatal()])
"""
    assert run(script, path).returncode == -9
    assert t7.load(path) == "old"


# The timer counts the processor's time, so it fires inside the call however busy the machine is.
CTRL_C_SOON = """
signal.signal(signal.SIGPROF, signal.default_int_handler)
signal.setitimer(signal.ITIMER_PROF, 0.02)
"""


@posix_only
def test_ctrl_c_stops_a_save_midway_and_leaves_the_old_file(path):
    script = f"""
@t7.register_class("zoo.End")
class End(t7.Object):
    def write(self, file):
        os._exit(3)
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (200 << 20, 200 << 20))
x = t7.DoubleTensor(20_000_000).fill(0.1)
{CTRL_C_SOON}
t7.save(path, [x, End()], "ascii")
"""
    stderr = run(script, path).stderr
    assert "KeyboardInterrupt" in stderr and "OSError" not in stderr
    assert_untouched(path)


@posix_only
def test_ctrl_c_stops_a_load_midway(path):
    t7.save(path, [[n] for n in range(500_000)])
    os.truncate(path, path.stat().st_size - 1)  # A load that ran to the end would raise FormatError.
    stderr = run(f"{CTRL_C_SOON}\nt7.load(path, 'b64')", path).stderr
    assert "KeyboardInterrupt" in stderr and "FormatError" not in stderr


@posix_only
def test_links_are_followed_and_permissions_kept(path):
    link = path.with_name("latest.t7")
    link.symlink_to(path.name)
    path.chmod(0o640)
    t7.save(link, "new")
    assert link.is_symlink() and t7.load(path) == "new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_new_file_gets_the_usual_permissions_even_with_a_long_name(tmp_path):
    (tmp_path / "plain").touch()
    t7.save(tmp_path / ("n" * 150), 1)
    assert len({entry.stat().st_mode for entry in tmp_path.iterdir()}) == 1


@pytest.mark.skipif(os.name == "posix" and os.geteuid() == 0, reason="root may write to anything")
def test_a_read_only_file_is_not_replaced(path):
    path.chmod(0o444)
    with pytest.raises(PermissionError):
        t7.save(path, "new")
    assert_untouched(path)


@posix_only
def test_a_named_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    t7.save(pipe, [1, 2])
    reader.join()
    assert received == [t7.serialize([1, 2])] and pipe.is_fifo()


def test_the_null_device_takes_a_save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    t7.save(os.devnull, t7.ones(3))
    assert not os.listdir()


def test_a_reader_keeps_the_old_file(path):
    with t7.DiskFile(str(path)).binary() as reader:
        t7.save(path, "new")
        assert (reader.readObject(), t7.load(path)) == ("old", "new")
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(sys.platform != "win32", reason="only on Windows can a reader forbid it")
def test_a_file_that_may_not_be_moved_is_not_replaced(path):
    with path.open("rb"), pytest.raises(PermissionError) as raised:
        t7.save(path, "new")
    assert raised.value.filename == str(path)
    assert_untouched(path)


def test_errors_name_the_path_that_was_given(tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        t7.save(tmp_path / "missing" / "a.t7", 1)
    assert raised.value.filename == str(tmp_path / "missing" / "a.t7")
    with pytest.raises(FileNotFoundError) as raised:
        t7.load(tmp_path / "a.t7")
    assert (raised.value.errno, raised.value.filename) == (errno.ENOENT, str(tmp_path / "a.t7"))
    with pytest.raises(IsADirectoryError):
        t7.save(tmp_path, 1)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/fd to lead to the file")
@pytest.mark.parametrize("linked", [False, True])
def test_an_open_descriptor_is_written_to(path, linked):
    with open(path, "rb") as file:
        name = f"/dev/fd/{file.fileno()}"
        os.symlink(name, path.with_name("link"))
        t7.save(path.with_name("link") if linked else name, "new")
        assert file.read() == t7.serialize("new")


def test_extended_attributes_are_kept(path):
    try:
        os.setxattr(path, "user.origin", b"lab")
    except (AttributeError, OSError):
        pytest.skip("no extended attributes here")
    t7.save(path, "new")
    assert os.getxattr(path, "user.origin") == b"lab"


@posix_only
@pytest.mark.parametrize("size", [1, 20 << 20])
def test_the_file_is_synced_before_it_replaces_the_old_one_and_the_folder_after(path, monkeypatch, size):
    synced, old = [], path.stat().st_ino
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.stat().st_ino == old)))
    t7.save(path, t7.ByteTensor(size))
    assert synced == [(path.stat().st_ino, True), (path.parent.stat().st_ino, False)]


def test_a_file_system_may_refuse_chmod(path, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(os, "chmod", refuse)
    t7.save(path, "new")
    assert t7.load(path) == "new"
