"""Announces `nn` to the loader without importing it: a file without models never pays for it."""

from __future__ import annotations

from ._serial.objects import Object, missing_field_hints, providers

MODEL_PACKAGES = ("OneHot", "nn.", "cudnn.", "nngraph.", "graph.", "inn.", "w2nn.")
_METHODS = frozenset({"forward", "evaluate", "training", "float", "double"})
_PYTORCH_METHODS = {
    "children": "a container is the list of its modules",
    "cuda": "models run on the CPU, without conversion",
    "named_modules": "call listModules()",
    "to": "call float() or double()",
    "train": "call training()",
    "zero_grad": "call zeroGradParameters()",
}


def _instead_of_pytorch(obj: Object, field: str) -> str | None:
    return _PYTORCH_METHODS.get(field) if hasattr(type(obj), "parameters") else None


def _why_it_cannot_run(obj: Object, field: str) -> str | None:
    if field not in _METHODS or type(obj) is not Object:
        return None
    from torch7rs.nn._core.walk import missing_classes, missing_message

    return missing_message(missing_classes(obj))


def install() -> None:
    providers.update(dict.fromkeys(MODEL_PACKAGES, "torch7rs.nn"))
    missing_field_hints.extend([_why_it_cannot_run, _instead_of_pytorch])
