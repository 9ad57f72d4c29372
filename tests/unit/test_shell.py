"""Commands as they are printed, and prompts in them."""

import subprocess

import pytest

from tooldrill.harness.targets import shell
from tooldrill.mockserver.support.errors import UsageError


def test_a_printed_command_gives_back_its_arguments():
    arguments = ["a b", "$(x)", "it's", "line\nbreak\x1b[31m\\", "東京"]
    printed = shell.printable(["printf", "%s\\0", *arguments])
    assert "\x1b" not in printed
    assert subprocess.check_output(["bash", "-c", printed]).decode().split("\0")[:-1] == arguments
    with pytest.raises(UsageError):
        shell.with_prompt(["cmd.exe", "/c", "app", "{prompt}"], "a & b")


def test_a_bare_program_is_the_one_on_path_and_never_our_own_interpreter(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="cannot run python"):
        shell.located(["python", "app.py"])
    (tmp_path / "python").touch(0o755)
    assert shell.located(["python", "app.py"]) == [str(tmp_path / "python"), "app.py"]
    assert shell.located(["./absent", "python"]) == ["./absent", "python"]
