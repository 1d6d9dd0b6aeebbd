"""Frozen ImageNet features: the first three stages of ResNet-18."""

import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from cvf.models.blocks import Conv


def standardise(images: Tensor) -> Tensor:
    """`images` `(B, 3, H, W)` in [0, 1], as networks trained on ImageNet expect them."""
    mean, std = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    return (images - mean) / std


class _Basic(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.layer = nn.ModuleList([Conv(inputs, outputs, 3, stride), Conv(outputs, outputs)])
        self.shortcut = Conv(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.layer[1](self.layer[0](x).relu_()).add_(self.shortcut(x)).relu_()


class Backbone(nn.Module):
    """Gives features with 64, 64, 128 and 256 channels at strides 2, 4, 8 and 16. Batch norm is folded in."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = Conv(3, 64, 7, 2)
        pairs = ((64, 64), (64, 128), (128, 256))
        self.stages = nn.ModuleList(nn.Sequential(_Basic(a, b), _Basic(b, b)) for a, b in pairs)

    def forward(self, image: Tensor) -> list[Tensor]:
        features = [self.stem(standardise(image)).relu_()]
        x = F.max_pool2d(features[0], 3, 2, 1)
        for stage in self.stages:
            features.append(x := stage(x))
        return features

    def import_resnet(self, repo_id: str) -> None:
        """Take the weights of a ResNet-18 in transformers' layout, such as `microsoft/resnet-18`."""
        theirs, ours = load_file(hf_hub_download(repo_id, "model.safetensors")), {}
        for name, module in self.named_modules():
            if isinstance(module, Conv):
                parts = name.split(".")
                prefix = "resnet." + (
                    "embedder.embedder" if name == "stem" else ".".join(["encoder", *parts[:2], "layers", *parts[2:]])
                )
                norm = (
                    theirs[f"{prefix}.normalization.{key}"] for key in ("running_mean", "running_var", "weight", "bias")
                )
                mean, variance, gain, bias = norm
                ours[f"{name}.weight"], ours[f"{name}.bias"] = nn.utils.fuse_conv_bn_weights(
                    theirs[f"{prefix}.convolution.weight"], None, mean, variance, 1e-5, gain, bias
                )
        self.load_state_dict(ours)
