import ast
import pickle
import pydoc
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pytest
from hypothesis import find, given

import torch7rs as t7
from torch7rs.strategies import LAYOUTS, WRITABLE_LAYOUTS, tensors


def test_importing_and_computing_load_nothing_heavy():
    code = "import sys, torch7rs as t7; str(t7.ones(2, 2) + 1); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "torch7rs._engine" in loaded
    assert not {"numpy", "rich", "safetensors", "torch7rs.nn", "torch7rs.lua"} & set(loaded)


def test_every_public_name_exists_once():
    assert len(set(t7.__all__)) == len(t7.__all__)
    assert [name for name in t7.__all__ if not hasattr(t7, name)] == []
    assert not hasattr(t7, "no_such_name")


def test_help_lists_the_signatures():
    assert pydoc.render_doc(t7.addmm, renderer=pydoc.plaintext).count("addmm(") >= 2


def test_functions_pickle_by_name():
    assert pickle.loads(pickle.dumps(t7.addmm)) is t7.addmm


def test_a_shape_is_a_tuple_in_every_other_way():
    shape = t7.zeros(2, 3).shape
    assert (type(shape), shape, hash(shape), shape[np.int64(0)]) == (t7.Size, (2, 3), hash((2, 3)), 2)
    assert t7.Size.__basicsize__ == tuple.__basicsize__ and not hasattr(shape, "__dict__")
    with pytest.raises(IndexError, match="out of range"):
        shape[2]


def test_a_shape_stays_a_size():
    shape = t7.zeros(2, 3, 4).shape
    derived = [shape[1:], shape + (5,), (5,) + shape, shape[:1] * 2, pickle.loads(pickle.dumps(shape))]  # noqa: RUF005
    assert derived == [(3, 4), (2, 3, 4, 5), (5, 2, 3, 4), (2, 2), (2, 3, 4)]
    assert [t7.FloatTensor(size).shape for size in derived] == derived
    assert (shape[-1], shape.numel()) == (4, 24)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_strategies_reach_each_layout(layout):
    is_typical = {
        "contiguous": lambda x: x.isContiguous() and x.storageOffset() == 0,
        "offset": lambda x: x.storageOffset() > 0,
        "transposed": lambda x: x.stride(0) < x.stride(1),
        "strided": lambda x: min(x.stride()) > 1,
        "unaligned": lambda x: not x.numpy().flags.aligned,
        "expanded": lambda x: 0 in x.stride(),
    }[layout]
    assert find(tensors(t7.FloatTensor, (2, 3), layout=layout), is_typical).shape == (2, 3)


@given(tensors("torch.IntTensor", elements={"min_value": 1, "max_value": 9}, layout=WRITABLE_LAYOUTS))
def test_the_strategies_keep_to_their_arguments(x):
    assert isinstance(x, t7.IntTensor)
    assert 1 <= x.min() <= x.max() <= 9
    x.numpy()[...] = np.arange(x.nElement()).reshape(x.shape)
    assert len(np.unique(x)) == x.nElement()


def test_no_modules_import_each_other_in_a_circle():
    """Also through a package's `__init__`, which import-linter does not follow."""
    root = Path(t7.__file__).parent
    paths = {path.relative_to(root.parent).with_suffix("").parts: path for path in root.rglob("*.py")}
    names = {parts: ".".join(parts).removesuffix(".__init__") for parts in paths}
    modules, graph = {*names.values(), "torch7rs._engine"}, TopologicalSorter()
    for parts, path in paths.items():
        graph.add(names[parts])
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph.add(names[parts], *(alias.name for alias in node.names))
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                inside = (f"{base}.{alias.name}" for alias in node.names)
                graph.add(names[parts], *(name if name in modules else base for name in inside))
    assert {*graph.static_order()} >= modules  # A circle raises, and names its members.


def test_import_refuses_a_python_whose_gil_is_forced_off():
    flags = "gil=0, verbose=0, optimize=0, ignore_environment=0"  # The rest are what importing reads.
    source = f"import sys, types; sys.flags = types.SimpleNamespace({flags}); import torch7rs"
    child = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=False)
    assert "ImportError: torch7rs needs the GIL" in child.stderr
