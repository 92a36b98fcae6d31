"""The one thing that is read from a saved function's bytecode: whether it does nothing."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

_SIGNATURE = b"\x1bLJ"
_BIG_ENDIAN, _STRIPPED = 1, 2
# By the version of the dump (LuaJIT 2.0 wrote 1), the opcodes KPRI, RET0 and RET1.
_OPCODES = {1: (41, 71, 72), 2: (43, 75, 76)}


def _varint(data: Iterator[int]) -> int:
    value = 0
    for shift in range(0, 35, 7):
        byte = next(data)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value


def _skip(data: Iterator[int], count: int) -> None:
    next(islice(data, count, count), None)


def _first_instruction_words(data: Iterator[int], most: int) -> list[int]:
    """Up to `most` instructions of a dump's only function, from just after its version."""
    flags = _varint(data)
    if not flags & _STRIPPED:
        _skip(data, _varint(data))  # the chunk's name
    following = bytes(islice(data, _varint(data)))
    if _varint(data):  # Inner functions are dumped first, so there is an outer one.
        return []
    data = iter(following[4:])  # past the flags and the counts of parameters, slots and upvalues
    _, _, count = _varint(data), _varint(data), _varint(data)
    if not flags & _STRIPPED and _varint(data):
        _varint(data), _varint(data)  # the first line, and the number of lines
    words = (bytes(islice(data, 4)) for _ in range(min(count, most)))
    return [int.from_bytes(word, "big" if flags & _BIG_ENDIAN else "little") for word in words]


def is_empty(bytecode: bytes) -> bool:
    """Whether `bytecode` is what some LuaJIT dumps for `function(...) end` or `function(...) return nil end`."""
    if not bytecode.startswith(_SIGNATURE):
        return False
    data = iter(bytecode[len(_SIGNATURE) :])
    try:
        load_constant, return_nothing, return_one = _OPCODES[next(data)]
        words = _first_instruction_words(data, 2)
    except (KeyError, StopIteration):
        return False
    # An instruction is an opcode, a slot and an operand, from the lowest byte up. Operand 0 of KPRI is nil.
    match [(word & 0xFF, word >> 8 & 0xFF, word >> 16) for word in words]:
        case [(opcode, _, _), *_] if opcode == return_nothing:
            return True
        case [(first, slot, 0), (second, returned, _)]:
            return (first, second) == (load_constant, return_one) and slot == returned
    return False
