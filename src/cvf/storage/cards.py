"""Write model cards, and tell them from what people wrote."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard, ModelCardData

from cvf.storage import terms
from cvf.storage.index import parts_of
from cvf.storage.locations import BUNDLED

CARD = "README.md"
_TEMPLATE = Path(__file__).with_name("card_template.md")


@dataclass(frozen=True)
class _Tags:
    pipeline: str  # one of the Hub's tasks
    topic: str


# By a pipeline's `task`. A model without one is a stage-1 autoencoder.
_TAGS = {
    "predict": _Tags("video-to-video", "video-prediction"),
    "animate": _Tags("image-to-video", "image-animation"),
    "encode": _Tags("image-feature-extraction", "video-prediction"),
}


@dataclass(frozen=True)
class Provenance:
    """A card's sections, in Markdown. `derived` puts weights under the non-commercial terms, whatever they carry."""

    data: str = "Not recorded."
    training: str = "Not recorded."
    results: str = "Not measured."
    failures: str = "Not examined. Look at this model's frames on your own footage before relying on it."
    derived: bool = False


def model_card(model: Any, name: str, provenance: Provenance = Provenance()) -> str:
    """The README of a pipeline, or of a stage-1 autoencoder, that is loaded as `name`."""
    task, parts = getattr(model, "task", "encode"), parts_of(model)
    restricted = provenance.derived or terms.is_restricted(model)
    metadata = ModelCardData(
        library_name="cvf",
        pipeline_tag=_TAGS[task].pipeline,
        tags=["cvf", _TAGS[task].topic],
        license="other" if restricted else None,
        license_name=terms.NON_COMMERCIAL if restricted else None,
    )
    sizes = {
        type(part).__name__: f"{sum(p.numel() for p in part.parameters()) / 1e6:.2f}M"
        for part in parts.values()
        if hasattr(part, "parameters")
    }
    card = ModelCard.from_template(
        metadata,
        str(_TEMPLATE),
        name=re.sub(r"[^\w./-]", "-", name),  # as in a repository's name, so that it stays text wherever it is put
        task=task,
        sizes=sizes,
        about=provenance,
        restricted=restricted,
        has_segmenter="segmenter" in parts,
    )
    text = f"{card}\n\n"
    return text + _seal(text)


def trained_card(model: Any, name: str, run: dict[str, Any], scores: dict[str, float]) -> str:
    """The card of a finished run. It names neither the data's path nor its files, which may be private."""
    data = f"{run['videos']:,} videos with {run['frames']:,} frames, supplied by whoever ran the training."
    public = {
        key: value for key, value in run["options"].items() if not (isinstance(value, str) and os.path.exists(value))
    }
    training = f"{run['steps']:,} steps on {run['hardware']}, with these options:\n\n"
    training += "\n".join(f"    {line}" for line in json.dumps(public, indent=2).splitlines())
    rows = "".join(f"\n| {key} | {value:.3f} |" for key, value in scores.items())
    results = (
        f"On clips of {run['held_out']:,} held-out videos, at the training size:\n\n| Score | Value |\n|---|---|{rows}"
    )
    return model_card(model, name, Provenance(data, training, results if scores else Provenance.results))


def is_cvf_card(path: Path) -> bool:
    """Whether a README began as one of cvf's cards."""
    return "library_name: cvf" in _read(path).splitlines()


def is_untouched(path: Path) -> bool:
    """Whether a README is just as cvf wrote it, so that replacing it loses nobody's words."""
    text = _read(path)
    body = "".join(text.splitlines(keepends=True)[:-1])
    return text == body + _seal(body) or any(text == _read(card) for card in BUNDLED.glob(f"*/{CARD}"))


def backup_name(taken: Collection[str]) -> str:
    """A name for a README that has to make way."""
    numbered = (f"README.previous-{number}.md" for number in itertools.count(2))
    return next(name for name in itertools.chain(["README.previous.md"], numbered) if name not in taken)


def _read(path: Path) -> str:
    return path.read_text("utf-8", errors="replace")


def _seal(text: str) -> str:
    """A card's last line: a checksum of the rest, which any edit breaks."""
    return f"<!-- Written by cvf: {hashlib.sha256(text.encode()).hexdigest()[:12]} -->\n"
