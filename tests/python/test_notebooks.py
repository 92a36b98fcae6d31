"""What IPython and Jupyter show, and what a PyTorch user's habits lead to."""

from xml.etree import ElementTree

import pytest
from IPython.core.formatters import DisplayFormatter

import torch7rs as t7
from torch7rs import nn


def shown(value):
    return DisplayFormatter().format(value)[0]


def rows(model):
    return [[cell.text or "" for cell in row] for row in ElementTree.fromstring(shown(model)["text/html"]).iter("tr")]


def test_a_large_tensor_shows_its_corners_and_a_data_set_its_sizes():
    data = t7.Table(pictures=t7.zeros(1000, 3, 32, 32))
    lines = shown(data.pictures)["text/plain"].splitlines()
    assert len(lines) < 50 and lines[-1] == "[torch.DoubleTensor of size 1000x3x32x32]"
    assert shown(data) == {"text/plain": "{'pictures': <torch.DoubleTensor 1000x3x32x32>}"}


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
