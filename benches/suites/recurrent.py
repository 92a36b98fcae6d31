"""A two-layer LSTM beside PyTorch's `nn.LSTM`: over a batch of sequences, and for one step of one, as in sampling."""

from __future__ import annotations

from harness.inputs import floats
from harness.rows import OURS, PYTORCH, Job, Row, Table, race


def row(trains: bool, units: int, steps: int, batch: int) -> Row:
    ours, pytorch = (
        Job(library, ("run()",), f"from harness import recurrent; run = recurrent.{builder}, x, {trains})")
        for library, builder in ((OURS, "ours(t7"), (PYTORCH, "pytorch(torch"))
    )
    name = f"lstm/{'train' if trains else 'predict'}/{units} units/{steps}x{batch}"
    note = "forward, backward and an update" if trains else ""
    return Row(name, race(ours, pytorch=pytorch), {"x": floats(steps, batch, units)}, note, tolerance=1e-3)


ROWS = [row(trains, units, *size) for trains in (False, True) for units in (128, 512) for size in ((50, 50), (1, 1))]
TABLES = [Table("Recurrent layers", ROWS, turn=0.25)]
