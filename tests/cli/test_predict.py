import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import torch7rs as t7
from torch7rs import nn
from torch7rs._cli import main

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
GREY = PIXELS[..., 0]


@pytest.fixture
def predict(cli):
    """With the picture in.png, and by default a model that shows what it was given."""
    Image.fromarray(PIXELS).save("in.png")

    def run(arguments, model=None, code=0):
        t7.save("model.t7", {"model": model or nn.Identity()})
        return cli("predict", "model.t7", *arguments.split(), code=code)

    return run


def planes(pixels):
    return pixels.transpose(2, 0, 1)[None]


def constant_scores(*scores):
    last = nn.Linear(3, len(scores))
    last.weight.zero()
    last.bias.copy(t7.DoubleTensor(list(scores)))
    return nn.Sequential().add(nn.SpatialAdaptiveAveragePooling(1, 1)).add(nn.View(3)).add(nn.Dropout()).add(last)


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("unit", PIXELS / 255),
        ("signed", PIXELS / 127.5 - 1),
        ("imagenet", (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
        ("caffe", PIXELS[..., ::-1] - np.array([103.939, 116.779, 123.68])),
        ("caffe --mean 1,2,3 --std 2", (PIXELS[..., ::-1] - np.array([1, 2, 3])) / 2),
        ("unit --mean 1 2 3", PIXELS / 255 - [1, 2, 3]),
    ],
)
def test_a_preset_prepares_pixels_and_is_undone(predict, preset, expected):
    predict(f"in.png --preset {preset} --output out.npy")
    np.testing.assert_allclose(np.load("out.npy"), planes(expected), atol=1e-4)
    predict(f"in.png --preset {preset} --output out.png")
    assert np.array_equal(Image.open("out.png"), PIXELS)


def rotated():
    exif = Image.Exif()
    exif[0x0112] = 6
    return Image.fromarray(np.rot90(PIXELS)), {"exif": exif}, PIXELS / 255


def palette():
    image = Image.fromarray(GREY).convert("P")
    image.putpalette([part for level in range(256) for part in (level, 0, 255 - level)])
    expected = np.stack([GREY, 0 * GREY, 255 - GREY], -1) / 255
    expected[GREY[0, 0] == GREY] = 1
    return image, {"transparency": int(GREY[0, 0])}, expected


def with_alpha():
    alpha = GREY[..., None] / 255
    return Image.fromarray(np.dstack([PIXELS, GREY])), {}, PIXELS / 255 * alpha + 1 - alpha


KINDS = {
    "grey.png": lambda: (Image.fromarray(GREY), {}, np.dstack([GREY] * 3) / 255),
    "deep.png": lambda: (Image.fromarray(GREY.astype(np.uint16) * 201), {}, np.dstack([GREY] * 3) / 65535 * 201),
    "cmyk.tif": lambda: (Image.fromarray(PIXELS).convert("CMYK"), {}, PIXELS / 255),
    "palette.png": palette,
    "alpha.png": with_alpha,
    "rotated.png": rotated,
}


@pytest.mark.parametrize("name", KINDS)
def test_pictures_are_read_as_a_viewer_shows_them(predict, name):
    image, options, expected = KINDS[name]()
    image.save(name, **options)
    predict(f"{name} --preset unit --output out.npy")
    np.testing.assert_allclose(np.load("out.npy"), planes(expected), atol=1e-6)


def test_a_model_of_one_plane_gets_the_luma(predict):
    model = nn.SpatialConvolution(1, 1, 1, 1)
    model.weight.fill(1), model.bias.zero()
    predict("in.png --preset signed --output out.png", model)
    np.testing.assert_allclose(Image.open("out.png"), PIXELS @ [0.299, 0.587, 0.114], atol=0.51)


@pytest.mark.parametrize("last", [nn.Identity, nn.SoftMax, nn.LogSoftMax])
def test_the_best_five_classes(predict, last):
    model = constant_scores(*np.log([1, 40, 4, 30, 20, 5])).add(last())
    lines = predict("in.png --preset unit", model).out.splitlines()
    expected = ["in.png", "40.00% class 2", "30.00% class 4", "20.00% class 5", "5.00% class 6", "4.00% class 3"]
    assert [" ".join(line.split()) for line in lines] == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "[red]\x1b[2J\ncaf\xe9, au lait"),
        ("a.txt", "\ufeff[red]\x1b[2J \r\n\r\ncaf\xe9, au lait\r\n\r\n"),
        ("a.txt", "[red]\x1b[2J\ncaf\xe9,\xa0au\tlait"),
        ("a.json", '{"2": "caf\xe9, au lait", "1": "[red]\\u001b[2J"}'),
        ("a.json", '["[red]\\u001b[2J", "caf\xe9, au lait"]'),
        ("a.json", '{"1": ["caf\xe9,", "au lait"], "0": "[red]\\u001b[2J"}'),
    ],
)
def test_labels_are_read_as_people_have_them_and_stay_text(predict, name, text):
    Path(name).write_bytes(text.encode())
    out = predict(f"in.png --preset unit --labels {name}", constant_scores(0, np.log(3))).out
    assert out.splitlines()[1:] == ["   75.00%  caf\xe9, au lait", r"   25.00%  [red]\x1b[2J"]


@pytest.mark.parametrize(("data", "cause"), [(b"a\nb\nc", "3 names"), ("a\nb".encode("utf-16"), "UTF-8")])
def test_labels_that_do_not_fit(predict, data, cause):
    Path("a.txt").write_bytes(data)
    assert cause in predict("in.png --preset unit --labels a.txt", constant_scores(0, 1), code=1).err


def test_a_model_of_one_size_gets_the_middle_of_the_picture_and_not_a_batch_of_its_parts(predict):
    picture = np.zeros((16, 64, 3), np.uint8)
    picture[:, 16:48] = 255
    Image.fromarray(picture).save("wide.png")
    last = nn.Linear(48, 48)
    last.weight.copy(t7.eye(48)), last.bias.zero()
    model = nn.Sequential().add(nn.SpatialConvolution(3, 3, 1, 1).noBias()).add(nn.View(48)).add(last)
    model[0].weight.copy(t7.eye(3))
    predict("wide.png --preset unit --output out.npy", model)
    np.testing.assert_allclose(np.load("out.npy").ravel(), np.ones(48), atol=1e-6)
    assert "takes pictures of 4x4" in predict("wide.png --preset unit --size 8", model, code=1).err


def test_a_model_of_many_sizes_is_resized_for_only_on_request(predict):
    model = nn.SpatialConvolution(3, 3, 7, 7)
    assert "--size" in predict("in.png --preset unit --output out.png", model, code=1).err
    predict("in.png --preset unit --size 10x20 --output out.png", model)
    assert Image.open("out.png").size == (14, 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"0": "a", "2": "b"}', "class 1 has no name"), ('["a", null]', "not null"), ("[" * 100_000, "a.json: ")],
    ids=["gap", "null", "deep"],
)
def test_json_labels_that_name_no_class(predict, text, cause):
    Path("a.json").write_text(text)
    assert cause in predict("in.png --preset unit --labels a.json", constant_scores(0, 1), code=1).err


def test_only_the_best_score_must_be_finite(predict):
    np.save("low.npy", [0, -np.inf])
    np.save("high.npy", [0, np.inf])
    assert "100.00%  class 1" in predict("low.npy").out
    assert "NaN or infinity" in predict("high.npy", code=1).err


def test_an_input_given_twice_has_two_rows(predict):
    np.save("a.npy", [1.0])
    np.save("b.npy", [2.0])
    predict("a.npy b.npy a.npy --output out.npy")
    assert np.load("out.npy").tolist() == [[1], [2], [1]]


def test_postscript_is_never_run(predict):
    Path("in.png").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 2 2\n%%EndComments\n")
    assert "not a picture" in predict("in.png --preset unit", code=1).err


def test_arrays_go_in_as_they_are(predict):
    model, x = nn.Linear(3, 2), np.random.default_rng(0).random((4, 3))
    np.save("x.npy", np.asfortranarray(x.astype(">f8")))
    predict("x.npy --output y.npy", model)
    np.testing.assert_allclose(np.load("y.npy"), model.forward(x), rtol=1e-12)
    assert "x.npy[3]" in predict("x.npy", model).out


def test_a_folder_gives_a_folder_or_one_array(predict):
    Path("in").mkdir()
    Image.fromarray(PIXELS).save("in/a.BMP")
    Image.fromarray(255 - PIXELS).save("in/b.c.png")
    for name in ("notes.txt", "paper.pdf", "._a.png"):
        Path("in", name).write_text("no picture")
    predict("in --preset unit --output out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.png", "b.c.png"]
    assert np.array_equal(Image.open("out/b.c.png"), 255 - PIXELS)
    predict("in --preset unit --output all.npy")
    np.testing.assert_allclose(np.load("all.npy") * 255, np.vstack([planes(PIXELS), planes(255 - PIXELS)]), atol=1e-4)


def test_a_bad_file_fails_the_command_but_not_the_others(predict, capsys):
    Path("cut.png").write_bytes(Path("in.png").read_bytes()[:80])
    t7.save("model.t7", nn.Identity())
    assert main(["predict", "model.t7", "cut.png", "in.png", "--preset", "unit", "--output", "out"]) == 1
    assert "cut.png: the picture cannot be read" in (err := capsys.readouterr().err) and "1 of 2 inputs" in err
    assert [path.name for path in Path("out").iterdir()] == ["in.png"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in.png", "unit (RGB, 0 to 1); signed"),
        ("in.png --preset unit", "--output writes it"),
        ("in.png --preset unit --std 0", "cannot be 0"),
        ("in.png --preset unit --output in.png --force", "is an input"),
        ("in.png --preset unit --output . --force", "is an input"),
        ("in.png --preset unit --output IN.bmp", "--force"),
        ("in.png IN.bmp --preset unit --output out --force", "would both be written"),
        ("in.png IN.bmp --preset unit --output out.png", "need a folder"),
        ("in.png --preset unit --output out.xyz", "cannot tell the format"),
        ("model.t7 --preset unit", "not a picture"),
    ],
)
def test_refusals_name_the_cause_and_change_nothing(predict, arguments, cause):
    Image.fromarray(GREY).save("IN.bmp")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in predict(arguments, code=1).err
    assert {path: path.read_bytes() for path in Path().iterdir() if path.suffix != ".t7"} == before


def test_a_missing_extra_is_named(predict, monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    monkeypatch.delitem(sys.modules, "torch7rs._cli.predict.pictures", raising=False)
    monkeypatch.delattr("torch7rs._cli.predict.pictures", raising=False)
    assert 'pip install ".[pictures]"' in predict("in.png --preset unit", code=1).err


def test_a_terminal_gets_a_bar_and_a_pipe_still_gets_the_results(predict, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    result = predict("in.png --preset unit", constant_scores(0, 1))
    assert "predicting" in result.err and "class 2" in result.out and "class 2" not in result.err
