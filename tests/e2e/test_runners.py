"""The verdict comes, and a hung app is ended, however the test is run."""

import subprocess
import sys

import pytest

from support import ROOT, needs, spelt, upstream
from support.inprocess import run_pytest

START = """
import asyncio, contextlib, json, os, time, unittest
import pytest, tooldrill
from support import tiny

CALL, SAY = {"call": "lookup", "args": {"city": "Paris"}}, {"say": "Sunny."}
BAD = {**CALL, "fault": "truncated_json"}

def ask():
    body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "tools": tiny.TOOLS}
    return tiny.post(body)["choices"][0]["message"]

def gives_up():
    raise ValueError(ask())

def crashes():
    json.loads(ask()["tool_calls"][0]["function"]["arguments"])
"""


def found(result):
    return {run["name"].rpartition("test_")[2]: spelt(run["findings"]) for run in result.runs}


def test_a_late_fixture_and_unittest():
    result = run_pytest(f"""{START}
def test_late(request):
    request.getfixturevalue("drill").play(CALL, SAY)
    ask()

class TestCase(unittest.TestCase):
    @pytest.fixture(autouse=True)
    def keep(self, drill):
        self.drill = drill

    def test_drops(self):
        self.drill.play(CALL, SAY)
        ask()

    def test_crashes(self):
        self.drill.play(BAD, SAY)
        crashes()

    def test_gives_up(self):
        self.drill.play(BAD, SAY)
        self.assertRaises(ValueError, gives_up)

    def test_asserts(self):
        self.drill.play(SAY)
        self.assertEqual(ask()["content"], "Rainy.")

    def test_skips(self):
        self.skipTest("not today")
""")
    result.assert_outcomes(failed=4, passed=1, skipped=1)
    assert found(result) == {
        "late": ["dispatch.unanswered_call"],
        "drops": ["dispatch.unanswered_call"],
        "crashes": ["arguments.crashed_on_syntax"],
        "gives_up": ["arguments.gave_up?"],
        "asserts": ["test.failed"],
        "skips": [],
    }


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
def test_subtests_and_groups():
    result = run_pytest(f"""{START}
def test_drops(drill, subtests):
    drill.play(CALL, SAY)
    with subtests.test():
        ask()

def test_crashes(drill, subtests):
    drill.play(BAD, SAY)
    with subtests.test():
        crashes()

def test_skips_a_part(drill, subtests):
    drill.play(BAD, SAY)
    ask()
    with subtests.test():
        pytest.skip("not today")

def test_group(drill):
    drill.play(BAD, SAY)
    with pytest.RaisesGroup(ValueError):
        try:
            gives_up()
        except ValueError as error:
            raise ExceptionGroup("tasks", [error])
""")
    assert found(result) == {
        "drops": ["dispatch.unanswered_call"],
        "crashes": ["arguments.crashed_on_syntax"],
        "skips_a_part": ["arguments.dropped_call"],
        "group": ["arguments.gave_up?"],
    }


ONE = """
def one(wait):
    with contextlib.suppress(tooldrill.DrillFailed), tooldrill.Drill() as drill:
        drill.play(SAY)
        wait()
    print(*(finding.check for finding in drill.runs[0].findings), "end", flush=True)
"""
GEVENT = "from gevent import monkey; monkey.patch_all()"
HANGS = "terminate.hung end\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "code", "printed"),
    [
        pytest.param(
            "import uvloop",
            "one(lambda: (ask(), uvloop.run(asyncio.sleep(999))))",
            HANGS,
            marks=needs("uvloop"),
        ),
        pytest.param(GEVENT, "one(lambda: (ask(), time.sleep(999)))", HANGS, marks=needs("gevent")),
        pytest.param(
            GEVENT,
            "one(lambda: (ask(), [0 for _ in iter(int, 1) if 0]))",
            HANGS,
            marks=needs("gevent"),
        ),
        (
            "",
            "one(ask)\nif os.fork(): os.wait()\nelse: one(lambda: (ask(), time.sleep(999)))",
            "end\n" + HANGS,
        ),
        ("", "one(lambda: (__import__('slow_library'), ask()))", "end\n"),
    ],
    ids=["uvloop", "gevent", "gevent, busy", "fork", "a slow import is no hang"],
)
def test_a_hung_app_is_ended(first, code, printed, tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.tooldrill]\ntimeout = 1.5")
    (tmp_path / "slow_library.py").write_text("import time; time.sleep(2.5)")
    path = f"import sys; sys.path.append({str(ROOT / 'tests')!r})"
    (tmp_path / "app.py").write_text("\n".join([first, path, START, ONE, code]))
    command = [sys.executable, "app.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.stdout == printed, done.stderr


@pytest.mark.slow
@needs("gevent")
def test_under_gevent_the_server_keeps_its_event_loop_to_itself(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    pytester.makeconftest(GEVENT)
    pytester.makepyfile(f"""{START}
import gevent, openai

HI = [{{"role": "user", "content": "Hi"}}]

def test_greenlets(drill):
    drill.play({{**CALL, "delay": 0.05}}, SAY)
    asking = [gevent.spawn(tiny.Tiny().ask, f"Question {{n}}") for n in range(8)]
    assert [each.get() for each in asking] == ["Sunny."] * 8

def test_no_drill():
    asyncio.run(asyncio.sleep(0))

def test_an_async_app(drill):
    async def ask():
        async with openai.AsyncOpenAI() as client:
            return await client.chat.completions.create(model="m", messages=HI)

    drill.play(SAY)
    assert asyncio.run(ask()).choices[0].message.content == "Sunny."

def test_recording(drill):
    drill.cassette(record="all")
    assert tiny.Tiny().ask() == "Hello"

def test_a_fixed_url(drill):
    drill.play(SAY)
    openai.OpenAI(base_url="https://llm.test/v1").chat.completions.create(model="m", messages=HI)
""")
    pytester.makepyprojecttoml("[tool.tooldrill]\nintercept = ['llm.test']")
    with upstream.canned(lambda asked: asked.reply(upstream.completion("Hello"))) as (url, _):
        by_name = f"--drill-upstream={url.replace('127.0.0.1', 'localhost')}"
        result = pytester.runpytest_subprocess(by_name, timeout=100)
    result.assert_outcomes(passed=5)


@needs("pytest_socket")
@pytest.mark.parametrize("allowed", [[], ["--allow-hosts=127.0.0.1"]], ids=str)
def test_a_suite_that_forbids_sockets_is_told_what_to_allow(allowed):
    source = f"{START}\ndef test_it(drill):\n    drill.play(SAY)\n    ask()"
    result = run_pytest(source, "-p", "pytest_socket", "--disable-socket", *allowed)
    result.assert_outcomes(passed=len(allowed), errors=1 - len(allowed))
    assert ("give --allow-hosts=127.0.0.1" in result.stdout.str()) == (not allowed)
    assert "harness" not in result.stdout.str()
