"""A step of training ViT-B/16 on random weights."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torch_models import Call, training_step

# As in vit.cpp.
WIDTH, HEADS, LAYERS, IMAGE_SIZE, PATCH, CLASSES = 768, 12, 12, 224, 16, 1000


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.first_norm(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.second_norm(x))))


class Vit(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH, stride=PATCH)
        self.class_token = nn.Parameter(0.02 * torch.randn(1, WIDTH))
        self.places = nn.Parameter(0.02 * torch.randn((IMAGE_SIZE // PATCH) ** 2 + 1, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)))
        self.last_norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, CLASSES)

    def forward(self, images: Tensor) -> Tensor:
        patches = self.patches(images).flatten(2).mT
        x = torch.cat((self.class_token.expand(len(images), 1, WIDTH), patches), 1) + self.places
        return self.head(self.last_norm(self.blocks(x)[:, 0]))


def training(shape: tuple[int, ...], dtype: torch.dtype, device: str, compiled: bool) -> Call:
    with torch.device(device):
        model = Vit()
        images, targets = torch.randn(shape, dtype=dtype), torch.randint(CLASSES, shape[:1])

    def loss() -> Tensor:
        with torch.autocast(device, dtype):
            return F.cross_entropy(model(images), targets)

    return training_step(model, loss, compiled)
