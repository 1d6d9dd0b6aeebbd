"""The non-commercial terms of the bundled weights, which pass to all weights that start from them.

A part carries them in its config, so they follow it through training, into other pipelines and onto disk.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cvf.storage.files import CONFIG
from cvf.storage.index import INDEX, parts_of, read_json

NON_COMMERCIAL = "non-commercial-research"  # a card's `license_name`
LICENSE_TEXT = Path(__file__).with_name("weights_license.txt")
LICENSE = "LICENSE"
LICENSE_FILES = (LICENSE, "LICENSE-WEIGHTS")  # the second is for where the user has a LICENSE of their own
_CONFIG_KEY = "_license"


def restrict(part: Any) -> None:
    part.register_to_config(**{_CONFIG_KEY: NON_COMMERCIAL})


def is_restricted(model: Any) -> bool:
    """Whether any part of a pipeline, or an autoencoder, is under the terms."""
    return any(_CONFIG_KEY in getattr(part, "config", {}) for part in parts_of(model).values())


def card_restricts(folder: Path) -> bool:
    """Whether the card of the checkpoint in `folder`, or of the one that it is a part of, states the terms."""
    card = (folder.parent if (folder.parent / INDEX).exists() and (folder / CONFIG).exists() else folder) / "README.md"
    return card.is_file() and NON_COMMERCIAL.encode() in card.read_bytes()


def files_restrict(folder: Path, names: Iterable[str]) -> bool:
    """Whether the model that consists of the files `names` is under the terms."""
    configs = [read_json(folder / name) for name in names if Path(name).name == CONFIG]
    return card_restricts(folder) or any(_CONFIG_KEY in config for config in configs)


def is_our_license(path: Path) -> bool:
    title = LICENSE_TEXT.read_bytes().splitlines()[0]
    return path.is_file() and path.read_bytes().startswith(title)


def is_users_license(path: Path) -> bool:
    return path.is_file() and not is_our_license(path)


def license_name(*folders: Path) -> str:
    """The name to give the terms' text, so that it replaces no licence of the user's in `folders`."""
    return LICENSE_FILES[1] if any(is_users_license(folder / LICENSE) for folder in folders) else LICENSE
