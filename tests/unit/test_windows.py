"""What can be held of Windows on any system. No test runs there."""

import ast
import subprocess
import sys

import pytest

from support import ROOT, tiny_app

POSIX_ONLY = {"fcntl", "grp", "posix", "pty", "pwd", "readline", "resource", "termios", "tty"}


def test_no_module_imports_one_that_windows_lacks_as_it_loads():
    for path in [*ROOT.glob("harness/**/*.py"), *ROOT.glob("mockserver/**/*.py")]:
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.Import):
                assert not POSIX_ONLY & {name.name for name in node.names}, path
            elif isinstance(node, ast.ImportFrom) and not node.level:
                assert node.module not in POSIX_ONLY, path


@pytest.mark.slow
def test_an_audit_on_a_system_that_cannot_fork_and_has_few_signals(tmp_path):
    code = """
import asyncio, os, psutil, signal, socket, sys
del os.fork, os.register_at_fork, os.setsid, socket.send_fds
del signal.SIGHUP, signal.SIGURG, signal.pthread_kill
import tooldrill.harness.plugin.results
from tooldrill.harness.cli import main
sys.exit(main())
"""
    audit = "audit", "--all-tools", "--drill=two_rounds", "--", *tiny_app()
    command = [sys.executable, "-c", code, *audit]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stderr
