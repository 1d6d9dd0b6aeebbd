"""Save a run's model with its card, and push it if asked."""

from typing import Any

from cvf import hub
from cvf.storage.cards import CARD, is_untouched, trained_card
from cvf.storage.saving import save_model
from cvf.training.footage import Footage
from cvf.training.processes import describe_hardware
from cvf.training.run import Run

_SPARE_CARD = "generated-card.md"


def reserve_repository(run: Run[Any]) -> str | None:
    """The full id of the repository that the run is to be pushed to, which is created if need be."""
    options = run.options
    if not options.push_to_hub:
        return None
    return hub.create_repo(options.hub_model_id or run.folder.resolve().name, private=not options.hub_public)


def publish(run: Run[Any], model: Any, footage: Footage, scores: dict[str, float]) -> None:
    """Save a pipeline or an autoencoder in the run's folder. A card that the user has edited stays as it is."""
    if not run.accelerator.is_main_process:
        return
    folder, given_folder = run.folder, run.options.output_dir
    repository = reserve_repository(run)
    local_name = folder.resolve().name if given_folder.is_absolute() else given_folder.as_posix()
    card = trained_card(model, repository or local_name, _facts(run) | footage.counts(), scores)
    readme = folder / CARD
    if readme.exists() and not is_untouched(readme):
        (folder / _SPARE_CARD).write_text(card, "utf-8")
        card = readme.read_bytes().decode(errors="replace")
        print(f"Kept {readme} as it was. This run's card is {folder / _SPARE_CARD}")
    save_model(model, folder, card=card)
    print(f"Saved {folder}")
    if repository:
        print(hub.push(folder, repository, private=not run.options.hub_public))


def _facts(run: Run[Any]) -> dict[str, Any]:
    options, recipe = run.options, run.preset.recipe
    shown = {name: value for name, value in options.shaping().items() if value is not None}
    return {
        "options": shown | {"learning_rate": recipe.learning_rate, "train_batch_size": recipe.train_batch_size},
        "steps": recipe.max_train_steps,
        "hardware": describe_hardware(run.accelerator),
    }
