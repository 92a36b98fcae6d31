"""`torch7rs inspect`: what a file holds, as a tree or as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from torch7rs._cli.failures import show
from torch7rs._cli.inspect.outline import Limits, Outline, Outliner
from torch7rs._cli.models import value_at
from torch7rs._cli.source import open_t7
from torch7rs._text import counted, listed, printable, quoted, shape_text

_INDENT = "  "
_MAX_STRING = 60
_MAX_LINE = 500
_MAX_POSITIONS = 5


def inspect(path: str, key: str | None, limits: Limits, as_json: bool) -> None:
    source = open_t7(path)
    outliner = Outliner(value_at(source.values[0], key, path), limits)
    root, totals = outliner.outline(), outliner.totals()
    if as_json:
        report = {"file": path, "totals": totals, "unread_bytes": source.unread_bytes, "value": root}
        show(json.dumps(report, indent=2, allow_nan=False))
        return
    show(*(printable(line, _MAX_LINE) for line in _lines(root, "", limits)), "", _totals_text(totals))
    if source.unread_bytes:
        show(f"{counted(source.unread_bytes, 'byte')} after this first value not shown; a DiskFile reads further ones")


def _totals_text(totals: Outline) -> str:
    text = (
        f"{counted(totals['tensors'], 'tensor')} with {counted(totals['elements'], 'element')}, "
        f"in {counted(totals['storages'], 'storage')} of {counted(totals['storage_bytes'], 'byte')}"
    )
    return f"{text}; {counted(totals['parameters'], 'parameter')}" if totals["parameters"] else text


def _lines(node: Outline, indent: str, limits: Limits) -> Iterator[str]:
    key = f"{_key_text(node['key'])}: " if "key" in node else ""
    inside = indent + _INDENT
    model = node.get("model", {})
    if limits.layer_trees and "layers" in model:
        first, *rest = model["layers"]
        yield indent + key + first
        yield from (indent + line for line in rest)
    else:
        yield indent + key + _label(node) + (" ..." if node.get("omitted") and not node["entries"] else "")
    if model:
        yield from (inside + line for line in _verdict(model))
    for entry in node.get("entries", ()):
        yield from _lines(entry, inside, limits)
    if node.get("omitted") and node["entries"]:
        yield f"{inside}... and {node['omitted']:,} more"


def _key_text(key: Any) -> str:
    """Strings go without quotes unless they could be taken for something else."""
    if isinstance(key, str) and (not key or key[0] in "-0123456789" or key != key.strip()):
        return quoted(key, _MAX_STRING)
    return printable(str(key))


def _label(node: Outline) -> str:
    kind = printable(node["type"])
    if "value" in node:
        value = node["value"]
        if node["type"] == "string":
            length = f" ({counted(node['length'], 'character')})" if node["length"] > _MAX_STRING else ""
            return quoted(value, _MAX_STRING) + length
        return "nil" if value is None else str(value).lower()
    if "size" in node:
        label = f"{kind} {shape_text(node['size']) or '(empty)'}"
    elif "bytecode_bytes" in node:
        label = f"function, {counted(node['bytecode_bytes'], 'byte')} of bytecode"
    elif "version" in node:
        label = kind if node["version"] == 1 else f"{kind} (version {node['version']})"
    else:
        label = f"{kind} of {counted(node['length'], 'entry')}" if "length" in node else kind
    if "same_as" in node:
        label += f", same as {node['same_as'] or 'the root'}"
    if "shares_storage_with" in node:
        label += f", shares storage with {node['shares_storage_with']}"
    return f"{label}  [{_stats_text(node['stats'])}]" if "stats" in node else label


def _stats_text(stats: Outline) -> str:
    if "skipped" in stats:
        return f"no statistics: {stats['skipped']}"
    return ", ".join(
        f"{name.replace('not_finite', 'NaN or inf')} {f'{value:.6g}' if isinstance(value, float) else value}"
        for name, value in stats.items()
    )


def _verdict(model: Outline) -> Iterator[str]:
    size = f"model with {counted(model['parameters'], 'parameter')}"
    if model.get("training"):
        yield f"{size}; it is in training mode, and can run after evaluate() or training()"
    elif model["can_run"]:
        yield f"{size}; it can run"
    elif "refusal" in model:
        yield f"{size}; it cannot run: {model['refusal']}"
    elif "damage" in model:
        yield f"{size}; it cannot run, as its fields are damaged ({model['damage']})"
    else:
        yield f"{size}; it cannot run until these missing classes are supplied with torch7rs.register_class:"
        for name, positions in model["missing_classes"].items():
            yield f"{_INDENT}{name} at {listed([position or 'the top' for position in positions], _MAX_POSITIONS)}"
