"""Bad requests of each kind: the rule, where it points, and the API and body that break it."""

USER = {"role": "user", "content": "Hi"}
CALL = {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}
PARAMETERS = "tools[0].function.parameters"


def chat(*messages, **more):
    return "/v1/chat/completions", {"model": "m", "messages": [USER, *messages], **more}


def items(*given, **more):
    return "/v1/responses", {"model": "m", "input": [USER, *given], **more}


def having(p, strict=True, **more):
    schema = {"type": "object", "properties": {"p": p}, "required": ["p"]}
    schema = {**schema, "additionalProperties": False, **more}
    function = {"name": "f", "parameters": schema, "strict": strict}
    return chat(tools=[{"type": "function", "function": function}])


def function(**more):
    return {"type": "function", "function": {"name": "f", **more}}


def output(value):
    return {"type": "function_call_output", "call_id": "a", "output": value}


TEXT = {"type": "string"}
REFUSED = [
    ("wrong_type", "temperature", chat(temperature="hot")),
    ("wrong_type", "max_tokens", chat(max_tokens=1.5)),
    ("wrong_type", "messages[1].name", chat({**USER, "name": 7})),
    ("wrong_type", "instructions", items(instructions=["Be brief"])),
    ("wrong_type", "tools[0].function.parameters", chat(tools=[function(parameters="{}")])),
    (
        "wrong_type",
        "messages[1].function_call.arguments",
        chat({"role": "assistant", "function_call": {"name": "f", "arguments": {}}}),
    ),
    ("wrong_type", "input[1].id", items({**CALL, "id": 7}, output(""))),
    ("invalid_value", "tools[0].type", chat(tools=[{"type": "retrieval"}])),
    ("invalid_value", "tool_choice", items(tool_choice="always")),
    ("invalid_value", "input[1].type", items({"type": "tool_use"})),
    ("invalid_value", "input[1].status", items({**CALL, "status": "done"}, output(""))),
    (
        "invalid_value",
        "input[1].content[0].type",
        items({**USER, "content": [{"type": "text", "text": "Hi"}]}),
    ),
    ("missing_field", "input[1].summary", items({"type": "reasoning"})),
    (
        "missing_field",
        "tool_choice.function",
        chat(tools=[function()], tool_choice={"type": "function", "name": "f"}),
    ),
    ("past_limit", "functions", chat(functions=[])),
    ("past_limit", "input[2].output", items(CALL, output("x" * (10 * 2**20 + 1)))),
    ("invalid_value", "reasoning.effort", items(reasoning={"effort": "huge"})),
    ("invalid_value", "input[2].output[0].type", items(CALL, output([{"type": "city"}]))),
    ("missing_field", "response_format.json_schema", chat(response_format={"type": "json_schema"})),
    ("missing_field", "input[1].content", items({"role": "user"})),
    ("missing_field", "conversation.id", items(conversation={})),
    ("missing_field", "prompt.id", items(prompt={"version": "1"})),
    ("missing_field", "audio.voice.id", chat(audio={"format": "wav", "voice": {}})),
    (
        "missing_field",
        "messages[1].audio.id",
        chat({"role": "assistant", "content": "Hi", "audio": {"transcript": None}}),
    ),
    ("past_limit", "top_p", chat(top_p=2)),
    ("past_limit", "stop", chat(stop=list("abcde"))),
    ("past_limit", "max_output_tokens", items(max_output_tokens=1)),
    (
        "foreign_key",
        "input[1].parsed_arguments",
        items({**CALL, "parsed_arguments": 1}, output("")),
    ),
    ("two_histories", None, items(conversation="conv_1", previous_response_id="resp_1")),
    ("json_not_mentioned", "input", items(text={"format": {"type": "json_object"}})),
    ("schema_invalid", PARAMETERS, having({"type": "dict"}, False)),
    ("schema_invalid", PARAMETERS, having({**TEXT, "required": True}, False)),
    ("schema_invalid", PARAMETERS, having({"type": "array", "items": [TEXT, TEXT]}, False)),
    ("strict_keyword", PARAMETERS, having({"type": "array", "items": TEXT, "uniqueItems": True})),
    ("strict_keyword", PARAMETERS, having({"allOf": [TEXT]})),
    ("strict_keyword", PARAMETERS, having({**TEXT, "not": TEXT})),
    ("strict_untyped", PARAMETERS, having({"type": "array", "items": {}})),
    ("strict_extra_required", PARAMETERS, having(TEXT, required=["p", "q"])),
    ("strict_unknown_ref", PARAMETERS, having({"$ref": "#/$defs/gone"})),
    ("strict_too_large", PARAMETERS, having({"type": "integer", "enum": list(range(1001))})),
]
WARNED = [
    ("unknown_field", "messages[1].sent_at", chat({**USER, "sent_at": 1})),
    ("lone_surrogate", None, chat({"role": "user", "content": "cut \ud83c"})),
]
RULES = {rule for rule, _, _ in (*REFUSED, *WARNED)}
