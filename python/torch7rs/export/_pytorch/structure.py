"""Gathering statements into modules: a `Sequential` where one tensor passes through, and else a class."""

from __future__ import annotations

import keyword
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from torch7rs.export._pytorch.forward import forward_method
from torch7rs.export._pytorch.statements import CONSTANT, MEMBER, Module, Statement, Translator
from torch7rs.graph import Variable

SEQUENTIAL = "nn.Sequential"
# What a class that holds several layers is called, by its last operation.
_CLASS_NAMES = {"add": "SummedBranches", "concat": "Branches"}
_FIELD_NAMES = ("weight", "bias", "running_mean", "running_var")


def module_of(t: Translator, statements: Sequence[Statement], input: str, output: str, name: str = "") -> Module:
    """The module that computes one tensor from another."""
    if not statements:
        return Module("nn.Identity()", "identity")
    only = statements[0]
    plain = not MEMBER.search(only.code) or only.code == f"member({input})"
    if len(statements) == 1 and only.module and plain and only.targets == [output]:
        return only.module
    groups = _by_layer(statements)
    if _holds_layers(statements) and len(links := _chain(groups, input, output)) > 1:
        children = {str(i): module_of(t, *link) for i, link in enumerate(links)}
        return Module(SEQUENTIAL, "branch", children=children, note=_note(statements))
    if not name and _holds_layers(statements):
        last = statements[-1]
        name = "Residual" if last.op == "add" and input in last.reads else _CLASS_NAMES.get(last.op, "Block")
    return class_of(t, statements, [input], [output], name or _class_name(statements))


def class_of(
    t: Translator,
    statements: Sequence[Statement],
    inputs: Sequence[str],
    outputs: Sequence[str],
    name: str,
    as_tuple: bool = False,
) -> Module:
    """A module whose `forward` is these statements."""
    module = Module(name, "block", note=_note(statements))
    folded = _folded(t, statements, Counter([*outputs, *(name for s in statements for name in s.reads)]))
    # A layer that runs twice is one member.
    keys = [_identity(s.module) if s.module and MEMBER.search(s.code) else None for s in folded]
    members = {key: s.module for key, s in zip(keys, folded, strict=True) if key and s.module}
    member_names = dict(zip(members, _numbered([member.role for member in members.values()]), strict=True))
    module.children = {member_names[key]: member for key, member in members.items()}
    constants = list(dict.fromkeys(name for s in folded for name in CONSTANT.findall(s.code)))
    fields = dict(zip(constants, _numbered([_field_name(t.constants[name]) for name in constants]), strict=True))
    module.tensors = {field: t.constants[name] for name, field in fields.items()}

    def resolved(statement: Statement, key: object) -> Statement:
        code = CONSTANT.sub(lambda match: f"self.{fields[match[0]]}", statement.code)
        return replace(statement, code=MEMBER.sub(lambda _: f"self.{member_names[key]}", code))

    module.forward = forward_method(list(map(resolved, folded, keys)), inputs, outputs, as_tuple)
    return module


def _shared_depth(statements: Sequence[Statement]) -> int:
    """How many scopes the statements have in common. They are in order, so the ends tell."""
    pairs = zip(statements[0].scopes, statements[-1].scopes, strict=False)
    return sum(first is last for first, last in pairs)


def _holds_layers(statements: Sequence[Statement]) -> bool:
    depth = _shared_depth(statements)
    return any(len(statement.scopes) > depth for statement in statements)


def _by_layer(statements: Sequence[Statement]) -> list[list[Statement]]:
    """The statements by the child of their common container that they belong to. Its own stand alone."""
    depth = _shared_depth(statements)
    groups = groupby(statements, lambda s: s.scopes[depth] if len(s.scopes) > depth else id(s))
    return [list(group) for _, group in groups]


def _chain(groups: Sequence[Sequence[Statement]], input: str, output: str) -> list[tuple[list[Statement], str, str]]:
    """The groups cut wherever one tensor is all that later ones need: the statements, input and output of each link."""
    last_read = {name: i for i, group in enumerate(groups) for statement in group for name in statement.reads}
    last_read[output] = len(groups)
    links, live = [], {input}
    pending: list[Statement] = []
    for i, group in enumerate(groups):
        pending += group
        live = {name for name in live.union(*(s.targets for s in group)) if last_read.get(name, -1) > i}
        if len(live) == 1 and input not in live:
            links.append((pending, input, input := live.copy().pop()))
            pending = []
    return [] if pending else links


def _folded(t: Translator, statements: Sequence[Statement], reads: Counter[str]) -> list[Statement]:
    """The statements, with each container that turns one tensor into another by several modules as a single call."""
    if not statements or not _holds_layers(statements):
        return list(statements)
    folded = []
    for group in _by_layer(statements):
        inside = Counter(name for statement in group for name in statement.reads)
        written = [name for statement in group for name in statement.targets]
        inputs, outputs = list(inside.keys() - written), [name for name in written if reads[name] > inside[name]]
        modules = sum(statement.module is not None for statement in group)
        if len(inputs) == len(outputs) == 1 and modules > 1 and _holds_layers(group):
            module = module_of(t, group, inputs[0], outputs[0])
            folded.append(Statement(outputs, f"member({inputs[0]})", group[0].scopes, module=module))
        else:
            folded += _folded(t, group, reads)
    return folded


def _identity(module: Module) -> object:
    """Equal for modules that are the same layer."""
    held = tuple(x for x in module.tensors.values() if x.name or x.trainable)
    return (module.constructor, held) if held and not module.forward else module


def _numbered(names: Sequence[str]) -> list[str]:
    """`conv, bn, conv` as `conv1, bn, conv2`."""
    totals, numbered = Counter(names), []
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        numbered.append(f"{name}{seen[name]}" if totals[name] > 1 else name)
    return numbered


def _field_name(x: Variable) -> str:
    name = x.name.rpartition(".")[2]
    return name if name in _FIELD_NAMES else "weight" if x.trainable else "constant"


def _note(statements: Sequence[Statement]) -> str:
    depth = _shared_depth(statements) if statements else 0
    return statements[0].scopes[depth - 1].name if depth else ""


def _class_name(statements: Sequence[Statement]) -> str:
    """The layer's class as an identifier. The name may come from the file."""
    if [statement.op for statement in statements] == ["permute"]:
        return "Transpose"
    scopes = statements[0].scopes
    name = re.sub(r"[^A-Za-z0-9]", "", scopes[-1].label.rpartition(".")[2] if scopes else "")[:40]
    name = name[:1].upper() + name[1:]
    return name if name[:1].isalpha() and not keyword.iskeyword(name) else "Layer"
