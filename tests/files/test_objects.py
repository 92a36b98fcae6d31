import numpy as np
import pytest

import torch7rs as t7
from support.t7_format import Writer
from support.t7_graphs import doubling, nested, sample


@t7.register_class("farm.Animal", version=2)
@t7.register_class("barn.Animal")
class Animal(t7.Object):
    __slots__ = ("cache",)
    name: str
    legs = 4

    def __init__(self, name):
        super().__init__()
        self.name = name

    def speak(self):
        return f"I am {self.name}"


@t7.register_class("farm.Hen")
class Hen(Animal):
    legs = 2


@t7.register_class("farm.Packed", version=3)
class Packed(t7.Object):
    def write(self, file):
        file.writeInt(self.count)
        file.writeObject(self.rest)

    def read(self, file, version):
        self.count, self.rest, self.read_version = file.readInt(), file.readObject(), version


def test_tables_read_as_attributes_unless_a_method_has_the_name():
    table = t7.Table(size=3, items="field")
    table.rate = 0.5
    del table.size
    assert table == {"items": "field", "rate": 0.5} and table.rate == 0.5 and "rate" in dir(table)
    assert callable(table.items)
    with pytest.raises(AttributeError, match="size"):
        _ = table.size


def test_equal_tables_are_different_keys():
    keys = [t7.List([1]), t7.List([1]), t7.Table(), t7.Table(), 1, t7.TRUE, 0, t7.FALSE]
    assert len(dict.fromkeys(keys)) == 8
    assert t7.TRUE and not t7.FALSE


def test_fields_are_attributes_and_subscripts():
    cow = Animal("Bess")
    cow.age, cow["speak"], cow.cache = 3, "moo", "not a field"
    assert t7.fields(cow) == {"name": "Bess", "age": 3, "speak": "moo"}
    assert (cow.speak(), cow["speak"], cow["age"], "age" in cow) == ("I am Bess", "moo", 3, True)
    del cow.name
    with pytest.raises(AttributeError, match=r"farm.Animal has no field 'name'"):
        _ = cow.name
    with pytest.raises(KeyError):
        cow["name"]
    with pytest.raises(TypeError):
        iter(cow)


def test_a_class_attribute_is_the_default_of_a_field():
    hen = Hen("Ida")
    assert (hen.legs, Hen.legs, Animal.legs) == (2, 2, 4)
    hen.legs = 1
    assert hen.legs == t7.deserialize(t7.serialize(hen)).legs == 1


def test_registered_classes_load_without_init_and_keep_their_name_and_version():
    assert (t7.typename(Animal("a")), t7.version(Animal("a")), t7.version(Hen("b"))) == ("farm.Animal", 2, 1)
    data = bytes(Writer().header("barn.Animal", 7).value({"name": "Old"}))
    loaded = t7.deserialize(data)
    assert type(loaded) is Animal and loaded.speak() == "I am Old"
    assert t7.serialize(loaded) == data


@pytest.mark.parametrize("mode", ["binary", "ascii"])
def test_a_class_can_read_and_write_its_own_body(mode):
    packed, shared = Packed(), [1]
    packed.count, packed.rest = 5, {"owner": packed, "shared": shared}
    before, loaded, after = t7.deserialize(t7.serialize([shared, packed, "after"], mode))
    assert (loaded.count, loaded.read_version, after) == (5, 3, "after")
    assert loaded.rest.owner is loaded and loaded.rest.shared is before


def test_running_a_model_of_an_unknown_class_says_how_to_supply_it():
    model = t7.Object("nn.Exotic", {"modules": [t7.Object("nn.Rare")]})
    with pytest.raises(AttributeError, match=r"(?s)nn.Exotic.*nn.Rare at modules\[0\].*register_class"):
        model.evaluate()


def test_bad_registrations_are_refused():
    with pytest.raises(TypeError, match="class name is a string"):
        t7.register_class(Animal)
    with pytest.raises(TypeError, match=r"subclass of torch7rs.Object"):
        t7.register_class("farm.Plain")(dict)
    with pytest.raises(ValueError, match="built in"):
        t7.register_class("torch.FloatTensor")
    with pytest.raises(ValueError, match="version"):
        t7.register_class("farm.Animal", -1)


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (None, "nil"),
        (True, "boolean"),
        (t7.FALSE, "boolean"),
        (1.5, "number"),
        (np.int8(1), "number"),
        ("a", "string"),
        ([], "table"),
        (t7.Table(), "table"),
        (t7.LuaFunction(b""), "function"),
        (object(), "userdata"),
        (t7.FloatTensor(), "torch.FloatTensor"),
        (t7.LongStorage(), "torch.LongStorage"),
        (t7.Generator(), "torch.Generator"),
        (t7.MemoryFile(), "torch.MemoryFile"),
        (t7.Timer(), "torch.Timer"),
        (Hen("Ida"), "farm.Hen"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_type_typename_and_version(value, kind):
    assert t7.type(value) == kind
    assert (t7.typename(value), t7.version(value)) == ((kind, 1) if "." in kind else (None, None))


def test_isTypeOf_follows_inheritance_and_lua_patterns():
    hen = Hen("Ida")
    for spec in "farm.Hen", "farm.Animal", Animal, "farm%..*", "^%a+%.[F-H]%l-n$", "farm.[^A]en":
        assert t7.isTypeOf(hen, spec), spec
    for spec in "farm.He", "Hen", "farm.Packed", Packed, "^%d+", "farm%.[^HA].*":
        assert not t7.isTypeOf(hen, spec), spec
    assert not t7.isTypeOf(Animal("Bess"), "farm.Hen")
    assert t7.isTypeOf(t7.IntTensor(), "torch.*Tensor") and not t7.isTypeOf(t7.IntStorage(), "torch.*Tensor")
    assert t7.isTypeOf(t7.MemoryFile(), "torch.File") and not t7.isTypeOf(3, "number")
    with pytest.raises(ValueError, match="malformed"):
        t7.isTypeOf(hen, "farm.[")


def test_factory_makes_empty_objects():
    made = t7.factory("barn.Animal")()
    assert (type(made), t7.typename(made), t7.fields(made)) == (Animal, "barn.Animal", {})
    assert t7.factory("torch.FloatTensor")().type() == "torch.FloatTensor"
    assert t7.factory("farm.Unicorn") is t7.factory("torch.add") is None


def test_repr_is_pythons_when_small_and_bounded_when_not():
    table = t7.Table(a=t7.List([1, "x"]), w=t7.ones(2, 3), o=t7.Object("zoo\x1b.Cat", {"k": (1,)}))
    table["me"] = table
    assert repr(table) == r"{'a': [1, 'x'], 'w': <torch.DoubleTensor 2x3>, 'o': zoo\x1b.Cat({'k': (1,)}), 'me': {...}}"
    for large in nested(10_000), doubling(100, "x"), t7.List(range(10**5)), t7.List(["x" * 10**6]):
        assert "..." in repr(large) and len(repr(large)) < 20_000


def test_named_tensors_uses_the_shortest_path_in_file_order():
    a, b, c = t7.ones(1), t7.ones(2), t7.ones(3)
    layer = t7.Object("zoo.Layer", {"weight": a, "bias": b})
    named = t7.named_tensors({"graph": {"nodes": [[layer]]}, "model": {"modules": [layer]}, "tied": a, 5: (c,)})
    assert list(named) == ["model.modules.0.weight", "model.modules.0.bias", "tied", "5.0"]
    assert [id(x) for x in named.values()] == [id(x) for x in (a, b, a, c)]


def test_named_tensors_loses_none():
    x = t7.ones(1)
    assert list(t7.named_tensors({"a.b": x, "a": {"b": x}, 1: x, "1": x})) == ["a.b", "a.b#2", "1", "1#2"]
    assert list(t7.named_tensors({x: x, False: x})) == ["<key 0>", "<value 0>", "false"]
    assert list(t7.named_tensors(t7.LuaFunction(b"", [{"value": x}]))) == ["upvalues.0.value"]
    assert list(t7.named_tensors(sample())) == ["animals.0.weight", "tied", "labels"]
    assert list(t7.named_tensors(x)) == ["tensor"] and t7.named_tensors(5) == {}


def test_named_tensors_refuses_names_that_grow_quadratically():
    x, value = t7.ones(1), {}
    for _ in range(2000):
        value = {"x": x, "k" * 100: value}
    with pytest.raises(ValueError, match="32 MiB"):
        t7.named_tensors(value)


def test_a_tables_copy_is_a_shallow_table():
    table = t7.Table(sizes=[1, 2])
    twin = table.copy()
    twin.rate = 0.5
    assert twin.sizes is table.sizes
    assert (type(twin), list(twin), list(table)) == (t7.Table, ["sizes", "rate"], ["sizes"])
