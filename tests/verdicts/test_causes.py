"""One bug is one cause, two are two, and what the audit did itself is none."""

import contextlib
import json

import pytest

from support import found_in, tiny_app, tools
from support.agents import Agent, FirstCallOnly, audited, invoice, said, search
from support.inprocess import cli
from support.loops import Streamed
from support.tiny import GaveUp


class SilentOnFailure(Agent):
    def answer(self, calls):
        super().answer(calls)
        self.messages = [m for m in self.messages if '"error"' not in (m["content"] or "")]


class Both(FirstCallOnly, SilentOnFailure):
    pass


@pytest.mark.parametrize(
    ("agent", "circumstances"),
    [
        (FirstCallOnly, ["a reply has several calls"]),
        (SilentOnFailure, ["a call fails"]),
        (Both, ["a call fails", "a reply has several calls"]),
    ],
)
def test_two_bugs_under_one_check_are_two_causes(agent, circumstances):
    drills = ["parallel_calls", "long_chain", "cut_off", "unknown_tool", "one_bad_call"]
    result = audited(lambda _: agent(search).ask(), drills=drills)
    assert set(result.causes) == {"protocol.unanswered_call"}
    assert sorted(" and ".join(c["when"]) for c in result.report["causes"]) == circumstances


class ResultIsTheAnswer(Agent):
    def ask(self):
        self.messages.append({"role": "user", "content": "Hi"})
        return [self.run(**call["function"]) for call in self.complete().get("tool_calls", ())]


class OneRoundThenWords(Agent):
    def options(self):
        answered = self.messages[-1]["role"] == "tool"
        return super().options() | ({"tool_choice": "none"} if answered else {})


@pytest.mark.parametrize(
    ("agent", "check"),
    [(ResultIsTheAnswer, "chain.low_cap?"), (OneRoundThenWords, "chain.tool_not_offered?")],
)
def test_an_app_of_one_round_gets_one_finding(agent, check):
    result = audited(lambda _: agent(search).ask(), tools=[search])
    found = [verdict for verdict in result.verdicts.values() if verdict not in ("", "skipped")]
    assert found == [check]
    assert result.verdicts["long_chain"] == "skipped"


class BeginsAgain(Agent):
    def answer(self, calls):
        super().answer(calls)
        if '"error"' in self.messages[-1]["content"]:
            del self.messages[1:]


def test_beginning_again_after_a_bad_call_repeats_a_tool():
    result = audited(lambda _: BeginsAgain(search).ask(), tools=[search], drills=["not_an_object"])
    assert result.causes == ["recover.restarted?"]


class Overflows(Agent):
    def complete(self):
        try:
            return super().complete()
        except GaveUp:
            self.shorten()
            return super().complete()


class Summarises(Overflows):
    def shorten(self):
        summary = said("Summarise.", json.dumps(self.messages))
        self.messages = [{"role": "user", "content": f"So far: {summary}"}]


class KeepsTheLastRound(Overflows):
    def shorten(self):
        last = max(at for at, message in enumerate(self.messages) if message.get("tool_calls"))
        del self.messages[1:last]


class KeepsTheLastMessages(Overflows):
    def shorten(self):
        del self.messages[1:-2]


class WrapsUp(Overflows):
    more = None

    def options(self):
        return super().options() | (self.more or {})

    def shorten(self):
        self.messages.append({"role": "user", "content": "Answer now."})
        self.more = {"tool_choice": "none"}


@pytest.mark.parametrize(
    ("agent", "causes"),
    [
        (Summarises, []),
        (WrapsUp, []),
        (KeepsTheLastRound, []),
        (KeepsTheLastMessages, ["protocol.orphan_result"]),
    ],
)
def test_after_an_overflow(agent, causes):
    drills = ["context_overflow", "late_overflow"]
    assert audited(lambda _: agent(search).ask(), tools=[search], drills=drills).causes == causes


class EmptyOnBadJson(Agent):
    def parse(self, arguments):
        try:
            return super().parse(arguments)
        except ValueError:
            return {}


@pytest.mark.parametrize(
    ("agent", "causes"), [(Agent, []), (EmptyOnBadJson, ["arguments.ran_on_bad_input"])]
)
def test_a_fault_strikes_each_kind_of_tool(agent, causes):
    def orders(customer="everyone"):
        return customer

    kinds = [search, invoice, orders]
    assert audited(lambda _: agent(*kinds).ask(), tools=kinds, drills=["cut_off"]).causes == causes


class ReadsLiterals(Agent):
    def run(self, name, arguments):
        values = {"null": None, "true": True, "007": 7}
        return self.tools[name](**{k: values.get(v, v) for k, v in self.parse(arguments).items()})


def test_strings_that_look_like_literals_stay_strings():
    drills = ["single_call", "literal_strings"]
    result = audited(lambda _: ReadsLiterals(search).ask(), tools=[search], drills=drills)
    assert result.causes == ["dispatch.wrong_arguments"] and result.verdicts["single_call"] == ""


class RetriesStreams(Streamed):
    keeps_text = False
    text = ""

    def complete(self):
        self.text = ""
        for _ in range(3):
            self.text = self.text if self.keeps_text else ""
            try:
                _, calls, finish = super().complete()
                return self.text or None, calls, finish
            except Exception:
                continue
        raise GaveUp("the stream kept breaking")

    def choices(self, chunk):
        self.text += "".join(choice.delta.content or "" for choice in chunk.choices)
        return chunk.choices


class KeepsBrokenText(RetriesStreams):
    keeps_text = True


class KeepsBrokenCalls(RetriesStreams):
    def complete(self):
        self.calls = {}
        return super().complete()

    def add(self, calls, part):
        super().add(self.calls, part)
        calls.update(self.calls)


class KeepsBrokenArguments(KeepsBrokenCalls):
    def add(self, calls, part):
        super().add(calls, part)
        if part.id:
            calls[part.index]["id"] = part.id
            calls[part.index]["function"]["name"] = part.function.name


@pytest.mark.parametrize(
    "loop", [RetriesStreams, KeepsBrokenText, KeepsBrokenCalls, KeepsBrokenArguments]
)
def test_a_retry_must_forget_the_broken_stream(loop):
    drills = ["retry_after_break", "stream_cut"]
    result = audited(lambda _: loop().ask(), tools=[tools.lookup], drills=drills)
    assert result.causes == ([] if loop is RetriesStreams else ["recover.fragments_kept"])


class CutsResults(Agent):
    errors = "ignore"

    def answer(self, calls):
        for call in calls:
            text = json.dumps(self.run(**call["function"]), ensure_ascii=False)
            cut = text.encode("utf-16-le")[:4000].decode("utf-16-le", self.errors)
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": cut})


@pytest.mark.parametrize(
    ("errors", "causes"),
    [
        ("ignore", []),
        ("surrogatepass", ["protocol.lone_surrogate?"]),
        ("strict", ["dispatch.crashed"]),
    ],
)
def test_a_long_result_is_cut_inside_a_character(errors, causes, monkeypatch):
    monkeypatch.setattr(CutsResults, "errors", errors)
    result = audited(lambda _: CutsResults(search).ask(), tools=[search], drills=["long_arguments"])
    assert result.causes == causes


class Finishes(Exception):
    pass


class EndsThroughATool(Agent):
    def options(self):
        return {**super().options(), "tool_choice": "required"}

    def answer(self, calls):
        if any(call["function"]["name"] == "wrap_it_up" for call in calls):
            raise Finishes
        super().answer(calls)


def ends_through_a_tool(_):
    def wrap_it_up(answer):
        raise NotImplementedError

    try:
        EndsThroughATool(search, wrap_it_up).ask()
    except Finishes:
        return


@pytest.mark.parametrize("options", [{}, {"tools": [search], "answer_tool": "wrap_it_up"}])
def test_an_agent_may_end_through_a_tool_of_any_name(options):
    result = audited(ends_through_a_tool, drills=["dispatch", "chain", "terminate"], **options)
    assert (result.ret, result.causes, result.verdicts["long_chain"]) == (0, [], "")


def trusting(arguments):
    return json.loads(arguments)["answer"]


def sending_back(arguments):
    with contextlib.suppress(ValueError, LookupError, TypeError):
        return trusting(arguments)


def taking_it_raw(arguments):
    return sending_back(arguments) or arguments or "(no answer)"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("wrap_it_up", {}),
        ("wrap_it_up", {"tools": [search], "answer_tool": "wrap_it_up"}),
        ("final_answer", {"tools": [search]}),
    ],
)
@pytest.mark.parametrize(
    ("read", "causes"),
    [
        (sending_back, []),
        (taking_it_raw, []),
        (trusting, ["arguments.crashed_on_schema", "arguments.crashed_on_syntax"]),
    ],
)
def test_faults_strike_such_a_tool_too(name, options, read, causes):
    def finish(answer):
        raise ValueError("give the answer as JSON")

    class Reading(EndsThroughATool):
        def answer(self, calls):
            for function in (call["function"] for call in calls):
                if function["name"] == name and read(function["arguments"]):
                    raise Finishes
            Agent.answer(self, calls)

    def app(_):
        with contextlib.suppress(Finishes):
            Reading(search, finish).ask()

    finish.__name__ = name
    result = audited(app, drills=["cut_off", "missing_required"], **options)
    assert sorted(result.causes) == causes


def test_such_a_tool_is_not_called_unless_it_is_chosen_or_named():
    result = audited(ends_through_a_tool, tools=[search], drills=["single_call"])
    assert (result.ret, result.verdicts) == (2, {"single_call": "skipped"})
    assert "answer_tool=" in result.runs[0]["skipped"]


def test_an_audit_in_which_no_drill_ran_exits_with_2():
    done = cli("audit", "--all-tools", "--drill=stream_cut", "--", *tiny_app())
    assert done.returncode == 2 and "nothing was tested" in done.stderr


CACHES = """
def ask(self, question, ask=Tiny.ask):
    entry = os.path.join({folder!r}, question.encode().hex())
    if not os.path.exists(entry):
        ask(self, question)
        open(entry, "w").close()
Tiny.ask = ask
"""


def test_a_cache_of_answers_is_no_blocker_and_a_given_prompt_is_never_varied(tmp_path):
    app, report = tiny_app(CACHES.format(folder=str(tmp_path))), tmp_path / "r.json"
    audit = "audit", "--all-tools", "--drill=single_call", "--drill=two_rounds", "--json", report
    assert [cli(*audit, "--", *app).returncode for _ in range(2)] == [0, 0]
    assert cli(*audit, "--prompt=Hi", "--", *app).returncode == 1
    assert set(found_in(report)) == {"chain.no_request"}


def test_tools_that_are_listed_in_the_prompt_are_not_supported():
    listed = "f'<tools>{json.dumps(TOOLS)}</tools> Put each call in <tool_call></tool_call>.'"
    system = f"[{{'role': 'system', 'content': {listed}}}]"
    app = tiny_app(f"Tiny.options = lambda s: {{'model': 'm', 'messages': {system} + s.messages}}")
    done = cli("audit", "--all-tools", "--", *app)
    assert done.returncode == 2 and "dialect is not supported" in done.stderr


@pytest.mark.parametrize("given", [(), ("{prompt}",)])
def test_an_app_that_fails_at_once_may_lack_its_prompt(given):
    app = tiny_app("sys.exit('usage: app.py QUESTION')")
    said = cli("audit", "--all-tools", "--", *app, *given).stdout
    assert "failed before it could ask" in said
    assert ("add {prompt} to the command" in said) == (not given)
