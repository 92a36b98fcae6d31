"""The workloads, by the name that `--suite` takes."""

from . import files, layers, lua, models, recurrent, shapes, tensors, threads

SUITES = {
    "tensors": tensors.TABLES,
    "shapes": shapes.TABLES,
    "threads": threads.TABLES,
    "files": files.TABLES,
    "models": models.TABLES,
    "layers": layers.TABLES,
    "recurrent": recurrent.TABLES,
    "lua": lua.TABLES,
}
