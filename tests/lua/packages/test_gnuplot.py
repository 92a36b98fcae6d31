import sys
from xml.etree import ElementTree

import matplotlib
import pytest

import torch7rs as t7

X = "require 'gnuplot'; local x = torch.Tensor{1, 2, 4}; local m = torch.ger(x, x);"


def texts(path):
    return {node.text for node in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


@pytest.fixture(autouse=True)
def readable_svg(monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")


def test_a_figure_has_its_curves_and_settings(lua, tmp_path):
    lua.execute(f"""{X} gnuplot.svgfigure('a.svg'); gnuplot.plot({{'$one$', x, '-'}}, {{'two', x, x * 2, '+'}})
        gnuplot.title('Loss'); gnuplot.xlabel('epoch'); gnuplot.grid(true); gnuplot.movelegend('left', 'middle')
        gnuplot.axis{{0, 600, '', ''}}; gnuplot.plotflush()""")
    assert {"$one$", "two", "Loss", "epoch", "600"} <= texts(tmp_path / "a.svg")


@pytest.mark.parametrize(
    "call",
    [
        *("plot(x)", "plot(m, '|')", "plot{{'a', x}, {'b', m}}", "bar(x)", "hist(x, 1)"),
        *("imagesc(m, 'color')", "splot(m)", "scatter3('a', x, x, x)"),
    ],
)
def test_each_kind_of_plot_leaves_marks(lua, tmp_path, call):
    lua.execute(f"{X} gnuplot.pngfigure('a.png'); gnuplot.{call}; gnuplot.close()")
    picture = t7.image.load(tmp_path / "a.png", 3).numpy()
    assert (picture[0] != picture[2]).any()


def test_a_window_is_not_shown_but_can_be_printed(lua, tmp_path, capfd):
    lua.execute(f"{X} gnuplot.plot(x); gnuplot.plot('kept', x); gnuplot.figprint('a.svg')")
    assert capfd.readouterr().err.count("opens no windows") == 1
    assert "kept" in texts(tmp_path / "a.svg")


@pytest.mark.parametrize(("ending", "status"), [("", 0), ("os.exit(3)", 3), ("error('x')", 1)])
def test_a_figure_is_written_however_the_script_ends(run, tmp_path, ending, status):
    assert run(script=f"{X} gnuplot.pdffigure('a.pdf'); gnuplot.plot(x); {ending}").returncode == status
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_without_matplotlib_a_script_goes_on(lua, monkeypatch, capfd):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    lua.execute(f"{X} gnuplot.pngfigure('a.png'); gnuplot.plot(x); gnuplot.plotflush()")
    assert 'pip install ".[plot]"' in capfd.readouterr().err


def test_a_histogram_describes_its_bins(lua):
    bins = lua.eval("require('gnuplot').histc(torch.Tensor{0, 3, 4}, 2)")
    assert (dict(bins[1]), dict(bins[2]), bins.max) == ({"val": 1, "nb": 1}, {"val": 3, "nb": 2}, 2)


def test_a_plot_of_something_else_is_refused(lua):
    with pytest.raises(t7.LuaError, match="not a number"):
        lua.execute("require('gnuplot').plot{1, 2}")
