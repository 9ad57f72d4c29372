"""Imports go one way, and what is particular to a dialect stays in its folder."""

import ast
import graphlib
import re
import tomllib

import pytest

from support import ROOT
from tooldrill.mockserver import dialects

# A part may import only those before it. docs/architecture.md has the same order.
LAYERS = """
mockserver.support mockserver.schema mockserver.model mockserver.facts mockserver.faults
mockserver.dialects mockserver.scenario mockserver.transcript mockserver.conversations
mockserver.cassette mockserver.sources mockserver.session mockserver.http
harness.spy harness.mcp harness.judge harness.settings harness.targets harness.run harness.files
harness.report_options harness.reports harness.audit harness.drill harness.control harness.plugin
harness.cli
""".split()
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for top in ("mockserver", "harness")
    for path in (ROOT / top).rglob("*.py")
}


def imports_of(module):
    """Also those inside functions, and those only for the type checker."""
    path = FILES[module]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            source = ".".join(filter(None, [base, node.module])).removeprefix("tooldrill.")
            for name in node.names:
                found = f"{source}.{name.name}"
                yield from [each for each in (found, source) if each in FILES][:1]


IMPORTS = {module: set(imports_of(module)) for module in FILES}


def layer(module):
    return LAYERS.index(".".join(module.split(".")[:2]))


def test_no_part_imports_a_later_one():
    pairs = [(module, other) for module, others in IMPORTS.items() for other in others]
    assert len(pairs) > len(FILES)
    assert [(module, other) for module, other in pairs if layer(other) > layer(module)] == []


def test_there_is_no_circle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) == set(FILES)


def test_the_manual_has_the_parts_in_this_order():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `((?:mockserver|harness)/\w+)", page, re.MULTILINE)
    assert [part.replace("/", ".") for part in listed] == LAYERS


@pytest.mark.parametrize("module", [m for m in FILES if not m.startswith("mockserver.dialects")])
def test_no_dialect_is_named_outside_its_folder(module):
    folders = {type(d).__module__.split(".")[3] for d in dialects.DIALECTS.values()}
    own = tuple(f"mockserver.dialects.{folder}" for folder in folders)
    assert [other for other in IMPORTS[module] if other.startswith(own)] == []
    for node in ast.walk(ast.parse(FILES[module].read_bytes())):
        if isinstance(node, ast.Compare):
            # A scenario's own `dialect` key is the user's word, and part of the file format.
            sides = [ast.unparse(side) for side in (node.left, *node.comparators)]
            named = r"(?<!scenario)\.dialect$|\b(dialect|form|provider)\.name$"
            by_name = any(re.search(named, side) for side in sides)
            assert not by_name or "None" in sides, ast.unparse(node)


def test_each_check_is_in_the_file_of_its_family():
    for module, path in FILES.items():
        for family in re.findall(r'= Check\(\s*"(\w+)\.', path.read_text(encoding="utf-8")):
            assert module == f"harness.judge.checks.{family}"


def test_the_wheel_has_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    packages = {f"tooldrill.{m}" for m, path in FILES.items() if path.name == "__init__.py"}
    assert set(project["tool"]["setuptools"]["packages"]) == {"tooldrill", *packages}
