import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import tifffile
from helpers import assert_shows, encode, numbered, numbers, quadrants
from PIL import Image

from cvf.media import iter_frames, read_clip

PICTURE = quadrants()
GREY = PICTURE[..., [0, 0, 0]]


def box(kind, *parts):
    content = b"".join(parts)
    return struct.pack(">I4s", 8 + len(content), kind) + content


def tiled_heic(tmp_path, picture):
    """A 128x128 picture as a phone stores it: item 5 is a grid of four HEVC tiles, items 1 to 4."""
    tiles = [picture[top : top + 64, left : left + 64] for top in (0, 64) for left in (0, 64)]
    path = encode(tmp_path / "tiles.mp4", tiles, "libx265", **{"x265-params": "keyint=1:log-level=0"})
    with av.open(str(path)) as container:
        config = container.streams.video[0].codec_context.extradata
        items = [bytes(packet) for packet in container.demux() if packet.size]
    items.insert(0, struct.pack(">4B2H", 0, 0, 1, 1, 128, 128))
    plain = bytes(4)
    kinds = [
        box(b"infe", struct.pack(">B2xB2H4sx", 2, item < 5, item, 0, b"hvc1" if item < 5 else b"grid"))
        for item in range(1, 6)
    ]
    sizes = [box(b"ispe", plain, struct.pack(">2I", side, side)) for side in (64, 128)]
    uses = [*(struct.pack(">H3B", item, 2, 0x81, 2) for item in range(1, 5)), struct.pack(">H2B", 5, 1, 3)]

    def header(offset):
        starts = offset + np.cumsum([0, *map(len, items)])
        places = [struct.pack(">3H2I", 5 - index, 0, 1, starts[index], len(item)) for index, item in enumerate(items)]
        return box(b"ftyp", b"heic", plain, b"mif1heic") + box(
            b"meta",
            plain,
            box(b"hdlr", plain, plain, b"pict", bytes(13)),
            box(b"pitm", plain, struct.pack(">H", 5)),
            box(b"iinf", plain, struct.pack(">H", 5), *kinds),
            box(b"iref", plain, box(b"dimg", struct.pack(">6H", 5, 4, 4, 3, 2, 1))),
            box(b"iprp", box(b"ipco", box(b"hvcC", config), *sizes), box(b"ipma", plain, struct.pack(">I", 5), *uses)),
            box(b"iloc", plain, struct.pack(">2BH", 0x44, 0, 5), *places),
        )

    return header(len(header(0)) + 8) + box(b"mdat", *items)


def test_a_heic_is_all_of_its_tiles(tmp_path):
    (tmp_path / "a.HEIC").write_bytes(tiled_heic(tmp_path, quadrants(128, 128)))
    assert_shows(read_clip(tmp_path / "a.HEIC").frames[0], quadrants(128, 128), tolerance=20)


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("order", [1, -1])
def test_a_tiffs_thumbnail_is_not_the_content(tmp_path, order, flag):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for picture, kind in [(PICTURE, 0), (PICTURE[::4, ::4], flag)][::order]:
            tiff.write(picture, subfiletype=kind)
    np.testing.assert_array_equal(read_clip(tmp_path / "a.tif", 1).frames, [PICTURE])


def test_an_animated_pngs_cover_is_not_a_frame(tmp_path):
    frames = [*map(Image.fromarray, numbered(3))]
    Image.fromarray(PICTURE).save(tmp_path / "a.png", save_all=True, append_images=frames, default_image=True)
    assert numbers(iter_frames(tmp_path / "a.png")) == [0, 1, 2]


@pytest.mark.parametrize("picture", [PICTURE, PICTURE[..., 0]], ids=["colour", "grey"])
@pytest.mark.parametrize(
    ("white", "dtype"), [(1023, "u2"), (4095, "u2"), (4095, "i2"), (65535, "u2"), (1, "f2"), (1, "f8"), (255, "f4")]
)
def test_deep_tiffs_show_their_tones(tmp_path, picture, white, dtype):
    tifffile.imwrite(
        tmp_path / "a.tif", (picture / 255 * white).astype(dtype), photometric="rgb" * (picture.ndim > 2) or None
    )
    assert_shows(read_clip(tmp_path / "a.tif").frames[0], PICTURE if picture.ndim > 2 else GREY, tolerance=1)


@pytest.mark.parametrize("name", ["a.png", "lzw.tif"])
def test_twelve_bit_colour_as_opencv_saves_it(tmp_path, name):
    cv2.imwrite(tmp_path / name, PICTURE[..., ::-1] * np.uint16(16))
    assert_shows(read_clip(tmp_path / name).frames[0], PICTURE, tolerance=1)


def test_a_turned_tiff_with_separate_planes(tmp_path):
    planes = np.rot90(PICTURE).transpose(2, 0, 1) * np.uint16(257)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig=2, extratags=[(274, "H", 1, 6)])
    np.testing.assert_array_equal(read_clip(tmp_path / "a.tif").frames[0], PICTURE)


def test_a_dark_picture_that_was_widened_to_sixteen_bits_stays_dark(tmp_path):
    Image.fromarray(GREY[..., 0] // 8 * np.uint16(257)).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_clip(tmp_path / "a.png").frames[0], GREY // 8)


@pytest.mark.parametrize("name", ["stack.tif", "folder"])
def test_a_fade_in_twelve_bits_has_one_scale(tmp_path, name):
    fade = np.stack([PICTURE[..., 0] * np.uint16(16) // 2**step for step in range(6)])
    tifffile.imwrite(tmp_path / "stack.tif", fade)
    (tmp_path / "folder").mkdir()
    for index, frame in enumerate(fade):
        tifffile.imwrite(tmp_path / f"folder/{index}.tif", frame)
    np.testing.assert_allclose(np.stack(list(iter_frames(tmp_path / name)))[..., 0], fade / 16, atol=1.5)
    np.testing.assert_allclose(read_clip(tmp_path / name, 2).frames[..., 0], fade[-2:] / 16, atol=1.5)


@pytest.mark.parametrize("values", [GREY[..., 0] - 300.0, GREY[..., 0] * 40.0, np.full((8, 8), np.nan)])
def test_a_tiff_of_physical_values_is_refused(tmp_path, values):
    tifffile.imwrite(tmp_path / "a.tif", values)
    with pytest.raises(ValueError, match="physical values"):
        read_clip(tmp_path / "a.tif")


def test_a_hyperstack_is_not_read_as_interleaved_frames(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 2, 8, 8), "u1"), imagej=True, metadata={"axes": "TCYX"})
    with pytest.raises(ValueError, match="hyperstack"):
        read_clip(tmp_path / "a.tif")


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_truncated_tiff_is_refused(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((6, 32, 32), dtype))
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:3000])
    with pytest.raises(ValueError, match="damaged"):
        read_clip(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("name", "delays", "fps"),
    [
        ("a.gif", [30, 40, 30] * 4, 30),
        ("a.gif", [40, 30, 30] * 2 + [40], 30),
        ("a.gif", [40, 40, 50, 40, 40, 40] * 3, 24),
        ("a.gif", [70, 60, 70] * 4, 15),
        ("a.gif", [40] * 8, 25),
        ("a.gif", [30] * 8, Fraction(100, 3)),
        ("a.gif", [50] * 6 + [2000] * 4, 20),
        ("a.gif", [0] * 8, 10),
        ("a.gif", [1000] * 8, 1),
        ("a.webp", [33] * 8, 30),
        ("a.png", [17, 16, 17] * 4, 60),
    ],
)
def test_an_animations_rate(tmp_path, name, delays, fps):
    first, *rest = map(Image.fromarray, numbered(len(delays)))
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=delays, lossless=True)
    assert read_clip(tmp_path / name, 5).fps == fps


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.tif"])
def test_an_opened_animation_is_a_video_until_it_is_closed(tmp_path, name):
    first, *rest = map(Image.fromarray, numbered(3))
    first.save(tmp_path / name, save_all=True, append_images=rest)
    with Image.open(tmp_path / name) as image:
        assert numbers(read_clip(image).frames) == numbers(read_clip(image).frames) == [0, 1, 2]
        image.load()
    assert numbers(read_clip(image).frames) == [2]


@pytest.mark.parametrize("kept", [0.3, 0.98])
def test_a_truncated_heic_is_refused_by_name(tmp_path, kept):
    content = tiled_heic(tmp_path, quadrants(128, 128))
    (tmp_path / "a.heic").write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ValueError, match=r"a\.heic .*damaged"):
        read_clip(tmp_path / "a.heic")
