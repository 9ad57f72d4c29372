"""Each provider is recorded from its own upstream, and gets its own key alone."""

import sys

import pytest

from support import slow
from support.inprocess import cli
from support.tapes import CHAT, KEY, answering
from tooldrill.mockserver.model import Incoming
from tooldrill.mockserver.sources.upstreams import NoUpstream, Upstreams
from tooldrill.mockserver.support.errors import UsageError

OTHER_KEY = "7be1d09c44a8f2635e0b19c7da3f8562"
KEYS = {"OPENAI_API_KEY": KEY, "DEEPSEEK_API_KEY": OTHER_KEY}


def route(given, path, key, alias="", env=KEYS):
    """Where the request would go, and with what key. Nothing is sent."""
    upstreams = Upstreams(given, lambda name: env.get(name, ""), alias=alias)
    found = upstreams.route(Incoming("POST", path, headers={"authorization": f"Bearer {key}"}))
    return found.url, found.headers.get("authorization", "").removeprefix("Bearer ")


A, B = "http://a.test/v1", "http://b.test/api"


@pytest.mark.parametrize(
    ("given", "alias", "path", "key", "upstream"),
    [
        ([f"openai={A}", f"deepseek={B}"], "", "/v1", KEY, A),
        ([f"openai={A}", f"deepseek={B}"], "", "/v1", OTHER_KEY, B),
        ([f"openai={A}", f"deepseek={B}"], "deepseek", "/v1", KEY, A),
        ([f"openai={A}", f"deepseek={B}"], "", "/deepseek/v1", "one-in-the-apps-code", B),
        ([A], "", "/v1", OTHER_KEY, A),
        ([A], "deepseek", "/deepseek/v1", OTHER_KEY, A),
        ([f"vllm={A}"], "vllm", "/v1", KEY, A),
    ],
)
def test_a_compatible_server_is_told_by_its_url_or_its_key(given, alias, path, key, upstream):
    assert route(given, path + CHAT, key, alias) == (upstream + CHAT, key)


def test_an_app_for_a_compatible_server_may_keep_its_key_in_openais_variable():
    given, only_one = [f"deepseek={B}"], {"OPENAI_API_KEY": KEY}
    assert route(given, "/v1" + CHAT, KEY, "deepseek", only_one) == (B + CHAT, KEY)
    with pytest.raises(NoUpstream, match="--upstream openai=URL"):  # here it is really OpenAI's
        route(given, "/v1" + CHAT, KEY, "deepseek")


def test_another_providers_key_is_left_out():
    assert route([f"deepseek={B}"], "/deepseek/v1" + CHAT, KEY) == (B + CHAT, "")
    assert route([f"openai={A}"], "/v1" + CHAT, OTHER_KEY) == (A + CHAT, "")


@pytest.mark.parametrize("added", ["", "/openai/v1"])
def test_a_base_url_is_the_one_that_the_providers_own_client_takes(added):
    whole = "http://g.test/openai/v1"
    for url in {whole, whole.removesuffix(added)}:
        assert route([f"groq={url}"], f"/groq/v1{added}{CHAT}", "k")[0] == whole + CHAT


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (["antropic=http://a.test"], "Did you mean 'anthropic'"),
        (["ollama=http://a.test"], "--provider ollama"),
        (["openai=a.test"], "must be a URL"),
        (["openai="], "must be a URL"),
        ([A, f"openai={B}"], "two upstreams"),
    ],
)
def test_a_bad_upstream_is_named(given, said):
    with pytest.raises(UsageError, match=said):
        Upstreams(given, lambda name: "")


TWO_SERVERS = """
import json, os, urllib.request
for url, key in [("OPENAI_BASE_URL", "OPENAI_API_KEY"), ("DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY")]:
    body = json.dumps({"model": key[0], "messages": [{"role": "user", "content": "Hi"}]}).encode()
    headers = {"authorization": f"Bearer {os.environ[key]}"}
    request = urllib.request.Request(os.environ[url] + "/chat/completions", body, headers)
    urllib.request.urlopen(request)
"""


@slow
def test_a_command_that_asks_openai_and_a_compatible_server(tape):
    app = ["--", sys.executable, "-c", TWO_SERVERS]
    with (
        answering(lambda _: "One") as (first, at_first),
        answering(lambda _: "Two") as (second, at_second),
    ):
        flags = f"--upstream=openai={first}", f"--upstream=deepseek={second}"
        assert cli("record", tape.path, *flags, *app, env=KEYS).returncode == 0
    sent = [(each.path, each.headers["authorization"]) for each in at_first + at_second]
    assert sent == [(f"/v1{CHAT}", f"Bearer {KEY}"), (f"/v1{CHAT}", f"Bearer {OTHER_KEY}")]
    assert cli("run", tape.path, *app).returncode == 0
    missed = cli("run", tape.path, *app[:-1], TWO_SERVERS.replace("Hi", "Ho")).stdout
    assert all(flag in missed for flag in flags)
