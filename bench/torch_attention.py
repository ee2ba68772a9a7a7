"""Causal attention by hand, and its variants through FlexAttention."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

# As in attention.cpp.
WINDOW_LENGTH, SCORE_CAP, LAST_SLOPE_EXPONENT = 1024, 4.0, -8.0
VARIANTS = ("attention_window", "attention_alibi", "attention_softcap")


def attention_by_hand(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    i = torch.arange(q.shape[-2], device=q.device)
    scores = (q @ k.mT) * q.shape[-1] ** -0.5
    return torch.where(i[:, None] >= i, scores, -torch.inf).softmax(-1) @ v


def variant(name: str, like: Tensor) -> Callable[..., Tensor]:
    """The block mask is made once, outside the timing."""
    _, heads, length, _ = like.shape

    def causal(_batch: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return query >= key

    def window(_batch: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (query >= key) & (query - key < WINDOW_LENGTH)

    def alibi(score: Tensor, _batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return score + torch.exp2((head + 1) * (LAST_SLOPE_EXPONENT / heads)) * (key - query)

    def softcap(score: Tensor, _batch: Tensor, _head: Tensor, _query: Tensor, _key: Tensor) -> Tensor:
        return torch.tanh(score * (1 / SCORE_CAP)) * SCORE_CAP

    mask = create_block_mask(window if name == "attention_window" else causal, None, None, length, length, like.device)
    change = {"attention_alibi": alibi, "attention_softcap": softcap}.get(name)
    return partial(flex_attention, score_mod=change, block_mask=mask)
