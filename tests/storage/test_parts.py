import pytest
import torch
from diffusers import AutoencoderKL
from safetensors.torch import load_file, save_file

from cvf.models.frame_autoencoders import VGGAutoencoder
from cvf.storage.parts import load_autoencoder


@pytest.fixture
def vae(tmp_path):
    """A small `AutoencoderKL`, saved in `repo/vae` beside another model's weights."""
    model = AutoencoderKL(block_out_channels=(4,), norm_num_groups=2)
    for part in ("vae", "unet"):
        model.save_pretrained(tmp_path / "repo" / part)
    (tmp_path / "repo/model_index.json").write_text('{"_class_name": "StableDiffusionPipeline"}')
    return model


def test_an_autoencoder_comes_from_a_repositorys_vae_folder(hub, vae, tmp_path):
    hub.add("user/diffusion", tmp_path / "repo")
    for name in (tmp_path / "repo", tmp_path / "repo/vae", "user/diffusion", "user/diffusion/vae"):
        torch.testing.assert_close(load_autoencoder(name, (16, 16)).vae.state_dict(), vae.state_dict())
    assert not any("unet" in name for name in hub.downloads())


def test_a_vae_with_a_missing_weight_is_refused(vae, tmp_path):
    path = tmp_path / "repo/vae/diffusion_pytorch_model.safetensors"
    save_file({key: value.clone() for key, value in load_file(path).items() if key != "quant_conv.bias"}, path)
    with pytest.raises(ValueError, match=r"quant_conv\.bias"):
        load_autoencoder(tmp_path / "repo", (16, 16))


def test_a_wrong_autoencoder_is_refused_before_its_weights_are_downloaded(hub, tmp_path):
    VGGAutoencoder(widths=(2, 2, 2, 2)).save_pretrained(tmp_path / "own")
    hub.add("user/own", tmp_path / "own")
    hub.repos["user/bert"] = [{"config.json": b'{"model_type": "bert"}', "model.safetensors": b""}]
    with pytest.raises(ValueError, match=r"frames of \(64, 64\)"):
        load_autoencoder("user/own", (32, 32))
    with pytest.raises(ValueError, match="user/bert holds no autoencoder"):
        load_autoencoder("user/bert", (64, 64))
    assert not any(name.endswith(".safetensors") for name in hub.downloads())
    assert isinstance(load_autoencoder("user/own", (64, 64)), VGGAutoencoder)
