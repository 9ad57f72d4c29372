"""No app under a drill spends money by accident. Hosts are made up, and servers on loopback."""

import json
import os
import socket
import sys

import openai
import pytest

import tooldrill
from support import findings_of, tiny_app, upstream
from support.inprocess import cli
from support.providers import acme  # noqa: F401
from support.tiny import Tiny
from tooldrill.harness.settings import Settings
from tooldrill.harness.targets import environment
from tooldrill.harness.targets.blocklist import Blocklist
from tooldrill.mockserver.dialects import PROVIDERS, known
from tooldrill.mockserver.support.redact import DUMMY

pytestmark = pytest.mark.usefixtures("acme")
SAY = {"say": "Hello"}
KEYS = [
    f"{name}_API_KEY"
    for name in "OPENAI ANTHROPIC GEMINI GOOGLE OPENROUTER DEEPSEEK GROQ MISTRAL XAI".split()
]


@pytest.fixture
def run(tmp_path):
    (tmp_path / "s.yaml").write_text("- say: Hello\n")

    def run(command, *flags, **env):
        done = cli("run", "s.yaml", "--json=r.json", *flags, "--", *command, cwd=tmp_path, env=env)
        assert done.returncode != 2, done.stderr
        return json.loads((tmp_path / "r.json").read_bytes())["runs"][0]

    return run


@pytest.fixture
def seen_by_app(run, tmp_path):
    """By way of a file, since a report would redact the keys."""
    code = "import json, os; json.dump(dict(os.environ), open('env.json', 'w'))"

    def seen(*flags, **env):
        run([sys.executable, "-c", code], *flags, **env)
        return json.loads((tmp_path / "env.json").read_bytes())

    return seen


def variables(recording=False, **settings):
    ours = "http://127.0.0.1:1/v1"
    changes = environment.variables(ours, DUMMY, Settings(**settings), recording=recording)
    return environment.whole(changes)


def test_every_known_key_is_a_dummy_but_for_a_provider_that_is_left(seen_by_app):
    env = seen_by_app("--leave-provider=groq", **dict.fromkeys(KEYS, "made-up"))
    assert [name for name in KEYS if not env[name].startswith(DUMMY)] == ["GROQ_API_KEY"]
    assert env["GROQ_API_KEY"] == "made-up"


def test_a_key_that_was_not_set_is_empty_unless_a_dotenv_file_has_it(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("export ACME_KEY='made-up'\n# GROQ_API_KEY=old\n")
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    monkeypatch.delenv("GROQ_API_KEY", raising=False)
    assert [variables()[name] for name in ("ACME_KEY", "GROQ_API_KEY")] == [DUMMY, ""]


def test_a_recording_has_the_real_keys_and_the_next_run_has_not(tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_KEY", "made-up")
    with upstream.canned(lambda handler: handler.reply(upstream.completion("Hi"))) as (url, _):
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        with tooldrill.Drill() as drill:
            drill.cassette(tmp_path / "c.yaml", record="all")
            assert os.environ["ACME_KEY"] == "made-up"
            Tiny().ask()
            drill.play(SAY)
            assert os.environ["ACME_KEY"].startswith(DUMMY)
            Tiny().ask()
    assert os.environ["ACME_KEY"] == "made-up"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
@pytest.mark.parametrize("name", ["groq", *(p.name for p in PROVIDERS if p.name != "openai")])
def test_a_provider_on_loopback_may_be_a_gateway_so_it_gets_our_url(monkeypatch, name, host):
    provider = known.providers()[name]
    url, key = provider.url_variables[0], next(iter(provider.key_headers))
    monkeypatch.setenv(url, f"http://{host}:9")
    monkeypatch.setenv(key, "made-up")
    assert (variables()[url].startswith("http://127.0.0.1:1"), variables()[key]) == (True, DUMMY)
    left = variables(leave_providers=(name,))
    assert (left[url], left[key]) == (f"http://{host}:9", "made-up")


@pytest.mark.parametrize("name", [key for p in known.providers().values() for key in p.other_keys])
def test_a_clouds_key_is_withheld_and_never_made_empty(monkeypatch, name):
    monkeypatch.delenv(name, raising=False)
    assert name not in variables()
    monkeypatch.setenv(name, "made-up")
    assert (variables()[name], variables(recording=True)[name]) == (DUMMY, "made-up")


def test_litellms_url_for_azure_becomes_ours_where_it_is_set(monkeypatch):
    assert "AZURE_API_BASE" not in variables()
    monkeypatch.setenv("AZURE_API_BASE", "https://azure.example.test")
    assert variables()["AZURE_API_BASE"] == "http://127.0.0.1:1"


def test_no_variable_of_a_served_provider_is_empty(tmp_path, monkeypatch):
    """Old SDKs make a header of an empty token, which their HTTP library refuses to send."""
    monkeypatch.chdir(tmp_path)
    names = [name for p in PROVIDERS for name in (*p.key_headers, *p.other_keys)]
    elsewhere = environment.for_elsewhere("http://127.0.0.1:1/v1", Settings())
    for env in (variables(), variables(recording=True), elsewhere):
        assert [name for name in names if env.get(name) == ""] == []
    (tmp_path / ".env").write_text("ANTHROPIC_AUTH_TOKEN=made-up")
    assert variables()["ANTHROPIC_AUTH_TOKEN"] == DUMMY


def test_a_suites_own_mock_is_reached_once_its_provider_is_left(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text('[tool.tooldrill]\nleave_providers = ["acme"]')
    monkeypatch.chdir(tmp_path)
    with upstream.canned(lambda handler: handler.reply(upstream.completion("Mine"))) as (url, seen):
        monkeypatch.setenv("ACME_URL", url)

        def app():
            own = openai.OpenAI(base_url=os.environ["ACME_URL"])
            own.chat.completions.create(model="m", messages=[])
            Tiny().ask()

        assert (findings_of(app, SAY), len(seen)) == ([], 1)


def test_the_guard_stops_a_known_providers_host():
    def app():
        socket.create_connection(("api.acme.test", 443))

    assert findings_of(app, SAY) == ["protocol.wrong_base_url"]


@pytest.mark.parametrize(
    ("host", "name"),
    [
        ("api.openai.com", "openai"),
        ("eu.api.openai.com", "openai"),
        ("api.anthropic.com", "anthropic"),
        ("generativelanguage.googleapis.com", "gemini"),
        ("openrouter.ai", "openrouter"),
    ],
)
def test_the_decision_on_real_hosts_with_no_connection(host, name):
    assert f"real API of {name}" in Blocklist(Settings()).reason(host, 443)
    assert Blocklist(Settings(leave_providers=(name,))).reason(host, 443) is None
    assert Blocklist(Settings()).reason(f"{host}.example.test", 443) is None


def test_a_url_that_the_app_sets_over_ours_is_stopped():
    with upstream.canned(lambda handler: handler.reply({})) as (url, seen):
        failure = pytest.raises(tooldrill.DrillFailed, match=r"OPENAI_BASE_URL was set .*\.env")
        with failure as failed, tooldrill.Drill() as drill:
            drill.play(SAY)
            os.environ["OPENAI_BASE_URL"] = url  # as load_dotenv(override=True) does
            Tiny().ask()
    assert ([f.check for f in failed.value.findings], seen) == (["protocol.wrong_base_url"], [])
    assert "OPENAI_BASE_URL" not in os.environ


def test_a_test_may_patch_in_a_server_of_its_own():
    with upstream.canned(lambda handler: handler.reply(upstream.completion("Mine"))) as (url, _):

        def app():
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("OPENAI_BASE_URL", url)
                assert Tiny().ask() == "Mine"
            Tiny().ask()

        assert findings_of(app, SAY) == []


def test_a_command_beyond_the_guards_reach_is_told_of_its_dotenv_file(run, tmp_path):
    """The tiny app runs with -S, and ignores proxies."""
    overriding = tiny_app("os.environ.update([open('.env').read().split('=', 1)])")
    with upstream.canned(lambda handler: handler.reply(upstream.completion("Paid"))) as (url, _):
        (tmp_path / ".env").write_text(f"OPENAI_BASE_URL={url}")
        (finding,) = run(overriding)["findings"]
        assert run(tiny_app())["findings"] == []
    assert (finding["check"], finding["blame"]) == ("chain.no_request", "setup")
    assert f".env sets OPENAI_BASE_URL to a URL at {url[7:-3]}" in finding["message"]


def test_a_variable_of_the_apps_own_gets_our_url(run):
    app = tiny_app("os.environ['OPENAI_BASE_URL'] = os.environ['LLM_URL']")
    found = run(app, "--base-url-variable", "LLM_URL", LLM_URL="https://llm.example.test/v1")
    assert (found["findings"], "--base-url-variable=LLM_URL" in found["command"]) == ([], True)


def test_a_provider_that_is_not_known():
    done = cli("run", "scenarios/tokyo-map.yaml", "--leave-provider=grok", "--", "true")
    assert (done.returncode, "Did you mean 'groq'?" in done.stderr) == (2, True)
