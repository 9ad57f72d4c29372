"""Set up a development environment in .venv, and run a task in it.

python dev.py demo         play scenarios to the example apps
python dev.py test [ARGS]  run the tests; ARGS go to pytest
python dev.py lint         ruff on all code, mypy on the source
python dev.py wheel        build the wheel, and try it outside the checkout
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
LOCK = ROOT / "requirements-dev.lock"


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    if code := subprocess.run(command, cwd=cwd).returncode:
        sys.exit(code)


def python_of(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up() -> Path:
    environment = ROOT / ".venv"
    python, stamp = python_of(environment), environment / "installed"
    inputs = LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    wanted = hashlib.sha256(inputs).hexdigest()
    if not stamp.exists() or stamp.read_text() != wanted:
        print("Installing into .venv", file=sys.stderr)
        venv.create(environment, with_pip=True)
        run(python, "-m", "pip", "install", "-q", "-r", LOCK)
        run(python, "-m", "pip", "install", "-q", "--no-deps", "-e", ROOT)
        stamp.write_text(wanted)
    return python


def play_example(python: Path, cwd: Path) -> None:
    app = (python, "examples/map_app.py", "{prompt}")
    run(python, "-m", "tooldrill", "run", "scenarios/map", "--", *app, cwd=cwd)


def lint(python: Path) -> None:
    run(python, "-m", "ruff", "check", ".")
    run(python, "-m", "ruff", "format", "--check", ".")
    # mypy cannot follow setuptools' package-dir, so it gets the tree as the wheel has it.
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "tooldrill")
        shutil.copytree(ROOT / "tooldrill", package)
        for name in ("mockserver", "harness"):
            shutil.copytree(ROOT / name, package / name)
        options = ("--config-file", ROOT / "pyproject.toml", "--cache-dir", ROOT / ".mypy_cache")
        run(python, "-m", "mypy", *options, "tooldrill", cwd=Path(folder))


def wheel(python: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(python, "-m", "build", "--quiet", "--outdir", folder / "dist")
        venv.create(folder / "env", with_pip=True)
        clean = python_of(folder / "env")
        run(clean, "-m", "pip", "install", "-q", "-c", LOCK, *folder.glob("dist/*.whl"))
        for part in ("examples", "scenarios"):
            shutil.copytree(ROOT / part, folder / part)
        play_example(clean, folder)


def main() -> None:
    match sys.argv[1:]:
        case ["demo"]:
            play_example(set_up(), ROOT)
        case ["test", *arguments]:
            run(set_up(), "-m", "pytest", *(arguments or ["-q", "-n", "auto"]))
        case ["lint"]:
            lint(set_up())
        case ["wheel"]:
            wheel(set_up())
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
