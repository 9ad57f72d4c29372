"""Following a guide as its reader would: in an empty folder, block by block.

Words after a block's language say what it is for: `file=NAME` is saved, or applied if it is a diff;
`sh` is run, with `exit=N` or in the `background`; `text output` is a part of what that printed.

As a script it follows the tutorial and each recipe, with the tooldrill that is installed beside
that Python.
"""

import contextlib
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

_DOCS = Path(__file__).resolve().parents[2] / "docs"
TUTORIAL, RECIPES = _DOCS / "start/tutorial.md", _DOCS / "guides/recipes.md"
_BLOCK = re.compile(r"^```(\w+)(.*)\n((?s:.*?))^```$", re.MULTILINE)
_SERVE_PORT = "8787"


def texts():
    """Give the tutorial and each recipe, by title. A recipe begins with the app that all share."""
    opening, *sections = RECIPES.read_text(encoding="utf-8").split("\n## ")
    recipes = {section.partition("\n")[0]: f"{opening}\n{section}" for section in sections}
    return {"Tutorial": TUTORIAL.read_text(encoding="utf-8"), **recipes}


def follow(text, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        text = text.replace(_SERVE_PORT, str(free.getsockname()[1]))
    programs = Path(sys.executable).parent
    env = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    shell = {"cwd": folder, "env": env, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    printed = ""
    with contextlib.ExitStack() as servers:
        for language, words, body in _BLOCK.findall(text):
            options = dict(word.partition("=")[::2] for word in words.split())
            if "file" in options:
                _save(folder / options["file"], body, is_diff=language == "diff")
            elif "background" in options:
                server = servers.enter_context(
                    subprocess.Popen(f"exec {body}", shell=True, **shell)
                )
                servers.callback(server.kill)
                assert server.stdout.readline(), f"{body} did not start"
            elif language == "sh":
                done = subprocess.run(
                    ["sh", "-ec", body], stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, **shell
                )
                printed = done.stdout
                assert done.returncode == int(options.get("exit", 0)), f"{body}\n{printed}"
            elif "output" in options:
                for line in filter(str.strip, body.splitlines()):
                    pattern = ".*".join(re.escape(part.strip()) for part in line.split("…"))
                    assert re.search(pattern, printed), f"{line}\nis not in:\n{printed}"


def _save(path, body, is_diff):
    if is_diff:
        old, new = (line[1:] for line in body.splitlines())
        before = path.read_text(encoding="utf-8")
        assert before.count(old) == 1, f"{path.name} has no such line: {old}"
        body = before.replace(old, new)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(body, encoding="utf-8")


if __name__ == "__main__":
    for title, guide in texts().items():
        print(title, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            follow(guide, Path(scratch))
