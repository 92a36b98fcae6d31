"""The rocks tree as an installation of Torch7: the headers, libraries and programs that builds look for in one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

import torch7rs
from torch7rs import _engine
from torch7rs._cli.shim import RUN_SCRIPT
from torch7rs._serial.atomic import atomic_path
from torch7rs.lua._host.rocks import tree

LUAROCKS_CONFIG = "etc/torch7rs/luarocks.lua"

_PACKAGE = Path(torch7rs.__file__).parent
_TYPES = ("Byte", "Char", "Short", "Int", "Long", "Float", "Double", "Half")
# Torch7's other headers, all of whose declarations TH.h has.
_ALIASES = ("Allocator", "Blas", "Half", "Lapack", "LogAdd", "Math", "Storage", "Tensor", "TensorDimApply", "Vector")
# Bundled, though no folder has their name.
_ALSO_PROVIDED = {"lua-cjson", "luaffi", "luafilesystem"}
# A module's calls are bound when it is loaded, so the libraries that it names need hold nothing.
_EMPTY_ARCHIVE = b"!<arch>\n"
_INTERPRETER = f"""#!/bin/sh
# LuaRocks starts a rock's programs with code that only sets the search paths, which are set already.
if [ "$1" = -e ] && [ $# -gt 2 ]; then shift 2; fi
{RUN_SCRIPT}"""


def _lua_string(text: str | Path) -> str:
    escaped = re.sub(rb"[^\w/.-]", lambda found: b"\\%03d" % found[0][0], os.fsencode(text))
    return f'"{escaped.decode()}"'


def _luarocks_config(prefix: Path) -> str:
    bundled = {folder.name for folder in (_PACKAGE / "lua/packages").iterdir()}
    variables = {
        "LUA_DIR": prefix,
        "LUA_BINDIR": prefix / "bin",
        "LUA_INCDIR": prefix / "include",
        "LUA_LIBDIR": prefix / "lib",
        "LUAROCKS_PREFIX": prefix,
    }
    lines = [
        "-- torch7rs writes this file anew whenever it runs LuaRocks.",
        f"rocks_trees = {{{{name = 'user', root = {_lua_string(prefix)}}}}}",
        "rocks_servers = {'https://raw.githubusercontent.com/torch/rocks/master', 'https://luarocks.org'}",
        "lua_interpreter = 'luajit'",
        *(f"variables.{name} = {_lua_string(folder)}" for name, folder in variables.items()),
        "rocks_provided = {",
        *(f"   [{_lua_string(rock)}] = 'scm-1'," for rock in sorted(bundled | _ALSO_PROVIDED)),
        "}",
    ]
    return "\n".join(lines) + "\n"


def _files(prefix: Path) -> Iterator[tuple[str, str | bytes]]:
    for header in (_PACKAGE / "include").rglob("*.h"):
        yield str(header.relative_to(_PACKAGE)), header.read_bytes()
    for name, text in _engine.lua_headers():
        yield f"include/{name}", text
    includes = "".join(f'#include "{name}.h"\n' for name in ("lua", "lauxlib", "lualib", "luajit"))
    yield "include/lua.hpp", f'extern "C" {{\n{includes}}}\n'
    for name in _ALIASES:
        yield f"include/TH/TH{name}.h", '#include "TH.h"\n'
    for name in _TYPES:
        text = f'#define Real {name}\n#include "THGenerateType.h"\n#undef TH_GENERIC_FILE\n'
        yield f"include/TH/THGenerate{name}Type.h", text
    for library in ("TH", "luaT", "luajit"):
        yield f"lib/lib{library}.a", _EMPTY_ARCHIVE
    yield "share/cmake/torch/TorchConfig.cmake", Path(__file__).with_name("TorchConfig.cmake").read_bytes()
    yield LUAROCKS_CONFIG, _luarocks_config(prefix)
    for program in ("luajit", "th"):
        yield f"bin/{program}", _INTERPRETER


def prepare() -> Path:
    """Bring the tree's own files up to date, and give its path."""
    prefix = Path(tree())
    if (prefix / "include/lua.h").exists() and not (prefix / LUAROCKS_CONFIG).parent.exists():
        raise ValueError(
            f"{prefix} holds another Lua, whose files would be replaced: set TORCH7RS_ROCKS to a new folder"
        )
    (prefix / LUAROCKS_CONFIG).parent.mkdir(parents=True, exist_ok=True)
    for name, content in _files(prefix):
        path, data = prefix / name, os.fsencode(content)
        if not (path.is_file() and path.read_bytes() == data):
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(path) as temporary:
                Path(temporary).write_bytes(data)
        if name.startswith("bin/") and not os.access(path, os.X_OK):
            path.chmod(0o755)
    return prefix
