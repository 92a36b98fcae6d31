"""`torch7rs config`, `torch7rs rocks`, and where `require` looks. LuaRocks' only server is an empty folder."""

import shutil
from pathlib import Path

import pytest

import torch7rs as t7

needs_luarocks = pytest.mark.skipif(
    not (shutil.which("luarocks") and shutil.which("cmake")), reason="needs LuaRocks and CMake"
)

CMAKE_BUILD = """{
    type = 'command',
    build_command = [[cmake -S . -B build -DCMAKE_PREFIX_PATH="$(LUA_BINDIR)/.." -DCMAKE_INSTALL_PREFIX="$(PREFIX)"]],
    install_command = 'cd build && $(MAKE) install',
}"""
CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.5)
project(demo C)
find_package(Torch REQUIRED)
ADD_TORCH_PACKAGE(demo probe.c init.lua "A description")
target_link_libraries(demo luaT TH)
"""


@pytest.fixture
def rocks(command, tmp_path):
    (tmp_path / "server").mkdir()
    return lambda *args: command("rocks", f"--only-server={tmp_path / 'server'}", *args, cwd=tmp_path)


def write_rock(folder, dependencies, build="{type = 'builtin', modules = {demo = 'init.lua'}}"):
    (folder / "init.lua").write_text("return {}")
    (folder / "demo-1-1.rockspec").write_text(
        f"package, version, source = 'demo', '1-1', {{url = '.'}}\ndependencies = {{{dependencies}}}\nbuild = {build}\n"
    )


@needs_luarocks
def test_a_torch_package_is_built_found_and_removed(rocks, command, tmp_path, tree):
    write_rock(tmp_path, "'torch >= 7.0'", CMAKE_BUILD)
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_LISTS)
    source = (Path(__file__).parent / "sources/probe.c").read_text()
    (tmp_path / "probe.c").write_text(source.replace("luaopen_probe", "luaopen_libdemo"))
    made = rocks("make")
    assert made.returncode == 0, made.stderr
    assert command("run", "-e", "require 'demo'; print(require('libdemo').check(4))").stdout.split() == ["4"]
    assert rocks("remove", "demo").returncode == 0
    assert list(tree.rglob("libdemo.so")) == []


@needs_luarocks
def test_bundled_packages_count_as_installed_and_others_do_not(rocks, tmp_path):
    write_rock(tmp_path, "'lua >= 5.1', 'torch >= 7.0', 'nn >= 1.0', 'sys >= 1.1', 'threads', 'luafilesystem'")
    made = rocks("make")
    assert made.returncode == 0, made.stderr
    write_rock(tmp_path, "'torch >= 7.0', 'absent'")
    refused = rocks("make")
    assert refused.returncode != 0 and "absent" in refused.stderr


def test_without_luarocks_the_command_says_how_to_get_it(command, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = command("rocks", "list")
    assert done.returncode == 1 and "apt install luarocks" in done.stderr


def test_another_lua_in_the_tree_is_left_alone(command, tree):
    (tree / "include").mkdir(parents=True)
    (tree / "include/lua.h").write_text("theirs")
    done = command("config", "--cflags")
    assert done.returncode == 1 and "another Lua" in done.stderr
    assert (tree / "include/lua.h").read_text() == "theirs"


def test_the_tree_is_searched_after_lua_path(command, tree, tmp_path, monkeypatch):
    installed = tree / "share/lua/5.1"
    installed.mkdir(parents=True)
    for file in (installed / "first.lua", installed / "second.lua", tmp_path / "first.lua"):
        file.write_text(f"return '{file.parent.name}'")
    monkeypatch.setenv("LUA_PATH", f"{tmp_path}/?.lua")
    assert command("run", "-e", "print(require 'first', (require 'second'))").stdout.split() == [tmp_path.name, "5.1"]


@pytest.mark.parametrize(("module", "rock"), [("Absent.part", "absent"), ("stn", "stnbhwd")])
def test_a_missing_module_names_the_command_that_installs_it(module, rock):
    with t7.lua.Runtime() as lua, pytest.raises(t7.LuaError, match=f"torch7rs rocks install {rock}\\b"):
        lua.require(module)
