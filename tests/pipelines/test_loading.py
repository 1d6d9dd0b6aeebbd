import json
import shutil

import numpy as np
import pytest
import torch
from helpers import pan
from safetensors.torch import load_file, save_file

from cvf import CVFPipeline, TrajectoryToVideoPipeline, VideoPredictionPipeline
from cvf.models.frame_autoencoders import VGGAutoencoder
from cvf.storage.locations import BUNDLED

WEIGHTS = "denoiser/diffusion_pytorch_model.safetensors"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(BUNDLED / "cvf-predict-small", tmp_path / "copy")


def edit_index(folder, **changes):
    path = folder / "model_index.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_saving_and_loading_changes_nothing(predictor, animator, tmp_path):
    for name, pipe, call in (("a", predictor, (pan(), 2)), ("b", animator, (pan()[0], [[(9, 9), (20, 20)]], 2))):
        pipe.save_pretrained(tmp_path / name)
        loaded = CVFPipeline.from_pretrained(tmp_path / name)
        assert type(loaded) is type(pipe)
        loaded.save_pretrained(tmp_path / name)  # over the files that it came from
        np.testing.assert_array_equal(loaded(*call).frames, pipe(*call).frames)
        assert not any(str(tmp_path) in path.read_text() for path in (tmp_path / name).rglob("*.json"))


def test_the_bundled_weights_are_small_and_half_precision():
    files = list(BUNDLED.rglob("*.safetensors"))
    assert sum(file.stat().st_size for file in files) < 16e6
    assert {weight.dtype for file in files for weight in load_file(file).values()} == {torch.float16}


def test_a_missing_weight_is_named(folder):
    save_file({key: value for key, value in load_file(folder / WEIGHTS).items() if key != "head.bias"}, folder / "new")
    (folder / "new").replace(folder / WEIGHTS)
    with pytest.raises(ValueError, match=r"Missing.*head\.bias"):
        CVFPipeline.from_pretrained(folder)


def test_a_truncated_file_is_refused(folder):
    (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:-100])
    with pytest.raises(ValueError, match=r"denoiser.*incomplete"):
        CVFPipeline.from_pretrained(folder)


def test_a_pickle_is_never_read(folder):
    torch.save(load_file(folder / WEIGHTS), (folder / WEIGHTS).with_suffix(".bin"))
    (folder / WEIGHTS).unlink()
    with pytest.raises(ValueError, match="safetensors"):
        CVFPipeline.from_pretrained(folder)


def test_mismatched_parts_are_refused(folder):
    VGGAutoencoder(widths=(2, 2, 2, 2)).save_pretrained(folder / "autoencoder")
    with pytest.raises(ValueError, match="holds a VGGAutoencoder"):
        CVFPipeline.from_pretrained(folder)
    edit_index(folder, autoencoder=["cvf.models.frame_autoencoders", "VGGAutoencoder"])
    with pytest.raises(ValueError, match="mismatched parts"):
        CVFPipeline.from_pretrained(folder)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 2}, "format version 2"),
        ({"_class_name": ["pipeline", "Custom"]}, "does not hold a cvf pipeline"),
        ({"denoiser": ["custom_module", "Custom"]}, "cannot be the denoiser"),
        ({"denoiser": [None, None]}, "names no denoiser"),
    ],
)
def test_a_foreign_index_is_refused(folder, changes, cause):
    edit_index(folder, **changes)
    with pytest.raises(ValueError, match=cause):
        CVFPipeline.from_pretrained(folder)


def test_one_pipeline_does_not_load_the_others_checkpoint():
    with pytest.raises(ValueError, match="holds a TrajectoryToVideoPipeline"):
        VideoPredictionPipeline.from_pretrained("cvf-drag-small")
    assert isinstance(TrajectoryToVideoPipeline.from_pretrained("cvf-drag-small"), TrajectoryToVideoPipeline)


@pytest.mark.parametrize("name", ["cvf-predict-smal", "runs/typo"])
def test_a_mistyped_name_lists_the_bundled_ones(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    with pytest.raises(FileNotFoundError, match="cvf-drag-small and cvf-predict-small"):
        CVFPipeline.from_pretrained(name)
