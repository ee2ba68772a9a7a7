"""The rows of the table of operations, in PyTorch.

Most rows are PyTorch as they stand, once their braces are parentheses. The others are spelled out here.
"""

import torch
from torch import Tensor
from torch.nn import functional

# Their random draws are not PyTorch's.
UNMATCHED = {"dropout(a, 0.25)", "bernoulli(abs(a) / 2)"}

# Their gradients differ from PyTorch's at ties, or where the result is not finite.
KINKS = {"nextafter(a, b)", "topk(a, 3, 0).values", "unique_values(a)", "acosh(a)", "floor_divide(a, b)"}

# Their weights, c, get no gradient from PyTorch.
WEIGHTED_LOSSES = ("cross_entropy", "nll_loss", "binary_cross_entropy")


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, causal: bool = False) -> Tensor:
    """PyTorch's own `is_causal` lines up the first query with the first key."""
    if causal:
        mask = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool) if mask is None else mask
        mask = mask.tril(k.shape[-2] - q.shape[-2])
    return functional.scaled_dot_product_attention(q, k, v, mask, enable_gqa=q.ndim > 2)


SYNONYMS = {
    "attention": attention,
    "keepdims": True,
    "true": True,
    "max": torch.amax,
    "min": torch.amin,
    "equal": torch.eq,
    "take_along_axis": lambda x, indices, axis: x.take_along_dim(indices.long() % x.shape[axis], axis),
    "take": lambda x, indices, axis=0: x[(slice(None),) * (axis % x.ndim) + (indices.long(),)],
    "cummax": lambda x, axis: x.cummax(axis).values,
    "cummin": lambda x, axis: x.cummin(axis).values,
    "sort": lambda x, axis=-1: x.sort(dim=axis, stable=True).values,
    "argsort": lambda x, axis=-1, descending=False: x.argsort(dim=axis, descending=descending, stable=True),
    "expand_dims": torch.unsqueeze,
    "permute_dims": torch.permute,
    "unstack": torch.unbind,
}

FORMULAS = {
    "!a": "logical_not(a)",
    "a && b": "logical_and(a, b)",
    "a || b": "logical_or(a, b)",
    "assigned(a, operator/=, b)": "a / b",
    "floor_divide(a, b)": "floor_divide(a, b.detach()).detach()",
    "fma(a, b, c)": "addcmul(c, a, b)",
    "clip(a, b, c)": "a.clamp(min=b).clamp(max=c)",
    "clip(a, {}, 2)": "clip(a, None, 2)",
    "gelu_tanh(a)": "gelu(a, approximate='tanh')",
    "astype(astype(a, F16), F32)": "a.float().half().float()",
    "astype(a, result)": "(a if result.is_signed or result == bool else a.relu()).to(result)",
    "full({2, 3, 5}, a)": "a.expand(2, 3, 5)",
    # Views
    "transpose(a)": "a.mT",
    "slice(a, -1, {1, -1, 2})": "a[..., 1:-1:2]",
    "slice(a, 1, {-2, {}, -3})": "a.flip(1)[:, 1::3]",
    "slice(a, {{2, 99}, {-99, 3}})": "a[2:99, -99:3]",
    "slice(a, 0, {3, 3})": "a[3:3]",
    "split(a, 3, 1)[2]": "a.chunk(3, 1)[2]",
    "pad(a, {0, 2, 1}, {1, 0, 3}, 1)": "pad(a, (1, 3, 2, 0, 0, 1), value=1)",
    "require_grad(a)": "a.detach()",
    "checkpoint(product, {a, b})[0]": "a * b",
    "custom_vjp(product, product_rule, {a, b})[0]": "a * b",
    "contiguous(transpose(a))": "a.mT",
    'to(to(a, "host"), a.device())': "a",
    # Manipulation
    "broadcast_arrays({a, b})[0]": "broadcast_tensors(a, b)[0]",
    "stack(meshgrid({a, b, c}))": "stack(meshgrid(a, b, c, indexing='xy'))",
    "meshgrid({a, b}, Indexing::IJ)[1]": "meshgrid(a, b, indexing='ij')[1]",
    "tile(a, 2)": "tile(a, [2])",
    "repeat(a, 3, 1)": "a.repeat_interleave(3, 1)",
    "repeat(a, 2)": "a.repeat_interleave(2)",
    "pad(a, {0, 5, 1}, {2, 0, 3}, PadMode::Reflect)": "pad(a[None], (1, 3, 5, 0, 0, 2), 'reflect')[0]",
    "pad(a, {0, 9, 1}, {2, 0, 3}, PadMode::Edge)": "pad(a[None], (1, 3, 9, 0, 0, 2), 'replicate')[0]",
    "pad(a, {0, 6, 1}, {2, 0, 3}, PadMode::Wrap)": "pad(a[None, None], (1, 3, 6, 0, 0, 2), 'circular')[0, 0]",
    "unfold(a, 1, 3, 2)": "a.unfold(1, 3, 2)",
    "unfold(a, {2, 3}, {.stride = 2, .padding = 1})": "unfold(a, (2, 3), stride=2, padding=1)",
    # Searches, updates and sorts
    "stack(nonzero(a))": "nonzero(a).T",
    "repeat(a, abs(b), -1)": "a.repeat_interleave(abs(b), -1)",
    "unique_values(a)": "a.flatten().sort().values[cumsum(unique(a.detach(), return_counts=True)[1], 0) - 1]",
    "slice_assign(a, 1, {1, -1, 2}, b)": "a.slice_scatter(b, 1, 1, -1, 2)",
    "slice_assign(a, {{.step = -2}, {}, {2, 5}}, b)": (
        "a.slice_scatter(a[..., 2:5].slice_scatter(b.expand(3, 6, 3), step=2), 2, 2, 5)"
    ),
    "slice_assign(a, -1, {3, 99}, 2)": "a.index_fill(-1, arange(3, 7), 2)",
    "slice_assign(a, 0, {3, 3}, 2)": "a",
    "slice_update(a, 1, -4, b)": "a.slice_scatter(b, 1, -4, -1)",
    "slice_update(a, 2, c, b)": "a.select_scatter(b[..., 0].expand(5, 6), 2, c.item())",
    "scatter(a, argsort(b, 1), c, 1)": "a.scatter(1, argsort(b, 1), c.expand_as(b))",
    "scatter_add(a, b, c, 1)": "a.scatter_add(1, b % 6, c)",
    "index_add(a, b, c)": "a.index_put((b,), c, accumulate=True)",
    "topk(a, 5).indices": "argsort(a, -1, True)[..., :5]",
    "topk(a, 1).indices": "a.argmax(-1, True)",
    # Reductions and norms
    "prod(a, {-1})": "a.prod(-1)",
    "min(a, keepdims)": "a.amin(keepdim=True)",
    "var(a, {-1})": "a.var(-1, correction=0)",
    "var(a + 1000, {0, 1}, {}, 1)": "(a + 1000).var((0, 1))",
    "ingot::std(a, {1}, keepdims, 1)": "a.std(1, keepdim=True)",
    "logsumexp(a * 100)": "logsumexp(a * 100, (0, 1, 2))",
    "cumulative_sum(a, 1, true)": "pad(a.cumsum(1), (0, 0, 1, 0))",
    "cumulative_prod(a)": "a.cumprod(0)",
    "softmax(a)": "a.softmax(-1)",
    "log_softmax(a)": "a.log_softmax(-1)",
    "layer_norm(a, b, c)": "layer_norm(a, [7], b, c)",
    "layer_norm(a, {}, {}, 0.5)": "layer_norm(a, [7], eps=0.5)",
    "rms_norm(a, b)": "rms_norm(a, [7], b, 1e-6)",
    "instance_norm(a, b, c)": "instance_norm(a, weight=b, bias=c)",
    # PyTorch's batch_norm has no gradient for the running statistics.
    "batch_norm(a, b, abs(c) + 1, c, b)": "((a.mT - b) / sqrt(abs(c) + 1 + 1e-5) * c + b).mT",
    "batch_norm_training(a, b, c, b, c).output": "batch_norm(a, None, None, b, c, training=True)",
    # Windows
    "max_pool(a, 2)": "max_pool2d(a, 2)",
    "max_pool(a, {3, 2}, {.stride = 2, .padding = 1, .ceil = true})": "max_pool2d(a, (3, 2), 2, 1, ceil_mode=True)",
    "max_pool(a, 3, {.stride = 1, .dilation = 2})": "max_pool1d(a, 3, 1, dilation=2)",
    "max_pool(a, {4, 2}, {.stride = 1, .padding = 1, .dilation = {1, 2}})": "max_pool2d(a, (4, 2), 1, 1, (1, 2))",
    "max_pool(a, {2, 3, 2})": "max_pool3d(a, (2, 3, 2))",
    "avg_pool(a, 3, {.stride = 2, .padding = 1, .ceil = true})": "avg_pool2d(a, 3, 2, 1, ceil_mode=True)",
    "avg_pool(a, 4, {.padding = 2, .count_include_pad = false})": "avg_pool1d(a, 4, 4, 2, count_include_pad=False)",
    "avg_pool(a, 2)": "avg_pool3d(a, 2)",
    "adaptive_max_pool(a, {4, 3})": "adaptive_max_pool2d(a, (4, 3))",
    "adaptive_avg_pool(a, 1)": "adaptive_avg_pool2d(a, 1)",
    "adaptive_avg_pool(a, {2, 7, 4})": "adaptive_avg_pool3d(a, (2, 7, 4))",
    "interpolate(a, 9, {NearestExact})": "interpolate(a, 9, mode='nearest-exact')",
    "interpolate(a, {9, 4}, {Linear})": "interpolate(a, (9, 4), mode='bilinear')",
    "interpolate(a, {1, 7, 3}, {Linear, true})": "interpolate(a, (1, 7, 3), mode='trilinear', align_corners=True)",
    "interpolate(a, {4, 11}, {Bicubic})": "interpolate(a, (4, 11), mode='bicubic')",
    "upsample(a, 1.5, {Linear})": "interpolate(a, scale_factor=1.5, mode='linear')",
    "grid_sample(a, b)": "grid_sample(a, b, align_corners=False)",
    "grid_sample(a, b, {Nearest, Reflection, true})": "grid_sample(a, b, 'nearest', 'reflection', True)",
    "grid_sample(a, b, {Bicubic, Reflection})": "grid_sample(a, b, 'bicubic', 'reflection', False)",
    "grid_sample(a, b, {Linear, Border, true})": "grid_sample(a, b, 'bilinear', 'border', True)",
    # Products
    "matmul(a, b, {.tf32 = true})": "a @ b",
    "matmul(a * 7, b, {result})": "(a * 7 @ b).to(result)",
    "matmul(transpose(a), transpose(b))": "a.mT @ b.mT",
    "tensordot(a, b, {-1, 0}, {0, 1})": "tensordot(a, b, ((-1, 0), (0, 1)))",
    "vecdot(a, b)": "linalg.vecdot(a, b)",
    "vecdot(a, b, -2)": "linalg.vecdot(a, b, dim=-2)",
    "matrix_transpose(a)": "a.mT",
    "conv(a, b, {.padding = 1})": "conv2d(a, b, None, 1, 1)",
    "conv(a, b, {{2, 3}, {1, 2}})": "conv2d(a, b, None, (2, 3), (1, 2))",
    "conv(a, b, {2, 3, 2, 2})": "conv1d(a, b, None, 2, 3, 2, 2)",
    "conv(a, b, {2, 1, 1, 4})": "conv2d(a, b, None, 2, 1, 1, 4)",
    "conv(a, b, {1, 1, 1, 4})": "conv2d(a, b, None, 1, 1, 1, 4)",
    "conv(a, b, {2, 1, 1, 2})": "conv3d(a, b, None, 2, 1, 1, 2)",
    "conv(a, b, {1, 2, 2, 2})": "conv1d(a, b, None, 1, 2, 2, 2)",
    "conv(a, b)": "conv2d(a, b)",
    "conv(a, b, {{1, 2, 1}})": "conv3d(a, b, None, (1, 2, 1))",
    "conv_transpose(a, b, {2, 1})": "conv_transpose2d(a, b, None, 2, 1)",
    "conv_transpose(a, b, {1, 2, 3, 2, 2})": "conv_transpose1d(a, b, None, 1, 2, 2, 2, 3)",
    "conv_transpose(a, b, {2, 1, 1, 4})": "conv_transpose2d(a, b, None, 2, 1, 0, 4)",
    "conv_transpose(a, b, {3, 1, 1, 4, 2})": "conv_transpose1d(a, b, None, 3, 1, 2, 4)",
    "conv_transpose(a, b, {{3, 1, 2}})": "conv_transpose3d(a, b, None, (3, 1, 2))",
    "attention(a, b, c, {.causal = true})": "attention(a, b, c, causal=True)",
    "attention(a, b, b, {.causal = true, .mask = c > 0})": "attention(a, b, b, c > 0, causal=True)",
    "attention(a, b, b, {.mask = c})": "attention(a, b, b, c)",
    "attention(a, b, b, {.mask = c, .scale = 0.75, .softcap = 2})": (
        "(2 * tanh(a @ b.repeat_interleave(3, 1).mT * 0.375) + c).softmax(-1) @ b.repeat_interleave(3, 1)"
    ),
    # Losses
    "cross_entropy(a, abs(b), {abs(c), 2, Mean, 0.25})": (
        "cross_entropy(a, abs(b).long(), abs(c), ignore_index=2, label_smoothing=0.25)"
    ),
    "cross_entropy(a, abs(b), {.reduction = None, .label_smoothing = 0.25})": (
        "cross_entropy(a, abs(b), reduction='none', label_smoothing=0.25)"
    ),
    "nll_loss(a, abs(b), {c, 1, None})": "nll_loss(a, abs(b).long(), c, ignore_index=1, reduction='none')",
    "l1_loss(a, b, Sum)": "l1_loss(a, b.expand_as(a), reduction='sum')",
    "huber_loss(a, b, None, 1.5)": "huber_loss(a, b, 'none', 1.5)",
    "smooth_l1_loss(a, b, Mean, 0.5)": "smooth_l1_loss(a, b, beta=0.5)",
    "kl_div(a, abs(b), BatchMean)": "kl_div(a, abs(b), reduction='batchmean')",
    "kl_div(a, b, None, true)": "kl_div(a, b, reduction='none', log_target=True)",
    "binary_cross_entropy(abs(a) / 2, abs(b) / 2, {c, None})": (
        "binary_cross_entropy(abs(a) / 2, abs(b) / 2, c, reduction='none')"
    ),
    "binary_cross_entropy_with_logits(a, abs(b) / 2, {.pos_weight = abs(c)})": (
        "binary_cross_entropy_with_logits(a, abs(b) / 2, pos_weight=abs(c))"
    ),
    'grad_norm({{"a", a}, {"b", b}})': "stack([a, b]).norm()",
}

NAMES = {**vars(torch), **vars(functional), **SYNONYMS}


def evaluate(expression: str, inputs: dict[str, Tensor], result: torch.dtype) -> Tensor:
    formula = FORMULAS.get(expression) or expression.replace("{", "(").replace("}", ",)")
    return eval(formula, {**NAMES, **inputs, "result": result})
