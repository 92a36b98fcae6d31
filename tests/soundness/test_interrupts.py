"""Ctrl-C during one long operation."""

import sys

import pytest

from soundness.isolation import run_python

# Each would take minutes or more, so a child that ends has been interrupted.
ENDLESS = {
    "sum": "t7.ones(1).expand(2**44).sum()",
    "product": "t7.mm(row[:, :1].expand(4096, 2**24), row.expand(2**24, 4096))",
    "matrix by vector": "t7.mv(t7.ones(1, 2**20).expand(2**22, 2**20), t7.ones(2**20))",
    "histogram": "t7.histc(t7.ones(1).expand(2**44), 10, 0, 1)",
    "pooling": "t7.nn.SpatialMaxPooling(1000, 1000, 1, 1).forward(t7.ones(1, 2000, 2000))",
}


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ENDLESS)
def test_a_long_operation_stops(name, threads):
    run_python(f"""
        import signal
        import torch7rs as t7

        t7.setnumthreads({threads})
        row = t7.ones(1, 4096)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            {ENDLESS[name]}
        except KeyboardInterrupt:
            assert t7.ones(10**6).sum() == 10**6
        else:
            raise SystemExit("it was not interrupted")
    """)
