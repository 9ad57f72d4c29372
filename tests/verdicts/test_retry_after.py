"""An app must wait as long as a 429 tells it to."""

import os
import re
import subprocess
import sys
import time
from unittest.mock import patch

import httpx2
import openai
import pytest

import tooldrill
from support import findings_of
from support.wire import SAMPLES
from tooldrill.harness.reports import to_data
from tooldrill.mockserver.faults import failures

EARLY = ["recover.ignored_retry_after?"]
LIMITED = {"say": "Hello", "fault": "retry_after"}
MESSAGES = [{"role": "user", "content": "Hi"}]
IMPATIENT = """
import openai
client, messages = openai.OpenAI(max_retries=0), [{"role": "user", "content": "Hi"}]
tools = [{"type": "function", "function": {"name": "look"}}]
for _ in range(6):
    try:
        reply = client.chat.completions.create(model="m", messages=messages, tools=tools)
    except openai.RateLimitError:
        continue
    if not (calls := reply.choices[0].message.tool_calls):
        break
    messages.append(reply.choices[0].message)
    messages += [{"role": "tool", "tool_call_id": call.id, "content": "ok"} for call in calls]
"""


def named_wait(reply):
    if details := reply.json()["error"].get("details"):
        return float(details[0]["retryDelay"].removesuffix("s"))
    return float(reply.headers["retry-after"])


def retrying(form="tools", *, waits, statuses=None):
    """An app that makes three attempts."""

    def app():
        request = SAMPLES[form](False)
        url = os.environ["OPENAI_BASE_URL"].removesuffix("/v1") + request.path
        for _ in range(3):
            reply = httpx2.post(url, content=request.body, verify=False)
            (statuses if statuses is not None else []).append(reply.status_code)
            if reply.status_code != 429:
                return
            time.sleep(named_wait(reply) * waits)
        raise RuntimeError("The model is busy.")

    return app


@pytest.fixture
def wait_of(monkeypatch):
    return lambda seconds: monkeypatch.setattr(failures, "WAIT_SECONDS", seconds)


each_api = pytest.mark.parametrize("form", ["tools", "responses", "anthropic", "gemini"])


@each_api
def test_retries_inside_the_wait_are_refused_and_named(form, wait_of):
    wait_of(60)
    statuses = []
    assert findings_of(retrying(form, waits=False, statuses=statuses), LIMITED) == EARLY
    assert statuses == [429] * 3


@each_api
def test_a_retry_after_the_wait_is_answered(form, wait_of):
    wait_of(0.2)
    statuses = []
    assert findings_of(retrying(form, waits=True, statuses=statuses), LIMITED) == []
    assert statuses == [429, 200]


def test_the_official_sdk_waits_and_the_timeline_shows_it(wait_of):
    wait_of(0.2)
    with tooldrill.Drill() as drill:
        drill.play(LIMITED)
        openai.OpenAI().chat.completions.create(model="m", messages=MESSAGES)
    first, second = to_data(drill.runs[0])["timeline"]
    assert drill.runs[0].findings == [] and first["seconds"] == 0 and second["seconds"] >= 0.2


def test_another_model_may_be_asked_at_once(wait_of):
    def app():
        create = openai.OpenAI(max_retries=0).chat.completions.create
        with pytest.raises(openai.RateLimitError):
            create(model="large", messages=MESSAGES)
        create(model="small", messages=MESSAGES)

    wait_of(60)
    assert findings_of(app, LIMITED) == []


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Retry-After": "60"}, EARLY),
        ({"retry-after": "0", "retry-after-ms": "60000"}, EARLY),
        ({"retry-after": "0"}, []),
    ],
)
def test_a_scenario_may_name_a_wait_of_its_own(headers, expected):
    step = {"say": "Hello", "fault": {"name": "http", "status": 429, "headers": headers}}
    assert findings_of(retrying(waits=False), step) == expected


def test_an_app_whose_sleep_is_mocked_is_not_blamed():
    own = {"name": "http", "status": 429, "headers": {"retry-after": "60"}}
    with patch("time.sleep"):
        assert findings_of(retrying(waits=True), {"say": "Hello", "fault": own}) == []
        assert findings_of(retrying(waits=True), LIMITED) == ["arguments.fault_skipped?"]


@pytest.mark.slow
def test_an_audit_names_an_app_that_retries_at_once(tmp_path):
    (tmp_path / "app.py").write_text(IMPATIENT)
    command = [sys.executable, "-m", "tooldrill", "audit", "--all-tools", "--drill", "retry_after"]
    done = subprocess.run(
        [*command, "--", sys.executable, "app.py"], cwd=tmp_path, text=True, capture_output=True
    )
    assert "warning recover.ignored_retry_after" in done.stdout and "to wait 2 s" in done.stdout
    assert re.search(r"\d\.\ds > 3  app +\(request 2 again\)", done.stdout)
