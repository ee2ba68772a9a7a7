"""How a whole model is trained, and how it decodes."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

Call = Callable[[], object]


def training_step(model: nn.Module, loss: Callable[[], Tensor], compiled: bool) -> Call:
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    forward = torch.compile(loss) if compiled else loss

    def step() -> None:
        forward().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def decoding_step(pick: Callable[[], Tensor], state: Iterable[Tensor], compiled: bool) -> Call:
    """`state` is what `pick` reads and writes beside the weights."""
    if compiled:
        # Otherwise a CUDA graph could not update the caches.
        for tensor in state:
            torch._dynamo.mark_static_address(tensor)
    forward = torch.compile(pick, mode="reduce-overhead") if compiled else pick
    return torch.no_grad()(lambda: forward().item())  # type: ignore[no-any-return]
