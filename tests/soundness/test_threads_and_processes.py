"""Values may race; memory may not."""

import pytest

import torch7rs as t7
from soundness.isolation import SCALE, linux_only, run_python


def test_threads_compute_on_tensors_that_others_resize_and_free():
    source = f"""
        import random, sys
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np, torch7rs as t7
        sys.setswitchinterval(1e-5)
        N = 400
        x, y, out = t7.rand(N, N), t7.rand(N, N), t7.Tensor()
        index, mask, file = t7.LongTensor(N, N), t7.ByteTensor(N, N), t7.MemoryFile().binary()
        actions = [
            lambda: t7.add(out, x, y.t()), lambda: x.exp(), lambda: t7.mm(out, x[:99], y), lambda: x.sum(0),
            lambda: t7.sort(out, index, x), lambda: x.topk(9), lambda: x.median(), lambda: x.mode(), lambda: x.max(1),
            lambda: x.gather(1, index), lambda: x.scatter(1, index, y), lambda: x.maskedSelect(mask),
            lambda: x.nonzero(), lambda: x.histc(9), lambda: t7.inverse(y), lambda: t7.multinomial(y, 3),
            lambda: t7.xcorr2(x, y[:3, :3]), lambda: x.cumsum(0), lambda: t7.lt(mask, x, y), lambda: repr(x),
            lambda: t7._engine.nn.max_pool(x.view(1, 1, N, N), [2, 2], [2, 2], [0, 0], [1, 1], False),
            lambda: t7.deserialize(t7.serialize(x)), lambda: file.seek(0).writeDouble(y.storage()),
            lambda: file.storage().resize(1), lambda: np.asarray(x).fill(np.nan), lambda: np.asarray(index).fill(-1),
            lambda: np.asarray(mask).fill(1), lambda: index.resize(N, N).random(0, N - 1), lambda: mask.bernoulli(),
            lambda: x.storage().resize(7), lambda: out.set(), lambda: out.set(x), lambda: t7.empty_cache(),
            lambda: t7.setnumthreads(random.randint(1, 4)), lambda: t7.manualSeed(1),
            *[lambda: x.set(t7.rand(N, N)), lambda: y.resize(N, N).uniform()] * 3,
        ]
        def work(seed):
            returned = 0
            for action in random.Random(seed).choices(actions, k={int(250 * SCALE)}):
                try:
                    action()
                    returned += 1
                except (ValueError, IndexError, BufferError):
                    pass
            return returned
        with ThreadPoolExecutor(4) as pool:
            print(sum(pool.map(work, range(4))))
    """
    assert int(run_python(source)) > 500 * SCALE


def test_indices_and_masks_that_change_after_they_were_checked():
    source = f"""
        import threading
        import numpy as np, torch7rs as t7
        N = 1_000_000
        x, index, mask, done = t7.ones(N), t7.LongTensor(N), t7.ByteTensor(N), threading.Event()
        def flip():
            positions, flags = np.asarray(index)[-5000:], np.asarray(mask)[-5000:]
            while not done.is_set():
                for position, flag in [(1 << 60, 1), (0, 0), (0, 0), (0, 0)]:
                    positions[:], flags[:] = position, flag
        thread = threading.Thread(target=flip, daemon=True)
        thread.start()
        calls = [lambda: x.index(0, index), lambda: x.gather(0, index), lambda: x.indexFill(0, index, 1),
                 lambda: x.scatter(0, index, 1), lambda: x.maskedSelect(mask), lambda: x.maskedCopy(mask, x)]
        for call in calls * {int(10 * SCALE)}:
            try:
                call()
            except IndexError:
                pass
        done.set()
        print(x.sum())
    """
    assert float(run_python(source)) == 1_000_000


def test_threads_share_one_random_stream_without_losing_draws():
    source = """
        from concurrent.futures import ThreadPoolExecutor
        import torch7rs as t7
        t7.manualSeed(3)
        with ThreadPoolExecutor(4) as pool:
            print(t7.cat(list(pool.map(t7.rand, [100_000] * 8))).sort()[0].sum())
    """
    t7.manualSeed(3)
    assert float(run_python(source)) == t7.rand(800_000).sort()[0].sum()


@linux_only
@pytest.mark.parametrize("busy", [False, True], ids=["after", "during"])
def test_fork_and_parallel_work(busy):
    source = f"""
        import os, signal, threading
        import torch7rs as t7
        t7.setnumthreads(3)
        x = t7.rand(300, 300)
        def work():
            t7.rand(200_000)
            return (x @ x).sum(), t7.inverse(x).sum(), t7.exp(x).sum()
        expected, done = work(), threading.Event()
        def keep_working():
            while {busy} and not done.is_set(): work()
        thread = threading.Thread(target=keep_working)
        thread.start()
        for _ in range({int(8 * SCALE)}):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(any(abs(a - b) > 1e-6 * abs(b) for a, b in zip(work(), expected)))
            print(os.waitpid(child, 0)[1])
        done.set()
    """
    assert set(run_python(source).split()) == {"0"}


@pytest.mark.parametrize("work", ["x @ x", "t7.inverse(x)", "t7.exp(t7.from_numpy(np.ones(10**6)))", "t7.serialize(x)"])
def test_exit_with_work_in_flight(work):
    source = f"""
        import threading
        import numpy as np, torch7rs as t7
        x, started = t7.rand(300, 300), threading.Barrier(3)
        def keep_working():
            {work}
            started.wait()
            while True: {work}
        for _ in range(2): threading.Thread(target=keep_working, daemon=True).start()
        started.wait()
        print("leaving")
    """
    assert run_python(source) == "leaving\n"


def test_finalizers_can_compute_while_the_interpreter_exits():
    source = """
        import os
        import numpy as np, torch7rs as t7
        class Last:
            def __init__(self): self.x, self.write = t7.from_numpy(np.ones(10**6)), os.write
            def __del__(self): self.write(1, b"%d" % (self.x + 1).mul(2).sum())
        last = Last()
    """
    assert run_python(source) == "4000000"
