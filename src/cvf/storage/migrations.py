"""The checkpoint format's version, and the steps that bring an older checkpoint up to it as it is read."""

from typing import Any

from torch import Tensor

FORMAT_VERSION = 2


class Migration:
    """One step from a version to the next. It edits what was read, in place, and never the files."""

    def index(self, index: dict[str, Any]) -> None:
        """Update the content of `model_index.json`."""

    def part(self, config: dict[str, Any], weights: dict[str, Tensor]) -> None:
        """Update one part, whose class is `config["_class_name"]`."""


# By the version that each one reads. Raising FORMAT_VERSION takes an entry here.
MIGRATIONS: dict[int, Migration] = {
    1: Migration(),  # only weights' names changed, which `rename_weights` sees to
}

_GROUPING = ("read", "coarse_keys", "fine_keys", "hints", "unet", "narrow", "quarter", "narrower", "half_size")
# For each class, the submodules that version 1 stored under other names.
_OLD_NAMES = {
    "ConvDenoiser": {"listen": "input", "think": "recurrent", "whole": "pooled", "revise": "gates"},
    "TrajectoryNetwork": {"resolve": "sharpness"}
    | {name: f"grouping.{name}" for name in (*_GROUPING, "coarse_head", "fine_head")},
}


def rename_weights(model: object, weights: dict[str, Tensor], prefix: str = "", *unused: object) -> None:
    """Give the stored `weights` of `model` today's names, in place.

    The models with old names register this as their hook for `load_state_dict`, so it serves training runs too.
    """
    names = {old: new for cls in type(model).__mro__ for old, new in _OLD_NAMES.get(cls.__name__, {}).items()}
    for key in [key for key in weights if key.startswith(prefix)]:
        child, _, rest = key.removeprefix(prefix).partition(".")
        if child in names:
            weights[f"{prefix}{names[child]}.{rest}"] = weights.pop(key)


def migrations_from(version: int) -> list[Migration]:
    return [MIGRATIONS[step] for step in range(version, FORMAT_VERSION)]


def check_version(version: object, where: object) -> int:
    if type(version) is not int or version < 1:
        raise ValueError(f"{where} has the unknown format version {version!r}; this cvf reads up to {FORMAT_VERSION}")
    if version > FORMAT_VERSION:
        raise ValueError(f"{where} has format version {version} and this cvf reads up to {FORMAT_VERSION}: upgrade cvf")
    return version
