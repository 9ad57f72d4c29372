"""What we send is what the real API sends: by its description, the SDK's types and real replies."""

import functools
import json
import re

import httpx2
import jsonschema_rs
import openai
import pydantic
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent

from support import (
    TRAFFIC,
    findings_of,
    needs_traffic,
    tools,
)
from support.wire import SAMPLES, incoming, parsed
from tooldrill.mockserver import dialects
from tooldrill.mockserver.model import Call, Incoming, Reply
from tooldrill.mockserver.support import sse

USER = [{"role": "user", "content": "Hi"}]
FUNCTIONS = [tool["function"] for tool in tools.TOOLS]
REQUESTS = {
    "tools": ("/chat/completions", {"messages": USER, "tools": tools.TOOLS}),
    "functions": ("/chat/completions", {"messages": USER, "functions": FUNCTIONS}),
    "react": ("/chat/completions", {"messages": USER, "stop": ["\nObservation:"]}),
    "responses": ("/responses", {"input": USER, "tools": tools.FLAT}),
}
ONE = Call("call_" + "a" * 24, "lookup", '{"city":"東京 🌧"}')
REPLIES = {
    "text": Reply("Hello there"),
    "call": Reply(calls=[ONE]),
    "parallel": Reply(calls=[ONE, Call("call_" + "b" * 24, "note", "{}")]),
    "text_and_call": Reply("One moment", [ONE]),
    "cut_off": Reply(calls=[Call(ONE.id, "lookup", '{"ci')], finish="length"),
    "refusal": Reply(refusal="No."),
    "empty": Reply(),
    "filtered": Reply(finish="content_filter"),
    "reasoning": Reply(calls=[ONE], reasoning=True),
}
EVERYTHING = pytest.mark.parametrize("reply", REPLIES.values(), ids=list(REPLIES))
EVENT = pydantic.TypeAdapter(ResponseStreamEvent)
CALL = {"call": "lookup", "args": {"city": "Paris"}}


def render(dialect, reply, **more):
    path, body = REQUESTS[dialect]
    request = parsed(incoming(path, {"model": "gpt-4o-mini", **body, **more}))
    return b"".join(dialects.render(request, reply, dialects.Memory()).chunks)


def plain_and_events(dialect, reply):
    usage = {} if dialect == "responses" else {"stream_options": {"include_usage": True}}
    events = list(sse.events(render(dialect, reply, stream=True, **usage)))
    # Real events have no `name` here, though the description and the SDK's type require one.
    named = [
        {"name": "", **e} if e.get("type", "").endswith("arguments.done") else e for e in events
    ]
    return json.loads(render(dialect, reply)), named


@functools.cache
def validator(name):
    def nullable(node):
        """The description still uses OpenAPI 3.0's `nullable`, which JSON Schema lacks."""
        if not isinstance(node, dict):
            return list(map(nullable, node)) if isinstance(node, list) else node
        fixed = {
            k: nullable(v) for k, v in node.items() if k not in ("example", "$recursiveAnchor")
        }
        return {"anyOf": [fixed, {"type": "null"}]} if node.get("nullable") is True else fixed

    if name is None:
        text = (TRAFFIC / "openapi.yaml").read_bytes()
        return nullable(yaml.load(text, yaml.CSafeLoader)["components"]["schemas"])
    root = {"$ref": f"#/components/schemas/{name}", "components": {"schemas": validator(None)}}
    return jsonschema_rs.Draft202012Validator(root, offline=True)


@functools.cache
def recent(api):
    """OpenAI's own replies of 2026: the plain ones, and the streams."""
    rows = map(json.loads, (TRAFFIC / "exchanges.jsonl").read_bytes().splitlines())
    plain, streams = [], []
    for row in rows:
        if row["provider"] == "openai" and row["status"] == 200 and api in row["path"]:
            body = row["response"]
            events = list(sse.events(body.encode())) if isinstance(body, str) else [body]
            first = events[0].get("response", events[0])
            if first.get("created", first.get("created_at", 0)) >= 1767225600:
                streams.append(events) if isinstance(body, str) else plain.append(body)
    return plain, streams


@EVERYTHING
@pytest.mark.parametrize("dialect", REQUESTS)
def test_replies_fit_the_sdks_types(dialect, reply):
    plain, events = plain_and_events(dialect, reply)
    (Response if dialect == "responses" else ChatCompletion).model_validate(plain)
    check = EVENT.validate_python if dialect == "responses" else ChatCompletionChunk.model_validate
    assert list(map(check, events))


@needs_traffic
def test_replies_fit_the_apis_description():
    for dialect in REQUESTS:
        names = "CreateChatCompletionResponse", "CreateChatCompletionStreamResponse"
        names = ("Response", "ResponseStreamEvent") if dialect == "responses" else names
        for reply in REPLIES.values():
            plain, events = plain_and_events(dialect, reply)
            # Real responses have these null too, though the description does not allow it.
            for response in (plain, *(event.get("response", {}) for event in events)):
                for key in [key for key in ("user", "usage") if response.get(key, 0) is None]:
                    del response[key]
            validator(names[0]).validate(plain)
            for event in events:
                validator(names[1]).validate(event)
    validator("ListModelsResponse").validate(
        json.loads(dialects.unscripted(Incoming("GET", "/models")).chunks[0])
    )


def shape(value, depth=9):
    """The keys, in order, at every level."""
    if isinstance(value, list):
        return [shape(item, depth) for item in value]
    return (
        [(k, shape(v, depth - 1)) for k, v in value.items()]
        if isinstance(value, dict) and depth
        else None
    )


def outline(events, depth=9):
    shapes = [(event.get("type"), shape(event, depth)) for event in events]
    return [each for i, each in enumerate(shapes) if i == 0 or each != shapes[i - 1]]


@needs_traffic
@pytest.mark.parametrize("name", ["text", "call"])
def test_keys_and_events_come_as_in_recent_real_replies(name):
    usage = {"stream_options": {"include_usage": True}}
    plain, streams = recent("chat")
    assert shape(json.loads(render("tools", REPLIES[name]))) in map(shape, plain)
    ours = sse.events(render("tools", REPLIES[name], stream=True, **usage))
    assert outline(ours) in map(outline, streams)
    plain, streams = recent("responses")
    assert list(json.loads(render("responses", REPLIES[name]))) in map(list, plain)
    ours = list(sse.events(render("responses", REPLIES[name], stream=True)))
    assert outline(ours, 1) in [outline(events, 1) for events in streams]
    assert list(ours[-1]["response"]) in [list(e[-1].get("response", ())) for e in streams]


def test_chunks_are_padded_and_ids_have_the_real_form():
    body = render("tools", REPLIES["text"], stream=True)
    assert {len(line[6:]) % 16 for line in body.split(b"\n\n")[:-2]} == {1}
    assert re.fullmatch(r"chatcmpl-[A-Za-z0-9]{29}", next(sse.events(body))["id"])


@st.composite
def replies(draw):
    texts = st.text(min_size=1)
    calls = [Call(f"call_{i}", "note", a) for i, a in enumerate(draw(st.lists(texts, max_size=3)))]
    cuts = draw(st.lists(st.integers(1, 9), max_size=4))
    return Reply(
        draw(st.none() | texts if calls else texts), calls, cuts=cuts, reasoning=draw(st.booleans())
    )


@pytest.mark.slow
@given(st.sampled_from(list(REQUESTS)), replies())
def test_the_sdks_accumulator_gives_what_the_plain_reply_gives(dialect, reply):
    reply.calls = reply.calls if dialect in ("tools", "responses") else reply.calls[:1]
    plain, streamed = json.loads(render(dialect, reply)), render(dialect, reply, stream=True)
    headers = {"content-type": "text/event-stream"}
    transport = httpx2.MockTransport(
        lambda _: httpx2.Response(200, content=streamed, headers=headers)
    )
    client = openai.OpenAI(api_key="-", http_client=httpx2.Client(transport=transport))
    if dialect == "responses":
        joined = {}
        with client.responses.stream(model="m", input="Hi") as stream:
            joined = {e.output_index: e.snapshot for e in stream if e.type.endswith(".delta")}
        assert joined == {
            index: item.get("arguments") or item["content"][0]["text"]
            for index, item in enumerate(plain["output"])
            if item["type"] != "reasoning"
        }
        return
    state = ChatCompletionStreamState()
    for chunk in client.chat.completions.create(model="m", messages=USER, stream=True):
        state.handle_chunk(chunk)

    def gist(choice):
        message = choice.message
        calls = [(c.id, c.function.name, c.function.arguments) for c in message.tool_calls or []]
        return message.content, calls, message.function_call, choice.finish_reason

    assert gist(state.get_final_completion().choices[0]) == gist(ChatCompletion(**plain).choices[0])


def test_a_named_choice_finishes_with_stop(drill):
    drill.play(CALL)
    choice = {"type": "function", "function": {"name": "lookup"}}
    reply = openai.OpenAI().chat.completions.create(
        model="m", messages=USER, tools=tools.TOOLS, tool_choice=choice, n=2
    )
    assert [(c.index, c.finish_reason) for c in reply.choices] == [(0, "stop"), (1, "stop")]
    assert re.fullmatch(r"call_[A-Za-z0-9]{24}", reply.choices[0].message.tool_calls[0].id)


def test_azure(drill):
    drill.play({"say": "Hello"})
    reply = openai.AzureOpenAI().chat.completions.create(model="mine", messages=USER)
    assert reply.choices[0].message.content == "Hello"


@pytest.mark.parametrize("say", ["Sunny", {"sky": "Sunny", "degrees": 3}])
def test_structured_output(drill, say):
    class Weather(pydantic.BaseModel):
        sky: str
        degrees: int

    drill.play({"say": say})
    client = openai.OpenAI()
    reply = client.chat.completions.parse(model="m", messages=USER, response_format=Weather)
    assert reply.choices[0].message.parsed.sky == "Sunny"
    assert (
        client.responses.parse(model="m", input="Yo", text_format=Weather).output_parsed.sky
        == "Sunny"
    )


def test_custom_and_built_in_tools(drill):
    drill.play({"call": "sql", "args": "SELECT 1"}, {"say": "${sql}"})
    client, offered = openai.OpenAI(), [{"type": "web_search"}, {"type": "custom", "name": "sql"}]
    with client.responses.stream(model="m", input="Hi", tools=offered) as stream:
        first = stream.get_final_response()
    assert (first.output[0].type, first.output[0].input) == ("custom_tool_call", "SELECT 1")
    result = {
        "type": "custom_tool_call_output",
        "call_id": first.output[0].call_id,
        "output": "one",
    }
    second = client.responses.create(
        model="m", input=[result], previous_response_id=first.id, tools=offered
    )
    assert second.output_text == "one"


def test_models_are_listed_and_another_endpoint_is_named():
    def app():
        client = openai.OpenAI()
        assert "gpt-4o" in [model.id for model in client.models.list()]
        with pytest.raises(openai.BadRequestError, match="POST /v1/images/generations") as caught:
            client.images.generate(prompt="x")
        assert caught.value.type == "tooldrill_error"

    assert findings_of(app, {"say": "Hi"}) == ["protocol.unserved_endpoint"]


@pytest.mark.parametrize("form", ["tools", "responses", "anthropic"])
def test_a_429_names_a_wait_that_slows_nobody(form):
    request = parsed(SAMPLES[form](False))
    error = dialects.fault_for(request, "rate_limit").error(request)
    headers = dialects.of(request).render_error(error).headers
    assert (headers["retry-after"], headers["retry-after-ms"]) == ("0", "1")
