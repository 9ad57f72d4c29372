"""Tests of the support service, to copy. From the project's root: pytest examples/tests"""

import json
import uuid

import pytest
import support_app
from fastapi.testclient import TestClient

import tooldrill


@pytest.fixture
def chat():
    """A customer's own part of the service."""
    with TestClient(support_app.app, base_url=f"http://testserver/chats/{uuid.uuid4()}/") as client:
        yield client


def say(chat, text):
    lines = chat.post("messages", json={"text": text}).text.splitlines()
    return [json.loads(line.removeprefix("data: ")) for line in lines if line]


def test_it_answers_and_names_the_chat_once(drill, chat):
    drill.play("scenarios/support/order.yaml")
    events = say(chat, "How long does a parcel take? Mine is order A-17.")
    assert "kettle has shipped" in "".join(event.get("text", "") for event in events)
    assert events[-1] == {"title": "Where is my kettle?"}
    assert not any("title" in event for event in say(chat, "Thank you!"))


def test_a_refund_waits_for_approval(drill, chat):
    refund = {"order": "A-17", "amount": 40}
    drill.play(
        {"call": "issue_refund", "args": refund, "runs": 0},
        {"say": "Please approve."},
        otherwise="A refund",
    )
    drill.watch(support_app.issue_refund)
    assert any("approval" in event for event in say(chat, "Please refund order A-17."))


def test_an_approved_refund_is_made_once(drill, chat, monkeypatch):
    monkeypatch.setattr(support_app, "REFUNDS", [])
    drill.play("scenarios/support/refund.yaml")
    (key,) = [e["approval"] for e in say(chat, "Please refund order A-17.") if "approval" in e]
    drill.expect_no_requests()
    assert [chat.post(f"approvals/{key}").status_code for _ in range(2)] == [200, 404]
    assert support_app.REFUNDS == [{"order": "A-17", "amount": 40}]


def test_the_customer_hears_of_an_outage(drill, chat):
    drill.play(
        {"fault": {"name": "http", "status": 503, "message": "Back soon", "times": "forever"}}
    )
    assert "Back soon" in say(chat, "Hello")[-1]["error"]
    drill.allow("recover.no_retry")  # no retry can outlast this one


# A refund runs only on approval, so it is chosen by name, and not watched.
@tooldrill.audit(tools=[support_app.lookup_order, "issue_refund"])
def test_audit(drill):
    drill.converse(lambda: support_app.Chat().send)
