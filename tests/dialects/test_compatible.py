"""The servers that copy chat completions: their rules, what they want echoed, and their faults."""

import json
import os

import openai
import pytest

import tooldrill
from support import TRAFFIC, findings_of, found_in, needs_traffic, slow, spelt, tiny_app, tools
from support.by_kind import USER, chat, function, having
from support.inprocess import cli, run_pytest
from support.loops import Loop, Streamed
from support.portable import Portable, PortableStreamed
from support.wire import incoming, parsed
from tooldrill.mockserver import dialects
from tooldrill.mockserver.dialects.openai import compatible

STEPS = {"call": "lookup", "args": {"city": "Oslo"}}, {"say": "Sunny"}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "ok"}
OFF = {"thinking": {"type": "disabled"}}
FORCED = {"tools": [function()], "tool_choice": "required"}


def asks(arguments="{}", **more):
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [call], **more}


def breaches(provider, path, body):
    request = parsed(incoming(path, body), memory := dialects.Memory(partial=True))
    request.provider = provider
    return dialects.check(request, dialects.Context(memory))


# The rule, with a ? where it only warns, and words of its message.
CASES = [
    ("deepseek", chat(asks(), RESULT), "reasoning_content_dropped", "must be passed back"),
    ("deepseek", chat(asks(reasoning_content=None), RESULT), "reasoning_content_dropped", ""),
    ("deepseek", chat(asks(reasoning_content=""), RESULT), None, ""),
    ("deepseek", chat(asks(), RESULT, **OFF), None, ""),
    ("deepseek", chat(**FORCED), "choice_while_thinking", "does not support this tool_choice"),
    ("deepseek", chat(**FORCED, **OFF), None, ""),
    ("kimi", chat(asks(), RESULT), "reasoning_content_dropped", "message at index 1"),
    ("deepseek", chat(asks(), RESULT, **FORCED, model="deepseek-chat"), None, ""),
    (
        "deepseek",
        chat(asks(), RESULT, model="deepseek-chat", thinking={"type": "enabled"}),
        "reasoning_content_dropped",
        "",
    ),
    ("other", chat(tools=[]), "empty_tools?", "OpenAI refuses this, and another server may"),
    ("other", chat(asks()), "unanswered_call", "must be followed by tool messages"),
    ("kimi", chat(**FORCED), None, ""),
    ("mistral", chat(asks(), USER), "unanswered_call", "Not the same number"),
    ("mistral", chat(asks(), USER, RESULT), "unanswered_call", "'tool' after role 'user'"),
    ("mistral", chat(asks(), RESULT, USER), None, ""),
    ("mistral", chat({"role": "assistant", "content": "So"}), "assistant_last?", "Expected last"),
    ("mistral", chat({"role": "assistant", "content": "So", "prefix": True}), None, ""),
    ("mistral", chat(tools=[{"function": {"name": "f"}}], tool_choice="any"), None, ""),
    ("groq", chat(asks("{"), RESULT, reasoning_format="raw"), None, ""),
    ("groq", chat(RESULT), "orphan_result", "must be a response"),
    ("groq", chat(tools=[]), "empty_tools?", "OpenAI refuses this, and Groq may"),
    ("openrouter", having({"type": "object"}), None, ""),
    ("openrouter", chat(asks(), RESULT), None, ""),
    (
        "openrouter",
        chat(asks(), RESULT, model="google/gemini-3-pro"),
        "reasoning_details_dropped",
        "Provider returned error",
    ),
    ("openrouter", chat(asks(), RESULT, USER, model="google/gemini-3-pro"), None, ""),
    ("vllm", chat(asks('{"a": "b'), RESULT), "broken_arguments_echoed", "Unterminated string"),
    ("vllm", chat(asks(""), RESULT, USER), None, ""),
    ("vllm", chat(asks(), RESULT, USER, model="Devstral-2"), "user_after_result?", "after role"),
    ("llama.cpp", chat(asks("{"), RESULT), "broken_arguments_echoed", "Failed to parse tool"),
    ("llama.cpp", chat(asks(""), RESULT), "empty_arguments_echoed", "Failed to parse tool"),
    ("ollama", chat(asks("{"), RESULT), "broken_arguments_echoed?", "invalid tool call"),
    ("", chat(asks("{"), RESULT, **FORCED), None, ""),
]


@pytest.mark.parametrize(("provider", "request_", "rule", "words"), CASES)
def test_each_server_has_its_own_rules(provider, request_, rule, words):
    found = breaches(provider, *request_)
    assert [v.rule.name + "?" * (not v.rule.refuses) for v in found] == [rule] * bool(rule)
    assert all(words in violation.error.message for violation in found)


def test_the_rows_name_real_rules_and_faults_and_each_added_rule_has_a_case():
    rules = {*compatible.KEPT_BY_ALL, *compatible.LACKED_BY_ALL}
    for row in compatible.ROWS:
        rules.update(row.lacks, *[reworded.rules for reworded in row.rewords])
        assert row.faults.keys() <= dialects.FAULTS.keys()
    assert rules <= dialects.RULES.keys()
    tried = {rule.rstrip("?") for _, _, rule, _ in CASES if rule}
    assert {added.rule for row in compatible.ROWS for added in row.adds} <= tried


@needs_traffic
def test_what_a_server_really_took_is_not_refused():
    rows = map(json.loads, (TRAFFIC / "exchanges.jsonl").read_bytes().splitlines())
    taken = [row for row in rows if row["status"] == 200 and row["provider"] != "openai"]
    for row in taken:
        is_known = row["provider"] in dialects.COMPATIBLE.keys() - {"other"}
        found = breaches(row["provider"] if is_known else "other", row["path"], row["request"])
        assert [each for each in found if is_known or each.rule.refuses] == [], row["file"]
    assert len(taken) > 100


@pytest.mark.parametrize(("drops", "keeps"), [(Loop, Portable), (Streamed, PortableStreamed)])
@pytest.mark.parametrize(
    ("provider", "check"),
    [
        ("deepseek", "protocol.reasoning_content_dropped"),
        ("Kimi", "protocol.reasoning_content_dropped"),
        ("openrouter", "protocol.reasoning_details_dropped?"),
    ],
)
def test_what_a_reply_carries_must_come_back(provider, check, drops, keeps):
    assert findings_of(lambda: drops().ask(), *STEPS, provider=provider) == [check]
    assert findings_of(lambda: keeps().ask(), *STEPS, provider=provider) == []
    assert findings_of(lambda: drops().ask(), *STEPS) == []


@pytest.mark.parametrize("provider", ["deepseek", "openrouter"])
def test_the_sdks_helper_joins_a_stream_to_the_plain_message(drill, provider):
    drill.play({"say": "Sunny"}, provider=provider)
    completions = openai.OpenAI().chat.completions
    plain = completions.create(model="m", messages=[USER]).choices[0].message
    with completions.stream(model="m", messages=[{**USER, "content": "Hello"}]) as stream:
        joined = stream.get_final_completion().choices[0].message
    assert plain.model_extra and joined.model_extra == plain.model_extra
    assert (joined.role, joined.content) == ("assistant", "Sunny")


def test_with_thinking_off_a_reply_carries_nothing(drill):
    drill.play({"say": "Sunny"}, provider="deepseek")
    reply = openai.OpenAI().chat.completions.create(model="m", messages=[USER], extra_body=OFF)
    assert reply.choices[0].message.model_extra == {}


def test_a_refusal_that_the_sdk_retries_is_one_finding():
    steps = {**STEPS[0], "fault": "truncated_json"}, STEPS[1]
    found = findings_of(lambda: Loop().ask(), *steps, provider="llama.cpp")
    assert set(found) == {"protocol.broken_arguments_echoed"}
    assert findings_of(lambda: Portable().ask(), *steps, provider="llama.cpp") == []


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fault", "generation"),
    [("tool_use_failed", '{"name":"lookup","arguments":{}}'), ("tool_not_called", "Let me see.")],
)
def test_groq_holds_back_a_bad_generation(drill, fault, generation, stream):
    drill.play({**STEPS[0], "fault": fault}, provider="groq")
    drill.allow("recover.no_retry")
    options = {"messages": [USER], "tools": tools.TOOLS, "tool_choice": "required"}
    with pytest.raises(openai.APIError) as raised:
        list(openai.OpenAI().chat.completions.create(model="m", stream=stream, **options))
    assert isinstance(raised.value, openai.BadRequestError) != stream
    assert raised.value.code == "tool_use_failed"
    assert raised.value.body["failed_generation"] == generation


def test_openrouter_finishes_with_an_error(drill):
    drill.play({"say": "Sunny", "fault": "finish_error"}, provider="openrouter")
    (choice,) = openai.OpenAI().chat.completions.create(model="m", messages=[USER]).choices
    assert (choice.finish_reason, choice.message.content) == ("error", None)
    assert choice.native_finish_reason == "MALFORMED_FUNCTION_CALL"
    drill.gave_up()


def test_the_servers_own_variables_point_at_us_while_it_is_played():
    with tooldrill.Drill() as drill:
        drill.play({"say": "Sunny"}, provider="deepseek")
        url, key = os.environ["DEEPSEEK_API_BASE"], os.environ["DEEPSEEK_API_KEY"]
        assert url == drill.base_url
        openai.OpenAI(base_url=url, api_key=key).chat.completions.create(model="m", messages=[USER])
    assert os.environ.get("DEEPSEEK_API_BASE") != url


def test_an_unknown_name_lists_the_known():
    with pytest.raises(tooldrill.UsageError, match="They are deepseek, kimi"):
        tooldrill.Drill(provider="deepsea")


def audited(loop, arguments="", folder=None):
    source = f"""
import tooldrill
from support import loops, portable, tools

@tooldrill.audit(tools=[tools.lookup, tools.note], {arguments})
def test_it():
    {loop}().ask()
"""
    runs = run_pytest(source, folder=folder).runs
    return {run["name"].split("[")[-1][:-1]: spelt(run["findings"]) for run in runs}


@pytest.mark.parametrize("provider", [slow(name) for name in dialects.COMPATIBLE])
def test_a_correct_loop_passes_the_audit(provider):
    row = dialects.COMPATIBLE[provider]
    loop = "PortableStreamed" if provider not in ("kimi", "groq", "llama.cpp") else "Portable"
    found = audited(f"portable.{loop}", f"provider={provider!r}")
    assert row.faults.keys() <= found.keys()
    assert {name: checks for name, checks in found.items() if checks} == {}


def test_the_setting_chooses_the_rules_and_the_drills(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.tooldrill]\nprovider = "kimi"')
    found = audited("loops.Loop", "drills=['dispatch']", tmp_path)
    assert found["single_call"] == ["protocol.reasoning_content_dropped"]
    assert "named_ids" in found


def test_the_flag_in_an_audit_and_a_scenario(tmp_path):
    (tmp_path / "s.yaml").write_text(json.dumps(STEPS))
    drops = """
whole = Tiny.complete
Tiny.complete = lambda self: {k: v for k, v in whole(self).items() if k != "reasoning_content"}
"""
    for command in (["audit", "--all-tools", "--drill=two_rounds"], ["run", "s.yaml"]):
        start = *command, "--provider=deepseek", "--json=r.json", "--"
        assert cli(*start, *tiny_app(), cwd=tmp_path).returncode == 0
        assert cli(*start, *tiny_app(drops), cwd=tmp_path).returncode == 1
        assert found_in(tmp_path / "r.json") == ["protocol.reasoning_content_dropped"]
