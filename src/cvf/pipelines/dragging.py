"""Motion from trajectories: the layers of each frame of a dragged photo."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from cvf.models.interfaces import Animator
from cvf.models.outlining import stability
from cvf.models.segmenter import Segmenter
from cvf.pipelines.dense_motion import DenseMotion
from cvf.pipelines.direction import Direction
from cvf.render import Layer
from cvf.scene import DraggedObject, LayeredPhoto, Outliner, common_motion, find_objects
from cvf.scene.anchors import pose_background
from cvf.scene.similarity import fit_similarity

_STILL = 0.05  # pixels: a path that goes less far is a pin
_NUDGE = 1.5  # pixels: a shorter drag opens no gap, so nothing is cut out for it
_FEW_PATHS = 4  # up to this many are taken to be drawn by hand. More are a video's tracks, which the network completes
_SHORT_MOVE = 0.06  # of the long side: among many tracks, a shorter move opens a gap that stretching closes unseen
_LEAST_STABILITY = 0.5  # of the animator's own outline: one in twenty vaguer ones is right
_CONFIRMING = 3  # tracks, since any two fit a similarity
_STRAY = 0.3  # of the longest move: a track that differs by less may still be part of the same motion
_PLAUSIBLE_SCALES = (0.7, 1.4)


@dataclass(frozen=True)
class _ModelOutliner:
    """The animator's outline, which the segmenter, if there is one, takes as a hint."""

    animator: Animator
    segmenter: Segmenter | None

    @property
    def is_reliable(self) -> bool:
        return self.segmenter is not None

    def __call__(self, photo: np.ndarray, point: np.ndarray, pins: np.ndarray) -> np.ndarray | None:
        if self.segmenter:
            return self.segmenter.outline(photo, point, pins, self.animator.outline(photo, point, decide=False))
        logits = self.animator.outline(photo, point)
        return logits if stability(torch.from_numpy(logits)) >= _LEAST_STABILITY else None


def make_outliner(animator: Animator, segmenter: Segmenter | None) -> Outliner | None:
    return _ModelOutliner(animator, segmenter) if animator.finds_objects else None


class DraggedPhoto:
    """Objects follow their own paths. The background follows the camera and the paths that hold no object."""

    @torch.inference_mode()
    def __init__(
        self,
        photo: np.ndarray,
        direction: Direction,
        animator: Animator,
        outliner: Outliner | None,
        device: torch.device,
    ) -> None:
        self.animator = animator
        size, paths, camera = (photo.shape[0], photo.shape[1]), direction.paths, direction.camera
        unmasked = np.array([mask is None for mask in direction.masks], bool)
        if outliner and (agreed := common_motion(paths[:, unmasked], size)):
            paths = np.array([view.inverse()(now) for view, now in zip(agreed, paths)])
            camera = [theirs.after(ours) for theirs, ours in zip(camera, agreed)] if camera else agreed

        travel = np.abs(paths - paths[0]).max(0)
        self._moving = travel > _STILL
        self._tracked = outliner is None or (self._moving & unmasked).sum() > _FEW_PATHS
        wanted = travel > (_SHORT_MOVE * max(size) if self._tracked else _NUDGE)
        objects = find_objects(photo, paths, direction.masks, wanted, outliner)
        if self._tracked:
            objects = _against_background(objects, paths)
        if self._tracked and not (outliner and outliner.is_reliable):
            objects = _confirmed(objects, paths)
        self.scene = LayeredPhoto(photo, objects, paths, camera, device)

    def frames(self) -> Iterator[list[Layer]]:
        for frame, background in enumerate(self._backgrounds(), 1):
            yield background + self.scene.object_layers(frame)

    def _backgrounds(self) -> Iterator[list[Layer]]:
        scene = self.scene
        paths, moving = scene.paths[:, scene.on_background], self._moving[scene.on_background].any()
        if moving and self._tracked:
            yield from DenseMotion(scene, paths, self.animator).layers()
        else:
            pose = pose_background(paths, scene.size) if moving else None
            yield from ([scene.background_layer(frame, pose)] for frame in range(1, len(paths)))


def _against_background(objects: list[DraggedObject], paths: np.ndarray) -> list[DraggedObject]:
    """`objects` without the tracks that move as the background does. A tracker's corners lie on outlines."""
    outside = _outside(objects, paths)
    if outside.sum() < _CONFIRMING:
        return objects
    expected = np.array([fit_similarity(paths[0, outside], now[outside], _PLAUSIBLE_SCALES)(paths[0]) for now in paths])
    is_own = np.abs(paths - expected).max(0) >= _STRAY * np.abs(paths - paths[0]).max(0)
    for found in objects:
        if found.given is None:
            found.members = [index for index in found.members if is_own[index]]
    return [found for found in objects if found.members]


def _outside(objects: list[DraggedObject], paths: np.ndarray) -> np.ndarray:
    """For each path, whether it holds none of `objects`."""
    return ~np.isin(range(paths.shape[1]), [index for found in objects for index in found.members])


def _confirmed(objects: list[DraggedObject], paths: np.ndarray) -> list[DraggedObject]:
    """Among many tracks, a wrong outline does more harm than none. A right one explains all that moves much."""
    given = [found for found in objects if found.given is not None]
    travel = np.abs(paths - paths[0]).max(0)
    if (travel[_outside(objects, paths)] > _STRAY * travel.max()).any():
        return given
    return (
        objects
        if all(found.given is not None or _moves_as_one(paths[:, found.members]) for found in objects)
        else given
    )


def _moves_as_one(paths: np.ndarray) -> bool:
    misses = np.array([fit_similarity(paths[0], now, _PLAUSIBLE_SCALES)(paths[0]) - now for now in paths])
    return paths.shape[1] >= _CONFIRMING and bool(np.abs(misses).max() <= _STRAY * np.abs(paths - paths[0]).max())
