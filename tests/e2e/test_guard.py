"""No app reaches a real API. Every host here is made up, and every server is on loopback."""

import asyncio
import http.client
import json
import os
import shutil
import ssl
import subprocess
import sys
import urllib.request
from unittest import mock
from urllib.parse import urlsplit

import httpx2
import pytest

import tooldrill
from support import findings_of, needs, slow, spelt, tiny_app, tls, upstream
from support.inprocess import cli
from support.mcp_apps import TOOLDRILL_MCP
from support.providers import acme  # noqa: F401
from support.tiny import Tiny

pytestmark = pytest.mark.usefixtures("acme")
STOPPED = ["protocol.wrong_base_url"]
SAY = {"say": "Hello"}
HOST = "api.acme.test"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


def python(code, *options):
    return [sys.executable, *options, "-c", code]


def fetching(url):
    """Python code that gets a URL, which is given as an expression."""
    return f"import os, urllib.request as u; print(u.urlopen({url}).read().decode())"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "s.yaml").write_text("- say: Hello\n")

    def run(command, *flags, **env):
        done = cli("run", "s.yaml", "--json=r.json", *flags, "--", *command, cwd=tmp_path, env=env)
        assert (tmp_path / "r.json").exists(), done.stderr
        return json.loads((tmp_path / "r.json").read_bytes())["runs"][0]

    return run


@pytest.fixture
def real():
    """Stands for the real API, or for a user's proxy. Gives its URL and what it was asked."""
    with upstream.canned(lambda handler: handler.reply(upstream.completion("Paid"))) as found:
        yield found


URL = f"https://{HOST}/v1/models"
GET = fetching(repr(URL))
CURL = ["curl", "-sS", URL]
NODE_CHILD = f"process.execPath, ['-e', `fetch({URL!r})`]"


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        pytest.param(python(GET), [], id="python"),
        pytest.param(python(GET), ["--no-spy", "--cold"], id="python_cold"),
        pytest.param(python(GET, "-I"), [], id="python_isolated"),
        pytest.param(["sh", "-c", '"$0" "$@"', *python(GET)], [], id="python_in_a_shell"),
        pytest.param(["node", "-e", f"fetch({URL!r})"], [], marks=needs_node, id="node_fetch"),
        pytest.param(
            ["node", "-e", f"require('https').get({URL!r})"], [], marks=needs_node, id="node_https"
        ),
        pytest.param(CURL, [], marks=needs_curl, id="curl"),
        pytest.param(
            python(f"import subprocess; subprocess.run({CURL})"),
            [],
            marks=needs_curl,
            id="curl_from_python",
        ),
        pytest.param(
            python(f"import os, subprocess; subprocess.run({CURL}, env=os.environ.copy())"),
            [],
            marks=needs_curl,
            id="curl_with_a_copied_environment",
        ),
        pytest.param(
            python(f"import subprocess; subprocess.run({python(GET)}, env={{}})"),
            [],
            id="python_with_an_environment_of_its_own",
        ),
        *(
            pytest.param(
                ["node", "-e", f"require('child_process').{start}({NODE_CHILD}, {{env: {{}}}})"],
                [],
                marks=needs_node,
                id=f"node_with_an_environment_of_its_own_{start}",
            )
            for start in ("spawn", "spawnSync")
        ),
        *(
            pytest.param(
                ["node", "-e", f"require('child_process').{start}('curl', {CURL[1:]})"],
                [],
                marks=[needs_node, needs_curl],
                id=f"curl_from_node_{start}",
            )
            for start in ("spawn", "spawnSync")
        ),
    ],
)
def test_a_providers_host_is_stopped_and_the_finding_names_the_option(run, command, flags):
    (finding,) = run(command, *flags, NO_PROXY="*")["findings"]
    assert (finding["check"], finding["blame"]) == (*STOPPED, "setup")
    assert f"reach {HOST}:443" in finding["message"]
    assert f"--intercept {HOST}" in finding["message"]


@pytest.mark.parametrize(
    "command",
    [
        python(
            "import os; os.environ['OPENAI_BASE_URL'] = os.environ['LATER']\n"
            + fetching("os.environ['OPENAI_BASE_URL'].replace('127.0.0.1', 'localhost')")
        ),
        ["sh", "-c", 'OPENAI_BASE_URL=$LATER "$0" "$@"', *python(fetching("os.environ['LATER']"))],
        pytest.param(
            ["node", "-e", "fetch(process.env.OPENAI_BASE_URL = process.env.LATER)"],
            marks=needs_node,
        ),
    ],
    ids=["python", "launcher", "node"],
)
def test_a_url_that_a_command_puts_over_ours_is_stopped(run, real, command):
    url, seen = real
    (finding,) = run(command, LATER=url)["findings"]
    assert (finding["check"], seen) == (*STOPPED, [])
    assert "OPENAI_BASE_URL was set to that" in finding["message"]


@needs_curl
def test_a_script_that_reads_a_gateway_from_its_dotenv_file_is_stopped(run, real, tmp_path):
    url, seen = real
    (tmp_path / ".env").write_text(f"OPENAI_BASE_URL={url}\n")
    (finding,) = run(["sh", "-c", ". ./.env; curl $OPENAI_BASE_URL/models"])["findings"]
    assert (finding["check"], seen) == (*STOPPED, [])
    assert ".env sets OPENAI_BASE_URL" in finding["message"]
    assert run(tiny_app())["findings"] == []


THROUGH_PROXY = f"""
const {{ hostname, port }} = new URL(process.env.http_proxy);
require("http").request({{ hostname, port, method: "CONNECT", path: "{HOST}:443" }}).end();
"""


@pytest.mark.parametrize(
    "command",
    [
        python(GET),
        python(fetching(f"'http://{HOST}/v1/models'")),
        pytest.param(["node", "-e", THROUGH_PROXY], marks=needs_node),
        pytest.param(CURL, marks=needs_curl),
    ],
    ids=["python_tunnel", "python_plain", "node", "curl"],
)
def test_a_users_proxy_is_no_way_round_the_guard(run, real, command):
    url, seen = real
    with tls.proxy_to(urlsplit(url).port) as (proxy, heads):
        found = run(command, http_proxy=proxy, https_proxy=proxy)
    assert (spelt(found["findings"]), any(heads), seen) == (STOPPED, False, [])


@pytest.mark.parametrize(
    "command",
    [
        python(fetching("'http://other.test/page'")),
        pytest.param(["curl", "-sS", "http://other.test/page"], marks=needs_curl),
    ],
    ids=["python", "curl"],
)
def test_another_host_is_still_reached_through_the_users_proxy(run, real, command):
    url, seen = real
    found = run(command, http_proxy=url.removesuffix("/v1"))
    assert "Paid" in found["outcome"]["output"]
    assert [request.path for request in seen] == ["http://other.test/page"]


def test_a_provider_that_is_left_is_reached(run, real):
    url, seen = real
    run(python(fetching("os.environ['ACME_URL']")), "--leave-provider=acme", ACME_URL=url)
    assert len(seen) == 1


@pytest.mark.parametrize("flags", [[], ["--no-spy", "--cold"]], ids=["spy", "no_spy"])
def test_python_keeps_its_own_sitecustomize_and_proxy(run, tmp_path, flags):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("import sys; sys.mine = __file__")
    code = (
        "import os, sys, sitecustomize\n"
        "print(sys.mine == sitecustomize.__file__, [p for p in sys.path if 'startup' in p],"
        " os.environ['https_proxy'], os.environ.get('HTTP_PROXY'))"
    )
    env = {"PYTHONPATH": str(tmp_path / "site"), "https_proxy": "http://proxy.test:1"}
    said = run(python(code), *flags, **env)["outcome"]["output"]
    assert said.strip() == "True [] http://proxy.test:1 None"


@needs_node
def test_node_keeps_its_own_options_and_reaches_other_servers(run, real, tmp_path):
    (tmp_path / "mine.cjs").write_text("globalThis.mine = 'loaded'")
    show = "console.log(mine, process.env.HTTPS_PROXY, reply.status)"
    command = ["node", "-e", f"fetch({real[0]!r}).then((reply) => {show})"]
    said = run(command, NODE_OPTIONS="--require ./mine.cjs")["outcome"]["output"]
    assert said.strip() == "loaded undefined 200"


SERVICE = f"""
import http.server, os, urllib.request
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        urllib.request.urlopen({URL!r})
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


@pytest.mark.parametrize(
    "server",
    [python(GET), pytest.param(["node", "-e", f"fetch({URL!r})"], marks=needs_node)],
    ids=["python", "node"],
)
def test_an_mcp_server_that_gets_no_variables_is_guarded_behind_the_relay(run, server):
    findings = run(["env", "-i", f"PATH={os.environ['PATH']}", *TOOLDRILL_MCP, "--", *server])
    stopped = [f["message"] for f in findings["findings"] if f["check"] in STOPPED]
    assert len(stopped) == 1 and f"reach {HOST}:443" in stopped[0]


@pytest.mark.slow
def test_a_service_is_guarded(run, tmp_path):
    (tmp_path / "service.py").write_text(SERVICE)
    user = python(fetching("'http://127.0.0.1:{port}'"))
    assert spelt(run(user, f"--service={sys.executable} service.py")["findings"]) == STOPPED


def test_in_a_test_a_users_proxy_is_no_way_round(real, monkeypatch):
    url, seen = real
    monkeypatch.setenv("http_proxy", url.removesuffix("/v1"))
    monkeypatch.setenv("OPENAI_BASE_URL", "http://gateway.test/v1")
    opener = urllib.request.build_opener()
    assert findings_of(lambda: opener.open("http://gateway.test/v1/models"), SAY) == STOPPED
    assert seen == []
    assert findings_of(lambda: (opener.open("http://other.test/"), Tiny().ask()), SAY) == []
    assert len(seen) == 1


def test_in_a_test_a_connection_that_was_open_is_stopped(real, monkeypatch):
    url, seen = real
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.connect()
    assert (findings_of(lambda: connection.request("GET", "/v1/models"), SAY), seen) == (
        STOPPED,
        [],
    )
    connection.close()


@needs("trustme")
@pytest.mark.parametrize("kind", ["blocking", "asyncio"])
def test_in_a_test_a_tunnel_that_was_open_is_stopped(tmp_path, kind):
    with tls.site(tmp_path / "root.pem", HOST) as (port, seen), asyncio.Runner() as runner:
        context = ssl.create_default_context(cafile=tmp_path / "root.pem")
        request = f"GET /v1/models HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()
        if kind == "asyncio":
            opening = asyncio.open_connection("127.0.0.1", port, ssl=context, server_hostname=HOST)
            channel = runner.run(opening)[1]
            send = channel.write
        else:
            plain = http.client.socket.create_connection(("127.0.0.1", port))
            channel = context.wrap_socket(plain, server_hostname=HOST)
            send = channel.sendall
        assert (findings_of(lambda: send(request), SAY), seen) == (STOPPED, [])
        channel.close()


@needs("uvloop")
def test_in_a_test_uvloop_is_stopped(real, monkeypatch):
    import uvloop

    url, seen = real
    monkeypatch.setenv("OPENAI_BASE_URL", url)

    async def get():
        async with httpx2.AsyncClient() as client:
            await client.get(url)

    assert (findings_of(lambda: uvloop.run(get()), SAY), seen) == (STOPPED, [])


@pytest.mark.parametrize(
    "command", [python(GET), slow(["node", "-e", f"fetch({URL!r})"], marks=[needs_node])]
)
def test_a_process_that_a_test_starts_is_guarded(command):
    assert findings_of(lambda: subprocess.run(command, capture_output=True), SAY) == STOPPED


def test_a_process_that_a_test_starts_with_no_variables_is_guarded():
    start = subprocess.Popen.__init__
    found = findings_of(lambda: subprocess.run(python(GET), capture_output=True, env={}), SAY)
    assert (found, subprocess.Popen.__init__) == (STOPPED, start)


CURL_STARTERS = {
    "inheriting": lambda: subprocess.run(CURL, capture_output=True),
    "with_a_copied_environment": lambda: subprocess.run(CURL, env=os.environ.copy()),
    "by_os_system": lambda: os.system(" ".join(CURL)),
    "from_python": lambda: subprocess.run(python(f"import subprocess; subprocess.run({CURL})")),
}


@needs_curl
@pytest.mark.parametrize("start", CURL_STARTERS.values(), ids=CURL_STARTERS)
def test_a_program_in_another_language_that_a_test_starts_is_guarded(start, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    assert findings_of(start, SAY) == STOPPED


@needs_curl
def test_such_a_program_still_reaches_other_hosts_through_the_users_proxy(real, monkeypatch):
    url, seen = real
    monkeypatch.setenv("http_proxy", url.removesuffix("/v1"))
    command = ["curl", "-sS", "http://other.test/page"]
    assert findings_of(lambda: (subprocess.run(command, check=True), Tiny().ask()), SAY) == []
    assert [request.path for request in seen] == ["http://other.test/page"]


def test_python_in_a_test_keeps_the_users_proxy_and_other_programs_get_it_back(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://proxy.test:1")
    monkeypatch.delenv("HTTP_PROXY", raising=False)
    in_python = python("import os; print(os.environ['https_proxy'], os.getenv('HTTP_PROXY', '-'))")
    in_shell = ["sh", "-c", "echo $https_proxy ${HTTP_PROXY--}"]
    with tooldrill.Drill() as drill:
        drill.play(SAY)
        said = [subprocess.check_output(in_python, env=env) for env in (None, drill.env)]
        assert os.environ["https_proxy"] == "http://proxy.test:1"
        Tiny().ask()
    said.append(subprocess.check_output(in_shell))
    assert said == [b"http://proxy.test:1 -\n"] * 3


def test_a_test_may_mock_popen():
    with mock.patch("subprocess.Popen"):
        assert findings_of(Tiny().ask, SAY) == []


def test_a_test_may_give_its_process_a_server_of_its_own(real):
    url, seen = real
    before = dict(os.environ)
    with tooldrill.Drill() as drill:
        drill.play(SAY)
        command = python(fetching("os.environ['OPENAI_BASE_URL']"))
        subprocess.run(command, env={**drill.env, "OPENAI_BASE_URL": url}, check=True)
        Tiny().ask()
    assert (len(seen), dict(os.environ)) == (1, before)
