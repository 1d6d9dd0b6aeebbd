import os
import tempfile
import threading

import numpy as np
import pytest
from helpers import ROOT, moving_shape, python
from hypothesis import HealthCheck, settings
from mock_hub import TOKEN, MockHub

_scratch = tempfile.TemporaryDirectory()
os.environ |= {"HF_ASSETS_CACHE": f"{_scratch.name}/assets", "GRADIO_TEMP_DIR": f"{_scratch.name}/gradio"}
settings.register_profile(
    "quick", max_examples=20, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def _load(name):
    from cvf import CVFPipeline

    pipe = CVFPipeline.from_pretrained(name)
    pipe.set_progress_bar_config(disable=True)
    return pipe


@pytest.fixture(scope="session")
def predictor():
    return _load("cvf-predict-small")


@pytest.fixture(scope="session")
def animator():
    return _load("cvf-drag-small")


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A folder of twelve videos of moving shapes."""
    folder = tmp_path_factory.mktemp("shapes")
    for seed in range(12):
        np.save(folder / f"{seed}.npy", moving_shape(seed=seed))
    return folder


@pytest.fixture
def fails(capsys):
    """Run the command line, expect one line of error and a non-zero status, and return that line."""
    from cvf.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        assert stop.value.code
        message = stop.value.code if isinstance(stop.value.code, str) else capsys.readouterr().err.strip()
        assert "\n" not in message
        return message

    return run


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mock Hub, with an empty cache, that this process uses. Its `run` starts Python in `tmp_path`, pointed at it."""
    from huggingface_hub import constants

    with MockHub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        settings = {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN, "HF_HOME": str(tmp_path / "home")}
        settings |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "0"}
        settings["PYTHONPATH"] = os.pathsep.join([str(ROOT / "src"), str(ROOT / "tests")])
        server.run = lambda *arguments, **more: python(*arguments, cwd=tmp_path, **settings | more)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "home/hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def tiny_sam(tmp_path_factory):
    """A folder with a small SAM 2 of random weights, set up for 1024x1024 like the real one."""
    import torch
    from transformers import Sam2Config, Sam2Model

    backbone = {"hidden_size": 8, "embed_dim_per_stage": [8, 16, 32, 64], "blocks_per_stage": [1, 2, 2, 2]}
    backbone |= {"num_attention_heads_per_stage": [1, 1, 1, 1], "global_attention_blocks": []}
    backbone["model_type"] = "sam2_hiera_det_model"
    config = Sam2Config(
        vision_config={"backbone_config": backbone, "backbone_channel_list": [64, 32, 16, 8], "fpn_hidden_size": 32},
        prompt_encoder_config={"hidden_size": 32},
        mask_decoder_config={"hidden_size": 32, "mlp_dim": 32, "iou_head_hidden_dim": 32, "num_attention_heads": 2},
    )
    folder = tmp_path_factory.mktemp("sam")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        Sam2Model(config).save_pretrained(folder)
    return folder


@pytest.fixture
def hub_with_sam(hub, tiny_sam):
    """The mock Hub, with the small SAM where `cvf-drag-base` looks for the real one."""
    from cvf.storage.index import read_index
    from cvf.storage.locations import BUNDLED

    source = read_index(BUNDLED / "cvf-drag-base").parts["segmenter"].source
    hub.add(source["repo"], tiny_sam, public=True)
    hub.pinned[source["repo"]] = source["revision"]
    return hub
