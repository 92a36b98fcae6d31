"""A save writes no element that the saved tensors do not show."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torch7rs as t7
from torch7rs.lua import Runtime

MODES = ["binary", "ascii"]


def counting(*sizes):
    """Every element differs, and none is zero."""
    return t7.tensor(np.arange(1.0, np.prod(sizes) + 1).reshape(sizes))


def reloaded(value, mode="binary", **options):
    return t7.deserialize(t7.serialize(value, mode, **options))


@st.composite
def views_of_one_storage(draw):
    storage, views = counting(draw(st.integers(1, 200))).storage(), []
    for _ in range(draw(st.integers(1, 4))):
        offset = draw(st.integers(0, len(storage) - 1))
        room, sizes, strides = len(storage) - 1 - offset, [], []
        for _ in range(draw(st.integers(1, 4))):
            sizes.append(draw(st.integers(1, 5)))
            strides.append(draw(st.integers(0, room // max(sizes[-1] - 1, 1))))
            room -= (sizes[-1] - 1) * strides[-1]
        views.append(t7.DoubleTensor(storage, offset, sizes, strides))
    return views


@t7.register_class("trimming.Box")
class Box(t7.Object):
    writes = 0

    def write(self, file):
        self.writes += 1
        file.writeObject(self.inside)

    def read(self, file, version):
        self.inside = file.readObject()


@given(views_of_one_storage(), st.sampled_from(MODES), st.booleans())
def test_any_views_keep_their_values_and_sharing_and_nothing_else(views, mode, boxed):
    saved = [Box(fields={"inside": view}) for view in views] if boxed else views
    data = t7.serialize(saved, mode)
    assert not boxed or all(box.writes == 1 for box in saved)
    assert len(data) <= len(t7.serialize(saved, mode, whole_storages=True))
    twins = [twin.inside if boxed else twin for twin in t7.deserialize(data)]
    assert [twin.tolist() for twin in twins] == [view.tolist() for view in views]
    assert all(twin.storage() is twins[0].storage() for twin in twins)
    stored = twins[0].storage().totable()
    # Each value is there once, so elements that were one are still one.
    assert sorted(filter(None, stored)) == sorted({x for view in views for x in np.asarray(view).flat})
    assert stored[0] and stored[-1]


@pytest.mark.parametrize(
    ("view", "stored"),
    [
        (lambda x: x[:2], 12),
        (lambda x: x[:, 1], 4),
        (lambda x: x[1:, ::2].t(), 9),
        (lambda x: x[:, :1].expand(4, 1000), 4),
        (lambda x: x[:, :4].unfold(1, 3, 1), 16),
        (lambda x: x.resize(3), 3),
    ],
)
def test_a_lone_view_has_no_gaps(view, stored):
    saved = view(counting(4, 6))
    twin = reloaded(saved)
    assert (twin.tolist(), len(twin.storage())) == (saved.tolist(), stored)


@pytest.mark.parametrize("mode", MODES)
def test_a_view_of_many_pieces(mode):
    saved = t7.tensor((np.arange(2 * 1100 * 1000) % 251).astype("u1").reshape(1100, 1000, 2))[:, :, 1]
    assert np.array_equal(reloaded(saved, mode), saved)


def test_an_empty_tensor_drops_the_storage_that_it_held():
    assert t7.serialize(counting(100).resize(0)) == t7.serialize(t7.DoubleTensor())


@pytest.mark.parametrize("step", [1, -1])
def test_a_storage_that_is_saved_itself_is_whole(step):
    x = counting(10)
    view, storage = reloaded([x[2:4], x.storage()][::step])[::step]
    assert (view.storage() is storage, view.storageOffset(), storage.totable()) == (True, 2, x.tolist())


def test_whole_storages_and_writeObject_write_what_torch7_does():
    view, file = counting(10)[2:4], t7.MemoryFile().binary()
    file.writeObject(view)
    assert bytes(file.storage())[:-1] == t7.serialize(view, whole_storages=True)
    assert len(reloaded(view, whole_storages=True).storage()) == 10


def test_without_references_every_view_is_alone():
    x, stream = counting(10), io.BytesIO()
    t7.save(stream, [x[:2], counting(100), x[7:]], referenced=False)
    twins = t7.load(io.BytesIO(stream.getvalue()), referenced=False)
    assert [twin.storage().totable() for twin in twins] == [[1, 2], counting(100).tolist(), [8, 9, 10]]


@pytest.mark.parametrize("shown", [2, 90, 100])
def test_a_write_method_may_change_what_it_has_written(shown):
    @t7.register_class("trimming.Wiping")
    class Wiping(Box):
        def write(self, file):
            super().write(file)
            self.inside.zero()

    first, box = reloaded([counting(9)[:1], Wiping(fields={"inside": counting(100)[:shown]})])
    assert (first.tolist(), box.inside.tolist()) == ([1], counting(shown).tolist())


def test_a_write_method_may_patch_what_it_has_written(tmp_path):
    @t7.register_class("trimming.Measured")
    class Measured(t7.Object):
        def write(self, file):
            start = file.position()
            file.writeLong(0)
            file.writeObject(self.inside)
            end = file.position()
            file.seek(start).writeLong(end)
            file.seekEnd()

        def read(self, file, version):
            end, self.inside = file.readLong(), file.readObject()
            assert file.position() == end

    x, path = counting(10), tmp_path / "measured.t7"
    t7.save(path, Measured(fields={"inside": x[:2]}))
    assert t7.load(path).inside.storage().totable() == [1, 2]
    with pytest.raises(ValueError, match="position between two views"):
        t7.save(path, [Measured(fields={"inside": x[:2]}), x[5:]])


def test_lua_trims_in_save_but_not_in_serialize(tmp_path):
    script = """
    local Box, writes = torch.class('Box'), 0
    function Box:write(file) writes = writes + 1; file:writeObject(self.inside) end
    function Box:read(file) self.inside = file:readObject() end
    return function(path)
       local x, box = torch.range(1, 10), _G.Box()
       box.inside = x:narrow(1, 5, 1)
       torch.save(path, {x:narrow(1, 2, 2), box})
       local stored = torch.load(path)[2].inside:storage():totable()
       return table.concat(stored, ' '), writes, torch.deserialize(torch.serialize(box.inside)):storage():size()
    end
    """
    with Runtime() as lua:
        assert lua.execute(script)(str(tmp_path / "views.t7")) == ("2 3 0 5", 1, 10)
