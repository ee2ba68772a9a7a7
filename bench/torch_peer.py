"""Times the workloads in PyTorch, eager and under torch.compile."""

import ctypes
import gc
import statistics
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._inductor.cpu_vec_isa import pick_vec_isa

import peer
import torch_gpt2
import torch_llama
import torch_quantized
import torch_vit
from torch_attention import VARIANTS, attention_by_hand, variant
from torch_resnet50 import resnet50


def adamw(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * g * g
    return p * 0.9999 - 1e-3 * m / (v.sqrt() + 1e-8), m, v


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return x * cos + torch.cat((-b, a), -1) * sin


def softmax(x: Tensor) -> Tensor:
    return (x * 0.125).softmax(-1)


def add_rmsnorm(x: Tensor, r: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    h = x + r
    return h, F.rms_norm(h, w.shape, w, 1e-6)


def small_chain(x: Tensor, y: Tensor) -> Tensor:
    for _ in range(50):
        x = torch.tanh(x * y + 0.5) - y
    return x


def lstm_steps(xs: Tensor, h: Tensor, c: Tensor, w: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    for x in xs:
        i, f, g, o = (torch.cat((x, h), 1) @ w + b).chunk(4, 1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
    return h, c


def rays(density: Tensor, light: Tensor) -> Tensor:
    depth = density.abs() * 0.05
    return ((1 - (-depth).exp()) * (depth - depth.cumsum(1)).exp() * light).sum(1)


def per_channel(x: Tensor, weight: Tensor) -> Tensor:
    return F.conv2d(x, weight, padding=weight.shape[-1] // 2, groups=len(weight))


WORKLOADS: dict[str, Callable[..., object]] = {
    "copy": torch.clone,
    "bias_gelu": lambda x, b: F.gelu(x + b),
    "swiglu": lambda a, b: F.silu(a) * b,
    "adamw": adamw,
    "transpose_add": lambda a, b: a + b.T,
    "rope": rope,
    "sum_squares": lambda x: (x * x).sum(),
    "column_dot": lambda a, b: (a * b).sum(0),
    "softmax": softmax,
    "softmax_wide": softmax,
    "add_rmsnorm": add_rmsnorm,
    "groupnorm_silu": lambda x, w, b: F.silu(F.group_norm(x, 32, w, b)),
    "small_chain": small_chain,
    **dict.fromkeys(["cumsum", "cumsum_short", "cumsum_wide", "cumsum_long"], lambda x: x.cumsum(-1)),
    "cumsum_columns": lambda x: x.cumsum(0),
    **dict.fromkeys(["sort", "sort_short", "sort_wide", "sort_long"], lambda x: x.sort(stable=True)),
    "topk": lambda x: x.topk(50),
    "topk_short": lambda x: x.topk(8),
    "topk_many": lambda x: x.topk(1024),
    "topk_long": lambda x: x.topk(100),
    "layernorm_train": lambda x, w, b: F.layer_norm(x, w.shape, w, b),
    "cross_entropy_train": lambda x, t: F.cross_entropy(x.float(), t),
    "embedding_train": lambda table, t: F.embedding(t, table),
    **dict.fromkeys(["window_depthwise", "window_large"], lambda x, w: F.relu6(per_channel(x, w))),
    "window_depthwise_last": lambda x, w: per_channel(x.movedim(-1, 1), w).movedim(1, -1),
    "window_max_pool": lambda x: F.max_pool2d(x, 3, 2, 1),
    "window_halve": lambda x: F.max_pool2d(x, 2),
    "pair_distances": lambda a, b: (a - b).abs().sum(2),
    "pair_nearest": lambda a, b: (a - b).square().sum(2).amin(1),
    "stats_variance": lambda x: x.var(0, correction=0),
    "stats_softmax": lambda x: x.softmax(-1),
    "stats_rays": rays,
    "stats_histogram": lambda x: torch.bincount((x.abs() * 32).clamp(max=255).long(), minlength=256),
    **dict.fromkeys(["gemm_4096", "gemm_f16", "gemm_f32"], torch.matmul),
    "linear_gelu": lambda x, w, b: F.gelu(F.linear(x, w, b)),
    "gated_mlp": lambda x, u, g: F.silu(F.linear(x, g)) * F.linear(x, u),
    "narrow_mlp": lambda x, up, bias, down: x + F.linear(F.gelu(F.linear(x, up, bias)), down),
    "narrow_max": lambda a, b: F.linear(a, b).amax(1),
    "narrow_logsumexp": lambda a, b: F.linear(a, b).logsumexp(1),
    "lstm_steps": lstm_steps,
    **dict.fromkeys(["attention_by_hand", "attention_by_hand_train"], attention_by_hand),
    **dict.fromkeys(["attention", "attention_train"], partial(F.scaled_dot_product_attention, is_causal=True)),
}


MODELS = {
    "gpt2_train": torch_gpt2.training,
    "gpt2_decode": torch_gpt2.decoding,
    "llama_decode": torch_llama.decoding,
    "vit_train": torch_vit.training,
}


def with_gradients(function: Callable[..., Tensor], tensors: list[Tensor]) -> Callable[[], object]:
    arguments = tensors[:-1]
    leaves = [tensor.requires_grad_() for tensor in arguments if tensor.is_floating_point()]
    seed = tensors[-1].to(function(*arguments).dtype)
    return lambda: torch.autograd.grad(function(*arguments), leaves, seed)


def cublaslt_microseconds(layout: str, tensors: list[Tensor]) -> float:
    """Each batch is one CUDA graph, since Python launches more slowly than the small products run."""
    a, b = (tensor.mT if letter == "t" else tensor for letter, tensor in zip(layout, tensors, strict=True))

    def wait(_: object) -> None:
        torch.cuda.synchronize()

    usual_library = torch.backends.cuda.preferred_blas_library()
    torch.backends.cuda.preferred_blas_library("cublaslt")
    result = a @ b
    wait(result)
    calls = peer.BRIEF_BATCHES.calls(peer.seconds_per_call(lambda: torch.matmul(a, b, out=result), wait, 1))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            torch.matmul(a, b, out=result)
    torch.backends.cuda.preferred_blas_library(usual_library)
    batches = [peer.seconds_per_call(graph.replay, wait, 1) for _ in range(peer.BATCHES)]
    return statistics.median(batches[1:]) / calls * 1e6


def onednn_product(a: Tensor, b: Tensor) -> object:
    """PyTorch's own product on a CPU is MKL's."""
    return torch.ops.mkldnn._linear_pointwise(a, b.T, None, "none", [], "")


def random_tensors(inputs: peer.Inputs, device: str) -> list[Tensor]:
    tensors = [torch.randn(shape, device=device, dtype=getattr(torch, inputs.dtype)) for shape in inputs.shapes]
    if inputs.indices is not None:
        tensors[inputs.indices] = torch.randint(peer.VOCABULARY, inputs.shapes[inputs.indices], device=device)
    return [tensor.abs() for tensor in tensors] if inputs.positive else tensors


def call_of(name: str, inputs: peer.Inputs, device: str, compiled: bool) -> Callable[[], object]:
    if name in MODELS:
        return MODELS[name](inputs.shapes[0], getattr(torch, inputs.dtype), device, compiled)
    tensors = random_tensors(inputs, device)
    if name in torch_quantized.PRODUCTS:
        return torch_quantized.PRODUCTS[name](*tensors)
    function: Callable[..., Any]
    if name == "resnet50":
        tensors = [tensors[0].permute(0, 3, 1, 2)]
        function = resnet50(tensors[0])
    else:
        function = variant(name, tensors[0]) if name in VARIANTS else WORKLOADS[name]
    if compiled:
        function = torch.compile(function, dynamic=False)
    return with_gradients(function, tensors) if inputs.trains else lambda: function(*tensors)


def time_call(mode: str, call: Callable[[], object], device: str) -> dict[str, float]:
    """The mode, such as "eager", names the figures."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    figures = {f"{mode}_us": peer.warm_microseconds(call, lambda _: getattr(torch, device).synchronize())}
    if device == "cuda":
        figures[f"{mode}_peak_gib"] = torch.cuda.max_memory_allocated() / 2**30
    return figures


def measure_eagerly(name: str, inputs: peer.Inputs, device: str) -> dict[str, float]:
    if inputs.layout:
        return {"cublaslt_us": cublaslt_microseconds(inputs.layout, random_tensors(inputs, device))}
    if name in VARIANTS:  # Without its compiler, FlexAttention is only an aid to debugging.
        return {}
    figures = time_call("eager", call_of(name, inputs, device, False), device)
    if (name, device) == ("gemm_f32", "cpu"):
        figures |= time_call("onednn", partial(onednn_product, *random_tensors(inputs, device)), device)
    return figures


def prepare(name: str, inputs: peer.Inputs, device: str) -> peer.Measurement:
    """Compiles the workload."""
    if inputs.layout or name in torch_quantized.PRODUCTS:
        return partial(measure_eagerly, name, inputs, device)
    calls = [call_of(name, inputs, device, True)]
    cold = peer.seconds_per_call(calls[0], lambda _: getattr(torch, device).synchronize(), calls=1)
    torch.cuda.empty_cache()

    def measure() -> dict[str, float]:
        compiled = time_call("compiled", calls.pop(), device)
        if name in MODELS:
            torch.compiler.reset()  # which frees their memory
        gc.collect()
        eager = measure_eagerly(name, inputs, device)
        torch.cuda.empty_cache()
        return compiled | eager | {"compiled_cold_s": cold}

    return measure


def keep_freed_memory() -> None:
    """glibc unmaps a large block when it is freed, so that most of a call on the CPU would be page faults."""
    m_trim_threshold, m_mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(m_mmap_max, 0)
    libc.mallopt(m_trim_threshold, -1)


def hardware(device: str) -> str:
    if device == "cuda":
        return str(torch.cuda.get_device_name())
    # Where its trial compilation fails, torch.compile silently makes scalar code, and is no rival.
    vectors = pick_vec_isa() or "NO VECTORS"
    return f"{torch.get_num_threads()} threads, compiling for {vectors}"


if __name__ == "__main__":
    keep_freed_memory()
    torch.backends.cudnn.benchmark = True
    sys.exit(peer.run("torch", torch.__version__, hardware, prepare, measure_eagerly))
