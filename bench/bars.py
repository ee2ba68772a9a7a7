"""The figures that ingot holds itself to."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Bars:
    """A workload that a table leaves out has no such bar."""

    rivals: list[str]
    """The peers' figures that count: a ratio is ingot's time over the lowest of these."""
    highest_ratio: dict[str, float]
    lowest_copy_share: dict[str, float]
    """By name, with "odd" for all the odd sizes."""
    slowest_first_result_s: float | None
    """None stands for jax.jit's time in the same run."""
    loads_have_bars: bool = True
    """A first call from the disk cache includes its run, which on a CPU takes longer than a GPU's bar allows."""
    own_rivals: dict[str, list[str]] = field(default_factory=dict)
    """For the workloads that have others than `rivals`."""
    lowest_tflop_per_s: dict[str, float] = field(default_factory=dict)
    highest_compiled_ratio: dict[str, float] = field(default_factory=dict)
    """A whole model's second bar, against torch.compile alone."""
    highest_peak_gib: dict[str, float] = field(default_factory=dict)
    lowest_speedup: dict[str, tuple[str, float]] = field(default_factory=dict)
    """Of a quantized workload over the plain one that is named."""


SLOWEST_NS_PER_OP = 120.0
FIRST_STEP_SHARE = 0.2
"""Of torch.compile's time for the first step of a whole model."""
CACHED_KERNEL_S, CACHED_MODEL_S = 0.005, 0.5
SWEEP_HIGHEST_MEAN_RATIO, SWEEP_HIGHEST_RATIO = 1.15, 1.6

_H100_RATIOS = {
    "bias_gelu": 0.95,
    "swiglu": 1.02,
    "adamw": 1.02,
    "transpose_add": 1.02,
    "rope": 1.00,
    "sum_squares": 1.02,
    "column_dot": 1.02,
    "softmax": 0.92,
    "softmax_wide": 0.67,
    "add_rmsnorm": 1.02,
    "groupnorm_silu": 0.85,
    "small_chain": 0.70,
}
_H100_TRAINING_RATIOS = {"layernorm_train": 0.80, "cross_entropy_train": 0.65, "embedding_train": 1.25}
_H100_PRODUCT_RATIOS = {"gemm_4096": 1.10, "linear_gelu": 0.85, "gated_mlp": 0.92, "lstm_steps": 0.90, "resnet50": 1.10}
_H100_ATTENTION_RATIOS = {
    "attention_by_hand": 0.20,
    "attention": 1.10,
    "attention_train": 1.20,
    **dict.fromkeys(["attention_window", "attention_alibi", "attention_softcap"], 1.00),
}
MODELS = ["gpt2_train", "gpt2_decode", "llama_decode", "vit_train"]
WHOLE_MODELS = [*MODELS, "resnet50"]
_CPU_PRODUCT_RATIOS = {"gemm_f32": 1 / 0.85, "linear_gelu": 1.00, "gpt2_decode": 1.00, "resnet50": 1.25}
_MEMORY_BOUND = [name for name in _H100_RATIOS if name != "small_chain"]
_NO_TRANSCENDENTAL = ["adamw", "transpose_add", "rope", "sum_squares", "column_dot", "add_rmsnorm"]
_ORDERING = [
    *["cumsum", "cumsum_short", "cumsum_wide", "cumsum_long", "cumsum_columns"],
    *["sort", "sort_short", "sort_wide", "sort_long"],
    *["topk", "topk_short", "topk_many", "topk_long"],
]

BARS = {
    "cuda": Bars(
        rivals=["eager_us", "compiled_us", "jit_us"],
        highest_ratio=dict.fromkeys(_ORDERING, 1.25)
        | _H100_RATIOS
        | _H100_TRAINING_RATIOS
        | _H100_PRODUCT_RATIOS
        | _H100_ATTENTION_RATIOS
        | {"gemm_fp8": 1.20}
        | dict.fromkeys(MODELS, 1.00),
        lowest_copy_share={"odd": 0.70},
        slowest_first_result_s=None,
        own_rivals={name: ["eager_us"] for name in MODELS},
        highest_compiled_ratio={"gpt2_train": 1.00, "gpt2_decode": 0.60, "llama_decode": 1.05, "vit_train": 1.05},
        highest_peak_gib={"gpt2_train": 8.4},
        lowest_speedup={"gemv_int4": ("gemv_bf16", 3.0)},
    ),
    "cpu": Bars(
        rivals=["compiled_us"],
        highest_ratio=dict.fromkeys(_MEMORY_BOUND, 1.00) | _CPU_PRODUCT_RATIOS,
        lowest_copy_share=dict.fromkeys(_NO_TRANSCENDENTAL, 0.80),
        slowest_first_result_s=0.1,
        loads_have_bars=False,
        own_rivals={
            name: ["eager_us", "numpy_us", "onednn_us"] for name in [*_CPU_PRODUCT_RATIOS, "attention", *MODELS]
        },
        lowest_speedup={"gpt2_decode_int8": ("gpt2_decode", 2.0)},
    ),
    "vulkan": Bars(
        rivals=["cuda_us"],
        highest_ratio=dict.fromkeys(_MEMORY_BOUND, 1.25),
        lowest_copy_share={},
        slowest_first_result_s=None,
        lowest_tflop_per_s={"gemm_f16": 300},
    ),
}
