"""Writes hostile calls as Python source, so that a failure is its own reproduction.

`from soundness.hostile import *` gives the names that the source uses.
"""

import math
import random
from math import inf, nan

import numpy as np

import torch7rs as t7
from torch7rs import _engine
from torch7rs._engine import nn

__all__ = ["_engine", "inf", "memory_file", "nan", "nn", "np", "t7", "tensor"]

TYPES = dict(Byte="u1", Char="i1", Short="i2", Int="i4", Long="i8", Float="f4", Double="f8", Half="f2")
LAYOUTS = ["plain"] * 9 + ["transposed", "strided", "offset", "expanded", "overlapping", "unaligned", "foreign"]
VALUES = ["positive"] * 3 + ["signed", "zeros", "bits", "extreme", "dominant"]
EDGES = [-1, -2, -5, 0, 63, 64, 65, 256, 2**31 - 1, 2**31, 2**32, 2**40, 2**60, 2**61, 2**62, 2**63 - 1]
EDGES += [-(2**31), -(2**62), -(2**63), 2**63, 2**64, -(10**30), 10**400]
REALS = ["nan", "inf", "-inf", "0.5", "-0.5", "-0.0", "1e308", "-1e308", "5e-324", "1e30", "2.5", "1.0", "True"]
JUNK = ["None", "'x'", "b'\\xff'", "[]", "()", "{}", "[[]]", "[None]", "[1, [2]]", "object()", "1j", "True", "..."]
JUNK += ["t7.Tensor", "np.ones(2)", "np.int8(1)", "np.array(1.5)", "np.dtype('c8')", "'\\ud800'", "range(3)"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>", "@"]
PROTOCOLS = ["-{}", "+{}", "~{}", "abs({})", "bool({})", "int({})", "float({})", "len({})", "repr({})", "str({})"]
PROTOCOLS += ["{}.tolist()", "memoryview({}).tobytes()", "{}.shape", "t7.from_dlpack({})", "t7.serialize({})"]
PROTOCOLS += ["{}.apply(abs)", "t7.tensor({})", "np.array({})"]
# Numbers of dimensions that products and layers want, so that more calls get as far as a kernel.
USUAL_DIMS = dict(tau=1, bias=1, mean=1, scale=1, shift=1, index=1, packed=2, a=2, b=2)
PRODUCT_DIMS = [dict(m=m, x=x, y=y) for m, x, y in [(2, 2, 2), (1, 2, 1), (2, 1, 1), (2, 3, 3), (3, 3, 3)]]
# These open paths or run a shell. The last would start up to 1,024 threads under the memory cap.
SKIPPED = {"DiskFile", "PipeFile", "load", "getSize", "setnumthreads"}


def _values(kind, count, dtype):
    if kind == "dominant":  # As a square matrix, it is positive definite.
        return (1 + 9 * (np.arange(count) % (math.isqrt(count) + 1) == 0)).astype(dtype)
    if kind == "extreme":
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        pool = [limits.max, limits.min, 0, 1] + ([nan, inf, -inf, limits.tiny] if dtype.kind == "f" else [])
    else:
        pool = {"positive": [3, 1, 2, 7, 1], "signed": [2, -1, 0, 1, -3], "zeros": [0], "bits": [0, 1, 1]}[kind]
    pool = np.array(pool, dtype if kind == "extreme" else None).astype(dtype)
    return pool[np.random.default_rng(count).integers(len(pool), size=count)]


def tensor(type_name, sizes, layout="plain", values="positive"):
    make, dtype = getattr(t7, type_name + "Tensor"), np.dtype(TYPES[type_name])
    if not sizes:
        return make()
    strides = [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))]
    strides = {
        "transposed": [math.prod(sizes[:dim]) for dim in range(len(sizes))],
        "strided": [2 * stride for stride in strides],
        "expanded": [0, *strides[1:]],
        "overlapping": [1] * len(sizes),
        "vast": [0] * len(sizes),
    }.get(layout, strides)
    offset = 3 * (layout == "offset")
    extent = offset + 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    data = _values(values, extent, dtype)
    if layout == "unaligned":
        data = np.frombuffer(bytearray(b"\0" + data.tobytes()), dtype, offset=1)
    flat = _engine.from_buffer(data) if layout in ("unaligned", "foreign") else make(data)
    result = make(flat.storage(), offset, sizes, strides)
    if layout == "dangling":
        result.storage().resize(extent // 2)
    return result


def memory_file(text, binary):
    file = t7.MemoryFile()
    file.writeString(text)
    return (file.binary() if binary else file).seek(0)


class Program:
    """One call. Its arguments mostly agree in type and size, so that it gets past the first check."""

    def __init__(self, seed, vast):
        self.random = random.Random(seed)
        self.pick, self.lines, self.tensors, self.vast = self.random.choice, [], [], vast
        self.type = self.pick([*TYPES, *["Float", "Double"] * 4])
        self.wildness = self.pick([0.03, 0.1, 0.3])
        # A few calls are large enough for tiles, panels and the thread pool.
        self.most_elements = 80_000 if self.chance(0.04) else 3000
        sides = [1, 2, 2, 3, 3, 4, 5, 9, 17] if self.most_elements < 5000 else [2, 16, 33, 67, 270]
        self.sides = [self.pick(sides) for _ in range(2)]
        # With one side throughout, only the numbers of dimensions have to fit.
        self.is_cubic = self.chance(0.4)
        self.shape = self.sizes(self.pick([1, 1, 2, 2, 2, 2, 3, 3, 4]))
        self.usual_dims = USUAL_DIMS | (self.pick(PRODUCT_DIMS) if self.is_cubic and self.chance(0.7) else {})
        self.list_length = None

    def chance(self, probability):
        return self.random.random() < probability

    def wild(self):
        return self.chance(self.wildness)

    def sizes(self, dims):
        sizes = [self.sides[0] if self.is_cubic else self.pick([*self.sides, *self.sides, 1]) for _ in range(dims)]
        while math.prod(sizes) > self.most_elements:
            sizes[sizes.index(max(sizes))] = 3
        return sizes

    def named(self, source):
        self.lines.append(f"v{len(self.lines)} = {source}")
        return f"v{len(self.lines) - 1}"

    def tensor(self, type_name=None, values=None, name=""):
        type_name = self.pick(list(TYPES)) if self.chance(self.wildness / 5) else type_name or self.type
        earlier = [name for name, its_type in self.tensors if its_type == type_name]
        if earlier and self.chance(0.2):
            return self.pick(earlier)
        sizes = self.pick([self.shape] * 4 + [self.sizes(len(self.shape)), self.sizes(1), self.sizes(2)])
        if name in self.usual_dims and not self.wild():
            sizes = self.sizes(self.usual_dims[name])
        layout = self.pick(LAYOUTS)
        if self.wild():
            sizes = self.pick([[], [], [1], [1] * 64, self.sizes(3), self.sizes(4), self.sizes(5), [300, 40], sizes])
            layout = self.pick([*LAYOUTS, "dangling", "dangling", "dangling"])
        if self.vast and sizes and self.chance(0.6):
            sizes, layout = [*sizes[:5]], "vast"
            sizes[self.vast % len(sizes)] = 2**40
        values = values if values and not self.wild() else self.pick(VALUES)
        variable = self.named(f"tensor({type_name!r}, {sizes}, {layout!r}, {values!r})")
        self.tensors.append((variable, type_name))
        return variable

    def storage(self, type_name):
        if self.tensors and self.chance(0.3):
            return self.named(f"{self.pick(self.tensors)[0]}.storage()")
        size = self.pick([0, 1, 4, 30, 100])
        return self.named(f"t7.{type_name}Storage([{self.pick([0, 1, 7])}] * {size})")

    def int(self, usual=(0, 1, 1, 2, 3)):
        return str(self.pick(EDGES) if self.wild() else self.pick([*usual, *usual, *self.sides]))

    def number(self):
        return self.pick([self.pick(REALS), self.pick(REALS), "0.5", *[self.int()] * 4])

    def ints(self, name=""):
        usual = {"stride": (1, 1, 2), "dilation": (1, 1, 1, 2), "pad": (0, 0, 0, 1)}.get(name, (1, 2, 3))
        length = self.list_length or len(self.shape)
        if self.is_cubic and not self.wild() and self.chance(0.8):
            fitting = self.pick([self.sides[0], 2 * self.sides[0] - 1])
            return [str({"size": fitting, "pad": 0, "before": 0, "after": 0}.get(name, 1))] * length
        if self.wild():
            length = self.pick([0, 1, 2, 3, 4, 65])
        return [self.int(usual) if self.wild() or len(usual) == 3 else str(self.pick(usual)) for _ in range(length)]

    def listed(self, items):
        text = f"[{', '.join(items)}]"
        fits = all(abs(int(item)) < 2**63 for item in items)
        return self.named(f"t7.LongStorage({text})") if fits and self.chance(0.15) else text

    def argument(self, kind, name=""):
        """The source of one argument, or of several for separate sizes."""
        if self.chance(self.wildness / 8):
            return self.pick(JUNK)
        match kind:
            case "tensor" | "new":
                return self.tensor(name=name)
            case "any":
                return self.tensor(self.pick([self.type, *TYPES]))
            case "mask":
                return self.tensor("Byte", "bits")
            case "indices" | "longs" | "pivots":
                return self.tensor(
                    "Int" if kind == "pivots" else "Long", self.pick(["bits", "zeros"]), name * self.chance(0.5)
                )
            case "tensors":
                return f"[{', '.join(self.tensor() for _ in range(self.pick([0, 1, 2, 2, 3])))}]"
            case "pair":
                return f"[{self.tensor('Long', 'bits')}, {self.tensor()}]"
            case "storage":
                return self.storage(self.type)
            case "anystorage":
                return self.storage(self.pick([self.type, "Char", *TYPES]))
            case "term":
                return self.tensor() if self.chance(0.5) else self.number()
            case "element" | "number":
                return self.number()
            case "int" | "count":
                return "1" if name == "groups" and self.chance(0.7) else self.int()
            case "position":
                return self.int() if self.wild() else str(self.random.randrange(-1, len(self.shape)))
            case "sizes" | "positions":
                items = self.ints() if self.chance(0.7) else [str(size) for size in self.shape]
                if kind == "positions" and self.chance(0.5):
                    items = [str(dim) for dim in self.random.sample(range(len(self.shape)), len(self.shape))]
                return ", ".join(items) if items and self.chance(0.5) else self.listed(items)
            case "ints" | "axes":
                return self.listed(self.ints(name))
            case "numbers":
                return f"[{', '.join(self.number() for _ in range(self.pick([0, 1, 3])))}]"
            case "flag":
                return self.pick(["True", "False"])
            case "text":
                return self.pick(["''", "'12 x\\n'", "'\\0'", "'\\udcff'", "'torch.FloatTensor'"])
            case "generator":
                return self.named("t7.Generator(1)")
            case "dtype":
                return self.pick([f"t7.{self.type}Tensor", f"'torch.{self.type}Tensor'", "'torch.Nothing'"])
            case "file":
                text = self.pick(["", "1 2 3 4\n", "-1e999 nan x", "9" * 30, "\xff" * 9])
                return self.named(f"memory_file({text!r}, {self.chance(0.5)}){'.close()' if self.wild() else ''}")
        assert "|" in kind, f"teach Program.argument the kind {kind!r}"
        return repr(self.pick(kind.split("|")))

    def call(self, function):
        name, style, overload = function["name"], function["style"], self.pick(function["overloads"])
        if style == "Layer":
            self.list_length = self.pick([1, 2, 2, 3])
            self.shape, self.usual_dims = self.sizes(2 + self.list_length), USUAL_DIMS
        elif style == "Image" and self.chance(0.8):
            self.shape = [*self.pick([[], [1], [2], [3], [3], [3], [4]]), *self.sizes(2)]
        positional, keywords = [], []
        for parameter in overload["parameters"]:
            if parameter["name"] in ("class", "filename") or (parameter["optional"] and self.chance(0.4)):
                continue
            source = self.argument(parameter["kind"], parameter["name"])
            if parameter["name"] == "matrix" and style == "Image" and self.chance(0.8):
                source = self.named("t7.randn(2, 2)")
            if parameter["name"] == "dtype" and parameter["optional"]:
                keywords.append(f"dtype={source}")
            else:
                positional.append(source)
        results = [self.argument(kind) for kind in overload["results"]] if self.chance(0.5) else []
        if results and self.chance(0.3):
            keywords.append(f"out=({', '.join(results)},)")
        else:
            positional[:0] = results
        if style == "Constructor":
            while name == "Storage" and positional and positional[0].startswith(("'", "b'")):
                del positional[0]  # It would be a path.
            target = f"t7.{self.type * (name in ('Tensor', 'Storage'))}{name}"
        elif style == "Layer":
            target = f"nn.{name}"
        elif style == "Image":
            target = f"_engine.image.{name}"
        elif style == "Function" or (style in ("Shared", "InPlace") and self.chance(0.5)):
            target = f"_engine.{name}"
        else:
            owner = {"StorageMethod": "Storage", "FileMethod": "File", "GeneratorMethod": "Generator"}
            target = f"t7.{owner.get(style, 'Tensor')}.{name}"
        return f"result = {target}({', '.join(positional + keywords)})"

    def key(self):
        def bound():
            return self.pick(["", "", self.int(), self.int((-1, -2))])

        parts = [
            self.int,
            self.int,
            lambda: f"{bound()}:{bound()}:{self.pick(['', '', bound()])}",
            lambda: self.pick(["...", "None", ":", ":", "[True, False]", "[]", "[[0], [1]]"]),
            lambda: self.argument(self.pick(["mask", "indices", "ints"])),
        ]
        return ", ".join(self.pick(parts)() for _ in range(self.pick([1, 1, 2, 2, 3])))

    def syntax(self):
        x, y = self.tensor() if self.chance(0.9) else self.storage(self.type), self.argument("term")
        forms = [
            lambda: f"result = {x}[{self.key()}]",
            lambda: f"{x}[{self.key()}] = {y}",
            lambda: f"result = {x} {self.pick([*OPERATORS, '<', '==', '>=', '!='])} {y}",
            lambda: f"result = ({y}) {self.pick([*OPERATORS, 'in'])} {x}",
            lambda: f"{x} {self.pick(OPERATORS)}= {y}",
            lambda: "result = " + self.pick(PROTOCOLS if x in dict(self.tensors) else PROTOCOLS[7:12]).format(x),
        ]
        return self.pick(forms)()


FUNCTIONS = [function for function in _engine.overload_table() if function["name"] not in SKIPPED]


# Seeds go round the table, and then spend a sixth of each round on subscripts and operators.
ROUND = FUNCTIONS + [{"name": "syntax"}] * (len(FUNCTIONS) // 5)


def name_of(seed):
    return ROUND[seed % len(ROUND)]["name"]


def program(seed, vast=False):
    """The function's name, the statements that make its arguments, and the call.

    With `vast`, tensors repeat one element 2^40 times along a dimension.
    """
    writer, function = Program(seed, vast and 1 + seed // 7), ROUND[seed % len(ROUND)]
    call = writer.call(function) if "overloads" in function else writer.syntax()
    return function["name"], "; ".join(writer.lines), call
