"""SAM 2.1 (Ravi et al., 2024), which outlines the object under a point."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import torch
from torch import nn

from cvf.hardware import has_bfloat16

if TYPE_CHECKING:
    from transformers import Sam2Model

IMAGE_SIZE = 512  # half the side that SAM was trained at, for a quarter of the work
_FEATURE_STRIDES = (4, 8, 16)  # of the three maps that the mask decoder reads


class Segmenter(nn.Module):
    """Holds SAM as `sam`, set up for square images of `IMAGE_SIZE`."""

    def __init__(self, sam: "Sam2Model") -> None:
        super().__init__()
        self.sam = sam

    @property
    def device(self) -> torch.device:
        return self.sam.device

    @property
    def dtype(self) -> torch.dtype:
        return self.sam.dtype

    @staticmethod
    def check_config(config: dict[str, Any], name: object) -> None:
        if config.get("model_type") not in ("sam2", "sam2_video"):
            raise ValueError(f"{name} does not hold SAM 2 in transformers' format, as facebook/sam2.1-hiera-tiny does")

    @classmethod
    def from_pretrained(
        cls, folder: str | os.PathLike[str], *, dtype: torch.dtype | Literal["auto"] | None = None, device: str = "cpu"
    ) -> Self:
        """Load SAM from a local folder: by default in bfloat16, if that is native on the `device` it is meant for."""
        from transformers import Sam2Config, Sam2Model

        stored = json.loads(Path(folder, "config.json").read_bytes())
        cls.check_config(stored, folder)
        # Meta's checkpoints are of the video model, which holds the image model.
        config = Sam2Config(**{key: stored[key] for key in Sam2Config.sub_configs if key in stored})
        config.vision_config.backbone_config.image_size = [IMAGE_SIZE, IMAGE_SIZE]
        config.vision_config.backbone_feature_sizes = [[IMAGE_SIZE // stride] * 2 for stride in _FEATURE_STRIDES]
        config.prompt_encoder_config.image_size = IMAGE_SIZE
        dtype = dtype or (torch.bfloat16 if has_bfloat16(device) else torch.float32)
        with _quiet():
            sam, report = Sam2Model.from_pretrained(
                folder, config=config, dtype=dtype, use_safetensors=True, output_loading_info=True
            )
        if report["missing_keys"]:
            raise ValueError(f"the weight {min(report['missing_keys'])} is missing")
        return cls(sam).eval()

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        with _quiet():
            self.sam.save_pretrained(folder)


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the progress bars that transformers shows for reading and writing local files."""
    from transformers.utils import logging

    def hidden(factory: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return factory(*args, **kwargs | {"disable": True})

    previous = logging.set_tqdm_hook(hidden)
    try:
        yield
    finally:
        logging.set_tqdm_hook(previous)
