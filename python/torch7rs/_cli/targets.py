"""Which files a command may write."""

from __future__ import annotations

import os
from collections.abc import Iterable


def _identity(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def check_targets(targets: Iterable[str], sources: Iterable[str], force: bool) -> None:
    """Refuse to replace a source, under whatever name, and without `force` any other file."""
    read = {_identity(source) for source in sources}
    for target in targets:
        if os.path.isfile(target) and _identity(target) in read:
            raise ValueError(f"{target} is an input, and would be overwritten; choose another output")
        if os.path.lexists(target) and not force:
            raise ValueError(f"{target} already exists; --force replaces it")
