"""Wording for messages and reports, and making text from a file safe to show."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_MAX_TEXT = 200
_JOINERS = "\u200c\u200d"  # Python calls them unprintable, but Persian words and emoji are spelt with them.


def printable(text: str, limit: int = _MAX_TEXT) -> str:
    """`text`, cut to `limit` characters, with nothing in it that a terminal would act on."""
    shown = text[:limit]
    if not shown.isprintable():
        shown = "".join(char if char.isprintable() or char in _JOINERS else ascii(char)[1:-1] for char in shown)
    return shown + "..." if len(text) > limit else shown


def printable_lines(text: str) -> str:
    """`printable`, but for the line breaks."""
    return text if text.replace("\n", "").isprintable() else "\n".join(map(printable, text.split("\n")))


def quoted(text: str | bytes, limit: int = _MAX_TEXT) -> str:
    return repr(text[:limit]) + ("..." if len(text) > limit else "")


def counted(number: int, noun: str) -> str:
    """Such as "1 entry" or "1,200 entries"."""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def listed(names: Sequence[str], most: int = 12) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def shape_text(shape: Sequence[object]) -> str:
    return "x".join(map(str, shape))
