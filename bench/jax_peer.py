"""Times the workloads under jax.jit."""

import sys
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

import peer

F32 = jnp.float32


def adamw(p: Array, g: Array, m: Array, v: Array) -> tuple[Array, Array, Array]:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * g * g
    return p * 0.9999 - 1e-3 * m / (jnp.sqrt(v) + 1e-8), m, v


def rope(x: Array, cos: Array, sin: Array) -> Array:
    a, b = jnp.split(x, 2, -1)
    return x * cos + jnp.concatenate((-b, a), -1) * sin


def softmax(x: Array) -> Array:
    return jax.nn.softmax(x.astype(F32) * 0.125).astype(x.dtype)


def add_rmsnorm(x: Array, r: Array, w: Array) -> tuple[Array, Array]:
    h = (x + r).astype(F32)
    return h.astype(x.dtype), (h * jax.lax.rsqrt((h * h).mean(-1, keepdims=True) + 1e-6) * w).astype(x.dtype)


def groupnorm_silu(x: Array, w: Array, b: Array) -> Array:
    y = jax.nn.standardize(x.astype(F32).reshape(x.shape[0], 32, -1)).reshape(x.shape)
    return jax.nn.silu(y * w[:, None, None] + b[:, None, None]).astype(x.dtype)


def small_chain(x: Array, y: Array) -> Array:
    for _ in range(50):
        x = jnp.tanh(x * y + 0.5) - y
    return x


def sort(x: Array) -> object:
    return jax.lax.sort_key_val(x, jax.lax.broadcasted_iota(jnp.int32, x.shape, x.ndim - 1))


def layernorm_train(x: Array, w: Array, b: Array, seed: Array) -> object:
    y, back = jax.vjp(lambda x, w, b: (jax.nn.standardize(x.astype(F32)) * w + b).astype(x.dtype), x, w, b)
    return y, back(seed)


def cross_entropy_train(x: Array, t: Array, seed: Array) -> object:
    def loss(x: Array) -> Array:
        wide = x.astype(F32)
        return (jax.nn.logsumexp(wide, -1) - jnp.take_along_axis(wide, t[:, None], 1)[:, 0]).mean()

    y, back = jax.vjp(loss, x)
    return y, back(seed.astype(F32))


def lstm_steps(xs: Array, h: Array, c: Array, w: Array, b: Array) -> tuple[Array, Array]:
    for x in xs:
        i, f, g, o = jnp.split(jnp.concatenate((x, h), 1) @ w + b, 4, 1)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
    return h, c


def attention_by_hand(q: Array, k: Array, v: Array) -> Array:
    i = jnp.arange(q.shape[-2])
    scores = (q @ k.mT) * q.shape[-1] ** -0.5
    return jax.nn.softmax(jnp.where(i[:, None] >= i, scores, -jnp.inf)) @ v


WORKLOADS: dict[str, Callable[..., object]] = {
    "copy": jnp.negative,
    "bias_gelu": lambda x, b: jax.nn.gelu(x + b, approximate=False),
    "swiglu": lambda a, b: jax.nn.silu(a) * b,
    "adamw": adamw,
    "transpose_add": lambda a, b: a + b.T,
    "rope": rope,
    "sum_squares": lambda x: (x * x).sum(),
    "column_dot": lambda a, b: (a * b).sum(0),
    "softmax": softmax,
    "softmax_wide": softmax,
    "add_rmsnorm": add_rmsnorm,
    "groupnorm_silu": groupnorm_silu,
    "small_chain": small_chain,
    **dict.fromkeys(["cumsum", "cumsum_short", "cumsum_wide", "cumsum_long"], lambda x: x.cumsum(-1)),
    "cumsum_columns": lambda x: x.cumsum(0),
    **dict.fromkeys(["sort", "sort_short", "sort_wide", "sort_long"], sort),
    "topk": lambda x: jax.lax.top_k(x, 50),
    "topk_short": lambda x: jax.lax.top_k(x, 8),
    "topk_many": lambda x: jax.lax.top_k(x, 1024),
    "topk_long": lambda x: jax.lax.top_k(x, 100),
    "layernorm_train": layernorm_train,
    "cross_entropy_train": cross_entropy_train,
    **dict.fromkeys(["gemm_4096", "gemm_f16"], jnp.matmul),
    "gemm_f32": lambda a, b: jnp.matmul(a, b, precision="highest"),
    "linear_gelu": lambda x, w, b: jax.nn.gelu(x @ w.T + b, approximate=False),
    "gated_mlp": lambda x, u, g: jax.nn.silu(x @ g.T) * (x @ u.T),
    "lstm_steps": lstm_steps,
    "attention_by_hand": attention_by_hand,
}


def measure(name: str, inputs: peer.Inputs, device: str) -> dict[str, float]:
    if name not in WORKLOADS:
        return {}
    with jax.default_device(jax.devices(device)[0]):
        arrays = [jax.random.normal(jax.random.key(i), shape, inputs.dtype) for i, shape in enumerate(inputs.shapes)]
        if inputs.indices is not None:
            shape = inputs.shapes[inputs.indices]
            arrays[inputs.indices] = jax.random.randint(jax.random.key(0), shape, 0, peer.VOCABULARY)
        arrays = jax.block_until_ready([abs(array) for array in arrays] if inputs.positive else arrays)
        # A new function, so that nothing compiled for an earlier workload serves the first call.
        function = jax.jit(lambda *arguments: WORKLOADS[name](*arguments))
        return {
            "jit_cold_s": peer.seconds_per_call(lambda: function(*arrays), jax.block_until_ready, calls=1),
            "jit_us": peer.warm_microseconds(lambda: function(*arrays), jax.block_until_ready),
        }


if __name__ == "__main__":
    sys.exit(peer.run("jax", jax.__version__, lambda device: jax.devices(device)[0].device_kind, peer.at_once(measure)))
