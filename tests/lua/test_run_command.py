import signal
import subprocess
import sys

import pytest

import torch7rs as t7

COMMAND = [sys.executable, "-m", "torch7rs", "run"]


@pytest.fixture
def run(tmp_path):
    def run(*args, script=None, stdin=""):
        if script is not None:
            (tmp_path / "main.lua").write_text(script)
            args = ("main.lua", *args)
        return subprocess.run(
            [*COMMAND, *args], cwd=tmp_path, input=stdin, capture_output=True, text=True, timeout=60, check=False
        )

    return run


def test_arguments_and_standard_input(run):
    result = run("--help", "", "a b", script="print(arg[0], #arg, ...); io.write(io.read('*a'))", stdin="typed")
    assert (result.returncode, result.stdout) == (0, "main.lua\t3\t--help\t\ta b\ntyped")


def test_code_from_an_option_or_standard_input(run):
    assert run("-e", "print(torch.ones(3):sum(), ...)", "x").stdout == "3\tx\n"
    assert run("-", "x", stdin="local a = ...\nprint(a)").stdout == "x\n"


def test_an_uncaught_error_shows_the_line(run):
    result = run(script="print('before')\nlocal function f() local _ = torch.ones(2)[{{1, 5}}] end\nf()")
    assert (result.returncode, result.stdout) == (1, "before\n")
    assert result.stderr.startswith("torch7rs: main.lua:2: index 5 is out of range")
    assert "main.lua:3:" in result.stderr
    assert "Traceback (most recent" not in result.stderr


@pytest.mark.parametrize(("args", "status", "words"), [(["no.lua"], 1, "no.lua"), (["--fast"], 2, "unknown option")])
def test_bad_command_lines(run, args, status, words):
    result = run(*args)
    assert result.returncode == status
    assert words in result.stderr


@pytest.mark.parametrize(("ending", "status"), [("", 0), ("pcall(os.exit, 4)", 4), ("error('x')", 1)])
def test_open_files_are_flushed_however_it_ends(run, tmp_path, ending, status):
    script = f"f = torch.DiskFile('a.t7', 'w'); f:writeObject(7); g = io.open('b', 'w'); g:write('b'); {ending}"
    assert run(script=script).returncode == status
    assert (t7.load(tmp_path / "a.t7"), (tmp_path / "b").read_text()) == (7, "b")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_script_as_any_editor_saves_it(run, tmp_path, encoding, newline):
    script = "#!/usr/bin/env th\n-- caf\u00e9\nprint(#[[a\nb]], debug.getinfo(1).currentline)"
    (tmp_path / "main.lua").write_text(script, encoding, newline=newline)
    assert run("main.lua").stdout == "3\t4\n"


def test_a_utf16_script_is_refused_with_the_cause(run, tmp_path):
    (tmp_path / "main.lua").write_text("print(1)", "utf-16")
    result = run("main.lua")
    assert result.returncode == 1
    assert "main.lua is UTF-16 text" in result.stderr


def test_print_opens_tables(run):
    result = run("-e", "print({'a', x = torch.ones(2, 3), t = {{}}}, nil, setmetatable({}, {__tostring = type}))")
    assert result.stdout == '{\n  1 : "a"\n  t : {\n    1 : {}\n  }\n  x : DoubleTensor - size: 2x3\n}\tnil\ttable\n'
    assert run("-e", "t = {}; t.t = t; print(t)").stdout.count("t : {") == 5


def test_require_finds_files_beside_the_caller_and_in_the_working_folder(run, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/init.lua").write_text("return {require './count', require './count'}")
    (tmp_path / "lib/count.lua").write_text("n = (n or 0) + 1; return n")
    (tmp_path / "pl.lua").write_text("error('this is not Penlight')")
    assert run(script="print(require 'lib/count.lua', unpack(require 'lib'))").stdout == "1\t2\t3\n"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("path.join('a', '/b', 'c'), path.abspath('../x', '/a/b')", ("/b/c", "/a/x")),
        ("path.dirname('a/b/c'), path.basename('a/b.t7'), path.dirname('c')", ("a/b", "b.t7", "")),
        ("path.extension('a.d/b'), path.splitext('a.tar.gz')", ("", "a.tar", ".gz")),
        ("path.exists('d'), path.mkdir('d'), path.exists('d'), path.isfile('d')", (False, True, "d", False)),
        ("xrequire('missing'), unpack(('a b'):split(' '))", (False, "a", "b")),
    ],
)
def test_the_globals_of_th(lua, expression, expected):
    lua.require("trepl")
    assert lua.eval(expression) == expected


def test_colours_stay_out_of_a_pipe(run):
    assert run("-e", "print(require('trepl.colorize').red('a'))").stdout == "a\n"


def test_the_prompt(run):
    result = run(stdin="x = 2\nx + 1\nerror('oops')\nfor i = 1, 2 do\nprint(i)\nend\n=x, 'y'\n(x +\n5)\n")
    assert (result.returncode, result.stdout) == (0, "3\n1\n2\n2\ty\n7\n")
    assert "oops" in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("loop", ["while true do x:add(1) end", "while true do end", "io.read()"])
def test_ctrl_c_stops_a_script(loop):
    code = f"x = torch.ones(2); print('ready'); io.flush(); {loop}"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "-e", code], **pipes) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 130
        finally:
            process.kill()
