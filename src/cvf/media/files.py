"""Open a file once, with the reader that its content calls for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np

from cvf.media.clips import Clip
from cvf.media.framing import Size
from cvf.media.images import ImageFile, open_image
from cvf.media.tiff_files import TiffFile
from cvf.media.video_files import open_video

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_MOTION_JPEG = (".mjpeg", ".mjpg")  # one JPEG after another, of which Pillow would see the first


class MediaFile(Protocol):
    """An open video or image, of which only the header has been read."""

    @property
    def size(self) -> Size:
        """Before any turn that the file asks for."""

    @property
    def is_still(self) -> bool: ...

    def picture(self) -> np.ndarray:
        """A still with all its bits, so that it can be scaled with the other frames of its video."""

    def frames(self) -> Iterator[np.ndarray]:
        """Every frame, as uint8 RGB."""

    def end(self, count: int | None) -> Clip:
        """The last `count` frames, or all."""


@contextmanager
def open_media(path: Path) -> Iterator[MediaFile]:
    with path.open("rb") as file:
        signature = file.read(4)
        file.seek(0)
        if not signature:
            raise ValueError(f"{path} is empty")
        if signature in _TIFF_SIGNATURES:
            yield TiffFile(file, path)
        elif path.suffix.lower() not in _MOTION_JPEG and (image := open_image(file, str(path))):
            yield ImageFile(image, str(path))
        else:
            with open_video(file, path) as video:
                yield video
