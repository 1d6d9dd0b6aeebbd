"""SAM 2.1 (Ravi et al., 2024), which outlines the object under a point."""

from typing import TYPE_CHECKING

from torch import nn

if TYPE_CHECKING:
    from transformers import Sam2Model


class Segmenter(nn.Module):
    """Holds SAM as `sam`."""

    def __init__(self, sam: "Sam2Model") -> None:
        super().__init__()
        self.sam = sam
