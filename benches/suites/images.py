"""The `image` package on one thread, beside Pillow and, with `--th`, the real Torch7; and a loader with workers."""

from __future__ import annotations

from dataclasses import replace

from harness.rows import NUMPY, OURS, TORCH7, Job, Ratio, Row, Table, lua_race

PILLOW = "Pillow"
CALLS, JOBS = 4, 32
# Pillow's filters are not quite Torch7's, so a check compares the mean of the top left quarter.
TOLERANCE = 0.02

LUA_PICTURE = """
    require 'image'
    local wave = torch.ger(torch.linspace(0, 9, 768), torch.linspace(0, 9, 1024)):sin():add(1):mul(127)
    local x = wave:repeatTensor(3, 1, 1):byte()
    local function quarter(y) return y[{{}, {1, y:size(2) / 2}, {1, y:size(3) / 2}}]:double():mean() end
"""
PILLOW_PICTURE = """
import io
from PIL import Image
wave = ((np.sin(np.outer(np.linspace(0, 9, 768), np.linspace(0, 9, 1024))) + 1) * 127).astype(np.uint8)
x, plane, jpeg = Image.fromarray(wave).convert('RGB'), Image.fromarray(wave).convert('F'), io.BytesIO()
x.save(jpeg, 'JPEG')
def quarter(y): return np.asarray(y)[: y.height // 2, : y.width // 2].mean()
"""


def row(name: str, call: str, pillow: str, setup: str = "") -> Row:
    chunk = f"""{LUA_PICTURE} {setup}
        local y
        function run() for _ = 1, {CALLS} do y = {call} end end
        function check() return quarter(y) end
    """
    jobs = lua_race(chunk)
    jobs[OURS] = replace(jobs[OURS], threads=1)
    jobs[PILLOW] = Job(NUMPY, (f"[{pillow} for _ in range({CALLS})]",), PILLOW_PICTURE, "quarter(_[0])")
    return Row(f"image/{name}", jobs, note="3x768x1024", tolerance=TOLERANCE, per=CALLS)


def scaling(width: int, height: int, mode: str, resample: str) -> list[Row]:
    """Pillow holds floats one plane to a picture."""
    name, call = f"scale to {width}x{height} {mode}", f"image.scale(x, {width}, {height}, '{mode}')"
    resize = f"resize(({width}, {height}), Image.{resample})"
    return [
        row(f"{name} Byte", call, f"x.{resize}"),
        row(f"{name} Float", call, f"[plane.{resize} for _ in range(3)][0]", "x = x:float()"),
    ]


def loader(workers: int) -> dict[str, Job]:
    return lua_race(f"""{LUA_PICTURE}
        local jpeg, total = image.compressJPG(x), 0
        local pool = require('threads').Threads(
           {workers}, function() require 'image' end, function() torch.setnumthreads(1); content = jpeg end)
        local function job() return image.scale(image.decompressJPG(content, 3, 'float'), 256, 192):mean() end
        function run()
           for _ = 1, {JOBS} do pool:addjob(job, function(mean) total = total + mean end) end
           pool:synchronize()
        end
        function check() return total end
    """)


ROWS = [
    *scaling(300, 224, "bilinear", "BOX"),
    *scaling(1600, 1200, "bilinear", "BILINEAR"),
    *scaling(1600, 1200, "bicubic", "BICUBIC"),
    *scaling(300, 224, "simple", "NEAREST"),
    row("rotate bilinear Byte", "image.rotate(x, math.rad(10), 'bilinear')", "x.rotate(10, Image.BILINEAR)"),
    row(
        "decode a JPEG",
        "image.decompressJPG(x, 3, 'byte')",
        "Image.open(jpeg).convert('RGB')",
        "x = image.compressJPG(x)",
    ),
]
ONE, TWO = "1 worker", "2 workers"
LOADER = Row(
    "image/loader",
    {ONE: loader(1)[OURS], TWO: loader(2)[OURS], TORCH7: loader(2)[TORCH7]},
    note="decodes a 768x1024 JPEG and scales it; Torch7 has two workers",
    tolerance=TOLERANCE,
    per=JOBS,
)
TABLES = [
    Table("Pictures", ROWS, (Ratio("Against Torch7", OURS, (TORCH7,)), Ratio("Against Pillow", OURS, (PILLOW,)))),
    Table("A loader", [LOADER], (Ratio("2 against 1", TWO, (ONE,)), Ratio("Against Torch7", TWO, (TORCH7,))), turn=0.2),
]
