import cv2
import numpy as np
import pytest
import torch

from cvf import CVFPipeline
from cvf.data.moving_mnist import bounce
from cvf.models.interfaces import Context
from cvf.models.layered_denoiser import LayeredDenoiser
from cvf.scheduler import CVFScheduler

PICTURE = torch.zeros(1, 1, 24, 32)
PICTURE[..., 8:16, 6:14] = torch.rand(8, 8, generator=torch.Generator().manual_seed(0))


def at(x, y=0):
    return PICTURE.roll((y, x), (2, 3))


@pytest.fixture
def denoiser():
    return LayeredDenoiser(latent_channels=1, context_length=4, layers=1).requires_grad_(False)


@pytest.mark.parametrize("places", [[0, 2, 4, 6], [4, 6], [9, 0, 2, 4, 6]])
def test_untrained_it_keeps_the_velocity_of_a_context_of_any_length(denoiser, places):
    memory = denoiser.begin(Context(torch.stack([at(x) for x in places], 1)))
    guess = denoiser(memory.z_prev, torch.zeros(1), memory)
    assert (guess - at(8)).square().sum() < 0.05 * PICTURE.square().sum()


def test_z_t_chooses_the_future_and_the_memory_follows_it(denoiser):
    memory = denoiser.begin(Context(torch.stack([at(x) for x in (0, 2, 4, 6)], 1)))
    turned, t = at(6, 2), torch.tensor([0.9])
    noise = torch.randn(turned.shape, generator=torch.Generator().manual_seed(0))
    guess = denoiser(CVFScheduler().add_noise(memory.z_prev, turned, noise, t), t, memory)
    assert (guess - turned).square().sum() < 0.05 * PICTURE.square().sum()
    assert denoiser.advance(memory, turned).path.offset.flatten().tolist() == pytest.approx([0, 2], abs=0.1)


def test_a_path_that_feeds_on_itself_stays_finite(denoiser):
    denoiser.path_net.write.weight.normal_(generator=torch.Generator().manual_seed(0)).mul_(10)
    memory = denoiser.begin(Context(torch.stack([at(x) for x in (0, 2, 4, 6)], 1)))
    for _ in range(30):
        memory = denoiser.advance(memory, denoiser(memory.z_prev, torch.zeros(1), memory))
    assert memory.z_prev.isfinite().all()


@pytest.mark.parametrize(("steps", "dtype"), [(1, torch.float32), (5, torch.float32), (1, torch.bfloat16)])
def test_the_bundled_model_bounces_written_digits(steps, dtype):
    pipe = CVFPipeline.from_pretrained("cvf-digits-small", torch_dtype=dtype)
    digits = np.stack([cv2.putText(np.zeros((28, 28), np.uint8), text, (6, 22), 0, 0.8, 255, 2) for text in "37"])
    videos = np.stack([bounce(digits, np.random.default_rng(seed)) for seed in range(4)])[..., None]
    made = pipe(videos[:, :10], 10, num_inference_steps=steps, generator=torch.Generator().manual_seed(0)).frames
    true = videos[:, 10:] / 255
    share_of_black = np.square(made - true).mean() / np.square(true).mean()
    assert share_of_black < (0.4 if steps == 1 else 0.8)  # a sample has up to twice the error of the best guess
