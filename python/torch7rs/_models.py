"""Announces `nn` to the loader without importing it: a file without models never pays for it."""

from __future__ import annotations

from ._serial.objects import Object, missing_field_hints, providers

MODEL_PACKAGES = ("OneHot", "nn.", "cudnn.", "nngraph.", "graph.", "inn.", "w2nn.")
_METHODS = frozenset({"forward", "evaluate", "training", "float", "double"})


def _instead_of_pytorch(obj: Object, field: str) -> str | None:
    if not hasattr(type(obj), "parameters"):
        return None
    from torch7rs.nn._core.errors import INSTEAD

    return INSTEAD.get(field)


def _why_it_cannot_run(obj: Object, field: str) -> str | None:
    if field not in _METHODS or type(obj) is not Object:
        return None
    from torch7rs.nn._core.walk import missing_classes, missing_message

    return missing_message(missing_classes(obj))


def install() -> None:
    providers.update(dict.fromkeys(MODEL_PACKAGES, "torch7rs.nn"))
    missing_field_hints.extend([_why_it_cannot_run, _instead_of_pytorch])
