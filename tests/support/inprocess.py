"""The command line and pytest, run in this process, which has done their imports already."""

import contextlib
import gc
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from unittest import mock

import pytest

from . import ROOT


class _Output(io.TextIOWrapper):
    """Unlike StringIO, it has the `buffer` that some commands write to."""

    def __init__(self):
        super().__init__(io.BytesIO(), encoding="utf-8", write_through=True)

    def getvalue(self):
        return self.buffer.getvalue().decode()


@contextlib.contextmanager
def _apart(cwd, env):
    """Gives a command its own folder, variables and output, and undoes what it sets."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    threshold = gc.get_threshold()
    with (
        contextlib.chdir(cwd),
        mock.patch.dict(os.environ, env or {}),
        contextlib.redirect_stdout(_Output()) as out,
        contextlib.redirect_stderr(_Output()) as err,
    ):
        try:
            yield out, err
        finally:
            gc.set_threshold(*threshold)
            for number, handler in handlers.items():
                signal.signal(number, handler)


def cli(*arguments, cwd=ROOT, env=None):
    """Run a `tooldrill` command. Gives `returncode`, `stdout` and `stderr`, as a process does.

    For signals, locales, terminals and standard input, use `support.cli_process`.
    """
    (script,) = metadata.entry_points(group="console_scripts", name="tooldrill")
    main, argv = script.load(), list(map(str, arguments))
    with _apart(cwd, env) as (out, err):
        try:
            code = main(argv)
        except SystemExit as leaving:
            code = leaving.code
    return subprocess.CompletedProcess(argv, code, out.getvalue(), err.getvalue())


def run_pytest(source, *options, folder=None, env=None):
    """Run a test file with no plugin but ours. Gives pytester's result, `report` and `runs`.

    For what happens at import or start-up, or with other plugins, use `pytester`.
    """
    # These cost time, or would take over a hook of the pytest that is running us.
    without = ("cacheprovider", "faulthandler", "threadexception", "unraisableexception")
    fixed = ["--import-mode=importlib", "--capture=sys", "-p", "tooldrill.harness.plugin"]
    fixed += ["--drill-json=report.json", *(f"-pno:{name}" for name in without)]
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", **(env or {})}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(folder or scratch).resolve()
        (folder / "test_it.py").write_text(source, encoding="utf-8")
        fixed += [f"--rootdir={folder}", f"--basetemp={scratch}/temp"]
        with _apart(folder, env) as (out, err), mock.patch.object(sys, "dont_write_bytecode", True):
            try:
                code = pytest.main([*fixed, *options, "test_it.py"])
            finally:
                sys.modules.pop("test_it", None)
        result = pytest.RunResult(code, out.getvalue().splitlines(), err.getvalue().splitlines(), 0)
        result.report = json.loads((folder / "report.json").read_bytes())
        result.runs = result.report["runs"]
    return result
