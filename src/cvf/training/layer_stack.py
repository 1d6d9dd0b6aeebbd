"""A clip's layers as tensors of one size, so that training can draw a whole batch of clips at once."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cvf.media import to_tensor
from cvf.motion import FLOW_STRIDE, cell_centres
from cvf.motion.rigidity import NearlyRigid
from cvf.render import Layer, draw, every_nth_pixel, render
from cvf.scene.layered_clip import ObservedClip, thing_alpha, thing_weight
from cvf.scene.uncovering import uncover

STEP = 2  # every second pixel each way is drawn: a quarter of the work, and an unbiased estimate of a loss
_THINGS = 2  # the largest. Few clips have more


class LayerStack(NamedTuple):
    picture: Tensor  # uint8 (B, H, W, 3): the last frame, without what is fixed to the screen
    background: Tensor  # the same, without the things either
    alphas: Tensor  # uint8 (B, things, H, W): zero for a thing that a clip does not have
    weights: Tensor  # (B, 1 + things, h, w): the share of each cell that the background and each thing hold

    @classmethod
    def of(cls, footage: ObservedClip) -> "LayerStack":
        """Of one clip at the working size, without the batch axis. What things hide is filled without texture."""
        layout, background = footage.layout, footage.picture.copy()
        alphas = np.zeros((_THINGS, *footage.visible.shape), np.uint8)
        weights = np.zeros((1 + _THINGS, *layout.background.shape), np.float32)
        weights[0] = layout.background
        for index, thing in enumerate(things := layout.things[:_THINGS]):
            alphas[index] = thing_alpha(thing.mask, thing.mask.shape)
            weights[1 + index] = thing_weight(thing.mask)
        if things:
            uncover(background, alphas.max(0) == 255, footage.sources(things), reveal=0)
        return cls(*map(torch.tensor, (footage.picture, background, alphas, weights)))

    def draw(self, displacement: Tensor) -> Tensor:
        """Frames `(B, T, 3, H / STEP, W / STEP)`, in which each layer follows `displacement` `(B, T, 2, h, w)`."""
        count, size = displacement.shape[1], (self.picture.shape[1] // STEP, self.picture.shape[2] // STEP)

        def layer(pixels: Tensor, weight: Tensor, moves: Tensor) -> Layer:
            centres = cell_centres(moves, FLOW_STRIDE)
            motion = NearlyRigid(weight.repeat_interleave(count, 0))(moves.flatten(0, 1))
            return Layer(pixels.repeat_interleave(count, 0), every_nth_pixel(STEP), motion.sources(centres) - centres)

        with torch.autocast(displacement.device.type, enabled=False):
            frames = render([layer(to_tensor(self.background), self.weights[:, 0], displacement)], size)
            frames = frames.unflatten(0, (-1, count))
            for alpha, weight in zip(self.alphas.unbind(1), self.weights[:, 1:].unbind(1)):
                if len(clips := alpha.flatten(1).amax(1).nonzero()[:, 0]):
                    opacity = alpha[clips, None] / 255
                    pixels = torch.cat([opacity * to_tensor(self.picture[clips]), opacity], 1)
                    drawn = draw(frames[clips].flatten(0, 1), [layer(pixels, weight[clips], displacement[clips])])
                    frames = frames.index_copy(0, clips, drawn.unflatten(0, (-1, count)))
        return frames
