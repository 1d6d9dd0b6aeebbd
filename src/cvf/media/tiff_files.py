"""TIFF files: a photo, or a stack of frames from a scientific camera."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import tifffile
from PIL import Image

from cvf.media.arrays import NO_PHYSICAL_VALUES
from cvf.media.clips import Clip
from cvf.media.images import from_opencv, image_to_picture, naming_damage, open_image
from cvf.media.limits import check_frame_size
from cvf.media.pictures import Loader, all_frames, last_frames

_ORIENTATION = 274  # the tag's number


class TiffFile:
    """The pages of the content, without thumbnails, masks and the smaller levels of a pyramid.

    Pillow knows palettes, profiles and compressions, but cuts colour to 8 bits. So deeper pages go through tifffile.
    """

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self.file, self.path = file, path
        with self._naming_damage():
            tiff = tifffile.TiffFile(file)
            pages = [page.aspage() for page in tiff.pages]
            imagej = tiff.imagej_metadata or {}
            file.seek(tiff.pages.next_page_offset or 0)
            goes_on = any(file.read(tiff.tiff.offsetsize))  # tifffile stops without an error at a missing page
        if not pages or goes_on:
            raise ValueError(f"{path} is truncated or damaged after {len(pages)} pages")
        if imagej.get("images", 1) > len(pages):
            raise ValueError(f"{path} is an ImageJ stack past 4 GB, which is not supported: save its frames apart")
        if sum(imagej.get(axis, 1) > 1 for axis in ("channels", "slices", "frames")) > 1:
            raise ValueError(f"{path} is a hyperstack, which is not supported: save one channel and slice, or RGB")
        pages = [page for page in pages if not (page.is_reduced or page.is_mask)]
        if not pages:
            raise ValueError(f"{path} shows only a preview, as a raw photo does: export it as JPEG, PNG or TIFF")
        widest = max(page.imagewidth for page in pages)
        self.pages = [page for page in pages if page.imagewidth > widest * 3 // 4]  # thumbnails often lack their flag
        for page in self.pages:
            check_frame_size(page.imagelength, page.imagewidth)
        self.size = (self.pages[0].imagelength, self.pages[0].imagewidth)
        self.is_still = len(self.pages) == 1

    def picture(self) -> np.ndarray:
        return self._load(self.pages[0])

    def frames(self) -> Iterator[np.ndarray]:
        return all_frames(self._loaders())

    def end(self, count: int | None) -> Clip:
        return last_frames(self._loaders(), count, f"the pages of {self.path}")

    def _loaders(self) -> list[Loader]:
        return [partial(self._load, page) for page in self.pages]

    @cached_property
    def _image(self) -> Image.Image | None:
        return open_image(self.file, str(self.path))

    def _load(self, page: tifffile.TiffPage) -> np.ndarray:
        is_grey = page.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.MINISWHITE)
        is_rgb = page.photometric == tifffile.PHOTOMETRIC.RGB
        is_plain = is_grey or is_rgb
        has_alpha = page.extrasamples in ((tifffile.EXTRASAMPLE.ASSOCALPHA,), (tifffile.EXTRASAMPLE.UNASSALPHA,))
        if is_plain and page.samplesperpixel - has_alpha not in ((1, 3) if is_grey else (3, 4)):
            raise ValueError(f"{self.path} has {page.samplesperpixel} channels. {NO_PHYSICAL_VALUES}")
        is_deep = page.dtype is not None and page.dtype.itemsize > 1
        is_finished = page.iccprofile and page.dtype == np.uint16
        if (not is_plain or not is_deep or is_finished) and self._image:
            with naming_damage(str(self.path)):
                self._image.seek(page.index)
                return image_to_picture(self._image)
        if not is_plain:
            raise ValueError(f"{self.path} is a TIFF of a kind that is not supported: save it as RGB or grey")
        if page.compression not in tifffile.TIFF.DECOMPRESSORS or page.predictor not in tifffile.TIFF.UNPREDICTORS:
            return self._through_opencv(page)
        return self._through_tifffile(page)

    def _through_tifffile(self, page: tifffile.TiffPage) -> np.ndarray:
        with self._naming_damage():
            values = page.asarray()
        values = np.moveaxis(values, 0, -1) if page.axes.startswith("S") else np.atleast_3d(values)
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            values = (1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max) - values
        return _upright(values, int(page.tags.valueof(_ORIENTATION, 1)))

    def _through_opencv(self, page: tifffile.TiffPage) -> np.ndarray:
        """For compressions such as LZW, which tifffile leaves to a large optional package."""
        decoded, pictures = False, []
        if not page.axes.startswith("S"):  # OpenCV garbles separate planes
            content = np.memmap(self.file, np.uint8, "r")
            decoded, pictures = cv2.imdecodemulti(content, cv2.IMREAD_UNCHANGED, None, (page.index, page.index + 1))
        if not decoded:
            raise ValueError(f"{self.path} is damaged, or its compression is not supported: save it uncompressed")
        return from_opencv(pictures[0])

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except NotImplementedError as error:
            raise ValueError(f"{self.path} is a TIFF of a kind that is not supported ({error})") from error
        except (ValueError, IndexError, KeyError, struct.error, zlib.error) as error:
            raise ValueError(f"{self.path} is damaged ({error})") from error


def _upright(picture: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        picture = picture.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        picture = picture[:, ::-1]
    return picture[::-1] if orientation in (3, 4, 7, 8) else picture
