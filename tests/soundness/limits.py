"""A process's own memory, on Linux."""

import contextlib
import resource
from pathlib import Path


def _statm(field):
    return int(Path("/proc/self/statm").read_text().split()[field]) * resource.getpagesize()


def resident_bytes():
    return _statm(1)


@contextlib.contextmanager
def memory_cap(spare_bytes):
    """Lets the address space grow by only this much, as `ulimit -v` would."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (_statm(0) + spare_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
