"""Set up a development environment in .venv, and run a task in it.

python dev.py demo         play scenarios to an example app, and audit another
python dev.py test [ARGS]  run the quick tests; ARGS go to pytest
python dev.py slow [ARGS]  run the slow ones
python dev.py tripped      name the checks that no test trips; .ci/run shows how
python dev.py pin          write down the audit's verdicts on the correct loops anew
python dev.py lint         ruff on all code, mypy on the source
python dev.py wheel        build the wheel, and try it outside the checkout
python dev.py oldest       test the main job at the lowest versions that we declare
python dev.py newest       and on the newest Python, with the latest releases
python dev.py clients      install the ten real clients into .envs, and test with them
python dev.py scorecard    audit those clients
python dev.py field        install and audit eleven more libraries and programs
python dev.py bench        install the rivals into .envs, and measure them and us
python dev.py shapes FILE  write the table of request shapes, from OpenAI's openapi.yaml
python dev.py docs         write the generated pages of the manual
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
LOCK = ROOT / "requirements-dev.lock"
PIP = ("-m", "pip", "install", "-q", "--disable-pip-version-check", "--no-compile")
PYTHONS = {"oldest": "3.11", "newest": "3.14"}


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
    for folder in ("tests/clients/apps", "tests/clients/mcp", "examples/vitest"):
        npm("ci", cwd=ROOT / folder)
    return set_up()


def bench(parts: list[str]) -> None:
    environment = ROOT / ".envs" / "rivals"
    python = installed(environment, LOCK, ROOT / "benchmarks/requirements.txt", with_us=True)
    npm("install", "--prefix=.", "@copilotkit/aimock@1.44.0", cwd=environment)
    run(python, "-m", "compileall", "-q", "harness", "mockserver", "src")
    run(python, "benchmarks/run.py", *parts)


def demo(python: Path, cwd: Path) -> None:
    app = (python, "examples/map_app.py", "{prompt}")
    run(python, "-m", "tooldrill", "run", "scenarios/map", "--", *app, cwd=cwd)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    audit = next(line for line in readme.splitlines() if line.startswith("tooldrill audit"))
    words = [python if word == "python" else word for word in shlex.split(audit)]
    run(python.with_name("tooldrill"), *words[1:], cwd=cwd)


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
        demo(clean, folder)
        run(clean, "-P", ROOT / "tests/support/guides.py", cwd=folder)


def interpreter(version: str) -> str | Path:
    """That Python: this one, or one on PATH, or else one from conda-forge."""
    for found in filter(None, [sys.executable, shutil.which(f"python{version}")]):
        # pyenv has a command also for a version that it will not run.
        if f" {version}." in subprocess.run([found, "-V"], capture_output=True, text=True).stdout:
            return found
    folder = ROOT / ".envs" / f"python{version}"
    python = folder / ("python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        missing = f"This task needs python{version} on PATH, or micromamba to install it."
        micromamba = shutil.which("micromamba") or sys.exit(missing)
        channel = ("--override-channels", "--channel=conda-forge")
        run(micromamba, "create", "-q", "-y", "--prefix", folder, *channel, f"python={version}")
    return python


def lowest_bounds() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    bounds = (re.match(r"([\w.-]+)>=([\d.]+)", each) for each in project["dependencies"])
    return [f"{bound[1]}=={bound[2]}" for bound in bounds if bound]


def main_job(age: str, arguments: list[str]) -> None:
    """In a new environment each time, so that pip must find that all fits together."""
    environment = ROOT / ".envs" / age
    run(interpreter(PYTHONS[age]), "-m", "venv", "--clear", environment)
    python, pins = python_of(environment), lowest_bounds() if age == "oldest" else []
    run(python, *PIP, "-e", ROOT, "-r", f"tests/versions/{age}.txt", *pins)
    # The other files cannot even be imported without the development environment.
    files = [f for f in ROOT.glob("tests/*/test_*.py") if b"mark.main_job" in f.read_bytes()]
    run(python, "-m", "pytest", "-m", "main_job", *files, *(arguments or ["-q", "-n", "auto"]))


def main() -> None:
    # The tests start Python hundreds of times. Without cached bytecode they take twice as long.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    match sys.argv[1:]:
        case ["demo"]:
            demo(set_up(), ROOT)
        case ["test", *arguments]:
            run(set_up(), "-m", "pytest", *(arguments or ["-q", "-n", "auto"]))
        case ["slow", *arguments]:
            run(set_up(), "-m", "pytest", "-m", "slow", *(arguments or ["-q", "-n", "auto"]))
        case ["tripped"]:
            run(set_up(), "-c", "from support import tripped; tripped.verify()", cwd=ROOT / "tests")
        case ["pin"]:
            run(set_up(), "-m", "support.pinned", cwd=ROOT / "tests")
        case ["lint"]:
            lint(set_up())
        case ["wheel"]:
            wheel(set_up())
        case ["oldest" | "newest" as age, *arguments]:
            main_job(age, arguments)
        case ["clients"]:
            run(set_up_clients(), "-m", "pytest", "-q", "-n", "auto", "-m", "clients")
        case ["scorecard", *clients]:
            run(set_up_clients(), "benchmarks/scorecard.py", *clients)
        case ["field", *names]:
            run(set_up(), "benchmarks/field/run.py", *names)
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
