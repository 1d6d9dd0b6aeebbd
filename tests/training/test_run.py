import json
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from helpers import moving_shape
from training_helpers import TINY, weights

from cvf import hub
from cvf.models.frame_autoencoders import VGGAutoencoder
from cvf.presets import PRESETS
from cvf.training import footage, run_folder
from cvf.training.options import PredictorOptions
from cvf.training.record import Record
from cvf.training.run import open_run
from cvf.training.run_folder import checkpoints

RESUME = ["--resume_from_checkpoint", "latest"]
SHORT = [*TINY, *RESUME, "--validation_share", "0", "--max_train_steps", "2"]


def test_a_run_killed_while_saving_resumes_to_the_same_weights(train, tmp_path, monkeypatch):
    options = [*TINY, "--max_train_steps", "6", "--checkpointing_steps", "2", "--resume_from_checkpoint", "latest"]
    unbroken, save = weights(train("cvf", tmp_path / "unbroken", *options)), Accelerator.save_state

    def die(self, folder):
        save(self, folder)
        if checkpoints(tmp_path / "broken"):
            (tmp_path / "broken/.partial/optimizer.bin").write_text("half")
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Accelerator, "save_state", die)
        train("cvf", tmp_path / "broken", *options)
    assert [path.name for path in checkpoints(tmp_path / "broken")] == ["checkpoint-2"]
    with pytest.raises(SystemExit, match="its seed was 0"):
        train("cvf", tmp_path / "broken", *options, "--seed", "1")
    torch.testing.assert_close(weights(train("cvf", tmp_path / "broken", *options)), unbroken, rtol=0, atol=0)


@pytest.mark.parametrize("resume", [[], ["--resume_from_checkpoint", "latest"]])
def test_a_used_folder_is_left_alone(train, tmp_path, resume):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(SystemExit, match="already in use"):
        train("cvf", tmp_path, *resume)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_folder_is_held_while_its_run_reads_videos(train, tmp_path, monkeypatch):
    monkeypatch.setattr(run_folder, "_LOCK_SECONDS", 0)
    read_layout = footage.read_layout

    def meet_a_second_run(*arguments, **options):
        monkeypatch.setattr(footage, "read_layout", read_layout)
        with pytest.raises(SystemExit, match="still going"):
            train("cvf", tmp_path / "run", *SHORT, "--seed", "1")
        return read_layout(*arguments, **options)

    monkeypatch.setattr(footage, "read_layout", meet_a_second_run)
    assert Record.read(train("cvf", tmp_path / "run", *SHORT)).options["seed"] == 0


def test_resuming_goes_by_the_videos_content(train, shapes, tmp_path):
    train("cvf", tmp_path / "run", *SHORT)
    moved = shutil.copytree(shapes, tmp_path / "moved", copy_function=shutil.copy)
    train("cvf", tmp_path / "run", *SHORT, "--data", moved, "--max_train_steps", "3")
    np.save(moved / "3.npy", moving_shape(seed=33))
    with pytest.raises(SystemExit, match="videos' content"):
        train("cvf", tmp_path / "run", *SHORT, "--data", moved, "--max_train_steps", "4")


def test_resuming_refuses_another_frozen_autoencoder(train, tmp_path):
    options = ["--preset", "paper-kth", "--layout", "folder", "--autoencoder", tmp_path / "first", *RESUME]
    options += ["--config", '{"denoiser": {"n_layer": 1}}', "--validation_share", "0", "--max_train_steps"]
    VGGAutoencoder(widths=(2, 2, 2, 2)).save_pretrained(tmp_path / "first")
    train("cvf", tmp_path / "run", *options, 1)
    VGGAutoencoder(widths=(2, 2, 2, 2)).save_pretrained(tmp_path / "first")
    with pytest.raises(SystemExit, match="autoencoder's content"):
        train("cvf", tmp_path / "run", *options, 2)


def test_resuming_renews_the_card_unless_it_was_edited(train, tmp_path):
    train("cvf", tmp_path, *SHORT)
    train("cvf", tmp_path, *SHORT, "--max_train_steps", "3")
    assert "3 steps" in (tmp_path / "README.md").read_text()
    (tmp_path / "README.md").write_text("my card")
    with pytest.raises(SystemExit, match="it has done 3 steps"):
        train("cvf", tmp_path, *SHORT)
    for count in (3, 4):
        train("cvf", tmp_path, *SHORT, "--max_train_steps", count)
        assert (tmp_path / "README.md").read_text() == "my card"
    assert "4 steps" in (tmp_path / "generated-card.md").read_text()


def test_a_run_resumes_as_it_began_when_its_preset_has_changed(train, tmp_path, monkeypatch):
    options = [*SHORT, "--checkpointing_steps", "1"]
    unbroken = weights(train("cvf", tmp_path / "first", *options))
    preset = PRESETS["predict-small"]
    recipe = replace(preset.recipe, learning_rate=1.0, loss_weights=preset.recipe.loss_weights | {"flow": 9.0})
    parts = preset.parts | {"autoencoder": ("MotionAutoencoder", {"width": 8})}
    monkeypatch.setitem(PRESETS, "predict-small", replace(preset, recipe=recipe, parts=parts))
    train("cvf", tmp_path / "second", *options, "--resume_from_checkpoint", tmp_path / "first/checkpoint-1")
    torch.testing.assert_close(weights(tmp_path / "second"), unbroken, rtol=0, atol=0)
    stored = json.loads((tmp_path / "second/run.json").read_text())
    assert stored["recipe"]["loss_weights"] == preset.recipe.loss_weights


def test_new_options_and_new_defaults_let_a_run_resume():
    @dataclass(frozen=True, kw_only=True)
    class Later(PredictorOptions):
        seed: int = 7
        novelty: int = 1

    first = PredictorOptions(data="a", output_dir="b")
    record = Record(first.shaping(), first.given(), recipe={})
    assert record.resumed_options(Later(data="a", output_dir="b")).seed == 0
    with pytest.raises(ValueError, match="its novelty was 1, and is now 2"):
        record.resumed_options(Later(data="a", output_dir="b", novelty=2))


def test_an_earlier_stage_has_a_subfolder_and_leaves_the_run_resumable(tmp_path):
    AcceleratorState._reset_state(reset_partial_state=True)
    options, preset = (
        PredictorOptions(data="", output_dir=tmp_path, threads=torch.get_num_threads()),
        PRESETS["paper-kth"],
    )
    starts = []
    for resume, draws in ((None, 5), ("latest", 0)):
        with open_run(replace(options, resume_from_checkpoint=resume), preset) as run:
            with run.earlier_stage("stage-1", preset.for_stage_1()) as stage:
                assert (stage.folder, stage.preset.objective) == (tmp_path / "stage-1", "autoencoder")
                stage.record().write(stage.folder)
                torch.rand(draws)
            starts.append(torch.rand(1))
    assert starts[0] == starts[1]


@pytest.mark.parametrize(("options", "private"), [([], True), (["--hub_public"], False)])
def test_a_push_is_private_unless_asked(train, tmp_path, monkeypatch, options, private):
    asked = []
    monkeypatch.setattr(hub, "create_repo", lambda name, private: asked.append(private) or f"user/{name}")
    monkeypatch.setattr(hub, "push", lambda folder, name, private: asked.append(private))
    train("cvf", tmp_path / "mine", *SHORT, "--push_to_hub", *options)
    assert set(asked) == {private}
    assert 'from_pretrained("user/mine")' in (tmp_path / "mine/README.md").read_text()


def test_a_refused_repository_stops_the_run_before_it_trains(train, tmp_path, monkeypatch):
    def refuse(name, private):
        raise ValueError(f"{name} is public")

    monkeypatch.setattr(hub, "create_repo", refuse)
    with pytest.raises(SystemExit, match="mine is public"):
        train("cvf", tmp_path / "mine", *SHORT, "--push_to_hub")
    assert not (tmp_path / "mine").exists()
