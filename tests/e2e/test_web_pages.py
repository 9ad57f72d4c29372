"""A web page cannot reach the model's routes, unless it is the user's own app."""

import httpx2
import pytest

from support import serving
from tooldrill.mockserver.http.origins import Origins

HI = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture
def url(drill):
    drill.play({"say": "Hello"})
    return f"{drill.base_url}/chat/completions"


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://page.example.test"},
        {"origin": "http://localhost.example.test"},
        {"origin": "http://192.0.2.1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"host": "rebound.example.test:8787"},
    ],
    ids=str,
)
def test_a_foreign_page_is_refused_and_changes_no_verdict(url, headers):
    for method in ("POST", "GET", "OPTIONS"):
        refused = httpx2.request(method, url, json=HI, headers=headers)
        assert refused.status_code == 403
        assert "access-control-allow-origin" not in refused.headers
    assert "Hello" in httpx2.post(url, json=HI).text


@pytest.mark.parametrize("origin", ["http://localhost:5173", "http://[::1]:1", "app://bundle"])
def test_the_users_own_page_may_read_the_reply(url, origin):
    page = {"origin": origin, "sec-fetch-site": "cross-site"}
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "x-a, x-b"}
    preflight = httpx2.options(url, headers={**page, **asking})
    assert preflight.is_success
    assert preflight.headers["access-control-allow-headers"] == "x-a, x-b"
    reply = httpx2.post(url, json=HI, headers=page)
    assert "Hello" in reply.text
    assert {r.headers["access-control-allow-origin"] for r in (preflight, reply)} == {origin}


def test_a_container_is_served():
    on_loopback, on_a_network = Origins("127.0.0.1"), Origins("0.0.0.0")
    for host in ("host.docker.internal:1", "host.containers.internal", "mock:1", "172.17.0.1:1"):
        assert on_loopback.objection_to_model({"host": host}) is None
    assert on_a_network.objection_to_model({"host": "mock.ci.test"}) is None
    assert on_a_network.objection_to_model({"origin": "https://page.example.test"})


@pytest.mark.slow
def test_serve_lets_in_a_page_that_is_named():
    with serving("scenarios/weather/greeting.yaml", "--allow-host=app.example.test") as url:
        statuses = [
            httpx2.post(f"{url}/chat/completions", json=HI, headers={"origin": origin}).status_code
            for origin in ("https://app.example.test", "https://page.example.test")
        ]
    assert statuses == [200, 403]
