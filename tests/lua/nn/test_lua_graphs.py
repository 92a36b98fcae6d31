"""The packages nngraph and graph."""

from pathlib import Path

import pytest


@pytest.fixture
def lua(lua):
    lua.require("nngraph")
    return lua


def test_a_graph_may_be_thousands_of_nodes_deep(lua):
    lua.execute("""
        local x = nn.Identity()()
        local y = x
        for _ = 1, 3000 do y = nn.AddConstant(1)(y) end
        g = nn.gModule({x}, {y})
    """)
    assert lua.eval("g:forward(torch.zeros(1))[1], g:backward(torch.zeros(1), torch.ones(1))[1]") == (3000, 1)


def test_gradients_add_up_where_a_table_is_used_twice(lua):
    lua.execute("""
        local x = nn.Identity()()
        g = nn.gModule({x}, {nn.CAddTable()(x), nn.CMulTable()(x), nn.SelectTable(1)(x)})
        input, one = {torch.Tensor{2}, torch.Tensor{3}}, torch.ones(1)
        g:forward(input)
    """)
    assert [x.tolist() for x in lua.eval("unpack(g:backward(input, {one, one, one}))")] == [[5], [3]]


def test_a_criterion_is_a_node(lua):
    lua.execute("x, t = nn.Identity()(), nn.Identity()(); g = nn.gModule({x, t}, {nn.MSECriterion(){x, t}})")
    assert lua.eval("g:forward{torch.Tensor{3}, torch.Tensor{1}}[1]") == 4


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("nn.gModule({x}, {nn.Tanh()})", "outputs[1] is an nn.Module"),
        ("nn.Tanh()(x); nn.gModule({x}, {x})", "does not connect to gmodule output"),
        ("nn.gModule({x}, {(x:split(2))})", "1 of split(2) outputs"),
        ("nn.gModule({x}, {nn.CAddTable(){x, nn.Identity()()}})", "is not among the inputs"),
        ("nn.gModule({x}, {x:split(2)}):forward{1, 2, 3}", "split(2) cannot split 3 outputs"),
    ],
)
def test_a_faulty_graph_is_refused(lua, statement, message):
    ok, error = lua.eval(f"pcall(function() local x = nn.Identity()(); {statement} end)")
    assert not ok and message in error


def test_a_cycle_is_found(lua):
    lua.execute("a, b, c = graph.Node(1), graph.Node(2), graph.Node(3); a:add(b); b:add(c); c:add(b); g = a:graph()")
    assert lua.eval("g:hasCycle(), (pcall(g.topsort, g))") == (True, False)


def test_names_stay_text_in_a_drawing(lua):
    lua.execute(r"""
        local x = nn.Identity()():annotate{name = 'a"]; b\\'}
        graph.dot(nn.gModule({x}, {x}).fg, 'title', 'my $graph')
    """)
    assert r'label="a\"]; b\\ (' in Path("my $graph.dot").read_text()
