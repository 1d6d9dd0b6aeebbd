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
