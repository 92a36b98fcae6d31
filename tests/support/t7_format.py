"""A second, independent writer of the .t7 format, for the encodings and the damage that ours never produces."""

import struct

import torch7rs as t7

_CODES = dict(Byte="B", Char="b", Short="h", Int="i", Long="q", Half="e", Float="f", Double="d")


class Writer:
    def __init__(self, ascii=False, order="<", long=8):
        self.ascii, self.order, self.long = ascii, order, long
        self.data = bytearray()
        self.indices = {}

    def run(self, code, *values):
        if not values:
            return self
        if self.ascii and code not in "Bb":
            form = {"d": "%.17g", "f": "%.9g", "e": "%.9g"}.get(code, "%d")
            self.data += " ".join(form % value for value in values).encode()
        else:
            code = "i" if code == "q" and self.long == 4 else code
            self.data += struct.pack(f"{self.order}{len(values)}{code}", *values)
        self.data += b"\n" * self.ascii
        return self

    def ints(self, *values):
        for value in values:
            self.run("i", value)
        return self

    def text(self, text):
        raw = text.encode(errors="surrogateescape") if isinstance(text, str) else text
        return self.ints(len(raw)).run("B", *raw)

    def is_new(self, tag, value):
        new = id(value) not in self.indices
        self.ints(tag, self.indices.setdefault(id(value), (len(self.indices) + 1, value))[0])
        return new

    def header(self, class_name, version=1):
        """The start of an object whose body the caller writes."""
        self.is_new(4, object())
        return self.text(f"V {version}").text(class_name)

    def value(self, value):
        if value is None:
            self.ints(0)
        elif isinstance(value, bool) or value is t7.TRUE or value is t7.FALSE:
            self.ints(5, bool(value))
        elif isinstance(value, (int, float)):
            self.ints(1).run("d", value)
        elif isinstance(value, str):
            self.ints(2).text(value)
        elif isinstance(value, (list, dict)):
            if self.is_new(3, value):
                self.ints(len(value))
                for key, item in value.items() if isinstance(value, dict) else enumerate(value, 1):
                    self.value(key).value(item)
        elif isinstance(value, t7.LuaFunction):
            if self.is_new(8, value):
                self.text(value.bytecode).value(value.upvalues)
        elif self.is_new(4, value):
            self.text(f"V {t7.version(value)}").text(t7.typename(value))
            self.body(value)
        return self

    def body(self, value):
        if isinstance(value, t7.Object):
            self.value(t7.fields(value))
        elif isinstance(value, t7.Tensor):
            self.ints(value.dim()).run("q", *value.size()).run("q", *value.stride())
            self.run("q", value.storageOffset() + 1).value(value.storage() if value.dim() else None)
        else:
            code = _CODES[t7.typename(value).removeprefix("torch.").removesuffix("Storage")]
            self.run("q", value.size()).run(code, *value.totable())

    def __bytes__(self):
        return bytes(self.data)


ENCODINGS = {
    "binary": {},
    "ascii": {"ascii": True},
    "long4": {"long": 4},
    "big": {"order": ">"},
    "big-long4": {"order": ">", "long": 4},
}


def encode(value, encoding="binary"):
    return bytes(Writer(**ENCODINGS[encoding]).value(value))
