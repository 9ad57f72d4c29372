"""A prompt that defeats the provider's cache is named in a scenario, in `lint` and in an audit."""

import itertools
import json
import math
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import openai
import pytest

import tooldrill
from support import offline, tiny, upstream
from support.inprocess import cli
from tooldrill.harness.audit import clocks, driver

RULES = "Answer every guest of the hotel politely. " * 150
CHECK = "chain.cache_prefix_changed"
APP = f"""
import os, sys, time, httpx2

names = ["look", *(f"tool_{{letter}}" for letter in "abcdefghij")]
now, rules = time.strftime("It is %H:%M:%S. "), {RULES!r}
system, names = {{
    "clock": (now + rules, names),
    "set": (rules, set(names)),
    "fixed": (rules + now, names),
    "short": (now, names),
}}[sys.argv[1]]
tools = [{{"type": "function", "function": {{"name": name}}}} for name in names]
messages = [{{"role": "system", "content": system}}, {{"role": "user", "content": "Hi"}}]
client = httpx2.Client(base_url=os.environ["OPENAI_BASE_URL"], verify=False)
for _ in range(5):
    body = {{"model": "gpt-5", "messages": messages, "tools": tools}}
    message = client.post("chat/completions", json=body).json()["choices"][0]["message"]
    messages.append(message)
    for call in message.get("tool_calls") or sys.exit(print(message["content"])):
        messages.append({{"role": "tool", "tool_call_id": call["id"], "content": "ok"}})
sys.exit("Too many rounds.")
"""


def chat_with(system_of):
    """Return the findings of two turns, each with its own system prompt."""
    history, numbers = [], itertools.count(1)
    with tooldrill.Drill() as drill:
        drill.play({"say": "One"}, {"user": "More"}, {"say": "Two"})
        for text in ("Hi", "More"):
            history.append({"role": "user", "content": text})
            system = {"role": "system", "content": system_of(next(numbers))}
            reply = openai.OpenAI().chat.completions.create(model="m", messages=[system, *history])
            history.append(reply.choices[0].message)
    return drill.runs[0].findings


def test_a_scenario_shows_the_first_difference_and_its_cost():
    [finding] = chat_with(lambda n: f"It is 10:0{n}. {RULES}")
    assert (finding.check, finding.severity, finding.request) == (CHECK, "warning", 2)
    summary, old, new = finding.message.splitlines()
    assert "system prompt changed since request 1. About 1,600 tokens" in summary
    assert "[-10:01-]" in old and "{+10:02+}" in new


def test_a_clock_after_the_cached_text_is_fine():
    assert chat_with(lambda n: f"{RULES} It is 10:0{n}.") == []


def test_the_difference_shows_no_part_of_a_secret(monkeypatch):
    secret = "Zq7" * 30
    monkeypatch.setenv("HOTEL_API_KEY", secret)
    [finding] = chat_with(lambda n: f"The key is {secret}. It is 10:0{n}. {RULES}")
    assert "Zq7" not in finding.message


def test_lint_compares_the_requests_of_a_cassette(tmp_path):
    def exchange(n):
        messages = [{"role": "system", "content": f"Run {n}. {RULES}"}]
        body = json.dumps({"model": "m", "messages": messages})
        request = {"url": "https://api.test/v1/chat/completions", "body": body}
        reply = json.dumps(upstream.completion("Hello"))
        return {"request": request, "response": {"status": 200, "body": reply}}

    (tmp_path / "tape.json").write_text(json.dumps({"interactions": [exchange(1), exchange(2)]}))
    assert CHECK in cli("lint", tmp_path / "tape.json").stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "words"),
    [
        ("clock", "The system prompt changed since an earlier run."),
        ("set", "The order of the tools changed since an earlier run."),
        ("fixed", ""),
        ("short", ""),
    ],
)
def test_an_audit_compares_a_later_run_with_the_control_run(variant, words, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    (tmp_path / "app.py").write_text(APP)
    options = "--tool", "look", "--drill", "prompt_cache", "--json", tmp_path / "report.json"
    cli("audit", *options, "--", sys.executable, tmp_path / "app.py", variant)
    [run] = json.loads((tmp_path / "report.json").read_text())["runs"]
    assert [found["message"][: len(words)] for found in run["findings"]] == [words] * bool(words)
    assert bool(run["skipped"]) == (variant == "short")


def audit_at(moment, system_of, monkeypatch):
    """Audit an app on a clock that begins at `moment` and that the audit's waits move on.

    Returns the findings' checks, and whether the audit waited for longer than a second.
    """
    waits = [0]

    class Clock(datetime):
        @classmethod
        def now(cls):
            return moment + timedelta(seconds=math.ceil(sum(waits)))

    def app():
        chat = tiny.Tiny()
        chat.messages.append({"role": "system", "content": system_of(Clock.now())})
        chat.ask()

    monkeypatch.setattr(clocks, "datetime", Clock)
    event = SimpleNamespace(wait=waits.append)
    monkeypatch.setattr(driver, "threading", SimpleNamespace(Event=lambda: event))
    found = offline.audit(app, "lookup", drills=["prompt_cache"]).findings
    return [finding["check"] for finding in found], sum(waits) > 1


@pytest.mark.parametrize(
    ("system_of", "is_lost"),
    [
        (lambda now: f"It is {now:%H:%M}. {RULES}", True),
        (lambda now: f"Now: {now:%A, %B %d at %-I:%M %p}\n{RULES}", True),
        (lambda now: f"{now.astimezone(UTC).isoformat(timespec='minutes')} {RULES}", True),
        (lambda now: f"{now + timedelta(hours=7):%Y-%m-%d %H:%M} in Tokyo. {RULES}", True),
        (lambda now: f"{RULES} It is {now:%H:%M}.", False),
        (lambda now: f"Today is {now:%Y-%m-%d}. {RULES}", False),
        (lambda now: f"Breakfast is from 6:30 to 10:30. {RULES}", False),
    ],
)
def test_an_audit_waits_for_a_clock_without_seconds_only_where_it_costs(
    system_of, is_lost, monkeypatch
):
    checks, waited = audit_at(datetime(2031, 5, 6, 14, 30, 10), system_of, monkeypatch)
    assert (checks, waited) == ([CHECK] * is_lost, is_lost)


def test_a_fixed_time_that_happens_to_be_the_present_one_is_no_finding(monkeypatch):
    system = f"Rooms are ready from 14:30. {RULES}"
    assert audit_at(datetime(2031, 5, 6, 14, 30), lambda _: system, monkeypatch) == ([], True)
