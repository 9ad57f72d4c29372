"""What today's Responses API adds to a reply, as the SDK sees it."""

import httpx2
import openai
import pytest

import tooldrill
from support import findings_of
from tooldrill import DrillFailed

LOOK = {"type": "function", "name": "look"}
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


def test_websocket_mode_is_told_that_it_is_not_served():
    with pytest.raises(DrillFailed, match="WebSocket mode is not"), tooldrill.Drill() as drill:
        drill.play({"say": "Done"})
        upgrade = {"connection": "Upgrade", "upgrade": "websocket"}
        assert httpx2.get(f"{drill.base_url}/responses", headers=upgrade).status_code == 400


def test_an_app_that_crashes_on_that_refusal_gets_one_finding():
    def app():
        upgrade = {"connection": "Upgrade", "upgrade": "websocket"}
        return httpx2.get(f"{openai.OpenAI().base_url}responses", headers=upgrade).json()["id"]

    assert findings_of(app, {"say": "Done"}) == ["protocol.unserved_endpoint"]
