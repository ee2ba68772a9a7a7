"""A decoder with the sizes of Llama 3.2 1B, on random weights."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torch_models import Call, decoding_step

# As in llama.cpp.
WIDTH, HIDDEN_WIDTH, HEAD_WIDTH, SHARED_HEADS, LAYERS = 2048, 8192, 64, 8, 16
CONTEXT, VOCABULARY, DECODED_POSITION = 2048, 128256, 1024
ROTARY_BASE, NORM_EPS = 500000, 1e-5


def dense(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


def by_head(x: Tensor) -> Tensor:
    return x.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2)


def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return x * cos + torch.cat((-b, a), -1) * sin


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.first_norm, self.second_norm = nn.RMSNorm(WIDTH, NORM_EPS), nn.RMSNorm(WIDTH, NORM_EPS)
        self.q, self.out = dense(WIDTH, WIDTH), dense(WIDTH, WIDTH)
        self.k, self.v = dense(WIDTH, SHARED_HEADS * HEAD_WIDTH), dense(WIDTH, SHARED_HEADS * HEAD_WIDTH)
        self.gate, self.up = dense(WIDTH, HIDDEN_WIDTH), dense(WIDTH, HIDDEN_WIDTH)
        self.down = dense(HIDDEN_WIDTH, WIDTH)
        for name in "keys", "values":
            self.register_buffer(name, torch.randn(1, SHARED_HEADS, CONTEXT, HEAD_WIDTH))

    def forward(self, x: Tensor, positions: Tensor, visible: Tensor, turn: Sequence[Tensor]) -> Tensor:
        h = self.first_norm(x)
        q = rotated(by_head(self.q(h)), *turn)
        self.keys[:, :, positions] = rotated(by_head(self.k(h)), *turn)
        self.values[:, :, positions] = by_head(self.v(h))
        seen = F.scaled_dot_product_attention(q, self.keys, self.values, attn_mask=visible, enable_gqa=True)
        x = x + self.out(seen.transpose(1, 2).flatten(2))
        h = self.second_norm(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


class Llama(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words, self.last_norm = nn.Embedding(VOCABULARY, WIDTH), nn.RMSNorm(WIDTH, NORM_EPS)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.frequencies = ROTARY_BASE ** -(torch.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH)
        nn.init.normal_(self.words.weight, std=0.02)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        x = self.words(tokens)
        visible = torch.arange(CONTEXT, device=x.device) <= positions[:, None]
        angles = positions[:, None] * torch.cat((self.frequencies, self.frequencies))
        turn = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        for block in self.blocks:
            x = block(x, positions, visible, turn)
        return F.linear(self.last_norm(x), self.words.weight)


def decoding(shape: tuple[int, ...], dtype: torch.dtype, device: str, compiled: bool) -> Call:
    with torch.device(device):
        model = Llama().to(dtype).requires_grad_(False)
        token, position = torch.randint(VOCABULARY, shape), torch.tensor([DECODED_POSITION])
    state = token, position, model.frequencies, *model.buffers()
    return decoding_step(lambda: model(token, position).argmax(-1), state, compiled)
