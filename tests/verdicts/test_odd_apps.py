"""Correct apps whose habits look like bugs, when they are seen from the model's side."""

import contextlib
import json
import shutil

import pytest

from support import found_in, tiny_app
from support.agents import Agent, audited, chosen, invoice, offer, said, search
from support.inprocess import cli
from support.tiny import GaveUp, post

FAILURES = ["single_call", "empty_answer", "bad_key", "cut_off", "unknown_tool"]


def title(text):
    raise NotImplementedError


def forced(parse=json.loads, text="Name this chat."):
    """A forced call, used as structured output."""
    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    body |= {
        "tools": [offer(title)],
        "tool_choice": {"type": "function", "function": {"name": "title"}},
    }
    try:
        (call,) = post(body)["choices"][0]["message"]["tool_calls"]
    except (OSError, KeyError, ValueError):
        return None
    return parse(call["function"]["arguments"])


def or_nothing(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return None


def titled_first(parse=or_nothing):
    forced(parse)
    Agent(search).ask()


def titled_last(parse=or_nothing):
    Agent(search).ask()
    forced(parse)


@pytest.mark.parametrize("app", [titled_first, titled_last])
def test_a_forced_call_may_be_structured_output(app):
    correct = audited(lambda _: app(), drills=FAILURES)
    assert (correct.causes, correct.verdicts["single_call"]) == ([], "")
    unguarded = audited(lambda _: app(json.loads), drills=FAILURES)
    assert unguarded.causes == ["arguments.crashed_on_syntax"]


@pytest.mark.parametrize("then_a_loop", [False, True])
@pytest.mark.parametrize(
    ("parse", "causes"), [(or_nothing, []), (json.loads, ["arguments.crashed_on_syntax"])]
)
def test_a_forced_call_for_each_of_several_documents(then_a_loop, parse, causes):
    def app(_):
        for number in range(3):
            forced(parse, f"Name document {number}.")
        if then_a_loop:
            Agent(search).ask()

    assert audited(app, drills=FAILURES).causes == causes


class Compacts(Agent):
    def complete(self):
        if len(self.messages) > 4:
            summary = said("Condense these notes.", json.dumps(self.messages[1:]))
            self.messages[1:] = [{"role": "user", "content": f"Progress so far: {summary}"}]
        return super().complete()


def test_a_history_that_is_condensed_every_other_round():
    drills = ["chain", "terminate", "unknown_tool", "late_overflow", "server_error"]
    result = audited(lambda _: Compacts(search, invoice).ask(), drills=drills)
    assert result.ret == 0, result.stdout.str()


@pytest.mark.parametrize(
    ("models", "advice"), [("ab", "That is a fall-back"), ("aa", "Retry the one request")]
)
def test_to_begin_again_warns(models, advice):
    class OnModel(Agent):
        retries = 0

        def options(self):
            return {**super().options(), "model": self.model}

    def app(_):
        for model in models:
            agent = OnModel(search)
            agent.model = model
            with contextlib.suppress(GaveUp):
                return agent.ask()
        raise GaveUp("no model answered")

    result = audited(app, drills=["bad_key"])
    assert result.causes == ["recover.restarted?"]
    assert result.runs[0]["findings"][0]["hint"].startswith(advice)


def test_a_forced_call_after_the_loop_does_not_undo_its_drills():
    result = audited(lambda _: titled_last(), tools=[search], drills=["single_call", "two_rounds"])
    assert result.verdicts == {"single_call": "", "two_rounds": ""}


def voting():
    for _ in range(3):
        Agent(search).ask()


def planning():
    steps = {"type": "array", "items": {"type": "string"}, "minItems": 2}
    for step in chosen("Plan.", "Hi", steps=steps)["steps"]:
        Agent(search).ask(step)


@pytest.mark.parametrize("app", [voting, planning])
def test_to_open_a_conversation_twice_anyway_is_no_restart(app):
    assert audited(lambda _: app(), tools=[search], drills=FAILURES).causes == []


class Summarises(Agent):
    def options(self):
        if len(self.messages) > 8:
            self.shorten(said("Summarise.", json.dumps(self.messages)))
        return super().options()


class IntoThePrompt(Summarises):
    def shorten(self, summary):
        last = max(at for at, message in enumerate(self.messages) if message.get("tool_calls"))
        self.role = f"So far: {summary}"
        del self.messages[1:last]


class InPlaceOfAll(Summarises):
    def shorten(self, _):
        asking = [*self.messages, {"role": "user", "content": "Sum up."}]
        summary = post({"model": "m", "messages": asking})["choices"][0]["message"]["content"]
        self.messages[1:] = [{"role": "user", "content": f"So far: {summary}"}]


class StoresResults(Agent):
    def run(self, name, arguments):
        result = super().run(name, arguments)
        return result if "error" in result else "Stored, and shown to the user."


class ReportsInProse(Agent):
    """Results are lines of one message, last first. A failure is added to the user's words."""

    def answer(self, calls):
        self.messages.pop()
        results = [json.dumps(self.run(**call["function"])) for call in calls[::-1]]
        if '"error"' in results[0]:
            self.messages[-1]["content"] += f"\nsearch failed: {results[0]}"
        else:
            self.messages.append({"role": "assistant", "content": f"Calling {calls[::-1]}"})
            self.messages.append({"role": "user", "content": "\n".join(results)})


@pytest.mark.parametrize(
    ("agent", "drills"),
    [
        (ReportsInProse, ["same_tool_twice", "tool_raises"]),
        (IntoThePrompt, ["literal_strings", "same_call_forever"]),
        (InPlaceOfAll, ["wide_chain", "late_overflow"]),
        (StoresResults, ["tool_returns_object"]),
    ],
)
def test_results_in_another_form_are_no_error(agent, drills):
    result = audited(lambda _: agent(search).ask(), tools=[search], drills=drills)
    assert result.ret == 0, result.stdout.str()


@pytest.mark.parametrize("behind_a_handoff", [False, True])
def test_a_tool_that_always_fails_is_no_low_cap(behind_a_handoff):
    def to_billing():
        pass

    class Unforgiving(Agent):
        def run(self, name, arguments):
            if name == "invoice":
                raise GaveUp("invoice failed")
            self.become("You are billing.", invoice)

    first = to_billing if behind_a_handoff else invoice
    drills = ["single_call", "two_rounds", "endless_calls"]
    result = audited(lambda _: Unforgiving(first).ask(), drills=drills)
    assert result.causes == ["dispatch.unanswered_call"]
    assert all("invoice failed" in f["message"] for run in result.runs for f in run["findings"])


def test_a_second_run_of_a_good_call_is_not_the_bad_calls():
    class Twice(Agent):
        def run(self, name, arguments):
            super().run(name, arguments)
            return super().run(name, arguments)

    result = audited(lambda _: Twice(search).ask(), tools=[search], drills=["one_bad_call"])
    assert result.causes == ["dispatch.ran_twice"]


NODE_CHAT = """
import readline from "node:readline/promises";
const lines = readline.createInterface({ input: process.stdin, output: process.stdout });
for (;;) {
  const messages = [{ role: "user", content: await lines.question("> ") }];
  const body = JSON.stringify({ model: "m", messages });
  await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, { method: "POST", body });
}
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_a_node_chat_may_end_with_its_input(tmp_path):
    (tmp_path / "chat.mjs").write_text(NODE_CHAT)
    (tmp_path / "s.yaml").write_text("{prompt: Hi, steps: [{say: Hello}]}")
    done = cli("run", "s.yaml", "--json=r.json", "--", "node", "chat.mjs", cwd=tmp_path)
    assert (done.returncode, found_in(tmp_path / "r.json")) == (0, [])


STOPS_AT_AN_UNKNOWN_TOOL = """
def run(self, name, arguments, run=Tiny.run):
    if name != "lookup":
        print({words!r})
        raise SystemExit(0)
    return run(self, name, arguments)
Tiny.run = run
"""


@pytest.mark.parametrize(
    ("words", "options", "checks"),
    [
        ("Bot: None", [], ["arguments.dropped_call"]),
        ("Sorry, I have no such tool.", [], ["arguments.gave_up?"]),
        ("そのツールはありません。", [], ["arguments.gave_up?"]),
        ("Abbruch", [], ["arguments.gave_up?"]),
        ("", ["--gives-up-with=0"], ["arguments.gave_up?"]),
    ],
)
def test_a_command_may_say_sorry_and_exit_with_0(words, options, checks, tmp_path):
    app = tiny_app(STOPS_AT_AN_UNKNOWN_TOOL.format(words=words))
    report = tmp_path / "r.json"
    cli("audit", "--all-tools", "--drill=unknown_tool", *options, "--json", report, "--", *app)
    assert found_in(report) == checks
