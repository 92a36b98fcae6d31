"""Call a Lua function with two tensors and a string, and get a LongStorage and a string back.

    python examples/call_lua.py

The tensors are not copied: when Lua resizes one, Python sees the new size.
"""

from pathlib import Path

import torch7rs as t7


def main() -> None:
    a = t7.Tensor([[1, 2], [3, 4]])
    b = t7.Tensor([[1, 0, 2], [0, 1, 2]])
    with t7.lua.Runtime() as lua:
        lua.dofile(Path(__file__).with_suffix(".lua"))
        size, description = lua.globals.multiply(a, b, "a * b")
    print(t7.typename(size), list(size))
    print(description)
    print(a)


if __name__ == "__main__":
    main()
