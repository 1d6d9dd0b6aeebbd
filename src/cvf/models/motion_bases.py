"""What the default denoiser's U-Net reads of the context, and the five motions that it mixes from it.

They are a cell's latest velocity, its mean velocity and its acceleration, then the camera's latest and mean velocity.
The U-Net moves each away from that plain meaning, cell by cell, by adding other motions that the context showed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from cvf.models.interfaces import Context
from cvf.motion import blur, upsample

LATEST, MEAN, ACCELERATION = range(3)
_LOCAL_BASES, _CAMERA_BASES = 3, 2
BASES = _LOCAL_BASES + _CAMERA_BASES

_APPEARANCE_MAPS = 7
_CHECK_MAPS = 7  # the two corrections, the course and its steadiness
_NEIGHBOURHOOD = 4  # cells each way that one mean is taken over
_SMOOTHING = 2.0  # cells
_BLEED = 2  # cells, over which optical flow carries a motion past its edge
_PRECISE_SOURCES = 7  # the neighbours on four sides, the two corrections and the course


class Window(NamedTuple):
    """A context of the length that the network reads, newest first. The oldest motion stands in for what it lacks."""

    velocities: Tensor  # (B, length, 2, h, w)
    camera: Tensor
    is_real: Tensor  # bool (B, length, 1, 1)
    appearance: Tensor
    course: Tensor
    steadiness: Tensor
    corrections: Tensor


@dataclass(frozen=True)
class MotionBases:
    """For `length` velocities. `precise` is as in `ConvDenoiser`."""

    length: int
    precise: bool

    @property
    def input_maps(self) -> int:
        return 7 * self.length + _APPEARANCE_MAPS + 1 + (_CHECK_MAPS if self.precise else 0)

    @property
    def mix_maps(self) -> int:
        if self.precise:
            return _LOCAL_BASES * (3 * self.length + _PRECISE_SOURCES) + _CAMERA_BASES * self.length
        return _LOCAL_BASES * (self.length + _CAMERA_BASES + 1)

    def window(self, context: Context) -> Window:
        assert context.appearance is not None and context.course is not None and context.steadiness is not None
        assert context.length is not None and context.camera is not None and context.corrections is not None
        ages, count = torch.arange(self.length, device=context.length.device), context.length[:, None]
        clips, chosen = (
            torch.arange(len(count), device=count.device)[:, None],
            -1 - ages.minimum(count - 1).clamp(min=0),
        )
        # A single still has no velocity to stand in, and gets the zero that is put in front.
        velocities, camera = (
            F.pad(each, (0,) * 6 + (1, 0))[clips, chosen] for each in (context.latents, context.camera)
        )
        return Window(
            velocities=velocities,
            camera=camera,
            is_real=(ages < count)[..., None, None],
            appearance=context.appearance,
            course=context.course,
            steadiness=context.steadiness,
            corrections=context.corrections,
        )

    def describe(self, seen: Window, scale: Tensor) -> Tensor:
        """The U-Net's input. Motion is relative to the clip's `scale`, so that fast and slow footage look alike."""
        velocities = seen.velocities
        mean, energy = velocities.mean(1), velocities.square().sum(2)
        motion = _asinh(torch.cat([seen.camera, velocities - seen.camera], 1).flatten(1, 2) / scale)
        agreement = 2 * (velocities * mean[:, None]).sum(2) / (energy + mean.square().sum(1, keepdim=True) + 1e-3)
        log_energy, log_scale = (energy + 1e-3).log() / 4, scale.log().expand_as(energy[:, :1])
        maps = [motion, log_energy, agreement, seen.is_real.expand_as(energy), seen.appearance, log_scale]
        if self.precise:
            checks = torch.cat([2 * seen.corrections.flatten(1, 2), seen.course - mean], 1)
            maps += [_asinh(checks / scale), seen.steadiness]
        return torch.cat(maps, 1)

    def mixed(self, seen: Window, mix: Tensor) -> Tensor:
        """The bases `(B, 5, 2, h, w)`, for the U-Net's output `mix`. Where that is zero they are the plain ones."""
        velocities = seen.velocities
        latest, mean = velocities[:, 0], velocities.mean(1)
        local = torch.stack([latest, mean, (latest - velocities[:, -1]) / 2], 1)
        cameras = torch.stack([seen.camera[:, 0], seen.camera.mean(1)], 1)
        if self.precise:
            sources = _precise_sources(seen)
            mix, camera_mix = mix.tensor_split([-_CAMERA_BASES * self.length], 1)
            cameras = cameras + _weighted(seen.camera, camera_mix.mean((2, 3), keepdim=True))
        else:
            neighbourhood = upsample(F.avg_pool2d(mean, _NEIGHBOURHOOD), mean.shape[-2:])
            sources = torch.cat([velocities, cameras, neighbourhood[:, None]], 1)
        return torch.cat([local + _weighted(sources, mix), cameras], 1)


def _asinh(x: Tensor) -> Tensor:
    """torch's own takes seven times as long on a CPU."""
    return (x.abs() + (x.square() + 1).sqrt()).log().copysign(x)


def _precise_sources(seen: Window) -> Tensor:
    """Each step of the camera; each of a cell against it, as measured and smoothed; and what would mend the latest."""
    own, latest = seen.velocities - seen.camera, seen.velocities[:, 0]
    padded, inner = F.pad(latest, [_BLEED] * 4, "replicate"), slice(_BLEED, -_BLEED)
    sides = (slice(None, -2 * _BLEED), slice(2 * _BLEED, None))
    others = [padded[..., inner, side] for side in sides] + [padded[..., side, inner] for side in sides] + [seen.course]
    with torch.autocast(own.device.type, enabled=False):
        smooth = blur(own, _SMOOTHING)
    return torch.cat([seen.camera, own, smooth, torch.stack(others, 1) - latest[:, None], seen.corrections], 1)


def _weighted(sources: Tensor, mix: Tensor) -> Tensor:
    """Sums `(B, k, 2, h, w)` of `sources` `(B, n, 2, h, w)`, under the weights `mix` `(B, k n, h, w)`."""
    weights = mix.unflatten(1, (-1, sources.shape[1], 1))
    return (weights * sources[:, None]).sum(2) / 2
