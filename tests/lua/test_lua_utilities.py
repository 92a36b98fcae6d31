"""Lua's paths, lfs, sys, xlua, Timer, Tester and CmdLine."""

import os
import subprocess
import sys

import pytest

import torch7rs as t7

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")


@pytest.fixture
def lua(lua):
    lua.execute("written = {}; io.write = function(text) written[#written + 1] = text end")
    return lua


def written(lua):
    return lua.eval("table.concat(written)")


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("basename('a/b/c.txt')", "c.txt"),
        ("basename('a/c.txt', 'txt')", "c"),
        ("basename('a/c.txt', '.t7')", "c.txt"),
        ("basename('a/b//')", "b"),
        ("dirname('a//b/')", "a"),
        ("dirname('/a')", "/"),
        ("dirname('/')", "/"),
        ("dirname('a')", "."),
        ("extname('a.tar.gz')", "gz"),
        ("extname('a.d/b')", None),
        ("filep(0)", False),
    ],
)
def test_path_names(lua, call, expected):
    assert lua.eval(f"paths.{call}") == expected


def test_concat_gives_an_absolute_path(lua, tmp_path):
    assert lua.eval("paths.concat('/a', 'b', '..', 7)") == f"{tmp_path.drive}/a/7"


@pytest.mark.skipif(os.name != "nt", reason="only Windows has drives")
def test_drives_and_backslashes(lua):
    assert lua.eval(r"paths.concat([[D:\a\b]], [[..\c d]]), paths.dirname([[D:\a]])") == ("D:/a/c d", "D:/")
    assert lua.eval(r"paths.basename([[D:\a\b.t7]]), paths.extname([[a.d\b]])") == ("b.t7", None)


def test_a_missing_part_of_a_path_is_named(lua):
    with pytest.raises(t7.LuaError, match="a path must be a string, not nil"):
        lua.eval("paths.concat('a', nil, 'b')")


def test_directories(lua, tmp_path):
    assert lua.eval("paths.mkdir('top/$(odd) name')") is True
    (tmp_path / "top/b.txt").touch()
    lua.execute("function all(...) local t = {} for name in ... do t[#t + 1] = name end return unpack(t) end")
    assert lua.eval("all(paths.files('top'))") == (".", "..", "$(odd) name", "b.txt")
    assert lua.eval("all(paths.iterfiles('top'))") == "b.txt"
    assert lua.eval("all(paths.iterdirs('top'))") == "$(odd) name"
    made, problem = lua.eval("paths.mkdir('top/b.txt/below')")
    assert made is None
    assert "b.txt" in problem


@posix_only
def test_rmall_needs_a_yes_and_follows_no_link(lua, tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/file").touch()
    (tmp_path / "top").mkdir()
    (tmp_path / "top/link").symlink_to(tmp_path / "kept")
    (tmp_path / "link").symlink_to(tmp_path / "kept")
    assert lua.eval("paths.rmall('top')")[0] is None
    assert lua.eval("paths.rmall('top', 'yes'), paths.rmall('link/', 'yes')") == (True, True)
    assert os.listdir(tmp_path) == ["kept"]
    assert (tmp_path / "kept/file").exists()


def test_dofile_is_relative_to_the_calling_file_even_in_a_tail_call(lua, tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/one.lua").write_text("return paths.dofile('b/two.lua')")
    (tmp_path / "a/b/two.lua").write_text("return paths.dofile('three.lua')")
    (tmp_path / "a/b/three.lua").write_text("return paths.thisfile(), nil, 3")
    assert lua.eval("paths.dofile('a/one.lua')") == ((tmp_path / "a/b/three.lua").as_posix(), None, 3)


def refusal(action, path):
    """In this system's words."""
    with pytest.raises(OSError) as raised:
        action(path)
    return f"{path}: {raised.value.strerror}"


def test_lfs_makes_enters_and_lists_folders(lua, tmp_path):
    lua.require("lfs")
    assert lua.eval("lfs.mkdir('top'), lfs.mkdir('top/in'), lfs.chdir('top')") == (True, True, True)
    assert lua.eval("lfs.currentdir()") == (tmp_path / "top").as_posix()
    assert lua.execute("local s = '' for name in lfs.dir('.') do s = s .. name .. ' ' end return s") == ". .. in "
    assert lua.eval("lfs.mkdir('in')") == (None, refusal(os.mkdir, "in"))
    assert lua.eval("lfs.rmdir('in'), lfs.chdir('in')") == (True, None, refusal(os.chdir, "in"))
    with pytest.raises(t7.LuaError, match="cannot open in"):
        lua.eval("lfs.dir('in')")


@posix_only
def test_lfs_attributes(lua, tmp_path):
    (tmp_path / "file").write_text("12345")
    (tmp_path / "file").chmod(0o640)
    os.utime(tmp_path / "file", (10, 20))
    (tmp_path / "link").symlink_to("file")
    lua.require("lfs")
    found = lua.eval("lfs.attributes('link', {own = 1})")
    assert (found.mode, found.size, found.permissions, found.own) == ("file", 5, "rw-r-----", 1)
    assert (found.access, found.modification) == (10, 20)
    assert lua.eval("lfs.symlinkattributes('link').mode, lfs.attributes('.', 'mode')") == ("link", "directory")
    assert lua.eval("lfs.attributes('no')") == (None, "no: No such file or directory")
    with pytest.raises(t7.LuaError, match='invalid attribute name "colour"'):
        lua.eval("lfs.attributes('file', 'colour')")


@pytest.mark.parametrize(("seconds", "text"), [(3905.2, "1h5m"), (90000, "1D1h"), (1.25, "1s250ms"), (-1, "0ms")])
def test_xlua_formats_a_duration(lua, seconds, text):
    assert lua.require("xlua").formatTime(seconds) == text


def test_sys(lua):
    echo = "echo   two  words " if os.name == "nt" else 'echo "  two  words "'
    assert lua.eval("sys.execute(...)", echo) == "two  words"
    assert lua.eval("sys.execute('exit 0')") == ""
    assert lua.eval("unpack(sys.split(',a,,b,', ','))") == ("a", "", "b")
    assert lua.eval("sys.COLORS.Red, sys.COLORS._white") == ("\x1b[1;31m", "\x1b[47m")
    with pytest.raises(t7.LuaError, match="matches an empty string"):
        lua.eval("sys.split('abc', ' *')")


def test_timer(lua):
    lua.execute("timer = torch.Timer(); sys.sleep(0.01); stopped = timer:stop():time().real")
    assert lua.globals.stopped >= 0.009
    assert lua.eval("timer:time().real == stopped, tostring(timer)") == (True, "torch.Timer [status: stopped]")
    assert lua.eval("timer:resume():time().real") > lua.globals.stopped
    assert lua.eval("timer:stop():reset():time().real") == 0
    assert lua.eval("torch.toc(torch.tic() - 5)") >= 5


def test_a_checkpoint_may_hold_a_timer(lua):
    lua.execute("torch.save('run.t7', {torch.Timer(), 'after'})")
    timer, after = t7.load("run.t7")
    assert (t7.typename(timer), after) == ("torch.Timer", "after")
    assert lua.eval("tostring(torch.load('run.t7')[1])") == "torch.Timer [status: running]"


def test_tester_reports_each_outcome(lua):
    ok = lua.execute("""
        local tester, suite = torch.Tester(), torch.TestSuite()
        function suite.passes() tester:eq({x = torch.ones(2)}, {x = torch.ones(2) + 0.01}, 0.1) end
        function suite.fails() tester:eq({x = {torch.ones(2)}}, {x = {torch.zeros(2)}}, '100% wrong') end
        function suite.raises() error({}) end
        function suite.skipped() end
        return (pcall(tester.run, tester:add(suite):disable('skipped')))
    """)
    assert ok is False
    report = written(lua)
    assert "Completed 2 asserts in 4 tests with 1 failure and 1 error and 1 disabled" in report
    assert "100% wrong\nAt table location x.1: TensorEQ(==) violation: max diff=1" in report
    assert "at (lua):4" in report


@pytest.mark.parametrize(
    ("arguments", "equal"),
    [
        ("torch.ByteTensor{0}, torch.ByteTensor{255}, 1", False),
        ("torch.Tensor{0 / 0, 1}, torch.Tensor{0, 1}", False),
        ("torch.ones(2), torch.ones(1, 2)", False),
        ("torch.LongStorage(), torch.LongStorage()", True),
        ("{1}, {1, 2}", False),
        ("cycle(1), cycle(1)", True),
        ("cycle(1), cycle(2)", False),
    ],
)
def test_tester_equality(lua, arguments, equal):
    lua.execute("tester = torch.Tester(); function cycle(n) local t = {n}; t.next = t; return t end")
    assert lua.eval(f"tester:eq({arguments}), tester:ne({arguments})") == (equal, not equal)


OPTIONS = """
    cmd = torch.CmdLine()
    cmd:argument('input', 'the data')
    cmd:option('-rate', 0.1, 'step size')
    cmd:option('--quiet', false)
"""


def test_cmdline_parses_and_names_a_run(lua):
    lua.execute(OPTIONS + "opt = cmd:parse{'-rate', '-2', 'x.t7', '--quiet'}")
    assert dict(lua.globals.opt) == {"rate": -2, "input": "x.t7", "quiet": True}
    assert lua.eval("cmd:string('run', opt, {input = true})") == "run,quiet=t,rate=-2"


@pytest.mark.parametrize("log", ["'run.log'", "io.open('run.log', 'w')"])
def test_cmdline_logs_what_is_printed(lua, tmp_path, log):
    lua.execute(OPTIONS + f"cmd:silent(); cmd:addTime('5%d', 'now'); cmd:log({log}, {{rate = 3}}); print(1, nil, 'x')")
    lines = (tmp_path / "run.log").read_text().splitlines()
    assert "now[5%d]:  rate 3 " in lines
    assert lines[-1] == "now[5%d]:  1 nil x "


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        (["-help"], 0, ""),
        ([], 1, "not enough"),
        (["a", "-rate", "fast"], 1, "should be number"),
        (["a", "b"], 1, ": b"),
    ],
)
def test_cmdline_ends_the_script_with_its_usage(tmp_path, words, status, complaint):
    script = tmp_path / "script.lua"
    script.write_text(OPTIONS + "cmd:parse(arg); print('not reached')")
    done = subprocess.run([sys.executable, "-m", "torch7rs", "run", script, *words], capture_output=True, text=True)
    assert done.returncode == status
    assert complaint in done.stderr
    assert done.stdout.endswith("<input>\n  <input> the data\n  -rate   step size [0.1]\n  --quiet [false]\n")
