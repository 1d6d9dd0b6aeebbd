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
    1: Migration(),  # weights were renamed, which the models do themselves, for runs too: see `read_old_names`
}


def migrations_from(version: int) -> list[Migration]:
    return [MIGRATIONS[step] for step in range(version, FORMAT_VERSION)]


def check_version(version: object, where: object) -> int:
    if type(version) is not int or version < 1:
        raise ValueError(f"{where} has the unknown format version {version!r}; this cvf reads up to {FORMAT_VERSION}")
    if version > FORMAT_VERSION:
        raise ValueError(f"{where} has format version {version} and this cvf reads up to {FORMAT_VERSION}: upgrade cvf")
    return version
