"""Cassettes in the forms of go-vcr, and of vcrpy with aiohttp."""

import json

import pytest

from tooldrill.mockserver import cassette
from tooldrill.mockserver.support.errors import FileError

URL = "https://api.openai.com/v1/chat/completions"
ASKED = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": "Ping"}]})
ANSWERED = json.dumps({"choices": [{"finish_reason": "stop", "message": {"content": "Pong"}}]})


def only_exchange(tmp_path, text):
    (tmp_path / "tape.yaml").write_text(text)
    [exchange] = cassette.load(str(tmp_path / "tape.yaml")).interactions
    return exchange


def test_a_cassette_of_go_vcr_opens(tmp_path):
    exchange = only_exchange(
        tmp_path,
        f"""---
version: 2
interactions:
    - id: 0
      request:
        proto: HTTP/1.1
        content_length: 0
        body: '{ASKED}'
        form: {{}}
        url: {URL}
        method: POST
      response:
        content_length: -1
        uncompressed: true
        body: |+
            {ANSWERED}
        headers:
            Content-Type:
                - application/json
        status: 200 OK
        code: 200
        duration: 1.2s
""",
    )
    request, reply = exchange.read()
    assert (exchange.status, request.messages[0].text, reply.text) == (200, "Ping", "Pong")


def with_header_name(name):
    return f"""interactions:
- request:
    body: '{ASKED}'
    headers:
      ? {name}
      : - application/json
    method: POST
    uri: {URL}
  response:
    body: {{string: '{ANSWERED}'}}
    status: {{code: 200}}
"""


@pytest.mark.parametrize(
    "name",
    [
        "!!python/object/apply:multidict._multidict.istr [Content-Type]",
        "!!python/object/new:multidict._multidict.istr [Content-Type]",
        "!!python/object/new:multidict._multidict_py.istr {args: [Content-Type], state: {a: b}}",
    ],
)
def test_header_names_that_aiohttp_gave_to_vcrpy_are_text(tmp_path, name):
    exchange = only_exchange(tmp_path, with_header_name(name))
    assert exchange.request_headers == {"content-type": "application/json"}


def test_no_other_object_is_taken_for_a_header_name(tmp_path):
    with pytest.raises(FileError, match="a key must be text"):
        only_exchange(tmp_path, with_header_name("!!python/object/apply:builtins.print [Accept]"))
