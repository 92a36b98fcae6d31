"""Lua's patterns as regular expressions, for matching class names."""

from __future__ import annotations

import re
import string

_CLASSES = {
    "a": string.ascii_letters,
    "c": "".join(map(chr, [*range(32), 127])),
    "d": string.digits,
    "l": string.ascii_lowercase,
    "p": string.punctuation,
    "s": string.whitespace,
    "u": string.ascii_uppercase,
    "w": string.ascii_letters + string.digits,
    "x": string.hexdigits,
}
_ITEM = re.compile(r"([()])|(%[^bf0-9]|\[\^?(?:%.|[^%])(?:%.|[^]%])*]|[^%[])([-*+?]?)", re.DOTALL)
_SET_MEMBER = re.compile(r"(%.)|(.)-(.)|(.)", re.DOTALL)


def _one_character(item: str) -> str:
    if item[0] == "%" and item[1].lower() in _CLASSES:
        return f"[{'^' if item[1].isupper() else ''}{re.escape(_CLASSES[item[1].lower()])}]"
    return re.escape(item[-1])


def _set(members: str) -> str:
    choices = "|".join(
        f"[{re.escape(low)}-{re.escape(high)}]" if low else _one_character(escaped or plain)
        for escaped, low, high, plain in _SET_MEMBER.findall(members.removeprefix("^"))
    )
    return f"(?:(?!{choices}).)" if members.startswith("^") else f"(?:{choices})"


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Everything but `%b`, `%f` and back references."""
    position = int(pattern.startswith("^"))
    parts = ["^"] * position
    while position < len(pattern):
        match = _ITEM.match(pattern, position)
        if match is None:
            raise ValueError(f"the Lua pattern {pattern!r} is malformed or unsupported at {pattern[position:]!r}")
        bracket, item, repeat = match.groups()
        position = match.end()
        if bracket:
            continue
        if match[0] == "$" and position == len(pattern):
            parts.append(r"\Z")
        else:
            single = "." if item == "." else _set(item[1:-1]) if item[0] == "[" else _one_character(item)
            parts.append(single + repeat.replace("-", "*?"))
    try:
        return re.compile("".join(parts), re.DOTALL)
    except re.error as error:
        raise ValueError(f"the Lua pattern {pattern!r} is malformed: {error.msg}") from None
