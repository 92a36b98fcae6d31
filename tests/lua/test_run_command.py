import os
import sys

import pytest

import torch7rs as t7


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


def test_paths_and_variables_need_not_be_ascii(run, tmp_path, monkeypatch):
    folder = tmp_path / "caf\u00e9 \u6a21\u578b"
    (folder / "modules").mkdir(parents=True)
    (folder / "modules/seven.lua").write_text("return 7")
    (folder / "beside.lua").write_text("return require 'seven'")
    (folder / "main.lua").write_text("""
        local text, saved = paths.concat(..., 'a.txt'), paths.concat(os.getenv('FOLDER'), 'a.t7')
        assert(io.open(text, 'w')):close()
        assert(os.rename(text, saved))
        torch.save(saved, paths.dofile('beside.lua'))
        assert(io.open(saved)):close()
        print(torch.load(saved))
    """)
    monkeypatch.setenv("FOLDER", str(folder))
    monkeypatch.setenv("LUA_PATH", str(folder / "modules/?.lua"))
    result = run(folder / "main.lua", folder)
    assert (result.stdout, result.stderr) == ("7\n", "")
    assert sorted(os.listdir(folder)) == ["a.t7", "beside.lua", "main.lua", "modules"]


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
        ("path.dirname('a/b/c'), path.basename('a/b.t7'), path.dirname('c')", ("a/b", "b.t7", "")),
        ("path.extension('a.d/b'), path.splitext('a.tar.gz')", ("", "a.tar", ".gz")),
        ("path.exists('d'), path.mkdir('d'), path.exists('d'), path.isfile('d')", (False, True, "d", False)),
        ("xrequire('missing'), unpack(('a b'):split(' '))", (False, "a", "b")),
    ],
)
def test_the_globals_of_th(lua, expression, expected):
    lua.require("trepl")
    assert lua.eval(expression) == expected


def test_ths_paths_start_again_at_a_root(lua, tmp_path):
    lua.require("trepl")
    assert lua.eval("path.join('a', '/b', 'c')") == f"/b{os.sep}c"
    assert lua.eval("path.abspath('../x', '/a/b')") == f"{tmp_path.drive}/a/x"


def test_colours_stay_out_of_a_pipe(run):
    assert run("-e", "print(require('trepl.colorize').red('a'))").stdout == "a\n"


def test_the_prompt(run):
    result = run(stdin="x = 2\nx + 1\nerror('oops')\nfor i = 1, 2 do\nprint(i)\nend\n=x, 'y'\n(x +\n5)\n")
    assert (result.returncode, result.stdout) == (0, "3\n1\n2\n2\ty\n7\n")
    assert "oops" in result.stderr


@pytest.mark.parametrize("loop", ["while true do x:add(1) end", "while true do end", "io.read()", "sys.sleep(1000)"])
def test_ctrl_c_stops_a_script(interrupt, loop):
    assert interrupt(f"x = torch.ones(2); ready(); {loop}") == 130


@pytest.mark.parametrize(
    "body",
    ["while true do end", "sys.sleep(1000)", "coroutine.wrap(function() while true do paths.cwd() end end)()"],
)
def test_a_second_ctrl_c_ends_a_loop_around_pcall(interrupt, body):
    assert interrupt(f"while true do ready(); pcall(function() {body} end) end", presses=2) == 130


def test_a_script_that_catches_ctrl_c_finds_its_variables_intact(interrupt):
    spin = "local a, b = 3, 4; sum = function() return a + b end; ready(); while true do end"
    assert interrupt(f"pcall(function() {spin} end); os.exit(sum())") == 7


def test_exit_after_thousands_of_loads(run):
    result = run(script="torch.save('a.t7', 1); for i = 1, 6000 do torch.load('a.t7') end; os.exit(0)")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("ending", ["", "os.exit(0)"])
def test_a_temporary_name_is_free_and_its_file_goes_at_exit(run, ending):
    script = f"local name = paths.tmpname(); assert(not paths.filep(name)); torch.save(name, 1); print(name); {ending}"
    result = run(script=script)
    assert result.returncode == 0
    assert os.path.isdir(os.path.dirname(result.stdout)) and not os.path.exists(result.stdout.strip())


@pytest.mark.skipif(sys.platform != "win32", reason="elsewhere, Ctrl-C is an error in the script")
def test_ctrl_c_ends_a_script_on_windows(run):
    result = run(script="local ffi = require 'ffi'; ffi.cdef 'int raise(int)'; ffi.C.raise(2); while true do end")
    assert (result.returncode, result.stderr) == (3, "")  # How Windows's C library ends at a signal.


@pytest.mark.skipif(sys.platform != "linux", reason="named shared memory needs Linux")
@pytest.mark.parametrize("ending", ["", "os.exit(0)"])
def test_shared_memory_goes_at_exit(run, ending):
    name = f"torch7rs-test-lua-{os.getpid()}"
    result = run(
        script=f"s = torch.IntStorage('{name}', true, 3, true); print(paths.filep('/dev/shm/{name}')); {ending}"
    )
    assert (result.stdout, os.path.exists(f"/dev/shm/{name}")) == ("true\n", False)
