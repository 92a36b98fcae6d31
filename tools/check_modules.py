"""Checks that each of the engine's top-level modules uses only those declared above it in src/lib.rs, and that no files
import each other in a circle. A re-export counts as an import; unit tests and macros' own paths do not.
"""

from __future__ import annotations

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]
IGNORED = re.compile(r'//.*|"(?:\\.|[^"\\])*"|\'"\'|^#\[cfg\(test\)\]\nmod tests[\s\S]*', re.MULTILINE)
PATH_START = re.compile(r"(?<![\w:$])(\w+)::")
SEGMENT = re.compile(r"\s*(\w+|\*|\{)(?: as \w+)?")


def read_modules(source: Path) -> dict[Module, str]:
    def name(file: Path) -> Module:
        return tuple(part for part in file.relative_to(source).with_suffix("").parts if part not in ("mod", "lib"))

    return {name(file): IGNORED.sub("", file.read_text(encoding="utf-8")) for file in source.rglob("*.rs")}


def expand(text: str, at: int) -> tuple[list[Module], int]:
    """The paths in the tree that starts there, such as `a::{b, c::d}`, and where it ends."""
    segment = SEGMENT.match(text, at)
    if not segment:
        return [()], at
    name, at = segment[1], segment.end()
    if name != "{":
        tails, at = expand(text, at + 2) if text.startswith("::", at) else ([()], at)
        return [(name, *tail) for tail in tails], at
    paths: list[Module] = []
    while SEGMENT.match(text, at):
        found, at = expand(text, at)
        paths += found
        at += text.startswith(",", at)
    return paths, text.index("}", at) + 1


def imports(module: Module, modules: dict[Module, str]) -> Iterator[Module]:
    """The file that each path leads into."""
    text, end = modules[module], 0
    for start in PATH_START.finditer(text):
        if start.start() >= end and (start[1] in ("crate", "super") or (*module, start[1]) in modules):
            paths, end = expand(text, start.start())
            for path in paths:
                target = module
                for name in path:
                    step = {"crate": (), "super": target[:-1]}.get(name, (*target, name))
                    if step not in modules:
                        break
                    target = step
                yield target


def faults(source: Path) -> Iterator[str]:
    modules = read_modules(source)
    layers = re.findall(r"\bmod (\w+);", modules[()])
    graph = {module: set(imports(module, modules)) - {module, ()} for module in modules if module}
    for module, targets in graph.items():
        for layer in sorted({target[0] for target in targets} - set(layers[: layers.index(module[0]) + 1])):
            yield f"{'::'.join(module)} uses {layer}, which is declared below it"
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            graph[circle[0]].remove(circle[1])
            yield "a circle: " + " -> ".join(map("::".join, circle))


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent / "src")) or None)
