"""The engine's type stubs: its overload table, written into the template `engine.pyi.in`.

Torch7 allows what one Python signature cannot say: results as leading arguments, and optional arguments before
required ones. Each such combination becomes an `@overload`.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from string import Template
from textwrap import fill, indent
from typing import Any

from torch7rs import _engine

Record = dict[str, Any]

# The aliases are defined in the template. Builtins are renamed there, because tensors have methods of the same names.
ANNOTATIONS = {
    **dict.fromkeys(["tensor", "any", "mask", "indices", "pivots", "longs"], "Tensor"),
    **dict.fromkeys(["tensors", "pair"], "Sequence[Tensor]"),
    **dict.fromkeys(["storage", "anystorage"], "Storage"),
    **dict.fromkeys(["element", "number"], "_Number"),
    **dict.fromkeys(["int", "count", "position"], "_Index"),
    **dict.fromkeys(["sizes", "positions"], "_Sizes"),
    "term": "_Term",
    "ints": "_Ints",
    "axes": "_Index | Sequence[_Index]",
    "numbers": "Sequence[_Number]",
    "flag": "bool",
    "text": "_Text",
    "generator": "Generator",
    "dtype": "_Type",
    "file": "File",
}
RETURNS = {"number": "_float", "float": "_float", "int": "_int", "none": "None", "list": "list[Tensor]"}
METHOD_OWNERS = {"Method": "Tensor", "StorageMethod": "Storage", "FileMethod": "File", "GeneratorMethod": "Generator"}
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]


def annotation(parameter: Record) -> str:
    kind = parameter["kind"]
    return f"Literal{kind.split('|')}" if "|" in kind else ANNOTATIONS[kind]


def declare(parameter: Record, with_default: bool = True) -> str:
    nullable = " | None" if parameter["optional"] and parameter["default"] is None else ""
    default = f" = {parameter['default']!r}" if parameter["optional"] and with_default else ""
    return f"{parameter['name']}: {annotation(parameter)}{nullable}{default}"


def arrangements(parameters: list[Record]) -> Iterator[tuple[list[Record], list[Record]]]:
    """Each way to leave out optional parameters that have others after them, as (positional, keyword-only)."""
    skippable = [
        parameter
        for nth, parameter in enumerate(parameters[:-1])
        if parameter["optional"]
        and (parameter["kind"] == "generator" or not all(later["optional"] for later in parameters[nth:]))
    ]
    for choices in product([True, False], repeat=len(skippable)):
        skipped = [parameter for parameter, skip in zip(skippable, choices, strict=True) if skip]
        given = [
            {**each, "optional": False} if each in skippable else each for each in parameters if each not in skipped
        ]
        yield given, skipped


def parameter_list(leading: list[str], positional: list[Record], keywords: list[str]) -> str:
    """`leading` are positional-only. Whatever follows a run of sizes can only be given by keyword."""
    words = [*leading, "/"] if leading not in ([], ["self"]) else list(leading)
    star = ["*"]
    for parameter in positional:
        words.append(declare(parameter))
        if annotation(parameter) == "_Sizes":
            words.append("*more: _Sizes")
            star = []
    return ", ".join(words + star + keywords if keywords else words)


def signatures(overload: Record, role: str) -> Iterator[str]:
    """What follows the name in each `def` of an overload, as a "function", "method", "in-place" method and so on."""
    parameters, count = overload["parameters"], len(overload["results"])
    results = "Tensor" if count == 1 else f"tuple[{', '.join(['Tensor'] * count)}]"
    returns = RETURNS.get(overload["returns"], overload["returns"]) or results
    if returns == "self":
        returns = {"function": "Tensor", "constructor": "None"}.get(role, "Self")
    given_results = [f"result{nth or ''}: Tensor" for nth in range(count)]
    out = [f"out: {results} | None = None"] if count else []

    if role == "layer":
        required = [declare(each, with_default=False) for each in parameters]
        yield f"({', '.join(['self', *required, *(['*', *out] if out else [])])}) -> {returns}"
    elif role == "in-place" and count:
        source = next(parameter for parameter in parameters if parameter["kind"] == "tensor")
        for remaining in ([each for each in parameters if each is not source], parameters):
            for positional, skipped in arrangements(remaining):
                yield f"({parameter_list(['self'], positional, [*map(declare, skipped)])}) -> Self"
    elif role != "in-place":
        for positional, skipped in arrangements([each for each in parameters if each["name"] != "class"]):
            keywords = [*map(declare, skipped)]
            if role == "constructor":
                yield f"({parameter_list(['self'], positional, keywords)}) -> {returns}"
            elif role == "function":
                yield f"({parameter_list([], positional, keywords + out)}) -> {returns}"
            elif role == "image":
                yield f"({parameter_list(['self'], positional, keywords + out)}) -> {returns}"
            elif role == "method" or (positional and annotation(positional[0]) == "Tensor"):
                yield f"({parameter_list(['self'], positional[1:], keywords + out)}) -> {returns}"
            if count:
                leading = {"function": given_results, "image": ["self", *given_results]}.get(
                    role, ["self", *given_results[1:]]
                )
                yield f"({parameter_list(leading, positional, keywords)}) -> {returns}"


def definition(function: Record, role: str) -> str:
    name = "__init__" if role == "constructor" else function["name"]
    forms = dict.fromkeys(form for overload in function["overloads"] for form in signatures(overload, role))
    doc = function["doc"] + (" In place." if role == "in-place" else "")
    decorator = "@overload\n" if len(forms) > 1 else ""
    bodies = [f'"""{doc}"""', *["..."] * len(forms)]
    return "\n".join(f"{decorator}def {name}{form}: {body}" for form, body in zip(forms, bodies, strict=False))


def placements(function: Record) -> list[tuple[str, str]]:
    """The template's slots in which a function appears, and its role in each."""
    style = function["style"]
    if style in METHOD_OWNERS:
        return [(METHOD_OWNERS[style], "method")]
    return {
        "Shared": [("functions", "function"), ("Tensor", "shared")],
        "InPlace": [("functions", "function"), ("Tensor", "in-place")],
        "Function": [("functions", "function")],
        "Constructor": [(function["name"], "constructor")],
        "Layer": [("layers", "layer")],
        "Image": [("image", "image")],
    }[style]


def operators() -> Iterator[str]:
    for name in [*ARITHMETIC, "matmul", "lt", "le", "gt", "ge"]:
        yield f"def __{name}__(self, other: {'Tensor' if name == 'matmul' else '_Term'} | _Listed, /) -> Tensor: ..."
        if name in ARITHMETIC:
            yield f"def __r{name}__(self, other: _float | _Listed, /) -> Tensor: ..."
            yield f"def __i{name}__(self, other: _Term | _Listed | NDArray[Any], /) -> Self: ..."


def render() -> str:
    definitions: dict[str, list[str]] = {"operators": list(operators())}
    # Constructors come first, to follow the template's own overload of `__init__`.
    for function in sorted(_engine.overload_table(), key=lambda function: function["style"] != "Constructor"):
        for slot, role in placements(function):
            definitions.setdefault(slot, []).append(definition(function, role))
    slots = {
        slot: indent("\n".join(lines), "" if slot == "functions" else "    ") for slot, lines in definitions.items()
    }
    names = sorted(_engine.__all__)
    slots["public_names"] = fill(f"__all__ = {names}", 120, subsequent_indent="    ")
    slots["typed_classes"] = "\n".join(
        f"class {name}({base}): ..."
        for base in ("Tensor", "Storage")
        for name in names
        if getattr(getattr(_engine, name), "__base__", None) is getattr(_engine, base)
    )
    template = Template(Path(__file__).with_name("engine.pyi.in").read_text(encoding="utf-8"))
    return "# Generated by tools/generate.py from tools/engine.pyi.in. Do not edit.\n" + template.substitute(slots)
