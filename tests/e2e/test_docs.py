"""The manual's examples run, its links lead somewhere, and its generated pages are fresh."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support import ROOT, example
from support.inprocess import cli
from tooldrill.harness import settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDES = ("tutorial.md", "recipes.md")  # whose blocks are followed in order, by tests of their own


def blocks(language):
    texts = (page.read_text(encoding="utf-8") for page in PAGES if page.name not in GUIDES)
    return [b for text in texts for b in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


def test_generated_pages_are_fresh():
    for path, text in runpy.run_path(ROOT / "docs" / "generate.py")["pages"]().items():
        assert (ROOT / path).read_text(encoding="utf-8") == text, "run: python dev.py docs"


def test_links():
    for page in PAGES:
        for path, anchor in re.findall(
            r"\]\(([^)#]+)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            headings = re.findall(rb"^#+ (.*)", (page.parent / path).read_bytes(), re.MULTILINE)
            assert not anchor or anchor.encode() in [
                re.sub(rb"[^\w -]", b"", h).lower().replace(b" ", b"-") for h in headings
            ]


@pytest.mark.slow
def test_python_examples(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "examples"))
    shutil.copytree(ROOT / "scenarios", pytester.path / "scenarios")
    pytester.makepyfile(**{f"test_{n}": block for n, block in enumerate(blocks("python"))})
    outcomes = pytester.runpytest_subprocess().parseoutcomes()
    assert set(outcomes) == {"passed", "skipped"}


# The README's own commands install the project, so `python dev.py wheel` runs those.
@pytest.mark.parametrize("block", blocks("sh")[1:])
@pytest.mark.slow
def test_shell_examples(block):
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", block], cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("block", [b for b in blocks("yaml") if "prompt" in yaml.safe_load(b)])
@pytest.mark.slow
def test_scenario_examples(block, tmp_path):
    (tmp_path / "s.yaml").write_text(block, encoding="utf-8")
    done = cli(
        "run", tmp_path / "s.yaml", "--", *example("map" if "get_map" in block else "weather")
    )
    assert done.stdout.startswith("PASS"), done.stdout + done.stderr


def test_the_settings_example(tmp_path):
    (tmp_path / "pyproject.toml").write_text("\n".join(blocks("toml")))
    assert settings.load(tmp_path).rules_off == ("empty_tools",)
