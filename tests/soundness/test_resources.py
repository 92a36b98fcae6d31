"""Running out of memory is a MemoryError, and calls give back what they take."""

import pytest

from soundness.isolation import SCALE, linux_only, run_python

pytestmark = linux_only

HUNGRY = {
    "order": ["v.sort()", "v.topk(300_000)", "v.mode()", "v.median()", "v.nonzero()", "v.histc(10**6)"],
    "products": ["m @ m", "m[:40, :40] @ m[:40, :40]", "m.float() @ m.float().t()", "m.int() @ m.int()"],
    "solvers": ["t7.inverse(m)", "t7.gesv(m, m)", "t7.potrf(m)", "t7.gels(m, m)", "t7.inverse(m[:60, :60])"],
    "factors": ["t7.qr(m)", "t7.svd(m[:99])", "t7.symeig(m[:99, :99], 'V')", "t7.eig(m[:70, :70], 'V')"],
    "signals": [
        "t7.stft(v, 2**18)",
        "t7.stft(v, 100_003)",
        "t7.conv2(m, m[:9, :9])",
        "nn.conv(v.view(1, 4, 500, 250), m[:8, :36].reshape(8, 4, 3, 3), None, [1, 1], [1, 1], [1, 1], 1)",
        "nn.resample(v.view(1, 1, -1), [600_000], 'linear')",
        "nn.max_pool(v.view(1, 1, -1), [3], [1], [1], [1], False)",
    ],
    "random": ["t7.randperm(10**6)", "t7.multinomial(v, 9)", "t7.multinomialAliasSetup(v)", "t7.randn(10**6)"],
    "objects": ["v.tolist()", "v[:50_000].split(1)", "str(m)", "t7.Tensor(numbers)", "t7.cat(pieces)", "v[numbers]"],
    "files": [
        "t7.serialize(v)",
        "t7.serialize(numbers)",
        "t7.serialize(text)",
        "t7.deserialize(saved)",
        "t7.MemoryFile().writeString(text)",
        "t7.CharStorage(4 * 10**6).string()",
    ],
}


@pytest.mark.parametrize("family", HUNGRY)
def test_allocation_failure_is_a_memory_error(family):
    """Each call runs in fresh processes with more and more room, so that it fails at different allocations."""
    source = f"""
        import os
        import torch7rs as t7
        from torch7rs._engine import nn
        from soundness.limits import memory_cap
        t7.setnumthreads(1)
        v, m = t7.rand(500_000), t7.rand(300, 300) + t7.eye(300) * 300
        numbers, text, pieces = list(range(100_000)), "x" * 4_000_000, [v[:1]] * 50_000
        saved = t7.serialize([v, text, numbers])
        t7.empty_cache()
        t7.setnumthreads(2)
        for call in {HUNGRY[family]}:
            code = compile(call, call, "eval")
            for megabytes in [0.5, 1, 2, 4, 6, 9, 13, 20, 30, 45, 70, 100, 1000]:
                if (child := os.fork()) == 0:
                    try:
                        with memory_cap(int(megabytes * 2**20)): eval(code)
                    except MemoryError:
                        os._exit(77)
                    os._exit(0)
                status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
                if status != 77: break
            if status: print(call, "with", megabytes, "MB to spare: status", status)
    """
    assert run_python(source) == ""


def test_small_factorisations_need_little_room_whatever_the_size_of_the_cache():
    source = """
        import torch7rs as t7
        from soundness.limits import memory_cap
        t7.setnumthreads(1)
        m = t7.rand(100, 100) + t7.eye(100) * 100
        with memory_cap(8 * 2**20):
            t7.inverse(m), t7.pstrf(m @ m.t()), t7.svd(m[:16, :16]), t7.eig(m[:16, :16], "V")
        with memory_cap(80 * 2**20):
            t7.svd(m[:31, :31]), t7.eig(m, "V")
        print("done")
    """
    assert run_python(source).strip() == "done"


def test_calls_and_refusals_leak_neither_memory_nor_descriptors(tmp_path):
    source = f"""
        import contextlib, gc, io, os, pickle, sys
        import numpy as np, torch7rs as t7
        from soundness.limits import resident_bytes
        os.chdir({str(tmp_path)!r})
        x, array = t7.rand(4, 4), np.ones(9)
        t7.save("whole.t7", [x, "text", {{"k": x}}])
        data = open("whole.t7", "rb").read()
        open("cut.t7", "wb").write(data[:-9])
        calls = [
            lambda: x + x, lambda: x[1:, [0, 1]], lambda: x.sort(dim=0), lambda: x.split(1), lambda: x.storage()[1:],
            lambda: x.apply(abs), lambda: repr(x), lambda: memoryview(x), lambda: x.__dlpack__(),
            lambda: np.from_dlpack(x), lambda: t7.from_dlpack(array), lambda: t7.from_numpy(array),
            lambda: t7.Tensor(array[::-1]), lambda: t7.serialize([x, array]), lambda: t7.deserialize(data),
            lambda: t7.load(io.BytesIO(data)), lambda: t7.load("whole.t7", mmap=True), lambda: t7.Generator(1),
            lambda: t7.DiskFile("whole.t7").binary().readObject(), lambda: t7.ByteStorage("whole.t7"),
            lambda: pickle.loads(pickle.dumps(x, 5)), lambda: t7.MemoryFile().writeObject(x),
        ]
        refusals = [
            lambda: x.add(array), lambda: x[9], lambda: x.view(5), lambda: x.apply(str), lambda: t7.zeros(2**59),
            lambda: t7.from_dlpack(array[::-1]), lambda: t7.from_numpy(array[::-1]), lambda: t7.inverse(x * 0),
            lambda: t7.load("cut.t7"), lambda: t7.load("cut.t7", mmap=True), lambda: t7.load("absent.t7"),
            lambda: t7.serialize([x, print]), lambda: t7.ByteStorage("whole.t7", False, 10**6),
        ]
        def measure(rounds):
            for _ in range(rounds):
                for call in calls: call()
                for call in refusals:
                    with contextlib.suppress(TypeError, ValueError, IndexError, MemoryError, OSError):
                        call()
                        sys.exit("not refused")
            gc.collect()
            counts = len(os.listdir("/proc/self/fd")), sys.getrefcount(x), sys.getrefcount(array)
            return resident_bytes(), sys.getallocatedblocks(), *counts
        before = measure(300)
        print(*(b - a for a, b in zip(before, measure({int(3000 * SCALE)}))))
    """
    resident, objects, *counts = map(int, run_python(source).split())
    assert counts == [0, 0, 0]
    assert objects < 1000
    assert resident < 256 << 10


def test_starting_the_pool_with_barely_enough_memory():
    source = """
        import os
        import torch7rs as t7
        from soundness.limits import memory_cap
        t7.setnumthreads(1)
        x = t7.ones(200_000)
        t7.setnumthreads(2)
        for kilobytes in [*range(4000, 4300, 4), *range(4300, 20_000, 400)]:
            if (child := os.fork()) == 0:
                with memory_cap(kilobytes << 10):
                    os._exit(x.mul(2).sum() != 400_000)
            if status := os.waitpid(child, 0)[1]: print(kilobytes, "KB to spare: status", status)
    """
    assert run_python(source) == ""
