"""Compares the CPU time that it takes to compile a file that only includes ingot's header, and one with LibTorch's."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BAR = 5.0


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds_to_compile(compiler: str, header: str, folders: list[Path]) -> float:
    command = [
        compiler,
        "-std=c++20",
        "-O2",
        *(f"-I{folder}" for folder in folders),
        "-xc++",
        "-c",
        "-",
        "-o",
        os.devnull,
    ]
    before = children_seconds()
    subprocess.run(command, input=f"#include <{header}>\n", text=True, check=True)
    return children_seconds() - before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", type=Path, default=ROOT / ".venv/torch", help="the folder with LibTorch's include/")
    parser.add_argument("--compiler", default=os.environ.get("CXX", "g++"))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    torch = arguments.torch / "include"
    if not (torch / "torch").is_dir():
        parser.error(f"LibTorch's headers are not in {torch}")

    def measure(header: str, folders: list[Path]) -> float:
        runs = [seconds_to_compile(arguments.compiler, header, folders) for _ in range(arguments.runs)]
        print(f"<{header}>: {statistics.median(runs):.2f} s")
        return statistics.median(runs)

    ours = measure("ingot/ingot.hpp", [ROOT / "include"])
    theirs = measure("torch/torch.h", [torch, torch / "torch/csrc/api/include"])
    print(f"ingot's compiles {theirs / ours:.1f} times as fast. The bar is {BAR:.0f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
