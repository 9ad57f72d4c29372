"""A function that reads or checks its own arguments has not run on bad input."""

import contextlib
import json

import pytest

from support import offline
from support.agents import Agent, chosen, search
from support.tiny import GaveUp, Tiny

BAD_CALLS = ["cut_off", "empty_string", "missing_required", "wrong_type", "not_an_object"]


def audit(tool, dispatch, drills=BAD_CALLS, **options):
    class App(Tiny):
        def run(self, name, arguments):
            return dispatch({"name": name, "arguments": arguments})

    return offline.audit(lambda: print(App().ask()), tool, drills=drills, **options)


def parsed_for(tool):
    def dispatch(call):
        try:
            arguments = json.loads(call["arguments"])
            return tool(arguments) if isinstance(arguments, dict) else "error: not an object"
        except (ValueError, TypeError) as error:
            return f"error: {error}"

    return dispatch


def test_a_function_that_is_given_the_whole_call_is_part_of_the_loop():
    def lookup(call):
        try:
            return f"Sunny in {json.loads(call['arguments'])['city'].strip()}"
        except Exception:
            return "Give a city."

    result = audit(lookup, lookup, [*BAD_CALLS, "tool_raises"])
    assert result.causes == []
    assert result.verdicts["missing_required"] == "ok"
    assert "is given the whole call" in result.runs["tool_raises"]["skipped"]


def test_results_still_show_that_such_a_function_repairs_json():
    def lookup(call):
        text = call["arguments"]
        return (
            f"Sunny in {json.loads(text if text.endswith('}') else text + chr(34) + '}')['city']}"
        )

    assert audit(lookup, lookup, ["cut_off"]).causes == ["arguments.ran_on_bad_input"]


def raises():
    raise TypeError("city")


@pytest.mark.parametrize(
    ("on_bad_input", "causes"),
    [
        (raises, []),
        (lambda: "error: give a city", []),
        (lambda: "都市は必須です", ["arguments.ran_on_bad_input?"]),
        (lambda: "Sunny in None", ["arguments.ran_on_bad_input"]),
    ],
)
def test_a_tool_took_bad_input_if_it_answers_as_usual(on_bad_input, causes):
    def lookup(args):
        return f"Sunny in {args['city']}" if args.get("city") else on_bad_input()

    assert audit(lookup, parsed_for(lookup), ["missing_required"]).causes == causes


def test_a_tool_that_raises_on_every_made_up_value():
    def lookup(args):
        raise ValueError("no such city")

    class App(Tiny):
        def answer(self, calls):
            for call in calls:
                result = parsed_for(lookup)(call["function"])
                self.messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": result}
                )

        def at_cap(self):
            return "I ran out of steps."

    drills = ["endless_calls", "tool_returns_zero"]
    result = offline.audit(lambda: print(App().ask()), lookup, drills=drills, prints=True)
    assert result.verdicts == {"endless_calls": "ok", "tool_returns_zero": "skipped"}


@pytest.mark.parametrize("text", ["[object Object]", "<app.Row object at 0x7f3a2c>"])
def test_an_object_that_was_not_serialised(text):
    result = audit("lookup", lambda call: text, ["single_call"])
    assert result.causes == ["dispatch.result_not_sent"]


def test_a_sub_agent_may_report_an_error_to_its_caller():
    class Impatient(Agent):
        retries = 0

    def delegate(task):
        return Impatient(search, role="You search.").ask(task)

    def app():
        try:
            print(Impatient(delegate).ask())
        except GaveUp as error:
            print("Sorry:", error)

    result = offline.audit(app, drills=["server_error"], prints=True)
    assert result.verdicts == {"server_error": "ok", "server_error via delegate": "ok"}


@pytest.mark.parametrize("tool", [search, "search"], ids=["watched", "not watched"])
@pytest.mark.parametrize("uses_the_repair", [True, False])
def test_arguments_that_the_model_has_repaired_are_no_bad_input(tool, uses_the_repair):
    class Repairing(Agent):
        def parse(self, arguments):
            with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
                return {"query": json.loads(arguments)["query"].strip()}
            repaired = chosen("Repair these.", arguments, query={"type": "string"})
            return repaired if uses_the_repair else {"query": "anything"}

    result = offline.audit(lambda: Repairing(search).ask(), tool, drills=BAD_CALLS)
    assert not any("skipped" in verdict for verdict in result.verdicts.values())
    is_seen = tool is search and not uses_the_repair
    assert result.causes == ["arguments.ran_on_bad_input"] * is_seen


@pytest.mark.parametrize(
    ("usual", "causes"), [("Sunny", []), ({"sky": "clear"}, ["dispatch.result_not_sent?"])]
)
def test_an_app_may_rely_on_a_tool_that_gives_text(usual, causes):
    def lookup(city):
        return usual

    def dispatch(call):
        result = lookup(**json.loads(call["arguments"]))
        return result if isinstance(result, str | dict) else "TypeError: not iterable"

    assert audit(lookup, dispatch, ["tool_returns_zero"]).causes == causes
