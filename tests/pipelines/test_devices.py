"""Every feature gives the CPU's frames on a GPU: a real one if there is one, and otherwise the stand-in."""

from contextlib import nullcontext

import cv2
import numpy as np
import pytest
import torch
from helpers import moving_shape, pan, psnr
from mock_gpu import MockGPU

from cvf import CVFPipeline, evaluate, extract_trajectories
from cvf.assets import EXAMPLE_CLIP
from cvf.media import read_clip

CLIP = moving_shape(size=128)[6:11]
PHOTO = read_clip(EXAMPLE_CLIP, 1).frames[0]
BARRED = np.pad(pan(), [(0, 0), (16, 16), (0, 0), (0, 0)])
DISC = cv2.circle(np.zeros(PHOTO.shape[:2], np.uint8), (240, 180), 60, 1, -1) > 0
DRAG, PIN = [(240, 180), (280, 170)], [(240, 230)]
STEER = [[(64, 64), (80, 70)]]


def seeded():
    return torch.Generator().manual_seed(0)


def frames(output):
    return np.concatenate(output.frames)


FEATURES = {
    "predict": ("predict-small", lambda pipe: frames(pipe(CLIP, 8))),
    "a batch": ("predict-small", lambda pipe: frames(pipe([CLIP, CLIP[::-1]], 3, return_uncertainty=True))),
    "a still": ("predict-small", lambda pipe: frames(pipe(PHOTO, 2))),
    "black bars": ("predict-small", lambda pipe: frames(pipe(BARRED, 3, keep_speed=True, slow_motion=2))),
    "hedge": ("predict-small", lambda pipe: frames(pipe(EXAMPLE_CLIP, 4, hedge=True))),
    "sample": ("predict-small", lambda pipe: frames(pipe(CLIP, 4, num_videos_per_prompt=2, generator=seeded()))),
    "steer": ("predict-small", lambda pipe: frames(pipe(CLIP, 4, trajectories=STEER, camera={"zoom": 1.1}))),
    "steer, hedged": ("predict-small", lambda pipe: frames(pipe(EXAMPLE_CLIP, 3, trajectories=[DRAG], hedge=True))),
    "stream": ("predict-small", lambda pipe: np.stack(list(pipe.stream(CLIP, 3, output_type="uint8"))) / 255),
    "live": ("predict-small", lambda pipe: np.stack(list(map(pipe.live(2), CLIP)))),
    "interpolate": ("predict-small", lambda pipe: frames(pipe.interpolate(CLIP[:3]))),
    "digits": ("digits-small", lambda pipe: frames(pipe(moving_shape(10), 2))),
    "drag": ("drag-small", lambda pipe: frames(pipe(PHOTO, [DRAG], 3, return_layers=True))),
    "pose": ("drag-small", lambda pipe: frames(pipe(PHOTO, [DRAG, PIN], 3, masks=[DISC, DISC]))),
    "camera": ("drag-small", lambda pipe: frames(pipe(PHOTO, [], 3, camera={"pan": (30, 0), "roll": 4}))),
    "motion transfer": (
        "drag-small",
        lambda pipe: frames(pipe(CLIP[0], extract_trajectories(pan(9, 128, speed=4)), 8)),
    ),
}


@pytest.fixture
def gpu():
    return nullcontext() if torch.cuda.is_available() else MockGPU()


def load(name, **options):
    pipe = CVFPipeline.from_pretrained(f"cvf-{name}", **options)
    pipe.set_progress_bar_config(disable=True)
    return pipe


@pytest.mark.parametrize(("name", "feature"), FEATURES.values(), ids=FEATURES)
def test_a_gpu_makes_the_frames_of_the_cpu(gpu, name, feature):
    pipe = load(name)
    expected = (255 * feature(pipe)).round().astype(np.uint8)
    with gpu:
        made = feature(pipe.to("cuda"))
        assert pipe.device.type == "cuda"
    assert min(map(psnr, made, expected)) > 38


def test_tensors_come_from_the_gpu_and_stay_there(gpu):
    pipe = load("predict-small")
    expected = pipe(CLIP, 2, output_type="pt").frames
    with gpu:
        made = pipe.to("cuda")(torch.from_numpy(CLIP).movedim(-1, 1).to("cuda"), 2, output_type="pt").frames
        assert made.device.type == "cuda"
        assert (made.cpu() - expected).abs().mean() < 0.005


def test_sam_outlines_on_a_gpu(gpu, tiny_sam):
    pipe = load("drag-base", segmenter=tiny_sam, dtype=torch.float32)
    expected = pipe(PHOTO, [DRAG], 2, output_type="uint8").frames[0]
    with gpu:
        made = pipe.to("cuda")(PHOTO, [DRAG], 2).frames[0]
    assert psnr(made[-1], expected[-1]) > 30


@pytest.mark.parametrize("name", ["predict-small", "drag-small"])
def test_scores_on_a_gpu_are_those_of_the_cpu(gpu, name):
    pipe, clips = load(name), moving_shape(size=128)[None]
    expected = evaluate(pipe, clips, horizon=3).scores["model"]["psnr"]["mean"]
    with gpu:
        score = evaluate(pipe.to("cuda"), clips, horizon=3).scores["model"]["psnr"]["mean"]
    assert score == pytest.approx(expected, abs=0.3)
