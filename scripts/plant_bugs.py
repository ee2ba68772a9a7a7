"""Plants bugs in fusers, schedules and cache keys, one at a time, and checks that the tests catch each.

Each bug costs one compilation and one link, in a temporary folder. The sources and the build stay as they are.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TESTS = "bin/ingot-tests"


@dataclass(frozen=True)
class Bug:
    name: str
    file: str
    right: str
    wrong: str
    test_case: str
    """A quick one of those that CI runs."""
    device: str = "sim"


BUGS = [
    Bug(
        "common work is merged whatever its sizes and offsets",
        "fusion/simplify.cpp",
        "ir::append_sizes(key, node, node.op);",
        "",
        "a long chain of stencils*",
    ),
    Bug(
        "an input is overwritten although it is read at other elements",
        "fusion/storage.cpp",
        "index != at || ",
        "",
        "an input that is read at other elements*",
    ),
    Bug(
        "a reduction stays in a kernel that needs other rows of it",
        "fusion/grouping.cpp",
        " && site.index == domain.row_of(needs_.indices(), needs_.counter(site.extent))",
        "",
        "random programs agree*",
    ),
    Bug(
        "attention multiplies by the total where the program divides",
        "fusion/attention.cpp",
        "softmax.divides = last.op == Op::Div;",
        "",
        "attention that divides by its total",
    ),
    Bug(
        "the last vectors of a row have no mask",
        "codegen/schedule/gpu/team.cpp",
        "(item + 1) * stride <= certain",
        "item * stride <= certain",
        "row reductions",
    ),
    Bug(
        "a transpose reads its tile without a barrier",
        "codegen/schedule/gpu/transpose.cpp",
        "b_.barrier();",
        "",
        "transposes",
    ),
    Bug(
        "a split product adds up parts past its last",
        "codegen/schedule/gpu/product/split.cpp",
        "writer.is_within(split, splits, step, Role::Count)",
        "",
        "products whose depth is split",
    ),
    Bug(
        "of equal extremes, the last one wins",
        "codegen/schedule/reduction.cpp",
        "builder.less(a[i + 1], b[i + 1])",
        "builder.less(b[i + 1], a[i + 1])",
        "row reductions",
        "sim:3",
    ),
    Bug(
        "a plan's key omits which inputs may be overwritten",
        "runtime/window.cpp",
        "*byte++ = std::bit_cast<unsigned char>(standing);",
        "Standing keyed = standing; keyed.owns_buffer = false; *byte++ = std::bit_cast<unsigned char>(keyed);",
        "a plan that overwrote its input does not serve one whose buffer*",
    ),
    Bug(
        "a schedule's key omits which values are stored",
        "runtime/jit/blueprint.cpp",
        "structure(graph.outputs.begin(), graph.outputs.end())",
        "structure",
        "a kernel that stores one of its values*",
    ),
    Bug(
        "a kernel's key omits which functions are approximate",
        "codegen/kir/hash.cpp",
        " each.approximate,",
        "",
        "a kernel's hash covers*",
    ),
]


def compile_with(bug: Bug, build: Path, folder: Path) -> tuple[str, Path]:
    """Gives the object file that the build links, and the one to link in its place."""
    source = ROOT / bug.file
    text = source.read_text()
    if text.count(bug.right) != 1:
        sys.exit(f"{bug.file} has changed: it must hold `{bug.right}` exactly once")
    planted, result = folder / source.name, folder / "planted.o"
    planted.write_text(text.replace(bug.right, bug.wrong))

    entries = json.loads((build / "compile_commands.json").read_text())
    words = shlex.split(next(entry["command"] for entry in entries if Path(entry["file"]).resolve() == source))
    output = words.index("-o")
    subprocess.run([*words[:output], "-O0", "-w", "-o", result, "-c", planted], cwd=build, check=True)
    return words[output + 1], result


def link_with(bug: Bug, build: Path, folder: Path) -> None:
    right, wrong = compile_with(bug, build, folder)
    line = subprocess.check_output(["ninja", "-t", "commands", "-s", TESTS], cwd=build, text=True)
    command = shlex.split(line.split(" && ")[1])  # CMake writes ": && COMMAND && :"
    command = [word for word in command if "--dependency-file" not in word]
    files = [os.path.normpath(word) for word in command]
    command[files.index(right)] = str(wrong)
    command[files.index(TESTS)] = str(folder / TESTS)
    subprocess.run(command, cwd=build, check=True)


def first_failure(bug: Bug, prefix: Path, folder: Path) -> str | None:
    settings = {"INGOT_DEVICE": bug.device, "INGOT_SIM_NVRTC": "0"}
    command = [str(prefix / TESTS), f"--test-case={bug.test_case}", "--abort-after=1"]
    run = subprocess.run(command, cwd=folder, env=os.environ | settings, stdout=subprocess.PIPE, text=True, check=False)
    if run.returncode == 0:
        return None
    return next((line for line in run.stdout.splitlines() if "ERROR" in line), f"status {run.returncode}")


def failure_with(bug: Bug, build: Path) -> str | None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if failure := first_failure(bug, build, folder):
            sys.exit(f"'{bug.test_case}' fails with no bug planted: {failure}")
        (folder / "bin").mkdir()
        (folder / "lib").symlink_to(build / "lib")  # for the plug-ins
        link_with(bug, build, folder)
        return first_failure(bug, folder, folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="plant only the bugs whose name or file holds one of these")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a Ninja build with ingot-tests up to date")
    options = parser.parse_args()
    bugs = [bug for bug in BUGS if any(word in f"{bug.name} {bug.file}" for word in options.words or [""])]
    if not bugs:
        parser.error("no bug matches")
    missed = 0
    for bug in bugs:
        failure = failure_with(bug, options.build.resolve())
        missed += failure is None
        print(f"{'caught' if failure else 'MISSED'}: {bug.name}\n  {failure or bug.test_case}", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
