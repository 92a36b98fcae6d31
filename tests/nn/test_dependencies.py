"""The package runs with only what it declares, though the tests' environment holds much more."""

import ast
import re
import sys
from pathlib import Path

import torch7rs as t7

PACKAGE = Path(t7.__file__).parent
PROJECT = (Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8")


def declared(group):
    return set(re.findall(r'"(\w+)', re.search(rf"^{group} = \[(.*)\]$", PROJECT, re.MULTILINE)[1]))


def imported_when_run(node):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and not node.level:
        yield node.module
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_when_run(child)


def test_only_declared_packages_are_imported():
    allowed = {"torch7rs", *sys.stdlib_module_names, *declared("dependencies")}
    strays = {
        (path.relative_to(PACKAGE).parts[0], name.partition(".")[0])
        for path in PACKAGE.rglob("*.py")
        for name in imported_when_run(ast.parse(path.read_bytes()))
        if name.partition(".")[0] not in allowed
    }
    extras = {"strategies.py": ["strategies"], "export": ["onnx"], "_cli": ["pictures"], "_caffe": ["caffe"]}
    extras["lua"] = ["hdf5", "plot"]
    modules = {"pillow": "PIL", "protobuf": "google"}
    assert strays == {
        (place, modules.get(name, name)) for place in extras for extra in extras[place] for name in declared(extra)
    }
