"""Show HDR video on an ordinary screen. FFmpeg's own mapping takes seconds to set up and turns white to grey."""

from functools import cache

import cv2
import numpy as np

PQ, HLG = 16, 18  # FFmpeg's numbers for the two transfer functions
_PAPER_WHITE = 203  # cd/m^2, from ITU-R BT.2408
_KNEE = 0.6
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def tone_map(rgb: np.ndarray, transfer: int, wide_gamut: bool) -> np.ndarray:
    """From uint16 signal values to uint8. Tones keep their brightness up to a knee, above which they roll off."""
    light = _light(transfer)[rgb]
    if wide_gamut:
        light = np.maximum(cv2.transform(light, _BT2020_TO_BT709), 0)
    over = np.maximum(light - _KNEE, 0)
    return cv2.convertScaleAbs(cv2.pow(np.minimum(light, _KNEE) + over / (1 + over / (1 - _KNEE)), 1 / 2.4), alpha=255)


@cache
def _light(transfer: int) -> np.ndarray:
    """Display light for each 16-bit signal value, with paper white at 1 (ITU-R BT.2100)."""
    signal = np.linspace(0, 1, 65536)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    else:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        nits = 1000 * scene**1.2
    return (nits / _PAPER_WHITE).astype(np.float32)
