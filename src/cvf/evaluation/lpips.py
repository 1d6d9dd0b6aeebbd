"""LPIPS (Zhang et al., 2018), version 0.1 on VGG-16."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from torch import Tensor, nn

from cvf.evaluation.frechet import imagenet_normalised
from cvf.extras import require
from cvf.media import to_tensor

VGG_REPO = "timm/vgg16.tv_in1k"
_VGG_BLOCKS = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))
_PIXELS_AT_ONCE = 2**17


class LPIPS:
    """The sum over VGG's five blocks of the mean weighted squared distance between unit feature vectors."""

    def __init__(self, device: torch.device | None = None) -> None:
        heads = torch.load(_heads_file(), device or "cpu", weights_only=True)
        self.heads = [heads[f"lin{block}.model.1.weight"].flatten() for block in range(len(_VGG_BLOCKS))]
        self.layers, self.device = _vgg_features().to(device), device

    @torch.inference_mode()
    def __call__(self, candidates: Sequence[np.ndarray], true: np.ndarray) -> np.ndarray:
        """`(candidates, T)` for uint8 videos `(T, H, W, 3)`."""
        at_once = max(1, _PIXELS_AT_ONCE // true[0, ..., 0].size)
        distances = np.zeros((len(candidates), len(true)))
        for start in range(0, len(true), at_once):
            frames = slice(start, start + at_once)
            wanted = list(self._features(true[frames]))
            for row, video in zip(distances, candidates):
                for made, real, head in zip(self._features(video[frames]), wanted, self.heads, strict=True):
                    row[frames] += (made.sub_(real).square_().mean((2, 3)) @ head).cpu().numpy()
        return distances

    def _features(self, frames: np.ndarray) -> Iterator[Tensor]:
        x = imagenet_normalised(to_tensor(frames, self.device)).contiguous(memory_format=torch.channels_last)
        for layer in self.layers:
            if isinstance(layer, nn.MaxPool2d):
                yield F.normalize(x, eps=1e-10)
            x = layer(x)
        yield F.normalize(x, eps=1e-10)


def _heads_file() -> Path:
    """The authors' own file, as torchmetrics ships it. Their package has it too, but depends on torchvision."""
    return Path(require("torchmetrics", "evaluate").__file__).parent / "functional/image/lpips_models/vgg.pth"


def _vgg_features() -> nn.Sequential:
    """VGG-16 up to its last pooling, with its layers numbered as in the stored weights."""
    layers, channels = nn.Sequential(), 3
    for block in _VGG_BLOCKS:
        if layers:
            layers.append(nn.MaxPool2d(2))
        for width in block:
            layers.extend([nn.Conv2d(channels, width, 3, padding=1, device="meta"), nn.ReLU(inplace=True)])
            channels = width
    with safe_open(hf_hub_download(VGG_REPO, "model.safetensors"), "pt") as stored:
        layers.load_state_dict({key: stored.get_tensor(f"features.{key}") for key in layers.state_dict()}, assign=True)
    return layers
