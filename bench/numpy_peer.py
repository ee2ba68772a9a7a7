"""Times the f32 product in NumPy, whose wheels use OpenBLAS."""

import os
import sys

import numpy as np

import peer


def measure(name: str, inputs: peer.Inputs, _device: str) -> dict[str, float]:
    if name != "gemm_f32":
        return {}
    a, b = (np.random.default_rng(0).standard_normal(shape, np.float32) for shape in inputs.shapes)
    result = a @ b
    return {"numpy_us": peer.warm_microseconds(lambda: np.matmul(a, b, out=result), lambda _: None)}


if __name__ == "__main__":
    sys.exit(
        peer.run("numpy", np.__version__, lambda _: f"{len(os.sched_getaffinity(0))} threads", peer.at_once(measure))
    )
