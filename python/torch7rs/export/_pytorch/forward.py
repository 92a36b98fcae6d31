"""Writing statements as a `forward` method: short expressions nested, and a few names used again and again."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, count

from torch7rs.export._pytorch.layout import laid_out, parsed
from torch7rs.export._pytorch.statements import TENSOR, Statement

_MAX_NESTED_LENGTH = 64
_MAX_NESTED_CALLS = 3


def forward_method(
    statements: Sequence[Statement], inputs: Sequence[str], outputs: Sequence[str], as_tuple: bool
) -> str:
    returned = Statement([], f"({', '.join(outputs)}{',' * as_tuple})", [])
    lines = _nested([*statements, returned])
    last_read = {name: i for i, (_, code) in enumerate(lines) for name in TENSOR.findall(code)}
    names = dict(zip(inputs, ["x"] if len(inputs) == 1 else (f"x{i + 1}" for i in count()), strict=False))
    arguments = ast.Call(ast.Name("def forward"), [ast.Name(name) for name in ("self", *names.values())], [])
    text = [laid_out(arguments, 1, after=":")]
    for i, (targets, code) in enumerate(lines):
        value = parsed(TENSOR.sub(lambda match: names[match[0]], code))
        for name in TENSOR.findall(code):
            if last_read[name] == i:
                names.pop(name, None)
        for target in targets:
            if target in last_read:
                names[target] = next(name for name in _local_names() if name not in names.values())
        assigned = ", ".join(names.get(target, "_") for target in targets)
        text.append(laid_out(value, 2, before=f"{assigned} = " if targets else "return "))
    return "\n".join(text)


def _local_names() -> Iterator[str]:
    return chain("xyz", (f"h{i}" for i in count(1)))


def _nested(statements: Sequence[Statement]) -> list[tuple[list[str], str]]:
    """The targets and code of each line, once results that are used once stand where they are used."""
    reads = Counter(name for statement in statements for name in statement.reads)
    lines: dict[object, tuple[list[str], str]] = {}
    for statement in statements:
        code, single = statement.code, [name for name in statement.reads if reads[name] == 1 and name in lines]
        # The items of a long list read best when they are all written alike.
        for names in [single] if len(single) > 2 else [[name] for name in single]:
            nested = _substituted(code, {name: lines[name][1] for name in names})
            if _is_short(nested) or code == f"({names[0]})":
                code = nested
                for name in names:
                    del lines[name]
        lines[statement.targets[0] if len(statement.targets) == 1 else object()] = statement.targets, code
    return list(lines.values())


def _substituted(code: str, expressions: dict[str, str]) -> str:
    return TENSOR.sub(lambda match: f"({expressions.get(match[0], match[0])})", code)


def _is_short(code: str) -> bool:
    tree = parsed(code)
    return len(ast.unparse(tree)) <= _MAX_NESTED_LENGTH and _call_depth(tree) <= _MAX_NESTED_CALLS


def _call_depth(node: ast.AST) -> int:
    return isinstance(node, ast.Call) + max(map(_call_depth, ast.iter_child_nodes(node)), default=0)
