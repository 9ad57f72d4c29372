"""No rule about a request's shape speaks against what the official SDKs' types allow."""

from importlib import import_module

import pytest

from support.sdk_types import allowed_by
from support.wire import incoming, parsed
from tooldrill.mockserver import dialects

ABOUT_SHAPE = """
wrong_type invalid_value missing_field unknown_field unknown_parameter foreign_key unknown_role
invalid_messages invalid_input invalid_tool invalid_choice invalid_block incomplete_call
content_not_string content_not_parts output_not_string input_not_object
""".split()


@pytest.mark.parametrize(
    ("path", "module", "name"),
    [
        ("/chat/completions", "openai.types.chat.completion_create_params", "Completion"),
        ("/responses", "openai.types.responses.response_create_params", "Response"),
        ("/responses", "openai.types.beta.response_create_params", "Response"),
        ("/messages", "anthropic.types.beta.message_create_params", "Message"),
    ],
)
def test_each_choice_in_the_types_passes(path, module, name):
    pytest.importorskip(module.partition(".")[0])
    bodies = allowed_by(getattr(import_module(module), f"{name}CreateParamsStreaming"))
    complaints = set()
    for body in bodies:
        body = {"model": "m", **{key: body[key] for key in body.keys() - {"betas"}}}  # a header
        memory = dialects.Memory(partial=True)
        found = dialects.check(parsed(incoming(path, body), memory), dialects.Context(memory))
        complaints |= {each.error.message for each in found if each.rule.name in ABOUT_SHAPE}
    # Our made-up text does not fit every pattern, of which the types say nothing.
    assert [text for text in complaints if "does not match pattern" not in text] == []
    assert len(bodies) > 200
