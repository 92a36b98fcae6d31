"""What IPython and Jupyter show, and what a PyTorch user's habits lead to."""

from xml.etree import ElementTree

import dask.array
import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter
from matplotlib.figure import Figure

import torch7rs as t7
from torch7rs import image, nn, optim


def shown(value):
    return DisplayFormatter().format(value)[0]


def rows(model):
    return [[cell.text or "" for cell in row] for row in ElementTree.fromstring(shown(model)["text/html"]).iter("tr")]


def test_a_large_tensor_shows_its_corners_and_a_data_set_its_sizes():
    data = t7.Table(pictures=t7.zeros(1000, 3, 32, 32))
    lines = shown(data.pictures)["text/plain"].splitlines()
    assert len(lines) < 50 and lines[-1] == "[torch.DoubleTensor of size 1000x3x32x32]"
    assert shown(data) == {"text/plain": "{'pictures': <torch.DoubleTensor 1000x3x32x32>}"}


def test_a_checkpoint_names_its_model():
    checkpoint = t7.Table(model=nn.Sequential(nn.Linear(3, 2)), epoch=1)
    assert shown(checkpoint) == {"text/plain": "{'model': <nn.Sequential>, 'epoch': 1}"}


def test_a_displayed_picture_shows(tmp_path):
    window = image.display(t7.eye(3), win=str(tmp_path / "window.png"))
    assert window == str(tmp_path / "window.png")
    assert shown(window)["image/png"] == (tmp_path / "window.png").read_bytes()


def test_matplotlib_takes_the_columns_of_a_matrix():
    x, axes = t7.rand(5, 2), Figure().subplots()
    np.testing.assert_array_equal(axes.hist(x)[0], axes.hist(x.numpy())[0])
    assert len(axes.boxplot(x)["boxes"]) == 2


def test_a_model_shows_as_a_table_where_shared_weights_count_once():
    first = nn.Linear(40, 40)
    model = nn.Sequential(first, nn.Sequential(nn.ReLU(), first.clone("weight")))
    assert shown(model)["text/plain"] == str(model)
    assert rows(model)[1:] == [
        ["", "nn.Sequential", "", ""],
        ["modules[0]", "nn.Linear(40 -> 40)", "weight 40x40, bias 40", "1,640"],
        ["modules[1]", "nn.Sequential", "", ""],
        ["modules[0]", "nn.ReLU", "", ""],
        ["modules[1]", "nn.Linear(40 -> 40)", "weight 40x40, bias 40", "1,640"],
        ["Total", "", "", "1,680"],
    ]


def test_text_from_a_file_stays_text():
    name = "<script>alert(1)</script>\x1b"
    model = t7.deserialize(t7.serialize(nn.Sequential(t7.Object(name, {"weight": t7.ones(3)}))))
    assert rows(model)[2] == ["modules[0]", "<script>alert(1)</script>\\x1b (cannot run)", "weight 3", "3"]


def test_a_huge_or_cyclic_model_gives_a_short_table():
    model = nn.Sequential(*(nn.Linear(1, 1) for _ in range(600)))
    table = rows(model.add(model))
    assert len(table) == 503 and table[-2:] == [["...", "102 more", "", ""], ["Total", "", "", "1,200"]]


def test_sequential_takes_only_modules():
    with pytest.raises(TypeError, match="a container holds modules"):
        nn.Sequential([nn.ReLU()])


def test_a_method_of_pytorchs_names_ours():
    with pytest.raises(AttributeError, match=r"call zeroGradParameters\(\)"):
        nn.Linear(1, 1).zero_grad()


@pytest.mark.parametrize(
    ("name", "advice"), [("requires_grad", "getParameters"), ("trainable", "getParameters"), ("training", "evaluate")]
)
def test_a_switch_that_would_do_nothing_is_refused(name, advice):
    layer = nn.Linear(1, 1)
    with pytest.raises(AttributeError, match=advice):
        setattr(layer, name, False)
    assert name not in layer


def test_a_model_and_a_criterion_take_another_librarys_arrays():
    rows, labels = dask.array.eye(2), dask.array.arange(1, 3)
    layer, criterion = nn.Linear(2, 2).float(), nn.CrossEntropyCriterion()
    assert criterion(layer(rows), labels) == criterion(layer(t7.eye(2).float()), t7.LongTensor([1, 2]))


def test_an_array_assigned_to_a_parameter_becomes_one():
    layer = nn.Linear(2, 1, bias=False).float()
    layer.weight = np.array([[1.0, 2.0]])
    assert layer.forward(t7.FloatTensor([3, 4])).tolist() == [11] and layer.parameters() == [layer.weight]


@pytest.mark.parametrize(
    ("kind", "advice"),
    [(t7.ByteTensor, r"input with \.float\(\)$"), (t7.DoubleTensor, r"\.float\(\), or the layer with \.double\(\)$")],
)
def test_an_input_of_another_type_is_told_what_to_convert(kind, advice):
    with pytest.raises(TypeError, match=rf"nn.Linear at modules\[0\]: it computes in Float.*{advice}"):
        nn.Sequential(nn.Linear(2, 1)).float().forward(kind(2))


def test_a_class_in_pytorchs_style_holds_its_layers_but_cannot_train():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.dropout, self.head = nn.Dropout(), nn.Linear(50, 2)

        def forward(self, x):
            return self.head(self.dropout(x))

    net, x = Net(), t7.ones(50)
    assert net.eval()(x).equal(net.head(x))
    assert list(net.state_dict()) == ["head.weight", "head.bias"] and len(net.getParameters()[0]) == 102
    with pytest.raises(NotImplementedError, match="no autograd"):
        net.backward(x, t7.ones(2))


def test_an_optimiser_called_as_in_pytorch_shows_its_arguments():
    parameters = nn.Linear(1, 1).parameters()
    for arguments in [(parameters, {"lr": 0.1}), (lambda x: (0, x), parameters)]:
        with pytest.raises(TypeError, match=r"takes \(feval, x, config\)"):
            optim.adam(*arguments)
