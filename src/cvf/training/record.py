"""What a run writes down about itself, so that it resumes as it began."""

import json
import logging
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from cvf.media import atomic
from cvf.presets import Preset
from cvf.training import migrations
from cvf.training.options import AnyOptions

logger = logging.getLogger(__name__)

RECORD_FILE = "run.json"


@dataclass(frozen=True)
class Record:
    """The content of `run.json`, in the run's folder and in each checkpoint.

    Presets, defaults and bundled models change between releases, so a resumed run takes them from here.
    """

    options: dict[str, Any]  # those that shape the weights
    given: list[str]  # those of them that were not left at their defaults
    recipe: dict[str, Any]
    parts: dict[str, tuple[str, dict[str, Any]]] = field(default_factory=dict)  # as in a preset, in full
    inputs: dict[str, Any] = field(default_factory=dict)  # what else must stay the same, such as the videos' content
    step: int = 0

    @classmethod
    def read(cls, folder: Path) -> "Record":
        try:
            content = json.loads((folder / RECORD_FILE).read_bytes())
            if (version := content.pop("format_version")) <= migrations.FORMAT_VERSION:
                return cls(**migrations.upgrade_record(content, version))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{folder / RECORD_FILE} is damaged: {error}") from error
        raise ValueError(
            f"{folder} has format version {version} and this cvf reads up to {migrations.FORMAT_VERSION}: upgrade cvf"
        )

    def write(self, folder: Path) -> None:
        with atomic(folder / RECORD_FILE) as scratch:
            scratch.write_text(json.dumps({"format_version": migrations.FORMAT_VERSION} | asdict(self), indent=2))

    def resumed_options(self, options: AnyOptions) -> AnyOptions:
        """`options`, with the defaults that the run began with. Refuses any other difference."""
        defaults = {option.name: option.default for option in fields(options)}
        former_defaults = {}
        for name, now in options.shaping().items():
            before = self.options.get(name, defaults[name])  # an option newer than the run was at its default
            if _as_stored(before) == _as_stored(now):
                continue
            if name in self.given or name in options.given():
                raise ValueError(f"cannot resume this run: its {name} was {before}, and is now {now}")
            former_defaults[name] = before
        return replace(options, **former_defaults)

    def resumed_preset(self, preset: Preset) -> Preset:
        """`preset`, with the models and the recipe that the run began with. Only its length may change."""
        now = preset.recipe
        if now.max_train_steps < self.step:
            raise ValueError(
                f"cannot resume this run: it has done {self.step} steps, and --max_train_steps is {now.max_train_steps}"
            )
        kept = {name: value for name, value in self.recipe.items() if name != "max_train_steps"}
        kept["betas"] = tuple(kept["betas"])
        kept["loss_weights"] = now.loss_weights | kept.get("loss_weights", {})
        if changed := [name for name, value in kept.items() if value != getattr(now, name)]:
            logger.info("The run keeps the %s that it began with.", " and ".join(changed))
        return replace(preset, parts=preset.parts | self.parts, recipe=replace(now, **kept))

    def check_inputs(self, inputs: dict[str, Any]) -> None:
        for name, now in inputs.items():
            if (before := self.inputs.get(name, now)) != now:  # an older release did not record every input
                raise ValueError(f"cannot resume this run: its {name} was {before}, and is now {now}")


def _as_stored(value: Any) -> Any:
    return json.loads(json.dumps(value))
