"""A second turn and a second user: the history that an app keeps must stay valid, and its own."""

import asyncio

import pytest

from support import found_in, tiny_app
from support.agents import Agent, audited, invoice, said, search
from support.inprocess import cli, run_pytest
from support.tiny import GaveUp

TURNS = [
    "second_turn",
    "turn_after_long_chain",
    "turn_after_cap",
    "turn_after_error",
    "turn_after_bad_call",
    "turn_after_empty_answer",
    "turn_after_interrupt",
    "two_users",
]


class Chat(Agent):
    cap = 4

    def __init__(self):
        super().__init__(search)

    def ask(self, question):
        start = len(self.messages)
        try:
            return super().ask(question)
        except BaseException as error:
            self.repair(start, error)
            raise

    def repair(self, start, error):
        del self.messages[start:]


class Delegates(Chat):
    """Its sub-agent gets the same words from the audit in each turn."""

    def __init__(self):
        def research(topic):
            return Agent(invoice, role="You research.").ask(topic)

        Agent.__init__(self, research)


class RewritesTheQuestion(Chat):
    def ask(self, question):
        return super().ask(said("Make this question stand alone.", question))


class KeepsNoAnswers(Chat):
    def ask(self, question):
        self.messages = [m for m in self.messages if m["role"] == "user"]
        return super().ask(question)


class SavesNoResults(Chat):
    def ask(self, question):
        self.messages = [m for m in self.messages if m["role"] != "tool"]
        return super().ask(question)


class KeepsTenMessages(Chat):
    def ask(self, question):
        del self.messages[:-10]
        return super().ask(question)


class CapLeavesCallsOpen(Chat):
    def at_cap(self):
        self.messages.append(self.complete())
        return "I gave up."


class UndoesOneMessage(Chat):
    """After a failed request it takes the question back. In mid-chain that is a result."""

    def repair(self, start, error):
        if "API answered" in str(error):
            self.messages.pop()
        else:
            super().repair(start, error)


class BadCallEndsTheTurn(Chat):
    def answer(self, calls):
        try:
            for call in calls:
                self.parse(call["function"]["arguments"])
        except ValueError:
            raise GaveUp("bad call") from None
        super().answer(calls)

    def repair(self, start, error):
        if str(error) != "bad call":
            super().repair(start, error)


class KeepsAnEmptyReply(Chat):
    def ask(self, question):
        answer = super().ask(question)
        if answer == "(no answer)":
            self.messages[-1] = {"role": "assistant", "content": None}
        return answer


class RepairsOnlyErrors(Chat):
    def repair(self, start, error):
        if isinstance(error, Exception):
            super().repair(start, error)


def failures(new_chat, drills=TURNS):
    result = audited(
        lambda drill: drill.converse(lambda: new_chat().ask), tools=[search], drills=drills
    )
    assert "skipped" not in result.verdicts.values()
    return {name: found for name, found in result.verdicts.items() if found}


def test_a_correct_chat():
    assert failures(Chat) == {}


@pytest.mark.parametrize(
    ("chat", "drill", "check"),
    [
        (KeepsTenMessages, "turn_after_long_chain", "protocol.orphan_result"),
        (CapLeavesCallsOpen, "turn_after_cap", "protocol.unanswered_call"),
        (UndoesOneMessage, "turn_after_error", "protocol.unanswered_call"),
        (BadCallEndsTheTurn, "turn_after_bad_call", "protocol.unanswered_call"),
        (KeepsAnEmptyReply, "turn_after_empty_answer", "protocol.null_content"),
        (RepairsOnlyErrors, "turn_after_interrupt", "protocol.unanswered_call"),
    ],
)
def test_a_turn_that_went_wrong_must_not_spoil_the_next(chat, drill, check):
    assert failures(chat) == {drill: check}


def test_a_good_turn_with_calls_must_be_kept_whole():
    found = failures(SavesNoResults, ["single_call", "second_turn"])
    assert found == {"second_turn": "protocol.unanswered_call"}


def test_two_users_must_not_share_a_history():
    def app(drill):
        shared = Chat()
        drill.converse(lambda: shared.ask)

    result = audited(app, drills=["second_turn", "two_users"])
    assert result.verdicts == {"second_turn": "", "two_users": "chain.mixed_history"}


def test_an_app_that_forgets_the_first_turn_only_warns():
    found = audited(
        lambda drill: drill.converse(lambda: lambda text: Chat().ask(text)), drills=["second_turn"]
    )
    assert found.causes == ["chain.history_lost?"]


def test_an_answer_that_is_never_kept_warns():
    class KeepsNoAnswer(Chat):
        def ask(self, question):
            super().ask(question)
            self.messages.pop()

    assert failures(KeepsNoAnswer, ["second_turn"]) == {"second_turn": "chain.text_dropped?"}


def test_an_app_with_one_turn_skips_them():
    result = audited(lambda _: Chat().ask("Hi"), tools=[search], drills=["single_call", *TURNS])
    assert result.verdicts == {"single_call": "", **dict.fromkeys(TURNS, "skipped")}


def test_with_no_spy_no_tool_is_interrupted():
    result = audited(
        lambda drill: drill.converse(lambda: RepairsOnlyErrors().ask),
        tools=["search"],
        drills=TURNS,
    )
    assert (result.causes, result.verdicts["turn_after_interrupt"]) == ([], "skipped")


@pytest.mark.parametrize("chat", [Chat, SavesNoResults])
@pytest.mark.parametrize("form", ["coroutine", "generator", "async generator"])
def test_a_turn_may_be_async_or_streamed(chat, form):
    def new_user():
        async def coroutine(text):
            await asyncio.to_thread(ask, text)

        def generator(text):
            yield ask(text)

        async def async_generator(text):
            yield await asyncio.to_thread(ask, text)

        ask = chat().ask
        return locals()[form.replace(" ", "_")]

    result = audited(lambda drill: drill.converse(new_user), drills=["second_turn"])
    assert result.verdicts == {"second_turn": "" if chat is Chat else "protocol.unanswered_call"}


def test_an_async_tool_is_cancelled():
    result = run_pytest("""
import asyncio, json, tooldrill
from support.agents import Agent

async def search(query):
    return query

def new_user():
    agent = Agent(search)

    async def send(text):
        agent.messages.append({"role": "user", "content": text})
        while (message := agent.complete()).get("tool_calls"):
            agent.messages.append(message)
            for call in message["tool_calls"]:
                try:
                    result = await search(**json.loads(call["function"]["arguments"]))
                except BaseException as error:
                    seen.append(type(error))
                    raise
                answer = {"role": "tool", "tool_call_id": call["id"], "content": result}
                agent.messages.append(answer)
    return send

seen = []

@tooldrill.audit(tools=[search], drills=["turn_after_interrupt"])
def test_it(drill):
    drill.converse(new_user)

def test_how():
    assert seen == [asyncio.CancelledError]
""")
    result.assert_outcomes(passed=1, failed=1)
    assert [f["check"] for f in result.runs[0]["findings"]] == ["protocol.unanswered_call"]


IN_OTHER_TASKS = """
import asyncio, json, pytest, tooldrill
from support.agents import Agent, search

async def in_a_task(**arguments):
    return search(**arguments)

def in_a_thread(**arguments):
    return asyncio.to_thread(search, **arguments)

def new_user():
    agent = Agent(search)

    async def send(text):
        kept = len(agent.messages)
        agent.messages.append({{"role": "user", "content": text}})
        try:
            while calls := (message := agent.complete()).get("tool_calls"):
                agent.messages.append(message)
                runs = [{run}(**json.loads(call["function"]["arguments"])) for call in calls]
                for call, result in zip(calls, await asyncio.gather(*runs)):
                    answer = {{"tool_call_id": call["id"], "content": json.dumps(result)}}
                    agent.messages.append({{"role": "tool", **answer}})
        except BaseException:
            if {repairs}:
                del agent.messages[kept:]
            raise
    return send

@tooldrill.audit(tools=[search], drills=["turn_after_interrupt"])
def test_it(drill):
    drill.converse(new_user)

@tooldrill.audit(tools=[search], drills=["turn_after_interrupt"])
def test_in_its_own_loop(drill):
    async def main():
        await drill.converse(new_user)
    asyncio.run(main())
"""


@pytest.mark.parametrize("run", ["in_a_task", "in_a_thread"])
@pytest.mark.parametrize("repairs", [True, False])
def test_interrupting_a_sync_tool_of_an_async_app_does_not_end_pytest(run, repairs):
    result = run_pytest(IN_OTHER_TASKS.format(run=run, repairs=repairs))
    result.assert_outcomes(**{"passed" if repairs else "failed": 2})
    found = [(each["check"], each["when"][1]) for each in result.report["causes"]]
    assert found == [("protocol.unanswered_call", "a tool is interrupted")] * (not repairs)


def test_a_history_that_doubles_in_each_turn_ends_the_long_chat_early():
    class Doubles(Chat):
        def ask(self, question):
            stored = self.messages[:]
            super().ask(question)
            self.messages += stored

    result = audited(lambda drill: drill.converse(lambda: Doubles().ask), drills=["long_chat"])
    assert "chain.history_repeated" in result.causes and "test.failed" not in result.causes
    assert len(result.runs[0]["timeline"]) < 25


READS_ON = """
def ask(self, question, ask=Tiny.ask):
    for text in [question, *map(str.strip, sys.stdin)]:
        answer = ask(self, text)
        {after}
    return answer
Tiny.ask = ask
"""


@pytest.mark.parametrize(
    ("after", "checks"),
    [("pass", []), ("del self.messages[2:3]", ["protocol.unanswered_call"])],
)
def test_a_command_takes_turns_on_standard_input(tmp_path, after, checks):
    """It also gets the prompt both ways, and is not blamed for sending it twice."""
    app = tiny_app(READS_ON.format(after=after))
    drills = "--drill=single_call", "--drill=second_turn"
    done = cli("audit", "--all-tools", *drills, "--json", tmp_path / "r.json", "--", *app)
    assert (done.returncode, found_in(tmp_path / "r.json")) == (len(checks), checks)
    assert ("1 passed, 1 failed" if checks else "2 passed") in done.stdout


@pytest.mark.parametrize("chat", [Delegates, RewritesTheQuestion])
def test_the_next_turn_is_no_restart(chat):
    drills = ["turn_after_error", "turn_after_empty_answer"]
    result = audited(lambda drill: drill.converse(lambda: chat().ask), drills=drills)
    assert (result.ret, result.causes) == (0, [])


def test_a_chat_that_keeps_only_the_questions():
    result = audited(lambda drill: drill.converse(lambda: KeepsNoAnswers().ask), drills=TURNS[:1])
    assert result.causes == ["chain.history_lost?"]


def test_a_call_left_open_by_a_failed_turn_gets_that_hint():
    result = audited(
        lambda drill: drill.converse(lambda: UndoesOneMessage().ask), drills=["turn_after_error"]
    )
    assert result.runs[0]["findings"][0]["hint"].startswith("When a turn ends early")
