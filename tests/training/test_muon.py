import torch

from cvf.training.muon import Muon


def test_hidden_updates_are_orthogonal_and_the_rest_follow_adamw():
    torch.manual_seed(0)
    hidden, bias, twin = (torch.zeros(shape, requires_grad=True) for shape in ((8, 4, 3, 3), 8, 8))
    ours = Muon([hidden], [bias], lr=0.1, weight_decay=0.5, betas=(0.8, 0.9))
    theirs = torch.optim.AdamW([twin], lr=0.1, weight_decay=0, betas=(0.8, 0.9))
    hidden.grad = torch.randn_like(hidden)
    for _ in range(3):
        bias.grad = twin.grad = torch.randn(8)
        ours.step()
        theirs.step()
        hidden.grad = None
    torch.testing.assert_close(bias, twin)
    singular_values = torch.linalg.svdvals(hidden.detach().flatten(1)) / (0.1 * 0.2 * 36**0.5)
    assert 0.6 < singular_values.min() < singular_values.max() < 1.3
