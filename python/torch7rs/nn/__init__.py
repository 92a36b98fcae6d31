"""Torch7's `nn`: layers, containers and criterions that keep their state in the fields Torch7 saves."""

from torch7rs.nn._module import Criterion, Module, missing_classes

__all__ = [
    "Criterion",
    "Module",
    "missing_classes",
]
