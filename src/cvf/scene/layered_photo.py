"""A photo taken apart into a complete background and the objects in front of it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from cvf.motion import sample
from cvf.render import Box, Layer, as_pixels
from cvf.scene.anchors import find_cuts, pose_object
from cvf.scene.camera import Camera, field_of_view, furthest_view
from cvf.scene.inpainting import inpaint
from cvf.scene.margins import extend, padded
from cvf.scene.matting import Cutout, cut_out
from cvf.scene.outlines import DraggedObject
from cvf.scene.posing import Pose
from cvf.scene.shadows import Shadow, find_shadow
from cvf.scene.similarity import Similarity, to_complex, to_points

_HALO = 0.008  # of the long side, around an object: its blurred edge and contact shadow are no part of the background
_GIVEN_HALO = 0.004  # the user's own outline needs no allowance for error
_FAINT = 16  # an alpha, out of 255, that hides nothing
_SAMPLING_REACH = 2  # pixels that bicubic sampling reads on each side
_BEND_CELLS = 48  # along the long side of a layer that bends


class _Picture(NamedTuple):
    pixels: Tensor
    box: Box  # that the pixels cover, in the photo's pixels
    real: Tensor | None = None


class _Object(NamedTuple):
    cutout: Cutout
    picture: _Picture
    pose: Pose
    members: list[int]
    halo: int
    shadow: Shadow | None


class LayeredPhoto:
    """Does all that is done once, so that each frame is only placed and drawn.

    Args:
        objects: From the furthest to the nearest.
        paths: Complex `(T + 1, N)`, in the photo's pixels, as they would be without the `camera`.
    """

    def __init__(
        self,
        photo: np.ndarray,
        objects: Sequence[DraggedObject],
        paths: np.ndarray,
        camera: Camera | None,
        device: torch.device,
    ) -> None:
        self.size = size = (photo.shape[0], photo.shape[1])
        self.camera, self.paths, self.device = camera, paths, device
        self._seen = view = field_of_view(camera or [], size).inside(furthest_view(size))
        self._objects = []
        for found in objects:
            cutout, pose = cut_out(photo, found), pose_object(paths[:, found.members], found.mask, size)
            halo = max(2, round(max(size) * (_HALO if found.given is None else _GIVEN_HALO)))
            shadow = find_shadow(photo, found.mask) if found.given is None else None  # a mask says what moves
            picture = self._picture(cutout, shadow, found, pose, view)
            self._objects.append(_Object(cutout, picture, pose, found.members, halo, shadow))
        held = {index for found in objects for index in found.members}
        self.on_background = [index for index in range(paths.shape[1]) if index not in held]

        self.gap = self._gap()
        self.background = photo
        if objects:
            self.background = photo.copy()
            for shadow in self._shadows():
                shadow.lift(self.background)
            inpaint(self.background, self.gap)

    def widen_view(self, before: np.ndarray, after: np.ndarray) -> None:
        """Before a frame is drawn: the background will be read this far `(x, y)` outside what the camera sees."""
        corners = np.array([self._seen.origin - before.clip(min=0), self._seen.corners[-1] + after.clip(min=0)])
        self._seen = Box.around(corners).inside(furthest_view(self.size))

    def outlines(self) -> np.ndarray:
        """For each path, the object that it holds: bool `(N, H, W)`, all False for a path on the background."""
        outlines = np.zeros((self.paths.shape[1], *self.size), bool)
        for held in self._objects:
            outlines[held.members, *held.cutout.box.slices] = held.cutout.alpha > 127
            # One that just missed its object holds it too, and the outline must serve as its mask.
            starts = to_points(self.paths[0, held.members]).astype(int).clip(0, np.subtract(self.size[::-1], 1))
            outlines[np.array(held.members)[:, None], starts[:, 1], starts[:, 0]] = True
        return outlines

    def object_layers(self, frame: int) -> list[Layer]:
        layers = []
        for held in self._objects:
            own = held.picture.box
            probes = np.vstack([own.corners, own.cell_centres(6, 6).reshape(-1, 2)]) if held.pose.bends else own.corners
            reached = self._view(frame)(held.pose.forward(frame, to_complex(probes)))
            slack = max(own.size) // 8 if held.pose.bends else 1  # a bent edge bulges between the probes
            box = Box.around(to_points(reached)).grown(slack).inside(Box.whole(self.size))
            if min(box.size):
                layers.append(self._posed(held.picture, held.pose, frame, box))
        return layers

    def background_layer(self, frame: int, pose: Pose | None) -> Layer:
        """The background, still or bent by `pose`."""
        if pose is None and self.camera is None:
            return Layer(self._backdrop.pixels, real=self._backdrop.real)
        return self._posed(self._backdrop, pose, frame, Box.whole(self.size))

    def background_from(self, frame: int, layers: Sequence[Layer]) -> list[Layer]:
        """A model's `layers` of the background, which fill a frame without a camera, as the camera sees them."""
        back, *paint = layers
        backdrop, whole, to_photo = self._backdrop, Box.whole(self.size), self._view(frame).inverse()
        if self.camera is None and backdrop.box == whole:
            return [replace(back, pixels=backdrop.pixels, real=backdrop.real), *paint]
        assert back.flow is not None
        rows, columns = back.flow.shape[-2:]
        cells = to_points(to_photo(to_complex(whole.cell_centres(rows, columns)))) / self.size[::-1] * (columns, rows)
        flow = sample(back.flow, self._tensor(cells).expand(len(back.flow), -1, -1, -1), 1)
        square = np.vstack([to_photo.matrix(), [0, 0, 1]])
        seen = [replace(layer, matrix=layer.matrix_over(whole) @ square) for layer in paint]
        return [replace(self._placed(backdrop, to_photo, whole), flow=flow), *seen]

    def _view(self, frame: int) -> Similarity:
        return self.camera[frame] if self.camera else Similarity()

    def _posed(self, picture: _Picture, pose: Pose | None, frame: int, box: Box) -> Layer:
        to_photo = self._view(frame).inverse()
        if pose is None or not pose.bends:
            return self._placed(picture, pose.similarities[frame].inverse().after(to_photo) if pose else to_photo, box)
        rows, columns = (math.ceil(_BEND_CELLS * side / max(box.size)) for side in box.size)
        cells = to_complex(box.cell_centres(rows, columns).astype(float))
        flow = self._tensor(to_points(pose.backward(frame, to_photo(cells)) - cells))
        return replace(self._placed(picture, Similarity(), box), flow=flow)

    def _placed(self, picture: _Picture, to_photo: Similarity, box: Box) -> Layer:
        left, top = picture.box.left, picture.box.top
        matrix = Similarity(1, -complex(left, top)).after(to_photo).matrix()
        return Layer(picture.pixels, matrix, box=box, origin=(left, top), real=picture.real)

    def _tensor(self, field: np.ndarray) -> Tensor:
        return torch.tensor(field, dtype=torch.float32, device=self.device).movedim(2, 0)[None]

    def _picture(self, cutout: Cutout, shadow: Shadow | None, found: DraggedObject, pose: Pose, view: Box) -> _Picture:
        """The cutout on its shadow, with a clear margin. Where the frame cut it, it is drawn out as far as is seen."""
        own, cuts = cutout.box, find_cuts(found.mask, self.size)
        pixels, real = cutout.pixels, None
        if shadow:
            own = Box.around(np.vstack([own.corners, shadow.box.corners]))
            pixels = padded(pixels, cutout.box, own, cv2.BORDER_CONSTANT)
            real, darkness = pixels[..., 3].copy(), padded(shadow.darkness, shadow.box, own, cv2.BORDER_CONSTANT)
            pixels[..., 3] = ~cv2.multiply(~real, ~darkness, scale=1 / 255)
            real = cv2.compare(real, pixels[..., 3], cv2.CMP_EQ)
        travel = [np.abs(pose.paths(cut.points) - cut.points).max() for cut in cuts if cut.is_narrow]
        seen = view.grown(math.ceil(min(max(travel, default=0), max(self.size))))
        is_cut = [any(cut.inward == inward for cut in cuts) for inward in (1, 1j, -1, -1j)]  # in the order of a box
        drawn_out = Box(*np.where(is_cut, seen, own).tolist())
        box = Box(*np.where(is_cut, drawn_out, own.grown(_SAMPLING_REACH)).tolist())

        def framed(picture: np.ndarray) -> Tensor:
            picture = padded(padded(picture, own, drawn_out, cv2.BORDER_REPLICATE), drawn_out, box, cv2.BORDER_CONSTANT)
            return as_pixels(np.atleast_3d(picture)[None], self.device)

        return _Picture(framed(pixels), box, None if real is None else framed(real))

    def _shadows(self) -> list[Shadow]:
        return [held.shadow for held in self._objects if held.shadow]

    def _gap(self) -> np.ndarray:
        """uint8 `(H, W)`: 255 where the objects hid the background."""
        gap = np.zeros(self.size, np.uint8)
        for held in self._objects:
            own, halo = held.cutout.box, held.halo
            box = own.grown(halo).inside(Box.whole(self.size))
            outside = padded(held.cutout.alpha, own, box, cv2.BORDER_CONSTANT) < _FAINT
            gap[box.slices][cv2.distanceTransform(outside.view(np.uint8), cv2.DIST_L2, 3) <= halo] = 255
        for shadow in self._shadows():
            gap[shadow.box.slices][shadow.deep()] = 255
        return gap

    @cached_property
    def _backdrop(self) -> _Picture:
        """The background, continued over all that is seen."""
        background, whole, view = self.background, Box.whole(self.size), self._seen
        real = ~self.gap
        for shadow in self._shadows():
            real[shadow.box.slices][shadow.darkness > 0] = 0
        real = padded(real, whole, view, cv2.BORDER_CONSTANT)
        if view != whole:
            background = extend(background, view)
        return _Picture(as_pixels(background[None], self.device), view, as_pixels(real[None, ..., None], self.device))
