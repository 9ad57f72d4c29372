"""The manual's examples run, its links lead somewhere, and its generated pages are fresh."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from support import ROOT, example, guides
from support.inprocess import cli
from tooldrill.harness import settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = (guides.TUTORIAL, guides.RECIPES)  # test_guides.py follows their blocks in order


def text_of(path):
    return path.read_text(encoding="utf-8")


def blocks(language):
    texts = (text_of(page) for page in PAGES if page not in GUIDES)
    return [b for text in texts for b in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


def test_generated_pages_are_fresh():
    for path, text in runpy.run_path(ROOT / "docs" / "generate.py")["pages"]().items():
        assert text_of(ROOT / path) == text, "run: python dev.py docs"


def test_links():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", text_of(page)):
            headings = re.findall(rb"^#+ (.*)", (page.parent / path).read_bytes(), re.MULTILINE)
            assert not anchor or anchor.encode() in [
                re.sub(rb"[^\w -]", b"", h).lower().replace(b" ", b"-") for h in headings
            ], f"{page.name} links to {path}#{anchor}"


def test_the_index_has_every_page():
    index = ROOT / "docs/README.md"
    linked = {index.parent / path for path in re.findall(r"\]\(([^)#]+)", text_of(index))}
    assert set(PAGES) - linked == {ROOT / "README.md", index}


@pytest.mark.parametrize("command", ["audit", "run", "fuzz", "record", "serve", "convert", "diff"])
def test_the_manual_names_every_option(command):
    options = set(re.findall(r"^  (--[\w-]+)", cli(command, "--help").stdout, re.MULTILINE))
    named = {option for page in PAGES for option in re.findall(r"--[\w-]+", text_of(page))}
    assert options and options <= named


def test_the_architecture_page_has_each_dependency_and_no_other():
    required = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]["dependencies"]
    section = text_of(ROOT / "docs/architecture.md").split("## Dependencies")[1].split("\n## ")[0]
    _, *cells = re.findall(r"^\| (.+?) \|", section, re.MULTILINE)
    assert set(", ".join(cells).split(", ")) == {re.match(r"[\w-]+", each)[0] for each in required}


@pytest.mark.slow
def test_python_examples(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "examples"))
    shutil.copytree(ROOT / "scenarios", pytester.path / "scenarios")
    pytester.makepyfile(**{f"test_{n}": block for n, block in enumerate(blocks("python"))})
    outcomes = pytester.runpytest_subprocess().parseoutcomes()
    assert set(outcomes) == {"passed"}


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


def test_each_scenario_is_valid(tmp_path):
    scenarios = [block for block in blocks("yaml") if "steps" in yaml.safe_load(block)]
    for number, block in enumerate(scenarios):
        (tmp_path / f"{number}.yaml").write_text(block, encoding="utf-8")
    done = cli("lint", tmp_path)
    assert scenarios and done.returncode == 0, done.stdout + done.stderr


def test_the_settings_example(tmp_path):
    (tmp_path / "pyproject.toml").write_text("\n".join(blocks("toml")))
    assert settings.load(tmp_path).rules_off == ("empty_tools",)
