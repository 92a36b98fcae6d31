"""Loading and saving, from and to the page cache."""

from __future__ import annotations

from dataclasses import replace

from harness.inputs import doubles, floats
from harness.rows import NUMPY, OURS, TORCHFILE, Job, Row, Table, race

LARGE = {"x": floats(64 << 20)}  # 256 MiB
WRITE_TENSOR = "t7.save('tensor.t7', x)"
WRITE_ARRAY = "x.tofile('array.bin')"
READ_TENSOR = "t7.load('tensor.t7')"
READ_ARRAY = "np.fromfile('array.bin', np.float32)"
WRITE_AND_FLUSH = """
import os
def write_and_flush():
    with open('array.bin', 'wb') as file:
        x.tofile(file)
        os.fsync(file)
"""

LOAD = Row(
    "file/load a tensor",
    race(Job(OURS, (READ_TENSOR,), WRITE_TENSOR), Job(NUMPY, (READ_ARRAY,), WRITE_ARRAY)),
    LARGE,
)
SAVE = Row(
    "file/save to a new file",
    race(
        Job(OURS, (f"remove('tensor.t7'), {WRITE_TENSOR}",), f"from os import remove; {WRITE_TENSOR}", READ_TENSOR),
        Job(NUMPY, (f"remove('array.bin'), {WRITE_ARRAY}",), f"from os import remove; {WRITE_ARRAY}", READ_ARRAY),
    ),
    LARGE,
    note="with removing the last one",
)
OVERWRITE = Row(
    "file/save over a file",
    race(Job(OURS, (WRITE_TENSOR,), result=READ_TENSOR), Job(NUMPY, (WRITE_ARRAY,), result=READ_ARRAY)),
    LARGE,
    note="only ours is flushed to disk",
)
OVERWRITE_AND_FLUSH = replace(
    OVERWRITE,
    name="file/save over a file, flushed",
    jobs={**OVERWRITE.jobs, NUMPY: Job(NUMPY, ("write_and_flush()",), WRITE_AND_FLUSH, READ_ARRAY)},
    note="both are flushed to disk",
)
ASCII = Row(
    "file/load ASCII",
    race(
        Job(OURS, ("t7.load('ascii.t7')",), "t7.save('ascii.t7', x, 'ascii')"),
        Job(NUMPY, ("np.fromfile('array.txt', sep=' ')",), "x.tofile('array.txt', ' ', '%.17g')"),
    ),
    {"x": doubles(1 << 20)},
)


def mapped(elements: int) -> Row:
    job = Job(OURS, ("t7.load('tensor.t7', mmap=True)",), WRITE_TENSOR)
    return Row(f"file/map {elements >> 18} MiB", race(job), {"x": floats(elements)}, expected="x")


def records(count: int, saving: bool = False, with_peer: bool = False) -> Row:
    make = f"records = [dict(id=i, name=f'item{{i}}', data=t7.FloatTensor(8).fill(i % 100)) for i in range({count})]"
    write, read = "t7.save('records.t7', records)", "t7.load('records.t7')"
    summary = "[[r[{0}'id'], len(r[{0}'name']), r[{0}'data'][7]] for r in {1}[::97]]"
    if saving:
        jobs = {OURS: Job(OURS, (write,), make, summary.format("", read))}
    else:
        jobs = {OURS: Job(OURS, (read,), f"{make}; {write}; del records", summary.format("", "_"))}
    if with_peer:
        jobs[TORCHFILE] = Job(TORCHFILE, ("torchfile.load('records.t7')",), result=summary.format("b", "_"))
    return Row(
        f"file/{'save' if saving else 'load'} {count:,} records",
        jobs,
        note="{id, name, 8 floats}",
        expected=f"[[i, len(f'item{{i}}'), i % 100] for i in range(0, {count}, 97)]",
        tolerance=0,
    )


TIMES = [
    LOAD,
    SAVE,
    OVERWRITE,
    OVERWRITE_AND_FLUSH,
    mapped(64 << 20),
    mapped(1 << 18),
    records(100_000, with_peer=True),
    records(100_000, saving=True),
    records(1_000_000),
    ASCII,
]
MEMORY = [
    replace(LOAD, name="memory/load a tensor", note="256 MiB", meter="peak"),
    replace(SAVE, name="memory/save a tensor", note="256 MiB", meter="peak"),
    replace(mapped(64 << 20), name="memory/map a tensor", note="256 MiB", meter="peak"),
]
TABLES = [Table("Files", TIMES), Table("Files: peak memory of a call", MEMORY, ())]
