"""Checks ingot-resnet against PyTorch, on the default device. usage: resnet_test.py PROGRAM [WEIGHTS]

The weights are ResNet-18's. Without a file, they come from the Hugging Face hub, or from its cache.
"""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor

MODEL = "timm/resnet18.a1_in1k"
SKIPPED = 77
PRODUCTS, POOLS = 21, 2


def find_weights() -> str:
    if len(sys.argv) > 2:
        return sys.argv[2]
    try:
        from huggingface_hub import hf_hub_download

        return str(hf_hub_download(MODEL, "model.safetensors"))
    except (ImportError, OSError) as error:
        print(f"Skipped: the weights of {MODEL} could not be had: {error}")
        sys.exit(SKIPPED)


def torch_logits(pixels: Tensor) -> Tensor:
    weights = {name: weight.double() for name, weight in load_file(WEIGHTS).items()}

    def layer(x: Tensor, conv: str, norm: str, stride: int = 1) -> Tensor:
        weight = weights[f"{conv}.weight"]
        statistics = (weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return F.batch_norm(F.conv2d(x, weight, None, stride, weight.shape[-1] // 2), *statistics)

    x = (pixels.double() / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    x = F.max_pool2d(layer(x.permute(2, 0, 1)[None], "conv1", "bn1", 2).relu(), 3, 2, 1)
    for name in (f"layer{stage}.{block}." for stage in (1, 2, 3, 4) for block in (0, 1)):
        stride = 2 if name + "downsample.0.weight" in weights else 1
        shortcut = layer(x, name + "downsample.0", name + "downsample.1", 2) if stride == 2 else x
        y = layer(x, name + "conv1", name + "bn1", stride).relu()
        x = (layer(y, name + "conv2", name + "bn2") + shortcut).relu()
    return F.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def made_up_pixels() -> Tensor:
    """Blurred noise, which has edges and patches of colour as a photograph does."""
    noise = torch.rand(1, 3, 14, 14, generator=torch.Generator().manual_seed(0))
    return (F.interpolate(noise, 224, mode="bilinear")[0].permute(1, 2, 0) * 255).byte().contiguous()


class ResnetTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.image = self.folder / "image.npy"
        np.save(self.image, made_up_pixels().numpy())

    def run_program(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"INGOT_DUMP": str(self.folder / "dump"), "INGOT_FUSION": "1"}
        return subprocess.run([sys.argv[1], *arguments], env=environment, capture_output=True, text=True, check=False)

    def test_agrees_with_pytorch_and_fuses_into_the_convolutions(self) -> None:
        run = self.run_program(WEIGHTS, self.image, self.folder / "logits.npy")
        self.assertEqual(run.returncode, 0, run.stderr)
        logits, expected = np.load(self.folder / "logits.npy"), torch_logits(made_up_pixels()).numpy()
        print(run.stdout, "largest difference from PyTorch in f64: ", abs(logits - expected).max(), sep="")
        np.testing.assert_allclose(logits, expected, atol=2e-4)
        self.assertEqual([int(n) for n in re.findall(r"class (\d+)", run.stdout)], list(np.argsort(-expected[0])[:5]))

        kernels = [path.read_text() for path in (self.folder / "dump").glob("*.ops")]
        for operation in "batch_norm", "add", "relu":
            computing = re.compile(rf"= (rsqrt|add|max) .*// {operation} ")
            holders = [kernel for kernel in kernels if computing.search(kernel)]
            self.assertTrue(holders, operation)
            self.assertEqual([kernel for kernel in holders if "= matmul " not in kernel], [])
        # A product with too few results to fill the device is split, and a second launch adds up its parts.
        launches = re.search(r"(\d+) launches", run.stdout)
        assert launches
        self.assertLessEqual(int(launches[1]), 2 * PRODUCTS + POOLS)

    def test_names_what_is_wrong(self) -> None:
        other = self.folder / "other.safetensors"
        save_file({"weight": torch.zeros(1)}, other)
        grey = self.folder / "grey.npy"
        np.save(grey, np.zeros((8, 8), np.uint8))
        for cause, *arguments in (
            ("usage", other),
            ("have no conv1.weight", other, self.image),
            ("is not u8[height, width, 3]", other, grey),
        ):
            run = self.run_program(*arguments)
            self.assertEqual(run.returncode, 1)
            self.assertIn(cause, run.stderr)


if __name__ == "__main__":
    WEIGHTS = find_weights()
    unittest.main(argv=sys.argv[:1])
