"""The endpoints around a loop, which need no script."""

import math

import openai
import pytest

import tooldrill
from support import findings_of, found_in, spelt, tiny_app
from support.inprocess import cli, run_pytest
from support.loops import Loop
from support.tiny import CITY

CALL = {"call": "lookup", "args": {"city": "Paris"}}
TOOL = {"type": "function", "name": "lookup", "strict": False, "parameters": CITY}
SMALL = "text-embedding-3-small"


@pytest.fixture
def client(drill):
    with openai.OpenAI(max_retries=0) as made:
        yield made


@pytest.fixture
def embed(drill, client):
    drill.expect_no_requests()

    def vectors(texts, model=SMALL, **options):
        return [
            e.embedding for e in client.embeddings.create(model=model, input=texts, **options).data
        ]

    return vectors


def dot(one, other):
    return math.fsum(a * b for a, b in zip(one, other, strict=True))


@pytest.mark.parametrize(
    "texts",
    [
        ["How do I get a REFUND?", "Our refund policy.", "Parcels ship on Monday."],
        ["返金の方法", "返金ポリシー", "配送は月曜"],
        [[1, 2, 3], [3, 4, 5], [6, 7, 8]],
    ],
)
def test_texts_that_share_words_are_closer(embed, texts):
    question, near, far = embed(texts)
    assert dot(question, near) > dot(question, far) + 0.1
    assert embed(texts[0]) == [question] == embed(texts[:1], encoding_format="float")


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({}, 1536),
        ({"model": "text-embedding-3-large"}, 3072),
        ({"dimensions": 8}, 8),
        ({"dimensions": 1}, 1),
    ],
)
def test_each_vector_has_its_size_and_length_one(embed, options, size):
    for vector in embed(["a b", "b a", "?!", " "], **options):
        assert len(vector) == size and dot(vector, vector) == pytest.approx(1)


@pytest.mark.parametrize(
    ("texts", "options"),
    [("", {}), ([], {}), (["a", None], {}), ("a", {"dimensions": 0}), ("a", {"dimensions": 10**9})],
)
def test_bad_input_is_refused(embed, texts, options):
    with pytest.raises(openai.BadRequestError, match="input|dimensions"):
        embed(texts, **options)


def test_nothing_is_flagged_unless_a_route_says_so(drill, client):
    drill.expect_no_requests()
    results = client.moderations.create(input=["a", "b"]).results
    assert [(r.flagged, r.categories.self_harm) for r in results] == [(False, False)] * 2
    drill.play({"say": "No."}, routes={"POST /v1/moderations": {"results": [{"flagged": True}]}})
    assert client.moderations.create(input="a").results[0].flagged
    client.responses.create(model="m", input="Hi")


def test_a_stored_response_is_counted_read_and_deleted(drill, client):
    drill.play({"say": "One."}, {"say": "Two."})
    first = client.responses.create(model="m", input="Hi")
    asking = {"model": "m", "input": "More", "previous_response_id": first.id}
    count = client.responses.input_tokens.count(**asking).input_tokens
    second = client.responses.create(**asking)
    assert count == second.usage.input_tokens > first.usage.input_tokens
    assert client.responses.retrieve(second.id) == second
    items = client.responses.input_items.list(second.id, order="asc", limit=2)
    assert [item.content[0].text for item in items] == ["Hi", "One.", "More"]
    client.responses.delete(first.id)
    with pytest.raises(openai.NotFoundError, match=first.id):
        client.responses.retrieve(first.id)


def test_a_response_that_is_not_stored_is_not_found(drill, client):
    drill.play({"say": "One."})
    with pytest.raises(openai.NotFoundError):
        client.responses.retrieve(client.responses.create(model="m", input="Hi", store=False).id)


def test_a_conversation_holds_the_history(drill, client):
    drill.play({**CALL, "expect": {"system": "Be brief"}}, {"say": "It is ${lookup}."})
    chat = client.conversations.create(
        items=[{"role": "system", "content": "Be brief."}], metadata={"a": "b"}
    )
    asking = {"model": "m", "conversation": chat.id, "tools": [TOOL]}
    (call,) = client.responses.create(input="Weather?", **asking).output
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "sunny"}
    assert client.responses.create(input=[result], **asking).output_text == "It is sunny."
    items = client.conversations.items
    (added,) = items.create(chat.id, items=[{"role": "user", "content": "Thanks"}]).data
    assert items.retrieve(added.id, conversation_id=chat.id).content[0].text == "Thanks"
    listed = list(items.list(chat.id, limit=2))
    kinds = "message message function_call_output function_call message message"
    assert [item.type for item in listed] == kinds.split()
    assert items.delete(added.id, conversation_id=chat.id).metadata == {"a": "b"}
    assert list(items.list(chat.id)) == listed[1:]
    assert client.conversations.delete(chat.id).deleted
    with pytest.raises(openai.NotFoundError):
        client.conversations.retrieve(chat.id)


def retrieve():
    openai.OpenAI().embeddings.create(model=SMALL, input="x")


def test_they_change_no_verdict():
    def around():
        retrieve(), Loop().ask(), retrieve()

    assert findings_of(around, CALL, {"say": "Sunny."}) == []
    assert findings_of(lambda: (around(), {}["x"]), CALL, {"say": "Sunny."}) == [
        "terminate.crashed"
    ]
    failing = pytest.raises(tooldrill.DrillFailed, match="embeddings, but never asked")
    with failing as failed, tooldrill.Drill() as drill:
        drill.play({"say": "Sunny."})
        retrieve()
    assert spelt(failed.value.findings) == ["chain.no_request"]


@pytest.mark.parametrize("handled", ["raise", "pass"])
def test_an_audit_names_an_endpoint_that_is_not_served(tmp_path, handled):
    first = f"try: post({{}}, '/audio/speech')\nexcept OSError: {handled}"
    done = cli(
        "audit",
        "--all-tools",
        "--drill=single_call",
        "--json=r.json",
        "--",
        *tiny_app(first),
        cwd=tmp_path,
    )
    assert "POST /v1/audio/speech" in done.stdout
    assert found_in(tmp_path / "r.json") == ["protocol.unserved_endpoint"]


@pytest.mark.parametrize(
    ("path", "checks"), [("embeddings", []), ("audio/speech", ["protocol.unserved_endpoint"])]
)
def test_so_does_an_audit_in_pytest(path, checks):
    result = run_pytest(f"""
import tooldrill
from support.tiny import Tiny, post

@tooldrill.audit(all_tools=True, drills=["single_call"])
def test_it():
    post({{"model": "m", "input": "x"}}, "/{path}")
    Tiny().ask()
""")
    assert [spelt(run["findings"]) for run in result.runs] == [checks], result.stdout.str()
    assert result.ret == len(checks)
