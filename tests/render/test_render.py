import weakref
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from helpers import texture
from hypothesis import given
from hypothesis import strategies as st

from cvf.render import Box, Layer, WarpAndPaint, as_pixels, keeping_detail, render

SIZE = (48, 64)
PHOTO = as_pixels(texture(*SIZE)[None], torch.device("cpu"))


def test_a_still_layer_comes_out_unchanged_and_as_a_copy():
    for pixels in (PHOTO, PHOTO / 255):
        frame = render([Layer(pixels)], SIZE)
        assert torch.equal(frame, pixels)
        assert frame.data_ptr() != pixels.data_ptr()


def test_a_matrix_and_a_flow_say_where_pixels_come_from():
    shift = np.array([[1.0, 0, 5], [0, 1, 3]])
    flow = torch.tensor([5.0, 3]).view(1, 2, 1, 1).expand(1, 2, 3, 4)
    for layer in (Layer(PHOTO, shift), Layer(PHOTO, flow=flow)):
        assert torch.equal(render([layer], SIZE)[..., :-3, :-5], PHOTO[..., 3:, 5:])


def test_a_translucent_layer_covers_only_its_box():
    half_red = torch.tensor([0.5, 0, 0, 0.5]).view(1, 4, 1, 1)
    frame = render([Layer(PHOTO), Layer(half_red, box=Box(10, 5, 30, 20))], SIZE).float()
    expected = PHOTO.float()
    expected[..., 5:20, 10:30] = expected[..., 5:20, 10:30] / 2 + 255 * half_red[:, :3]
    torch.testing.assert_close(frame, expected, atol=1.01, rtol=0)


@given(st.floats(-0.5, 0.5), st.floats(0.7, 1.4), st.integers(0, 30), st.booleans(), st.integers(0, 9))
def test_bytes_and_floats_are_drawn_alike(angle, scale, left, bends, seed):
    flow = 2 * torch.randn(1, 2, 3, 4, generator=torch.Generator().manual_seed(seed))
    cosine, sine = scale * np.cos(angle), scale * np.sin(angle)
    matrix = np.array([[1.0, 0, -3], [0, 1, 2]] if bends else [[cosine, -sine, 2], [sine, cosine, -4]])
    alpha = torch.linspace(0, 1, SIZE[1]).expand(1, 1, *SIZE)
    sprite = torch.cat([PHOTO.flip(2) * alpha, 255 * alpha], 1).round().byte()
    front = Layer(sprite, matrix, flow if bends else None, Box(left, 7, 60, 41))
    in_bytes, in_floats = (render([Layer(back, flow=flow), front], SIZE) for back in (PHOTO, PHOTO / 255))
    assert (in_bytes - 255 * in_floats.clamp(0, 1)).abs().max() < 3


@pytest.mark.parametrize("step", [1, 2])
def test_warp_and_paint_is_haos_equation_and_has_gradients(step):
    flow = torch.tensor([4 / 64, 0]).view(1, 2, 1, 1).requires_grad_()
    maps = WarpAndPaint(flow, torch.full((1, 3, 1, 1), 0.8), torch.full((1, 1, 1, 1), 0.75, requires_grad=True))
    frame = render(maps.layers(PHOTO / 255, step), (48 // step, 64 // step))
    expected = 0.75 * PHOTO[..., ::step, 4::step] / 255 + 0.25 * 0.8
    torch.testing.assert_close(frame[..., : 60 // step], expected, atol=1e-4, rtol=0)
    frame.square().sum().backward()
    assert flow.grad.abs().min() > 0 and maps.mask.grad.abs() > 0


def test_a_720p_frame_keeps_its_detail_and_is_exact_at_whole_pixels():
    size, noise = (720, 1280), np.random.default_rng(0).integers(60, 200, (360, 640, 3), np.uint8)
    photo = as_pixels(cv2.resize(noise, size[::-1])[None], torch.device("cpu"))
    flow = torch.tensor([0.5, 1.5]).view(1, 2, 1, 1)
    with keeping_detail():
        bicubic = render([Layer(photo, flow=flow)], size).int()
    for layer in (Layer(photo, flow=flow), Layer(photo, np.array([[1, 0, 0.5], [0, 1, 1.5]]))):
        assert (render([layer], size) - bicubic)[..., :-4, :-4].abs().max() <= 3  # by rounding
    assert (render([Layer(photo, flow=flow, is_reused=False)], size) - bicubic).abs().max() > 8
    assert torch.equal(render([Layer(photo, flow=2 * flow)], size)[..., :-3, :-1], photo[..., 3:, 1:])


def test_prepared_pixels_are_freed_with_their_layer():
    picture = texture(*SIZE)[None]
    alive = weakref.ref(picture.base)
    render([Layer(as_pixels(picture, torch.device("cpu")), np.eye(2, 3))], SIZE)
    del picture
    assert alive() is None


@pytest.mark.parametrize("size", [(96, 128), (720, 1280), (1080, 1920)])
def test_parts_change_nothing(size):
    photo, cutout = (as_pixels(texture(*size, seed)[None], torch.device("cpu")) for seed in (0, 1))
    cutout = torch.cat([cutout, torch.full_like(cutout[:, :1], 255)], 1)
    cutout[..., :40, :50] = cutout[..., 40:, 90:] = 0
    flow = torch.rand(1, 2, 3, 4, generator=torch.Generator().manual_seed(0))
    layer = Layer(cutout, np.eye(2, 3), flow, Box(5, 7, 120, 90))
    parts = [Box(45, 7, 120, 35), Box(5, 35, 120, 45), Box(5, 45, 95, 90)]
    whole, in_parts = (render([Layer(photo), each], size).int() for each in (layer, replace(layer, parts=parts)))
    assert (whole - in_parts).abs().max() <= 1
