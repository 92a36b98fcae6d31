"""The real Torch7 as a library: a chunk runs in its `th`, which then calls global functions on request."""

from __future__ import annotations

import os
import subprocess
import sys
import weakref

from .rows import TH_VARIABLE

SERVE = """
for name in io.lines() do
   io.write(('%.17g\\n'):format(tonumber((_G[name]())) or 0))
   io.flush()
end
"""
RESIDENT = """
local function resident(field) return io.open('/proc/self/status'):read('*a'):match(field .. ':%s*(%d+)') end
"""


class Script:
    """A request costs some microseconds, so a timed function should take milliseconds."""

    def __init__(self, chunk: str) -> None:
        command = [os.environ[TH_VARIABLE], "-e", f"do {chunk}\nend {SERVE}"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        weakref.finalize(self, self.process.communicate)

    def call(self, name: str) -> float:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(f"{name}\n")
        answer = self.process.stdout.readline()
        if not answer:
            raise RuntimeError(f"th ended in {name}()")
        return float(answer)


def peak_above(start: str, work: str, *, ours: bool) -> int:
    """The bytes by which the Lua `work` raises a new process's resident memory, above what `start` left."""
    command = [sys.executable, "-m", "torch7rs", "run"] if ours else [os.environ[TH_VARIABLE]]
    chunk = f"{RESIDENT} {start}; local before = resident('VmRSS'); {work}; io.write(resident('VmHWM') - before)"
    return 1024 * int(subprocess.check_output([*command, "-e", chunk]))
