"""Decode stills, animated images and folders of frames as a viewer shows them."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from cvf.media.limits import MAX_PIXELS, check_frame_size

IMAGE_SUFFIXES = {
    ".apng",
    ".avif",
    ".bmp",
    ".gif",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
}
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "PPM", "AVIF")


def image_to_rgb(image: Image.Image) -> np.ndarray:
    """Upright uint8 sRGB. Transparent parts show white."""
    check_frame_size(image.height, image.width)
    profile, image = image.info.get("icc_profile"), ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        values = np.asarray(image, np.float32)
        top = {"F": 1, "I": 65535 if values.max() > 255 else 255}.get(image.mode, 65535)
        if not (values.min() >= 0 and values.max() <= top):
            raise ValueError(f"an image of mode {image.mode} must lie in 0-{top}, got {values.min()} to {values.max()}")
        image = Image.fromarray((values * (255 / top)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if profile and profile[16:20].strip() == image.mode.encode():  # the header names the profile's colour space
        image = (
            ImageCms.profileToProfile(image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB")
            or image
        )
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image | None]:
    """The file as an image, or None if it is some other kind of file."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=_FORMATS)
    except UnidentifiedImageError:
        yield None
        return
    except Image.DecompressionBombError as error:
        raise ValueError(f"{path} is past the limit of {MAX_PIXELS:,} pixels") from error
    except PermissionError:
        raise
    except OSError as error:
        raise ValueError(f"{path} is damaged ({error})") from error
    with image:
        check_frame_size(image.height, image.width)
        try:
            yield image
        except (OSError, SyntaxError, EOFError, IndexError, ImageCms.PyCMSError) as error:
            raise ValueError(f"{path} is damaged ({error})") from error


def image_frames(image: Image.Image, last: int | None = None) -> Iterator[tuple[np.ndarray, float]]:
    """Each frame (or the `last` few) and how many milliseconds it is shown; 0 for a still."""
    count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)  # a phone's JPEG may carry a depth map
    for index in range(max(0, count - (last or count)), count):
        image.seek(index)
        yield image_to_rgb(image), float(image.info.get("duration", 0)) * (count > 1)


def frame_files(folder: Path) -> list[Path]:
    """The images in `folder`, with 2 before 10. Hidden files and other kinds are left out."""
    files = [p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith(".")]
    numbered = [path for path in files if re.search(r"\d", path.stem)]  # leaves out a stray cover.jpg
    return sorted(numbered or files, key=natural_order)


def natural_order(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part.lower() for index, part in enumerate(re.split(r"(\d+)", str(path)))]
