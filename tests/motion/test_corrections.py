import torch
from footage_helpers import panning

from cvf.media import to_tensor
from cvf.motion.corrections import flow_corrections


def test_a_flow_that_is_slightly_off_is_mended():
    frame, other = to_tensor(panning([0, 1], velocity=(1.4, -0.3))).mean(1, keepdim=True).split(1)
    flow = torch.tensor([1.0, 0]).view(1, 2, 1, 1).expand(1, 2, 36, 48)
    steps = flow_corrections(frame, other, flow)[0].flatten(2).median(2).values
    torch.testing.assert_close(steps, torch.tensor([[0.4, -0.3]] * 2), atol=0.12, rtol=0)
