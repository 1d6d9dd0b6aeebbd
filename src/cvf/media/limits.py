"""What is refused before any memory is spent on it."""

MAX_SIDE = 16_384
MAX_PIXELS = 8192 * 8192
MAX_RESULT_BYTES = 4 * 2**30


def check_frame_size(height: int, width: int) -> None:
    if min(height, width) < 1:
        raise ValueError(f"frames of {width}x{height} have no pixels")
    if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise ValueError(
            f"frames of {width}x{height} are past the limit of {MAX_SIDE:,} pixels a side and {MAX_PIXELS:,} in all"
        )


def check_result_size(frames: int, pixels: int) -> None:
    """Refuse to hold `frames` float32 RGB frames of `pixels` each, if they are too many."""
    if (size := 12 * frames * pixels) > MAX_RESULT_BYTES:
        raise ValueError(
            f"that many frames of {pixels:,} pixels would take {size / 2**30:,.1f} GiB, past the limit of "
            f"{MAX_RESULT_BYTES >> 30} GiB in memory: use stream() to take one frame at a time, or a smaller batch"
        )
