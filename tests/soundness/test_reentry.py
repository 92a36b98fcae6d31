"""Callbacks that resize or free what the call is using. Each call works on what it was given, or is refused."""

import contextlib
import gc
import io
import sys
import weakref

import numpy as np
import pytest

import torch7rs as t7
from soundness.isolation import run_python

SIZE = 20_000
SABOTAGE = {
    "shrink": lambda x: x.storage() is not None and x.storage().resize(1),
    "grow": lambda x: x.resize(4 * SIZE),
    "free": lambda x: x.set(),
    "reshape": lambda x: x.resize(2, 3),
}


@pytest.fixture(params=SABOTAGE)
def sabotage(request):
    """Changes a tensor, and then scribbles over any memory that this has freed."""

    def change(x):
        SABOTAGE[request.param](x)
        t7.full([SIZE], -7.0)

    return change


def ones():
    return t7.ones(SIZE)


@pytest.mark.parametrize("victim", range(3))
def test_map2_keeps_reading_the_memory_it_started_with(sabotage, victim):
    tensors, seen = [ones(), ones(), ones()], []

    def function(*values):
        if not seen:
            sabotage(tensors[victim])
        seen.append(values)
        return 2

    tensors[0].map2(tensors[1], tensors[2], function)
    assert seen == [(1, 1, 1)] * SIZE


NUMBER_USERS = {
    "narrow": lambda x, n: x.narrow(0, n, 5).sum() / 5,
    "subscript": lambda x, n: x[n],
    "slice": lambda x, n: x[n:5].max(),
    "list subscript": lambda x, n: x[[0, n]].max(),
    "assignment": lambda x, n: x.__setitem__(SIZE - 1, n) or 1,
    "storage subscript": lambda x, n: x.storage()[n],
    "operator": lambda x, n: (x * n).max(),
    "sizes": lambda x, n: x.view([n, SIZE]).max(),
    "keyword": lambda x, n: t7.topk(x, k=n, largest=True)[0][0],
}


@pytest.mark.parametrize("use", NUMBER_USERS)
def test_index_method_changes_the_tensor(sabotage, use):
    x = ones()

    class One:
        def __index__(self):
            sabotage(x)
            return 1

    with contextlib.suppress(ValueError, IndexError):
        value = NUMBER_USERS[use](x, One())
        assert value == 1 or value.tolist() == [1, 1, 1]
    assert x.nElement() != SIZE or len(x.storage()) != SIZE


def test_a_list_emptied_while_it_is_copied():
    class Emptier:
        def __float__(self):
            rows[1].clear()
            rows.clear()
            return 2.0

    rows = [[1.0, Emptier()], [3.0, 4.0]]
    with pytest.raises(ValueError, match="ragged"):
        t7.DoubleTensor(rows)


def test_a_stream_changes_the_tensor_being_saved(sabotage):
    x = t7.ones(50 * SIZE)

    class Sink(io.BytesIO):
        def write(self, data):
            sabotage(x)
            return super().write(data)

    sink = Sink()
    t7.save(sink, x)
    assert t7.deserialize(sink.getvalue()).equal(t7.ones(50 * SIZE))


@t7.register_class("soundness.Hooked")
class Hooked(t7.Object):
    _hook = None

    def write(self, file):
        Hooked._hook(file)

    def read(self, file, version):
        Hooked._hook(file)


@pytest.fixture
def hook(monkeypatch):
    def install(function):
        monkeypatch.setattr(Hooked, "_hook", function)

    install(lambda file: None)
    return install


@pytest.mark.parametrize("container", [list, lambda items: dict(enumerate(items))])
def test_a_write_method_empties_the_table_being_saved(hook, container):
    table = container([Hooked(), ones(), "last"])
    hook(lambda file: (table.clear(), gc.collect()))
    loaded = t7.deserialize(t7.serialize(table))
    assert loaded[1].equal(ones()) and loaded[2] == "last"


def test_a_write_method_changes_a_storage_that_is_saved_again(hook, sabotage):
    x = ones()
    view = x[:3]
    hook(lambda file: sabotage(x))
    try:
        data = t7.serialize([view, Hooked(), x])
    except ValueError as error:
        assert "resized" in str(error)
    else:
        hook(lambda file: None)
        assert t7.deserialize(data)[0].tolist() == [1, 1, 1]


def test_a_hook_closes_the_file(hook):
    data = t7.serialize([Hooked(), ones()])
    hook(lambda file: file.close())
    with pytest.raises(ValueError, match="closed"):
        t7.deserialize(data)
    with pytest.raises(ValueError, match="closed"):
        t7.serialize([Hooked(), ones()])


def test_a_read_method_shrinks_the_memory_file(hook):
    file = t7.MemoryFile().binary()
    file.writeObject([Hooked(), t7.ones(50 * SIZE)])
    reader = t7.MemoryFile(file.storage(), "r").binary()
    hook(lambda _: file.storage().resize(1))
    with pytest.raises((t7.FormatError, EOFError)):
        reader.readObject()


def test_a_stream_uses_the_file_that_is_reading_it(hook):
    data, files = t7.serialize([Hooked(), ones()]), []
    hook(files.append)

    class Source:
        rest = io.BytesIO(data)

        def read(self, size):
            for file in files:
                file.close()
            return self.rest.read(size)

    with pytest.raises(ValueError, match="in use"):
        t7.load(Source())


def test_a_finalizer_uses_the_tensor_that_releases_it():
    array, seen = np.ones(5), []
    x = t7.from_numpy(array)
    weakref.finalize(array, lambda: seen.append(x.resize(2).fill(3).tolist()))
    del array
    x.set()
    assert seen == [[3, 3]]


def test_a_weak_reference_callback_asks_for_the_dying_storage():
    x, seen = ones(), []
    weakref.finalize(x.storage(), lambda: seen.append(x.storage()))
    assert seen[0] is x.storage() and len(seen[0]) == SIZE


def test_a_weak_reference_to_a_tensor_ends_with_it_even_in_a_cycle():
    x, seen = ones(), []
    cycle = [x]
    cycle.append(cycle)
    watch = weakref.ref(x, seen.append)
    del x
    assert watch() is cycle[0]
    del cycle
    gc.collect()
    assert seen == [watch] and watch() is None


def test_tensors_give_back_their_references_to_their_class():
    before = sys.getrefcount(t7.ShortTensor)
    rows = list(t7.ShortTensor(100, 2))
    held = sys.getrefcount(t7.ShortTensor)
    del rows
    after = sys.getrefcount(t7.ShortTensor)
    assert (held, after) == (before + 100, before)


def test_hooks_that_recurse_for_ever_raise():
    source = """
        import torch7rs as t7
        @t7.register_class("Endless")
        class Endless(t7.Object):
            def write(self, file): file.writeObject(Endless())
        def again(_): t7.ones(1).apply(again)
        for action in (lambda: t7.serialize(Endless()), lambda: again(0)):
            try: action()
            except (RecursionError, ValueError): print("refused")
    """
    assert run_python(source).split() == ["refused"] * 2


def test_a_list_that_holds_itself_is_refused_on_the_smallest_stack():
    source = """
        import threading, numpy, torch7rs as t7
        endless = []
        endless.append(endless)
        def convert():
            for make in (t7.tensor, t7.Tensor):
                try: make(endless)
                except ValueError: print("refused")
        threading.stack_size(128 << 10)
        threading.Thread(target=convert).start()
    """
    assert run_python(source).split() == ["refused"] * 2


@pytest.mark.parametrize(
    ("link", "links"),
    [
        ("t7.FloatStorage(x, 0)", 500_000),
        ("t7.from_dlpack(t7.FloatTensor(x)).storage()", 100_000),
        ("t7.from_numpy(np.asarray(x)).storage()", 100_000),
    ],
)
def test_a_long_chain_of_owners_is_freed_without_recursion(link, links):
    source = f"""
        import numpy as np, torch7rs as t7
        x = t7.FloatStorage(4)
        for _ in range({links}): x = {link}
        del x
        print("freed")
    """
    assert run_python(source) == "freed\n"
