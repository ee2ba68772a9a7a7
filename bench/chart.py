"""Draws the figures that compare.py saved as an SVG: each workload's time over its fastest peer's."""

import argparse
from pathlib import Path

from compare import merge, parse_lines
from tables import TIMES, Figures

TITLES = {
    "gpt2_decode": "GPT-2, one token",
    "llama_decode": "Llama 1B, one token",
    "gpt2_train": "GPT-2, a training step",
    "vit_train": "ViT-B/16, a training step",
    "resnet50": "ResNet-50, batch 64",
    "attention_by_hand": "attention, written by hand",
    "attention": "attention",
    "attention_train": "attention and its gradients",
    "gemm_4096": "a 4,096³ product",
    "linear_gelu": "a linear layer + GELU",
    "lstm_steps": "32 steps of an LSTM",
    "cross_entropy_train": "cross entropy and its gradient",
    "layernorm_train": "layer norm and its gradients",
    "softmax_wide": "softmax, rows of 131,072",
    "bias_gelu": "bias + GELU",
    "adamw": "an AdamW update",
}
PEERS = ["eager_us", "compiled_us", "jit_us"]

WIDTH, TOP, ROW, BAR = 760, 64, 24, 16
LEFT, UNIT = 220, 320
"""Where the bars start, and the length of a peer's time."""
WON, LOST, INK, FAINT = "#2a6fb0", "#c2571a", "#1f2328", "#656d76"


def text(x: float, y: float, words: str, *, anchor: str = "start", colour: str = INK, size: int = 13) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}" font-size="{size}">{words}</text>'


def row(place: int, title: str, figures: Figures) -> list[str]:
    peer = min((key for key in PEERS if key in figures), key=lambda key: figures[key])
    ratio = figures["us"] / figures[peer]
    top, end = TOP + place * ROW, LEFT + ratio * UNIT
    line = top + BAR - 4
    name = "PyTorch eager" if peer == "eager_us" else TIMES[peer]
    return [
        text(LEFT - 8, line, title, anchor="end"),
        f'<rect x="{LEFT}" y="{top}" width="{end - LEFT:.1f}" height="{BAR}" fill="{WON if ratio <= 1 else LOST}"/>',
        text(LEFT + 4, line, f"{ratio:.2f}", colour="white", size=12),
        text(WIDTH - 12, line, f"{figures[peer]:,.0f} µs, {name}", anchor="end", colour=FAINT, size=12),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path, help="the file of --save")
    parser.add_argument("peers", type=Path, help="the file of --save-peers")
    arguments = parser.parse_args()
    ours = parse_lines(arguments.ours.read_text())
    results = merge(ours, parse_lines(arguments.peers.read_text()))
    if missing := [name for name in TITLES if not any(key in results.get(name, {}) for key in PEERS)]:
        parser.error(f"the files do not compare {', '.join(missing)}")

    bottom = TOP + len(TITLES) * ROW
    hardware = next(line["hardware"] for line in ours if "hardware" in line)
    shapes = [
        f'<rect width="{WIDTH}" height="{bottom + 8}" fill="white"/>',
        text(12, 24, f"ingot's time over the fastest peer's, on an {hardware}. Shorter is faster.", size=15),
        *(shape for place, name in enumerate(TITLES) for shape in row(place, TITLES[name], results[name])),
        f'<path d="M{LEFT + UNIT} {TOP - 6}V{bottom}" stroke="{INK}" stroke-dasharray="3 3"/>',
        text(LEFT + UNIT, TOP - 12, "as fast", anchor="middle", colour=FAINT, size=12),
        text(WIDTH - 12, TOP - 12, "the fastest peer", anchor="end", colour=FAINT, size=12),
    ]
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 8}" font-family="sans-serif">')
    print(*shapes, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
