"""What a predictor is shown of a clip: its last shot and, if it predicts motion, what moves in that and how."""

from collections import deque
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
import torch

from cvf.media.framing import Size, shrink_quickly
from cvf.models.interfaces import Autoencoder, ObservedMotion
from cvf.motion import CADENCE_FRAMES, find_cadence, is_cut, optical_flow
from cvf.motion.alignment import Past, Smoothed
from cvf.motion.cadence import coarse_cells
from cvf.motion.cuts import cut_preview
from cvf.motion.layout import cell_places, find_layout, fit_camera, follow_back, still_layout
from cvf.motion.masks import grown, region_around, shares
from cvf.motion.overlays import Sketch, find_overlay, picture_box
from cvf.render import Box, Layer, as_pixels
from cvf.scene.layered_clip import ObservedClip
from cvf.scene.margins import padded
from cvf.scene.uncovering import uncover

_PIECE_GAP = 0.02  # of the long side: parts of an overlay within twice this are one piece
_GREY_LEVELS = 2  # by which the channels of grey footage may differ, after a conversion or two


class Observation(NamedTuple):
    context: np.ndarray  # uint8 (T, h, w, 3) at the working size
    last: np.ndarray  # uint8 (H, W, 3), without what is `fixed`
    fixed: list[Layer]  # what stays on the screen whatever the picture does
    footage: ObservedClip | None = None  # for a model that predicts motion
    pace: float = 1.0  # steps of `context` for each frame of the clip: under 1 if the clip repeats frames

    def motion(self, device: torch.device) -> ObservedMotion:
        """What `footage` showed, as a batch of one."""
        assert self.footage
        layout = self.footage.layout

        def as_field(cells: np.ndarray) -> torch.Tensor:
            return torch.tensor(cells[None], dtype=torch.float32, device=device).movedim(-1, -3).contiguous()

        return ObservedMotion(
            travelled=as_field(layout.travelled),
            camera=as_field(layout.camera.offsets(cell_places(layout.background.shape))),
            course=as_field(layout.course),
            steadiness=as_field(layout.steadiness[..., None]),
            pace=torch.tensor([self.pace], dtype=torch.float32, device=device),
            length=torch.tensor([len(layout.travelled)], device=device),
        )

    @property
    def is_grey(self) -> bool:
        red, green, blue = cv2.split(self.context[-1])
        return bool(max(cv2.norm(green, other, cv2.NORM_INF) for other in (red, blue)) <= _GREY_LEVELS)


class _Frame:
    """A frame and the views of it that are compared with other frames'. Live use makes each only once."""

    def __init__(self, number: int, full: np.ndarray, working_size: Size) -> None:
        self.number, self.full, self.small = number, full, shrink_quickly(full, working_size)
        self.preview, self.cells, self.sketch = cut_preview(self.small), coarse_cells(self.small), Sketch(full)

    @cached_property
    def smoothed(self) -> Smoothed:
        return Smoothed.of(self.small)


def history_frames(autoencoder: Autoencoder, context_frames: int) -> int:
    """How many of a clip's last frames an `Observer` can use."""
    return max(context_frames, CADENCE_FRAMES) if autoencoder.predicts_motion else context_frames


def _released(overlay: np.ndarray, held: np.ndarray) -> np.ndarray | None:
    """`overlay` without the pieces that touch `held`. A subject that the camera follows exactly is such a piece."""
    labels = cv2.connectedComponents(grown(overlay, round(_PIECE_GAP * max(overlay.shape))).view(np.uint8))[1]
    kept = overlay & ~np.isin(labels, np.unique(labels[held]))
    return kept if kept.any() else None


class Observer:
    """Is shown frames of one size in turn. It keeps the last few of their last shot, and the flows between them."""

    def __init__(
        self, autoencoder: Autoencoder, context_frames: int, size: Size, working_size: Size, device: torch.device
    ) -> None:
        self.size, self._context_frames, self._device = size, context_frames, device
        self._working_size, self._measures = working_size, autoencoder.predicts_motion
        self._shot: deque[_Frame] = deque(maxlen=history_frames(autoencoder, context_frames))
        self._flows: dict[tuple[int, int], np.ndarray] = {}
        self._count = 0

    def add(self, frame: np.ndarray) -> None:
        """`frame` is uint8 `(H, W, 3)`, and is kept as it is."""
        new = _Frame(self._count, frame, self._working_size)
        if self._shot and is_cut(self._shot[-1].preview, new.preview):
            self._shot.clear()
        self._shot.append(new)
        self._count += 1

    def observe(self, reach: int, held: np.ndarray | None = None) -> Observation:
        """For a future of `reach` frames. A short one needs fewer layers, and less that is made up behind them.

        `held` is a bool mask `(H, W)` on what will be steered, and so is not fixed to the screen.
        """
        if not self._measures:
            return Observation(np.stack([frame.small for frame in self._shot]), self._shot[-1].full, [])
        cadence = find_cadence([frame.cells for frame in self._shot])
        shown = [self._shot[index] for index in cadence.distinct[-self._context_frames :]]
        context, frames = np.stack([frame.small for frame in shown]), [frame.full for frame in shown]

        box, last = Box.of(picture_box(frames)), frames[-1]
        visible, overlay = self._inside(box), None
        if len(shown) > 1:
            past, travelled = Past([frame.smoothed for frame in shown]), follow_back(self._backward_flows(shown))
            camera = fit_camera(past, travelled, visible)
            overlay = find_overlay([frame.sketch for frame in shown], camera.matrices(self._zoom), box.slices)
            if overlay is not None and held is not None:
                overlay = _released(overlay, held)
            if overlay is not None:
                visible &= shares(overlay, self._working_size) == 0
            layout = find_layout(past, travelled, camera, visible, reach * cadence.pace)
        else:
            layout = still_layout(self._working_size)

        footage, fixed = ObservedClip(last, box, frames[-2::-1], visible, layout), self._bars(last, box)
        if fixed:  # the picture goes on mirrored under the bars, so that none of their black is dragged into it
            last = padded(last[box.slices], box, Box.whole(self.size), cv2.BORDER_REFLECT)
        if overlay is not None:
            fixed.append(self._overlay(last, overlay))
            reveal = reach * cadence.pace * np.abs(layout.course).max()
            uncover(last := last.copy(), grown(overlay, 1), footage.sources(layout.things), reveal)
        return Observation(context, last, fixed, footage._replace(picture=last), cadence.pace)

    @property
    def _zoom(self) -> np.ndarray:
        return np.divide(self.size, self._working_size)[::-1]

    def _backward_flows(self, shown: list[_Frame]) -> list[np.ndarray]:
        """From each frame to the one before, newest first. Only those that the last call lacked are measured."""
        known, self._flows = self._flows, {}
        for frame, before in pairwise(reversed(shown)):
            key = (frame.number, before.number)
            self._flows[key] = known[key] if key in known else optical_flow(frame.small, before.small, rough=True)
        return list(self._flows.values())

    def _inside(self, box: Box) -> np.ndarray:
        """The bool mask, at the working size, of the pixels that lie wholly in `box`."""
        (left, top), (right, bottom) = np.ceil(box.origin / self._zoom), (box.corners[-1] / self._zoom).round(3)
        mask = np.zeros(self._working_size, bool)
        mask[int(top) : int(bottom), int(left) : int(right)] = True
        return mask

    def _bars(self, frame: np.ndarray, box: Box) -> list[Layer]:
        height, width = self.size
        bars = [Box(0, 0, width, box.top), Box(0, box.bottom, width, height)]
        bars += [Box(0, 0, box.left, height), Box(box.right, 0, width, height)]
        return [Layer(as_pixels(frame[bar.slices][None], self._device), box=bar) for bar in bars if min(bar.size)]

    def _overlay(self, frame: np.ndarray, mask: np.ndarray) -> Layer:
        region = region_around(mask, 0)
        pixels = cv2.copyTo(cv2.cvtColor(frame[region], cv2.COLOR_RGB2RGBA), mask[region].view(np.uint8))
        return Layer(as_pixels(pixels[None], self._device), box=Box.of(region))
