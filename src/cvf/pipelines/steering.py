"""Steer a prediction: objects follow their paths, over a picture that moves as predicted."""

from collections.abc import Sequence
from functools import cache
from typing import TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor

from cvf.media import resize, to_tensor
from cvf.models.interfaces import Animator, MovingScene
from cvf.motion import fill, sample_points
from cvf.pipelines.direction import Direction
from cvf.render import Box, Layer, as_pixels
from cvf.scene import LayeredPhoto, Outliner, find_objects
from cvf.scene.anchors import border
from cvf.scene.posing import handle_weights
from cvf.scene.similarity import to_complex, to_points
from cvf.storage.parts import bundled_animator

_FLOW_BLUR = np.ones((5, 5), np.uint8)  # cells around an object whose measured motion is partly the object's
Scene = TypeVar("Scene", bound=MovingScene)


@cache
def default_animator(device: torch.device) -> Animator:
    return bundled_animator().to(device)


def held_pixels(direction: Direction, size: tuple[int, int]) -> np.ndarray:
    """The bool mask of where the paths start, and of the objects that were outlined for them."""
    held = np.any([np.zeros(size, bool), *(mask for mask in direction.masks if mask is not None)], 0)
    columns, rows = to_points(direction.paths[0]).astype(int).clip(0, np.subtract(size[::-1], 1)).T
    held[rows, columns] = True
    return held


class Steering:
    """For the futures of one clip, whose scenes start as `scene`."""

    def __init__(self, last: np.ndarray, scene: MovingScene, direction: Direction, outliner: Outliner | None) -> None:
        paths, device, cells = direction.paths, scene.displacement.device, scene.displacement.shape[-2:]
        # A pin holds its object too, since all else moves.
        objects = find_objects(last, paths, direction.masks, np.ones(paths.shape[1], bool), outliner)
        self._photo = photo = LayeredPhoto(last, objects, paths, direction.camera, device)
        self.picture, self.taken, self.camera = photo.background, photo.gap > 0, direction.camera
        self._cell_size = scene.cell_size
        self._pixels = as_pixels(photo.background[None], device)
        self._thumbnail = to_tensor(resize(photo.background, (cells[0], cells[1]))[None], device)
        hidden = cv2.dilate(resize(photo.gap, (cells[0], cells[1])), _FLOW_BLUR)
        self._clear = torch.tensor(hidden == 0, dtype=torch.float32, device=device)[None, None]

        # Paths on the background pull it as far as they differ from the forecast, less so towards the frame's edge.
        held = paths[:, photo.on_background]
        centres = to_complex(Box.whole(photo.size).cell_centres(*cells)).ravel()
        weights = handle_weights(centres, np.concatenate([held[0], border(photo.size)]))[:, : held.shape[1]]
        self._weights = torch.tensor(weights.T, dtype=torch.float32, device=device)
        to_working = scene.cell_size * np.divide(cells, photo.size)[::-1]
        self._points = torch.tensor(to_points(held) * to_working, dtype=torch.float32, device=device)

    def pull(self, frame: int, displacement: Tensor) -> Tensor:
        """What the paths on the background add to its `displacement` `(B, 2, h, w)`."""
        starts = self._points[:1]
        if not starts.numel():
            return torch.zeros_like(displacement)
        forecast = sample_points(displacement, starts.expand(len(displacement), -1, -1), self._cell_size)
        return ((self._points[frame] - starts - forecast).mT @ self._weights).view_as(displacement)

    def background(self, frame: int, scene: Scene) -> Scene:
        """`scene` without the objects and their motion, and pulled by the other paths."""
        copies = len(scene.displacement)
        displacement = fill(scene.displacement, *[self._clear.expand(copies, -1, -1, -1)] * 2)
        thumbnail = self._thumbnail.expand(copies, -1, -1, -1)
        return scene.showing(self._pixels, thumbnail, displacement + self.pull(frame, displacement))

    def as_camera_sees(self, frame: int, background: Sequence[Layer]) -> list[Layer]:
        """The decoded `background` under the camera's move."""
        return self._photo.background_from(frame, background)

    def object_layers(self, frame: int) -> list[Layer]:
        return self._photo.object_layers(frame)
