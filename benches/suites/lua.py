"""Lua's tight loops, per element or call, and how its costs grow. With `--th`, beside the real Torch7."""

from __future__ import annotations

from harness.rows import Row, Table, lua_race

COUNT = 1_000_000
STEPS = 2000
JOBS = 1000


def loop(name: str, tensor: str, body: str, expected: str, note: str = "") -> Row:
    """`expected` is the sum of `x` after one run."""
    chunk = f"local x = torch.zeros({tensor}); function run() {body} end; function check() return x:sum() end"
    return Row(f"lua/{name}", lua_race(chunk), note=note, expected=expected, tolerance=0, per=COUNT)


def beside_tables(count: int) -> Row:
    """Each step leaves 1 MB of tensors to the collector, whose work grows with Lua's heap."""
    chunk = f"""
        kept = {{}}
        for i = 1, {count} do kept[i] = {{i}} end
        local x, y = torch.ones(256, 256), nil
        function run() for _ = 1, {STEPS} do y = x * 2 + x end end
        function check() return y:sum() end
    """
    name = f"lua/x * 2 + x beside {count:,} tables"
    return Row(name, lua_race(chunk), note="256x256", expected="3 * 256 * 256", per=STEPS)


def pool(name: str, workers: int, job: str, jobs: int, expected: str) -> Row:
    chunk = f"""
        local pool, total = require('threads').Threads({workers}), 0
        function run()
           for _ = 1, {jobs} do pool:addjob(function() {job} end, function(n) total = total + n end) end
           pool:synchronize()
        end
        function check() return total end
    """
    return Row(f"lua/{name}", lua_race(chunk), note=f"pool of {workers}", expected=expected, per=jobs)


def solver(name: str, settings: str, moved: float) -> Row:
    """`moved` is how far the first step takes each parameter against a gradient of 1."""
    chunk = f"""
        require 'optim'
        local x, gradient = torch.FloatTensor({COUNT}):zero(), torch.FloatTensor({COUNT}):fill(1)
        local config, first = {{learningRate = 0.5, {settings}}}, nil
        function run()
           optim.{name}(function() return 0, gradient end, x, config)
           first = first or -x:mean()
        end
        function check() return first end
    """
    return Row(f"lua/optim.{name}", lua_race(chunk), note="a million Floats", expected=f"{moved}", tolerance=1e-4)


ADDING = "local x = torch.zeros(16); for _ = 1, 50000 do x:add(1) end; return x[1]"

LOOPS = [
    loop("v[i] = i", f"{COUNT}", f"for i = 1, {COUNT} do x[i] = i end", f"{COUNT * (COUNT + 1) // 2}"),
    loop("x[i][j] = i", "1000, 1000", "for i = 1, 1000 do for j = 1, 1000 do x[i][j] = i end end", "500_500_000"),
    loop("s:add(0)", "4", f"x:fill(1); for i = 1, {COUNT} do x:add(0) end", "4", "4 elements"),
    loop("v:apply(f)", f"{COUNT}", "x:apply(function(e) return e + 1 end)", f"{COUNT}"),
    loop(
        "the same over an FFI pointer",
        f"{COUNT}",
        f"local p = x:data(); for i = 0, {COUNT - 1} do p[i] = p[i] + 1 end",
        f"{COUNT}",
        "the floor for apply",
    ),
]
LOAD = [
    beside_tables(200_000),
    beside_tables(2_000_000),
    pool("an empty job", 2, "return 1", JOBS, f"{JOBS}"),
    pool("a job of small calls, one worker", 1, ADDING, 8, "8 * 50000"),
    pool("a job of small calls, two workers", 2, ADDING, 8, "8 * 50000"),
]
SOLVERS = [solver("sgd", "momentum = 0.9", 0.5), solver("adam", "", 0.5), solver("rmsprop", "", 5)]
TABLES = [Table("Lua", LOOPS + SOLVERS, turn=0.2), Table("Lua under load", LOAD, turn=0.2)]
