"""Save a model into a folder, in place of the one that is there, leaving the user's files alone."""

import logging
import os
import shutil
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from torch import nn

from cvf.storage import cards, files, migrations, terms
from cvf.storage.cards import CARD
from cvf.storage.index import INDEX, parts_of, read_index, write_index
from cvf.storage.loading import part_location
from cvf.storage.locations import Location
from cvf.storage.replacing import replace_files, staging
from cvf.storage.weights import check_finite, read_weights, same_weights

logger = logging.getLogger(__name__)


def save_model(
    model: Any,
    folder: str | os.PathLike[str],
    *,
    card: str | None = None,
    name: str | None = None,
    variant: str | None = None,
    max_shard_size: int | str | None = None,
) -> None:
    """Save a pipeline or a stage-1 autoencoder with its card and terms, all or nothing.

    Args:
        card: The card's text. By default, the card that these weights already have, or else a new one.
        name: What a new card calls the model. By default, the folder's name.
    """
    folder = Path(folder).expanduser().absolute()
    files.check_variant(variant)
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"cannot save into {folder}: it is a file")
    old = _files_to_replace(model, folder, variant)
    with staging(folder) as staged:
        _write_parts(model, staged, variant, max_shard_size)
        old += _stage_card(model, folder, staged, card, name or folder.resolve().name)
        old += _stage_terms(model, folder, staged)
        new = files.listing(staged)
        if in_the_way := [file for file in new if os.path.lexists(folder / file) and not _is_covered(file, old)]:
            raise FileExistsError(f"saving would overwrite {folder / in_the_way[0]}: move it, or choose another folder")
        # The index goes first and comes last, so that what a killed process leaves does not load as a mixture.
        old.sort(key=lambda file: file not in (INDEX, files.CONFIG))
        new.sort(key=lambda file: file in (INDEX, files.CONFIG))
        replace_files(folder, old, staged, new)


def _is_covered(file: str, old: list[str]) -> bool:
    return file in old or file.partition("/")[0] in old


def _files_to_replace(model: Any, folder: Path, variant: str | None) -> list[str]:
    """The model that is in `folder`, but for other variants of the weights that are being saved."""
    names = files.listing(folder)
    try:
        old = set(files.model_files(folder, names, folder))
    except ValueError as error:
        raise ValueError(f"not saved, because {error}. Choose another folder") from error
    old |= set(files.part_files(names, parts_of(model).keys() - {"."}))
    for other in files.variants_in(old) - {variant}:
        if _holds(folder, model, other):
            old -= {name for name in old if files.is_weights(name) and files.variant_of(name) == other}
        elif variant:
            raise ValueError(f"{folder} holds other weights: save the variant {variant!r} in a folder of its own")
    # A part's folder that is a link belongs to another model: only the link goes.
    links = {name for name in {*parts_of(model), *(file.partition("/")[0] for file in old)} if _is_link(folder, name)}
    return sorted(links | {file for file in old if file.partition("/")[0] not in links})


def _is_link(folder: Path, part: str) -> bool:
    return part != "." and (folder / part).is_symlink() and (folder / part).is_dir()


def _write_parts(model: Any, staged: Path, variant: str | None, max_shard_size: int | str | None) -> None:
    for name, part in parts_of(model).items():
        if not hasattr(part, "save_pretrained"):
            raise TypeError(f"the {name} cannot be saved: derive {type(part).__name__} from ModelMixin and ConfigMixin")
        if isinstance(part, nn.Module):
            try:
                check_finite(part)
            except ValueError as error:
                raise ValueError(f"not saved, because it would not load again: {error}") from error
        if name in ("scheduler", "segmenter"):
            part.save_pretrained(staged / name)
        else:
            shards = {} if max_shard_size is None else {"max_shard_size": max_shard_size}
            part.save_pretrained(staged / name, variant=variant, **shards)
    if hasattr(model, "components"):
        write_index(model, staged)


def _stage_card(model: Any, folder: Path, staged: Path, text: str | None, name: str) -> list[str]:
    """Put a card in `staged`, unless the one in `folder` stays. Returns the files of `folder` that this replaces."""
    present = folder / CARD
    origin = Path(model.name_or_path) if getattr(model, "name_or_path", None) else None
    if text is None and present.is_file() and _card_stays(model, folder, origin):
        return []
    if text is not None:
        (staged / CARD).write_bytes(text.encode())
    elif origin and (origin / CARD).is_file() and _holds_any_variant(origin, model):
        shutil.copyfile(origin / CARD, staged / CARD)
        if terms.is_users_license(origin / terms.LICENSE) and not terms.is_users_license(folder / terms.LICENSE):
            shutil.copyfile(origin / terms.LICENSE, staged / terms.LICENSE)
    else:
        (staged / CARD).write_bytes(cards.model_card(model, name).encode())
    if not present.is_file():
        return []
    if not cards.is_untouched(present) and present.read_bytes() != (staged / CARD).read_bytes():
        kept = cards.backup_name(files.listing(folder))
        shutil.copyfile(present, staged / kept)
        logger.warning("%s described other weights, and is kept as %s", present, kept)
    return [CARD]


def _card_stays(model: Any, folder: Path, origin: Path | None) -> bool:
    """Whether the README in `folder` is about `model`, or is the user's and about no other model."""
    if _holds_any_variant(folder, model):
        return True
    card = folder / CARD
    if cards.is_untouched(card):
        return False
    stored = files.stored_classes(folder, files.listing(folder), folder)
    if not stored:
        return True
    is_further_trained = origin is not None and origin.resolve() == folder.resolve()
    return stored == _classes(model) and (is_further_trained or not cards.is_cvf_card(card))


def _stage_terms(model: Any, folder: Path, staged: Path) -> list[str]:
    """Put the terms in `staged` if the model is under them. Returns the copies of them that `folder` has."""
    if terms.is_restricted(model):
        shutil.copyfile(terms.LICENSE_TEXT, staged / terms.license_name(folder, staged))
    return [name for name in terms.LICENSE_FILES if terms.is_our_license(folder / name)]


def _classes(model: Any) -> dict[str, str]:
    return {name: type(part).__name__ for name, part in parts_of(model).items()}


def _holds_any_variant(folder: Path, model: Any) -> bool:
    variants = {None} | files.variants_in(files.listing(folder))
    return any(_holds(folder, model, variant) for variant in variants)


def _holds(folder: Path, model: Any, variant: str | None) -> bool:
    """Whether `folder` has the model's classes and weights, at whatever precision. The segmenter is not compared."""
    try:
        if files.stored_classes(folder, files.listing(folder), folder) != _classes(model):
            return False
        for name, part in parts_of(model).items():
            if name in ("scheduler", "segmenter"):
                continue
            location = Location(str(folder), folder)
            if name != ".":
                location = part_location(location, read_index(folder), name)
            migrations.rename_weights(part, stored := read_weights(location.fetch(), variant))
            if not same_weights(stored, part.state_dict()):
                return False
    except (OSError, ValueError, SafetensorError):
        return False
    return True
