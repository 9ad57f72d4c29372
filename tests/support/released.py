"""Reading tooldrill's surface from outside, in the form of tests/released/surface.yaml."""

import functools
import inspect
import json
import sys

import yaml

from . import ROOT
from .inprocess import cli

FOLDER = ROOT / "tests" / "released"
RELEASES = ("4748b89", "e447001")


@functools.cache
def surface():
    return yaml.load((FOLDER / "surface.yaml").read_bytes(), yaml.CSafeLoader)


def app(mode):
    return [sys.executable, "-S", FOLDER / "app.py", mode]


def printed(*arguments):
    done = cli(*arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def parameters(function):
    """Those that a user may give, as in a `def` with no annotations."""
    signature = inspect.signature(function)
    plain = [
        p.replace(annotation=p.empty, default=p.default if _is_plain(p.default) else ...)
        for p in signature.parameters.values()
        if p.name != "self" and not p.name.startswith("_")
    ]
    return inspect.Signature(plain)


def _is_plain(default):
    return default is inspect.Parameter.empty or isinstance(default, str | int | tuple | None)


def key_paths(value, above=""):
    """Each key of a JSON value, as in `runs[].findings[].check`."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, f"{above}[]")}
    if not isinstance(value, dict):
        return set()
    below = {f"{above}.{key}".lstrip("."): item for key, item in value.items()}
    return {*below, *(path for name, item in below.items() for path in key_paths(item, name))}


def typed_paths(value, path=""):
    """Return the path and the type of each value in a JSON document, apart from nulls."""
    if isinstance(value, list):
        return {pair for item in value for pair in typed_paths(item, f"{path}[]")}
    if isinstance(value, dict):
        return {pair for key, item in value.items() for pair in typed_paths(item, f"{path}.{key}")}
    kind = "float" if type(value) is int else type(value).__name__
    return set() if value is None else {(path, kind)}


def full_report(folder):
    """An audit's report with a pass, a skip, a crash, an API error and an allowed finding."""
    drills = ("single_call", "stream_cut", "cut_off", "rate_limit")
    options = [*(f"--drill={name}" for name in drills), "--allow=*@rate_limit", "--json=r.json"]
    cli("audit", "--all-tools", *options, "--", *app("crashes"), cwd=folder)
    return json.loads((folder / "r.json").read_bytes())
