"""Object graphs for the tests of files, pickles and copies."""

from hypothesis import strategies as st

import torch7rs as t7

KINDS = ["Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double"]

_strings = st.binary(max_size=6).map(lambda raw: raw.decode(errors="surrogateescape")) | st.text(
    "ab.\n\r é", max_size=4
)
_fractions = st.floats(allow_nan=False).filter(lambda x: not (abs(x) <= 2**53 and x == int(x)))
_integers = st.integers(1 - 2**53, 2**53 - 1)
_scalars = st.one_of(st.booleans(), _integers, _fractions, _strings)


@st.composite
def _views(draw):
    """A storage and some tensors over it."""
    kind, length = draw(st.sampled_from(KINDS)), draw(st.integers(1, 12))
    values = draw(st.lists(st.integers(0, 127), min_size=length, max_size=length))
    storage, tensor = getattr(t7, f"{kind}Storage")(values), getattr(t7, f"{kind}Tensor")
    views = [storage, tensor()]
    for _ in range(draw(st.integers(1, 3))):
        offset = draw(st.integers(0, length - 1))
        room, sizes, strides = length - 1 - offset, [], []
        for _ in range(draw(st.integers(1, 3))):
            sizes.append(draw(st.integers(1, 3)))
            strides.append(draw(st.integers(0, room // max(sizes[-1] - 1, 1))))
            room -= (sizes[-1] - 1) * strides[-1]
        views.append(tensor(storage, offset, sizes, strides))
    return views


@st.composite
def graphs(draw):
    """A list that reaches tables, objects, functions and views, which hold each other in any way, as keys too."""
    makers = [t7.List, t7.Table, lambda: t7.Object("zoo.Animal", version=draw(st.integers(0, 3)))]
    nodes = [make() for make in draw(st.lists(st.sampled_from(makers), min_size=1, max_size=5))]
    functions = [t7.LuaFunction(code, t7.List([nodes[0]])) for code in draw(st.lists(st.binary(), max_size=1))]
    shared = nodes + functions + [view for views in draw(st.lists(_views(), max_size=2)) for view in views]
    values = _scalars | st.sampled_from(shared)
    keys = _strings | st.integers(2, 9) | _fractions | st.booleans() | st.sampled_from(shared)
    for node in nodes:
        if isinstance(node, list):
            node += draw(st.lists(values, min_size=1, max_size=4))
        else:
            for key, value in draw(st.lists(st.tuples(keys, values), max_size=4)):
                node[key] = value
    return t7.List(shared)


def assert_same_graph(actual, expected):
    """The same types, values, layouts, order and sharing, with nothing in common between the two."""
    twins, pending = {}, [(actual, expected)]
    while pending:
        a, b = pending.pop()
        assert type(a) is type(b)
        if isinstance(b, (type(None), int, float, str, bytes)) or b is t7.TRUE or b is t7.FALSE:
            assert repr(a) == repr(b)
            continue
        if id(a) in twins or id(b) in twins:
            assert twins[id(a)] is b and twins[id(b)] is a
            continue
        assert a is not b
        twins[id(a)], twins[id(b)] = b, a
        if isinstance(b, list):
            pending += zip(a, b, strict=True)
        elif isinstance(b, dict):
            pending += zip([*a, *a.values()], [*b, *b.values()], strict=True)
        elif isinstance(b, t7.LuaFunction):
            pending += [(a.bytecode, b.bytecode), (a.upvalues, b.upvalues)]
        elif isinstance(b, t7.Object):
            pending += [(t7.typename(a), t7.typename(b)), (t7.version(a), t7.version(b)), (t7.fields(a), t7.fields(b))]
        elif isinstance(b, t7.Tensor):
            assert (a.shape, tuple(a.stride()), a.storageOffset()) == (b.shape, tuple(b.stride()), b.storageOffset())
            pending += [(a.storage(), b.storage())] if b.dim() else []
        else:
            assert repr(a.totable()) == repr(b.totable())


def sample():
    """One of everything. The release fixtures hold exactly this, so it must not change."""
    weight = t7.FloatTensor([[1.5, -2, 3], [4, 5, 6.25]])
    animal = t7.Object("zoo.Animal", {"name": "caf\xe9 \udcff", "weight": weight}, version=2)
    root = t7.Table(
        epoch=7,
        rate=0.1,
        done=False,
        animals=t7.List([animal, animal]),
        tied=weight.t()[1:],
        labels=t7.LongTensor([3, -1]),
        pixels=t7.ByteStorage([0, 10, 13, 255]),
        hook=t7.LuaFunction(b"\x1bLJ\x02opaque", t7.List([t7.Table(name="x", id=1, value=animal)])),
        keys=t7.Table({1: "one", t7.TRUE: "true", animal: "object"}),
    )
    root["root"] = root
    return root


def nested(depth, innermost="bottom"):
    """Lists, tables and objects in turn, each inside the next."""
    value = innermost
    for level in range(depth):
        value = [t7.List([value]), t7.Table(next=value), t7.Object("zoo.Link", {"next": value})][level % 3]
    return value


def doubling(levels, innermost):
    """Each level holds the next twice, so a walk that ignores sharing takes 2**levels steps."""
    value = innermost
    for _ in range(levels):
        value = t7.List([value, value])
    return value


class Cached(t7.Object):
    """A user's class with state outside its fields, in a module where pickle can find it."""

    __slots__ = ("cache", "unset")

    def __init__(self, required):
        self.required = self.cache = required
