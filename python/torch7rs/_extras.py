"""Importing the packages that only an extra installs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str, purpose: str, package: str) -> Iterator[None]:
    """Turn a failed import into one that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{purpose} needs the extra "{extra}": pip install {package}, or pip install ".[{extra}]" in the project',
            name=error.name,
        ) from error
