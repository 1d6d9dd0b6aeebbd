"""Decode stills and animated images through Pillow, as a viewer shows them."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

import cv2
import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from cvf.media.clips import Clip, frame_rate, stack
from cvf.media.colour import UNTAGGED, map_colours, needs_mapping
from cvf.media.limits import MAX_PIXELS, check_frame_size
from cvf.media.pictures import Loader, all_frames, last_frames

_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "PPM", "AVIF", "HEIF")
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")  # a phone's JPEG or HEIC has further images too, such as a depth map
_SHORTEST_GIF_DELAY, _GIF_DEFAULT_DELAY = 0.02, 0.1  # seconds: viewers show a GIF that asks for less at the latter


class ImageFile:
    """A still, an animation, or a TIFF that the user opened."""

    def __init__(self, image: Image.Image, name: str = "the image") -> None:
        check_frame_size(image.height, image.width)
        self.image, self.name = image, name
        self.size = (image.height, image.width)
        with naming_damage(name):
            self.indices = _frame_indices(image)
        self.is_still = len(self.indices) == 1

    def picture(self) -> np.ndarray:
        return self._load(self.indices[0])

    def frames(self) -> Iterator[np.ndarray]:
        return all_frames(self._loaders())

    def end(self, count: int | None) -> Clip:
        what = f"the frames of {self.name}"
        if self.is_still or self.image.format not in _ANIMATED:
            return last_frames(self._loaders(), count, what)
        frames, delays, wanted = [], [], self.indices[-(count or 0) :]
        with naming_damage(self.name):
            for index in self.indices:  # each is drawn over the one before, so there is no quicker way to the end
                delays.append(self._delay(index))
                if index >= wanted[0]:
                    frames.append(image_to_rgb(self.image))
        delays = self._as_shown(delays)
        return Clip(stack(frames, what), frame_rate(delays[:-1] or delays))  # the last is often held

    def delays(self) -> list[float]:
        """The seconds for which an animation shows each frame. Other files have none."""
        if self.is_still or self.image.format not in _ANIMATED:
            return []
        with naming_damage(self.name):
            return self._as_shown([self._delay(index) for index in self.indices])

    def _delay(self, index: int) -> float:
        self.image.seek(index)
        self.image.load()
        return self.image.info.get("duration", 0) / 1000

    def _as_shown(self, delays: list[float]) -> list[float]:
        is_too_fast = self.image.format == "GIF" and max(delays) < _SHORTEST_GIF_DELAY
        return [_GIF_DEFAULT_DELAY] * len(delays) if is_too_fast else delays

    def _loaders(self) -> list[Loader]:
        return [partial(self._load, index) for index in self.indices]

    def _load(self, index: int) -> np.ndarray:
        with naming_damage(self.name):
            if index != self.image.tell():
                self.image.seek(index)
            return image_to_picture(self.image)


def open_image(file: IO[bytes], name: str) -> Image.Image | None:
    """The file as an image, or None if it is some other kind of file."""
    Image.init()
    if "HEIF" not in Image.OPEN:  # the user may have registered pillow-heif, which can also write
        import pi_heif

        pi_heif.register_heif_opener()
    with naming_damage(name), warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            image = Image.open(file, formats=_FORMATS)
        except UnidentifiedImageError:
            return None
    if image.format == "HEIF" and _lacks_its_end(file):
        raise ValueError(f"{name} is truncated or damaged")
    return image


def image_to_rgb(image: Image.Image) -> np.ndarray:
    """Upright uint8 sRGB. Transparent parts show white."""
    return next(all_frames([partial(image_to_picture, image)]))


def image_to_picture(image: Image.Image) -> np.ndarray:
    """Upright `(H, W, C)`: uint8 sRGB, or the stored values if they have more bits and no colour profile."""
    check_frame_size(image.height, image.width)
    profile, tags = image.info.get("icc_profile"), image.info.get("nclx_profile", {})
    if not profile and (deep := _deep_colour_png(image)) is not None:
        return deep
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        values = np.asarray(image)
        if not (profile and image.mode.startswith("I;16")):
            return values[..., None]
        image = Image.fromarray(cv2.convertScaleAbs(values.astype(np.uint16), alpha=1 / 257))
    if image.has_transparency_data or image.mode == "P":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if profile and profile[16:20].strip() == image.mode.encode():  # the header names the profile's colour space
        srgb = ImageCms.createProfile("sRGB")
        image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    rgb = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    transfer, primaries = tags.get("transfer_characteristics", UNTAGGED), tags.get("color_primaries", UNTAGGED)
    if not profile and needs_mapping(transfer, primaries):
        return map_colours(rgb * np.uint16(257), transfer, primaries)
    return rgb


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise ValueError(f"{name} is past the limit of {MAX_PIXELS:,} pixels") from error
    except (OSError, SyntaxError, EOFError, IndexError, RuntimeError, ImageCms.PyCMSError) as error:
        raise ValueError(f"{name} is damaged ({error})") from error


def _lacks_its_end(file: IO[bytes]) -> bool:
    """Whether a HEIF file ends within its box of picture data. Its decoder would paint the missing tiles green."""
    length, start = file.seek(0, io.SEEK_END), 0
    while start < length:
        file.seek(start)
        size, kind = int.from_bytes(file.read(4)), file.read(4)
        if size == 1:  # a longer number follows
            size = int.from_bytes(file.read(8))
        if kind == b"mdat" or not size:  # 0 means up to the end
            return start + size > length
        start += size
    return False


def _frame_indices(image: Image.Image) -> list[int]:
    count, current, size = getattr(image, "n_frames", 1), image.tell(), image.size
    if image.format in _ANIMATED and count > 1:
        return list(range(bool(image.info.get("default_image")), count))  # an APNG may start with a cover
    if image.format != "TIFF":
        return [current]
    pages = []
    for index in range(count):
        image.seek(index)
        if image.size == size:  # and not a thumbnail
            pages.append(index)
    image.seek(current)
    return pages


def _deep_colour_png(image: Image.Image) -> np.ndarray | None:
    """All 16 bits of a colour PNG that is still unread, of which Pillow would keep the upper 8."""
    tiles = getattr(image, "tile", None)
    if image.format != "PNG" or not tiles or tiles[0].args not in ("RGB;16B", "RGBA;16B"):
        return None
    if "exif" in image.info or getattr(image, "is_animated", False):
        return None
    file = image.fp  # type: ignore[attr-defined]
    file.seek(0)
    bgr = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    return None if bgr is None else from_opencv(bgr)


def from_opencv(picture: np.ndarray) -> np.ndarray:
    """Grey, BGR or BGRA as `(H, W, C)` in our order."""
    picture = np.atleast_3d(picture)
    return picture[..., [2, 1, 0, 3][: picture.shape[-1]]] if picture.shape[-1] > 2 else picture
