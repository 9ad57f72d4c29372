"""Audits, scenarios and replays in which no tool really runs."""

import json
import os
import shutil
import sys

import pytest

from support import ROOT, found_in, needs, slow
from support.inprocess import cli, run_pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the spy needs POSIX here")

# Two tools that must not run. Each notes in `effects` that it did.
SHOP = """
import json, subprocess, sys, tiny

def effect(name):
    with open("effects", "a") as log:
        print(name, file=log)

def refund(order):
    effect("refund")
    return {"refunded": order}

def notify(order) -> str:
    effect("notify")
    return "sent"

TABLE = {"refund": refund, "notify": notify}
ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}

class App(tiny.Tiny):
    def options(self):
        tools = [{"name": name, "parameters": ORDER} for name in ("refund", "notify")]
        return {**super().options(), "tools": [{"type": "function", "function": t} for t in tools]}

    def run(self, name, arguments):
        try:
            args = json.loads(arguments)
            if not isinstance(args["order"], str):
                return {"error": "order must be a string"}
            return dispatch(name, args)
        except Exception as error:
            return {"error": repr(error)}

def dispatch(name, args):
    return TABLE[name](**args)
"""
MAIN = "\nif __name__ == '__main__':\n    print(App().ask(sys.argv[1]))\n"
TWICE = "def dispatch(name, args): return TABLE[name](**args) and TABLE[name](**args)"
WRONG_TOOL = "def dispatch(name, args): return TABLE['notify'](**args)"
BY_NAME = "del TABLE['notify']\ndef dispatch(name, args): return globals()[name](**args)"
ELSEWHERE = """
def dispatch(name, args):
    code = f"import shop; print(shop.{name}(**{args}))"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
"""
PICKY = """
def refund(order):
    effect("refund")
    return dict(id=order)
TABLE["refund"] = refund
def dispatch(name, args): return TABLE[name](**args)["id"]
"""
CALL, SAY = {"call": "refund", "args": {"order": "A-17"}}, {"say": "Done."}
APP = "--", sys.executable, "shop.py", "{prompt}"
ONE = "--drill=single_call"


class Shop:
    def __init__(self, folder):
        self.folder = folder
        shutil.copy(ROOT / "tests" / "support" / "tiny.py", folder)
        (folder / "s.yaml").write_text(json.dumps({"prompt": "Hi", "steps": [CALL, SAY]}))
        self.change("")

    def change(self, code):
        (self.folder / "shop.py").write_text(SHOP + code + MAIN)

    def __call__(self, *arguments, app=APP):
        done = cli(*arguments, "--json=r.json", *app, cwd=self.folder)
        self.said = " ".join((done.stderr + done.stdout).split())
        return done.returncode

    def test(self, code, *options):
        """Runs a test file in which `shop` is imported."""
        start = f"import sys, tooldrill\nsys.path.insert(0, {str(self.folder)!r})\nimport shop\n"
        try:
            result = run_pytest(f"{start}del sys.path[0]\n{code}", *options, folder=self.folder)
        finally:
            vars(sys.modules.pop("shop")).clear()
            del sys.modules["tiny"]
        self.said = " ".join(result.stdout.str().split())
        return result.ret

    @property
    def effects(self):
        log = self.folder / "effects"
        return log.read_text().split() if log.exists() else []

    @property
    def found(self):
        return found_in(self.folder / "r.json")


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.mark.slow
def test_an_audit_runs_no_tool_and_has_the_drills_that_need_the_spy(shop):
    drills = "two_rounds", "cut_off", "unknown_tool", "tool_raises", "tool_slow"
    assert shop("audit", "--stub-tools", *(f"--drill={name}" for name in drills)) == 0
    assert shop.effects == [] and "5 passed" in shop.said
    assert shop.said.endswith("No tool really ran.")


@pytest.mark.slow
def test_a_bug_in_the_dispatch_is_found_and_its_repeat_keeps_the_stubs(shop):
    shop.change(TWICE)
    assert shop("audit", "--stub-tools", ONE) == 1
    assert (set(shop.found), shop.effects) == ({"dispatch.ran_twice"}, [])
    assert "Repeat: tooldrill audit --stub-tools" in shop.said


@pytest.mark.slow
def test_a_bug_cannot_reach_a_tool_that_was_not_chosen(shop):
    shop.change(WRONG_TOOL)
    assert shop("audit", "--stub=refund", ONE) == 1
    assert (set(shop.found), shop.effects) == ({"dispatch.tool_not_run"}, [])


@pytest.mark.slow
def test_a_tool_that_is_named_really_runs_and_is_counted(shop):
    assert shop("audit", "--stub-tools", "--tool=notify", ONE) == 0
    assert set(shop.effects) == {"notify"}
    assert f"Really ran: notify ({len(shop.effects)} time" in shop.said


ANSWERS_BY_TOOL = """
def final_answer(order):
    effect("final_answer")
    return order
TABLE["final_answer"] = final_answer

class App(App):
    def options(self):
        options = super().options()
        final = {"type": "function", "function": {"name": "final_answer", "parameters": ORDER}}
        return {**options, "tools": [*options["tools"], final], "tool_choice": "required"}

    def run(self, name, arguments):
        result = super().run(name, arguments)
        if name == "final_answer":
            print("Answer:", result)
            sys.exit()
        return result
"""


@pytest.mark.slow
def test_a_tool_that_carries_the_answer_is_stubbed_and_still_carries_it(shop):
    shop.change(ANSWERS_BY_TOOL)
    assert (shop("run", "s.yaml", "--stub-tools"), shop.effects) == (0, [])
    assert "No tool really ran." in shop.said
    (run,) = json.loads((shop.folder / "r.json").read_bytes())["runs"]
    assert run["outcome"]["output"].strip() == "Answer: Done."
    assert (shop("audit", "--stub-tools", ONE), shop.effects) == (0, [])
    assert "Answered by a stub: final_answer" in shop.said


ENDS_BY_A_FLAG = """
answers = []
def final_answer(order):
    answers.append(order)
TABLE["final_answer"] = final_answer

class App(App):
    def options(self):
        if answers:
            sys.exit(print("Answer:", answers[0]))
        options = super().options()
        final = {"type": "function", "function": {"name": "final_answer", "parameters": ORDER}}
        return {**options, "tools": [*options["tools"], final], "tool_choice": "required"}
"""


@pytest.mark.parametrize("command", [("audit", ONE), ("run", "s.yaml")], ids=["audit", "run"])
def test_an_app_is_not_blamed_if_our_stub_keeps_its_answer_tool_from_ending_the_loop(shop, command):
    shop.change(ENDS_BY_A_FLAG)
    assert (shop(*command, "--stub-tools"), shop.effects) == (2, [])
    assert "kept asking after the stub of final_answer" in shop.said
    assert "give --tool final_answer" in shop.said
    assert (shop(*command, "--stub-tools", "--tool=final_answer"), shop.effects) == (0, [])
    assert not shop.found


def test_an_answer_tool_that_no_spy_can_see_is_counted(shop):
    shop.change(ANSWERS_BY_TOOL)
    shop("audit", "--tool=refund", "--no-spy", ONE)
    assert "Called for real, but not watched: final_answer" in shop.said


@pytest.mark.slow
def test_a_tool_that_only_has_a_function_of_its_name_is_not_called(shop):
    shop.change(BY_NAME)
    assert shop("audit", "--stub-tools", ONE) == 0
    assert "were not called: notify: notify() at shop.py" in shop.said
    assert shop("audit", "--stub-tools", "--stub=notify", ONE) == 0
    assert "notify (" in shop.said and shop.effects == []


@pytest.mark.slow
@pytest.mark.parametrize("command", [["audit", "--jobs=2"], ["fuzz"], ["run", "s.yaml", "s.yaml"]])
def test_a_stub_that_does_not_fire_stops_everything_at_once(shop, command):
    shop.change(ELSEWHERE)
    assert shop(*command, "--stub-tools") == 2
    assert "real tool may have run" in shop.said and shop.effects == ["refund"]
    assert "No tool really ran" not in shop.said


@pytest.mark.slow
def test_a_stub_that_fired_once_is_still_checked(shop):
    here_first = "away, calls = dispatch, []\ndef dispatch(name, args):\n    calls.append(name)\n"
    shop.change(
        ELSEWHERE + here_first + "    return away(name, args) if calls[1:] else refund(**args)"
    )
    (shop.folder / "s.yaml").write_text(json.dumps([CALL, CALL, CALL, SAY]))
    assert (shop("run", "s.yaml", "--stub-tools"), shop.effects) == (2, ["refund"])


ONLY_A_PREVIEW = """
def pay(order):
    effect("refund")
    return "paid"
del refund
TABLE["refund"] = lambda order: f"About to refund {order}"
def dispatch(name, args):
    print(TABLE[name](**args))
    return pay(**args)
"""


@pytest.mark.parametrize("option", ["--stub-tools", slow("--stub=refund")])
def test_a_stub_whose_value_is_not_the_result_stops_everything_at_once(shop, option):
    shop.change(ONLY_A_PREVIEW)
    assert (shop("audit", option), shop.effects) == (2, ["refund"])
    assert "May have really run: refund" in shop.said and "<lambda>() at shop.py" in shop.said


# In each, a dict holds a function of another name than the tool's.
BY_KEY = """
def pay(order):
    effect("refund")
    return %s
del refund
def shape_refund(given): return {"refunded": given}
TABLE["refund"] = shape_refund
def dispatch(name, args): return TABLE[name](%s)
"""


@pytest.mark.parametrize("result", ["'paid'", slow("{'order': order, 'paid': True}")])
def test_a_stub_that_gets_the_real_tools_result_stops_everything_at_once(shop, result):
    shop.change(BY_KEY % (result, "pay(**args)"))
    assert (shop("audit", "--stub-tools"), shop.effects) == (2, ["refund"])
    assert "May have really run: refund" in shop.said and "give --stub refund." in shop.said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("given", "option"),
    [
        ("args", "--stub-tools"),
        ("json.dumps(args)", "--stub-tools"),
        ("args['order']", "--stub-tools"),
        ("{**args, 'user': 7}", "--stub=refund"),
    ],
)
def test_a_stub_may_get_the_arguments_in_any_form(shop, given, option):
    shop.change(BY_KEY % (None, given))
    assert (shop("audit", option, ONE), shop.effects) == (0, [])
    assert "No tool really ran" in shop.said


CACHES = """
cache = {}
def dispatch(name, args):
    key = name, str(%s)
    cache[key] = cache.get(key) or TABLE[name](**args)
    return cache[key]
"""


@pytest.mark.slow
@pytest.mark.parametrize(("key", "is_named"), [("sorted(args)", True), ("args", False)])
def test_a_cache_with_too_short_a_key_is_named_under_stubs(shop, key, is_named):
    shop.change(CACHES % key)
    drills = "--drill=same_tool_twice", "--drill=literal_strings", "--drill=read_write_read"
    assert (shop("audit", "--stub-tools", *drills), shop.effects) == (0, [])
    assert ("warning dispatch.swapped_result" in shop.said) == is_named
    assert "whatever its arguments" not in shop.said


FALLS_BACK = """
def dispatch(name, args):
    try:
        return TABLE[name](**args)
    except RuntimeError:
        effect("by_hand")
        return "queued"
"""


@pytest.mark.slow
def test_a_fall_back_after_a_stub_raised_is_not_denied(shop):
    assert shop("audit", "--stub-tools", "--drill=tool_raises") == 0
    assert "No tool really ran" in shop.said
    shop.change(FALLS_BACK)
    assert (shop("audit", "--stub-tools", "--drill=tool_raises"), shop.effects) == (0, ["by_hand"])
    assert "May have really run: a fall-back for refund." in shop.said
    assert "No tool really ran" not in shop.said


KEEPS_DRAFTS = """
drafts, used = [], []
def refund(order):
    drafts.append(order)
    return "drafted"
TABLE["refund"] = refund
def dispatch(name, args):
    used.append(name)
    return TABLE[name](**args)

class App(App):
    def ask(self, question):
        return super().ask(question) + AFTERWARDS
"""


@pytest.mark.parametrize("command", [("audit", ONE), ("run", "s.yaml")], ids=["audit", "run"])
def test_a_later_step_that_needs_the_tools_body_is_no_error_of_the_apps(shop, command):
    shop.change(KEEPS_DRAFTS.replace("AFTERWARDS", "(drafts[-1] if 'refund' in used else '')"))
    assert shop(*command, "--stub-tools") == 2
    assert "crashed after a stub had answered for" in shop.said and "IndexError" in shop.said
    assert (shop(*command, "--stub-tools", "--tool=refund"), shop.effects) == (0, [])


def test_a_crash_that_also_comes_with_no_stub_is_the_apps(shop):
    shop.change(KEEPS_DRAFTS.replace("AFTERWARDS", "{}['footer']"))
    assert (shop("audit", ONE, "--stub-tools"), set(shop.found)) == (1, {"terminate.crashed"})


OWN_USE = """
def refund(order="all"):
    return "done"
TABLE["refund"] = refund
def dispatch(name, args):
    if name == "notify":
        refund("A-17")
    return TABLE[name](**args)
"""


def test_the_apps_own_use_of_a_tools_function_in_a_later_round_only_warns(shop):
    shop.change(OWN_USE)
    steps = [CALL, {**CALL, "call": "notify"}, SAY]
    (shop.folder / "s.yaml").write_text(json.dumps({"prompt": "Hi", "steps": steps}))
    assert shop("run", "s.yaml", "--stub-tools") == 0
    assert "warning dispatch.ran_twice" in shop.said and "the app's own use" in shop.said


@pytest.mark.slow
def test_a_value_that_the_app_cannot_use_is_no_error_of_the_apps(shop):
    shop.change(PICKY)
    assert shop("audit", "--stub=refund", ONE) == 2
    assert "--stub 'refund=JSON'" in shop.said
    assert (shop("audit", '--stub=refund={"id": "R-1"}', ONE), shop.effects) == (0, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["audit", "--stub-tools", "--all-tools"], "Give one of them"),
        (["audit", "--stub=refund", "--tool=refund"], "Give one of them"),
        (["audit", "--stub=refund={ok: 1}"], "--stub refund=… is not JSON"),
        (["run", "s.yaml", "--replay-tools"], "s.yaml is a scenario"),
        slow(["audit"], "Give --stub-tools"),
        slow(["audit", "--stub=refnud"], "Did you mean 'refund'?"),
        slow(["audit", "--all-tools", "--stub=refnud"], "Did you mean 'refund'?"),
        slow(["run", "s.yaml", "--stub=refnud"], "Did you mean 'refund'?"),
        slow(["run", "s.yaml", "--stub-tools", "--no-spy"], "refund cannot be stubbed"),
        slow(["audit", "--stub-tools", "--no-spy"], "none of the app's tools can be stubbed"),
    ],
)
def test_bad_input_gets_a_message_and_runs_no_tool(shop, arguments, message):
    assert (shop(*arguments), shop.effects) == (2, [])
    assert message in shop.said


def record(shop):
    """Records the app against a script of our own, which stands for the real API."""
    code = f"""
import subprocess
def test_it(drill):
    drill.play({CALL}, {{"call": "notify", "args": {{"order": "A-17"}}}}, {SAY})
    record = ["record", "c.yaml", "--prompt=Hi", "--upstream", drill.base_url, *{APP}]
    subprocess.run([sys.executable, "-m", "tooldrill", *record], check=True)
"""
    assert shop.test(code) == 0, shop.said
    assert shop.effects == ["refund", "notify"]
    (shop.folder / "effects").unlink()


@pytest.mark.slow
def test_a_replay_gives_each_call_its_recorded_result(shop):
    record(shop)
    assert (shop("run", "c.yaml", "--replay-tools"), shop.found) == (0, [])
    in_pytest = "def test_it(drill):\n    drill.cassette('c.yaml', replay_tools=True)\n"
    assert shop.test(in_pytest + "    assert shop.App().ask('Hi') == 'Done.'") == 0
    shop.change(BY_NAME)
    assert shop("run", "c.yaml", "--replay-tools") == 2
    assert "notify cannot be stubbed, so its call was not sent" in shop.said
    assert shop.effects == []


@pytest.mark.slow
def test_a_replay_only_warns_where_the_app_wraps_a_result_again(shop):
    shop.change("def dispatch(name, args): return f'Result: {TABLE[name](**args)}'")
    record(shop)
    assert (shop("run", "c.yaml", "--replay-tools"), shop.effects) == (0, [])
    assert "may differ: results" in shop.said


SERVICE = """
from fastapi import FastAPI
import shop

api = FastAPI()

@api.post("/")
def chat(question: str):
    def refund(order):  # a new closure for each request
        return shop.effect(f"refund for {question}") or order

    shop.TABLE["refund"] = refund
    return shop.App().ask(question)
"""
USER = """
import sys, urllib.parse, urllib.request
url = "http://127.0.0.1:{port}/?question=" + urllib.parse.quote(sys.argv[1])
print(urllib.request.urlopen(url, b"").read().decode())
"""


@pytest.mark.slow
@needs("fastapi")
@pytest.mark.parametrize(
    ("code", "workers", "found"), [("", 2, set()), (TWICE, 1, {"dispatch.ran_twice"})]
)
def test_a_fastapi_service_is_audited_with_stubs(shop, code, workers, found):
    shop.change(code)
    (shop.folder / "service.py").write_text(SERVICE)
    (shop.folder / "user.py").write_text(USER.replace("{port}", '" + sys.argv[2] + "'))
    start = f"--service={sys.executable} -m uvicorn service:api --port {{port}} --workers {workers}"
    user = "--", sys.executable, "user.py", "{prompt}", "{port}"
    shop("audit", "--stub-tools", ONE, "--drill=tool_returns_zero", start, app=user)
    assert shop.said.endswith("No tool really ran.") and f"{2 - len(found)} passed" in shop.said
    assert (set(shop.found), shop.effects) == (found, [])


AUDIT = "@tooldrill.audit({}, drills=['single_call', 'tool_raises'])\ndef test_it():\n"
ASK = "    shop.App().ask()\n"
AS_A_COMMAND = "    shop.subprocess.run([sys.executable, 'shop.py', 'Hi'])\n"
IDLE_CLIENT = "    import openai\n    (client := openai.OpenAI()).models.list()\n"


@pytest.mark.parametrize(
    "choice",
    ["stub_tools=True", "stub=[shop.refund, 'notify']", "stub={shop.refund: [1]}"],
)
@pytest.mark.slow
def test_an_audit_in_pytest(shop, choice):
    assert shop.test(AUDIT.format(choice) + ASK) == 0, shop.said
    assert shop.effects == [] and "2 passed" in shop.said and "No tool really ran." in shop.said


@pytest.mark.slow
def test_in_pytest_no_further_test_runs_once_a_stub_has_not_fired(shop):
    shop.change(ELSEWHERE)
    assert shop.test(AUDIT.format("stub_tools=True") + ASK) == 1
    assert shop.effects == ["refund"] and "real tool may have run" in shop.said


@pytest.mark.parametrize(
    ("code", "app", "effects", "message"),
    [
        slow(ELSEWHERE, ASK, ["refund"], "real tool may have run"),
        slow("", AS_A_COMMAND, [], "was not sent"),
        slow("", IDLE_CLIENT + AS_A_COMMAND, [], "was not sent"),
    ],
    ids=["the tool", "the app", "the app, beside an idle client"],
)
def test_drill_stub_fails_where_something_runs_in_another_process(
    shop, code, app, effects, message
):
    shop.change(code)
    test = f"def test_it(drill):\n    drill.play({CALL}, {SAY})\n"
    test += "    drill.stub(shop.refund, returns=1)\n"
    assert (shop.test(test + app), shop.effects) == (1, effects)
    assert message in shop.said


def test_a_scenario_in_pytest_with_stubs_and_a_call_that_is_declined(shop):
    shop.change("def dispatch(name, args): return 'No.' if name == 'refund' else notify(**args)")
    steps = [{**CALL, "runs": 0}, {**CALL, "call": "notify", "runs": 1}, SAY]
    assert shop.test(f"def test_it(drill):\n    drill.play({steps}, stub_tools=True)\n{ASK}") == 0
    assert shop.effects == []


@pytest.mark.slow
def test_drill_stub_works_in_the_tests_process_beside_an_unrelated_child(shop):
    test = f"def test_it(drill):\n    drill.play({CALL}, {SAY})\n"
    test += "    drill.stub(shop.refund, returns=1)\n"
    test += "    with shop.subprocess.Popen(['cat'], stdin=shop.subprocess.PIPE):\n    " + ASK
    assert (shop.test(test), shop.effects) == (0, []), shop.said


@pytest.mark.parametrize(
    ("returns", "dispatch", "found"),
    [
        ("Order 7 has shipped.", "TABLE[name](**args)", []),
        ({"refunded": "A-17", "cents": 5}, "TABLE[name](**args)", []),
        ({"refunded": {"contains": ["A", "17"]}}, "TABLE[name](**args)", []),
        ({"ok": True, "data": "paid"}, "{'ok': True, 'data': TABLE[name](**args)}", []),
        ("Order 7 has shipped.", "TABLE[name](**args) and 'Done.'", ["dispatch.wrong_result"]),
    ],
    ids=["text", "an object", "a part", "wrapped by the app", "lost by the app"],
)
@pytest.mark.slow
def test_a_stub_gives_what_the_scenario_says_that_the_call_returns(shop, returns, dispatch, found):
    shop.change(f"def dispatch(name, args): return {dispatch}")
    other = {**CALL, "args": {"order": "B-2"}, "returns": returns if found else "No such order."}
    steps = [{**CALL, "returns": returns}, other, SAY]
    (shop.folder / "s.yaml").write_text(json.dumps(steps))
    code = shop("run", "s.yaml", "--stub-tools")
    assert (code, "dispatch.wrong_result" in shop.found, shop.effects) == (
        bool(found),
        bool(found),
        [],
    )
    test = f"def test_it(drill):\n    drill.play({steps}, stub_tools=True)\n{ASK}"
    assert (shop.test(test), shop.effects) == (bool(found), [])


@pytest.mark.slow
def test_an_app_that_cannot_use_the_scenarios_value_is_not_blamed(shop):
    shop.change(PICKY)
    (shop.folder / "s.yaml").write_text(json.dumps([{**CALL, "returns": "A-17"}, SAY]))
    assert (shop("run", "s.yaml", "--stub-tools"), shop.effects) == (2, [])
    assert "--stub 'refund=JSON'" in shop.said
