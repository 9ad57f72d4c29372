"""An ordinary mistake, or a refusal by the system, ends in a sentence and not in a traceback."""

import os
import subprocess
import sys

import pytest

from support import ROOT, tiny_app, upstream
from support.inprocess import cli, run_pytest

# Permissions do not stop root, as which CI often runs. A name that is too long stops anyone.
PATHS = ["missing.yaml", "empty.yaml", "binary.yaml", "folder.yaml", "loop.yaml", "x" * 300]
CASSETTE = ROOT / "tests/released/written/4748b89/plain.yaml"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "empty.yaml").touch()
    (tmp_path / "binary.yaml").write_bytes(bytes(range(256)))
    (tmp_path / "folder.yaml").mkdir()
    (tmp_path / "loop.yaml").symlink_to("loop.yaml")
    (tmp_path / "s.yaml").write_text("[{say: Hello}]")
    return tmp_path


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path[:12])
def test_a_command_is_given_a_bad_file(folder, path):
    for arguments in (
        ["run", path, "--", "true"],
        ["lint", path],
        ["serve", "--port=0", path],
        ["convert", path],
        ["diff", CASSETTE, path],
        ["audit", "--from", path, "--", "true"],
        ["lint", CASSETTE, f"--json=s.yaml/{path}"],
        ["checks", f"--json=s.yaml/{path}"],
    ):
        done = cli(*arguments, cwd=folder)
        assert (done.returncode, path in done.stderr) == (2, True), arguments


def test_a_test_is_given_a_bad_file_or_value(folder):
    result = run_pytest(
        f"""
import pytest, tooldrill

@pytest.mark.parametrize("path", {PATHS})
@pytest.mark.parametrize("method", ["play", "cassette"])
def test_file(drill, method, path):
    getattr(drill, method)(path)

@pytest.mark.parametrize("value", [None, 3, b"s.yaml", [3], object()])
@pytest.mark.parametrize("method", ["play", "cassette", "allow", "watch"])
def test_value(drill, method, value):
    getattr(drill, method)(value)

@tooldrill.audit(tools=["lookup"], drills=["single_call"], calls_from="x" * 300)
def test_audit():
    pass
""",
        folder=folder,
    )
    assert len(result.runs) == 2 * len(PATHS) + 20 + 1
    reasons = {run["name"]: run["test"]["reason"] for run in result.runs}
    assert {name: why for name, why in reasons.items() if not why.startswith("tooldrill: ")} == {}


def test_a_folder_among_the_cassettes(folder):
    (folder / "cassettes/test_it/folder.yaml").mkdir(parents=True)
    assert run_pytest("def test_it(drill): drill.expect_no_requests()", folder=folder).ret == 0


def shell(script, folder, *arguments):
    """In the script, "$@" is tooldrill with these arguments. Gives its exit code and stderr."""
    command = ["bash", "-c", script, "-", sys.executable, "-m", "tooldrill"]
    done = subprocess.run([*command, *arguments], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("arguments", [["schema"], ["lint", CASSETTE]], ids=["schema", "lint"])
@pytest.mark.parametrize(
    ("script", "ending"),
    [('"$@" >&-', (0, "")), ('"$@" >/dev/full', (2, "tooldrill: No space left on device\n"))],
    ids=["closed", "full"],
)
def test_output_that_cannot_be_written(folder, script, ending, arguments):
    assert shell(script, folder, *arguments) == ending


@pytest.mark.slow
def test_the_current_folder_is_gone(folder):
    script = 'cd folder.yaml; rmdir ../folder.yaml; "$@"'
    said = "tooldrill: the current folder no longer exists\n"
    assert shell(script, folder, "lint", CASSETTE) == (2, said)


@pytest.mark.slow
def test_a_closed_pipe_does_not_damage_a_recording(folder):
    reader, writer = os.pipe()
    os.close(reader)
    app = tiny_app("print('word ' * 100_000, flush=True)")
    with upstream.scripted(folder / "s.yaml") as url, open(writer, "wb") as pipe:
        command = [sys.executable, "-m", "tooldrill", "record", "c.yaml", f"--upstream={url}"]
        done = subprocess.run(
            [*command, "--prompt=Hi", "--", *app], cwd=folder, stdout=pipe, stderr=subprocess.PIPE
        )
    assert b"Traceback" not in done.stderr and b"Exception" not in done.stderr
    assert cli("run", "c.yaml", "--", *app, cwd=folder).returncode == 0


def test_a_mistake_in_the_decorator_shows_no_line_of_ours():
    result = run_pytest("import tooldrill\n@tooldrill.audit(drills='nope')\ndef test_it(): pass")
    said = result.stdout.str()
    assert "there is no drill 'nope'" in said and "harness/" not in said
    assert "there is no drill 'nope'" in result.runs[0]["test"]["reason"]


def test_a_tests_own_failure_cannot_be_allowed(folder):
    done = cli("lint", "s.yaml", "--allow=test.failed", cwd=folder)
    assert (done.returncode, "xfail" in done.stderr) == (2, True)
