"""How an app ended: from its exception, and from what its process printed."""

import io
import runpy
import shutil
import subprocess
import sys
import traceback

import pytest
from rich.console import Console
from rich.traceback import Traceback

from support import slow
from tooldrill.harness.targets import exits

LIBRARIES = {
    "shapes": "def parse(text):\n    raise Exception('no shape')\n",
    "crew": "def parse_tool_call(text):\n    raise ValueError('the model erred')\n",
    "gadget": "def spin(text):\n    raise ValueError(text)\n",
    "again": "def attempt(work):\n    try:\n        work()\n"
    "    except Exception as error:\n        raise RuntimeError('no luck') from error\n",
}
START = "import asyncio, json, sqlite3, uuid\nclass Mine(Exception): pass\ndef stop(): raise Mine\n"
TASKS = """
async def one(work): work()
async def both():
    async with asyncio.TaskGroup() as group:
        group.create_task(one(stop)), group.create_task(one({}))
asyncio.run(both())
"""
ENDINGS = {
    "a missing key": ("{}['a']", "crashed"),
    "a built-in class on purpose": ("raise RuntimeError('no')", "gave_up"),
    "a raise of several lines": ("raise ValueError(\n    'two\\nlines'\n)", "gave_up"),
    "a raise after an if": ("if json: raise KeyError(1)", "gave_up"),
    "an accident inside a raise": ("raise Mine({}['why'])", "crashed"),
    "an accident in a raise's second line": ("raise Mine(\n    {}['why']\n)", "crashed"),
    "an accident before a raise": ("if {}['a']: raise Mine", "crashed"),
    "an assertion": ("assert json.loads('[]')", "crashed"),
    "a parser's name": ("class ParseError(Mine): pass\nraise ParseError", "gave_up"),
    "the JSON parser": ("json.loads('')", "crashed"),
    "another of Python's parsers": ("uuid.UUID('x')", "crashed"),
    "a database": ("sqlite3.connect(':memory:').execute('x')", "crashed"),
    "an installed parser": ("import shapes; shapes.parse('x')", "crashed"),
    "an agent library": ("import crew; crew.parse_tool_call('x')", "gave_up"),
    "any other library": ("import gadget; gadget.spin('x')", "crashed?"),
    "retries of an accident": ("import again; again.attempt(lambda: 1 / 0)", "crashed"),
    "retries of a refusal": ("import again; again.attempt(stop)", "gave_up"),
    "a parser's error, caught": ("try: json.loads('')\nexcept ValueError: stop()", "gave_up"),
    "a parser's error, passed on": ("try: json.loads('')\nexcept ValueError: raise", "crashed"),
    "an accident in a handler": ("try: stop()\nexcept Mine as error: error.why", "crashed"),
    "a group, all on purpose": (TASKS.format("stop"), "gave_up"),
    "a group with an accident": (TASKS.format("lambda: [][0]"), "crashed"),
    "nested groups": ("raise ExceptionGroup('a', [ExceptionGroup('b', [KeyError(1)])])", "gave_up"),
    "a time-out": ("asyncio.run(asyncio.wait_for(asyncio.sleep(9), 0.001))", "gave_up"),
}  # fmt: skip


def verdict(outcome):
    return outcome.kind + "?" * bool(outcome.doubt)


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed") / "site-packages"
    folder.mkdir()
    for name, source in LIBRARIES.items():
        (folder / f"{name}.py").write_text(source)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield folder
    for name in LIBRARIES:
        sys.modules.pop(name, None)


def boxed(error):
    """So narrow that its paths are folded."""
    console = Console(file=io.StringIO(), width=50, force_terminal=True)
    console.print(Traceback.from_exception(type(error), error, error.__traceback__, extra_lines=0))
    return console.file.getvalue()


def raised_by(code, folder):
    (folder / "app.py").write_text(START + code)
    with pytest.raises(Exception) as caught:
        runpy.run_path(str(folder / "app.py"), run_name="__main__")
    trace = caught.value.__traceback__
    while not trace.tb_frame.f_code.co_filename.endswith("app.py"):
        trace = trace.tb_next
    return caught.value.with_traceback(trace)


@pytest.mark.parametrize("name", ENDINGS)
def test_an_exception_and_its_traceback_get_the_same_verdict(name, libraries, tmp_path):
    code, expected = ENDINGS[name]
    error = raised_by(code, tmp_path)
    direct = exits.of_exception(error)
    printed = exits.of_exit(1, "", "".join(traceback.format_exception(error)))
    assert (verdict(direct), verdict(printed)) == (expected, expected)
    assert direct.summary == printed.summary
    assert 'app.py", line' in direct.trace and "site-packages" not in direct.trace


@pytest.mark.slow
@pytest.mark.parametrize("name", ENDINGS)
def test_a_coloured_box_gets_that_verdict_too(name, libraries, tmp_path):
    code, expected = ENDINGS[name]
    outcome = exits.of_exit(1, "", boxed(raised_by(code, tmp_path)))
    assert verdict(outcome) == expected
    assert f'{tmp_path}/app.py", line' in outcome.trace


def run(folder, name, source, *command):
    (folder / name).write_text(source)
    done = subprocess.run([*command, name], cwd=folder, capture_output=True, text=True)
    return exits.of_exit(done.returncode, done.stdout, done.stderr)


LOGS = "import logging, os, sys\ntry:\n    {}\nexcept Exception:\n    logging.exception('oh')\n"
DYING = "class Client:\n    def __del__(self): 1 / 0\nclient = Client()\n"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (LOGS.format("raise OSError") + "os.abort()", "crashed"),
        (LOGS.format("[][0]") + "sys.exit('Sorry, try again.')", "gave_up"),
        (LOGS.format("[][0]") + "sys.exit(1)", "crashed?"),
        (LOGS.format("[][0]") + "raise OSError('no')", "gave_up"),
        (LOGS.format("raise OSError") + "[][0]", "crashed"),
        (LOGS.format("[][0]") + "    raise", "crashed"),
        (DYING + "raise OSError('no')", "gave_up"),
        ("raise SystemExit('Error: no')", "gave_up"),
        ("raise SystemExit(3)", "crashed?"),
        ("input()" + "; input()" * 3, "input_ended"),
    ],
)
def test_only_the_exception_that_ended_a_process_counts(source, expected, tmp_path):
    closed = "import io, sys; sys.stdin = io.StringIO()\n"
    assert verdict(run(tmp_path, "app.py", closed + source, sys.executable, "-S")) == expected


@pytest.mark.parametrize(
    ("stderr", "expected"),
    [
        ("Error: could not reach the model at 10:15", "gave_up"),
        ("panic: index out of range\n\ngoroutine 1 [running]:\nmain.main()", "crashed?"),
        ("java.lang.Error: no\n\tat App.main(App.java:3)", "crashed?"),
        ("thread 'main' panicked at src/main.rs:2:5:\nno", "crashed?"),
        ("app.rb:3:in 'Integer#/': divided by 0 (ZeroDivisionError)", "crashed?"),
        ("Traceback (most recent call last):\n  File", "crashed?"),
    ],
)
def test_what_may_be_another_languages_trace_is_in_doubt(stderr, expected):
    assert verdict(exits.of_exit(1, "", stderr)) == expected


LOG_AND_EXIT = "console.error('Oh:', e); process.exit(1)"
HUGE = (
    "const e = new Error('no'); e.state = Array(99).fill('x'.repeat(2000) + '\\n    at a (b:1:1)');"
)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.parametrize(
    ("source", "expected", "name"),
    [
        ("JSON.parse('{')", "crashed", "SyntaxError"),
        slow("await Promise.resolve().then(() => null.x)", "crashed", "TypeError"),
        slow("throw new TypeError(\n'two\\nlines')", "gave_up", "TypeError"),
        slow("throw new Error(null.why)", "crashed", "TypeError"),
        slow("class No extends Error {}\nawait Promise.reject(new No('x'))", "gave_up", "No"),
        slow("try { null.x } catch (cause) { throw Error('no', {cause}) }", "gave_up", "Error"),
        slow("try { null.x } catch (e) { throw e }", "crashed", "TypeError"),
        slow("console.error(new Error('earlier')); null.x", "crashed", "TypeError"),
        slow(f"try {{ null.x }} catch (e) {{ {LOG_AND_EXIT} }}", "crashed?", "TypeError"),
        (HUGE + "\nthrow e", "gave_up", "Error"),
    ],
)  # fmt: skip
def test_how_a_node_app_ended(source, expected, name, tmp_path):
    outcome = run(tmp_path, "app.mjs", source, "node")
    assert (verdict(outcome), outcome.exception) == (expected, name)
    assert "app.mjs:" in outcome.trace


def test_an_exit_from_a_handler_is_giving_up():
    with pytest.raises(SystemExit) as caught:
        try:
            raise OSError
        except OSError:
            sys.exit(1)
    assert verdict(exits.of_exception(caught.value)) == "gave_up"
    assert verdict(exits.of_exception(SystemExit(1))) == "crashed?"


def test_an_empty_line_in_place_of_a_frames_marks_does_not_end_the_traceback():
    lines = ["Traceback (most recent call last):", '  File "app.py", line 9, in <module>']
    lines += ["    @tool", "", '  File "app.py", line 3, in run', "    args['x']", "KeyError: 'x'"]
    outcome = exits.of_exit(1, "", "\n".join(lines))
    assert (outcome.kind, outcome.summary) == ("crashed", "KeyError: 'x'")
