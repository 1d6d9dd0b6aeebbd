"""Find the frames in a folder, and their order."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path

from cvf.media.suffixes import IMAGE_SUFFIXES

# In frame-1 the hyphen only separates; in t_-1 or t=-1 it is a sign. Of 12.30.05, each part is a number of its own.
_NUMBER = re.compile(r"((?:(?<![^_= (])-)?(?:(?<!\d[.,])\d+[.,]\d+(?![.,]?\d)|\d+)(?:e[-+]\d\d(?!\d))?)")
_VIEW = re.compile(r"\d.*?[\W_]((?:cam|camera|view|ch|channel|c)\d{1,2})(?!\d)")  # 0001_cam2 does not follow 0001_cam1
_CLOCK = re.compile(r"(?<!\d)(\d\d?)((?:[.:]\d\d){1,2})\s?([ap])m(?![a-z])")  # in the names of screenshots
_FRACTION = re.compile(r"[.,](\d+)")


def frame_series(folder: Path) -> list[list[Path]]:
    """The images in `folder` as runs of frames, each in order: left_1, left_2 is one, and right_1, right_2 another.

    Hidden files, other kinds, and images that belong to no run, such as cover.jpg, are left out.
    """
    images = [path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES and path.name[0] != "."]
    numbered = [path for path in images if _NUMBER.search(path.stem)]
    by_prefix = defaultdict(list)
    for path in in_order(numbered):
        by_prefix[_words(path)[0], *_VIEW.findall(path.stem.lower())].append(path)
    series = [run for paths in by_prefix.values() for run in _untangled(paths) if len(run) > 1]
    if 2 * sum(map(len, series)) < len(numbered):  # names such as a1, b2, c3 have no runs
        return [in_order(numbered)]
    for run in series:  # file managers and browsers leave the first of img.png, img (2).png without a number
        run[:0] = [path for path in images if _words(run[0]) == (f"{path.stem.lower()} (", ")", path.suffix.lower())]
    return series or ([in_order(images)] if images else [])


def frame_files(folder: Path) -> list[Path]:
    """The frames of a folder that holds one video."""
    series = frame_series(folder)
    if not series:
        raise ValueError(f"{folder} holds no images")
    if len(series) > 1:
        examples = " and ".join(run[0].name for run in series[:3])
        raise ValueError(
            f"{folder} holds several runs of frames, which begin with {examples}: give each its own folder"
        )
    return series[0]


def in_order(paths: Iterable[Path]) -> list[Path]:
    """Sorted by the numbers in their names: 2 before 10, and 0.25 before 0.5."""
    paths = list(paths)
    counters = _fractions_are_counters(paths)

    def key(path: Path) -> tuple[list[str | tuple[Decimal, int]], str]:
        parts = _NUMBER.split(_CLOCK.sub(_in_24_hours, path.name.lower()))
        return [_value(part, counters) if index % 2 else part for index, part in enumerate(parts)], path.name

    return sorted(paths, key=key)


def check_listed_order(paths: Sequence[Path]) -> None:
    """Refuse numbered frames in the order that `glob` or `sorted` leaves them in, where that is not their own."""
    kinds = {(path.parent, _words(path)) for path in paths}
    if len(kinds) > 1 or len(set(paths)) < len(paths):
        return
    ordered = in_order(paths)
    if list(paths) not in (ordered, ordered[::-1]):
        found, expected = next((a, b) for a, b in zip(paths, ordered) if a != b)
        raise ValueError(
            f"the list of frames has {found.name} before {expected.name}: pass their folder or sort them by number, "
            "or open them as images if that order is meant"
        )


def _in_24_hours(clock: re.Match[str]) -> str:
    hour, rest, half = clock.groups()
    return f"{int(hour) % 12 + (12 if half == 'p' else 0)}{rest}"


def _words(path: Path) -> tuple[str, ...]:
    """What surrounds the numbers in a name."""
    return (*_NUMBER.split(path.stem.lower())[::2], path.suffix.lower())


def _untangled(paths: list[Path]) -> list[list[Path]]:
    """Split names by their words if that is all that tells some apart, as with 1.png and 1_mask.png."""
    numbers = [_NUMBER.findall(path.stem) for path in paths]
    shared = min(map(len, numbers))
    if max(Counter(tuple(found[:shared]) for found in numbers).values()) == 1:
        return [paths]
    by_words = defaultdict(list)
    for path in paths:
        by_words[_words(path)].append(path)
    return list(by_words.values())


def _fractions_are_counters(paths: Sequence[Path]) -> bool:
    """Whether 1.10 follows 1.9. A printed decimal has a fixed width or no last zero, and a counter no first zero."""
    fractions = {digits for path in paths for digits in _FRACTION.findall(path.stem)} - {"0"}
    if len({len(digits) for digits in fractions}) < 2 or any(digits.startswith("0") for digits in fractions):
        return False
    return any(digits.endswith("0") for digits in fractions)


def _value(number: str, counters: bool) -> tuple[Decimal, int]:
    number = number.replace(",", ".")
    whole, _, fraction = number.partition(".")
    if counters and fraction.isdecimal():
        return Decimal(whole), int(fraction)
    return Decimal(number), 0
