"""Show any colours on an ordinary screen. FFmpeg's own mapping takes seconds to set up and turns white to grey."""

from functools import cache

import cv2
import numpy as np

# Transfer functions and primaries go by their numbers in ITU-T H.273, as FFmpeg and HEIF files give them.
UNTAGGED = 2
LINEAR, PQ, HLG = 8, 16, 18
BT709, BT601, BT2020, DCI_P3, DISPLAY_P3 = 1, 6, 9, 11, 12
LIMITED_RANGE, FULL_RANGE = 1, 2  # FFmpeg's numbers for them

_P3 = ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060))
_CHROMATICITIES = {  # (x, y) of red, green and blue. Those of SD video are so near BT.709's that players ignore them.
    BT709: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060)),
    BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    DCI_P3: _P3,
    DISPLAY_P3: _P3,
}
_D65 = (0.3127, 0.3290)
_GAMMA = 2.4  # of an SDR display, from ITU-R BT.1886
_PAPER_WHITE = 203  # cd/m^2, from ITU-R BT.2408
_KNEE = 0.6  # the share of paper white above which HDR's tones roll off


def needs_mapping(transfer: int, primaries: int) -> bool:
    return transfer in (LINEAR, PQ, HLG) or primaries in (BT2020, DCI_P3, DISPLAY_P3)


def map_colours(rgb: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """From uint16 signal values to uint8 with BT.709's primaries. HDR keeps its brightness up to a knee."""
    light = _light(transfer)[rgb]
    if primaries == UNTAGGED and transfer in (PQ, HLG):
        primaries = BT2020
    if primaries != BT709 and primaries in _CHROMATICITIES:
        to_bt709 = np.linalg.solve(_to_xyz(BT709), _to_xyz(primaries))
        light = np.maximum(cv2.transform(light, to_bt709), 0)
    if transfer in (PQ, HLG):
        over = np.maximum(light - _KNEE, 0)
        light = np.minimum(light, _KNEE) + over / (1 + over / (1 - _KNEE))
    signal = cv2.pow(light, 1 / _GAMMA)
    if transfer == LINEAR:  # renderers preview their files with sRGB's curve
        signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * signal - 0.055)
    return cv2.convertScaleAbs(signal, alpha=255)


def over_white(rgba: np.ndarray) -> np.ndarray:
    """uint8 `(..., 4)` as RGB in front of white."""
    return (255.5 - (255 - rgba[..., :3]) * (rgba[..., 3:] / np.float32(255))).astype(np.uint8)


def _to_xyz(primaries: int) -> np.ndarray:
    """The matrix from linear RGB to CIE XYZ that takes (1, 1, 1) to white."""
    columns = np.array([(x, y, 1 - x - y) for x, y in _CHROMATICITIES[primaries]]).T
    x, y = _D65
    return columns * np.linalg.solve(columns, np.array([x, y, 1 - x - y]) / y)


@cache
def _light(transfer: int) -> np.ndarray:
    """Display light for each 16-bit signal value, with paper white at 1 (ITU-R BT.2100)."""
    signal = np.linspace(0, 1, 65536)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
        light = nits / _PAPER_WHITE
    elif transfer == HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        light = 1000 * scene**1.2 / _PAPER_WHITE
    else:
        light = signal if transfer == LINEAR else signal**_GAMMA
    return light.astype(np.float32)
