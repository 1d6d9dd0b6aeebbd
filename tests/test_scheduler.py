import math

import pytest
import torch

from cvf import CVFScheduler


def cross(scheduler, z_prev, futures, std, steps=5):
    """Cross the bridge with the exact denoiser for `z_next` drawn from equally likely Gaussians at `futures`."""
    generator, z, centres = torch.Generator().manual_seed(0), z_prev, torch.tensor(futures)[:, None]
    for index in range(steps):
        t = index / steps
        variance = (t * std) ** 2 + (scheduler.config.noise_scale * t * math.log(t or 1)) ** 2 / 2 + 1e-20
        surprise = z - (1 - t) * z_prev - t * centres
        odds = (-surprise.double().square() / (2 * variance)).softmax(0)
        y = (odds * (centres + t * std**2 / variance * surprise)).sum(0)
        noise = torch.randn(z.shape, generator=generator) if scheduler.needs_noise(index, steps) else None
        spread = centres.var(correction=0) + std**2
        z = scheduler.step(
            y, index, z, z_prev=z_prev, num_inference_steps=steps, noise=noise, variance=spread
        ).prev_sample
    return z


@pytest.mark.parametrize("steps", [1, 2, 5, 20])
def test_a_still_scene_stays_exactly_still(steps):
    still = torch.full((1000,), 0.7)
    assert torch.equal(cross(CVFScheduler(), still, [0.7], 0, steps), still)


@pytest.mark.parametrize(("std", "least"), [(1.0, 0.89), (3.0, 0.96)])
def test_samples_have_nearly_the_true_spread(std, least):
    samples = cross(CVFScheduler(), torch.zeros(50_000), [0.5], std)
    assert least < samples.std() / std < 1.02
    assert samples.mean() == pytest.approx(0.5, abs=0.04)


def test_samples_reach_each_of_two_futures_equally_often():
    samples = cross(CVFScheduler(), torch.zeros(20_000), [-1.0, 1.0], 0.05)
    assert ((samples.abs() - 1).abs() < 0.2).float().mean() > 0.995
    assert (samples > 0).float().mean() == pytest.approx(0.5, abs=0.02)


def test_algorithm_1_leaves_the_derived_noise():
    derived = math.sqrt(sum((i / 5 * math.log(i / 5)) ** 2 for i in range(1, 5)) / 5)
    assert derived == pytest.approx(0.270, abs=5e-4)
    assert cross(CVFScheduler(algorithm="paper"), torch.zeros(100_000), [0.0], 0).std() == pytest.approx(
        derived, rel=0.01
    )


def test_a_step_with_the_true_latent_stays_on_the_training_bridge():
    scheduler, (z_prev, z_next, noise) = CVFScheduler(noise_scale=0.3), torch.randn(3, 1, 8)
    z_t, z_u = (scheduler.add_noise(z_prev, z_next, noise, torch.tensor([t])) for t in (0.4, 0.6))
    torch.testing.assert_close(scheduler.step(z_next, 2, z_t, z_prev=z_prev, num_inference_steps=5).prev_sample, z_u)


def test_the_loss_weight_is_the_papers_up_to_its_cap():
    weights = CVFScheduler(max_loss_weight=20).loss_weight(torch.tensor([0, 1 / math.e, 0.99]))
    assert weights.tolist() == pytest.approx([20, math.e**2 / 2, 20])


def test_training_times_favour_the_start_and_never_reach_the_end():
    t = CVFScheduler(start_share=0.5).draw_times(20_000, torch.Generator().manual_seed(0))
    assert (t == 0).float().mean() == pytest.approx(0.505, abs=0.02)
    assert t.max() == pytest.approx(0.99)
