"""Holds the docs to the code: their C++ compiles, their links lead somewhere, and includes point as they say.

usage: docs_test.py COMPILER
"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "third_party/README.md"]
COMPILER = sys.argv.pop(1)


def sources(*folders):
    return [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in (".cpp", ".hpp", ".cu")]


def squeezed(code):
    return re.sub(r"\s|//.*", "", code)


def rooms():
    """By folder, the others that the architecture's table lets it include."""
    allowed = {}
    for folder, cell in re.findall(r"^\| `(\w+)/` \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text(), re.M):
        allowed[folder] = set(allowed) if "all above" in cell else set(re.findall(r"`(\w+)`", cell))
    return allowed


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


class Docs(unittest.TestCase):
    def test_each_snippet_compiles_or_is_quoted_from_code_that_does(self):
        built = squeezed("".join(path.read_text() for path in sources(*rooms(), "examples", "tests")))
        program = '#include "tests/docs/given.hpp"\n'
        for number, page in enumerate(PAGES):
            text = page.read_text()
            for snippet in re.finditer(r"^```(?:cpp|cuda)\n(.*?)^```", text, re.M | re.S):
                if squeezed(snippet[1]) in built:
                    continue
                line = text.count("\n", 0, snippet.start(1)) + 1
                program += "".join(re.findall(r"^#include.*\n", snippet[1], re.M))
                program += f'namespace given {{ void snippet_{number}_{line}() {{\n#line {line} "{page}"\n'
                program += re.sub(r"^#include.*", "", snippet[1], flags=re.M) + "}}\n"
        self.assertGreater(program.count("#line"), 10)
        command = [COMPILER, "-std=c++20", "-fsyntax-only", f"-I{ROOT}", f"-I{ROOT}/include", "-xc++", "-"]
        run = subprocess.run(command, input=program, capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, 0, run.stderr)

    def test_links_lead_to_files_and_headings(self):
        for page in PAGES:
            prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
            for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
                with self.subTest(page=page.name, link=f"{file}#{anchor}"):
                    target = page.parent / file if file else page
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors(target))

    def test_includes_point_one_way(self):
        allowed = rooms()
        self.assertIn("ir", allowed["fusion"])
        for folder in [*allowed, "include", "examples", "bench"]:
            for path in sources(folder):
                included = set(re.findall(r'^#include ["<](\w+)/', path.read_text(), re.M)) & set(allowed)
                with self.subTest(file=str(path.relative_to(ROOT))):
                    self.assertLessEqual(included, allowed.get(folder, set()) | {folder})


if __name__ == "__main__":
    unittest.main()
