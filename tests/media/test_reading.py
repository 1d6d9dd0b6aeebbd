import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import assert_shows, encode, numbered, numbers, pan, quadrants, tag
from PIL import Image, ImageCms

from cvf.media import iter_frames, read_batch, read_clip
from cvf.media.video_files import video_excerpt

PICTURE = quadrants()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Héllo wörld: 1.MP4", {"container": {}}),
        ("vp9.webm", {"codec": "libvpx-vp9"}),
        ("av1.mkv", {"codec": "libsvtav1", "preset": "12"}),
        ("ten-bit.mov", {"codec": "libx265", "pix_fmt": "yuv420p10le"}),
        ("stream.ts", {}),
        ("old.avi", {"codec": "mpeg4"}),
        ("raw.h264", {}),
        ("late.mkv", {"times": range(5000, 6000, 40)}),
        ("full.mp4", {"prepare": tag(color_range=2), "convert": {"dst_color_range": "JPEG"}}),
        ("709.mp4", {"prepare": tag(colorspace=1), "convert": {"dst_colorspace": "ITU709"}}),
    ],
)
def test_videos_show_their_colours(tmp_path, name, options):
    picture = quadrants(64, 64)
    clip = read_clip(encode(tmp_path / name, [picture] * 12, **options), last=20)
    assert len(clip.frames) == 12
    assert_shows(clip.frames[-1], picture)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotation_and_mirroring_tags(tmp_path, degrees, mirror):
    path = encode(
        tmp_path / "a.mp4", [PICTURE], prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirror)
    )
    assert_shows(read_clip(path).frames[0], np.rot90(PICTURE, degrees // 90)[:, :: -1 if mirror else 1])


def test_pixels_are_made_square(tmp_path):
    path = encode(tmp_path / "a.mp4", [PICTURE], prepare=tag(sample_aspect_ratio=Fraction(2)))
    assert_shows(read_clip(path).frames[0], quadrants(48, 128))


@pytest.mark.parametrize(("transfer", "white"), [(16, 148), (18, 191)])
def test_hdr_is_not_washed_out(tmp_path, transfer, white):
    """Paper white is 58% of PQ's range and 75% of HLG's."""
    picture = np.zeros((64, 64, 3), np.uint8)
    picture[:, 32:] = white
    tags = tag(color_trc=transfer, color_primaries=9, colorspace=9)
    frame = read_clip(encode(tmp_path / "a.mp4", [picture], pix_fmt="yuv420p10le", prepare=tags)).frames[0]
    assert frame[:, :24].max() < 12
    assert frame[:, 40:].min() > 200


def test_interlaced_video_has_no_comb(tmp_path):
    combed = np.full((64, 64, 3), 60, np.uint8)
    combed[::2] = 200
    frames = read_clip(
        encode(tmp_path / "a.mkv", [combed] * 2, flags="+ildct", crf="5", **{"x264-params": "tff=1"})
    ).frames
    assert frames.shape == (2, 64, 64, 3)
    np.testing.assert_allclose(frames, 200, atol=8)


def test_the_rate_is_exact_or_that_of_the_last_frames(tmp_path):
    ntsc = Fraction(30000, 1001)
    assert read_clip(encode(tmp_path / "a.mkv", numbered(12), rate=ntsc), 5).fps == ntsc
    times = [*range(0, 400, 20), *range(400, 1200, 100)]
    assert read_clip(encode(tmp_path / "b.mkv", numbered(28), times=times), 5).fps == 10


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_the_end_of_a_long_file_is_found_by_seeking(tmp_path, name):
    path = encode(tmp_path / name, numbered(100), g="24", crf="4")
    whole = list(iter_frames(path))
    assert len(whole) == 100
    np.testing.assert_array_equal(read_clip(path, last=5).frames, whole[-5:])


def test_an_excerpt_ends_at_the_chosen_moment(tmp_path):
    path = encode(tmp_path / "a.mp4", numbered(100), g="24")
    excerpt, whole = video_excerpt(path, 3, until=2.0, later=2), list(iter_frames(path))
    np.testing.assert_array_equal([*excerpt.frames, *excerpt.later], whole[48:53])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_sound_that_outlasts_the_picture(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as container:
        sound, video = container.add_stream("aac", 8000), container.add_stream("libx264", 25, width=64, height=48)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 24000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        for _ in range(4):
            container.mux(video.encode(av.VideoFrame.from_ndarray(PICTURE, "rgb24")))
        container.mux([*video.encode(), *sound.encode(silence), *sound.encode()])
    assert_shows(read_clip(tmp_path / name, 2).frames[-1], PICTURE)


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.png"])
def test_animated_images(tmp_path, name):
    first, *rest = map(Image.fromarray, numbered(7))
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=50, lossless=True)
    clip = read_clip(tmp_path / name, last=3)
    assert (numbers(clip.frames), clip.fps) == ([4, 5, 6], 20)


@pytest.mark.parametrize(("mode", "name"), [("P", "a.png"), ("RGBA", "a.PNG"), ("CMYK", "a.jpg"), ("RGB", "a.bmp")])
def test_still_modes(tmp_path, mode, name):
    image = Image.fromarray(PICTURE)
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / name)
    assert_shows(read_clip(tmp_path / name).frames[0], PICTURE)


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_grey_stills(tmp_path, scale):
    Image.fromarray(PICTURE[..., 0] * scale).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_clip(tmp_path / "a.png").frames[0], PICTURE[..., [0, 0, 0]])


def test_transparency_shows_white_in_files_and_arrays(tmp_path):
    rgba = np.dstack([PICTURE, np.zeros((48, 64), np.uint8)])
    Image.fromarray(rgba).save(tmp_path / "a.png")
    assert read_clip(tmp_path / "a.png").frames.min() == read_clip(rgba).frames.min() == 255


def test_exif_orientation_and_colour_profile(tmp_path):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PICTURE)).save(tmp_path / "a.jpg", exif=exif, icc_profile=profile)
    assert_shows(read_clip(tmp_path / "a.jpg").frames[0], PICTURE)
    with Image.open(tmp_path / "a.jpg") as image:
        assert_shows(read_clip(image).frames[0], PICTURE)


def test_frame_folders_are_in_natural_order_without_strays(tmp_path):
    for index, frame in enumerate(numbered(12)):
        Image.fromarray(frame).save(tmp_path / f"frame{index}.PNG")
    Image.fromarray(PICTURE).save(tmp_path / "cover.jpg")
    for name in (".DS_Store", "._frame3.PNG", "Thumbs.db", "notes.txt"):
        (tmp_path / name).write_text("stray")
    assert numbers(read_clip(tmp_path).frames) == list(range(12))


@pytest.mark.parametrize("name", ["a.mp4", "fast.mp4", "a.mkv", "a.avi", "a.gif", "a.jpg", "a.png"])
def test_truncated_files_are_refused(tmp_path, name):
    path, frames = tmp_path / name, pan(60)
    if path.suffix in (".gif", ".jpg", ".png"):
        more = {"save_all": True, "append_images": map(Image.fromarray, frames[1:4])} if name == "a.gif" else {}
        Image.fromarray(frames[0]).save(path, **more)
    else:
        encode(path, frames, g="5", container={"movflags": "faststart"} if name == "fast.mp4" else {})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.raises(ValueError, match=r"truncated|damaged"):
        read_clip(path, last=5)


def test_a_corrupt_end_is_refused(tmp_path):
    path = encode(tmp_path / "a.mp4", pan(5), container={"movflags": "faststart"})
    content = path.read_bytes()
    path.write_bytes(content[:-1500] + np.random.default_rng(0).bytes(1000) + content[-500:])
    with pytest.raises(ValueError, match="damaged"):
        read_clip(path, last=5)


def test_a_playlist_is_not_followed(tmp_path):
    encode(tmp_path / "other.mp4", [PICTURE])
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(ValueError, match="not a video"):
        read_clip(tmp_path / "a.mp4")


@pytest.mark.parametrize("size", [(9000, 9000), (20_000, 20_000), (17_000, 2)])
def test_oversized_images_are_refused_from_their_header(tmp_path, size):
    (tmp_path / "a.ppm").write_bytes(b"P6 %d %d 255\n" % size)
    with pytest.raises(ValueError, match="limit"):
        read_clip(tmp_path / "a.ppm")


@pytest.mark.parametrize("name", ["a.mp4", "a.png", "a.tif"])
def test_a_file_is_opened_once(tmp_path, monkeypatch, name):
    path, opened, av_open = tmp_path / name, [], av.open
    encode(path, numbered(60), g="12") if name == "a.mp4" else Image.fromarray(PICTURE).save(path)
    monkeypatch.setattr(av, "open", lambda file, *rest, **more: av_open(file.raw, *rest, **more))  # never by name
    sys.addaudithook(lambda event, arguments: event == "open" and str(arguments[0]) == str(path) and opened.append(1))
    read_batch(path, 40, frames_held=16)
    assert len(opened) == 1


@pytest.mark.parametrize("form", [lambda path: path, lambda path: [path, path], lambda path: path.parent])
def test_an_oversized_result_is_refused_before_decoding(tmp_path, form):
    (tmp_path / "1.ppm").write_bytes(b"P6 4000 4000 255\n")  # decoding would find it truncated
    with pytest.raises(ValueError, match="past the limit of 4 GiB"):
        read_batch(form(tmp_path / "1.ppm"), 5, frames_held=100)


@pytest.mark.parametrize(("name", "content"), [("a.pdf", b"%PDF-1.4\n"), ("a.txt", b"Some plain words.\n" * 200)])
def test_an_unsupported_kind_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name[1:]} files are not supported"):
        read_clip(tmp_path / name)


def test_a_file_managers_first_frame_has_no_number(tmp_path):
    for level, name in enumerate(["img", "img (2)", "img (10)"]):
        Image.new("L", (8, 8), level).save(tmp_path / f"{name}.png")
    assert read_clip(tmp_path).frames[:, 0, 0, 0].tolist() == [0, 1, 2]
