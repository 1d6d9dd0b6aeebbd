import torch
from helpers import pan

from cvf.media import to_tensor
from cvf.models.interfaces import Tracks, map_tensors


def check(function, *arguments):
    """`fullgraph` turns any graph break into an error."""
    with torch.no_grad():
        expected, compiled = function(*arguments), torch.compile(function, fullgraph=True, backend="eager")(*arguments)
    map_tensors(torch.testing.assert_close, compiled, expected)
    return expected


def test_the_predictor_compiles_without_graph_breaks(predictor):
    frames, denoiser = to_tensor(pan(5))[None], predictor.denoiser
    context, scene = predictor.autoencoder.encode(frames, frames[:, -1])
    memory = check(denoiser.begin, context)
    latent = check(denoiser, memory.z_prev, torch.tensor([0.2]), memory)
    check(denoiser.advance, memory, latent)
    check(predictor.autoencoder, predictor.autoencoder.move(scene, latent, memory.variance))


def test_the_animator_compiles_without_graph_breaks(animator):
    tracks = Tracks(torch.tensor([[[40.0, 40]]]), torch.full((1, 2, 1, 2), 5.0), torch.tensor([[True]]))
    check(animator.network, check(animator.network.prepare, to_tensor(pan(1)), tracks), tracks.moves)
