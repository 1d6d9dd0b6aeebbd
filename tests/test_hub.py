import runpy

import numpy as np
import pytest
from helpers import ROOT, encode, moving_shape, pan
from huggingface_hub import ModelCard

from cvf import CVFPipeline, DownloadError
from cvf.cli import main
from cvf.hub import push
from cvf.models.frame_autoencoders import VGGAutoencoder
from cvf.storage.files import listing
from cvf.storage.locations import BUNDLED
from cvf.storage.terms import LICENSE_TEXT

PREDICTOR, ANIMATOR = BUNDLED / "cvf-predict-small", BUNDLED / "cvf-drag-small"


@pytest.fixture
def deploy():
    return runpy.run_path(str(ROOT / "demo/deploy.py"))["deploy"]


def test_round_trip(hub, predictor):
    predictor.push_to_hub("user/model")
    CVFPipeline.from_pipe(predictor, default_steps=3).push_to_hub("user/model")
    assert CVFPipeline.from_pretrained("user/model").config.default_steps == 3
    first = CVFPipeline.from_pretrained("user/model", revision=f"{1:040x}")
    np.testing.assert_array_equal(first(pan(), 2).frames, predictor(pan(), 2).frames)
    assert hub.repos["user/model"][-1]["README.md"] == (PREDICTOR / "README.md").read_bytes()


def test_a_private_model_needs_its_token(hub, predictor):
    predictor.push_to_hub("user/model")
    with pytest.raises(DownloadError, match="cvf-predict-small"):
        CVFPipeline.from_pretrained("user/model", token="hf_wrong")
    with pytest.raises(OSError, match="hf auth login"):
        predictor.push_to_hub("user/other", token="hf_wrong")


def test_only_the_model_its_card_and_its_terms_go_up(hub, predictor, tmp_path):
    run = tmp_path / "run"
    for name in ("checkpoint-1/model.safetensors", "denoiser/code.py", "denoiser/old.safetensors", "run.json"):
        (run / name).parent.mkdir(parents=True, exist_ok=True)
        (run / name).write_text("private")
    (run / "README.md").write_text("my card")
    predictor.save_pretrained(run, push_to_hub=True)
    main(["push", str(run), "user/other"])
    for files in (hub.repos["user/run"][-1], hub.repos["user/other"][-1]):
        assert set(files) == {*listing(PREDICTOR), "LICENSE"}
        assert (files["README.md"], files["LICENSE"]) == (b"my card", LICENSE_TEXT.read_bytes())


def test_a_new_repository_is_private_unless_asked(hub, predictor):
    predictor.push_to_hub("user/default")
    predictor.push_to_hub("user/open", private=False)
    main(["push", str(PREDICTOR), "user/command"])
    main(["push", str(PREDICTOR), "user/command-open", "--public"])
    main(["push", str(PREDICTOR), "user/command", "--public"])
    assert hub.public == {"user/open", "user/command-open"}


def test_nothing_private_goes_to_a_public_repository(hub, predictor, tmp_path, fails, deploy):
    hub.repos["user/open"] = [{}]
    hub.public.add("user/open")
    for attempt in (
        lambda: predictor.push_to_hub("user/open", private=True),
        lambda: predictor.push_to_hub("open", private=True, create_pr=True),
        lambda: predictor.save_pretrained(tmp_path / "open", push_to_hub=True, private=True),
        lambda: deploy("user/open", private=True),
    ):
        with pytest.raises(ValueError, match="user/open exists and is public"):
            attempt()
    assert "is public" in fails("push", PREDICTOR, "user/open", "--private")
    assert hub.repos["user/open"] == [{}]


def test_a_push_replaces_the_old_model_and_keeps_the_users_files(hub, predictor, animator):
    predictor.push_to_hub("user/model", max_shard_size="1MB")
    mine = {".gitattributes": b"a", "paper.pdf": b"b", "denoiser/notes.md": b"c", "lora/config.json": b"{}"}
    hub.repos["user/model"][-1] |= mine | {"README.md": b"Written on the Hub"}
    animator.push_to_hub("user/model")
    files = hub.repos["user/model"][-1]
    assert set(files) == {*listing(ANIMATOR), *mine, "LICENSE", "README.previous.md"}
    assert files["README.previous.md"] == b"Written on the Hub"
    assert files["README.md"] == (ANIMATOR / "README.md").read_bytes()


def test_the_old_models_card_and_terms_go_with_it(hub, predictor, tmp_path):
    predictor.push_to_hub("user/model")
    VGGAutoencoder(widths=(2, 2, 2, 2)).save_pretrained(tmp_path / "own")
    main(["push", str(tmp_path / "own"), "user/model"])
    assert set(hub.repos["user/model"][-1]) == set(listing(tmp_path / "own"))


def test_the_terms_go_beside_a_licence_of_the_users(hub):
    hub.repos["user/model"] = [{"LICENSE": b"MIT"}]
    push(PREDICTOR, "user/model")
    files = hub.repos["user/model"][-1]
    assert (files["LICENSE"], files["LICENSE-WEIGHTS"]) == (b"MIT", LICENSE_TEXT.read_bytes())


def test_a_variant_does_not_push_out_the_plain_weights(hub, predictor):
    predictor.push_to_hub("user/model")
    with pytest.raises(ValueError, match="save them all in one folder"):
        predictor.push_to_hub("user/model", variant="fp32")
    assert len(hub.repos["user/model"]) == 2


def test_another_librarys_model_is_not_replaced(hub):
    hub.repos["user/model"] = [{"model_index.json": b'{"_class_name": "StableDiffusionPipeline"}'}]
    with pytest.raises(ValueError, match="Choose another repository"):
        push(PREDICTOR, "user/model")
    assert len(hub.repos["user/model"]) == 1


def test_what_does_not_load_is_not_published(hub, tmp_path, fails):
    VGGAutoencoder(widths=(2, 2, 2, 2)).save_pretrained(tmp_path / "own")
    (tmp_path / "own/diffusion_pytorch_model.safetensors").write_bytes(b"cut")
    assert "cannot load" in fails("push", tmp_path / "own", "user/model")
    assert "not a checkpoint" in fails("push", tmp_path, "user/model")
    assert not hub.repos


def test_a_trainer_reads_a_hub_data_set_and_pushes_its_model(hub, tmp_path):
    hub.repos["user/clips"] = [{"a.mp4": encode(tmp_path / "a.mp4", moving_shape()).read_bytes()}]
    options = "--data user/clips --output_dir mine --resolution 64 64 --max_train_steps 1 --push_to_hub"
    hub.run(ROOT / "examples/train_cvf.py", *options.split())
    files = hub.repos["user/mine"][-1]
    assert "denoiser/diffusion_pytorch_model.safetensors" in files
    assert not any(name.startswith(("checkpoint", "logs", "run")) for name in files)
    assert b'from_pretrained("user/mine")' in files["README.md"]


def test_the_space_holds_all_that_it_runs_under_the_weights_terms(hub, deploy):
    hub.repos["user/space"] = [{"cvf/removed.py": b"", "mine.txt": b""}]
    deploy("user/space")
    files = hub.repos["user/space"][-1]
    assert {"app.py", "mine.txt", "cvf/demo/page/index.html", "cvf/checkpoints/cvf-drag-small/model_index.json"} <= set(
        files
    )
    assert "cvf/removed.py" not in files
    assert b"diffusers" in files["requirements.txt"]
    card = ModelCard(files["README.md"].decode()).data
    assert (card["python_version"], card.license, files["LICENSE"]) == ("3.12", "other", LICENSE_TEXT.read_bytes())


def test_a_space_that_needs_a_paid_plan_says_so(hub, deploy):
    hub.refusal = 402
    with pytest.raises(OSError, match=r"paid plan.*cvf demo"):
        deploy("user/space")
