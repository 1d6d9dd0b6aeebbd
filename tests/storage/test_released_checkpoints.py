"""What version 0.1.0 stored still opens and gives what it gave then.

`stored/checkpoints-1.tar.xz` was written by that release and is never regenerated. It holds a tiny checkpoint of every
model class with random weights, a trajectory file, and their outputs in `expected.npz`.
"""

import tarfile

import numpy as np
import pytest
import torch
from helpers import ROOT, moving_shape, psnr

from cvf import CVFPipeline, load_trajectories
from cvf.media import resize, to_tensor
from cvf.models.interfaces import Tracks
from cvf.pipelines.rollout import rollout
from cvf.render import as_pixels, render
from cvf.storage.parts import load_autoencoder
from cvf.training.objective import seeded_randn


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ROOT / "tests/stored/checkpoints-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def expected(stored):
    return dict(np.load(stored / "expected.npz"))


def assert_same(made, expected):
    assert psnr(made, expected) > 48  # 8-bit rounding


@pytest.mark.parametrize("steps", [1, 5])
@pytest.mark.parametrize("name", ["vgg", "kl"])
def test_predictors(stored, expected, name, steps):
    pipe = CVFPipeline.from_pretrained(stored / name)
    made = pipe(expected["clip"], 3, num_inference_steps=steps, generator=torch.Generator().manual_seed(0))
    assert_same(made.frames[0], expected[f"{name}-{steps}"])


@pytest.mark.parametrize("steps", [1, 5])
def test_the_motion_predictors_weights(stored, expected, steps):
    """The pipeline now checks the motion and draws layers. The parts by themselves still make the frames they did."""
    pipe, clip = CVFPipeline.from_pretrained(stored / "motion"), expected["clip"][-5:]
    autoencoder, denoiser, size = pipe.autoencoder, pipe.denoiser, clip.shape[1:3]
    frames = to_tensor(np.stack([resize(frame, autoencoder.working_size(*size)) for frame in clip]))
    randn = seeded_randn(torch.Generator().manual_seed(0), pipe.device)
    with torch.no_grad():
        context, scene = autoencoder.encode(frames[None], as_pixels(clip[-1:], pipe.device))
        latents = rollout(denoiser, pipe.scheduler, denoiser.begin(context), steps, randn)
        for frame, (latent, variance) in zip(expected[f"motion-{steps}"], latents):
            scene = autoencoder.move(scene, latent, variance)
            assert_same(render(next(autoencoder.decode([scene])), size)[0].movedim(0, 2).numpy(), frame)
    assert psnr(pipe(clip, 3, hedge=True).frames[0], expected["motion-1"]) > 25


def test_haos_network(stored, expected):
    made = CVFPipeline.from_pretrained(stored / "hao")(expected["clip"][-1], stored / "paths.json", 2)
    assert_same(made.frames[0], expected["hao"])


@pytest.mark.parametrize(("name", "part"), [("trajectory", "network"), ("steered", "animator")])
def test_the_animators_dense_flow(stored, expected, name, part):
    network = CVFPipeline.from_pretrained(stored / name).components[part]
    tracks = Tracks(torch.tensor([[[30.0, 30], [8, 8]]]), torch.tensor([[[[6.0, 4], [0, 0]]]]), torch.ones(1, 2) > 0)
    with torch.no_grad():
        flow = network.displacement(network.prepare(to_tensor(moving_shape(1, 64, 3)), tracks), tracks.moves)
    np.testing.assert_allclose(flow[0, 0], expected["trajectory-displacement"], atol=0.01)


def test_an_old_animator_draws_through_layers(stored, expected):
    photo = expected["clip"][-1]
    dragged = CVFPipeline.from_pretrained(stored / "trajectory")(photo, [[(24, 20), (30, 25)]], 1, output_type="uint8")
    np.testing.assert_allclose(dragged.frames[0, 0, 25, 30], photo[20, 24], atol=3)


def test_saving_again_keeps_every_weight_and_the_card(stored, tmp_path):
    old = CVFPipeline.from_pretrained(stored / "steered")
    (stored / "steered/README.md").write_text("my card")
    old.save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_text() == "my card"
    new = CVFPipeline.from_pretrained(tmp_path)
    for part in ("autoencoder", "denoiser", "animator"):
        torch.testing.assert_close(new.components[part].state_dict(), old.components[part].state_dict(), rtol=0, atol=0)


def test_a_stage_1_autoencoder(stored):
    alone, in_pipeline = load_autoencoder(stored / "stage-1", (32, 32)), CVFPipeline.from_pretrained(stored / "vgg")
    torch.testing.assert_close(alone.state_dict(), in_pipeline.autoencoder.state_dict(), rtol=0, atol=0)


def test_a_trajectory_file(stored):
    assert load_trajectories(stored / "paths.json") == [[(24, 20), (28.5, 22), (30, 25)], [(4, 4)]]
