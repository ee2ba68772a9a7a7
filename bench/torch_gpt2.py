"""The smallest GPT-2 on random weights: a step of training, and one of decoding."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torch_models import Call, decoding_step, training_step

# As in gpt2.cpp.
WIDTH, HEADS, LAYERS, CONTEXT, VOCABULARY, DECODED_POSITION = 768, 12, 12, 1024, 50304, 512

Cache = Sequence[Tensor]
"""A layer's keys and values, or nothing."""


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor, cache: Cache, positions: Tensor) -> Tensor:
        q, k, v = self.qkv(self.first_norm(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        if cache:
            cache[0][:, :, positions], cache[1][:, :, positions] = k, v
            visible = torch.arange(CONTEXT, device=x.device) <= positions[:, None]
            seen = F.scaled_dot_product_attention(q, cache[0], cache[1], attn_mask=visible)
        else:
            seen = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(seen.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.second_norm(x)), approximate="tanh"))


class Gpt2(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.blocks, self.last_norm = nn.ModuleList(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH)
        nn.init.normal_(self.words.weight, std=0.02)

    def forward(self, tokens: Tensor, positions: Tensor, caches: Sequence[Cache] = ((),) * LAYERS) -> Tensor:
        x = self.words(tokens) + self.places(positions)
        for block, cache in zip(self.blocks, caches, strict=True):
            x = block(x, cache, positions)
        return F.linear(self.last_norm(x), self.words.weight)


def training(shape: tuple[int, ...], dtype: torch.dtype, device: str, compiled: bool) -> Call:
    with torch.device(device):
        model = Gpt2()
        tokens, targets = torch.randint(VOCABULARY, (2, *shape))
        positions = torch.arange(shape[1])

    def loss() -> Tensor:
        with torch.autocast(device, dtype):
            return F.cross_entropy(model(tokens, positions).flatten(0, 1), targets.flatten())

    return training_step(model, loss, compiled)


def decoding(shape: tuple[int, ...], dtype: torch.dtype, device: str, compiled: bool) -> Call:
    with torch.device(device):
        model = Gpt2().to(dtype).requires_grad_(False)
        caches = [[torch.randn(1, HEADS, CONTEXT, WIDTH // HEADS, dtype=dtype) for _ in "kv"] for _ in range(LAYERS)]
        token, position = torch.randint(VOCABULARY, shape), torch.tensor([DECODED_POSITION])
    state = token, position, *(part for cache in caches for part in cache)
    return decoding_step(lambda: model(token, position, caches).argmax(-1), state, compiled)
