import json
import sys

import pytest
import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config

import cvf
from cvf import CVFPipeline, CVFScheduler, TrajectoryToVideoPipeline, VideoPredictionPipeline
from cvf.models.conv_denoiser import ConvDenoiser


class Plain(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(self, width=2):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(width))
        self.register_buffer("ramp", torch.arange(float(width)), persistent=False)


def test_subclasses_load_again_without_registering(predictor, tmp_path):
    class MyDenoiser(ConvDenoiser):
        pass

    class MyPipeline(VideoPredictionPipeline):
        pass

    namesake = type("CVFScheduler", (CVFScheduler,), {"__module__": "mine"})
    MyPipeline(predictor.autoencoder, MyDenoiser(), namesake()).save_pretrained(tmp_path)
    loaded = CVFPipeline.from_pretrained(tmp_path)
    assert (type(loaded), type(loaded.denoiser), type(loaded.scheduler)) == (MyPipeline, MyDenoiser, namesake)
    assert type(CVFPipeline.from_pretrained("cvf-predict-small").scheduler) is CVFScheduler


def test_a_class_of_ones_own_loads_once_it_is_registered(tmp_path):
    pipe = TrajectoryToVideoPipeline(Plain(3))
    pipe.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=r'cvf\.register\("animator"\)'):
        CVFPipeline.from_pretrained(tmp_path)
    cvf.register("animator")(Plain)
    network = CVFPipeline.from_pretrained(tmp_path).network
    assert network.weight.equal(pipe.network.weight)
    assert network.ramp.tolist() == [0, 1, 2]


def test_a_checkpoint_imports_nothing(animator, tmp_path, monkeypatch):
    animator.save_pretrained(tmp_path)
    (tmp_path / "remote_code.py").write_text("class Custom: pass")
    monkeypatch.syspath_prepend(tmp_path)
    index = tmp_path / "model_index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"network": ["remote_code", "Custom"]}))
    with pytest.raises(ValueError, match="cannot be the network"):
        CVFPipeline.from_pretrained(tmp_path, trust_remote_code=True)
    assert "remote_code" not in sys.modules


def test_registering_wrongly_says_how():
    with pytest.raises(ValueError, match="takes a kind"):
        cvf.register(Plain)
    with pytest.raises(TypeError, match="ModelMixin"):
        cvf.register("denoiser")(torch.nn.Linear)
