"""Set up a development environment in .venv, and run a task in it.

python dev.py demo         play scenarios to an example app
python dev.py test [ARGS]  run the quick tests; ARGS go to pytest
python dev.py slow [ARGS]  run the slow ones
python dev.py pin          write down the audit's verdicts on the correct loops anew
python dev.py lint         ruff on all code, mypy on the source
python dev.py wheel        build the wheel, and try it outside the checkout
python dev.py clients      install the ten real clients into .envs, and test with them
python dev.py scorecard    audit those clients
python dev.py bench        install the rivals into .envs, and measure them and us
python dev.py shapes FILE  write the table of request shapes, from OpenAI's openapi.yaml
python dev.py docs         write the generated pages of the manual
"""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
LOCK = ROOT / "requirements-dev.lock"
PIP = ("-m", "pip", "install", "-q", "--disable-pip-version-check")


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    if code := subprocess.run(command, cwd=cwd).returncode:
        sys.exit(code)


def python_of(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def installed(environment: Path, *locks: Path, with_us: bool = False) -> Path:
    """The environment's Python. It is installed again only when its locks have changed."""
    python, stamp = python_of(environment), environment / "installed"
    inputs = [*locks, ROOT / "pyproject.toml"] if with_us else locks
    wanted = hashlib.sha256(b"".join([bytes(ROOT), *map(Path.read_bytes, inputs)])).hexdigest()
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing into {environment.relative_to(ROOT)}", file=sys.stderr)
        if not python.exists():
            venv.create(environment)
        # An environment that the developer made, with uv for one, may have no pip.
        subprocess.run([python, "-m", "ensurepip"], check=True, stdout=subprocess.DEVNULL)
        run(python, *PIP, *(f"--requirement={lock}" for lock in locks))
        if with_us:
            run(python, *PIP, "--no-deps", "-e", ROOT)
        stamp.write_text(wanted)
    return python


def set_up() -> Path:
    return installed(ROOT / ".venv", LOCK, with_us=True)


def npm(*arguments: str, cwd: Path) -> None:
    run(
        shutil.which("npm") or sys.exit("This task needs Node.js 20."),
        "--silent",
        *arguments,
        cwd=cwd,
    )


def set_up_clients() -> Path:
    for lock in sorted((ROOT / "tests/clients/envs").glob("*.txt")):
        installed(ROOT / ".envs" / lock.stem, lock)
    for folder in ("tests/clients/apps", "examples/vitest"):
        npm("ci", cwd=ROOT / folder)
    return set_up()


def bench(parts: list[str]) -> None:
    environment = ROOT / ".envs" / "rivals"
    python = installed(environment, LOCK, ROOT / "benchmarks/requirements.txt", with_us=True)
    npm("install", "--prefix=.", "@copilotkit/aimock@1.44.0", cwd=environment)
    run(python, "-m", "compileall", "-q", "harness", "mockserver", "src")
    run(python, "benchmarks/run.py", *parts)


def play_example(python: Path, cwd: Path) -> None:
    app = (python, "examples/map_app.py", "{prompt}")
    run(python, "-m", "tooldrill", "run", "scenarios/map", "--", *app, cwd=cwd)


def lint(python: Path) -> None:
    run(python, "-m", "ruff", "check", ".")
    run(python, "-m", "ruff", "format", "--check", ".")
    run(python, "-m", "mypy")


def wheel(python: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(python, "-m", "build", "--quiet", "--outdir", folder / "dist")
        venv.create(folder / "env", with_pip=True)
        clean = python_of(folder / "env")
        run(clean, *PIP, "-c", LOCK, *folder.glob("dist/*.whl"))
        for part in ("examples", "scenarios"):
            shutil.copytree(ROOT / part, folder / part)
        play_example(clean, folder)
        readme = (ROOT / "README.md").read_text(encoding="utf-8")
        audit = next(line for line in readme.splitlines() if line.startswith("tooldrill audit"))
        words = [clean if word == "python" else word for word in shlex.split(audit)]
        run(clean.with_name("tooldrill"), *words[1:], cwd=folder)


def main() -> None:
    match sys.argv[1:]:
        case ["demo"]:
            play_example(set_up(), ROOT)
        case ["test", *arguments]:
            run(set_up(), "-m", "pytest", *(arguments or ["-q", "-n", "auto"]))
        case ["slow", *arguments]:
            run(set_up(), "-m", "pytest", "-m", "slow", *(arguments or ["-q", "-n", "auto"]))
        case ["pin"]:
            run(set_up(), "-m", "support.pinned", cwd=ROOT / "tests")
        case ["lint"]:
            lint(set_up())
        case ["wheel"]:
            wheel(set_up())
        case ["clients"]:
            run(set_up_clients(), "-m", "pytest", "-q", "-n", "auto", "-m", "clients")
        case ["scorecard", *clients]:
            run(set_up_clients(), "benchmarks/scorecard.py", *clients)
        case ["bench", *parts]:
            bench(parts)
        case ["shapes", description]:
            run(set_up(), "scripts/make_shapes.py", Path(description).resolve())
        case ["docs"]:
            run(set_up(), "docs/generate.py")
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
