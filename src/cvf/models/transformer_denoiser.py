"""The paper's denoiser (its figure 8): G.pt's transformer over a window of latent vectors."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn

from cvf.models.interfaces import Context, Randn


class WindowMemory(NamedTuple):
    z_prev: Tensor  # (B, n, latent_size)
    variance: Tensor  # zeros: the paper has no variance head


class _TokenMLPs(nn.Module):
    """One two-layer MLP for each token, all computed at once. They start equal, so tokens share one code."""

    def __init__(self, tokens: int, inputs: int, width: int, outputs: int, last_std: float = 0.02) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.randn(inputs, width).repeat(tokens, 1, 1) * inputs**-0.5)
        self.second = nn.Parameter(torch.randn(width, outputs).repeat(tokens, 1, 1) * last_std)
        self.first_bias, self.second_bias = (nn.Parameter(torch.zeros(tokens, 1, n)) for n in (width, outputs))

    def forward(self, x: Tensor) -> Tensor:
        hidden = F.gelu(torch.baddbmm(self.first_bias, x.transpose(0, 1).to(self.first.dtype), self.first))
        return torch.baddbmm(self.second_bias, hidden, self.second).transpose(0, 1)


class TransformerDenoiser(ModelMixin, ConfigMixin):
    """Sees only `z_t` and `t`, and predicts the window `shift` frames later. The defaults are the paper's listing.

    The window is flattened and cut into chunks of `chunk_size`, one for each token; time is a few more tokens.
    """

    @register_to_config
    def __init__(
        self,
        latent_size: int = 64,
        context_length: int = 4,
        shift: int = 1,
        chunk_size: int = 64,
        n_embd: int = 64,
        n_layer: int = 768,
        n_head: int = 16,
        num_frequencies: int = 128,
        max_freq_log2: int = 20,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        if not 1 <= shift <= context_length:
            raise ValueError(f"shift must be from 1 to the window's length, {context_length}, got {shift}")
        self.latent_kind = f"vectors of {latent_size}"
        self.data_tokens = -(-latent_size * context_length // chunk_size)
        tokens = self.data_tokens + -(-2 * num_frequencies // chunk_size)
        self.read = _TokenMLPs(tokens, chunk_size, n_embd, n_embd, n_embd**-0.5)
        self.positions = nn.Parameter(torch.randn(tokens, n_embd) * 0.7)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(n_embd, n_head, 4 * n_embd, dropout, "gelu", batch_first=True, norm_first=True)
            for _ in range(n_layer)
        )
        for name, weight in self.blocks.named_parameters():
            if name.endswith(("out_proj.weight", "linear2.weight")):  # or hundreds of layers drown the input
                nn.init.normal_(weight, std=0.02 / (2 * n_layer) ** 0.5)
            elif name.endswith("linear2.bias"):
                nn.init.zeros_(weight)
        self.norm = nn.LayerNorm(n_embd)
        self.write = _TokenMLPs(self.data_tokens, n_embd, n_embd, chunk_size, last_std=0)

    def begin(self, context: Context) -> WindowMemory:
        count = context.latents.shape[1]  # a short context repeats its first frame
        window = context.latents[:, [max(index, 0) for index in range(count - self.config.context_length, count)]]
        return WindowMemory(window, torch.zeros_like(window))

    def forward(self, z_t: Tensor, t: Tensor, memory: WindowMemory | None = None) -> Tensor:
        config = self.config
        frequencies = torch.logspace(0, config.max_freq_log2, config.num_frequencies, 2, dtype=torch.float64)
        angles = (t[:, None].cpu().double() * 100).round() / 100 * frequencies  # exact, since the top one is 2^20
        time = torch.cat([angles.sin(), angles.cos()], 1).to(z_t)
        chunks = [F.pad(x, (0, -x.shape[1] % config.chunk_size)) for x in (z_t.flatten(1), time)]
        x = self.read(torch.cat(chunks, 1).unflatten(1, (-1, config.chunk_size))) + self.positions
        x = F.dropout(x, config.dropout, self.training)
        for block in self.blocks:
            x = block(x)
        change = self.write(self.norm(x[:, : self.data_tokens])).flatten(1)[:, : z_t[0].numel()]
        return z_t + change.float().view_as(z_t)

    def noise(self, memory: WindowMemory, randn: Randn) -> Tensor:
        return randn(tuple(memory.z_prev.shape))

    def new_latents(self, z_next: Tensor) -> list[Tensor]:
        return list(z_next[:, -self.config.shift :].unbind(1))

    def advance(self, memory: WindowMemory, z_next: Tensor) -> WindowMemory:
        return memory._replace(z_prev=z_next)
