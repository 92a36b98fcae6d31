"""Where rocks and other installed modules are."""

from __future__ import annotations

import os
import sys

from ... import _engine

__all__ = ["engine_file", "search_paths"]

engine_file = _engine.__file__


def tree() -> str:
    """The folder that `torch7rs rocks` installs into."""
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return os.path.abspath(os.environ.get("TORCH7RS_ROCKS") or os.path.join(data, "torch7rs", "rocks"))


def _folders(*suffixes: str) -> list[str]:
    """Our tree, which may yet be made, and those of the others that exist."""
    prefixes = [os.path.expanduser("~/.luarocks"), sys.prefix]
    if sys.platform != "win32":  # There, any user may make these.
        prefixes += ["/usr/local", "/opt/homebrew", "/usr"]
    others = (f"{prefix}/{suffix}/lua/5.1" for prefix in prefixes for suffix in suffixes)
    folders = [f"{tree()}/{suffixes[0]}/lua/5.1", *filter(os.path.isdir, others)]
    return [folder for folder in folders if not {";", "?"} & set(folder)]  # Lua's paths cannot hold these.


def _extended(path: str, variable: str, added: list[str]) -> str:
    """The user's own entries and the working folder stay first. LuaJIT's guesses at the system's come last."""
    entries = list(filter(None, path.split(";")))
    own = os.environ.get(variable, "").split(";")
    first = [entry for entry in entries if entry in own or entry.startswith(".")]
    first += filter(None, own)  # On Windows, LuaJIT has garbled those that are not ASCII.
    return ";".join(dict.fromkeys([*first, *added, *entries]))


def search_paths(path: str, cpath: str) -> tuple[str, str]:
    """`package.path` and `package.cpath`, with the folders of installed modules."""
    multiarch = getattr(sys.implementation, "_multiarch", "")
    sources = [f"{folder}/{file}" for folder in _folders("share") for file in ("?.lua", "?/init.lua")]
    libraries = [f"{folder}/?.so" for folder in _folders("lib", "lib64", f"lib/{multiarch}")]
    return _extended(path, "LUA_PATH", sources), _extended(cpath, "LUA_CPATH", libraries)
