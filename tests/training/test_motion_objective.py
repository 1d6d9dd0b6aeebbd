import numpy as np
import torch
from footage_helpers import SIZE, gliding, panning
from helpers import psnr

from cvf.data.cache import Source, build_cache
from cvf.data.windows import WindowSampler
from cvf.media import Framing
from cvf.pipelines.observation import Observer
from cvf.render import render
from cvf.scene.layered_clip import LayeredClip
from cvf.training.layer_stack import STEP, LayerStack
from cvf.training.motion_objective import MotionObjective

CPU = torch.device("cpu")


def test_training_draws_what_a_prediction_does(predictor):
    observer = Observer(predictor.autoencoder, 5, SIZE, SIZE, CPU)
    for frame in gliding(range(5))[0]:
        observer.add(frame)
    seen = observer.observe(30)
    assert len(seen.footage.layout.things) == 1
    displacement = 3 * seen.motion(CPU).course
    stack = LayerStack(*(part[None] for part in LayerStack.of(seen.footage)))
    predicted = render(next(LayeredClip(seen.footage, 30, CPU).layers(displacement, 1)), SIZE)[0, :, ::STEP, ::STEP]
    trained = (255 * stack.draw(displacement[None])[0, 0]).clamp(0, 255).round().byte()
    assert psnr(trained.numpy(), predicted.numpy()) > 33
    assert psnr(seen.last[::STEP, ::STEP], predicted.movedim(0, 2).numpy()) < 25


def test_repeated_frames_are_not_trained_on(predictor, tmp_path):
    """Or else the model learns that footage which repeats its frames stands still."""
    source = Source("doubled", "1", lambda: panning(np.arange(13) // 2))
    videos = build_cache([source], Framing(SIZE), flows=True, min_frames=13, folder=tmp_path)
    objective = MotionObjective(predictor.autoencoder, predictor.denoiser, predictor.scheduler, horizon=8)
    example = objective.example(WindowSampler(videos, 13, augment=False), np.random.default_rng(0))
    assert (example["pace"], example["length"], example["is_known"].sum()) == (1, 4, 2)
    np.testing.assert_allclose(example["displacement"][:2, 0].flatten(1).median(1).values, [2, 4], atol=0.1)
