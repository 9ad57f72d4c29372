"""Each of Anthropic's rules has a request that breaks it, and none refuses real traffic."""

import json
from itertools import groupby

import pytest

from support import TRAFFIC, claude, findings_of, needs_traffic
from support.claude import TOOL
from support.wire import incoming, parsed
from tooldrill.mockserver import dialects
from tooldrill.mockserver.model import Reply

anthropic = pytest.importorskip("anthropic")
HI = {"role": "user", "content": "Hi"}
TEXT = {"type": "text", "text": "Well."}
ANSWER = {"role": "assistant", "content": "Hello"}
SYSTEM = {"role": "system", "content": "Be brief."}
NEW = "claude-opus-5"
TOP_MARK = {"cache_control": {"type": "ephemeral"}}
MARKED = {**TEXT, **TOP_MARK}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
BUDGET = {"type": "enabled", "budget_tokens": 1024}
IMAGE = {"type": "image", "source": {"type": "url", "url": "https://pictures.test/a.png"}}
NODE = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
GOES_ON = {"type": "continue", "previous_message_id": "msg_unknown"}
STEPS = {"call": "lookup", "args": {"city": "Oslo"}}, {"say": "Cold."}


def use(call_id="a", **more):
    return {"type": "tool_use", "id": call_id, "name": "lookup", "input": {}, **more}


def result(call_id="a", **more):
    return {"type": "tool_result", "tool_use_id": call_id, "content": "ok", **more}


def turns(*contents, **more):
    """The assistant's and the user's in turn, after the question."""
    rest = [{"role": ("assistant", "user")[i % 2], "content": c} for i, c in enumerate(contents)]
    return {"messages": [HI, *rest], **more}


def returning(*blocks):
    return turns([use()], [result(content=list(blocks))])


def schema(strict=False, **keys):
    return {"tools": [{**TOOL, "strict": strict, "input_schema": {"type": "object", **keys}}]}


def body(changes):
    whole = {"model": "claude-sonnet-4-6", "max_tokens": 2048, "messages": [HI], "tools": [TOOL]}
    return {key: value for key, value in {**whole, **changes}.items() if value is not ...}


def violations(sent, memory=None, limit=None):
    context = dialects.Context(memory or dialects.Memory(), limit)
    return dialects.check(parsed(incoming("/v1/messages", sent)), context)


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


TWO_CALLS = turns([use("a"), use("b")])["messages"]
REFUSED = [
    ("unknown_role", {"messages": [HI, {"role": "tool", "content": "x"}]}, 'role "tool"'),
    ("missing_field", {"max_tokens": ...}, "max_tokens: Field required"),
    ("missing_field", turns([use()], [{"type": "tool_result"}]), "tool_use_id: Field required"),
    ("missing_field", turns([use()], [result(content=[{"a": 1}])]), "content.0.type: Field"),
    ("wrong_type", {"tool_choice": "auto"}, "tool_choice: Input should be a valid dictionary"),
    ("wrong_type", turns(None, "Go"), "messages.1.content: Input should be a valid list"),
    ("wrong_type", turns([use()], [result(content=["x"])]), "content.0: Input should be"),
    ("invalid_tool", {"tools": [{"type": "function", "function": {}}]}, "Input tag 'function'"),
    ("invalid_choice", {"tool_choice": {"type": "required"}}, "Input tag 'required'"),
    ("invalid_choice", {"tool_choice": {"type": "tool"}}, "tool.name: Field required"),
    ("temperature_range", {"temperature": 1.5}, "temperature: range: 0..1"),
    ("invalid_call_id", turns([use("f:0")], [result("f:0")]), "tool_use.id: String should match"),
    ("too_many_cache_marks", {"system": [MARKED], **turns("Yes?", [MARKED] * 4)}, "Found 5."),
    ("input_not_object", turns([use(input="{}")], [result()]), "valid dictionary"),
    ("content_not_string", turns([use()], [result(content={})]), "Found an object, but"),
    ("invalid_tool_name", {"tools": [{**TOOL, "name": "a.b"}]}, "tools.0.custom.name: String"),
    ("invalid_tool_name", {"tools": [{**TOOL, "name": "a" * 129}]}, "at most 128 characters"),
    ("duplicate_tool", {"tools": [TOOL, TOOL]}, "tools: Tool names must be unique."),
    ("schema_not_object", schema(type="array"), "Input should be 'object'"),
    ("schema_root_union", schema(anyOf=[{}]), "at the top level"),
    ("invalid_property_name", schema(properties={"a b": {}}), "Property keys should match"),
    ("strict_limits", schema(True, properties={f"p{n}": {} for n in range(25)}), "(25)"),
    ("strict_recursion", schema(True, **{"$defs": {"Node": NODE}}), "Node -> Node"),
    (
        "forced_choice_unsupported",
        {"model": "claude-opus-5-5", "tool_choice": {"type": "any"}},
        "not supported for this model",
    ),
    (
        "forced_choice_unsupported",
        {"model": "claude-opus-10", "tool_choice": {"type": "any"}},
        "not supported for this model",
    ),
    ("missing_field", returning({"type": "image", "data": "aGk="}), "0.image.source: Field req"),
    ("wrong_type", returning({**TEXT, "text": {}}), "content.0.text.text: Input should be"),
    ("invalid_block", returning({"type": "resource_link"}), "content.0: Input tag 'resource_link'"),
    ("invalid_block", {"messages": [user({"type": "image_url"})]}, "Input tag 'image_url'"),
    ("foreign_key", returning({**TEXT, "annotations": None}), "0.text.annotations: Extra inputs"),
    ("blank_text", turns([{**TEXT, "text": "\n\n"}, use()], [result()]), "non-whitespace text"),
    ("blank_text", turns("Yes?", " "), "messages: text content blocks must contain non-white"),
    ("blank_text", {"system": "\n"}, "system: text content blocks must contain non-white"),
    ("thinking_budget_range", {"thinking": BUDGET, "max_tokens": 1024}, "must be greater than `"),
    ("thinking_budget_range", {"thinking": {**BUDGET, "budget_tokens": 500}}, "equal to 1024"),
    ("sampling_unsupported", {"model": NEW, "temperature": 0}, "`temperature` is deprecated"),
    ("sampling_unsupported", {"model": "claude-haiku-7", "top_k": 5}, "`top_k` is deprecated"),
    ("sampling_with_thinking", {"thinking": BUDGET, "temperature": 0}, "only be set to 1"),
    ("sampling_with_thinking", {"thinking": BUDGET, "top_p": 0.9}, "0.95 or unset"),
    ("sampling_with_thinking", {"thinking": {"type": "adaptive"}, "top_k": 5}, "must be unset"),
    ("temperature_with_top_p", {"temperature": 1, "top_p": 1}, "cannot both be specified"),
    ("system_in_messages", {"messages": [SYSTEM, HI], "model": NEW}, "messages.0: use the top"),
    ("system_in_messages", {"messages": [HI, SYSTEM]}, "is not supported on this model"),
    ("system_in_messages", {"messages": [HI, SYSTEM, HI], "model": NEW}, "must precede an"),
    ("system_in_messages", {"messages": [HI, ANSWER, SYSTEM], "model": NEW}, "must follow a"),
    ("too_many_cache_marks", {"system": [MARKED] * 4, **TOP_MARK}, "Found 5."),
    ("empty_messages", {"messages": []}, "at least one message"),
    ("empty_content", turns([], "Go on"), "messages.1: all messages must have non-empty"),
    ("empty_text", turns([{**TEXT, "text": ""}, use()], [result()]), "must be non-empty"),
    ("empty_error", turns([use()], [result(content="", is_error=True)]), "cannot be empty"),
    ("duplicate_call", turns([use(), use()], [result()]), "messages.1.content.1: `tool_use` ids"),
    ("orphan_result", turns([TEXT], [result()]), "messages.2.content.0: unexpected `tool_use_id`"),
    ("orphan_result", {"messages": [user(result())]}, "blocks: a."),
    ("duplicate_result", turns([use()], [result(), result()]), "must have a single result"),
    ("unanswered_call", turns([use("a"), use("b")], [result("a")]), "immediately after: b."),
    ("unanswered_call", turns([use()]), "messages.1: `tool_use` ids were found without"),
    ("text_before_results", turns([use()], [TEXT, result()]), "messages.2: Did not find 1 "),
    (
        "text_before_results",
        {"messages": [*TWO_CALLS, user(result("a"), TEXT), user(result("b"))]},
        "Did not find 2 ",
    ),
    ("prefill", turns("{"), "does not support assistant message prefill"),
    ("thinking_budget_unsupported", {"model": "claude-opus-4-7", "thinking": BUDGET}, "adaptive"),
    (
        "thinking_with_forced_choice",
        {"thinking": BUDGET, "tool_choice": {"type": "any"}},
        "Thinking may not be enabled",
    ),
    (
        "missing_signature",
        turns([{"type": "thinking", "thinking": "Hm."}, use()], [result()]),
        "messages.1.content.0.thinking.signature: Field required",
    ),
    ("invalid_signature", turns([{**THOUGHT, "signature": ""}, use()], [result()]), "Invalid `sig"),
]
WARNED = [
    ("unknown_parameter", {"parallel_tool_calls": False}),
    ("unknown_parameter", turns([use(index=0)], [result()])),
    ("schema_not_2020_12", schema(properties={"a": {"type": "str"}})),
    ("chosen_tool_missing", {"tool_choice": {"type": "tool", "name": "other"}}),
    ("error_not_text", turns([use()], [result(content=[IMAGE], is_error=True)])),
    ("split_results", {"messages": [*TWO_CALLS, user(result("a")), user(result("b"))]}),
    ("reused_call_id", turns([use()], [result()], [use()], [result()])),
    ("thread_fields_repeated", {"thread": GOES_ON}),
    ("unknown_parameter", returning({**TEXT, "_meta": None})),
    ("ends_in_thinking", turns([THOUGHT], "Go on")),
]
ACCEPTED = [
    {"messages": [HI, HI]},
    {"messages": [{"role": "assistant", "content": "Hello"}, HI]},
    {"tools": [{**TOOL, "name": "a" * 128}], "system": None, "temperature": 1},
    schema(**{"$defs": {"Node": NODE}}),
    {"thinking": {"type": "adaptive"}, "tool_choice": {"type": "any"}},
    turns([use("a"), use("b")], [result("b"), result("a"), TEXT], tools=...),
    turns([use(), TEXT], [result(content="")]),
    turns([TEXT, {**TEXT, "text": " "}, TEXT, use()], [result(content=[])]),
    returning(TEXT, IMAGE, {"type": "tool_reference", "tool_name": "lookup"}),
    {"model": NEW, "temperature": 1, "messages": [HI, SYSTEM, ANSWER, HI, SYSTEM]},
    {"model": NEW, "messages": [{**SYSTEM, "content": [], "output_config": {}}, HI]},
    {"model": "claude-sonnet-4-20250514", "temperature": 0.5, "top_p": 0.9},
    {"model": "qwen3", "temperature": 0.5, "top_p": 0.9, "top_k": 20},
    {"thinking": BUDGET, "top_p": 0.95},
    {"system": [MARKED] * 3, "messages": [user(MARKED)], **TOP_MARK},
    turns([{**THOUGHT, "thinking": ""}, use()], [result()]),
    turns("{", model="claude-sonnet-4-5-20250929"),
    turns("{", model="claude-sonnet-4-20250514"),
    turns("{", model="qwen3"),
    turns([]),
    turns([TEXT, {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}]),
    turns([use()], [result(status="running")], [TEXT], [result(status="completed")]),
    {"messages": [user(result())], "thread": GOES_ON, "tools": ...},
]


@pytest.mark.parametrize(("name", "changes", "words"), REFUSED, ids=[row[0] for row in REFUSED])
def test_a_refusal_reaches_the_sdk_in_the_real_words(name, changes, words):
    said = []

    def app():
        with anthropic.Anthropic() as client:
            try:
                client.post("/v1/messages", body=body(changes), cast_to=object)
            except anthropic.BadRequestError as error:
                said.append(error.body["error"])

    assert findings_of(app, {"say": "."})[0] == f"protocol.{name}"
    assert said[0]["type"] == "invalid_request_error" and words in said[0]["message"]


@pytest.mark.parametrize(("name", "changes"), WARNED, ids=[row[0] for row in WARNED])
def test_what_is_not_established_only_warns(name, changes):
    assert [(v.rule.name, v.rule.refuses) for v in violations(body(changes))] == [(name, False)]


@pytest.mark.parametrize("changes", ACCEPTED)
def test_what_only_looks_wrong_passes(changes):
    assert violations(body(changes)) == []


def test_interleaved_thinking_may_have_a_budget_over_max_tokens():
    sent = incoming("/v1/messages", body({"thinking": BUDGET, "max_tokens": 500}))
    sent.headers["anthropic-beta"] = "files-api-2025-04-14,interleaved-thinking-2025-05-14"
    assert dialects.check(parsed(sent), dialects.Context(dialects.Memory())) == []


def test_a_request_over_the_limit():
    (found,) = violations(body({}), limit=10)
    assert found.error.message.endswith("tokens > 10 maximum")


def changed(**keys):
    return lambda block: [{**block.to_dict(), **keys}]


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize(
    ("echo", "fault", "expected"),
    [
        (lambda block: [block], None, []),
        (lambda block: [block], "redacted_thinking", []),
        (lambda block: [], None, ["protocol.thinking_dropped?"]),
        (changed(signature="bWluZQ=="), None, ["protocol.invalid_signature"]),
        (changed(thinking="In short."), None, ["protocol.thinking_modified"]),
        (
            lambda block: [block] if block.type == "thinking" else [],
            "redacted_thinking",
            ["protocol.thinking_modified"],
        ),
    ],
)
def test_thinking_must_come_back_as_it_was_sent(stream, echo, fault, expected):
    app = claude.Thinking()
    app.stream = stream
    app.echo = lambda blocks: [e for b in blocks for e in (echo(b) if "think" in b.type else [b])]
    first = {**STEPS[0], "fault": fault} if fault else STEPS[0]
    assert findings_of(app.ask, first, STEPS[1]) == expected


@pytest.mark.parametrize(
    ("model", "expected"),
    [("claude-opus-5-5", ["protocol.thinking_unbound?"]), ("claude-opus-5", [])],
)
def test_a_system_prompt_that_changes_under_a_thinking_block(model, expected):
    class Clock(claude.Searching):
        def request(self):
            return {**super().request(), "model": model, "system": f"Step {len(self.messages)}."}

    assert findings_of(Clock().ask, *STEPS) == expected


def test_each_rule_is_tried():
    elsewhere = {"context_length", "thinking_modified", "thinking_dropped", "thinking_unbound"}
    tried = {row[0] for row in (*REFUSED, *WARNED)} | elsewhere
    assert tried == {rule.name for rule in dialects.DIALECTS["anthropic"].rules}


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@pytest.mark.parametrize("odd", [None, True, 1.5, "", "x", [], [None], [{}], {}, {"type": []}])
def test_any_value_in_any_place_is_judged_and_answered(odd):
    whole = turns(
        [THOUGHT, TEXT, use()],
        [result(content=[TEXT, IMAGE], is_error=True), IMAGE],
        **schema(True, properties={"a": {"anyOf": [NODE]}}, **{"$defs": {"Node": NODE}}),
        system=[TEXT],
        thinking=BUDGET,
        tool_choice={"type": "tool", "name": "lookup"},
        output_config={"format": {"schema": {}}},
    )
    sent, dialect = json.loads(json.dumps(body(whole))), dialects.DIALECTS["anthropic"]
    for holder, key in list(places(sent)):
        before, holder[key] = holder[key], odd
        request = parsed(incoming("/v1/messages", sent))
        assert all(found.error.message for found in violations(sent))
        assert dialects.render(request, Reply("Done."), dialects.Memory()).status == 200
        assert json.dumps([*dialect.particulars(request), *dialect.attachments(request)])
        holder[key] = before


def real_exchanges():
    lines = (TRAFFIC / "providers" / "anthropic.jsonl").read_bytes().splitlines()
    rows = [row for row in map(json.loads, lines) if row["path"] == "/v1/messages"]
    for _, cassette in groupby(rows, lambda row: row["file"]):
        memory = dialects.Memory(partial=True)
        yield from ((row, memory) for row in cassette)


@needs_traffic
def test_no_request_that_the_real_api_took_is_refused_and_each_reply_is_read():
    taken, warned = 0, set()
    for row, memory in real_exchanges():
        if row["status"] != 200:
            continue
        found = violations(row["request"], memory)
        assert [v.error.message for v in found if v.rule.refuses] == [], row["file"]
        warned.update(v.rule.name for v in found)
        text = row["response"] if isinstance(row["response"], str) else json.dumps(row["response"])
        request = parsed(incoming(row["path"], row["request"]))
        reply = dialects.read(request, 200, text.encode(), memory)
        assert reply.complete and (reply.finish is not None or reply.calls), row["file"]
        assert all(isinstance(json.loads(call.arguments), dict) for call in reply.calls)
        taken += 1
    assert taken > 250 and warned <= {"reused_call_id"}


@needs_traffic
def test_the_real_refusals_are_ours_word_for_word():
    # These depend on the model or on its grammar compiler, or the recorder shortened the request.
    beyond_us = ("Schema is too complex", "This model does", "prompt is too", "tools.0.custom: For")
    compared = 0
    for row, _ in real_exchanges():
        if row["status"] == 400 and not row["response"]["error"]["message"].startswith(beyond_us):
            ours = next(v.error.message for v in violations(row["request"]) if v.rule.refuses)
            assert ours == row["response"]["error"]["message"]
            compared += 1
    assert compared >= 13
