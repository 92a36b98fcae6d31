"""Breaking expressions into lines."""

from __future__ import annotations

import ast
from collections.abc import Sequence

INDENT = "    "
_WIDTH = 88


class Construction(ast.Call):
    """A call that may carry a comment, and that has a line for each argument if it is `tall`."""

    comment = ""
    tall = False


def parsed(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def _flat(node: ast.AST) -> str:
    if isinstance(node, Construction):
        node = ast.Call(node.func, [_plain(argument) for argument in node.args], node.keywords)
    return ast.unparse(node).replace("'", '"')  # The only strings are our own names of modes.


def _plain(node: ast.expr) -> ast.expr:
    return ast.Name(_flat(node)) if isinstance(node, Construction) else node


def _needs_lines(node: ast.AST) -> bool:
    return isinstance(node, Construction) and (
        node.tall or any(getattr(argument, "comment", "") or _needs_lines(argument) for argument in node.args)
    )


def laid_out(node: ast.AST, depth: int, before: str = "", after: str = "") -> str:
    """The lines of `node` at an indentation, with one for each item of a call, list or tuple that is too long."""
    start, comment = INDENT * depth + before, getattr(node, "comment", "")
    if not _needs_lines(node):
        flat = _flat(node)
        if isinstance(node, ast.Tuple) and before and len(node.elts) > 1:
            flat = flat[1:-1]
        if len(line := start + flat + after) <= _WIDTH or not isinstance(node, ast.Call | ast.List | ast.Tuple):
            return line + comment
    items: Sequence[ast.AST]
    if isinstance(node, ast.Call):
        opening, items, closing = _flat(ast.Call(node.func, [], []))[:-1], [*node.args, *node.keywords], ")"
    else:
        assert isinstance(node, ast.List | ast.Tuple)
        items, (opening, closing) = node.elts, ("[", "]") if isinstance(node, ast.List) else ("(", ")")
    inner = [laid_out(item, depth + 1, after=",") for item in items]
    return "\n".join([start + opening + comment, *inner, INDENT * depth + closing + after])
