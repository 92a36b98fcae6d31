"""The workloads, by the name that `--suite` takes."""

from . import breadth, calls, drawn, files, forms, layers, lua, models, scaled, sweep, tensors, thin, threads

SUITES = {
    "tensors": tensors.TABLES,
    "files": files.TABLES,
    "models": models.TABLES,
    "layers": layers.TABLES,
    "lua": lua.TABLES,
    "sweep": sweep.TABLES,
    "scaled": scaled.TABLES,
    "forms": forms.TABLES,
    "thin": thin.TABLES,
    "breadth": breadth.TABLES,
    "calls": calls.TABLES,
    "drawn": drawn.TABLES,
    "threads": threads.TABLES,
}
