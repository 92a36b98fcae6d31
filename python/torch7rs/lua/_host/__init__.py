"""The Python services behind the bundled Lua packages. Lua gets one with `python.import(name)`."""
