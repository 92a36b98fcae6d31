"""Reading JSON, for Lua's `cjson`."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any, NoReturn

__all__ = ["decode"]

# A string, to be passed over, or a number as C reads them: cjson takes those too, unless told not to.
_STRING_OR_NUMBER = re.compile(
    r'"(?:[^"\\]|\\.)*"?|([-+]?(?:0x[\da-f]+|inf(?:inity)?|nan|\d+\.?\d*(?:e[-+]?\d+)?))', re.I | re.S | re.A
)


def _standard_number(match: re.Match[str]) -> str:
    number = match[1]
    if number is None:
        return match[0]
    return f" {json.dumps(float.fromhex(number) if 'x' in number.lower() else float(number))} "


def _refuse(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number in JSON")


def _parse(text: str, any_number: bool) -> Any:
    decoder = json.JSONDecoder(parse_int=float, parse_constant=float if any_number else _refuse, strict=False)
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        if any_number:
            with suppress(json.JSONDecodeError):
                return decoder.decode(_STRING_OR_NUMBER.sub(_standard_number, text))
        raise ValueError(f"invalid JSON: {error}") from None


def decode(text: str, null: object, max_depth: int, any_number: bool) -> Any:
    """The value of a JSON text, with `null` for its nulls."""
    try:
        root = [_parse(text.removeprefix("\ufeff"), any_number)]
    except RecursionError:
        raise ValueError("Found too many nested data structures") from None
    level: list[Any] = [root]
    for _ in range(max_depth + 1):
        inner = []
        for container in level:
            for key, value in container.items() if isinstance(container, dict) else enumerate(container):
                if value is None:
                    container[key] = null
                elif isinstance(value, list | dict):
                    inner.append(value)
        if not inner:
            return root[0]
        level = inner
    raise ValueError(f"Found too many nested data structures ({max_depth + 1})")
