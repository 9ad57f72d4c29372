"""The plugin, in real pytest runs."""

import functools
import json

import pytest

from support import ROOT, needs, slow, upstream
from support.inprocess import run_pytest

HEAD = """
import asyncio, contextlib, os, subprocess, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
import openai, pytest, tooldrill
from support import bugs, tools
from support.loops import Loop

CALL = {"call": "lookup", "args": {"city": "Paris"}}
SAY = {"say": "Sunny."}
HI = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
"""
EARLY = """
client = openai.OpenAI()
def test_early(drill):
    drill.play(SAY)
    client.chat.completions.create(**HI)
"""


def with_found(result, runs):
    result.found = {
        run["name"].partition("::test_")[2]: [f["check"] for f in run["findings"]] for run in runs
    }
    return result


@pytest.fixture
def run(pytester, monkeypatch):
    """In a new process, with every plugin that is installed."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))

    def run(source, *options):
        pytester.makepyfile(test_it=HEAD + source)
        result = pytester.runpytest_subprocess("--drill-json=report.json", *options, timeout=100)
        return with_found(result, json.loads((pytester.path / "report.json").read_bytes())["runs"])

    return run


def run_here(source, *options, folder=None):
    result = run_pytest(HEAD + source, *options, folder=folder)
    return with_found(result, result.runs)


@pytest.mark.parametrize("scope", ["test", "session"])
@pytest.mark.parametrize(
    ("setting", "path"), [("", "/v1/"), ("openai.api_type = 'azure'", "/openai/deployments/m/")]
)
@pytest.mark.slow
def test_the_sdks_module_level_client(run, scope, setting, path):
    result = run(
        f"""
{setting}
mine = openai.api_type

@pytest.mark.parametrize("n", range(2))
def test_module(drill, n):
    drill.play(SAY)
    reply = openai.chat.completions.with_raw_response.create(**HI)
    assert reply.url.path.startswith({path!r})

def test_afterwards():
    assert openai.api_type == mine
""",
        f"-otooldrill_env={scope}",
    )
    result.assert_outcomes(passed=3)


@pytest.mark.parametrize(
    "meddling",
    [
        pytest.param(
            "freezegun.freeze_time('2020-01-01')", marks=needs("freezegun"), id="freezegun"
        ),
        "mock.patch('asyncio.sleep')",
    ],
)
@pytest.mark.slow
def test_a_suite_that_freezes_the_clock_or_mocks_sleep(run, pytester, meddling):
    pytester.makepyprojecttoml("[tool.tooldrill]\ntimeout = 5")
    imports = "import freezegun" if "freezegun" in meddling else ""
    result = run(
        f"""
{imports}
from unittest import mock
from support.loops import Streamed

openai.OpenAI(api_key="-").chat.completions  # slow to import, and no part of the five seconds

@pytest.fixture(autouse=True)
def meddle():
    with {meddling}:
        yield

def test_waits(drill):
    drill.play({{**CALL, "delay": 0.2}}, {{"say": "Sunny 🌞", "fault": "split_utf8"}})
    assert Streamed().ask() == "Sunny 🌞"

def test_hangs(drill):
    drill.play(CALL, SAY)
    openai.OpenAI().chat.completions.create(**HI, tools=tools.TOOLS)
    threading.Event().wait()
"""
    )
    assert result.found == {"waits": [], "hangs": ["terminate.hung"]}


@needs("pytest_asyncio")
@pytest.mark.parametrize(
    "options",
    [
        slow([]),
        slow(
            ["-n2", "--cov=support", "--record-mode=none"],
            marks=[needs("xdist", "pytest_cov", "pytest_recording")],
        ),
    ],
)
def test_sync_async_threads_and_subprocesses(run, pytester, options):
    pytester.makepyfile(harness="MINE = 1", mockserver="MINE = 2")
    result = run(
        """
import harness, mockserver
assert (harness.MINE, mockserver.MINE) == (1, 2)

def test_sync(drill):
    drill.play(CALL, SAY)
    assert Loop().ask() == "Sunny."

@pytest.mark.asyncio
async def test_async(drill):
    drill.play(SAY)
    await openai.AsyncOpenAI().chat.completions.create(**HI)

def test_thread(drill):
    drill.play(CALL, SAY)
    ThreadPoolExecutor().submit(lambda: Loop().ask()).result()

def test_subprocess(drill):
    drill.play(CALL, SAY)
    code = "from support.loops import Loop; Loop().ask()"
    subprocess.run([sys.executable, "-c", code], env=drill.env, check=True)

def test_two_scripts(drill):
    for _ in range(2):
        drill.play(CALL, SAY)
        Loop().ask()

def test_nothing_is_left_behind():
    assert not [name for name in os.environ if name.startswith(("OPENAI", "TOOLDRILL"))]
""",
        *options,
    )
    result.assert_outcomes(passed=6)


def test_the_verdict_comes_by_itself_and_fails_the_test():
    result = run_here("""
def test_swallowed(drill):
    drill.play({"calls": [CALL, CALL]}, SAY)
    with contextlib.suppress(openai.APIError):
        bugs.OnlyFirstCall().ask()

def test_early(drill):
    drill.play(CALL, SAY)
    openai.OpenAI().chat.completions.create(**HI, tools=tools.TOOLS)

def test_nothing(drill):
    drill.play(SAY)

def test_no_script(drill):
    pass

def test_bad_script(drill):
    drill.play({"sya": "x"})

def test_own_assertion(drill):
    drill.play(SAY)
    assert Loop().ask() == "Rainy."

def test_allowed(drill):
    drill.play(CALL, SAY)
    drill.allow("dispatch")
    openai.OpenAI().chat.completions.create(**HI, tools=tools.TOOLS)

class Picky(Loop):
    def run(self, name, arguments):
        raise tools.GaveUp

def test_expected_to_give_up(drill):
    drill.play({**CALL, "fault": "truncated_json"}, CALL, SAY)
    with pytest.raises(tools.GaveUp):
        Picky().ask()
""")
    result.assert_outcomes(failed=6, passed=2)
    assert result.found == {
        "swallowed": ["protocol.unanswered_call"],
        "early": ["dispatch.unanswered_call"],
        "nothing": ["chain.no_request"],
        "no_script": ["test.failed"],
        "bad_script": ["test.failed"],
        "own_assertion": ["test.failed"],
        "allowed": [],
        "expected_to_give_up": ["arguments.gave_up"],
    }
    result.stdout.fnmatch_lines(
        [
            "tooldrill: the drill played nothing*",
            "tooldrill: drill.play(): step 1: unknown key 'sya'. Did you mean 'say'?",
            "E *assert 'Sunny.' == 'Rainy.'",
            "*= tooldrill =*",
            "warning arguments.gave_up*",
        ]
    )
    assert "harness/" not in result.stdout.str()


@pytest.mark.slow
def test_an_app_that_hangs_or_never_stops_is_ended(run, pytester):
    pytester.makepyprojecttoml("[tool.tooldrill]\ntimeout = 2\nmax_requests = 5")
    result = run("""
def test_hangs(drill):
    drill.play(SAY)
    Loop().ask()
    time.sleep(90)

def test_swallows_everything(drill):
    drill.play({**CALL, "repeat": "forever"})
    bugs.RetriesForever.cap = 1000
    bugs.RetriesForever().ask()
""")
    result.assert_outcomes(failed=2)
    assert result.found == {
        "hangs": ["terminate.hung"],
        "swallows_everything": ["terminate.no_cap"],
    }


@pytest.mark.slow
@needs("xdist")
def test_a_client_built_at_import_is_stopped_or_served(run, monkeypatch):
    with upstream.canned(lambda h: h.reply(upstream.completion("real"))) as (url, seen):
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", "mine")
        result = run(EARLY)
        assert result.found == {"early": ["protocol.wrong_base_url"]}
        result.stdout.fnmatch_lines(["*Fix: *tooldrill_env = session*"])
        run(EARLY, "-o", "tooldrill_env=session", "-n2").assert_outcomes(passed=1)
    assert seen == []


def test_a_late_request_is_noticed():
    result = run_here("""
go, done = threading.Event(), threading.Event()

def later(work):
    def wait():
        go.wait(30)
        with contextlib.suppress(openai.APIError):
            work()
        done.set()
    go.clear(), done.clear()
    threading.Thread(target=wait).start()

def test_leaves_a_question(drill):
    drill.play(SAY)
    Loop().ask()
    later(Loop().ask)

def test_gets_the_question(drill):
    drill.play(SAY)
    go.set(), done.wait(30)

def test_leaves_a_result(drill):
    drill.play(CALL)
    loop = Loop()
    loop.messages = HI["messages"][:]
    text, calls, _ = loop.complete()
    loop.echo(text, calls), loop.answer(calls)
    later(loop.loop)

def test_gets_the_result(drill):
    drill.play(SAY)
    go.set(), done.wait(30)

cached = []

@pytest.mark.parametrize("n", [1, 2])
def test_cached_client(drill, n):
    drill.play(SAY)
    cached.append(openai.OpenAI())
    cached[0].chat.completions.create(**HI)
""")
    assert result.found["gets_the_question"] == ["protocol.late_request"]
    assert result.found["gets_the_result"] == ["chain.no_request", "protocol.late_request"]
    assert result.found["cached_client[2]"] == []


def test_an_unused_plugin_imports_nothing_heavy(pytester):
    pytester.makepyfile("""
        import sys
        def test_it():
            heavy = {"fastapi", "openai", "hypothesis", "vcr", "rich", "tooldrill.mockserver"}
            assert not heavy & set(sys.modules)
    """)
    others = ("no:hypothesispytest", "no:recording")
    result = pytester.runpytest_subprocess(*(f"-p{name}" for name in others))
    result.assert_outcomes(passed=1)
    assert "= tooldrill =" not in result.stdout.str()


@pytest.mark.parametrize("workers", [0, slow(2, marks=[needs("xdist")])])
def test_settings_are_shared_with_pytest(request, tmp_path, workers):
    if workers:
        folder = request.getfixturevalue("pytester").path
        run, options = request.getfixturevalue("run"), [f"-n{workers}"]
    else:
        folder, run, options = tmp_path, functools.partial(run_here, folder=tmp_path), []
    (folder / "pyproject.toml").write_text(
        "[tool.tooldrill]\nwarnings_fail = true\n"
        'allow = ["protocol.unanswered_call@parallel_calls"]'
    )
    result = run(
        """
@tooldrill.audit(tools=["lookup"], drills=["parallel_calls", "same_tool_twice"])
def test_first_only():
    bugs.OnlyFirstCall().ask()

@tooldrill.audit(tools=["lookup"], drills=["text_with_calls", "tiny_chunks"])
def test_drops_text(drill):
    bugs.DropsText().ask()

@tooldrill.audit
def test_no_choice(drill):
    Loop().ask()

@tooldrill.audit(tools=["lookup"], drills=["single_call"])
def test_assertion(drill):
    assert not Loop().ask()
""",
        *options,
        "--drill-html=out/report.html",
        "--drill-junit=out/junit.xml",
    )
    result.assert_outcomes(passed=1, failed=4, skipped=1)
    result.stdout.fnmatch_lines(["*no tool is chosen*stub_tools=True*", "  lookup", "  note"])
    result.stdout.fnmatch_lines(["family *passed *failed *warned *skipped"])
    assert {path.name for path in (folder / "out").iterdir()} == {"report.html", "junit.xml"}


@pytest.mark.parametrize("scope", ["test", "session"])
@pytest.mark.slow
@needs("xdist", "pytest_asyncio")
def test_record_and_then_replay_under_xdist(run, pytester, monkeypatch, scope):
    source = """
from support.habits import ChainedResponses, StreamedResponses, Streamed

@pytest.mark.parametrize("loop", [Loop, Streamed, ChainedResponses, StreamedResponses])
def test_loop(drill, loop):
    drill.cassette()
    assert loop().ask() == "In Paris."

@pytest.mark.asyncio
@pytest.mark.parametrize("name", ["../../../x"])
async def test_async(drill, name):
    drill.cassette()
    assert await asyncio.to_thread(lambda: Loop().ask()) == "In Paris."
    create = openai.AsyncOpenAI().responses.create
    async for _ in await create(model="m", input="Hi", tools=tools.FLAT, stream=True):
        pass

def test_subprocess(drill):
    drill.cassette()
    code = "from support.loops import Loop; Loop().ask()"
    subprocess.run([sys.executable, "-c", code], check=True)
"""
    options = "-n2", "-o", f"tooldrill_env={scope}"
    missing = run(source, "-k", "subprocess")
    missing.stdout.fnmatch_lines(
        ["*To record it: pytest test_it.py::test_subprocess --drill-record=missing"]
    )
    script = pytester.makefile(
        ".yaml", "[{call: lookup, args: {city: Paris}}, {say: 'In ${lookup.city}.'}]"
    )
    with upstream.scripted(script) as url, monkeypatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", url)
        run(source, *options, "--drill-record=missing").assert_outcomes(passed=6)
    folder = pytester.path / "cassettes" / "test_it"
    assert len(list(folder.iterdir())) == 6
    (folder / "test_gone.yaml").write_bytes((folder / "test_subprocess.yaml").read_bytes())
    result = run(source, *options)
    result.assert_outcomes(passed=6)
    result.stdout.fnmatch_lines(
        ["Cassettes that no test used:", "  cassettes/test_it/test_gone.yaml"]
    )
