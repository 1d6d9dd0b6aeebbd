"""Which of the files in a folder or repository belong to its model. All others are the user's."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from cvf.storage.index import INDEX, read_index, read_json
from cvf.storage.registry import part_class

CONFIG = "config.json"
SCHEDULER_CONFIG = "scheduler_config.json"
SEGMENTER_WEIGHTS = "model.safetensors"  # transformers' name
_WEIGHTS = re.compile(
    r"diffusion_pytorch_model(?:\.(?P<variant>[\w-]+?))?(?:-\d{5}-of-\d{5})?\.safetensors"
    r"(?:\.index(?:\.(?P<index_variant>[\w-]+))?\.json)?"
)


def is_weights(name: str) -> bool:
    """Whether the file is diffusers' weights, a shard of them, or the list of their shards."""
    return _WEIGHTS.fullmatch(PurePosixPath(name).name) is not None


def variant_of(name: str) -> str | None:
    match = _WEIGHTS.fullmatch(PurePosixPath(name).name)
    return (match["variant"] or match["index_variant"]) if match else None


def variants_in(names: Iterable[str]) -> set[str | None]:
    """The variants of the weights among the files `names`. None is the plain one."""
    return {variant_of(name) for name in names if is_weights(name)}


def check_variant(variant: str | None) -> None:
    if variant is not None and not re.fullmatch(r"[\w-]+", variant):
        raise ValueError(f'variant must be a word such as "fp16", got {variant!r}')


def listing(folder: Path) -> list[str]:
    """The files of `folder` and of its subfolders, which is as deep as a checkpoint goes."""
    return [path.relative_to(folder).as_posix() for path in (*folder.glob("*"), *folder.glob("*/*")) if path.is_file()]


def part_files(names: Iterable[str], parts: Collection[str]) -> list[str]:
    """Those of `names` that are the configs and weights of the subfolders `parts`."""
    found = []
    for path in map(PurePosixPath, names):
        part = str(path.parent)
        is_config = path.name == (SCHEDULER_CONFIG if part == "scheduler" else CONFIG)
        is_segmenter = part == "segmenter" and path.name == SEGMENTER_WEIGHTS
        if part in parts and (is_config or is_segmenter or is_weights(path.name)):
            found.append(str(path))
    return found


def stored_classes(folder: Path, names: Collection[str], where: object) -> dict[str, str]:
    """The class of each part of the model among the files `names`, by subfolder. Another library's model is refused.

    `folder` needs to hold only the JSON files at the top.
    """
    if INDEX in names:
        return {name: part.class_name for name, part in read_index(folder, where).parts.items()}
    if CONFIG not in names or not any(is_weights(name) for name in names if "/" not in name):
        return {}
    class_name = str(read_json(folder / CONFIG).get("_class_name"))
    try:
        part_class("autoencoder", class_name)
    except ValueError:
        raise ValueError(f"{where} holds a {class_name}, which is not a cvf checkpoint") from None
    return {".": class_name}


def model_files(folder: Path, names: Collection[str], where: object) -> list[str]:
    """The index, configs and weights among `names`."""
    index = [INDEX] if INDEX in names else []
    return index + part_files(names, stored_classes(folder, names, where))
