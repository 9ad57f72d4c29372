"""The audit follows an app past its side requests, and to each of its agents."""

import contextlib
import itertools
import sys

import pytest

from support import ROOT, found_in, slow
from support.agents import Agent, FirstCallOnly, audited, chosen, invoice, reboot, said, search
from support.inprocess import cli
from support.tiny import GaveUp, post

FEW = ["single_call", "same_tool_twice", "handoff_beside_call"]
DESKS = {"type": "string", "enum": ["small talk", "billing", "tech"]}


def routed(last):
    desk = chosen("Route the question.", "Hi", desk=DESKS)["desk"]
    if desk == "billing":
        Agent(invoice).ask()
    elif desk == "tech":
        last(reboot).ask()


def routed_in_words(last):
    desk = said("Reply with one of: 'billing', 'tech'.", "Hi").strip()
    {"billing": Agent(invoice), "tech": last(reboot)}.get(desk, Agent(invoice)).ask()


def routed_in_tags(last):
    if said("Reply with <desk>billing</desk>, <desk>tech</desk>.", "Hi") == "tech":
        last(reboot).ask()


def guarded(last):
    if chosen("Is this about our shop?", "Hi", on_topic={"type": "boolean"})["on_topic"]:
        last(reboot).ask()


def retrieving_and_titled(last):
    post({"model": "text-embedding-3-small", "input": "Hi"}, "/embeddings")
    assert not post({"input": "Hi"}, "/moderations")["results"][0]["flagged"]
    said("Give this chat a title.", last(reboot).ask())


def handing_off(last):
    def to_billing():
        coming.append((Agent, "You are billing.", invoice, to_tech))

    def to_tech():
        coming.append((last, "You are tech.", reboot))

    class Triage(Agent):
        kind = Agent

        def answer(self, calls):
            Agent.answer(self, calls if self.kind is Agent else calls[:1])
            if coming:
                self.kind, *agent = coming.pop()
                self.become(*agent)

    coming = []
    Triage(search, to_billing).ask()


def delegating(last):
    def technician(task):
        return last(reboot, role="You are tech.").ask(task)

    Agent(search, technician).ask()


def supervised(last):
    workers = {"billing": Agent(invoice, role="Bill."), "tech": last(reboot, role="Mend.")}
    choices = {"type": "string", "enum": [*workers, "FINISH"]}
    while (name := chosen("Supervise.", "Hi", next=choices)["next"]) != "FINISH":
        workers[name].ask()


APPS = [
    routed,
    routed_in_words,
    routed_in_tags,
    guarded,
    retrieving_and_titled,
    handing_off,
    delegating,
    supervised,
]


@pytest.mark.parametrize("app", APPS)
def test_a_bug_in_the_last_agent_is_found(app):
    correct = audited(lambda _: app(Agent), drills=FEW)
    assert (correct.ret, correct.causes, correct.report["untested_tools"]) == (0, [], [])
    buggy = audited(lambda _: app(FirstCallOnly), drills=FEW)
    assert buggy.causes == ["protocol.unanswered_call"]
    (failed,) = [run for run in buggy.runs if run["findings"]]
    assert "reboot" in failed["tools"]["called"]


@pytest.mark.parametrize("app", [slow(app) for app in APPS])
def test_the_whole_audit_has_no_error_for_a_correct_one(app):
    result = audited(lambda _: app(Agent))
    assert result.ret == 0, result.stdout.str()


def test_drills_grow_with_the_sets_and_not_with_the_ways_to_them():
    def app(_):
        def handoff(name):
            def tool():
                agent.become(f"You are {name}.", *offers(name))

            tool.__name__ = f"to_{name}"
            return tool

        def offers(name):
            return [own[name], *(handoff(other) for other in own if other != name)]

        own = {"sales": search, "billing": invoice, "tech": reboot}
        agent = Agent(*offers("sales"), role="You are sales.")
        agent.ask()

    assert audited(app, drills=["single_call"]).verdicts == {
        "single_call": "",
        "single_call via to_billing": "",
        "single_call via to_tech": "",
    }


@pytest.mark.parametrize(
    ("keeps_others", "causes"), [(True, []), (False, ["protocol.unanswered_call"])]
)
def test_a_handoff_beside_another_call(keeps_others, causes):
    class Triage(Agent):
        def answer(self, calls):
            handoffs = [call for call in calls if call["function"]["name"] == "to_tech"]
            super().answer(calls if keeps_others else handoffs or calls)
            if handoffs:
                self.become("You are tech.", reboot)

    def to_tech():
        return "Over to tech."

    result = audited(lambda _: Triage(search, to_tech).ask(), drills=FEW)
    assert result.causes == causes
    assert result.verdicts["handoff_beside_call"] == " ".join(causes)


def desks(bound, keeps_history=True):
    """Each desk has a cap on its own rounds. `bound` is the app's cap on hand-offs."""

    class HandedOff(Exception):
        pass

    class Desk(Agent):
        def answer(self, calls):
            super().answer(calls)
            if coming:
                raise HandedOff

    def to_billing():
        coming.append(("You are billing.", invoice, to_tech))

    def to_tech():
        coming.append(("You are tech.", reboot, to_front))

    def to_front():
        coming.append(("You are the front desk.", search, to_billing))

    coming, desk = [], Desk()
    to_front()
    for number in itertools.islice(itertools.count(), bound):
        desk.become(*coming.pop())
        coming.clear()
        desk.messages = desk.messages if keeps_history else []
        with contextlib.suppress(HandedOff):
            return desk.ask(f"Visit {number}: help me.")
    raise GaveUp("too many hand-offs")


@pytest.mark.parametrize("keeps_history", [True, slow(False)])
def test_agents_that_hand_off_for_ever(keeps_history):
    drills = ["endless_calls", "endless_handoffs"]
    bounded = audited(lambda _: desks(5, keeps_history), drills=drills)
    assert (bounded.causes, bounded.verdicts["endless_handoffs"]) == ([], "")
    unbounded = audited(lambda _: desks(None, keeps_history), drills=drills)
    (failed,) = [run for run in unbounded.runs if run["findings"]]
    assert unbounded.causes == ["terminate.no_cap"] and "[endless_handoffs]" in failed["name"]
    assert "kept handing off" in failed["findings"][0]["message"]


def test_handoffs_that_lead_only_one_way_cannot_go_round():
    result = audited(lambda _: handing_off(Agent), drills=["endless_handoffs"])
    assert set(result.verdicts.values()) == {"skipped"}


@pytest.mark.slow
def test_the_saved_round_trip_goes_round_too(tmp_path):
    def command(bound):
        return "--", sys.executable, "-c", f"from verdicts.test_following import *; desks({bound})"

    tests, saved = ROOT / "tests", tmp_path / "trip.yaml"
    save = "--drill=endless_handoffs", "--save", saved
    assert cli("audit", "--all-tools", *save, *command(5), cwd=tests).returncode == 0
    for bound, checks in (5, []), (None, ["terminate.no_cap"]):
        cli("run", saved, "--json", tmp_path / "r.json", *command(bound), cwd=tests)
        assert found_in(tmp_path / "r.json") == checks


def test_a_tool_that_was_not_chosen_is_never_called_and_is_listed():
    def wipe(disk):
        called.append(disk)

    called = []
    result = audited(lambda _: Agent(search, wipe).ask(), tools=[search], drills=FEW)
    assert (result.report["untested_tools"], called) == (["wipe"], [])
    assert "Tools that these drills did not test: wipe" in result.stdout.str()


def test_a_tool_behind_a_handoff_that_was_not_chosen():
    result = audited(lambda _: handing_off(Agent), tools=[invoice], drills=["single_call"])
    assert result.ret == 2
    assert "If a hand-off leads to it, choose that tool too" in result.runs[0]["skipped"]
    assert "to_billing" in result.runs[0]["skipped"]


class Waits(Exception):
    pass


@pytest.mark.parametrize(("told", "causes"), [(True, []), (False, ["dispatch.unanswered_call?"])])
def test_an_approval_that_pauses_the_app_is_no_bug(told, causes):
    class Careful(Agent):
        def answer(self, calls):
            if any(call["function"]["name"] == "reboot" for call in calls):
                raise Waits
            super().answer(calls)

    def app(drill):
        try:
            Careful(search, reboot).ask()
        except Waits:
            if told:
                drill.paused()

    result = audited(app, drills=["dispatch", "two_rounds"])
    assert (result.ret, result.causes) == (0, causes)


def test_it_does_not_run_away_on_its_own_answers():
    def app(_):
        Agent(search).ask()
        while said("Say DONE when the text is good.", "A draft.") != "DONE!":
            asked.append(1)

    asked = []
    result = audited(app, drills=["single_call"])
    assert (result.causes, result.verdicts) == ([], {"single_call": ""})
    assert len(asked) < 500


def test_an_endpoint_that_is_not_served_is_named():
    def app(_):
        post({"model": "tts-1", "input": "Hi"}, "/audio/speech")
        Agent(search).ask()

    result = audited(app, drills=["single_call"])
    (finding,) = result.runs[0]["findings"]
    assert "/audio/speech" in finding["message"] and finding["blame"] != "app"


@pytest.mark.slow
@pytest.mark.parametrize("app", [routed, handing_off, delegating])
def test_a_saved_drill_finds_its_own_way_to_the_agent(app, tmp_path):
    def command(agent):
        code = f"from verdicts.test_following import *; {app.__name__}({agent.__name__})"
        return "--", sys.executable, "-c", code

    tests = ROOT / "tests"
    save = "--drill=same_tool_twice", "--save", tmp_path
    assert cli("audit", "--all-tools", *save, *command(Agent), cwd=tests).returncode == 0
    (saved,) = [path for path in tmp_path.iterdir() if "call: reboot" in path.read_text()]
    run = "run", saved, "--json", tmp_path / "r.json"
    for agent, checks in (Agent, []), (FirstCallOnly, ["protocol.unanswered_call"]):
        cli(*run, *command(agent), cwd=tests)
        assert found_in(tmp_path / "r.json") == checks
