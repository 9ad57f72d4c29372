"""Apps with a fixed URL. Every host here is made up, and every server is on loopback."""

import base64
import http.client
import json
import os
import shutil
import socket
import ssl
import sys
from urllib.parse import urlsplit

import httpx2
import openai
import pytest

import tooldrill
from support import needs, slow, spelt, tls, upstream
from support.inprocess import cli, run_pytest
from support.providers import acme  # noqa: F401

HOST = "gateway.example.test"
URL = f"https://{HOST}/v1/chat/completions"
HI = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
BODY = json.dumps(HI)
needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


def python(code):
    return [sys.executable, "-c", code]


def with_urllib(*urls):
    return python(
        f"import urllib.request as u\nfor url in {urls!r}:\n"
        f"    print(u.urlopen(url, {BODY.encode()!r}).read().decode())"
    )


@pytest.fixture
def play(tmp_path):
    (tmp_path / "s.yaml").write_text("- say: Hello from the script.\n")

    def play(command, *flags, env=None):
        flags = ["--intercept", HOST, "--json=r.json", *flags]
        cli("run", "s.yaml", *flags, "--", *command, cwd=tmp_path, env=env)
        return json.loads((tmp_path / "r.json").read_bytes())["runs"][0]

    return play


@pytest.fixture
def drill(tmp_path, monkeypatch):
    """One that is not yet open, in a project that intercepts HOST."""
    (tmp_path / "pyproject.toml").write_text(f'[tool.tooldrill]\nintercept = ["{HOST}"]')
    monkeypatch.chdir(tmp_path)
    return tooldrill.Drill()


def ask():
    client = openai.OpenAI(base_url=f"https://{HOST}/v1", max_retries=0)
    return client.chat.completions.create(**HI).choices[0].message.content


def our_proxy():
    return http.client.HTTPConnection(urlsplit(os.environ["HTTPS_PROXY"]).netloc)


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(["sh", "-c", f"curl -sS {URL} -d '{BODY}'"], marks=needs_curl, id="curl"),
        pytest.param(with_urllib(URL), id="urllib"),
        slow(python(f"import httpx2; print(httpx2.post({URL!r}, json={HI}).text)")),
    ],
)
def test_a_fixed_url_plays_a_scenario(play, command):
    run = play(command)
    assert run["findings"] == []
    assert "Hello from the script." in run["outcome"]["output"]
    assert f"--intercept={HOST}" in run["command"]


@pytest.mark.parametrize("exception", ["*", ".example.test", f"other.test, {HOST}"])
def test_no_proxy_does_not_lead_round_us(drill, monkeypatch, exception):
    monkeypatch.setenv("NO_PROXY", exception)
    before = dict(os.environ)
    with drill:
        drill.play({"say": "Hello"})
        assert ask() == "Hello"
    assert dict(os.environ) == before


@pytest.mark.parametrize("scope", ["test", "session"])
def test_the_setting_holds_in_pytest(tmp_path, scope):
    (tmp_path / "pyproject.toml").write_text(
        f'[tool.tooldrill]\nintercept = ["{HOST}"]\n'
        f'[tool.pytest.ini_options]\ntooldrill_env = "{scope}"'
    )
    source = f"""
import openai, pytest
build = lambda: openai.OpenAI(base_url="https://{HOST}/v1", max_retries=0)
early = {scope == "session"} and build()

@pytest.mark.parametrize("text", ["one", "two"])
def test_it(drill, text):
    drill.play({{"say": text}})
    chunks = (early or build()).chat.completions.create(**{HI}, stream=True)
    assert "".join(c.choices[0].delta.content or "" for c in chunks) == text
"""
    run_pytest(source, folder=tmp_path).assert_outcomes(passed=2)


@needs("trustme")
def test_other_hosts_go_through_the_users_own_proxy_with_their_own_roots(play, tmp_path):
    with (
        tls.site(tmp_path / "root.pem", "other.test") as (port, _),
        tls.proxy_to(port) as (proxy, heads),
    ):
        env = {
            "https_proxy": proxy.replace("//", "//me:p%40ss@"),
            "SSL_CERT_FILE": str(tmp_path / "root.pem"),
        }
        run = play(with_urllib("https://other.test/", URL), env=env)
    assert (run["findings"], "the site" in run["outcome"]["output"]) == ([], True)
    assert [head.split()[1] for head in heads] == ["other.test:443"]
    assert base64.b64encode(b"me:p@ss").decode() in heads[0]


def test_with_no_proxy_of_the_users_a_tunnel_goes_straight_there(drill):
    with upstream.canned(lambda handler: handler.reply("straight")) as (url, _), drill:
        drill.play({"say": "Hello"})
        tunnel = our_proxy()
        tunnel.set_tunnel(urlsplit(url).netloc)
        tunnel.request("GET", "/")
        assert json.load(tunnel.getresponse()) == "straight"
        ask()


def test_a_client_that_sends_the_proxy_its_whole_request(drill):
    with upstream.canned(lambda handler: handler.reply(handler.path)) as (url, _), drill:
        drill.play({"say": "Hello"})
        proxy = our_proxy()
        proxy.request("POST", URL, BODY)
        assert json.load(proxy.getresponse())["choices"][0]["message"]["content"] == "Hello"
        proxy = our_proxy()
        proxy.request("GET", f"{url}/page?q=1")
        assert json.load(proxy.getresponse()) == "/v1/page?q=1"
        proxy = our_proxy()
        proxy.request("GET", "/")
        assert proxy.getresponse().status == 400


@needs("trustme")
@pytest.mark.usefixtures("acme")
def test_a_known_providers_host_is_refused_unless_it_is_left(play, tmp_path):
    command = with_urllib(URL, "https://api.acme.test/v1/chat/completions")
    with (
        tls.site(tmp_path / "root.pem", "api.acme.test") as (port, seen),
        tls.proxy_to(port) as (proxy, _),
    ):
        env = {"HTTPS_PROXY": proxy, "SSL_CERT_FILE": str(tmp_path / "root.pem")}
        (finding,) = play(command, env=env)["findings"]
        assert (finding["check"], finding["blame"], seen) == (
            "protocol.wrong_base_url",
            "setup",
            [],
        )
        assert "--leave-provider acme" in finding["message"]
        assert play(command, "--leave-provider=acme", env=env)["findings"] == []
        assert len(seen) == 1


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("pass", f"Nothing asked our proxy for {HOST}"),
        (
            "import ssl, urllib.request as u\n"
            f"u.urlopen({URL!r}, context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))",
            "did not trust our certificate",
        ),
    ],
    ids=["passes_by", "distrusts"],
)
def test_the_finding_says_why_no_request_came(play, code, words):
    (finding,) = play(python(code))["findings"]
    assert finding["check"] == "chain.no_request"
    assert words in finding["message"]


def test_in_this_process_a_client_that_passes_us_by_is_stopped(drill):
    with pytest.raises(tooldrill.DrillFailed, match="ignores HTTPS_PROXY") as failed, drill:
        drill.play({"say": "Hello"})
        httpx2.post(URL, json=HI, trust_env=False)
    assert spelt(failed.value.findings) == ["protocol.wrong_base_url"]


def test_the_authority_is_good_for_the_named_hosts_alone_and_leaves_no_key(drill):
    from cryptography import x509

    with drill:
        drill.play({"say": "Hello"})
        ask()
        proxy = urlsplit(os.environ["HTTPS_PROXY"])
        with open(os.environ["NODE_EXTRA_CA_CERTS"], "rb") as file:
            bundle = file.read()
        with socket.create_connection((proxy.hostname, proxy.port)) as tunnel:
            tunnel.sendall(f"CONNECT {HOST}:443 HTTP/1.1\r\n\r\n".encode())
            tunnel.recv(100)
            context = ssl.create_default_context()
            context.verify_flags |= ssl.VERIFY_X509_STRICT
            with context.wrap_socket(tunnel, server_hostname=HOST) as secured:
                assert secured.getpeercert()["subjectAltName"] == (("DNS", HOST),)
    limits = x509.load_pem_x509_certificate(bundle[bundle.rindex(b"-----BEGIN") :]).extensions
    limits = limits.get_extension_for_class(x509.NameConstraints).value
    assert limits.permitted_subtrees == [x509.DNSName(HOST)]
    assert [str(each.value) for each in limits.excluded_subtrees] == ["0.0.0.0/0", "::/0"]
    assert (proxy.hostname, b"PRIVATE" in bundle) == ("127.0.0.1", False)


@needs("trustme")
@pytest.mark.parametrize("where", ["command", "in_process"])
def test_a_recording_comes_from_the_host_itself(drill, tmp_path, monkeypatch, where):
    def answer(handler):
        handler.reply(upstream.completion("Recorded"))

    with (
        tls.site(tmp_path / "root.pem", HOST, answer=answer) as (port, seen),
        tls.proxy_to(port) as (proxy, heads),
    ):
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "root.pem"))
        monkeypatch.setenv("OPENAI_BASE_URL", "https://not-this-one.test/v1")
        fixed = f"https://{HOST}/team/v1/chat/completions"
        if where == "command":
            done = cli("record", "c.yaml", "--", *with_urllib(fixed), cwd=tmp_path)
            assert done.returncode == 0, done.stdout + done.stderr
        else:
            with drill:
                drill.cassette("c.yaml", record="all")
                httpx2.post(fixed, json=HI).raise_for_status()
    assert [head.split()[1] for head in heads] == [f"{HOST}:443"]
    assert [request.path for request in seen] == ["/team/v1/chat/completions"]
    assert cli("run", "c.yaml", "--", *with_urllib(fixed), cwd=tmp_path).returncode == 0


def test_a_url_in_place_of_a_host():
    done = cli("run", "scenarios/tokyo-map.yaml", "--intercept", URL, "--", "true")
    assert (done.returncode, "a host's name alone" in done.stderr) == (2, True)
