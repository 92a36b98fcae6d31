"""Runs hostile calls in forked workers, so that a crash or a hang costs one call and names it."""

import collections
import ctypes
import json
import mmap
import os
import re
import signal
import struct
import tempfile
import traceback

import torch7rs as t7
from soundness import hostile
from soundness.limits import memory_cap

DOCUMENTED = (TypeError, ValueError, IndexError, ZeroDivisionError, MemoryError, BufferError, EOFError, OSError)
# With these, glibc fills fresh memory with Z, so a result that holds a run of them was never written.
POISON = 0xFF ^ ord("Z")
POISONED_MALLOC = {"MALLOC_PERTURB_": str(POISON), "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
SMALL = 1 << 20


def state(value):
    """All that a program can see of an argument."""
    if t7.isTensor(value):
        return value.storage(), state(value.storage()), value.storageOffset(), value.shape, value.stride().tolist()
    if t7.isStorage(value):
        return bytes(memoryview(value)) if len(value) <= SMALL else len(value)
    return t7.serialize(value) if isinstance(value, t7.Generator) else None


def is_unwritten(result):
    if isinstance(result, tuple | list):
        return any(map(is_unwritten, result[:8]))
    storage = result.storage() if t7.isTensor(result) else result
    return t7.isStorage(storage) and len(storage) <= SMALL and b"Z" * 8 in state(storage)


def judge(setup, call):
    """`returned`, `refused`, or what is wrong."""
    names = {name: getattr(hostile, name) for name in hostile.__all__}
    t7.setdefaulttensortype("torch.DoubleTensor")
    t7.manualSeed(0)
    exec(setup, names)
    arguments = [value for name, value in names.items() if name.startswith("v")]
    before = [state(value) for value in arguments]
    try:
        exec(call, names)
    except DOCUMENTED as error:
        # `apply` stores each element as it goes.
        unchanged = ".apply(" in call or before == [state(value) for value in arguments]
        return "refused" if unchanged else f"changed an argument, then raised {type(error).__name__}"
    except BaseException as error:
        return f"raised {type(error).__name__}"
    return "returned unwritten memory" if is_unwritten(names.get("result")) else "returned"


def confirmed(setup, call):
    """Like `judge`, but a run of Zs counts only if it goes away with another poison: bytes can add up to Z."""
    verdict = judge(setup, call)
    if verdict == "returned unwritten memory":
        mallopt, perturb = ctypes.CDLL(None).mallopt, -6
        mallopt(perturb, 1)
        verdict = "returned" if judge(setup, call) == verdict else verdict
        mallopt(perturb, POISON)
    return verdict


def work(seeds, vast, progress, log):
    with memory_cap(400 << 20):
        for seed in seeds:
            progress[:] = struct.pack("q", seed)
            _, setup, call = hostile.program(seed, vast)
            signal.setitimer(signal.ITIMER_PROF, 0.1 if vast else 10)
            os.write(log, f"\n@{seed} {confirmed(setup, call)}\n".encode())


def outcomes(seeds, vast):
    """Each seed's verdict, with what the call wrote to stderr."""
    progress = mmap.mmap(-1, 8)
    while seeds:
        with tempfile.TemporaryFile() as log:
            if (worker := os.fork()) == 0:
                os.dup2(log.fileno(), 2)
                try:
                    work(seeds, vast, progress, 2)
                except BaseException:
                    traceback.print_exc()
                    os._exit(1)
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
            (last,) = struct.unpack("q", progress)
            log.seek(0)
            text = log.read().decode(errors="replace")
        if status == -signal.SIGPROF:
            # Honest work on 2^40 elements takes minutes.
            text += f"\n@{last} {'stopped' if vast else 'hung'}\n"
        elif status:
            text += f"\n@{last} died with status {status}\n"
        for noise, seed, verdict in re.findall(r"(.*?)\n@(\d+) ([^\n]*)\n", text, re.DOTALL):
            yield int(seed), verdict, noise.strip()
        seeds = range(last + 1, seeds.stop)


def report(seeds, vast=False):
    """Prints, as JSON, the count of each verdict, the functions that ever returned and each fault's shortest call."""
    counts, returned, faults = collections.Counter(), set(), {}
    for seed, verdict, noise in outcomes(seeds, vast):
        counts[verdict] += 1
        if verdict == "returned":
            returned.add(hostile.name_of(seed))
        elif verdict not in ("refused", "stopped"):
            name, setup, call = hostile.program(seed, vast)
            place = re.search(r"panicked at (\S+)", noise)
            key, found = f"{verdict}: {place[1] if place else name}", f"{setup}; {call}  # {noise[-250:]!r}"
            faults[key] = min(faults.get(key, found), found, key=len)
    print(json.dumps({"counts": counts, "returned": sorted(returned), "faults": faults}, indent=1))
