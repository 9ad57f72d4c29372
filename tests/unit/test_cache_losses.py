"""What a provider's prompt cache would lose, on each API."""

import json

import pytest

from support import TRAFFIC, needs_traffic
from support.wire import incoming, parsed
from tooldrill.harness.files import convert
from tooldrill.harness.judge.cache_losses import losses
from tooldrill.mockserver import cassette
from tooldrill.mockserver.model import Reply
from tooldrill.mockserver.transcript import Conversation, Exchange

RULES = "Be polite to every guest of the hotel. " * 500  # about 4,900 tokens
MARK = {"cache_control": {"type": "ephemeral"}}


def function(name):
    return {"name": name, "description": f"Runs {name}."}


def chat(system, turns, tools, model="gpt-5"):
    messages = [{"role": "system", "content": text} for text in system]
    messages += [{"role": role, "content": text} for role, text in turns]
    offered = [{"type": "function", "function": function(name)} for name in tools]
    return "/v1/chat/completions", {"model": model, "messages": messages, "tools": offered}


def responses(system, turns, tools):
    items = [{"role": role, "content": text} for role, text in turns]
    offered = [{"type": "function", **function(name)} for name in tools]
    body = {"model": "gpt-5", "instructions": "".join(system), "input": items, "tools": offered}
    return "/v1/responses", body


def anthropic(system, turns, tools, model="claude-sonnet-5", marks=True, **more):
    """The block with the rules is marked."""
    blocks = [{"type": "text", "text": t, **(MARK if marks and RULES in t else {})} for t in system]
    messages = [{"role": role, "content": text} for role, text in turns]
    body = {"model": model, "system": blocks, "messages": messages, **more}
    return "/v1/messages", {**body, "tools": list(map(function, tools))}


def gemini(system, turns, tools):
    roles = {"user": "user", "assistant": "model"}
    return "/v1beta/models/gemini-3.5-flash:generateContent", {
        "systemInstruction": {"parts": [{"text": text} for text in system]},
        "contents": [{"role": roles[role], "parts": [{"text": text}]} for role, text in turns],
        "tools": [{"functionDeclarations": list(map(function, tools))}],
    }


each_api = pytest.mark.parametrize("api", [chat, responses, anthropic, gemini])


def history(last, first=0, padding=""):
    turns = []
    for n in range(first, last + 1):
        turns += [("user", f"Question {n}. {padding}"), ("assistant", f"Answer {n}.")]
    return turns[:-1]


def lost(requests, *, runs=False, **options):
    conversation, exchanges = Conversation(1), []
    for number, (path, body) in enumerate(requests, 1):
        sent = incoming(path, body)
        exchange = Exchange(number, "POST", path, sent.body, parsed(sent), reply=Reply("."))
        exchange.conversation = Conversation(number) if runs else conversation
        exchanges.append(exchange)
    return list(losses(exchanges, **options))


def clock(n):
    return f"It is 12:30:0{n} on Monday. "


@each_api
@pytest.mark.parametrize("runs", [False, True], ids=["turns", "runs"])
@pytest.mark.parametrize(
    ("system", "tools", "section"),
    [
        (lambda n: [clock(n) + RULES], lambda n: "ab", "system"),
        (lambda n: [f"Trace {'abc'[n] * 20}. ", RULES], lambda n: "ab", "system"),
        (
            lambda n: [f"Skills: {['cook, clean', 'clean, cook'][n]}. {RULES}"],
            lambda n: "a",
            "system",
        ),
        (lambda n: [RULES], lambda n: ["ab", "ba"][n], "tools"),
    ],
    ids=["clock", "id", "order in the text", "order of tools"],
)
def test_one_slip_before_long_text_loses_it(api, runs, system, tools, section):
    requests = [api(system(n), history(0 if runs else n), tools(n)) for n in range(2)]
    [loss] = lost(requests, runs=runs)
    assert (loss.is_slip, loss.before.section, loss.later.number) == (True, section, 2)
    assert 4800 < loss.tokens < 5000


@each_api
@pytest.mark.parametrize(
    "system",
    [
        lambda n: [RULES],
        lambda n: [RULES, clock(n)],
        lambda n: [clock(n) + "Be brief. " * 200],
        lambda n: [f"You are the {['cook', 'maid'][n % 2]}. {RULES}"],
        lambda n: [f"The guest is {'away' if n < 4 else 'in'}. {RULES}"],
    ],
    ids=["fixed", "clock last", "too short to cache", "two agents", "one change"],
)
def test_what_loses_little_or_seldom_is_no_loss(api, system):
    assert lost([api(system(n), history(n), "ab") for n in range(8)]) == []


@each_api
def test_text_that_is_rewritten_for_each_request_is_a_loss(api):
    notes = [f"Notes: {'more ' * n}. {RULES}" for n in range(4)]
    [loss] = lost([api([text], history(n), "ab") for n, text in enumerate(notes)])
    assert (loss.is_slip, loss.later.number) == (False, 4)


@pytest.mark.parametrize(
    "api",
    [chat, responses, gemini, lambda *given: anthropic(*given, **MARK)],
    ids=["chat", "responses", "gemini", "anthropic"],
)
def test_trimming_loses_only_when_it_is_done_on_most_requests(api):
    def requests(first_of):
        return [api(["Hi"], history(n, first_of(n), RULES), "a") for n in range(3, 12)]

    assert lost(requests(lambda n: (n - 3) // 3 * 3)) == []
    assert {loss.before.section for loss in lost(requests(lambda n: n - 3))} == {"opening"}


def test_an_audit_does_not_count_the_history_that_it_made_long():
    requests = [
        chat([RULES, clock(n)], history(n + 1, 0, "")[:2] + [("user", RULES)], "") for n in (0, 1)
    ]
    assert len(lost(requests)) == 1
    assert lost(requests, with_history=False) == []


def test_on_anthropic_a_clock_at_the_end_of_a_marked_block_loses_all_of_it():
    assert lost([chat([RULES + clock(n)], history(n), "") for n in range(2)]) == []
    assert lost([anthropic([RULES + clock(n)], history(n), "") for n in range(2)])


def test_questions_may_differ_unless_long_text_follows_them():
    def asked(*texts, system=RULES):
        turns = ([("user", text)] for text in texts)
        return [anthropic([system], each, "", marks=False, **MARK) for each in turns]

    assert lost(asked("Is room 1 free?", "Is room 2 free?"), runs=True) == []
    assert lost(asked(clock(1) + RULES, clock(2) + RULES, system="Hi"), runs=True)


def test_moving_a_mark_is_no_change():
    requests = [anthropic([RULES], history(n, 0, RULES), "") for n in range(6)]
    for _, body in requests:
        last = body["messages"][-1]
        last["content"] = [{"type": "text", "text": last["content"], **MARK}]
    assert lost(requests) == []


@pytest.mark.parametrize(
    "make",
    [
        lambda n: anthropic([clock(n), RULES], history(n), "", marks=False),
        lambda n: anthropic([f"x-anthropic-billing-header: cch=1{n}", RULES], history(n), ""),
        lambda n: anthropic([clock(n), RULES[:9000]], history(n), "", "claude-haiku-4-5", **MARK),
        lambda n: chat([clock(n), RULES], history(n), "", model="gpt-4-turbo"),
        lambda n: chat([clock(n), RULES], history(n), "", model=f"gpt-5.{n}"),
    ],
    ids=["no marks", "billing header", "under the model's minimum", "no cache", "two models"],
)
def test_nothing_is_lost_where_nothing_would_be_cached(make):
    assert lost([make(0), make(1)]) == []


@needs_traffic
@pytest.mark.slow
def test_real_cassettes_lose_nothing_until_a_clock_is_put_in():
    caught = 0
    for path in (TRAFFIC / "cassettes").glob("*/*.y*ml"):
        exchanges = convert.transcript(cassette.load(str(path))).exchanges
        assert list(losses(exchanges)) == [], path
        for exchange in exchanges:
            body = json.loads(exchange.raw or "{}")
            holder = body.get("messages") or body.get("input")
            if isinstance(holder, list):
                holder.insert(0, {"role": "system", "content": clock(exchange.number)})
                exchange.raw = json.dumps(body).encode()
        caught += any(losses(exchanges))
    assert caught > 0
