"""Generated footage, and independent ways to measure it."""

import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

ROOT = Path(__file__).parent.parent


def texture(height, width, seed=0):
    noise = np.random.default_rng(seed).random((height // 6 + 2, width // 6 + 2, 3), np.float32)
    return (cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC).clip(0, 1) * 200 + 40).astype(np.uint8)


def pan(count=5, height=96, width=128, speed=2, seed=0):
    """A texture that moves `speed` pixels to the right each frame."""
    wide = texture(height, width + speed * count, seed)
    return np.stack([wide[:, speed * (count - index) :][:, :width] for index in range(count)])


def moving_shape(count=21, size=64, seed=0):
    """A textured disc that crosses a still background."""
    rng = np.random.default_rng(seed)
    background, skin = texture(size, size, seed) // 3 + 35, texture(size, size, seed + 1000) // 2 + 128
    angle, frames = rng.uniform(0, 2 * np.pi), []
    disc = cv2.circle(np.zeros((size, size), np.float32), (size // 2, size // 2), size // 5, 1, -1)
    for index in range(count):
        shift = (index - count / 2) * size / 50
        move = np.float32([[1, 0, shift * np.cos(angle)], [0, 1, shift * np.sin(angle)]])
        alpha = cv2.warpAffine(disc, move, (size, size))
        frames.append(cv2.blendLinear(cv2.warpAffine(skin, move, (size, size)), background, alpha, 1 - alpha))
    return np.stack(frames)


def quadrants(height=48, width=64):
    """Red, green / blue, grey: any turn, mirror or colour error shows."""
    frame = np.empty((height, width, 3), np.uint8)
    rows, columns = height // 2, width // 2
    frame[:rows, :columns], frame[:rows, columns:] = (200, 40, 40), (40, 180, 60)
    frame[rows:, :columns], frame[rows:, columns:] = (50, 60, 210), (128, 128, 128)
    return frame


def numbered(count):
    """Flat frames whose brightness tells their number."""
    return [np.full((48, 64, 3), 10 + 2 * index, np.uint8) for index in range(count)]


def numbers(frames):
    return [round((frame.mean() - 10) / 2) for frame in frames]


def tag(**tags):
    """For `encode`'s `prepare`."""
    return lambda stream: [setattr(stream.codec_context, name, value) for name, value in tags.items()]


def assert_shows(frame, expected, tolerance=5):
    assert frame.shape == expected.shape
    at = np.ix_(*[[side // 4, 3 * side // 4] for side in frame.shape[:2]])
    np.testing.assert_allclose(frame[at].astype(int), expected[at], atol=tolerance)


def encode(
    path, frames, codec="libx264", pix_fmt="yuv420p", rate=25, times=None, prepare=None, convert=None, **options
):
    """Write a video without the package's own writer. `times` are in milliseconds."""
    with av.open(str(path), "w", container_options=options.pop("container", {})) as container:
        stream = container.add_stream(codec, rate, options)
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], pix_fmt
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for index, rgb in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgba" if rgb.shape[2] == 4 else "rgb24")
            frame = frame.reformat(format=pix_fmt, **convert or {})
            frame.pts, frame.time_base = (
                (index, 1 / Fraction(rate)) if times is None else (times[index], Fraction(1, 1000))
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def decode(path):
    with av.open(str(path)) as container:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
        return frames, container.streams.video[0].average_rate


def as_bytes(frames):
    return (frames * 255).round().astype(np.uint8)


def psnr(made, true):
    return cv2.PSNR(made if made.dtype == np.uint8 else as_bytes(made), np.ascontiguousarray(true))


def follow(frames, point):
    """Where Lucas-Kanade finds `point` in the last of the uint8 `frames`."""
    greys, point = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames], np.float32([point])
    for index in range(1, len(greys)):
        point = cv2.calcOpticalFlowPyrLK(greys[index - 1], greys[index], point, None, winSize=(11, 11))[0]
    return point[0]


def python(*arguments, check=True, cwd=None, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, env=os.environ | environment
    )
    assert not check or done.returncode == 0, done.stderr[-3000:]
    return done
