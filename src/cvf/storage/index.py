"""`model_index.json`."""

import json
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1


def read_index(folder: Path) -> dict[str, Any]:
    try:
        index = json.loads((folder / "model_index.json").read_bytes())
    except FileNotFoundError:
        raise FileNotFoundError(f"{folder} is not a checkpoint: it has no model_index.json") from None
    except ValueError as error:
        raise ValueError(f"{folder / 'model_index.json'} is damaged: {error}") from error
    if not isinstance(index, dict) or not isinstance(index.get("_class_name"), str):
        raise ValueError(f"{folder} does not hold a cvf pipeline")
    if (version := index.get("format_version")) != FORMAT_VERSION:
        raise ValueError(f"{folder} has format version {version} and this cvf reads {FORMAT_VERSION}: upgrade cvf")
    return index
