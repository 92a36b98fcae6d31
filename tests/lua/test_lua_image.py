"""What is Lua's own in the `image` package."""

import tempfile
from pathlib import Path

import pytest

import torch7rs as t7


@pytest.fixture
def lua(lua):
    lua.require("image")
    return lua


def test_named_arguments_and_results(lua):
    assert t7.equal(lua.eval("image.gaussian{height = 2, normalize = 1}"), t7.image.gaussian(height=2, normalize=True))
    assert lua.eval("image.gaussian1D{tensor = torch.FloatTensor(5)}").shape == (5,)
    assert lua.eval("image.minmax{tensor = torch.Tensor{1, 2}, max = 5}").tolist() == [0, 0.25]
    assert lua.eval("image.toDisplayTensor{torch.ones(1, 2), torch.ByteTensor{{0, 2}}}").tolist() == [
        [[0.5, 0.5, 0, 1]]
    ]


def test_positions_count_from_1(lua):
    assert lua.eval("image.flip(torch.Tensor{{1, 2}}, 2)").tolist() == [[2, 1]]
    assert lua.eval("image.drawRect(torch.zeros(3, 1, 2), 1, 1, 1, 1)[1]").tolist() == [[1, 0]]


def test_workers_save_and_load(lua):
    total = lua.execute("""
        local pool, total = require('threads').Threads(2, function() require 'image' end), 0
        for n = 1, 4 do
           pool:addjob(function()
              image.save(n .. '.png', torch.ByteTensor(2, 2):fill(n))
              return image.load(n .. '.png', 3, 'byte'):sum()
           end, function(sum) total = total + sum end)
        end
        pool:synchronize()
        return total
    """)
    assert total == 12 * (1 + 2 + 3 + 4)


def test_a_window_is_a_file(lua, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path = lua.execute("""
        local window = image.display(torch.eye(2))
        return image.display{image = torch.Tensor{{5, 7}}, zoom = 2, win = window}.path
    """)
    assert list(tmp_path.iterdir()) == [Path(path)]
    assert path in capfd.readouterr().err
    assert t7.image.load(path).tolist() == [[[0, 0, 1, 1]] * 2]


def test_an_installed_package_takes_the_place_of_ours(run, tmp_path, monkeypatch):
    (tmp_path / "rocks").mkdir()
    (tmp_path / "rocks" / "image.lua").write_text("return 'theirs'")
    monkeypatch.setenv("LUA_PATH", f"{tmp_path}/rocks/?.lua;;")
    assert run(script="print((require 'image'))").stdout == "theirs\n"
