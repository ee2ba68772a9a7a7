"""Sets the libraries' symbols against what Clang finds in the public headers. usage: exports_test.py CLANG LIBRARY"""

import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXDestructorDecl", "CXXConversionDecl"}
NEED_NO_SYMBOL = {"isImplicit", "explicitlyDefaulted", "explicitlyDeleted", "pure", "inline", "constexpr"}


def output_of(*command, text=""):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def exports_of(library):
    return set(output_of("nm", "-DC", "--defined-only", "--format=just-symbols", library).splitlines())


def declarations(node, scope=""):
    """Each declaration outside a template, with its qualified name."""
    name = scope + node.get("name", "")
    yield name, node
    if node.get("kind") in ("NamespaceDecl", "CXXRecordDecl", "FriendDecl"):
        for child in node.get("inner", []):
            yield from declarations(child, name + "::")


def public_api():
    """The functions that the headers declare and do not define, and the classes that they define."""
    # The others need a header of another library, and are all inline.
    headers = [path for path in INCLUDE.rglob("*.hpp") if not re.search(r"#include <.*\.h>", path.read_text())]
    source = "".join(f'#include "{path}"\n' for path in headers)
    options = [
        "-std=c++20",
        f"-I{INCLUDE}",
        "-fsyntax-only",
        "-Xclang=-ast-dump=json",
        "-Xclang=-ast-dump-filter=ingot",
    ]
    dump = output_of(CLANG, *options, "-xc++", "-", text=source)
    declared, defined, classes = set(), set(), set()
    for namespace in json.loads("[" + dump.replace("\n}\n{", "\n},\n{") + "]"):
        for name, node in declarations(namespace):
            if node.get("completeDefinition"):
                classes.add(name)
            if node.get("kind") in FUNCTIONS and "mangledName" in node:
                has_body = any(child.get("kind") == "CompoundStmt" for child in node.get("inner", []))
                (defined if has_body or NEED_NO_SYMBOL & node.keys() else declared).add(node["mangledName"])
    return set(output_of("c++filt", "--no-verbose", text="\n".join(declared - defined)).splitlines()), classes


class Exports(unittest.TestCase):
    maxDiff = None

    def test_the_library_exports_the_public_functions_and_no_other(self):
        functions, classes = public_api()
        self.assertIn("ingot::Tensor::rank() const", functions)
        tables = {f"{table} for {name}" for table in ("vtable", "typeinfo", "typeinfo name") for name in classes}
        exported = exports_of(LIBRARY) - tables
        self.assertEqual(sorted(exported - functions), [], "exported, but not in include/ingot")
        self.assertEqual(sorted(functions - exported), [], "in include/ingot, but not exported")

    def test_the_library_has_a_versioned_soname(self):
        self.assertRegex(output_of("readelf", "--dynamic", LIBRARY), r"soname: \[libingot\.so\.\d+\]")

    def test_plug_ins_export_only_their_entries_and_import_nothing_of_ours(self):
        plug_ins = list(LIBRARY.parent.glob("libingot-*.so"))
        self.assertTrue(plug_ins)
        for plug_in in plug_ins:
            with self.subTest(plug_in.name):
                self.assertEqual([name for name in exports_of(plug_in) if not name.startswith("ingot_")], [])
                self.assertNotIn("[libingot.so", output_of("readelf", "--dynamic", plug_in))

    def test_the_library_takes_little_static_thread_storage(self):
        """A library that is opened late gets it from a reserve that the whole process shares: see docs/building.md."""
        sizes = re.findall(r"^ *TLS +(?:\S+ +){4}(\S+)", output_of("readelf", "--segments", "--wide", LIBRARY), re.M)
        self.assertLessEqual(int(sizes[0], 16), 256)

    def test_no_other_library_is_forced_into_static_thread_storage(self):
        """See cmake/library.cmake. std::call_once and std::async are the usual cause."""
        relocations = output_of("readelf", "--relocs", "--wide", LIBRARY)
        self.assertEqual(re.findall(r"_(?:TPOFF|TLS_TPREL)(?:64)? +\w+ +(\S+)", relocations), [])
        for plug_in in LIBRARY.parent.glob("libingot-*.so"):
            self.assertNotRegex(output_of("readelf", "--relocs", "--wide", plug_in), "_TPOFF|_TLS_TPREL", plug_in.name)

    def test_the_library_and_the_cuda_plug_in_are_under_ten_megabytes_stripped(self):
        cuda = LIBRARY.with_name("libingot-cuda.so")
        if not cuda.exists():
            self.skipTest("the cuda plug-in was not built")
        sizes = []
        with tempfile.NamedTemporaryFile() as stripped:
            for library in (LIBRARY, cuda):
                output_of("strip", "-o", stripped.name, library)
                sizes.append(Path(stripped.name).stat().st_size)
        print(f"stripped: {sizes[0]:,} bytes of the library and {sizes[1]:,} of the cuda plug-in")
        self.assertLess(sum(sizes), 10_000_000)


if __name__ == "__main__":
    CLANG, LIBRARY = sys.argv[1], Path(sys.argv[2])
    unittest.main(argv=sys.argv[:1])
