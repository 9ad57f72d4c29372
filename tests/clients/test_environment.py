"""What a drill does to real libraries: their roots, proxies, `.env` files and tracing."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support import ROOT, cli_process, clients, tls, upstream

pytestmark = pytest.mark.clients
HI = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
HEAD = f"""
import contextlib, os, site
site.addsitedir({sysconfig.get_path("purelib")!r})  # tooldrill, behind the client's own packages
import tooldrill

@contextlib.contextmanager
def drilled():
    with tooldrill.Drill() as drill:
        drill.play({{"say": "Hello"}})
        drill.allow("chain.no_request")
        yield
"""


def run_in(client, code, folder):
    command = [clients.python_of(client), "-c", HEAD + code]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("library", ["requests", "httpx"])
def test_a_fixed_url_is_intercepted(library, tmp_path):
    (tmp_path / "s.yaml").write_text("- say: Hello\n")
    url = "https://gateway.example.test/v1/chat/completions"
    app = [clients.python_of("litellm"), "-c", f"import {library} as h; h.post({url!r}, json={HI})"]
    done = cli_process(
        "run", "s.yaml", "--intercept=gateway.example.test", "--", *app, cwd=tmp_path
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_httpx_still_trusts_a_root_in_certifis_bundle(tmp_path):
    with tls.site(tmp_path / "root.pem", "127.0.0.1") as (port, seen):
        code = f"""
import certifi, httpx
certifi.where = lambda: "root.pem"
with drilled():
    httpx.get("https://127.0.0.1:{port}")
"""
        run_in("litellm", code, tmp_path)
    assert len(seen) == 1


def test_a_dotenv_file_that_overrides_our_url_is_stopped(tmp_path):
    code = f"""
import dotenv, requests
try:
    with drilled():
        dotenv.load_dotenv(".env", override=True)
        requests.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json={HI})
except tooldrill.DrillFailed as failure:
    print(*(finding.check for finding in failure.findings))
"""
    with upstream.canned(lambda handler: handler.reply({})) as (url, seen):
        (tmp_path / ".env").write_text(f"OPENAI_BASE_URL={url}\n")
        assert (run_in("litellm", code, tmp_path), seen) == ("protocol.wrong_base_url\n", [])


AGENTS = """
import agents
def tracing():
    agents.set_trace_processors([])  # so that nothing can be exported
    return type(agents.trace("test")).__name__ != "NoOpTrace"
"""
LANGSMITH = """
from langsmith.utils import tracing_is_enabled as tracing
os.environ["LANGSMITH_TRACING"] = "true"
"""


@pytest.mark.parametrize("first", ["", "assert tracing()"], ids=["drill_first", "drill_second"])
@pytest.mark.parametrize(("client", "code"), [("agents", AGENTS), ("langchain", LANGSMITH)])
def test_tracing_is_off_in_a_drill_and_only_there(client, code, first, tmp_path):
    test = "with drilled():\n    assert not tracing()\nassert tracing()"
    run_in(client, f"{code}\n{first}\n{test}", tmp_path)


def test_the_vitest_example(tmp_path):
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    report = tmp_path / "report.json"
    command = ["npm", "test", "--", "--reporter=json", f"--outputFile={report}"]
    folder = ROOT / "examples" / "vitest"
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(report.read_bytes())["numPassedTests"] == 3


@pytest.mark.parametrize(
    ("client", "imports"),
    [
        ("langchain", "from langchain.agents import create_agent\nimport langchain_openai"),
        ("providers", "from langchain.agents import create_agent\nimport langchain_anthropic"),
        ("agents", "import agents"),
        ("pydantic_ai", "from pydantic_ai import Agent"),
        ("smolagents", "import httpx2, click, rich.progress"),  # as httpx does, if it finds them
    ],
    ids=["langchain", "langchain_anthropic", "agents", "pydantic_ai", "rich"],
)
def test_a_warm_run_does_not_import_these_libraries_again(client, imports, tmp_path):
    (tmp_path / "s.yaml").write_text("- say: Hello\n")
    (tmp_path / "app.py").write_text(f"import time\n{imports}\nprint(time.process_time())")
    app = clients.python_of(client), "app.py"
    cli_process("run", "s.yaml", "s.yaml", "--json=r.json", "--", *app, cwd=tmp_path)
    runs = json.loads((tmp_path / "r.json").read_bytes())["runs"]
    cold, warm = (float(run["outcome"]["output"]) for run in runs)
    assert warm < cold / 4
