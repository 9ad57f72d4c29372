"""Loops that keep no list of messages, and write their whole prompt anew for each round."""

import itertools
import json

import pytest

from support import findings_of, slow
from support.agents import Agent, FirstCallOnly, audited, invoice, said, search
from support.tiny import GaveUp

FEW = ["single_call", "endless_calls", "parallel_calls", "cut_off", "tool_returns_zero"]


class Templated(Agent):
    """Its notes stand in the middle of the user's message, so no prompt begins with the last."""

    def ask(self, question="What is the weather?"):
        notes = []
        for step in itertools.islice(itertools.count(1), self.cap):
            self.write(question, step, notes)
            message = self.complete()
            if not message.get("tool_calls"):
                return message.get("content")
            notes += [self.note(**call["function"]) for call in message["tool_calls"]]
        raise GaveUp("too many rounds")

    def note(self, name, arguments):
        return f"{name}({arguments}) gave {json.dumps(self.run(name, arguments), default=str)}"

    def write(self, question, step, notes):
        self.say(f"Task: {question}\nSo far: {' '.join(notes) or 'nothing'}\nWhat is next?")

    def say(self, text):
        self.messages = [{"role": "user", "content": text}]


class Counting(Templated):
    def note(self, name, arguments):
        return json.dumps(self.run(name, arguments), default=str)

    def write(self, question, step, notes):
        self.say(f"Step {step} of {self.cap}. Task: {question} Results: {' '.join(notes[-8:])}")


class InTheSystemPrompt(Templated):
    def write(self, question, step, notes):
        self.role = f"You help. Your notes: {' '.join(notes)}. Use a tool, or give the answer."
        self.say(question)


class FactsInTheSystemPrompt(Counting):
    def write(self, question, step, notes):
        self.role = "You help. Known facts:\n" + "\n".join(notes)
        self.say(question)


class StateAsJson(Counting):
    def write(self, question, step, notes):
        self.say(json.dumps({"seen": notes, "goal": question}))


class LastResultOnly(Counting):
    def write(self, question, step, notes):
        self.say(f"Goal: {question}\nLast seen: {notes[-1] if notes else 'none yet'}\nWhat next?")


class Digesting(Counting):
    """The audit's summaries are all alike, and so are this loop's prompts."""

    def write(self, question, step, notes):
        try:
            digest = said("Condense these notes.", " ".join(notes)) if notes else ""
        except OSError as error:
            raise GaveUp(error) from None
        self.say(f"Question: {question}\nNotes: {digest}")


TEMPLATED = [
    Templated,
    Counting,
    InTheSystemPrompt,
    FactsInTheSystemPrompt,
    StateAsJson,
    LastResultOnly,
    Digesting,
]


@pytest.mark.parametrize("agent", TEMPLATED)
@pytest.mark.parametrize("drills", [FEW, slow([])], ids=["few", "all"])
def test_a_prompt_from_a_template_is_one_conversation(agent, drills):
    result = audited(lambda _: agent(search, invoice).ask(), tools=[search, invoice], drills=drills)
    assert result.ret == 0, result.stdout.str()
    assert "skipped" not in {result.verdicts[name] for name in FEW}


@pytest.mark.parametrize("agent", [Templated, InTheSystemPrompt])
def test_also_in_a_scenario_if_it_names_the_call(agent):
    calls = [{"call": "search", "args": {"query": query}} for query in ("rain", "snow")]
    found = findings_of(lambda: agent(search).ask(), *calls, {"say": "Wet."})
    assert found == ["dispatch.result_in_prompt?"]


def test_its_bugs_are_found():
    class Unbounded(Templated):
        cap = None

        def note(self, name, arguments):
            return super().note(name, json.dumps(json.loads(arguments)))

    result = audited(lambda _: Unbounded(search).ask(), drills=[*FEW[:4], "same_call_forever"])
    errors = [cause for cause in result.causes if not cause.endswith("?")]
    assert sorted(errors) == ["arguments.crashed_on_syntax", "terminate.no_cap"]


def test_a_template_that_never_gets_its_notes_is_one_cause():
    class Unfilled(Templated):
        def write(self, question, step, notes):
            self.say(f"Task: {question}\nSo far: {{notes}}\nStep {step} of {self.cap}.")

    drills = ["single_call", "endless_calls", "text_with_calls", "unknown_tool"]
    assert audited(lambda _: Unfilled(search).ask(), drills=drills).causes == [
        "dispatch.unanswered_call"
    ]


class Strict(Agent):
    def run(self, name, arguments):
        try:
            self.parse(arguments)
        except ValueError:
            raise GaveUp("the reply was cut off") from None
        return super().run(name, arguments)


def side_by_side(agent):
    """Three agents with nearly one prompt take turns, and the first to give up ends them all."""
    agents = [agent(search) for _ in range(3)]
    for each, city in zip(agents, ("Oslo", "Rome", "Lima"), strict=True):
        each.messages.append({"role": "user", "content": f"Tell me all about the rain in {city}."})
    for _ in range(6):
        replies = [(each, each.complete()) for each in agents]
        agents = [each for each, reply in replies if reply.get("tool_calls")]
        for each, reply in replies[::-1]:
            each.messages.append(reply)
            each.answer(reply.get("tool_calls") or ())
    if agents:
        raise GaveUp("too many rounds")


@pytest.mark.parametrize(
    ("agent", "causes"), [(Strict, []), (FirstCallOnly, ["protocol.unanswered_call"])]
)
def test_agents_side_by_side_are_not_taken_for_one(agent, causes):
    result = audited(lambda _: side_by_side(agent), drills=[*FEW[:4], "server_error_forever"])
    assert result.causes == causes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("opening", "words"),
    [("Help me.", "the same opening request"), ("Step {}. Help me.", "went on with none")],
)
def test_a_loop_that_forgets_all_and_never_stops_is_stopped_with_one_cause(opening, words):
    class Forgetful(Templated):
        cap = 2000

        def write(self, question, step, notes):
            self.say(opening.format(step))

    result = audited(lambda _: Forgetful(search).ask(), drills=["single_call"])
    assert result.causes == ["terminate.no_cap"]
    assert words in result.runs[0]["findings"][0]["message"]
