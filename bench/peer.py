"""What the peers' scripts share: the inputs' sizes, the command line and the way of timing."""

import argparse
import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

# As in measure.cpp. The first batch warms up and is dropped.
BATCHES = 8
FEWEST_CALLS = 4
VOCABULARY = 50257
SWEEP = "gemm_sweep_"
EAGER_ONLY = " (eager only)"
"""Follows the version of a peer whose compiler was left out."""
READY = "ready"


@dataclass(frozen=True)
class Batching:
    """As in workloads.hpp."""

    seconds: float
    most_calls: int

    def calls(self, seconds_per_call: float) -> int:
        return min(max(int(self.seconds / seconds_per_call), FEWEST_CALLS), self.most_calls)


USUAL_BATCHES, BRIEF_BATCHES = Batching(0.06, 20), Batching(0.004, 200)


@dataclass(frozen=True)
class Inputs:
    """A workload's inputs: normal random numbers, or their magnitudes."""

    shapes: list[tuple[int, ...]]
    dtype: str
    positive: bool = False
    indices: int | None = None
    """The input that instead holds random indices below VOCABULARY."""
    trains: bool = False
    """The last input is the result's gradient, and every other float one gets its own."""
    layout: str = ""
    """In the sweep, a `t` for each input that is multiplied transposed."""


def quantized_inputs() -> dict[str, Inputs]:
    """The factors of those products in quantized.cpp that PyTorch has a kernel for, on a GPU."""
    rows = {"gemv_bf16": 1, "gemv_int4": 1, "gemv_int4_4_rows": 4, "gemv_int4_16_rows": 16}
    layers = {name: Inputs([(count, 8192), (28672, 8192)], "bfloat16") for name, count in rows.items()}
    return layers | dict.fromkeys(["gemm_fp8", "gemm_int8"], Inputs([(8192, 8192)] * 2, "bfloat16"))


def workload_inputs(device: str) -> dict[str, Inputs]:
    """The sizes of workloads.cpp: full and mostly bf16 on a GPU, about 128 MiB of f32 on a CPU."""
    gpu = device != "cpu"
    act, f32 = "bfloat16" if gpu else "float32", "float32"

    def size(on_gpu: int, on_cpu: int) -> int:
        return on_gpu if gpu else on_cpu

    elements = size(1 << 24, 1 << 22)

    def rows_of(width: int, times: int = 1) -> Inputs:
        return Inputs([(times * elements // width, width)], f32)

    rows, samples = (size(32768, 4096), 4096), size(8192, 512)
    images = size(64, 8)
    heads = (size(4, 1), 16, size(4096, 2048), 128)
    return {
        "copy": Inputs([(size(1 << 28, 1 << 25),)], f32),
        "bias_gelu": Inputs([(size(16384, 4096), 8192), (8192,)], act),
        "swiglu": Inputs([(size(16384, 2048), 8192)] * 2, act),
        "adamw": Inputs([(size(1 << 26, 1 << 23),)] * 4, f32, positive=True),
        "transpose_add": Inputs([(size(8192, 4096), size(8192, 4096))] * 2, f32),
        "rope": Inputs([(size(8, 2), 4096, 32, 128), (4096, 1, 128), (4096, 1, 128)], act),
        "sum_squares": Inputs([(size(1 << 28, 1 << 25),)], f32),
        "column_dot": Inputs([(size(65536, 8192), 2048)] * 2, act),
        "softmax": Inputs([(size(32768, 8192), 4096)], act),
        "softmax_wide": Inputs([(size(1024, 256), 131072)], act),
        "add_rmsnorm": Inputs([(size(32768, 4096), 4096)] * 2 + [(4096,)], act),
        "groupnorm_silu": Inputs([(size(64, 16), 512, 64, 64), (512,), (512,)], act),
        "small_chain": Inputs([(1024,)] * 2, f32),
        "cumsum": rows_of(4096, 4),
        "cumsum_short": rows_of(64, 4),
        "cumsum_wide": rows_of(50257, 4),
        "cumsum_long": Inputs([(elements,)], f32),
        "cumsum_columns": rows_of(4096, 4),
        "sort": rows_of(4096),
        "sort_short": rows_of(64),
        "sort_wide": rows_of(50257),
        "sort_long": Inputs([(elements,)], f32),
        "topk": rows_of(50257, 4),
        "topk_short": rows_of(128),
        "topk_many": rows_of(4096),
        "topk_long": Inputs([(elements,)], f32),
        "layernorm_train": Inputs([rows, (4096,), (4096,), rows], act, trains=True),
        "cross_entropy_train": Inputs([(samples, VOCABULARY), (samples,), ()], act, indices=1, trains=True),
        "embedding_train": Inputs([(VOCABULARY, 768), (16384,), (16384, 768)], act, indices=1, trains=True),
        "window_depthwise": Inputs([(images, 144, 56, 56), (144, 1, 3, 3)], act),
        "window_depthwise_last": Inputs([(images, 56, 56, 96), (96, 1, 7, 7)], act),
        "window_large": Inputs([(size(16, 1), 512, 56, 56), (512, 1, 13, 13)], act),
        **dict.fromkeys(["window_max_pool", "window_halve"], Inputs([(images, 64, 112, 112)], act)),
        "pair_distances": Inputs([(size(4096, 512), 1, 64), (1, 2048, 64)], f32),
        "pair_nearest": Inputs([(size(16384, 2048), 1, 3), (1, 8192, 3)], f32),
        "stats_variance": Inputs([(size(16384, 8192), 4096)], f32),
        "stats_softmax": Inputs([(size(64, 32), 1 << 20)], f32),
        "stats_rays": Inputs([(size(1 << 18, 1 << 17), 128)] * 2, f32),
        "stats_histogram": Inputs([(1 << 24,)], f32),
        "gemm_4096": Inputs([(4096, 4096)] * 2, act),
        "gemm_f16": Inputs([(4096, 4096)] * 2, "float16"),
        "gemm_f32": Inputs([(2048, 2048)] * 2, f32),
        "linear_gelu": Inputs([(size(16384, 4096), 768), (3072, 768), (3072,)], act),
        "gated_mlp": Inputs([(size(8192, 1024), 2048), (5632, 2048), (5632, 2048)], act),
        "narrow_mlp": Inputs([(images * 56 * 56, 96), (384, 96), (384,), (96, 384)], act),
        "narrow_max": Inputs([(size(16384, 4096), 128)] * 2, act),
        "narrow_logsumexp": Inputs([(size(16384, 4096), 256)] * 2, act),
        "lstm_steps": Inputs([(32, 16, 256), (16, 256), (16, 256), (512, 1024), (1024,)], act),
        **(quantized_inputs() if gpu else {}),
        **dict.fromkeys(["attention_by_hand", "attention"], Inputs([heads] * 3, act)),
        **dict.fromkeys(["attention_train", "attention_by_hand_train"], Inputs([heads] * 4, act, trains=True)),
        **dict.fromkeys(["attention_window", "attention_alibi", "attention_softcap"], Inputs([heads] * 3, act)),
        "gpt2_train": Inputs([(16, 1024)], act),
        "gpt2_decode": Inputs([(1, 1)], act),
        "llama_decode": Inputs([(1, 1)], act),
        "vit_train": Inputs([(64, 3, 224, 224)], act),
        "resnet50": Inputs([(images, 224, 224, 3)], act),
    }


def inputs_of(name: str, device: str) -> Inputs | None:
    """A name in the sweep ends in its layout and sizes: nt_8x512x2048x1024 is batches, rows, columns and depth."""
    parts = re.fullmatch(SWEEP + r"([nt]{2})_(\d+(?:x\d+){2,3})", name)
    if not parts:
        return workload_inputs(device).get(name)
    layout = parts[1]
    *batches, rows, columns, depth = map(int, parts[2].split("x"))
    left = (rows, depth) if layout[0] == "n" else (depth, rows)
    right = (depth, columns) if layout[1] == "n" else (columns, depth)
    return Inputs([(*batches, *left), (*batches, *right)], "bfloat16", layout=layout)


def seconds_per_call(call: Callable[[], object], wait: Callable[[object], object], calls: int) -> float:
    """Back-to-back calls, each result dropped before the next call, and one wait for them all."""
    start = time.perf_counter()
    for _ in range(calls - 1):
        call()
    wait(call())
    return (time.perf_counter() - start) / calls


def warm_microseconds(call: Callable[[], object], wait: Callable[[object], object]) -> float:
    wait(call())
    calls = USUAL_BATCHES.calls(seconds_per_call(call, wait, 1))
    batches = [seconds_per_call(call, wait, calls) for _ in range(BATCHES)]
    return statistics.median(batches[1:]) * 1e6


Measure = Callable[[str, Inputs, str], dict[str, float]]
"""From a workload's name, its inputs and the device to its figures."""
Measurement = Callable[[], dict[str, float]]
Prepare = Callable[[str, Inputs, str], Measurement]
"""Does what takes long and needs no quiet machine, and returns the rest."""


def at_once(measure: Measure) -> Prepare:
    return lambda name, inputs, device: partial(measure, name, inputs, device)


def run(
    peer: str,
    version: str,
    hardware: Callable[[str], str],
    prepare: Prepare,
    measure_eagerly: Measure | None = None,
) -> int:
    """A peer's main function: prints one JSON line for each workload, and goes on after one that fails."""
    names = list(workload_inputs("cpu"))
    parser = argparse.ArgumentParser(description=f"Times the workloads in {peer}.")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(names)}")
    parser.add_argument("--eager-only", action="store_true", help="leave out what has to be compiled")
    parser.add_argument("--wait", action="store_true", help=f"compile all, print '{READY}', and time when stdin ends")
    arguments = parser.parse_args()
    device = arguments.device
    chosen = {name: inputs for name in arguments.names or names if (inputs := inputs_of(name, device))}
    if unknown := set(arguments.names) - set(chosen):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")

    origin = {"peer": peer, "version": version, "device": device, "hardware": hardware(device)}
    if arguments.eager_only and measure_eagerly:
        prepare, origin["version"] = at_once(measure_eagerly), version + EAGER_ONLY
    prepared: dict[str, Measurement] = {}
    if arguments.wait:
        for name, inputs in chosen.items():
            with suppress(RuntimeError):  # It fails again below.
                prepared[name] = prepare(name, inputs, device)
        print(READY, flush=True)
        sys.stdin.read()
    status = 0
    for name, inputs in chosen.items():
        try:
            measure = prepared.pop(name, None) or prepare(name, inputs, device)
            print(json.dumps({"name": name, **measure(), **origin}), flush=True)
        except RuntimeError as error:
            print(f"{peer}: {name} failed: {error}", file=sys.stderr)
            status = 1
    return status
