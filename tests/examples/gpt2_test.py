"""Checks ingot-gpt2 on the default device. usage: gpt2_test.py PROGRAM [unittest's arguments]

MadeUpWeights needs only PyTorch. It is a small model, or with a GPU one of the real size.
RealWeights needs transformers, and the Hugging Face hub or its cache.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor

Weights = dict[str, Tensor]

MODEL = "openai-community/gpt2"
DEVICE = "cuda" if os.environ.get("INGOT_DEVICE") == "cuda" else "cpu"
WIDTH, LAYERS, CONTEXT, VOCABULARY = (768, 12, 1024, 50257) if DEVICE == "cuda" else (128, 2, 256, 301)
HEAD_WIDTH, END_OF_TEXT = 64, 256
# A plan is hot at its ninth run. The prompt and the first token after it have plans of their own.
LAST_COMPILING_TOKEN = 12
PROMPT = "The lighthouse keeper counted the"
MIXED_TEXT = (
    "It's 3.14 o'clock;  they'LL say \"naïve café\"\t\n\n  Größe ½ ٣٤ Ⅷ e\u0301 привет, 世界\u3000こんにちは "
    "한국어 हिन्दी 👩\u200d🚀🎉\u00a0\u00ad\u0085\u180e\x1f end  \r\n "
)


def run_program(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [PROGRAM, *map(str, arguments)]
    environment = os.environ | {"INGOT_CACHE": "off", "INGOT_TUNING_SECONDS": "0"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)


class ProgramTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.scratch = Path(folder.name)

    def succeed(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        run = run_program(*arguments)
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertNotIn("ingot:", run.stderr, "a warning, such as that of a kernel that could not be built")
        return run

    def generate(
        self, folder: Path, prompt: str, count: int, *options: object
    ) -> tuple[subprocess.CompletedProcess[str], Tensor, Tensor]:
        """Greedily, in f32. Also gives all the tokens, and the logits of each new one."""
        file = self.scratch / "trace.safetensors"
        usual = "--tokens", count, "--temperature", 0, "--dtype", "f32", "--trace", file
        run = self.succeed("generate", folder, prompt, *usual, *options)
        trace = load_file(file)
        return run, trace["tokens"], trace["logits"]

    def check_logits(self, logits: Tensor, expected: Tensor) -> None:
        print(f"\n{self.id()}: the logits differ by at most {(logits - expected).abs().max():.1e}")
        torch.testing.assert_close(logits, expected, atol=1e-3, rtol=0)


def made_up_weights() -> Weights:
    torch.manual_seed(0)
    # Small words beside large positions keep the model from repeating its input.
    weights = {"wte.weight": torch.randn(VOCABULARY, WIDTH) * 0.05, "wpe.weight": torch.randn(CONTEXT, WIDTH) * 0.2}
    weights["wte.weight"][END_OF_TEXT] = 0
    shapes = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    for layer in range(LAYERS):
        for name, (inputs, outputs) in shapes.items():
            weights[f"h.{layer}.{name}.weight"] = torch.randn(inputs * WIDTH, outputs * WIDTH) / (inputs * WIDTH) ** 0.5
            weights[f"h.{layer}.{name}.bias"] = torch.randn(outputs * WIDTH) * 0.02
    for name in "ln_f", *(f"h.{layer}.ln_{i}" for layer in range(LAYERS) for i in (1, 2)):
        weights[f"{name}.weight"], weights[f"{name}.bias"] = 1 + torch.randn(WIDTH) * 0.1, torch.randn(WIDTH) * 0.1
    return weights


def write_byte_vocabulary(folder: Path) -> None:
    """With no merges, a text's tokens are its bytes."""
    spare = iter(range(256, 512))
    pieces = [chr(byte if chr(byte).isprintable() and byte != ord(" ") else next(spare)) for byte in range(256)]
    pieces += ["<|endoftext|>", *(f"<{token}>" for token in range(END_OF_TEXT + 1, VOCABULARY))]
    (folder / "vocab.json").write_text(json.dumps({piece: token for token, piece in enumerate(pieces)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")


def torch_logits(weights: Weights, tokens: Tensor) -> Tensor:
    def norm(name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, [WIDTH], weights[f"{name}.weight"], weights[f"{name}.bias"])

    def dense(name: str, x: Tensor) -> Tensor:
        return F.linear(x, weights[f"{name}.weight"].T, weights[f"{name}.bias"])

    x = weights["wte.weight"][tokens] + weights["wpe.weight"][: tokens.shape[1]]
    for h in (f"h.{layer}." for layer in range(LAYERS)):
        q, k, v = (
            dense(h + "attn.c_attn", norm(h + "ln_1", x)).unflatten(-1, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        )
        x = x + dense(
            h + "attn.c_proj", F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        )
        x = x + dense(h + "mlp.c_proj", F.gelu(dense(h + "mlp.c_fc", norm(h + "ln_2", x)), approximate="tanh"))
    return F.linear(norm("ln_f", x), weights["wte.weight"])


def rounded_to_int8(weights: Weights) -> Weights:
    """With a scale for each output of a layer, and one in f16, rounded up, for each 32 elements of a word."""

    def rounded(weight: Tensor, scale: Tensor) -> Tensor:
        return (weight / scale).round() * scale

    blocks = weights["wte.weight"].view(-1, 32)
    needed = (blocks.abs().amax(1, keepdim=True) / 127).clamp(min=2**-24)
    scales = (needed.half().view(torch.int16) + (needed.half() < needed)).view(torch.half)
    layers = {name: rounded(w, w.abs().amax(0) / 127) for name, w in weights.items() if re.search(r"c_.*weight", name)}
    return weights | layers | {"wte.weight": rounded(blocks, scales).view(-1, WIDTH)}


def torch_losses(weights: Weights, text: bytes, shape: tuple[int, int], rate: float, bf16: bool) -> list[float]:
    """Of ten steps, which change the weights."""
    tokens, count = torch.tensor(list(text), device=DEVICE), shape[0] * shape[1]
    optimizer = torch.optim.AdamW([weight.requires_grad_() for weight in weights.values()], rate)
    losses = []
    for step in range(10):
        places = (torch.arange(count, device=DEVICE).view(shape) + step * count) % (len(text) - 1)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=bf16):
            logits = torch_logits(weights, tokens[places])
        loss = F.cross_entropy(logits.float().flatten(0, 1), tokens[places + 1].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


class MadeUpWeights(ProgramTest):
    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        save_file(made_up_weights(), cls.folder / "model.safetensors")
        write_byte_vocabulary(cls.folder)

    def weights(self) -> Weights:
        return load_file(self.folder / "model.safetensors", DEVICE)

    def check_generation(self, *options: str) -> None:
        count = 200
        run, tokens, logits = self.generate(self.folder, PROMPT, count, *options)
        self.assertEqual(bytes(tokens[:-count].tolist()), PROMPT.encode())
        expected = torch_logits(self.weights(), tokens[None, :-1].to(DEVICE))[0, -count:].cpu()
        self.check_logits(logits, expected)
        self.assertEqual(tokens[-count:].tolist(), expected.argmax(-1).tolist())
        print(run.stderr, end="")
        self.assertLessEqual(int(re.findall(r"after token (\d+)", run.stderr)[0]), LAST_COMPILING_TOKEN)

    def test_generates_with_a_masked_cache(self) -> None:
        self.check_generation()

    def test_generates_with_a_sliced_cache(self) -> None:
        self.check_generation("--sliced")

    def test_generates_with_quantized_weights(self) -> None:
        count = 20
        _, tokens, logits = self.generate(self.folder, PROMPT, count, "--quantize", "int8")
        weights = {
            name: w.to(DEVICE) for name, w in rounded_to_int8(load_file(self.folder / "model.safetensors")).items()
        }
        self.check_logits(logits, torch_logits(weights, tokens[None, :-1].to(DEVICE))[0, -count:].cpu())

    def perplexity(self, folder: Path, text: Path, *options: object) -> float:
        run = self.succeed("score", folder, text, "--dtype", "f32", *options)
        return float(re.findall(r"perplexity (\S+)", run.stdout)[0])

    def test_scores_a_text_and_saves_quantized_weights(self) -> None:
        text, file = self.scratch / "text", self.scratch / "model.safetensors"
        text.write_bytes(Path(__file__).read_text("utf-8").encode("ascii", "ignore")[: CONTEXT + 40])
        tokens = torch.tensor(list(text.read_bytes()), device=DEVICE)
        logits = torch.cat([torch_logits(self.weights(), window[None])[0] for window in tokens[:-1].split(CONTEXT)])
        expected = F.cross_entropy(logits, tokens[1:]).exp().item()
        self.assertAlmostEqual(self.perplexity(self.folder, text) / expected, 1, delta=1e-4)

        packed = self.perplexity(self.folder, text, "--quantize", "int4", "--output", file)
        self.assertAlmostEqual(packed / expected, 1, delta=0.1)
        self.assertLess(file.stat().st_size, (self.folder / file.name).stat().st_size / 3)
        write_byte_vocabulary(self.scratch)
        self.assertEqual(self.perplexity(self.scratch, text), packed)

    def check_training(self, dtype: str, tolerance: float, *options: object) -> Weights:
        text = Path(__file__).resolve()
        shape, rate = ((4, 256), 1e-4) if DEVICE == "cuda" else ((2, 48), 1e-3)
        usual = "--steps", 10, "--batch", shape[0], "--length", shape[1], "--rate", rate, "--dtype", dtype
        run = self.succeed("train", self.folder, text, *usual, *options)
        losses = [float(loss) for loss in re.findall(r"loss (\S+), \d+ tokens a second", run.stdout)]
        weights = self.weights()
        expected = torch_losses(weights, text.read_bytes(), shape, rate, bf16=dtype == "bf16")
        print(
            f"\n{dtype} losses, against PyTorch's:",
            *(f"{a:.4f}/{b:.4f}" for a, b in zip(losses, expected, strict=True)),
        )
        self.assertLess(expected[-1], 0.9 * expected[0])
        torch.testing.assert_close(losses, expected, rtol=tolerance, atol=0)
        return weights

    def test_trains_in_bf16(self) -> None:
        self.check_training("bf16", 5e-3)

    def test_trains_in_f32_and_saves(self) -> None:
        file = self.scratch / "tuned.safetensors"
        expected = self.check_training("f32", 1e-4, "--output", file)
        tokens = torch.tensor([list(PROMPT.encode())], device=DEVICE)
        self.check_logits(torch_logits(load_file(file, DEVICE), tokens), torch_logits(expected, tokens))

    def test_sampling_follows_the_seed(self) -> None:
        first, again, other = (self.succeed("generate", self.folder, "", "--tokens", 8, "--seed", n) for n in (1, 1, 2))
        self.assertEqual(first.stdout, again.stdout)
        self.assertNotEqual(first.stdout, other.stdout)

    def test_names_what_is_wrong(self) -> None:
        empty, latin1 = self.scratch / "empty", self.scratch / "latin1"
        empty.touch()
        latin1.write_bytes("a café".encode("latin-1"))
        write_byte_vocabulary(self.scratch)
        save_file({"weight": torch.zeros(1)}, self.scratch / "model.safetensors")
        for cause, *arguments in (
            ("cannot read", "generate", self.scratch / "missing", PROMPT),
            ("have no wte.weight", "generate", self.scratch, PROMPT),
            ("do not fit a context", "generate", self.folder, PROMPT, "--tokens", CONTEXT),
            ("fewer than two tokens", "train", self.folder, empty),
            ("not UTF-8 at byte 5", "train", self.folder, latin1),
            ("more than the context", "train", self.folder, __file__, "--length", CONTEXT + 1),
        ):
            run = run_program(*arguments)
            self.assertEqual(run.returncode, 1)
            self.assertIn(cause, run.stderr)


class RealWeights(ProgramTest):
    @classmethod
    def setUpClass(cls) -> None:
        try:
            from huggingface_hub import snapshot_download
            from transformers import GPT2LMHeadModel, GPT2Tokenizer

            files = ["model.safetensors", "vocab.json", "merges.txt", "config.json"]
            cls.folder = Path(snapshot_download(MODEL, allow_patterns=files))
        except (ImportError, OSError) as error:
            print(f"Skipped: transformers or the weights of {MODEL} could not be had: {error}")
            raise unittest.SkipTest from error
        # In f32 its own logits stray from these by up to 1e-3, which is more than ours do.
        cls.model = GPT2LMHeadModel.from_pretrained(cls.folder).double().requires_grad_(False)
        cls.tokenizer = GPT2Tokenizer.from_pretrained(cls.folder)

    def test_agrees_with_transformers(self) -> None:
        count, prompt = 32, MIXED_TEXT + PROMPT
        run, tokens, logits = self.generate(self.folder, prompt, count)
        self.assertEqual(tokens[:-count].tolist(), self.tokenizer.encode(prompt))
        # One pass over all the tokens gives each one's logits, and so what a greedy search would have chosen.
        expected = self.model(tokens[None, :-1]).logits[0, -count:]
        self.check_logits(logits.double(), expected)
        self.assertEqual(tokens[-count:].tolist(), expected.argmax(-1).tolist())
        self.assertTrue(run.stdout.endswith(PROMPT + self.tokenizer.decode(tokens[-count:]) + "\n"), run.stdout)


if __name__ == "__main__":
    PROGRAM = sys.argv.pop(1)
    unittest.main()
