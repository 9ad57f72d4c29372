"""tooldrill reaches nothing that it should not, and weakens nothing."""

import os
import ssl

import httpx2
import openai
import pytest

from support import (
    findings_of,
    needs,
    serving,
    tls,
    upstream,
)
from support.loops import Loop
from tooldrill.harness.targets import environment, roots

CALL = {"call": "lookup", "args": {"city": "Paris"}}
USER = {"role": "user", "content": [{"type": "text", "text": "Hi"}]}


def test_a_schemas_ref_reaches_neither_the_network_nor_the_disk(tmp_path):
    (tmp_path / "s.json").write_text('{"type": "integer"}')
    with upstream.canned(lambda handler: handler.reply({"type": "integer"})) as (url, seen):
        for target in (url, (tmp_path / "s.json").as_uri()):
            schema = {"type": "object", "properties": {"city": {"$ref": target}}}

            def app(schema=schema):
                offered = [
                    {"type": "function", "function": {"name": "lookup", "parameters": schema}}
                ]
                openai.OpenAI().chat.completions.create(model="m", messages=[USER], tools=offered)

            assert findings_of(app, CALL) == []  # with the target's type, the call would not fit
    assert seen == []


@needs("trustme")
def test_certificates_are_still_verified_and_the_users_own_roots_kept(tmp_path, monkeypatch):
    import trustme

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with upstream.canned(lambda handler: handler.reply({}), context) as (url, _):
        refused = pytest.raises(httpx2.ConnectError, match="CERTIFICATE_VERIFY_FAILED")
        with environment.applied(environment.variables("http://127.0.0.1:1/v1", "key")), refused:
            httpx2.get(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        with environment.applied(changes := environment.variables("http://127.0.0.1:1/v1", "key")):
            assert "SSL_CERT_DIR" not in changes
            assert httpx2.get(url).status_code == 200


@needs("trustme")
@pytest.mark.parametrize("can_rehash", [True, False])
def test_a_root_that_only_certifi_has_is_still_trusted(tmp_path, monkeypatch, can_rehash):
    monkeypatch.setattr(roots, "_certifi", lambda: lambda: str(tmp_path / "certifi.pem"))
    if not can_rehash:
        monkeypatch.setenv("PATH", "")
    with (
        tls.site(tmp_path / "certifi.pem", "127.0.0.1") as (port, _),
        environment.applied(environment.variables("http://127.0.0.1:1/v1", "key")),
    ):
        folder = os.environ.get("SSL_CERT_DIR")  # which httpx reads in place of certifi's bundle
        where = {"capath": folder} if folder else {"cafile": tmp_path / "certifi.pem"}
        context = ssl.create_default_context(**where)
        assert httpx2.get(f"https://127.0.0.1:{port}", verify=context).status_code == 200


def test_a_commands_roots_are_not_touched():
    changes = environment.variables("http://127.0.0.1:1/v1", "key", arguments=["app"])
    assert [name for name in changes if "CERT" in name] == []


def test_loopback_is_kept_out_of_a_proxy(monkeypatch):
    with upstream.canned(lambda handler: handler.reply({}, 502)) as (url, seen):
        monkeypatch.setenv("HTTP_PROXY", url.removesuffix("/v1"))
        assert findings_of(lambda: Loop().ask(), {"say": "Hello"}) == []
    assert seen == []


TRACED = """
from pathlib import Path
from opentelemetry import trace

class Provider(trace.TracerProvider):
    def get_tracer(self, *args, **kwargs):
        Path("traced").touch()
        return trace.NoOpTracer()

trace.set_tracer_provider(Provider())
Path("instrumented").touch()
"""


@pytest.mark.slow
def test_serve_adds_nothing_to_the_traces_of_an_instrumented_environment(tmp_path, monkeypatch):
    pytest.importorskip("opentelemetry.trace")
    (tmp_path / "sitecustomize.py").write_text(TRACED)
    (tmp_path / "say.yaml").write_text("- say: Hello.\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with serving("say.yaml", cwd=tmp_path) as url:
        client = openai.OpenAI(base_url=url, api_key="k")
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}])
    assert (tmp_path / "instrumented").exists()
    assert not (tmp_path / "traced").exists()
