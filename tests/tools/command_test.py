"""Runs the ingot command on a program written from the specification. usage: command_test.py COMMAND"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

ODD_NAME = "\"'*/ </script><script>alert(1)</script><!-- ../../é\\"
ROWS, COLUMNS = 8, 32


def centring_program() -> dict[str, Any]:
    """exp(x) less its sums over columns and over rows: two kernels."""
    full = {"dtype": "f32", "shape": [ROWS, COLUMNS]}
    nodes = [
        {"op": "input"},
        {"op": "exp", "operands": [0], "call": ODD_NAME + "x" * 900, "line": ODD_NAME},
        {"op": "sum", "operands": [1], "axes": [0], "shape": [1, COLUMNS], "call": "sum", "line": "model.cpp:7"},
        {"op": "sub", "operands": [1, 2]},
        {"op": "sum", "operands": [1], "axes": [1], "shape": [ROWS, 1]},
        {"op": "sub", "operands": [3, 4]},
    ]
    return {
        "format": "ingot program",
        "version": 1,
        "inputs": [full | {"name": ODD_NAME, "node": 0}],
        "outputs": [full | {"name": ODD_NAME, "node": 5}],
        "constants": [],
        "draws": 0,
        "nodes": [full | node | {"id": i} for i, node in enumerate(nodes)],
    }


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.scripts: list[str] = []
        self.links: list[str] = []
        self.is_in_script = False
        self.feed(path.read_text())
        self.data = json.loads(self.scripts[0])

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        self.is_in_script = tag == "script"
        self.scripts += [""] * self.is_in_script
        self.links += [name for name, _ in attributes if name in ("src", "href")]

    def handle_endtag(self, tag: str) -> None:
        self.is_in_script = False

    def handle_data(self, data: str) -> None:
        if self.is_in_script:
            self.scripts[-1] += data


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.environment = os.environ | {"INGOT_DEVICE": "cpu", "INGOT_CACHE": "off", "INGOT_FUSION": "1"}
        (self.folder / "p.json").write_text(json.dumps(centring_program(), indent=3, sort_keys=True))
        self.x = np.random.default_rng(0).normal(size=(ROWS, COLUMNS)).astype(np.float32)
        save_file({ODD_NAME: self.x}, self.folder / "in")

    def ingot(self, line: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        command = [sys.argv[1], *line.split()]
        run = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        self.assertEqual(run.returncode, status, run.stderr)
        return run

    def ask(self, line: str, status: int = 0) -> Any:
        return json.loads(self.ingot(line + " --json", status).stdout)

    def check_run(self, options: str = "") -> Any:
        answer = self.ask(f"run p.json --inputs in --outputs out {options}")
        e = np.exp(self.x.astype(np.float64))
        expected = e - e.sum(0, keepdims=True) - e.sum(1, keepdims=True)
        np.testing.assert_allclose(load_file(self.folder / "out")[ODD_NAME], expected, rtol=1e-5)
        return answer

    def check_refusal(self, line: str, kind: str, cause: str) -> None:
        status = 2 if kind == "usage" else 1
        run = self.ingot(line, status)
        self.assertEqual(run.stdout, "")
        self.assertIn(cause, run.stderr)
        self.assertEqual(self.ask(line, status)["error"]["kind"], kind)

    def dumped(self, options: str) -> Page:
        folder = self.folder / "deep" / "er" / options.split()[1]
        page = Page(Path(self.ask(f"dump p.json --out {folder} {options}")["page"]))
        self.assertEqual((len(page.scripts), page.links), (2, []))
        self.assertEqual({path.parent for path in (self.folder / "deep").rglob("*.kir")} - {folder}, set())
        for path in folder.iterdir():
            self.assertRegex(path.name, r"^[a-z0-9_.]{1,100}$")
            if path.suffix not in (".ops", ".html"):
                self.assertNotIn(b"alert(", path.read_bytes())
        (plan,) = page.data["plans"]
        self.assertIn(ODD_NAME, [work["line"] for work in plan["kernels"][0]["computes"]])
        return page

    def check_target(self, target: str, signs: dict[str, str]) -> None:
        arguments = [sys.argv[1], "dump", "p.json", "--target", target, "--out", "probe"]
        probe = subprocess.run(arguments, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        if "is not available" in probe.stderr and os.environ.get("CI") != "true":
            self.skipTest(probe.stderr)
        for code in self.dumped(f"--target {target}").data["codes"]:
            for listing, sign in signs.items():
                self.assertRegex(code["listings"][listing], sign)

    def test_help_and_devices(self) -> None:
        self.assertIn("--outputs", self.ingot("run --help").stdout)
        self.assertIn("compile", self.ingot("--help").stdout)
        devices = self.ask("devices")["devices"]
        self.assertEqual([device["name"] for device in devices if device["is_default"]], ["cpu"])

    def test_run(self) -> None:
        self.assertEqual(self.check_run()["launches"], 2)
        self.assertEqual(self.check_run("--device host")["device"], "host")

    def test_refusals_keep_the_old_outputs(self) -> None:
        (self.folder / "out").write_text("earlier")
        (self.folder / "short.json").write_text((self.folder / "p.json").read_text()[:500])
        self.check_refusal("", "usage", "subcommand is required")
        self.check_refusal("rnu", "usage", "rnu")
        self.check_refusal("run p.json", "usage", "--outputs is required")
        self.check_refusal("explain p.json --device cpu --target sm_80", "usage", "excludes")
        self.check_refusal("run p.json --outputs out", "argument", "f32[8, 32], is missing")
        self.check_refusal("run absent.json --outputs out", "file", "absent.json: cannot open it")
        self.check_refusal("run short.json --outputs out", "file", "parse error at line")
        self.check_refusal("run p.json --outputs out --device abacus", "device", 'there is no device "abacus"')
        self.check_refusal("compile p.json --target sm_1 --out state", "argument", 'there is no target "sm_1"')
        self.check_refusal("dump p.json --target sm_90a --out out", "file", "cannot create the folder")
        self.assertEqual((self.folder / "out").read_text(), "earlier")

    def test_explain(self) -> None:
        self.assertIn("model.cpp:7", self.ingot("explain p.json").stdout)
        first, second = self.ask("explain p.json --target sm_90a")["kernels"]
        self.assertIn("reduction", next(write["reason"] for write in first["writes"] if write["readers"] == [2]))
        self.assertEqual((first["bytes_read"], second["bytes_written"]), (self.x.nbytes, self.x.nbytes))

    def test_a_compiled_state_compiles_nothing(self) -> None:
        self.assertEqual(self.ask("compile p.json --target cpu --out state")["kernels"], 2)
        (self.folder / "state").rename(self.folder / "moved")
        self.assertEqual(self.check_run("--state moved")["compiles"], 0)
        self.environment["INGOT_DUMP"] = "dump"
        self.check_run("--state moved")
        self.assertEqual(len(Page(self.folder / "dump" / "index.html").data["plans"][0]["kernels"]), 2)

    def test_cache(self) -> None:
        self.assertIsNone(self.ask("cache info")["folder"])
        self.environment["INGOT_CACHE"] = str(self.folder / "cache")
        self.assertEqual([self.check_run()["compiles"] for _ in range(2)], [2, 0])
        self.assertGreaterEqual(self.ask("cache info")["entries"], 2)
        self.assertEqual(self.ask("cache clear")["entries"], 0)

    def test_a_dump_that_ran_has_times(self) -> None:
        data = self.dumped("--device cpu --inputs in").data
        for kernel in data["plans"][0]["kernels"]:
            self.assertGreater(kernel["parts"][0]["runs"], 0)
            self.assertIn("func", data["codes"][kernel["parts"][0]["code"]]["listings"]["mlir"])

    def test_dump_for_cuda(self) -> None:
        self.check_target("sm_90a", {"cu": "__global__", "ptx": r"\.entry", "usage": r"\d+ registers"})

    def test_dump_for_amd(self) -> None:
        self.check_target(
            "gfx942", {"hip": "__global__|amdgpu", "amdgcn": "s_endpgm", "usage": r"\d+ vector registers"}
        )

    def test_dump_for_vulkan(self) -> None:
        self.check_target("spirv", {"comp": "void main", "spvasm": "OpEntryPoint"})


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
