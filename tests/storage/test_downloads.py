import json
import shutil
import socket

import pytest
import torch
from huggingface_hub import constants

from cvf import CVFPipeline, DownloadError, VideoPredictionPipeline
from cvf.storage import downloads
from cvf.storage.locations import BUNDLED


def weights_downloaded(hub):
    return {name for name in hub.downloads() if name.endswith(".safetensors")}


@pytest.mark.parametrize(
    "changes",
    [
        {"format_version": 99},
        {"_class_name": "StableDiffusionPipeline"},
        {"_class_name": "TrajectoryToVideoPipeline"},
        {"scheduler": ["mine", "Unknown"]},
        None,
    ],
)
def test_a_wrong_id_is_refused_before_any_weight_is_downloaded(hub, changes):
    hub.add("user/model", BUNDLED / "cvf-predict-small")
    files = hub.repos["user/model"][-1]
    index = json.loads(files.pop("model_index.json"))
    if changes:
        files["model_index.json"] = json.dumps(index | changes).encode()
    with pytest.raises((ValueError, FileNotFoundError)):
        VideoPredictionPipeline.from_pretrained("user/model")
    assert "user/model/README.md" in hub.downloads()
    assert not weights_downloaded(hub)


def test_only_the_weights_in_use_are_downloaded(hub, predictor, tmp_path):
    for variant in (None, "copy"):
        predictor.save_pretrained(tmp_path / "repo/best", variant=variant)
    shutil.copytree(tmp_path / "repo/best/denoiser", tmp_path / "repo/best/unused")
    hub.add("user/model", tmp_path / "repo")
    CVFPipeline.from_pretrained("user/model", subfolder="best", variant="copy", autoencoder=predictor.autoencoder)
    assert weights_downloaded(hub) == {"user/model/best/denoiser/diffusion_pytorch_model.copy.safetensors"}


def test_a_cached_model_loads_offline(hub, monkeypatch):
    hub.add("user/model", BUNDLED / "cvf-predict-small")
    with pytest.raises(DownloadError, match="local_files_only"):
        CVFPipeline.from_pretrained("user/model", local_files_only=True)
    CVFPipeline.from_pretrained("user/model")
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert isinstance(CVFPipeline.from_pretrained("user/model"), VideoPredictionPipeline)
    assert not hub.requests


def test_the_base_animator_is_the_small_one_with_sam_downloaded_once(hub_with_sam, animator):
    pipe = CVFPipeline.from_pretrained("cvf-drag-base", revision="main")
    torch.testing.assert_close(pipe.network.state_dict(), animator.network.state_dict(), rtol=0, atol=0)
    (pinned,) = hub_with_sam.pinned.values()
    assert any(request.endswith(f"{pinned}/model.safetensors") for request in hub_with_sam.requests)
    hub_with_sam.requests.clear()
    assert CVFPipeline.from_pretrained("cvf-drag-base").segmenter is not None
    assert not hub_with_sam.requests


@pytest.mark.parametrize("network", ["offline", "refusing", "silent", "blocking"])
def test_without_sam_the_error_is_distinct_and_says_what_to_do(hub, monkeypatch, network):
    monkeypatch.setattr(downloads, "_TIMEOUT", 0.1)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", network == "offline")
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if network == "silent":
            port.listen()
        if network in ("refusing", "silent"):
            monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{port.getsockname()[1]}")
        with pytest.raises(DownloadError, match=r"sam2\.1-hiera-tiny.*cvf-drag-small"):
            CVFPipeline.from_pretrained("cvf-drag-base")


def test_a_half_finished_download_of_sam_is_no_cache(hub_with_sam, tmp_path, monkeypatch):
    CVFPipeline.from_pretrained("cvf-drag-base")
    next(tmp_path.rglob("model.safetensors")).unlink()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(DownloadError, match=r"model\.safetensors is not in the cache"):
        CVFPipeline.from_pretrained("cvf-drag-base")


def test_a_pushed_base_animator_holds_its_segmenter(hub, tiny_sam):
    pipe = CVFPipeline.from_pretrained("cvf-drag-base", segmenter=str(tiny_sam))
    assert not hub.requests
    pipe.push_to_hub("user/drag")
    loaded = CVFPipeline.from_pretrained("user/drag")
    for name, part in pipe.components.items():
        torch.testing.assert_close(getattr(loaded, name).state_dict(), part.state_dict(), rtol=0, atol=0)
    assert b"non-commercial" in hub.repos["user/drag"][-1]["LICENSE"]
