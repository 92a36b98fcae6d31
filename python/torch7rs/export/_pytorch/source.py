"""The text of `model.py`, and which weights go under which names."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from torch7rs.export._pytorch.helpers import HELPERS
from torch7rs.export._pytorch.layout import INDENT, Construction, laid_out, parsed
from torch7rs.export._pytorch.statements import Module, Translator, literal
from torch7rs.export._pytorch.structure import SEQUENTIAL
from torch7rs.export._sizes import named_shapes
from torch7rs.graph import Graph, Variable

_BUFFERS = ("running_mean", "running_var", "num_batches_tracked")
_RESERVED = {*HELPERS, *dir(builtins), "F", "Path", "WEIGHTS"}
_MAX_NOTE = 60

_LOAD = '''
def load(path=WEIGHTS):
    """The model with its trained weights, in evaluation mode."""
    model = build()
    load_model(model, path)
    return model.eval()
'''


@dataclass
class _Class:
    """A class of the source. The members in which its `instances` differ are arguments of its constructor."""

    name: str
    instances: list[Module] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)


class _Printer:
    def __init__(self, model: Module) -> None:
        self._numbers: dict[object, int] = {}
        self._classes: dict[Module, _Class] = {}
        self._texts: dict[Module, object] = {}
        alike: dict[object, _Class] = {}
        taken = set(_RESERVED)
        for _, module in _walk(model):
            self._texts[module] = self._description(module)
            if module.forward:
                kinds = tuple((name, x.trainable, x.dtype) for name, x in module.tensors.items())
                key = module.constructor, module.forward, tuple(module.children), kinds
                if key not in alike:
                    alike[key] = _Class(_unused(module.constructor, taken))
                alike[key].instances.append(module)
                self._classes[module] = alike[key]
        self.classes = list(alike.values())
        for cls in self.classes:
            first = cls.instances[0]
            differing = [
                name for name in first.children if len({self._texts[m.children[name]] for m in cls.instances}) > 1
            ]
            differing += [name for name in first.tensors if len({m.tensors[name].shape for m in cls.instances}) > 1]
            cls.arguments = differing

    def _description(self, module: Module) -> int:
        """A number that is the same for modules whose construction reads the same."""
        children = tuple((name, self._texts[child]) for name, child in module.children.items())
        shapes = tuple((name, x.shape, x.trainable) for name, x in module.tensors.items())
        key = module.constructor, module.forward, module.note, children, shapes
        return self._numbers.setdefault(key, len(self._numbers))

    def construction(self, module: Module) -> Construction:
        if module.forward:
            cls = self._classes[module]
            arguments = [
                self.construction(module.children[name])
                if name in module.children
                else parsed(literal(module.tensors[name].shape))
                for name in cls.arguments
            ]
            call = Construction(ast.Name(cls.name), arguments, [])
        elif module.constructor == SEQUENTIAL:
            call = Construction(
                parsed(SEQUENTIAL), [self.construction(child) for child in module.children.values()], []
            )
            call.tall = True
        else:
            plain = parsed(module.constructor)
            assert isinstance(plain, ast.Call)
            call = Construction(plain.func, plain.args, plain.keywords)
        # `ascii` leaves no way out of the comment.
        call.comment = f"  # {module.note[:_MAX_NOTE]!a}" if module.note else ""
        return call

    def definition(self, cls: _Class) -> str:
        first, lines = cls.instances[0], [f"class {cls.name}(nn.Module):"]
        if first.children or first.tensors:
            names = ["self", *(name if name in first.children else f"{name}_shape" for name in cls.arguments)]
            lines.append(laid_out(ast.Call(ast.Name("def __init__"), [ast.Name(n) for n in names], []), 1, after=":"))
            lines.append(f"{INDENT * 2}super().__init__()")
            for name, child in first.children.items():
                value = ast.Name(name) if name in cls.arguments else self.construction(child)
                lines.append(laid_out(value, 2, before=f"self.{name} = "))
            for name, x in first.tensors.items():
                shape = f"{name}_shape" if name in cls.arguments else ", ".join(map(str, x.shape))
                dtype = "" if x.dtype.startswith("float") else f", dtype=torch.{x.dtype}"
                zeros = f"torch.zeros({shape}{dtype})"
                held = (
                    f"self.{name} = nn.Parameter({zeros})"
                    if x.trainable
                    else f'self.register_buffer("{name}", {zeros})'
                )
                lines.append(INDENT * 2 + held)
            lines.append("")
        return "\n".join([*lines, first.forward])


def _unused(name: str, taken: set[str]) -> str:
    found = next(n for n in (name, *(f"{name}{i}" for i in range(2, len(taken) + 3))) if n not in taken)
    taken.add(found)
    return found


def _walk(module: Module, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Module]]:
    """Every module with the names that lead to it, members before what holds them."""
    for name, child in module.children.items():
        yield from _walk(child, (*path, name))
    yield path, module


def _expression(path: tuple[str, ...]) -> str:
    return "model" + "".join(f"[{step}]" if step.isdigit() else f".{step}" for step in path)


def source_and_weights(model: Module, translator: Translator, graph: Graph) -> tuple[str, dict[str, Variable]]:
    """The source, and the tensors to save. Of tied ones, only the first is saved."""
    places: dict[Variable, tuple[str, ...]] = {}
    adjustments = ["model.double()"] if translator.double else []
    for path, module in _walk(model):
        for name, x in module.tensors.items():
            place = (*path, name)
            if places.setdefault(x, place) != place:
                adjustments.append(f"{_expression(place)} = {_expression(places[x])}")
            elif not (x.trainable or module.forward or name in _BUFFERS):
                adjustments.append(f"{_expression(place)}.requires_grad = False")
    printer = _Printer(model)
    build = ["def build():", f'{INDENT}"""The model, without its trained weights."""']
    build.append(laid_out(printer.construction(model), 1, before="model = " if adjustments else "return "))
    build += [INDENT + line for line in (*adjustments, "return model")] if adjustments else []
    parts = [*(HELPERS[name] for name in translator.helpers), *map(printer.definition, printer.classes)]
    body = "\n\n\n".join(part.strip("\n") for part in (*parts, "\n".join(build), _LOAD))
    return f"{_heading(graph, translator, body)}\n\n\n{body}\n", {".".join(place): x for x, place in places.items()}


def _heading(graph: Graph, translator: Translator, body: str) -> str:
    lines = ['"""A model converted from Torch7. `load()` returns it with its weights.', ""]
    for kind, tensors, shapes in zip(
        ("Input", "Output"), (graph.inputs, graph.outputs), named_shapes(graph), strict=True
    ):
        for x, shape in zip(tensors, shapes, strict=True):
            lines.append(f"{kind}: {translator.dtype(x)} of shape ({', '.join(map(str, shape))})")
    if any(node.op == "embedding" for node in graph.walk()):
        lines += ["", "Indices count from 1, as they did in Torch7."]
    lines += ['"""', "", "from pathlib import Path", ""]
    code = re.sub(r"  # .*", "", body)
    lines += ["import torch"] * bool(re.search(r"\btorch\.", code))
    lines += ["from safetensors.torch import load_model", "from torch import nn"]
    lines += ["from torch.nn import functional as F"] * bool(re.search(r"\bF\.", code))
    return "\n".join([*lines, "", 'WEIGHTS = Path(__file__).with_name("model.safetensors")'])
