"""Model cards."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard, ModelCardData

_TEMPLATE = Path(__file__).with_name("card_template.md")
_BUNDLED_TERMS: dict[str, Any] = {"license": "other", "license_name": "non-commercial-research"}


@dataclass(frozen=True)
class Provenance:
    """A card's sections, in Markdown. `derived` marks weights that started from a bundled checkpoint."""

    data: str = "Not recorded."
    training: str = "Not recorded."
    results: str = "Not measured."
    failures: str = "Not examined. Look at this model's frames on your own footage before relying on it."
    derived: bool = False


def model_card(model: Any, name: str, provenance: Provenance = Provenance()) -> str:
    """The README of a pipeline, or of a stage-1 autoencoder, that is loaded as `name`."""
    parts = getattr(model, "components", {"autoencoder": model})
    task = "animate" if "network" in parts else "predict" if "denoiser" in parts else "encode"
    metadata = ModelCardData(
        library_name="cvf",
        pipeline_tag={"animate": "image-to-video", "predict": "video-to-video", "encode": "image-feature-extraction"}[
            task
        ],
        tags=["cvf", "image-animation" if task == "animate" else "video-prediction"],
        **_BUNDLED_TERMS if provenance.derived else {},
    )
    sizes = {
        type(part).__name__: f"{sum(p.numel() for p in part.parameters()) / 1e6:.2f}M"
        for part in parts.values()
        if hasattr(part, "parameters")
    }
    title = re.sub(r"[^\w./-]", "-", name)  # as in a repository's name, so that it stays text wherever it is put
    card = ModelCard.from_template(metadata, str(_TEMPLATE), name=title, task=task, sizes=sizes, about=provenance)
    return f"{card}\n"


def trained_card(model: Any, name: str, run: dict[str, Any], scores: dict[str, float]) -> str:
    """The card of a finished run. It names neither the data's path nor its files, which may be private."""
    data = f"{run['videos']:,} videos with {run['frames']:,} frames, supplied by whoever ran the training."
    if derived := "non-commercial-research" in run["parent_card"]:
        data += " The run started from cvf's bundled weights, which are for non-commercial research, so these are too."
    public = {
        key: value for key, value in run["options"].items() if not (isinstance(value, str) and os.path.exists(value))
    }
    training = f"{run['steps']:,} steps on {run['hardware']}, with these options:\n\n"
    training += "\n".join(f"    {line}" for line in json.dumps(public, indent=2).splitlines())
    rows = "".join(f"\n| {key} | {value:.3f} |" for key, value in scores.items())
    results = (
        f"On clips of {run['held_out']:,} held-out videos, at the training size:\n\n| Score | Value |\n|---|---|{rows}"
    )
    return model_card(
        model, name, Provenance(data, training, results if scores else Provenance.results, derived=derived)
    )
