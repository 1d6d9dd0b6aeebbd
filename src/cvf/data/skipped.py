"""One message about the videos that could not be used."""

import logging
from dataclasses import dataclass, field

logger = logging.getLogger(__name__)

_NAMED = 10  # videos of each kind that the message names; the rest are counted


@dataclass
class Skipped:
    """Collects the videos that are left out. `option` is what the user changes to ask for fewer than `min_frames`."""

    min_frames: int
    option: str | None = None
    short: dict[str, int] = field(default_factory=dict)  # by name, the frames in the longest shot
    unreadable: dict[str, str] = field(default_factory=dict)  # by name, the cause
    unfit: dict[str, str] = field(default_factory=dict)  # readable but of no use; by name, the cause

    def report(self, total: int) -> None:
        """Warn about what was left out of `total` videos, or raise if that is all of them."""
        count = len(self.short) + len(self.unreadable) + len(self.unfit)
        lines = [
            *self._short_lines(),
            *_with_causes("Cannot read", self.unreadable),
            *_with_causes("Left out", self.unfit),
        ]
        details = "\n".join(lines)
        if count == total:
            raise ValueError(f"none of the {total} videos can be used.\n{details}")
        if count:
            logger.warning("Skipped %d of %d videos.\n%s", count, total, details)

    def _short_lines(self) -> list[str]:
        if not self.short:
            return []
        advice = f" Lower {self.option} to use shorter videos." if self.option else ""
        return [
            f"Too short, with at most {max(self.short.values())} of the {self.min_frames} frames without a cut "
            f"that are needed: {_listed(list(self.short))}.{advice}"
        ]


def _with_causes(verb: str, causes: dict[str, str]) -> list[str]:
    names = list(causes)
    lines = [f"{verb} {name}: {causes[name]}." for name in names[:_NAMED]]
    if others := names[_NAMED:]:
        lines.append(f"{verb} {_listed(others)} as well.")
    return lines


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
