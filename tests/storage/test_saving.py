import json
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard

from cvf import CVFPipeline, TrajectoryToVideoPipeline, VideoPredictionPipeline
from cvf.models.frame_autoencoders import VGGAutoencoder
from cvf.models.trajectory_network import TrajectoryNetwork
from cvf.storage.locations import BUNDLED
from cvf.storage.saving import save_model
from cvf.storage.terms import LICENSE_TEXT

BUNDLED_CARD = (BUNDLED / "cvf-predict-small/README.md").read_text()


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def fine_tuned(name="cvf-predict-small"):
    pipe = CVFPipeline.from_pretrained(name)
    next(pipe.denoiser.parameters()).data += 0.1
    return pipe


@pytest.fixture(scope="module")
def own():
    """A pipeline that owes nothing to the bundled weights."""
    return TrajectoryToVideoPipeline(TrajectoryNetwork())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(BUNDLED / "cvf-predict-small", tmp_path / "model")


def test_saving_onto_another_model_gives_what_a_new_folder_gets(predictor, own, tmp_path):
    predictor.save_pretrained(tmp_path / "used/model", max_shard_size="1MB")
    predictor.save_pretrained(tmp_path / "used/model", variant="fp32")
    for model in (own, VGGAutoencoder(widths=(2, 2, 2, 2)), predictor):
        save_model(model, tmp_path / "used/model")
        save_model(model, fresh := tmp_path / type(model).__name__ / "model")
        assert contents(tmp_path / "used/model") == contents(fresh)


def test_a_runs_files_and_the_users_survive(animator, folder):
    names = ["run.json", "config.json", "LICENSE", "checkpoint-2/model.safetensors", "logs/events", "lora/config.json"]
    mine = dict.fromkeys([*names, "denoiser/notes.txt", "denoiser/best.safetensors"], b"mine")
    write(folder, mine)
    animator.save_pretrained(folder)
    assert mine.items() <= contents(folder).items()
    assert (folder / "LICENSE-WEIGHTS").read_bytes() == LICENSE_TEXT.read_bytes()
    assert not (folder / "denoiser/config.json").exists()


def test_a_save_that_fails_while_writing_changes_nothing(folder, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    pipe, before = fine_tuned(folder), contents(folder)
    monkeypatch.setattr(pipe.scheduler, "save_pretrained", full_disk)
    for target in (folder, folder / "new"):
        with pytest.raises(OSError, match="No space"):
            pipe.save_pretrained(target)
    assert contents(folder) == before


@pytest.mark.parametrize("failing_move", [0, 1, 4, 7, 9, 11])
def test_a_save_that_is_interrupted_while_moving_changes_nothing(animator, folder, monkeypatch, failing_move):
    before, replace, moves = contents(folder), Path.replace, iter(range(1000))

    def interrupted(source, target):
        replace(source, target)
        if next(moves) == failing_move:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        animator.save_pretrained(folder)
    assert contents(folder) == before


def test_weights_that_would_not_load_replace_nothing(folder):
    pipe, before = CVFPipeline.from_pretrained(folder), contents(folder)
    next(pipe.denoiser.parameters()).data.fill_(torch.nan)
    with pytest.raises(ValueError, match="not finite"):
        pipe.save_pretrained(folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    "files",
    [
        {"model_index.json": b'{"_class_name": "StableDiffusionPipeline"}'},
        {"model_index.json": b'{"_class_name": "VideoPredictionPipeline", "format_version": 99}'},
        {"config.json": b'{"_class_name": "UNet2DModel"}', "diffusion_pytorch_model.safetensors": b"theirs"},
        {"config.json": b'{"learning_rate": 1}'},
    ],
)
def test_what_cvf_did_not_write_is_not_overwritten(tmp_path, files):
    write(tmp_path, files)
    with pytest.raises((ValueError, FileExistsError), match="another folder"):
        save_model(VGGAutoencoder(widths=(2, 2, 2, 2)), tmp_path)
    assert contents(tmp_path) == files


def test_a_linked_part_is_not_written_through(folder, tmp_path):
    other = (folder / "denoiser").rename(tmp_path / "other")
    (folder / "denoiser").symlink_to(other)
    before = contents(other)
    fine_tuned(folder).save_pretrained(folder)
    assert contents(other) == before != contents(folder / "denoiser")


def test_variants_stay_only_beside_their_own_weights(predictor, folder):
    CVFPipeline.from_pretrained(folder, dtype=torch.bfloat16).save_pretrained(folder, variant="bf16")
    predictor.save_pretrained(folder)
    assert CVFPipeline.from_pretrained(folder, variant="bf16", dtype="auto").dtype == torch.bfloat16
    with pytest.raises(ValueError, match="holds other weights"):
        fine_tuned().save_pretrained(folder, variant="fp16")
    fine_tuned().save_pretrained(folder)
    assert not list(folder.rglob("*bf16*"))


def test_a_part_that_was_assigned_later_is_saved(animator, tmp_path):
    pipe = CVFPipeline.from_pretrained("cvf-predict-small")
    pipe.animator = animator.network
    pipe.save_pretrained(tmp_path)
    assert isinstance(CVFPipeline.from_pretrained(tmp_path).animator, TrajectoryNetwork)


def test_a_card_follows_its_weights_and_no_others(predictor, tmp_path):
    predictor.save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_text() == BUNDLED_CARD
    fine_tuned(tmp_path).save_pretrained(tmp_path)
    assert "Not measured" in (tmp_path / "README.md").read_text()
    assert not (tmp_path / "README.previous.md").exists()


def test_an_edited_card_stays_with_its_model_and_is_kept_aside_for_another(animator, folder):
    (folder / "README.md").write_text(edited := BUNDLED_CARD + "My notes.")
    fine_tuned(folder).save_pretrained(folder)
    assert (folder / "README.md").read_text() == edited
    (folder / "README.previous.md").write_text("Older notes.")
    animator.save_pretrained(folder)
    assert "# cvf-drag-small" in (folder / "README.md").read_text()
    assert (folder / "README.previous.md").read_text() == "Older notes."
    assert (folder / "README.previous-2.md").read_text() == edited


def test_a_readme_of_the_users_stays(predictor, tmp_path):
    (tmp_path / "README.md").write_text("My project")
    predictor.save_pretrained(tmp_path)
    fine_tuned().save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_text() == "My project"


def test_the_terms_follow_weights_that_started_from_the_bundled_ones(tmp_path):
    VideoPredictionPipeline(**fine_tuned().components).save_pretrained(tmp_path / "child")
    (tmp_path / "child/README.md").unlink()
    (tmp_path / "child/LICENSE").unlink()
    fine_tuned(tmp_path / "child").save_pretrained(tmp_path / "grandchild")
    card = ModelCard.load(tmp_path / "grandchild/README.md").data
    assert (card.license, card.license_name) == ("other", "non-commercial-research")
    assert (tmp_path / "grandchild/LICENSE").read_bytes() == LICENSE_TEXT.read_bytes()


def test_ones_own_weights_get_no_terms(own, folder):
    own.save_pretrained(folder)
    CVFPipeline.from_pretrained(folder).save_pretrained(folder)
    assert ModelCard.load(folder / "README.md").data.license is None
    assert not (folder / "LICENSE").exists()
    assert "_license" not in json.loads((folder / "network/config.json").read_bytes())


def test_a_checkpoint_that_states_the_terms_only_in_its_card_passes_them_on(folder, tmp_path):
    for path in folder.glob("*/config.json"):
        config = json.loads(path.read_bytes())
        path.write_text(json.dumps({key: value for key, value in config.items() if key != "_license"}))
    fine_tuned(folder).save_pretrained(tmp_path / "child")
    assert (tmp_path / "child/LICENSE").read_bytes() == LICENSE_TEXT.read_bytes()
