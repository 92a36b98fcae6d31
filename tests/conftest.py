import faulthandler
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

import torch7rs as t7

# `pytest --hypothesis-profile=thorough` searches for longer, from fresh seeds.
settings.register_profile("thorough", max_examples=2000, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.register_profile("quick", settings.get_profile("thorough"), max_examples=40, derandomize=True, database=None)
settings.load_profile("quick")

# A shell starts a background job with Ctrl-C ignored, which the processes under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_sessionstart():
    # There each of LuaJIT's errors is an exception of the system's, which would be shown as fatal.
    if sys.platform == "win32":
        faulthandler.disable()


@pytest.fixture(autouse=True)
def _isolated_globals():
    """Seed the default generator, and undo a test's changes to the default type and the thread count."""
    default_type, threads = t7.getdefaulttensortype(), t7.getnumthreads()
    t7.manualSeed(0)
    yield
    t7.setdefaulttensortype(default_type)
    if t7.getnumthreads() != threads:
        t7.setnumthreads(threads)
