"""PyTorch's own kernels for the products of quantized.cpp. Each takes the plain factors, and returns the timed call."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

Call = Callable[[], Tensor]
INT4_BLOCK = 128


def plain(x: Tensor, weight: Tensor) -> Call:
    return lambda: F.linear(x, weight)


def int4_weights(x: Tensor, weight: Tensor) -> Call:
    outputs, inputs = weight.shape
    codes = torch.randint(256, (outputs, inputs // 2), dtype=torch.uint8, device=x.device)
    packed = torch._convert_weight_to_int4pack(codes, 8)
    scales_and_zeros = torch.randn(inputs // INT4_BLOCK, outputs, 2, dtype=x.dtype, device=x.device)
    return lambda: torch._weight_int4pack_mm(x, packed, INT4_BLOCK, scales_and_zeros)


def scaled_rows(x: Tensor, highest: float) -> Tensor:
    return x.float() * (highest / x.abs().amax(1, keepdim=True).float())


def fp8_factors(x: Tensor, weight: Tensor) -> Call:
    """With one scale for each factor, this is cuBLASLt. Like ingot, it keeps its sums in full f32."""
    fp8 = torch.float8_e4m3fn
    left, right = (scaled_rows(factor, torch.finfo(fp8).max).to(fp8) for factor in (x, weight))
    scale = torch.ones((), device=x.device)
    return lambda: torch._scaled_mm(left, right.T, scale, scale, out_dtype=x.dtype)


def int8_factors(x: Tensor, weight: Tensor) -> Call:
    """This applies no scales, and returns i32."""
    left, right = (scaled_rows(factor, 127).round().to(torch.int8) for factor in (x, weight))
    return lambda: torch._int_mm(left, right.T)


PRODUCTS = {
    "gemv_bf16": plain,
    **dict.fromkeys(["gemv_int4", "gemv_int4_4_rows", "gemv_int4_16_rows"], int4_weights),
    "gemm_fp8": fp8_factors,
    "gemm_int8": int8_factors,
}
