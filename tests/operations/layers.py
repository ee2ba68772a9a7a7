"""Neural-network functions for reference.py, as plain loops over their definitions."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Reducer = Callable[..., Any]


def over_parts(x: Array, reduce: Reducer, parts: Sequence[Sequence[slice]]) -> Array:
    """Reduces each of the last axes over each of its parts."""
    for axis, along in enumerate(parts, x.ndim - len(parts)):
        x = np.stack([reduce(np.moveaxis(x, axis, 0)[part], 0) for part in along], axis)
    return x


def pool(
    x: Array, reduce: Reducer, fill: float, *axes: tuple[int, int, int], ceil: bool = False, dilation: int = 1
) -> Array:
    """Each of the last axes has a window, a stride and a padding."""
    parts = []
    for extent, (window, stride, padding) in zip(x.shape[-len(axes) :], axes, strict=True):
        span = (window - 1) * dilation + 1
        steps = (extent + 2 * padding - span) / stride
        starts = range(0, extent + padding, stride)[: (math.ceil if ceil else math.floor)(steps) + 1]
        parts.append([slice(start, start + span, dilation) for start in starts])
    widths = [(0, 0)] * (x.ndim - len(axes)) + [(padding, padding) for _, _, padding in axes]
    return over_parts(np.pad(x, widths, constant_values=fill), reduce, parts)


def adaptive_pool(x: Array, reduce: Reducer, *size: int) -> Array:
    parts = [
        [slice(i * extent // count, math.ceil((i + 1) * extent / count)) for i in range(count)]
        for extent, count in zip(x.shape[-len(size) :], size, strict=True)
    ]
    return over_parts(x, reduce, parts)


def patches(x: Array, window: tuple[int, int], stride: int, padding: int) -> Array:
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    views = np.lib.stride_tricks.sliding_window_view(padded, window, (2, 3))[:, :, ::stride, ::stride]
    return views.transpose(0, 1, 4, 5, 2, 3).reshape(len(x), x.shape[1] * math.prod(window), -1)


def cubic(distance: float, a: float = -0.75) -> float:
    d = abs(distance)
    return (a + 2) * d**3 - (a + 3) * d**2 + 1 if d <= 1 else a * (d**3 - 5 * d**2 + 8 * d - 4)


def taps(position: float, mode: str) -> list[tuple[int, float]]:
    below = math.floor(position)
    if mode == "linear":
        return [(place, 1 - abs(position - place)) for place in (below, below + 1)]
    if mode == "bicubic":
        return [(place, cubic(position - place)) for place in range(below - 1, below + 3)]
    return [(round(position), 1)]


def interpolate(x: Array, mode: str, *size: int, corners: bool = False, factor: float | None = None) -> Array:
    for axis, count in enumerate(size, 2):
        extent = x.shape[axis]
        ratio = 1 / factor if factor else extent / count
        matrix = np.zeros((count, extent))
        for i in range(count):
            position = i * (extent - 1) / max(count - 1, 1) if corners else (i + 0.5) * ratio - 0.5
            for place, weight in [(int(i * ratio), 1.0)] if mode == "floor" else taps(position, mode):
                matrix[i, min(max(place, 0), extent - 1)] += weight
        x = np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)
    return x


def grid_taps(coordinate: float, extent: int, mode: str, padding: str, corners: bool) -> list[tuple[int, float]]:
    low, high = (0.0, extent - 1.0) if corners else (-0.5, extent - 0.5)

    def confined(at: float) -> float:
        while padding == "reflection" and not low <= at <= high:
            at = 2 * (low if at < low else high) - at
        return at if padding == "zeros" else min(max(at, 0), extent - 1)

    position = low + (coordinate + 1) / 2 * (high - low)
    if mode == "bicubic":
        found = [(int(confined(place)), weight) for place, weight in taps(position, mode)]
    else:
        found = taps(confined(position), mode)
    return [(place, weight) for place, weight in found if 0 <= place < extent]


def grid_sample(x: Array, grid: Array, mode: str, padding: str, corners: bool = False) -> Array:
    result = np.zeros(grid.shape[:-1] + x.shape[1:2])
    for point in np.ndindex(grid.shape[:-1]):
        axes = [grid_taps(c, n, mode, padding, corners) for c, n in zip(grid[point][::-1], x.shape[2:], strict=True)]
        for corner in itertools.product(*axes):
            places, weights = zip(*corner, strict=True)
            result[point] += math.prod(weights) * x[point[0]][(slice(None), *places)]
    return np.moveaxis(result, -1, 1)


def nll(logs: Array, targets: Array, weight: Array | None = None, ignored: int = -100, smoothing: float = 0) -> Array:
    """Gives the losses and, after them on a new first axis, the weights by whose sum the mean divides."""
    classes = logs.shape[1]
    weight = np.ones(classes) if weight is None else weight
    chosen = (targets[..., None] == np.arange(classes)) * weight
    losses = -(np.moveaxis(logs, 1, -1) * ((1 - smoothing) * chosen + smoothing / classes * weight)).sum(-1)
    return np.asarray(np.stack([losses, chosen.sum(-1)]) * (targets != ignored))


def weighted_mean(pair: Array) -> Array:
    return np.asarray(pair[0].sum() / pair[1].sum())


def huber(error: Array, delta: float) -> Array:
    return np.where(abs(error) < delta, error**2 / 2, delta * (abs(error) - delta / 2))


def window_places(x: Array, window: Sequence[int], counts: Sequence[int], stride: Any, dilation: Any) -> Any:
    """For each element of a window, the part of `x` that it meets."""
    strides, dilations = (np.broadcast_to(each, x.ndim - 2) for each in (stride, dilation))
    for tap in np.ndindex(*window):
        axes = zip(tap, counts, strides, dilations, strict=True)
        yield (..., *tap), (..., *(slice(k * d, k * d + (count - 1) * s + 1, s) for k, count, s, d in axes))


def ungrouped(weight: Array, groups: int) -> Array:
    """The same weight for a single group: zeros, with each group's block on the diagonal."""
    blocks = np.einsum("gh,goc...->gohc...", np.eye(groups, dtype=weight.dtype), np.stack(np.split(weight, groups)))
    return np.asarray(blocks.reshape(len(weight), groups * weight.shape[1], *weight.shape[2:]))


def conv(x: Array, weight: Array, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1) -> Array:
    weight, window = ungrouped(weight, groups), np.array(weight.shape[2:])
    x = np.pad(x, [(0, 0), (0, 0), *((p, p) for p in np.broadcast_to(padding, len(window)))])
    counts = (x.shape[2:] - (window - 1) * dilation - 1) // stride + 1
    places = window_places(x, window, counts, stride, dilation)
    return np.asarray(sum(np.einsum("nc...,oc->no...", x[part], weight[tap]) for tap, part in places))


def conv_transpose(
    x: Array, weight: Array, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1, extra: Any = 0
) -> Array:
    weight, window = ungrouped(weight, groups), np.array(weight.shape[2:])
    extents = (np.array(x.shape[2:]) - 1) * stride + (window - 1) * dilation + 1 + extra
    result = np.zeros((len(x), weight.shape[1], *extents), x.dtype)
    for tap, part in window_places(result, window, x.shape[2:], stride, dilation):
        result[part] += np.einsum("nc...,co->no...", x, weight[tap])
    kept = (slice(p, extent - p) for p, extent in zip(np.broadcast_to(padding, len(window)), extents, strict=True))
    return result[(..., *kept)]


def attention(
    q: Array, k: Array, v: Array, causal: bool = False, bias: Any = 0, scale: float | None = None, softcap: float = 0
) -> Array:
    if q.ndim > 2:
        k, v = (x.repeat(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5)
    powers = np.exp((softcap * np.tanh(scores / softcap) if softcap else scores) + bias)
    if causal:
        powers = np.tril(powers, k.shape[-2] - q.shape[-2])
    return np.asarray(np.nan_to_num(powers / powers.sum(-1, keepdims=True)) @ v)
