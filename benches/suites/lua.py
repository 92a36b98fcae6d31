"""Lua's tight loops, per element or call. Torch7 does not install today, so its times are quoted, not measured."""

from __future__ import annotations

from harness.rows import OURS, Job, Row, Table, race

COUNT = 1_000_000


def loop(name: str, tensor: str, body: str, expected: str, note: str) -> Row:
    chunk = f"local x = torch.zeros({tensor}); function run() {body}; return x end"
    setup = f"lua = t7.lua.Runtime(); lua.execute({chunk!r}); run = lua.globals.run"
    jobs = race(Job(OURS, ("run()",), setup))
    return Row(f"lua/{name}", jobs, note=note, expected=expected, tolerance=0, per=COUNT)


ROWS = [
    loop(
        "v[i] = i",
        f"{COUNT}",
        f"for i = 1, {COUNT} do x[i] = i end",
        f"np.arange({COUNT}) + 1",
        "Torch7: 206 ns",
    ),
    loop(
        "x[i][j] = i",
        "1000, 1000",
        "for i = 1, 1000 do for j = 1, 1000 do x[i][j] = i end end",
        "np.indices((1000, 1000))[0] + 1",
        "Torch7: 1160 ns",
    ),
    loop(
        "s:add(0)",
        "4",
        f"x:fill(1); for i = 1, {COUNT} do x:add(0) end",
        "np.ones(4)",
        "4 elements; Torch7: 850 ns",
    ),
    loop(
        "v:apply(f)",
        f"{COUNT}",
        "x:apply(function(e) return e + 1 end)",
        f"np.ones({COUNT})",
        "Torch7: 0.3 ns",
    ),
    loop(
        "the same over an FFI pointer",
        f"{COUNT}",
        f"local p = x:data(); for i = 0, {COUNT - 1} do p[i] = p[i] + 1 end",
        f"np.ones({COUNT})",
        "the floor for apply",
    ),
]
TABLES = [Table("Lua", ROWS, (), turn=0.2)]
