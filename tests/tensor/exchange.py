"""Reads ingot's files with NumPy and the safetensors library, and writes them anew in each of their forms.

usage: exchange.py FOLDER

FOLDER holds ours.safetensors, and NAME.npy for each of its tensors but the bfloat16 one.
"""

import sys
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file


def rewrite_npy(path: Path) -> None:
    array = np.load(path)
    big_endian = array.astype(array.dtype.newbyteorder(">"))
    np.save(path.with_suffix(".plain.npy"), array)
    np.save(path.with_suffix(".big.npy"), big_endian)
    np.save(path.with_suffix(".fortran.npy"), np.array(big_endian, order="F"))
    with path.with_suffix(".second.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version=(2, 0))
    with path.with_suffix(".appended.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version=(3, 0))
        np.save(file, np.arange(3))


def main(folder: Path) -> None:
    ours = folder / "ours.safetensors"
    tensors = load_file(ours)
    with safe_open(ours, "numpy") as file:
        save_file(tensors, folder / "theirs.safetensors", file.metadata())
    for name, tensor in tensors.items():
        if tensor.dtype != ml_dtypes.bfloat16:
            path = folder / f"{name}.npy"
            np.testing.assert_array_equal(np.load(path), tensor, strict=True)
            rewrite_npy(path)
    # Everything else comes from ingot, so it could hide a mistake that reading and writing both make.
    np.save(folder / "counting.npy", np.arange(6, dtype=np.float16).reshape(2, 3).T)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
