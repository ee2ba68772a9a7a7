"""Runs ingot-bench and then each peer, and prints Markdown tables of ingot's figures against theirs and the bars."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE
from typing import Any

from bars import BARS, WHOLE_MODELS
from peer import EAGER_ONLY, READY, inputs_of
from tables import Results, print_tables

Line = dict[str, Any]
"""What one program says of one workload."""

PEERS = {"cuda": ["torch", "jax"], "cpu": ["torch", "numpy"], "vulkan": ["cuda"]}
"""By device. The peer "cuda" is ingot itself on that device."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path, help="the path of ingot-bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help="workloads or prefixes (default: all)")
    parser.add_argument("--device", choices=list(BARS), default="cuda" if shutil.which("nvidia-smi") else "cpu")
    parser.add_argument("--peers", metavar="A,B|none", help=f"those to run (default: {PEERS})")
    parser.add_argument("--load-peers", type=Path, metavar="FILE", help="reuse these figures, and run only the rest")
    parser.add_argument("--save-peers", type=Path, metavar="FILE", help="write the peers' figures, as JSON lines")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write ingot's figures, as JSON lines")
    parser.add_argument("--unfused", action="store_true", help="also time ingot with fusion off")
    parser.add_argument("--eager-only", action="store_true", help="leave out torch.compile and JAX, which start slowly")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="processes in which torch.compile compiles")
    arguments = parser.parse_intermixed_args()
    usual = PEERS[arguments.device]
    arguments.peers = [name for name in arguments.peers.split(",") if name != "none"] if arguments.peers else usual
    if unknown := set(arguments.peers) - set(usual):
        parser.error(f"no such peer on {arguments.device}: {', '.join(sorted(unknown))}")
    if arguments.eager_only:
        arguments.peers = [name for name in arguments.peers if name != "jax"]
    for path in arguments.bench, arguments.load_peers:
        if path and not path.is_file():
            parser.error(f"there is no file {path}")
    for path in arguments.save, arguments.save_peers:
        if path and not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent}")
    return arguments


def parse_lines(text: str) -> list[Line]:
    return [json.loads(line) for line in text.splitlines() if line.startswith('{"name"')]


def save_lines(lines: list[Line], path: Path | None) -> None:
    if path:
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def collect(command: list[str], lines: list[Line]) -> bool:
    """Adds a program's lines, also those before a failure. Returns whether it succeeded."""
    print("running", *command, file=sys.stderr, flush=True)
    finished = subprocess.run(command, stdout=PIPE, text=True, check=False)
    lines += parse_lines(finished.stdout)
    return finished.returncode == 0


def collect_in_turn(commands: list[list[str]], lines: list[Line]) -> bool:
    """As `collect`, for peers that compile side by side. Only when all are done does one after the other measure."""
    print("running", len(commands), "of", *commands[0][:2], file=sys.stderr, flush=True)
    peers = [subprocess.Popen([*command, "--wait"], stdin=PIPE, stdout=PIPE, text=True) for command in commands]
    for peer in peers:
        next((line for line in peer.stdout or [] if line.strip() == READY), None)
    for peer in peers:
        lines += parse_lines(peer.communicate()[0])
    return all(peer.returncode == 0 for peer in peers)


def shared_out(names: list[str], jobs: int) -> list[list[str]]:
    """A whole model takes longest and has its memory measured, so it gets a process to itself."""
    models = [name for name in names if name in WHOLE_MODELS]
    rest = [name for name in names if name not in models]
    parts = min(max(jobs - len(models), 1), len(rest))
    return [[name] for name in models] + [rest[first::parts] for first in range(parts)]


def run_ingot(arguments: argparse.Namespace, device: str, lines: list[Line], *options: str) -> bool:
    unfused = [] if arguments.unfused else ["--no-unfused"]
    dtype = ["--dtype", "f16"] if arguments.device == "vulkan" else []
    names = ["copy", *arguments.names] if arguments.names else []
    command = [str(arguments.bench.absolute()), "--json", "--device", device, *dtype, *unfused, *options, *names]
    return collect(command, lines)


def run_ingot_twice(arguments: argparse.Namespace, lines: list[Line]) -> bool:
    """The second process finds the first one's disk cache, and only times its first calls."""
    again: list[Line] = []
    with tempfile.TemporaryDirectory() as cache:
        succeeded = run_ingot(arguments, arguments.device, lines, "--cache", cache)
        succeeded &= run_ingot(arguments, arguments.device, again, "--cache", cache, "--first-call")
    starts = {line["name"]: line for line in again if "error" not in line}
    for line in lines:
        if start := starts.get(line["name"]):
            line |= {"cached_s": start["us"] / 1e6, "cache_loads": start["cache_loads"]}
    return succeeded


def run_ingot_on_cuda(arguments: argparse.Namespace, lines: list[Line]) -> bool:
    own: list[Line] = []
    succeeded = run_ingot(arguments, "cuda", own)
    origin = {"peer": "ingot", "version": "for cuda", "device": arguments.device}
    measured = [line for line in own if "error" not in line]
    lines += [
        {"name": line["name"], "cuda_us": line["us"], "hardware": line["hardware"], **origin} for line in measured
    ]
    return succeeded


def run_peer(peer: str, arguments: argparse.Namespace, names: list[str], lines: list[Line]) -> bool:
    """Runs the workloads that the peer has and the lines lack."""
    device, eager_only = arguments.device, arguments.eager_only
    own = [line for line in lines if line["peer"] == peer and line["device"] == device]
    known = {line["name"] for line in own if eager_only or not line["version"].endswith(EAGER_ONLY)}
    missing = [name for name in names if inputs_of(name, device) and name not in known]
    if not missing:
        return True
    if not find_spec(peer):
        print(f"{sys.executable} has no {peer}: use a Python that does, or see --peers", file=sys.stderr)
        return False
    script = Path(__file__).with_name(f"{peer}_peer.py")
    command = [sys.executable, str(script), "--device", device, *(["--eager-only"] if eager_only else [])]
    # JAX's first calls are timed, which takes a quiet machine too.
    if peer == "torch" and arguments.jobs > 1:
        return collect_in_turn([command + part for part in shared_out(missing, arguments.jobs)], lines)
    return collect(command + missing, lines)


def merge(ours: list[Line], theirs: list[Line]) -> Results:
    results: Results = {line["name"]: {} for line in ours if "error" not in line}
    for line in ours + theirs:
        if line["name"] in results:
            results[line["name"]] |= {key: value for key, value in line.items() if not isinstance(value, str)}
    return results


def print_caption(ours: list[Line], theirs: list[Line]) -> None:
    """Says what ran where, since saved figures may come from another machine."""
    sources = [f"ingot on {line['hardware']}" for line in ours if "hardware" in line]
    sources += [f"{line['peer']} {line['version']} on {line['hardware']}" for line in theirs]
    failures = [f"**{line['name']} failed**: {line['error']}" for line in ours if "error" in line]
    for item in [*dict.fromkeys(sources), *failures]:
        print("-", item)


def main() -> int:
    arguments = parse_arguments()
    device = arguments.device
    ours: list[Line] = []
    theirs = parse_lines(arguments.load_peers.read_text()) if arguments.load_peers else []

    # One program at a time, so that each has the whole device.
    succeeded = run_ingot_twice(arguments, ours)
    save_lines(ours, arguments.save)
    with tempfile.TemporaryDirectory() as empty:
        # Or torch.compile's first results would come from what an earlier run left on disk.
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = empty
        for peer in arguments.peers:
            if peer == "cuda":
                succeeded &= run_ingot_on_cuda(arguments, theirs)
            else:
                succeeded &= run_peer(peer, arguments, [line["name"] for line in ours], theirs)
            save_lines(theirs, arguments.save_peers)

    theirs = [line for line in theirs if line["device"] == device]
    print_caption(ours, theirs)
    print_tables(merge(ours, theirs), BARS[device])
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
