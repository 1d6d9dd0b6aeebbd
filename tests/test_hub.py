import pytest
from helpers import ROOT, encode, moving_shape
from huggingface_hub import ModelCard
from mock_hub import TOKEN

from cvf.storage.cards import model_card
from cvf.storage.locations import BUNDLED

ROUND_TRIP = f"""
import pathlib, numpy as np, pytest
from cvf import CVFPipeline
from cvf.cli import main
from helpers import pan

pipe = CVFPipeline.from_pretrained("cvf-predict-small")
pipe.push_to_hub("user/model")
pipe.register_to_config(default_steps=3)
pipe.save_pretrained("run")
for name in ("checkpoint-1/optimizer.bin", "checkpoint-1/model.safetensors", "denoiser/code.py", "run.json"):
    pathlib.Path("run", name).parent.mkdir(exist_ok=True)
    pathlib.Path("run", name).write_text("private")
pathlib.Path("run/README.md").write_text("my card")
pipe.save_pretrained("run", push_to_hub=True, repo_id="user/other")
main(["push", "run", "user/model"])

assert CVFPipeline.from_pretrained("user/model", cache_dir="cache").config.default_steps == 3
first = CVFPipeline.from_pretrained("user/model", revision=f"{{1:040x}}", token="{TOKEN}", cache_dir="cache")
np.testing.assert_array_equal(first(pan(), 2).frames, pipe(pan(), 2, num_inference_steps=1).frames)
with pytest.raises(OSError, match="cvf-predict-small"):
    CVFPipeline.from_pretrained("user/other", token="hf_wrong")
"""


def test_round_trip(hub):
    hub.run("-c", ROUND_TRIP)
    bundled = BUNDLED / "cvf-predict-small"
    expected = {path.relative_to(bundled).as_posix() for path in bundled.rglob("*") if path.is_file()}
    _, first, second = hub.repos["user/model"]
    assert set(first) == set(second) == set(hub.repos["user/other"][-1]) == expected
    assert (first["README.md"], second["README.md"]) == ((bundled / "README.md").read_bytes(), b"my card")
    hub.repos.clear()
    hub.run("-c", "import cvf; cvf.CVFPipeline.from_pretrained('user/model', cache_dir='cache')", HF_HUB_OFFLINE="1")


def test_a_trainer_reads_a_hub_data_set_and_pushes_its_model(hub, tmp_path):
    hub.repos["user/clips"] = [{"a.mp4": encode(tmp_path / "a.mp4", moving_shape()).read_bytes()}]
    options = "--data user/clips --output_dir mine --resolution 64 64 --max_train_steps 1 --push_to_hub"
    hub.run(ROOT / "examples/train_cvf.py", *options.split())
    files = hub.repos["user/mine"][-1]
    assert "denoiser/diffusion_pytorch_model.safetensors" in files
    assert not any(name.startswith(("checkpoint", "logs", "run")) for name in files)
    assert b'from_pretrained("user/mine")' in files["README.md"]


def test_the_space_holds_all_that_it_runs(hub):
    hub.run(ROOT / "demo/deploy.py", "user/space")
    files = hub.repos["user/space"][-1]
    assert {"app.py", "cvf/demo/canvas.js", "cvf/checkpoints/cvf-drag-small/model_index.json"} <= set(files)
    assert b"diffusers" in files["requirements.txt"]
    assert ModelCard(files["README.md"].decode()).data["python_version"] == "3.12"


@pytest.mark.parametrize("name", ["cvf-predict-small", "cvf-drag-small"])
def test_the_bundled_cards_state_their_terms(name):
    assert (ROOT / "model_cards" / f"{name}.md").samefile(BUNDLED / name / "README.md")
    card = ModelCard.load(BUNDLED / name / "README.md")
    assert (card.data.license, card.data.license_name, card.data.library_name) == (
        "other",
        "non-commercial-research",
        "cvf",
    )


def test_a_name_stays_text_in_a_card(predictor):
    card = model_card(predictor, 'x"); import os # <script>{{ 7 * 7 }}')
    assert not any(text in card for text in ("import os", "<script>", "49"))
