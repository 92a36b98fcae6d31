"""What `cutorch` says about its one device, which is this machine."""

from __future__ import annotations

import os
import sys

__all__ = ["memory"]

_ASSUMED_BYTES = 8 << 30


def memory() -> tuple[int, int]:
    """The free and the total bytes. Where the system does not tell, scripts get enough to go on."""
    if sys.platform == "win32":
        return _ASSUMED_BYTES, _ASSUMED_BYTES
    page = os.sysconf("SC_PAGE_SIZE")
    total = page * os.sysconf("SC_PHYS_PAGES")
    return (page * os.sysconf("SC_AVPHYS_PAGES") if sys.platform == "linux" else total), total
