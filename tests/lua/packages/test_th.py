"""What `th` gave a script: its options, its prompt, and the packages xlua, dok and lfs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import torch7rs as t7

POSIX = pytest.mark.skipif(sys.platform == "win32", reason="needs terminals, links and locks")


def test_libraries_load_first_and_the_prompt_comes_last(run):
    result = run("-loptim", "-l", "absent", "-i", "-e", "kind = type(optim.sgd)", stdin="kind\n")
    assert (result.returncode, result.stdout) == (0, "function\n")
    assert "could not load absent" in result.stderr


def test_globals_are_reported_or_refused(run):
    code = "require 'optim'; a = 1; a = 2; local _ = b"
    assert run("-g", "-e", code).stdout == (
        "created global variable: a @ (command line):1\nattempt to read undeclared variable: b @ (command line):1\n"
    )
    assert run("--gglobals", "-e", code).returncode == 1


def test_the_prompts_commands(run):
    lines = run(stdin="20 + 1;\nx = _LAST * 2\nwho()\n$ echo hi\n? torch.randn\n?\nexit\nprint('late')\n").stdout
    assert lines.startswith("== User Variables ==\n[x] = 42\n==\nhi\n")
    assert "normal" in lines
    assert "a shell command" in lines
    assert "late" not in lines.split()


@POSIX
def test_a_terminal_has_completion_and_history(tmp_path):
    ours, theirs = os.openpty()
    environment = {**os.environ, "TREPL_HISTORY": str(tmp_path / "history"), "TERM": "dumb"}
    command = [sys.executable, "-m", "torch7rs", "run"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        while b"> " not in shown:
            shown += os.read(ours, 1000)
        os.write(ours, b"os.exit(torch.linsp\t(1, 3, 3):sum())\n")
        assert process.wait(60) == 6
    os.close(ours)
    assert "torch.linspace" in (tmp_path / "history").read_text()


@pytest.fixture
def lua(lua):
    lua.require("trepl")
    return lua


def test_completion_follows_classes_and_calls_nothing(lua):
    lua.execute("x = torch.ones(1); trap = setmetatable({}, {__index = error})")
    complete = lua.require("trepl._prompt").completions
    assert list(complete("x:nDim").values()) == ["x:nDimension"]
    assert list(complete("trap.a.b").values()) == []


def test_help_shows_a_functions_comment(lua):
    Path("own.lua").write_text("x = 1\n-- Halves.\nfunction half(n) return n / 2 end")
    lua.dofile("own.lua")
    assert lua.eval("help(half, true)") == "-- Halves.\nfunction half(n) return n / 2 end"
    assert lua.eval("help(torch.eye, true)").startswith("torch.eye")


PARAMETERS = "'f', 'Adds.', {arg = 'a', req = true}, {arg = 'b', defaulta = 'a'}, {arg = 'c', default = true}"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (f"select(2, dok.unpack({{1}}, {PARAMETERS}))", (1, 1, True)),
        (f"select(2, xlua.unpack({{{{a = 2, c = false}}}}, {PARAMETERS}))", (2, 2, False)),
        ("xlua.table2string{1, 'a\\n', {k = true}, [9] = 2}", '{1,"a\\n",{k=true},[9]=2}'),
        ("unpack((table.splice({1, 2, 3, 4}, 2, 2)))", (1, 4)),
        ("unpack(table.prune{3, 1, 3})", (3, 1)),
        ("('math.pi'):tosymbol() == math.pi", True),
        ("(xlua.installed('optim')), xlua.installed('absent'), optim", (True, False, None)),
        ("paths.filep('.'), paths.dirp(paths.execdir())", (False, True)),
    ],
)
def test_small_functions(lua, expression, expected):
    assert lua.eval(expression) == expected


def test_a_missing_argument_shows_the_usage(lua):
    with pytest.raises(t7.LuaError, match=r"(?s)missing argument: a.*\[c = any\]"):
        lua.execute(f"dok.unpack({{}}, {PARAMETERS})")


def test_the_option_parser(lua):
    lua.execute("""
        arg = {'--rate=0.5', 'data', '-q'}
        parser = xlua.OptionParser('%prog [options]')
        parser:option{'-r', '--rate', dest = 'rate', default = 1}
        parser:option{'-q', dest = 'quiet', action = 'store_true'}
        parser:option{'-n', dest = 'name', default = 'a/b'}
        options, others = parser:parse()""")
    assert lua.eval("options.rate, others[1], parser:tostring(true, {})") == ("0.5", "data", "-r=0.5,-q=true,-n=a|b")


def test_the_environment_sets_parameters(run, monkeypatch):
    monkeypatch.setenv("rate", "0.5")
    monkeypatch.setenv("fast", "False")
    code = "local p = xlua.envparams{rate = 1, fast = true, other = 'x'}; print(p.rate * 2, p.fast, p.other)"
    assert run("-e", code).stdout == "1\tfalse\tx\n"


def test_the_log_gets_what_is_shown(run, tmp_path):
    code = """xlua.log('logs/a'); print({k = 1}, 2); xlua.progress(2, 2)
        local p = xlua.Profiler(); p:start('x'); p:lap('x'); p:printAll()"""
    shown = run("-e", code).stdout
    assert shown == (tmp_path / "logs/a").read_text()
    assert re.fullmatch(r"(?s)\{\[k\] = 1\}    2\n.*=\] 2/2 Tot.*profiler report:\n\$ real .* <x>\n", shown)


def test_a_relative_require_reads_data(lua):
    Path("a.json").write_text('{"b": 3}')
    t7.save("c.th", 4)
    assert lua.eval("require('./a').b, require('./c.th')") == (3, 4)


@POSIX
def test_lfs_links_touches_and_locks(lua):
    Path("a").write_text("text")
    lua.require("lfs")
    assert lua.eval("lfs.link('a', 'b', true), lfs.touch('b', 5, 7), lfs.lock(io.open('a', 'r+'), 'w')") == (True,) * 3
    assert (os.readlink("b"), os.stat("a").st_mtime) == ("a", 7)
    assert lua.eval("select(2, lfs.dir('.')):next(), paths.filep('/dev/null')") == (".", True)
    assert lua.execute("held = lfs.lock_dir('.'); return (lfs.lock_dir('.'))") is None
    assert lua.execute("held:free(); return type(lfs.lock_dir('.'))") == "userdata"


@pytest.mark.parametrize(
    "example",
    re.findall(r"(?s)```lua\n(.*?)```", (Path(__file__).parents[3] / "docs/lua/packages.md").read_text()),
    ids=["optim", "hdf5"],
)
def test_the_manuals_examples_write_their_files(lua, tmp_path, example):
    lua.execute(example)
    assert (tmp_path / "data.h5").exists() or (tmp_path / "results/train.log.eps").exists()
