"""Torch7 for Python: its tensors, its `.t7` files, its models and its Lua scripts.

Names behave as in Torch7 (`x.add(y)` works in place), syntax behaves as in NumPy, and everything counts from 0.
"""

import importlib as _importlib

from . import _engine, _models, _numpy
from ._engine import *  # noqa: F403
from ._engine import __version__ as __version__
from ._numpy import from_numpy, tensor
from ._serial import pickle_names as _pickle_names
from ._serial import protocols as _protocols
from ._serial.classes import factory, isTypeOf, type
from ._serial.named_tensors import named_tensors
from ._serial.objects import FALSE, TRUE, List, LuaFunction, Object, Table, fields, register_class, typename, version
from ._serial.serialization import deserialize, load, save, serialize
from ._size import Size
from ._utils.timer import Timer, tic, toc

__all__ = [
    "FALSE",
    "TRUE",
    "CmdLine",
    "List",
    "LuaFunction",
    "Object",
    "Size",
    "Table",
    "TestSuite",
    "Tester",
    "Timer",
    "deserialize",
    "factory",
    "fields",
    "from_numpy",
    "isTypeOf",
    "load",
    "named_tensors",
    "register_class",
    "save",
    "serialize",
    "tensor",
    "tic",
    "toc",
    "type",
    "typename",
    "version",
]
__all__ += _engine.__all__

_numpy.install()
_protocols.install()
_models.install()
_pickle_names.install()

TYPE_CHECKING = False  # Importing `typing` would take longer than importing this whole package.
if TYPE_CHECKING:
    from . import export as export
    from . import graph as graph
    from . import image as image
    from . import lua as lua
    from . import nn as nn
    from . import optim as optim
    from . import strategies as strategies
    from . import testing as testing
    from ._utils.cmdline import CmdLine
    from ._utils.tester import Tester, TestSuite
else:
    # Loaded on first use, which keeps `import torch7rs` quick.
    _LAZY_MODULES = ("export", "graph", "image", "lua", "nn", "optim", "strategies", "testing")
    _LAZY_CLASSES = {"CmdLine": "_utils.cmdline", "Tester": "_utils.tester", "TestSuite": "_utils.tester"}

    def __getattr__(name: str) -> object:
        if name in _LAZY_MODULES:
            return _importlib.import_module(f"{__name__}.{name}")
        if name in _LAZY_CLASSES:
            return getattr(_importlib.import_module(f"{__name__}.{_LAZY_CLASSES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        # `strategies` is left out: tools that fetch every listed name would fail without Hypothesis.
        return sorted({*globals(), *_LAZY_CLASSES, *_LAZY_MODULES} - {"strategies"})
