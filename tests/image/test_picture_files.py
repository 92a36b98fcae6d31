"""Picture files, against Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import torch7rs as t7
from torch7rs import image

PIXELS = np.random.default_rng(0).integers(0, 256, (9, 13, 4), np.uint8)


@pytest.fixture(scope="module")
def photo():
    return Image.fromarray(np.asarray(image.scale(image.lena().mul(255).byte(), 48, 40)).transpose(1, 2, 0).copy())


def written(picture, format, **options):
    stream = io.BytesIO()
    picture.save(stream, format, **options)
    return stream.getvalue()


def decoded(content, *options):
    return np.asarray(image.decompress(t7.ByteTensor(list(content)), *options))


def planes(picture):
    return np.atleast_3d(picture).transpose(2, 0, 1)


@pytest.mark.parametrize("mode, shown", [("1", "L"), ("L", "L"), ("LA", "LA"), ("P", "RGB"), ("RGBA", "RGBA")])
def test_each_kind_of_png(mode, shown):
    picture = Image.fromarray(PIXELS).convert("RGB" if mode == "P" else "RGBA").convert(mode)
    content, expected = written(picture, "PNG"), planes(picture.convert(shown))
    np.testing.assert_array_equal(decoded(content, None, "byte"), expected)
    np.testing.assert_array_equal(decoded(content), expected / 255)
    np.testing.assert_array_equal(decoded(content, 3, "byte"), planes(picture.convert("RGB")))


def test_only_the_transparency_of_a_palette_is_a_plane():
    colour = Image.fromarray(PIXELS).convert("RGB")
    content = written(colour.convert("P"), "PNG", transparency=3)
    np.testing.assert_array_equal(
        decoded(content, None, "byte"), planes(Image.open(io.BytesIO(content)).convert("RGBA"))
    )
    np.testing.assert_array_equal(decoded(written(colour, "PNG", transparency=(1, 2, 3)), None, "byte"), planes(colour))


@pytest.mark.parametrize("format", ["PNG", "PPM"])
def test_sixteen_bits(format):
    levels = PIXELS.view(np.uint16)[..., 0].copy()
    content = written(Image.fromarray(levels), format)
    np.testing.assert_array_equal(decoded(content), planes(levels) / 65535)
    np.testing.assert_array_equal(decoded(content, 1, "byte"), planes(levels) >> 8)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0}, {"subsampling": 1}])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_each_kind_of_jpeg(photo, mode, options):
    content = written(photo.convert(mode), "JPEG", **options)
    expected = planes(Image.open(io.BytesIO(content))).astype(int)
    assert np.abs(decoded(content, None, "byte") - (255 - expected if mode == "CMYK" else expected)).mean() < 1


def test_stray_bytes_in_a_jpeg_change_nothing(photo):
    content = written(photo, "JPEG")
    untidy = content.replace(b"\xff\xda", b"\0\0\0\xff\xda") + b"trailer"
    np.testing.assert_array_equal(decoded(untidy), decoded(content))


def test_netpbm_with_comments_and_another_maximum():
    for content in (b"P2 # plain\r\n3 1\r\n#more\n15\r\n0 3\r\n15", b"P5\n3 1\n15\n\0\3\17"):
        assert decoded(content, 1, "byte").tolist() == [[[0, 51, 255]]]


def test_the_content_decides_the_format(tmp_path):
    path = tmp_path / "misnamed.jpg"
    path.write_bytes(written(Image.fromarray(PIXELS), "PNG"))
    np.testing.assert_array_equal(image.load(path, tensortype="byte"), planes(PIXELS))
    assert image.getSize(path).tolist() == [4, 9, 13]


@pytest.mark.parametrize("format, progressive", [("PNG", False), ("JPEG", False), ("JPEG", True), ("PPM", False)])
def test_a_file_that_is_cut_short_is_named(photo, format, progressive, tmp_path):
    content = written(photo, format, quality=95, progressive=progressive)
    (tmp_path / "part").write_bytes(content[: len(content) * 2 // 3])
    with pytest.raises(t7.FormatError, match=r"part: .*cut short"):
        image.load(tmp_path / "part")


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        image.load(tmp_path / "absent.png")


@pytest.mark.parametrize("side, complaint", [(60_000, "too large"), (16_000, "cannot hold")])
def test_a_size_that_cannot_be_real(photo, side, complaint):
    png, jpeg = written(photo, "PNG")[:200], bytearray(written(photo, "JPEG"))
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    ppm = f"P6 {side} {side} 255 ".encode()
    for content in (png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:], jpeg, ppm):
        with pytest.raises(ValueError, match=complaint):
            decoded(content)


@settings(max_examples=300)
@given(
    magic=st.sampled_from([b"P2", b"P3", b"P5", b"P6"]),
    words=st.lists(st.sampled_from([b"0", b"1", b"2", b"255", b"256", b"9" * 25, b"#", b"\n", b"-1", b"\xff\xff\xff"])),
)
def test_any_netpbm_text_is_read_or_refused(magic, words):
    try:
        picture = decoded(b" ".join([magic, *words]))
    except ValueError:
        return
    assert 0 <= picture.min() <= picture.max() <= 1


@pytest.mark.parametrize("ending, count", [("png", 1), ("png", 3), ("PNG", 4), ("ppm", 3), ("pgm", 1)])
@pytest.mark.parametrize("tensortype", ["byte", "float", "double"])
def test_loading_and_saving_keeps_every_level(tmp_path, ending, count, tensortype):
    levels, path = np.arange(256 * count).astype(np.uint8).reshape(count, 8, 32), tmp_path / f"levels.{ending}"
    image.save(path, t7.from_numpy(levels))
    image.save(path, image.load(path, None, tensortype))
    with Image.open(path) as picture:
        np.testing.assert_array_equal(planes(picture), levels)


def test_saving_clamps_and_truncates():
    picture = t7.DoubleTensor([[-1, 0.999, 2, float("nan")]])
    assert image.decompress(image.compressPNG(picture), 1, "byte").tolist() == [[[0, 254, 255, 0]]]


def test_pillow_reads_our_jpeg(photo):
    content = bytes(image.compressJPG(t7.tensor(planes(photo)), 90).tolist())
    ours, theirs = (planes(Image.open(io.BytesIO(each))) for each in (content, written(photo, "JPEG", quality=90)))
    assert np.abs(ours.astype(int) - theirs).mean() < 2


@pytest.mark.parametrize("height", [1, 2, 16, 17, 18, 30])
def test_the_lower_edge_of_a_jpeg_is_libjpegs(height):
    pixels = np.random.default_rng(0).integers(256, size=(height, 22, 3), dtype=np.uint8)
    content = bytes(image.compressJPG(t7.tensor(planes(Image.fromarray(pixels))), 75).tolist())
    expected = written(Image.fromarray(pixels), "JPEG", quality=75)
    ours, theirs = (planes(Image.open(io.BytesIO(each))) for each in (content, expected))
    assert ours.shape == theirs.shape
    assert np.abs(ours.astype(int) - theirs)[:, -2:].mean() < 0.5


@pytest.mark.parametrize("name, count", [("old.jpg", 4), ("old.png", 2), ("old.bmp", 3)])
def test_a_refused_save_leaves_the_old_file(tmp_path, name, count):
    (tmp_path / name).write_bytes(b"old")
    with pytest.raises(ValueError, match=r"planes|unknown image type"):
        image.save(tmp_path / name, t7.zeros(count, 4, 4))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_picture_so_large_that_it_is_coded_on_a_thread_of_its_own(tmp_path):
    pixels = np.tile(planes(PIXELS)[:3], (1, 200, 130))
    image.save(tmp_path / "large.png", t7.from_numpy(pixels))
    np.testing.assert_array_equal(image.load(tmp_path / "large.png", 3, "byte"), pixels)
