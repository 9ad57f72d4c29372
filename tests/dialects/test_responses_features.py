"""What today's Responses API adds to a reply, as the SDK sees it."""

import httpx2
import openai
import pytest

from support import findings_of
from support.wire import incoming, parsed

LOOK = {"type": "function", "name": "look"}
FIND = {"type": "function", "name": "find"}
HI, MORE = ({"role": "user", "content": text} for text in ("Hi", "More"))
SEARCH = {"type": "tool_search"}


def rounds(stream=False, **options):
    client, items, outputs = openai.OpenAI(), [{"role": "user", "content": "Hi"}], []
    while True:
        if stream:
            with client.responses.stream(input=items, **options) as events:
                output = events.get_final_response().output
        else:
            output = client.responses.create(input=items, **options).output
        outputs.append(output)
        calls = [item.call_id for item in output if item.type == "function_call"]
        if not calls:
            return outputs
        items += output
        items += [{"type": "function_call_output", "call_id": c, "output": "ok"} for c in calls]


@pytest.mark.parametrize("stream", [False, True])
def test_a_stateless_loop_loads_a_deferred_tool_once(drill, stream):
    drill.play({"call": "look"}, {"call": "look"}, {"say": "Done"})
    inner = [{**LOOK, "defer_loading": True}]
    space = {"type": "namespace", "name": "crm", "description": "d", "tools": inner}
    first, second, last = rounds(stream, model="gpt-5.6", store=False, tools=[space, SEARCH])
    assert [item.type for item in first[1:3]] == ["tool_search_call", "tool_search_output"]
    assert [item.type for item in second] == ["reasoning", "function_call"]
    assert first[0].encrypted_content
    assert (first[-1].namespace, last[-1].phase) == ("crm", "final_answer")


def test_an_older_model_has_no_phase_and_the_conversation_is_echoed(drill):
    drill.play({"say": "Done"})
    reply = openai.OpenAI().responses.create(model="gpt-4.1", input="Hi", conversation="conv_1")
    assert (reply.conversation.id, reply.output[0].phase) == ("conv_1", None)


@pytest.mark.parametrize(
    ("echo", "expected"),
    [
        (lambda output: output, []),
        (lambda output: [{"role": "assistant", "content": output[1].content[0].text}], []),
        (lambda output: output[1:], ["protocol.reasoning_dropped"]),
        (
            lambda output: [{"type": "item_reference", "id": output[1].id}],
            ["protocol.reasoning_dropped"],
        ),
    ],
    ids=["whole", "as text", "without reasoning", "by reference"],
)
def test_a_message_with_its_id_needs_its_reasoning(echo, expected):
    def app():
        create = openai.OpenAI().responses.create
        output = create(model="gpt-5", input=[HI]).output
        create(model="gpt-5", input=[HI, *echo(output), MORE])

    assert findings_of(app, {"say": "One"}, {"user": "More"}, {"say": "Two"}) == expected


@pytest.mark.parametrize(
    ("changes", "offered"),
    [
        ([{"add": [{"definition": FIND}]}], ["look", "find"]),
        ([{"replace": [{"definition": FIND}]}], ["find"]),
        ([{"remove": [LOOK]}], []),
        ([{"replace": []}, {"add": [{"reference": LOOK}]}], ["look"]),
    ],
)
def test_a_configuration_update_changes_the_tools(changes, offered):
    updates = [{"type": "configuration_update", "tools": change} for change in changes]
    body = {"model": "m", "input": [*updates, HI], "tools": [LOOK]}
    assert list(parsed(incoming("/v1/responses", body)).tools) == offered


def test_a_tool_that_an_update_added_can_be_forced(drill):
    drill.play({"call": "find"})
    update = {"type": "configuration_update", "tools": {"add": [{"definition": FIND}]}}
    reply = openai.OpenAI().responses.create(model="m", input=[update, HI], tool_choice=FIND)
    assert reply.output[0].name == "find"


@pytest.mark.parametrize("by_id", [False, True])
def test_a_script_goes_on_after_compaction_with_fewer_tokens(drill, by_id):
    drill.play({"say": "One " * 500}, {"user": "More"}, {"say": "Two"})
    responses = openai.OpenAI().responses
    first = responses.create(model="m", input=[HI])
    history = {"previous_response_id": first.id} if by_id else {"input": [HI, *first.output]}
    compacted = openai.OpenAI().responses.compact(model="m", **history)
    assert [item.type for item in compacted.output] == ["message", "compaction"]
    second = responses.create(model="m", input=[*compacted.output, MORE])
    assert second.output_text == "Two"
    assert second.usage.input_tokens < 50 < compacted.usage.input_tokens


def test_an_app_that_crashes_on_that_refusal_gets_one_finding():
    def app():
        upgrade = {"connection": "Upgrade", "upgrade": "websocket"}
        return httpx2.get(f"{openai.OpenAI().base_url}responses", headers=upgrade).json()["id"]

    assert findings_of(app, {"say": "Done"}) == ["protocol.unserved_endpoint"]
