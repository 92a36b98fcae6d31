import os
import time
from types import SimpleNamespace

import torch7rs as t7


def test_a_timer_counts_only_while_it_runs(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    monkeypatch.setattr(time, "perf_counter", lambda: clock.now)
    monkeypatch.setattr(os, "times", lambda: SimpleNamespace(user=clock.now / 2, system=clock.now / 4))

    def after(seconds, timer):
        clock.now += seconds
        return timer.time()

    timer = t7.Timer()
    assert after(4, timer) == {"real": 4, "user": 2, "sys": 1}
    assert after(1, timer.resume()).real == 5
    assert after(1, timer.stop()).real == 5
    assert after(1, timer.resume()).real == 6
    assert after(1, timer.reset()).real == 1
    assert after(1, timer.stop().reset()).real == 0


def test_toc_measures_from_tic(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 10.0)
    start = t7.tic()
    monkeypatch.setattr(time, "time", lambda: 12.5)
    assert t7.toc(start) == 2.5
