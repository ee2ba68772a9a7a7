"""ResNet-50 as torchvision builds it, for inference in channels-last memory."""

import torch
from torch import Tensor, nn

BLOCKS_OF_STAGE = (3, 4, 6, 3)
STEM_WIDTH, EXPANSION, CLASSES = 64, 4, 1000


def layer(inputs: int, outputs: int, window: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, window, stride, window // 2, bias=False), nn.BatchNorm2d(outputs))


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        outputs = EXPANSION * width
        self.shortcut = nn.Identity() if inputs == outputs else layer(inputs, outputs, 1, stride)
        self.layers = nn.Sequential(
            *(layer(inputs, width, 1), nn.ReLU(inplace=True)),
            *(layer(width, width, 3, stride), nn.ReLU(inplace=True)),
            layer(width, outputs, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.layers(x)
        return y.add_(self.shortcut(x)).relu_()


def resnet50(like: Tensor) -> nn.Module:
    model = nn.Sequential(layer(3, STEM_WIDTH, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1))
    channels = STEM_WIDTH
    for stage, count in enumerate(BLOCKS_OF_STAGE):
        width = STEM_WIDTH << stage
        for i in range(count):
            model.append(Block(channels, width, 2 if i == 0 and stage > 0 else 1))
            channels = EXPANSION * width
    model.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, CLASSES)])
    return model.eval().requires_grad_(False).to(like, memory_format=torch.channels_last)
