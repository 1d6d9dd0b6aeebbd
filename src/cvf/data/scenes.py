"""Generated scenes: cut-outs moving over a background, with exact flow, occlusion and uncovered pixels.

They teach what a few hundred real clips cannot: long moves, clean edges, filling, and a background that stays put.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cvf.data.objects import ObjectBank
from cvf.data.windows import WindowSampler


class GeneratedPair(NamedTuple):
    before: np.ndarray  # uint8 (H, W, 3)
    after: np.ndarray
    known: np.ndarray  # (H, W): 0 where nobody knows what `after` should show
    displacement: np.ndarray  # (H, W, 2)
    points: np.ndarray  # (N, 2): places that a person might drag or pin
    panning: bool


class _Piece(NamedTuple):
    texture: np.ndarray
    mask: np.ndarray
    motion: np.ndarray  # (2, 3)


def generate_scene(windows: WindowSampler, objects: ObjectBank | None, rng: np.random.Generator) -> GeneratedPair:
    """Either a real object leaves its place in its own frame, or cut-outs move over another frame."""
    found = _real_object(windows, objects, rng) if objects and rng.random() < 0.65 else None
    background = found[0] if found else windows.draw(rng).frames([0])[0]
    height, width = background.shape[:2]
    panning = not found and rng.random() < 0.1
    whole = np.ones((height, width), np.uint8)
    layers = [_Piece(background, whole, _motion(whole, 0.08, rng) if panning else np.eye(2, 3))]
    if found:
        mask = cv2.dilate(found[1], np.ones((5, 5)))  # outlines tend to clip hair, legs and other thin parts
        layers.append(_Piece(background, mask, _motion(mask, 0.25, rng)))
    for index in range(0 if found else rng.choice([1, 1, 2, 3])):
        texture, mask = _cut_out(windows, objects, rng)
        layers.append(
            _Piece(texture, mask, _motion(mask, 0.3, rng) if index == 0 or rng.random() < 0.6 else np.eye(2, 3))
        )
    if layers[1].mask.mean() < 0.06 and rng.random() < 0.4:  # look-alikes that stay put
        for shift in rng.integers(-height // 2, height // 2, (rng.integers(1, 4), 2)):
            texture, mask = (np.roll(part, shift, (0, 1)) for part in (layers[1].texture, layers[1].mask))
            layers.append(_Piece(texture, mask, np.eye(2, 3)))
    layers[1:] = sorted(layers[1:], key=lambda layer: _moves(layer))  # moving cut-outs pass in front

    grid = np.dstack([*np.meshgrid(np.arange(width), np.arange(height)), whole]).astype(np.float32)
    before, after, owner = background.copy(), background.copy(), np.zeros_like(whole)
    displacement, known = np.zeros((height, width, 2), np.float32), whole.copy()
    for index, (texture, mask, motion) in enumerate(layers):
        alpha = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), rng.uniform(0.3, 1.0))
        moved = cv2.warpAffine(texture, motion, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        moved_alpha = cv2.warpAffine(alpha, motion, (width, height), borderMode=cv2.BORDER_REPLICATE)
        before = cv2.blendLinear(texture, before, alpha, 1 - alpha)
        after = cv2.blendLinear(moved, after, moved_alpha, 1 - moved_alpha)
        cv2.copyTo(cv2.transform(grid, motion - np.eye(2, 3)), mask, displacement)
        owner[mask > 0] = index
        if found and _moves(layers[index]):
            known = ((cv2.dilate(mask, np.ones((5, 5))) == 0) | (moved_alpha > 0.9)).astype(np.uint8)

    counts = [rng.integers(5, 8) if panning else rng.choice([0, 0, 1, 1, 2, 3])]
    counts += [rng.choice([1, 1, 1, 2, 3]) if _moves(layer) else int(rng.random() < 0.3) for layer in layers[1:]]
    points = [np.zeros((0, 2))]
    for index, count in enumerate(counts):
        inside = np.flatnonzero(cv2.erode((owner == index).astype(np.uint8), np.ones((5, 5))))
        if len(inside):
            points.append(np.stack(np.divmod(rng.choice(inside, count), width)[::-1], 1))
        elif index and _moves(layers[index]):  # nothing left to take hold of
            return generate_scene(windows, objects, rng)
    scene = GeneratedPair(before, after, known, displacement, np.concatenate(points).astype(int), panning)
    return _mirrored(scene) if rng.random() < 0.5 else scene


def _moves(layer: _Piece) -> bool:
    return bool(layer.motion[:, 2].any())


def _mirrored(scene: GeneratedPair) -> GeneratedPair:
    before, after, known, displacement = (
        cv2.flip(part, 1) for part in (scene.before, scene.after, scene.known, scene.displacement)
    )
    points = scene.points * [-1, 1] + [before.shape[1] - 1, 0]
    return GeneratedPair(before, after, known, displacement * np.array([-1, 1], np.float32), points, scene.panning)


def _motion(mask: np.ndarray, reach: float, rng: np.random.Generator) -> np.ndarray:
    """A shift of up to `reach` of the frame's height, now and then with a little turn and zoom."""
    x, y, width, height = cv2.boundingRect(mask)
    length, angle, turning = rng.uniform(0.1, 1) * reach * len(mask), rng.uniform(0, 2 * np.pi), rng.random() < 0.15
    turn, zoom = turning * rng.normal(0, 0.1 * length), 1 + turning * rng.normal(0, 0.002 * length)
    motion = cv2.getRotationMatrix2D((x + width / 2, y + height / 2), turn, zoom)
    motion[:, 2] += length * np.cos(angle), length * np.sin(angle)
    return motion


def _real_object(
    windows: WindowSampler, objects: ObjectBank, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray] | None:
    """A frame and the mask of an object in it, zoomed, turned and recoloured so that neither is learned by heart."""
    if not (found := objects.draw(windows.draw(rng).video, rng)):
        return None
    x, y, width, height = cv2.boundingRect(found[1])
    size, room = found[1].shape[::-1], 0.6 / (width * height / found[1].size) ** 0.5
    zoom = np.exp(rng.uniform(-0.1, np.log(np.clip(room, 1.1, 2))))
    view = cv2.getRotationMatrix2D((x + width / 2, y + height / 2), rng.normal(0, 6), zoom)
    view[:, 2] += rng.normal(0, 8, 2)
    frame, mask = (cv2.warpAffine(part, view, size, borderMode=cv2.BORDER_REFLECT) for part in found)
    colours = np.eye(3) * rng.uniform(0.7, 1.2) + rng.normal(0, 0.08, (3, 3))
    return cv2.transform(frame, colours[rng.permutation(3)] if rng.random() < 0.2 else colours), mask


def _cut_out(
    windows: WindowSampler, objects: ObjectBank | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A real object, or a random shape cut from a random frame."""
    if objects and rng.random() < 0.3 and (found := _real_object(windows, objects, rng)) and found[1].mean() < 0.25:
        return found
    texture = windows.draw(rng).frames([0])[0]
    return texture, random_shape(texture.shape[:2], rng)


def random_shape(size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """A uint8 mask of `size` `(height, width)` with a polygon or a blob somewhere in it."""
    if rng.random() < 0.35:  # a polygon
        corners = rng.integers(3, 9)
        angles = (np.arange(corners) + rng.uniform(-0.3, 0.3, corners)) * 2 * np.pi / corners
        radii = rng.uniform(0.7, 1.3, corners)
    else:  # a blob, from round to lobed
        angles, waves = np.linspace(0, 2 * np.pi, 64), np.arange(2, 7)[:, None]
        swell = rng.normal(0, rng.uniform(0, 0.5), waves.shape) / waves
        radii = np.exp((swell * np.cos(waves * angles + rng.uniform(0, 2 * np.pi, waves.shape))).sum(0))
    outline = np.stack([np.cos(angles), np.sin(angles)], 1) * radii[:, None] * rng.uniform(0.08, 0.34, 2) * size[0]
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 180), 1)[:, :2]
    outline = outline @ turn + rng.uniform(0.15, 0.85, 2) * size[::-1]
    return cv2.fillPoly(np.zeros(size, np.uint8), [outline.round().astype(np.int32)], 1)
