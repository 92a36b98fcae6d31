"""gModule: building graphs, and running them in both directions."""

import pytest

import torch7rs as t7
from torch7rs import nn
from torch7rs.testing import assert_close


def source():
    return nn.Identity()()


def cell():
    """[x, h] -> [tanh(a) * h, x - h], where [a, unused] is a split Linear of x."""
    x, h = source(), source()
    a, _ = nn.SplitTable(1)(nn.View(2, 3)(nn.Linear(3, 6)(x))).split(2)
    return nn.gModule([x, h], [nn.CMulTable()([nn.Tanh()(a), h]), nn.CSubTable()([x, h])])


def without_newer_fields(graph):
    del graph.modules, graph.nInputs
    return graph


@pytest.mark.parametrize(
    "form", [lambda graph: graph, nn.gModule.clone, without_newer_fields], ids=["new", "clone", "old"]
)
def test_values_and_gradients_follow_the_wiring(form):
    graph = t7.deserialize(t7.serialize(form(cell())))
    weight, bias = graph.parameters()
    x, h, first, second = t7.randn(4, 3)
    gate = t7.tanh(weight[:3] @ x + bias[:3])
    assert_close(graph.forward([x, h]), [gate * h, x - h])
    of_a = first * h * (1 - gate**2)
    assert_close(graph.backward([x, h], [first, second]), [weight[:3].t() @ of_a + second, first * gate - second])
    assert_close(graph.gradParameters()[1], t7.cat(of_a, t7.zeros(3)))


def test_the_saved_graphs_are_mirror_images_over_the_same_data():
    graph = cell()
    forward, backward = ([id(node.data) for node in nodes] for nodes in (graph.forwardnodes, graph.backwardnodes))
    assert sorted(forward) == sorted(backward)
    assert forward[0] == backward[-1] == id(graph.innode.data)
    for nodes, order in ((graph.forwardnodes, forward), (graph.backwardnodes, backward)):
        for position, node in enumerate(nodes):
            assert all(order.index(id(child.data)) > position for child in node.children if isinstance(child, nn.Node))


def test_a_long_graph_needs_no_recursion():
    node = start = source()
    for _ in range(1500):
        node = nn.AddConstant(1)(node)
    graph = nn.gModule([start], [node]).float().clone()
    assert graph.forward(t7.FloatTensor([0])).tolist() == [1500]


def test_a_module_can_be_replaced_but_not_added():
    x = source()
    graph = nn.gModule([x], [nn.Tanh()(x)])
    graph.replace(lambda module: nn.Square() if isinstance(module, nn.Tanh) else module)
    assert graph.forward(t7.Tensor([3])).tolist() == [9]
    with pytest.raises(TypeError, match="finished graph"):
        graph.add(nn.Tanh())


def test_errors_name_the_node():
    with pytest.raises(ValueError, match="expected a list of 2"):
        cell().forward([t7.ones(3)])
    with pytest.raises(ValueError, match=r"nn.Linear at modules\[1\]"):
        cell().forward([t7.ones(4), t7.ones(3)])
    with pytest.raises(ValueError, match=r"nn.Linear at forwardnodes\[4\].data.module"):
        without_newer_fields(cell()).forward([t7.ones(4), t7.ones(3)])
    shuffled = cell()
    shuffled.forwardnodes.reverse()
    with pytest.raises(ValueError, match="before one of its sources"):
        shuffled.forward([t7.ones(3)] * 2)


def test_bad_wiring_is_refused_and_changes_nothing():
    x, y = source(), source()
    total = nn.CAddTable()([x, y])
    with pytest.raises(ValueError, match="not among the inputs"):
        nn.gModule([x], [total])
    with pytest.raises(ValueError, match=r"inputs\[2\] leads to no output"):
        nn.gModule([x, y, source()], [total])
    with pytest.raises(ValueError, match="same source twice"):
        nn.CAddTable()([x, x])
    with pytest.raises(TypeError, match="list of nodes"):
        nn.gModule([nn.Identity()], [total])
    assert nn.gModule([x, y], [total]).forward([t7.ones(1)] * 2).tolist() == [2]
