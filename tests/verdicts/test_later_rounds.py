"""Words that are no result, and what a later round has lost."""

import json

import pytest

from support import findings_of
from support.loops import Responses
from support.tiny import Tiny, post

CALL = {"call": "lookup", "args": {"city": "Paris"}}
BOTH = {"calls": [CALL, {**CALL, "args": {"city": "Rome"}}]}
SAY = {"say": "Sunny."}
RULES = {"role": "system", "content": "Never book a flight without asking."}


def in_prose(words):
    """`words` gives the user's messages that follow a reply with these calls."""

    def app():
        tiny = Tiny()
        tiny.messages.append({"role": "user", "content": "Weather?"})
        while not (reply := tiny.complete()).get("content"):
            tiny.messages.append({"role": "assistant", "content": "…"})
            texts = words(reply.get("tool_calls") or [], len(tiny.messages))
            tiny.messages += [{"role": "user", "content": text} for text in texts]

    return app


@pytest.mark.parametrize("second", [BOTH, {"fault": "empty_answer"}])
@pytest.mark.parametrize("nudge", ["Weiter, bitte.", "続けて ({at})"])
def test_a_nudge_is_no_result(nudge, second):
    app = in_prose(lambda calls, at: [nudge.format(at=at)])
    assert findings_of(app, CALL, second, SAY) == ["dispatch.unanswered_call"]


@pytest.mark.parametrize(
    "words",
    [
        lambda calls, _: ["ok" for _ in calls] or ["Go on."],
        lambda calls, _: [" ".join("ok" for _ in calls) or "Go on."],
        lambda calls, _: [json.dumps([call["function"] for call in calls]), "Go on."],
    ],
)
def test_a_result_in_prose_may_always_be_the_same(words):
    found = findings_of(in_prose(words), CALL, BOTH, {"fault": "empty_answer"}, CALL, SAY)
    assert found == ["dispatch.result_in_prompt?"]


@pytest.mark.parametrize(
    ("first", "later", "lost"),
    [
        ({"before": [RULES]}, {}, True),
        (
            {"before": [RULES, {**RULES, "content": "Be brief."}]},
            {"before": [{**RULES, "content": "Be brief."}]},
            True,
        ),
        ({"response_format": {"type": "json_object"}}, {}, True),
        ({"before": [RULES]}, {"before": [{**RULES, "content": "Now sum up."}]}, False),
        ({"before": [RULES, {**RULES, "content": "Be brief."}]}, {"before": [RULES]}, False),
        ({"before": [RULES]}, {"tools": None}, False),
        ({"tool_choice": "required"}, {}, False),
    ],
)
def test_what_the_first_request_carried(first, later, lost):
    class App(Tiny):
        def complete(self):
            body = {**self.options(), **(later if self.messages[1:] else first)}
            body["messages"] = [*body.pop("before", []), *self.messages]
            return post({k: v for k, v in body.items() if v})["choices"][0]["message"]

    found = findings_of(lambda: App().ask("Weather, as JSON?"), CALL, SAY)
    assert found == ["chain.instructions_lost?"] * lost


@pytest.mark.parametrize("again", [False, True])
def test_a_stored_response_does_not_keep_its_instructions(again):
    class App(Responses):
        response = None

        def options(self):
            more = {"previous_response_id": self.response.id} if self.response else {}
            if again or not self.response:
                more["instructions"] = RULES["content"]
            return {**super().options(), **more}

        def echo(self, text, calls):
            self.messages = []

    found = findings_of(lambda: App().ask(), CALL, CALL, SAY)
    assert found == ([] if again else ["chain.instructions_lost?"])
