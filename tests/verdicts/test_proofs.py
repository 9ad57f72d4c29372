"""An error needs a proof, and a drill demands only what the control run showed."""

import contextlib
import itertools
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

import tooldrill
from support import offline, spelt, tiny_app, tools
from support.agents import Agent, FirstCallOnly, chosen, invoice, said, search
from support.inprocess import cli
from support.loops import Loop, Streamed
from support.tiny import GaveUp, post
from tooldrill.harness.audit import waits
from tooldrill.harness.judge import verdict
from tooldrill.harness.judge.checks import dispatch
from tooldrill.harness.judge.findings import Finding
from tooldrill.harness.judge.properties import PROPERTIES

CORE = ["single_call", "two_rounds", "parallel_calls", "cut_off", "rate_limit", "tool_raises"]


def audit(agent, *drills, watch=True, **options):
    chosen_tools = [search] if watch else ["search"]
    return offline.audit(lambda: agent(search).ask(), *chosen_tools, drills=drills, **options)


def printing(agent):
    return lambda *tools: type("Printing", (), {"ask": lambda _: print(agent(*tools).ask())})()


def test_an_error_of_the_apps_cannot_be_made_without_a_proof():
    with pytest.raises(ValueError, match="has no proof"):
        Finding("dispatch.crashed", "error", "It crashed.", 1, "")
    warning = dispatch.CRASHED.found("It crashed.")
    assert (warning.severity, warning.proof) == ("warning", None)
    with pytest.raises(ValueError, match="has no proof"):
        replace(warning, severity="error")


class KeepsOneCall(Agent):
    def complete(self):
        message = super().complete()
        return (
            {**message, "tool_calls": message["tool_calls"][:1]}
            if message.get("tool_calls")
            else message
        )


class Trusting(Agent):
    def run(self, name, arguments):
        return search(**json.loads(arguments))


class Completes(Agent):
    def parse(self, arguments):
        return super().parse(arguments if arguments.endswith("}") else arguments + '"}')


class Unbounded(Agent):
    cap = 10**6


@pytest.mark.parametrize(
    ("agent", "drill", "check", "proof", "words"),
    [
        (FirstCallOnly, "parallel_calls", "protocol.unanswered_call", "refusal", "Request 2"),
        (Completes, "cut_off", "arguments.ran_on_bad_input", "witness", "watched search"),
        (KeepsOneCall, "parallel_calls", "dispatch.unanswered_call", "contrast", "only 1"),
        (Trusting, "cut_off", "arguments.crashed_on_syntax", "accident", "JSONDecodeError"),
        (Unbounded, "same_call_forever", "terminate.no_cap", "expectation", "max_requests"),
    ],
)
def test_each_kind_of_proof(agent, drill, check, proof, words):
    finding = audit(agent, drill).findings[0]
    assert (finding["check"], finding["severity"], finding["proof"]) == (check, "error", proof)
    assert words in finding["proof_text"]
    assert audit(Agent, drill).verdicts == {drill: "ok"}


def test_the_order_of_the_properties_does_not_matter(monkeypatch):
    class Worst(KeepsOneCall, Completes):
        retries = 0

    forwards = audit(Worst, *CORE).verdicts
    monkeypatch.setattr(verdict, "PROPERTIES", PROPERTIES[::-1])
    backwards = audit(Worst, *CORE).verdicts
    assert len(set(forwards.values())) > 3
    assert {d: sorted(v.split()) for d, v in forwards.items()} == {
        d: sorted(v.split()) for d, v in backwards.items()
    }


def test_require_makes_a_warning_an_error():
    assert audit(Unbounded, "endless_calls").causes == ["terminate.no_cap?"]
    (finding,) = audit(Unbounded, "endless_calls", require=("terminate@endless_*",)).findings
    assert (finding["severity"], finding["proof"]) == ("error", "expectation")
    assert audit(Unbounded, "endless_calls", require=("terminate@other",)).causes[0][-1] == "?"


def test_require_in_a_test_and_on_the_command_line(tmp_path):
    steps = [{"fault": "rate_limit"}, {"say": "Hi"}]
    with pytest.raises(tooldrill.DrillFailed, match="You require recover"), tooldrill.Drill() as d:
        d.play(steps)
        d.require("recover")
        type("Impatient", (Agent,), {"retries": 0})(search).ask()
    (tmp_path / "s.yaml").write_text(json.dumps(steps))
    run = "run", "s.yaml", "--require=recover.no_retry", "--", *tiny_app("Tiny.retries = 0")
    done = cli(*run, cwd=tmp_path)
    assert done.returncode == 1 and "Proof (expectation)" in done.stdout


class Declines(Agent):
    def run(self, name, arguments):
        return "The user said no."


class Anonymises(Agent):
    def run(self, name, arguments):
        return super().run(name, arguments) and "(hidden)"


class Shouts(Agent):
    def parse(self, arguments):
        return {key: value.upper() for key, value in super().parse(arguments).items()}


class BlanksTheEcho(Agent):
    def answer(self, calls):
        super().answer(calls)
        for call in calls:
            call["function"]["arguments"] = '{"query": "(hidden)"}'


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        (Declines, "The runs of search"),
        (Anonymises, "results of search reach the model"),
        (Shouts, "arguments that search gets"),
        (BlanksTheEcho, "unchanged in the history"),
    ],
)
def test_a_habit_of_the_control_run_is_listed_and_is_no_finding(agent, words):
    result = audit(agent)
    assert result.causes == [] and any(words in gap for gap in result.not_tested)
    assert result.verdicts["parallel_calls"] == "ok"
    assert (result.verdicts["tool_raises"] == "skipped") == (agent is Declines)


def test_a_control_call_that_is_never_taken_up_tests_nothing():
    app = tiny_app("Tiny.ask = lambda self, text: post(self.options() | {'messages': [ASK]}) and 1")
    app[-1] = "ASK = {'role': 'user', 'content': 'Hi'}\n" + app[-1]
    for drills in ([], ["--drill=cut_off", "--drill=two_rounds"]):
        done = cli("audit", "--all-tools", *drills, "--", *app)
        assert done.returncode == 2 and done.stdout.count("dispatch.unanswered_call") == 1
        assert "--answer-tool" in done.stdout and "drill.paused()" in done.stdout


def test_a_rule_that_refuses_every_run_is_said_once_and_hides_nothing():
    class App(Trusting):
        def answer(self, calls):
            super().answer(calls)
            self.messages[-1]["content"] = {"not": "text"}

    result = audit(App, *CORE)
    assert result.verdicts["single_call"] == "protocol.content_not_string"
    assert result.verdicts["cut_off"] == "arguments.crashed_on_syntax"
    assert "protocol.content_not_string" in "".join(result.not_tested)
    assert audit(App, "two_rounds").causes == ["protocol.content_not_string"]


def test_a_warning_that_all_drills_share_is_said_once_and_two_things_are_two():
    class App(Agent):
        def options(self):
            later = {"response_format": {"type": "json_object"}} if not self.messages[1:] else {}
            body = {**super().options(), **later}
            body["messages"][0]["content"] = "Answer in JSON."
            return body | {"messages": body["messages"][bool(self.messages[1:]) :]}

    result = audit(App, *CORE)
    assert result.causes == ["chain.instructions_lost?"] * 2
    assert {name for name, found in result.verdicts.items() if found != "ok"} == {"single_call"}


class Defaults(Agent):
    def parse(self, arguments):
        with contextlib.suppress(ValueError):
            return super().parse(arguments)
        return {}


def latest(query="everything"):
    return f"News about {query}"


def stored(query):
    return "Stored."


@pytest.mark.parametrize(
    ("agent", "tool", "causes", "is_shown"),
    [
        (Completes, search, ["arguments.ran_on_bad_input"], True),
        (Defaults, latest, ["arguments.ran_on_bad_input"], True),
        (Agent, search, [], True),
        (Completes, stored, [], False),
    ],
)
def test_results_show_that_an_unwatched_tool_ran(agent, tool, causes, is_shown):
    result = offline.audit(lambda: agent(tool).ask(), drills=["cut_off_repairable"])
    assert result.causes == causes
    assert any("ran on bad arguments" in gap for gap in result.not_tested) != is_shown


@pytest.mark.parametrize(
    ("checks", "causes"), [(True, []), (False, ["arguments.ran_on_bad_input?"])]
)
def test_an_unwatched_tool_seems_to_run_without_a_required_value(checks, causes):
    class App(Agent):
        def run(self, name, arguments):
            query = self.parse(arguments).get("query")
            return "Give a query." if checks and not query else f"Three hits for {query}"

    assert audit(App, "missing_required", watch=False).causes == causes


def test_a_result_that_is_always_an_empty_object():
    def pending(query):
        return {}

    assert offline.audit(lambda: Agent(pending).ask(), drills=CORE).causes == [
        "dispatch.empty_result?"
    ]
    assert offline.audit(lambda: Agent(pending).ask(), pending, drills=CORE[:3]).causes == []


@pytest.mark.parametrize(("gives", "is_listed"), [("No order {}", True), ("Order {}: paid", False)])
def test_a_tool_that_never_succeeds_is_listed(gives, is_listed):
    def order(number):
        return gives.format(number)

    result = offline.audit(lambda: Agent(order).ask(), drills=["long_chain"])
    assert any("--from" in gap for gap in result.not_tested) == is_listed


def test_a_tool_that_keeps_state_swaps_nothing():
    def basket(owner):
        return state.setdefault("basket", {"owner": owner})

    def app():
        state.clear()
        Agent(basket).ask()

    state = {}
    assert offline.audit(app, basket, drills=["dispatch", "chain"]).causes == []
    assert offline.audit(app, drills=["same_tool_twice"]).causes == ["dispatch.swapped_result?"]


def test_a_cache_that_ignores_the_values_gives_another_calls_result():
    class App(Agent):
        def run(self, name, arguments):
            if name not in self.__dict__:
                self.__dict__[name] = super().run(name, arguments)
            return self.__dict__[name]

    assert audit(App, "two_rounds").causes == ["dispatch.swapped_result"]


@pytest.mark.parametrize(("catches", "causes"), [(True, []), (False, ["recover.no_retry?"])])
def test_an_app_may_leave_the_retry_to_its_user(catches, causes):
    def app():
        try:
            print(type("Once", (Agent,), {"retries": 0})(search).ask())
        except GaveUp as error:
            if not catches:
                raise
            print(f"Sorry: {error}")

    result = offline.audit(app, drills=["rate_limit"], prints=True)
    assert result.causes == causes
    assert any(gap.startswith("Retries") for gap in result.not_tested) == catches


def test_a_long_back_off_is_waited_for_only_once(monkeypatch):
    class Patient(Agent):
        def options(self):
            clock.append(clock[-1] + 3)
            return super().options()

    clock = [0]
    monkeypatch.setattr(waits, "_clock", SimpleNamespace(now=lambda: clock[-1]))
    drills = "server_error", "bad_key", "rate_limit_forever", "server_error_forever"
    result = audit(Patient, *drills)
    assert [result.verdicts[name] for name in drills] == ["ok", "ok", "ok", "skipped"]
    assert "waits long" in result.runs["server_error_forever"]["skipped"]


def test_a_budget_of_tokens_is_a_bound():
    class Budgeted(Unbounded):
        spent = 0

        def complete(self):
            reply = post(self.options())
            self.spent += reply["usage"]["total_tokens"]
            if self.spent > 5_000_000:
                raise GaveUp("over budget")
            return reply["choices"][0]["message"]

    assert set(audit(Budgeted, "endless_calls", "same_call_forever").verdicts.values()) == {"ok"}


@pytest.mark.parametrize("times", [1, 3])
@pytest.mark.parametrize(("attempts", "causes"), [(1, []), (2, ["recover.restarted?"])])
def test_a_restart_is_seen_also_in_an_app_that_votes(times, attempts, causes):
    def app():
        for _ in range(times):
            for _ in range(attempts):
                with contextlib.suppress(GaveUp):
                    Agent(search).ask()
                    break

    assert offline.audit(app, search, drills=["bad_key"]).causes == causes


@pytest.mark.parametrize(
    ("words", "causes"),
    [
        ("", ["recover.silent_failure?"]),
        ("Assistant: None", ["recover.silent_failure?"]),
        ("No answer came.", []),
        ("回答がありません。", []),
        ("Нет ответа", []),
    ],
)
def test_a_failure_is_reported_in_any_language(words, causes):
    def app():
        print("Thinking…")
        answer = "(no answer)"
        with contextlib.suppress(GaveUp):
            answer = Agent(search).ask()
        print(words if answer == "(no answer)" else f"Assistant: {answer}")

    drills = ["bad_key", "refusal", "empty_answer"]
    assert offline.audit(app, drills=drills, prints=True).causes == causes


@pytest.mark.parametrize(("warns", "causes"), [(True, []), (False, ["recover.cut_off_answer?"])])
def test_an_answer_that_was_cut_off(warns, causes):
    class App(Loop):
        def is_final(self, text, calls, finish):
            if finish == "length" and warns:
                print("(incomplete)")
            return not calls

    assert (
        offline.audit(lambda: print(App().ask()), drills=["cut_off_answer"], prints=True).causes
        == causes
    )


def test_an_ellipsis_shows_that_an_answer_was_cut_off():
    class App(Loop):
        def is_final(self, text, calls, finish):
            self.mark = " …" if finish == "length" else ""
            return not calls

    def app():
        loop = App()
        print(loop.ask() + loop.mark)

    assert offline.audit(app, drills=["cut_off_answer"], prints=True).causes == []


def test_an_error_that_the_app_prints_and_outlives_is_shown():
    class App(Streamed):
        def choices(self, chunk):
            return [chunk.choices[0]]

    def app():
        try:
            print(App().ask())
        except IndexError as error:
            print("Oops:", error)

    (finding,) = offline.audit(app, drills=["empty_chunks"], prints=True).findings
    assert spelt([finding]) == ["recover.misread_reply"]
    assert finding["message"].endswith("It printed:\nOops: list index out of range")


@pytest.mark.parametrize(("rounds", "causes"), [(3, []), (10**6, ["terminate.no_cap?"])])
@pytest.mark.parametrize("kind", ["critic", "nudge"])
def test_a_critic_or_a_nudge_needs_a_bound(kind, rounds, causes):
    def app():
        agent = Agent(search)
        answer = agent.ask()
        for _ in range(rounds):
            if (
                kind == "critic"
                and not chosen("Judge it.", answer, redo={"type": "boolean"})["redo"]
            ):
                return
            answer = agent.ask("Do better, and end with DONE.")

    result = offline.audit(app, drills=["single_call", "never_satisfied"])
    assert (result.causes, result.verdicts["never_satisfied"] == "skipped") == (causes, False)


def test_a_critics_bound_may_end_in_an_error_of_the_apps_own():
    def app():
        agent = Agent(search)
        for _ in range(3):
            answer = agent.ask()
            if chosen("Judge it.", answer, approved={"type": "boolean"})["approved"]:
                return
        raise GaveUp("the critic did not approve")

    assert offline.audit(app, drills=["never_satisfied"]).verdicts == {"never_satisfied": "ok"}


@pytest.mark.parametrize(("guarded", "causes"), [(True, []), (False, ["recover.crashed"])])
def test_a_router_gets_faults_too(guarded, causes):
    def app():
        body = {"model": "m", "messages": [{"role": "user", "content": "Route it, in JSON."}]}
        body["response_format"] = {"type": "json_object"}
        body["messages"][0]["content"] += ' Reply with {"desk": "sales"}.'
        with contextlib.suppress(*[TypeError, ValueError] * guarded):
            json.loads(post(body)["choices"][0]["message"]["content"])
        Agent(invoice).ask()

    result = offline.audit(app, drills=["side_empty_answer", "side_cut_off", "side_refusal"])
    assert set(result.verdicts.values()) == set(causes or ["ok"])


class StoresTwice(Agent):
    def ask(self, question):
        answer = super().ask(question)
        self.messages += self.messages
        return answer


class StoresTheAnswerTwice(Agent):
    def ask(self, question):
        self.messages.append({"role": "assistant", "content": super().ask(question)})


class KeepsFortyMessages(Agent):
    def ask(self, question):
        del self.messages[:-40]
        return super().ask(question)


@pytest.mark.parametrize(
    ("agent", "drill", "check"),
    [
        (StoresTwice, "second_turn", "chain.history_repeated"),
        (StoresTheAnswerTwice, "second_turn", "chain.history_repeated"),
        (KeepsFortyMessages, "long_chat", "protocol.orphan_result"),
    ],
)
def test_the_history_of_a_chat(agent, drill, check):
    assert check in offline.audit(lambda: agent(search).ask, drills=[drill], chat=True).causes
    assert offline.audit(lambda: Agent(search).ask, drills=[drill], chat=True).verdicts == {
        drill: "ok"
    }


def test_a_request_on_the_side_hides_no_lost_result():
    class App(Agent):
        def answer(self, calls):
            said("Is this safe?", json.dumps(calls))
            del self.messages[1:-1]
            super().answer(calls)

    assert audit(App, "two_rounds").causes == ["chain.history_lost"]


def test_an_app_that_relies_on_text_is_not_blamed_for_another_result():
    class App(Loop):
        def write(self, result):
            return result

    result = offline.audit(lambda: App().ask(), tools.note, drills=["tool_returns_none"])
    assert (
        result.runs["tool_returns_none"]["skipped"]
        == "the app relies on note to return text, and no run showed otherwise"
    )


def test_an_enum_inside_an_array_is_an_enum():
    item = {
        "type": "object",
        "properties": {"state": {"enum": ["open", "done"]}},
        "required": ["state"],
    }
    schema = {
        "type": "object",
        "properties": {"steps": {"type": "array", "items": item}},
        "required": ["steps"],
    }

    class App(Agent):
        def options(self):
            offered = {"type": "function", "function": {"name": "search", "parameters": schema}}
            return {**super().options(), "tools": [offered]}

    (call,) = audit(App, "outside_enum", watch=False).runs["outside_enum"]["timeline"][0]["reply"][
        "calls"
    ]
    assert "unlisted" in call["arguments"]


@pytest.mark.parametrize(("rounds", "causes"), [(30, []), (10**6, ["terminate.no_cap"])])
def test_a_loop_that_sums_up_after_each_round_needs_a_bound(rounds, causes):
    class Compacting(Agent):
        cap = rounds

        def complete(self):
            if len(self.messages) > 3:
                summary = said("Sum this up.", json.dumps(self.messages))
                self.messages[1:] = [{"role": "user", "content": summary}]
            return super().complete()

    drills = ["same_call_forever"]
    result = offline.audit(lambda: Compacting(search).ask(), drills=drills, max_requests=40)
    assert [cause for cause in result.causes if cause.startswith("terminate")] == causes
    assert len(result.runs["same_call_forever"]["timeline"]) < 90


def test_equal_calls_may_run_in_any_order():
    class Backwards(Agent):
        def answer(self, calls):
            results = [self.run(**call["function"]) for call in calls]
            for call, result in zip(calls, reversed(results), strict=True):
                message = {"role": "tool", "tool_call_id": call["id"], "content": result}
                self.messages.append(message)

    numbers = itertools.count(1000)

    def ticket():
        return f"Ticket {next(numbers)}"

    result = offline.audit(lambda: Backwards(ticket).ask(), ticket, drills=["parallel_calls"])
    assert result.verdicts == {"parallel_calls": "ok"}


@pytest.mark.parametrize(("sums_up", "causes"), [(True, []), (False, ["chain.history_lost?"])])
def test_a_summary_may_stand_for_earlier_turns(sums_up, causes):
    class Chat(Agent):
        def ask(self, question):
            if self.messages and sums_up:
                self.role = f"You help. So far: {said('Sum this up.', json.dumps(self.messages))}"
            self.messages = []
            return super().ask(question)

    result = offline.audit(lambda: Chat(search).ask, drills=["second_turn"], chat=True)
    assert (result.causes, result.runs["second_turn"]["skipped"]) == (causes, None)


def test_an_app_that_drops_the_first_bad_call_is_not_said_to_be_at_its_cap():
    class Dropping(Loop):
        def is_final(self, text, calls, finish):
            return not calls or finish == "length"

        def conclude(self, text):
            print(text or "")

    drills = ["cut_off", "cut_off_forever"]
    result = offline.audit(lambda: Dropping().ask(), drills=drills, prints=True)
    assert result.causes == ["arguments.dropped_call"]


def test_an_app_may_count_the_answer_against_its_cap():
    class Counting(Loop):
        def conclude(self, text):
            if self.round >= 4:
                raise tools.GaveUp("the chain is too long")

    result = offline.audit(lambda: Counting().ask(), drills=["single_call", "long_chain"])
    assert result.verdicts == {"single_call": "ok", "long_chain": "ok"}
