"""Lua's `optim`: its agreement with Python's, the confusion matrix and the logger."""

import sys

import numpy as np
import pytest

import torch7rs as t7
from torch7rs.lua._host.formats import plot

BOWL = "function(x) return x:dot(x), x * 2 + torch.sin(x) end"
SOLVERS = [
    ("sgd", {"momentum": 0.9, "weightDecay": 0.1}),
    ("sgd", {"momentum": 0.5, "dampening": 0, "nesterov": True, "learningRates": t7.Tensor([1, 0, 2])}),
    ("sgd", {"momentum": 0.5, "learningRates": t7.Tensor([1, 0, 2]), "weightDecays": t7.FloatTensor([3, 1, 0])}),
    ("nag", {"learningRateDecay": 0.1, "weightDecay": 0.1, "learningRates": t7.Tensor([1, 0, 2])}),
    ("asgd", {"eta0": 0.1, "t0": 2}),
    ("lbfgs", {"maxIter": 1, "learningRate": 0.3, "nCorrection": 2}),
    *[(name, {}) for name in ("adagrad", "adadelta", "rmsprop", "adam", "adamax", "rprop")],
]


@pytest.fixture
def lua(lua):
    lua.require("optim")
    return lua


@pytest.mark.parametrize(("name", "settings"), SOLVERS)
def test_a_state_saved_by_lua_resumes_in_python(lua, name, settings):
    train = f"local x, config, steps = ...; for _ = 1, steps do optim.{name}({BOWL}, x, config) end "
    whole = t7.Tensor([1, -2, 0.5])
    lua.execute(train + "torch.save('half.t7', {x = x, config = config})", whole.clone(), settings, 3)
    lua.execute(train, whole, settings, 6)
    saved = t7.load("half.t7")
    for _ in range(3):
        getattr(t7.optim, name)(lambda x: (x.dot(x), x * 2 + t7.sin(x)), saved.x, saved.config)
    np.testing.assert_allclose(saved.x.numpy(), whole.numpy(), rtol=1e-12)


def test_the_confusion_matrix_counts_and_scores(lua):
    matrix = lua.execute("""
        local matrix = optim.ConfusionMatrix{'a', 'b', 'c'}
        matrix:batchAdd(torch.Tensor{{9, 0, 0}, {0, 9, 0}, {0, 9, 0}, {0, 0, 9}}, torch.Tensor{1, 1, 2, 0})
        matrix:add(torch.Tensor{0, 1, 0}, 2)
        matrix:updateValids()
        return matrix""")
    assert matrix.mat.tolist() == [[1, 1, 0], [0, 2, 0], [0, 0, 0]]
    assert (matrix.totalValid, matrix.averageValid) == (0.75, 0.75)
    assert "[       0       2       0]   100.000% \t[class: b]" in str(matrix)


def test_a_prediction_past_the_last_class_is_not_counted_in_the_next_row(lua):
    with pytest.raises(t7.lua.LuaError, match="classes must be from 1 to 2"):
        lua.execute("optim.ConfusionMatrix(2):batchAdd(torch.Tensor{3}, torch.Tensor{1})")


def test_the_confusion_matrix_is_drawn_with_its_best_class_first(lua):
    picture = lua.execute("""
        local matrix = optim.ConfusionMatrix{'a', 'b'}
        matrix:batchAdd(torch.Tensor{1, 2, 2}, torch.Tensor{1, 1, 2})
        return matrix:render()""").numpy()
    assert picture.shape == (3, 50, 250)
    assert picture[0, 1::25, 1:50:25].tolist() == [[1, 0], [0.5, 0.5]]
    assert picture[:, :, 50:].any()


LOG = "local log = optim.Logger('a/$x.log'):setNames{'$loss$', 'n'}; log:add{1, 'one'}; log:add{0.5}; log:plot();"


def test_the_logger_writes_and_plots(lua, tmp_path):
    lua.execute(LOG)
    assert (tmp_path / "a/$x.log").read_text() == "$loss$\tn\t\n 1.0000e+00\tone\t\n 5.0000e-01\t\t\n"
    assert (tmp_path / "a/$x.log.eps").read_bytes().startswith(b"%!PS")


def test_a_logger_that_plots_in_a_loop_draws_first_and_last(lua, monkeypatch):
    drawn = []
    monkeypatch.setattr(plot, "draw", lambda _, form, figure: drawn.append((form, len(figure.curves[1][1]))))
    lua.execute("""
        local now = 0
        function sys.clock() now = now + 1; return now end
        local log = optim.Logger('a.log')
        log.epsfile = 'a.png'
        for step = 1, 9 do log:add{loss = step}; log:plot() end
    """)
    assert drawn == [("png", 2)]
    lua.close()
    assert drawn == [("png", 2), ("png", 9)]


def test_without_matplotlib_the_logger_warns_once_and_goes_on(lua, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    lines = []
    lua.globals["print"] = lines.append
    lua.execute(LOG + "log:plot()")
    assert len(lines) == 1
    assert 'pip install ".[plot]"' in lines[0]
