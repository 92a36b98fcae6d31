"""The workloads, by the name that `--suite` takes."""

from . import files, images, lua, lua_networks, networks, recurrent, shapes, tensors, threads

SUITES = {
    "tensors": tensors.TABLES,
    "shapes": shapes.TABLES,
    "threads": threads.TABLES,
    "files": files.TABLES,
    "images": images.TABLES,
    "networks": networks.TABLES,
    "recurrent": recurrent.TABLES,
    "lua": lua.TABLES,
    "lua_networks": lua_networks.TABLES,
}
