import json
import shutil

import numpy as np
import pytest
import torch
from helpers import pan
from safetensors.torch import load_file, save_file

from cvf import CVFPipeline, CVFScheduler, TrajectoryToVideoPipeline, VideoPredictionPipeline
from cvf.models.frame_autoencoders import VGGAutoencoder
from cvf.storage import migrations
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
    assert sum(file.stat().st_size for file in files) < 20e6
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
        ({"format_version": 99}, "format version 99.*upgrade cvf"),
        ({"format_version": "1.x"}, "unknown format version"),
        ({"format_version": 0}, "unknown format version"),
        ({"network": ["cvf.models.hao_network", "HaoNetwork"]}, "has a network, which"),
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
    with pytest.raises(FileNotFoundError, match="cvf-drag-small, cvf-predict-small"):
        CVFPipeline.from_pretrained(name)


def test_an_older_format_goes_through_its_migration(folder, monkeypatch):
    class Step(migrations.Migration):
        def index(self, index):
            index["default_steps"] = 7

        def part(self, config, weights):
            if "head.bias" in weights:
                weights["head.bias"] = torch.ones_like(weights["head.bias"])

    monkeypatch.setitem(migrations.MIGRATIONS, migrations.FORMAT_VERSION, Step())
    monkeypatch.setattr(migrations, "FORMAT_VERSION", migrations.FORMAT_VERSION + 1)
    pipe = CVFPipeline.from_pretrained(folder)
    assert pipe.config.default_steps == 7
    assert (pipe.denoiser.state_dict()["head.bias"] == 1).all()


def test_diffusers_options_are_taken(folder):
    options = {"low_cpu_mem_usage": False, "trust_remote_code": False, "use_safetensors": True, "device_map": "auto"}
    pipe = CVFPipeline.from_pretrained(folder.parent, subfolder=folder.name, torch_dtype="auto", **options)
    assert pipe.denoiser.dtype == torch.float16
    pipe = CVFPipeline.from_pretrained(folder, dtype={"denoiser": "bfloat16", "default": torch.float32})
    assert (pipe.denoiser.dtype, pipe.autoencoder.dtype) == (torch.bfloat16, torch.float32)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"variant": "fp16"}, "leave variant out"),
        ({"custom_pipeline": "x"}, "no option 'custom_pipeline'"),
        ({"dtype": torch.int8}, "floating-point"),
        ({"device_map": {"denoiser": 0}}, "one device"),
        ({"subfolder": "nope"}, "nope is not a checkpoint"),
    ],
)
def test_other_options_are_refused_in_a_line(options, cause):
    with pytest.raises((ValueError, TypeError, FileNotFoundError), match=cause) as error:
        CVFPipeline.from_pretrained("cvf-predict-small", **options)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("variant", [None, "full"])
def test_sharded_weights_and_variants_load(predictor, tmp_path, variant):
    predictor.save_pretrained(tmp_path, max_shard_size="1MB", variant=variant)
    shards = sorted(tmp_path.glob("denoiser/*.safetensors"))
    assert len(shards) > 1
    loaded = CVFPipeline.from_pretrained(tmp_path, variant=variant)
    torch.testing.assert_close(loaded.denoiser.state_dict(), predictor.denoiser.state_dict(), rtol=0, atol=0)
    if variant:
        with pytest.raises(ValueError, match="pass variant='full'"):
            CVFPipeline.from_pretrained(tmp_path)
    shards[0].unlink()
    with pytest.raises(ValueError, match=shards[0].name):
        CVFPipeline.from_pretrained(tmp_path, variant=variant)


def test_a_part_is_given_as_an_object_or_a_folder(tmp_path):
    CVFScheduler(noise_scale=3).save_pretrained(tmp_path)
    network = BUNDLED / "cvf-drag-small/network"
    pipe = CVFPipeline.from_pretrained("cvf-predict-small", scheduler=str(tmp_path), animator=network)
    assert pipe.scheduler.config.noise_scale == 3
    assert type(pipe.animator).__name__ == "TrajectoryNetwork"
    assert CVFPipeline.from_pretrained("cvf-predict-small", scheduler=pipe.scheduler).scheduler is pipe.scheduler


def test_from_pipe_shares_parts_as_they_are(animator):
    half = CVFPipeline.from_pretrained("cvf-predict-small", dtype=torch.bfloat16, default_steps=3)
    steering = CVFPipeline.from_pipe(half, animator=animator.network)
    assert steering.denoiser is half.denoiser
    assert (half.denoiser.dtype, steering.config.default_steps) == (torch.bfloat16, 3)
    assert TrajectoryToVideoPipeline.from_pipe(steering).network is animator.network
    with pytest.raises(ValueError, match="pass network="):
        TrajectoryToVideoPipeline.from_pipe(half)


@pytest.mark.parametrize("method", ["enable_model_cpu_offload", "enable_sequential_cpu_offload"])
def test_offloading_says_what_to_do_instead(predictor, method):
    with pytest.raises(NotImplementedError, match=r"pipe\.to"):
        getattr(predictor, method)()
