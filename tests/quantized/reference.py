"""What ml_dtypes makes of the narrow floats, and of a file of quantized tensors.

usage: reference.py codes QUESTIONS ANSWERS    the value of each code, and the code of each of the floats "probes"
       reference.py read QUESTIONS ANSWERS     the elements of each tensor, as docs/quantization.md specifies them
"""

import json
import sys
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray
from safetensors import deserialize, safe_open
from safetensors.numpy import load_file, save_file

Array = NDArray[Any]

FLOATS: dict[str, DTypeLike] = {
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
    "e8m0": ml_dtypes.float8_e8m0fnu,
}
STORED: dict[str, DTypeLike] = {
    "I8": np.int8,
    "U8": np.uint8,
    "U32": np.uint32,
    "F8_E4M3": FLOATS["f8e4m3"],
    "F8_E5M2": FLOATS["f8e5m2"],
    "F16": np.float16,
    "BF16": ml_dtypes.bfloat16,
    "F32": np.float32,
}


def codes(path: str) -> dict[str, Array]:
    probes = load_file(path)["probes"]
    answers = {}
    for name, dtype in FLOATS.items():
        every_code = np.arange(16 if name == "f4e2m1" else 256, dtype=np.uint8)
        answers[f"{name} values"] = every_code.view(dtype).astype(np.float32)
        answers[f"{name} codes"] = probes.astype(dtype).view(np.uint8)
    return answers


def elements(entry: dict[str, Any], tensors: dict[str, Array]) -> Array:
    name, shape = entry["name"], entry["shape"]

    def for_each_element(part: Array) -> Array:
        for axis, extent in enumerate(shape):
            part = part.repeat(extent // part.shape[axis], axis)
        return part.astype(np.float32)

    values, scales = tensors[f"{name}.values"], tensors[f"{name}.scales"]
    bits, zero = int(entry["values"][1]), 0
    if bits < 8:
        fields = values[..., None] >> np.arange(0, 32, bits) & (2**bits - 1)
        values = fields.reshape(*shape[:-1], -1)[..., : shape[-1]].astype(np.uint8)
        values, zero = (values.view(FLOATS["f4e2m1"]), 0) if entry["values"] == "f4e2m1" else (values, 2 ** (bits - 1))
    zeros = for_each_element(tensors[f"{name}.zero_points"]) if entry.get("zero_point") else np.float32(zero)
    scales = for_each_element(scales.view(FLOATS["e8m0"]) if entry["scales"] == "e8m0" else scales)
    stored = (values.astype(np.float32) - zeros) * scales
    return np.ascontiguousarray(stored.transpose(entry.get("order", range(len(shape)))))


def read(path: str) -> dict[str, Array]:
    tensors = {
        name: np.frombuffer(tensor["data"], STORED[tensor["dtype"]]).reshape(tensor["shape"])
        for name, tensor in deserialize(Path(path).read_bytes())
    }
    with safe_open(path, "numpy") as file:
        description = json.loads(file.metadata()["ingot.quantized"])
    return {entry["name"]: elements(entry, tensors) for entry in description["tensors"]}


if __name__ == "__main__":
    task, questions, answers = sys.argv[1:]
    with np.errstate(all="ignore"):
        save_file({"codes": codes, "read": read}[task](questions), answers)
