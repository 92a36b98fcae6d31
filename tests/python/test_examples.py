import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import torch7rs as t7
from torch7rs.testing import assert_close

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(folder, script, *words):
    command = [sys.executable, EXAMPLES / script, *words]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr


def test_a_resumed_experiment_reaches_the_same_numbers(tmp_path):
    for folder, epochs in (("whole", "4"), ("resumed", "2"), ("resumed", "4")):
        run(tmp_path, "experiment.py", "-rate", "0.02", "-dir", folder, "-epochs", epochs)
    whole, resumed = (tmp_path / folder / "experiment,rate=0.02" for folder in ("whole", "resumed"))
    assert_close(t7.load(resumed / "checkpoint.t7"), t7.load(whole / "checkpoint.t7"), atol=0)
    losses = [float(line.split()[3]) for line in (resumed / "log").read_text().splitlines() if ": loss" in line]
    assert len(losses) == 4
    assert losses[-1] < losses[0]


def test_filters_are_tiled(tmp_path):
    layer = t7.nn.SpatialConvolution(3, 5, 2, 2)
    layer.weight.zero()[1, 0] = 1
    t7.save(tmp_path / "model.t7", {"model": t7.nn.Sequential().add(layer)})
    run(tmp_path, "tile_filters.py", "model.t7", "filters.png", "-zoom", "1")
    with Image.open(tmp_path / "filters.png") as image:
        assert image.size == (10, 7)
        assert [image.getpixel((x, 1)) for x in (0, 1, 4)] == [(255, 255, 255), (0, 0, 0), (255, 0, 0)]


def test_shards_are_summarised_by_two_dask_workers(tmp_path):
    (tmp_path / "shards").mkdir()
    shards = [t7.randn(rows, 3) + 100 for rows in (5, 40, 17, 1)]
    for number, shard in enumerate(shards):
        t7.save(tmp_path / "shards" / f"{number}.t7", shard)
    run(tmp_path, "dask_shards.py", "shards", "summary.t7", "-workers", "2")
    summary, data = t7.load(tmp_path / "summary.t7"), np.concatenate(shards)
    assert summary.samples == len(data)
    assert_close(summary.mean, data.mean(axis=0))
    assert_close(summary.variances, np.linalg.eigvalsh(np.cov(data.T)))
