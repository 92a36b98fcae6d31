"""Every row of the overload table, every subscript and every operator, with hostile arguments."""

import json
import random

import pytest

import torch7rs as t7
from soundness import hostile
from soundness.isolation import SCALE, linux_only, run_python

pytestmark = linux_only


def campaign(rounds, vast):
    from soundness.campaign import POISONED_MALLOC

    calls = int(rounds * SCALE) * len(hostile.ROUND)
    source = f"from soundness.campaign import report; report(range({calls}), {vast})"
    found = json.loads(run_python(source, **POISONED_MALLOC))
    assert not found["faults"], "\n".join(f"{fault}\n    {call}" for fault, call in found["faults"].items())
    assert sum(found["counts"].values()) == calls
    return found


def test_each_call_returns_or_is_refused_and_changes_nothing():
    found = campaign(rounds=80, vast=False)
    # The arguments are worth little unless they also reach the kernels.
    assert len(found["returned"]) > 0.95 * len({function["name"] for function in hostile.ROUND})


def test_tensors_too_large_to_copy_are_refused_or_worked_on_in_place():
    assert campaign(rounds=1, vast=True)["counts"]["refused"] > 0


def test_a_damaged_generator_state_is_refused_or_usable():
    generator, choose, refused = t7.Generator(1), random.Random(0).randrange, 0
    for _ in range(int(500 * SCALE)):
        state = t7.getRNGState(t7.Generator(1))
        state[choose(-40, 40)] = choose(256)
        try:
            t7.setRNGState(generator, state)
        except ValueError:
            refused += 1
        assert t7.rand(generator, 700).max() < 1
    assert refused


@pytest.mark.parametrize("count", [0, -1, 1025, 2**63])
def test_an_impossible_thread_count_is_refused(count):
    before = t7.getnumthreads()
    with pytest.raises(ValueError, match="threads"):
        t7.setnumthreads(count)
    assert t7.getnumthreads() == before
