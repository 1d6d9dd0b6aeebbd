"""What the benchmarks are timed on."""

import tempfile
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from cvf.assets import EXAMPLE_CLIP, EXAMPLE_PHOTOS
from cvf.media import iter_frames, read_clip, resize, write_video

SIZES = {"64x64": (64, 64), "320x240": (240, 320), "720p": (720, 1280), "1080p": (1080, 1920), "4K": (2160, 3840)}
LENGTH = 25


class Footage:
    """A size, such as 720p, for the example clip; pan:SIZE for a fast pan behind a large subject; or FILE:SIZE."""

    def __init__(self, folder, label):
        source, _, size_name = label.rpartition(":")
        height, width = size = SIZES[size_name]
        self.folder, self.video, self.photo = folder, folder / "videos" / "clip.mp4", folder / "photo.jpg"
        if not self.video.exists():
            frames = pan(size) if source == "pan" else iter_frames(source or EXAMPLE_CLIP)
            write_video((resize(frame, size) for frame in islice(frames, LENGTH)), self.video)
            Image.fromarray(read_clip(self.video, 1).frames[0]).save(self.photo)
        self.context = read_clip(self.video, 5).frames
        self.path = [(0.33 * width, 0.55 * height), (0.42 * width, 0.5 * height)]
        self.drag = ":".join(f"{x},{y}" for x, y in self.path)

    def scratch(self):
        return Path(tempfile.mkdtemp(dir=self.folder))


def pan(size):
    """The example's camera stands still. This one follows a subject that covers a sixth of the frame."""
    height, width = size
    cat, flower = (read_clip(EXAMPLE_PHOTOS[name]).frames[0] for name in ("cat", "flower"))
    scenery, subject = resize(flower, (height, 2 * width)), resize(cat, size)
    oval = ((width // 3, height // 2), (width // 6, height // 3))
    mask = cv2.ellipse(np.zeros(size, np.uint8), *oval, 0, 0, 360, 1, cv2.FILLED)
    for index in range(LENGTH):
        left = round(index * width / 64)
        yield cv2.copyTo(subject, mask, scenery[:, left : left + width].copy())
