"""`tooldrill serve`."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest

from support import serving, slow
from support.inprocess import cli

MAP = "scenarios/tokyo-map.yaml"


def test_a_busy_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = cli("serve", MAP, "--port", port)
    assert done.returncode == 2
    assert done.stderr == f"tooldrill: cannot listen on 127.0.0.1:{port}: Address already in use\n"


@pytest.mark.parametrize("legacy", [False, slow(True)], ids=["tools", "functions"])
def test_fifty_conversations_at_once(legacy):
    functions = [{"name": name} for name in ("geocoding", "get_map")]
    tools = [{"type": "function", "function": function} for function in functions]
    offered = {"functions": functions} if legacy else {"tools": tools}

    def converse(number):
        messages = [{"role": "user", "content": "東京駅の地図を見せて"}]
        for result in (json.dumps({"lat": 35.681236, "lng": 139.767125}), f"map {number}", None):
            message = (
                client.chat.completions.create(model="m", messages=messages, **offered)
                .choices[0]
                .message
            )
            if result is None:
                break
            call = message.function_call or message.tool_calls[0]
            tie = (
                {"role": "function", "name": call.name}
                if legacy
                else {"role": "tool", "tool_call_id": call.id}
            )
            messages += [message, {**tie, "content": result}]
        return message.content

    with serving(MAP) as url, ThreadPoolExecutor(50) as pool:
        client = openai.OpenAI(base_url=url, api_key="-")
        assert list(pool.map(converse, range(50))) == [f"地図はこちら: map {n}" for n in range(50)]
        report = httpx2.get(url.removesuffix("/v1") + "/tooldrill/verdict").json()
    assert (report["ok"], report["runs"][0]["findings"]) == (True, [])
    assert len({step["conversation"] for step in report["runs"][0]["timeline"]}) == 50


@pytest.mark.slow
def test_serve_picks_by_prompt_and_keeps_its_verdict_until_reset():
    def ask(text, **more):
        body = {"model": "m", "messages": [{"role": "user", "content": text}], **more}
        return http.post("/v1/chat/completions", json=body)

    def checks():
        return [
            (f["check"], f["count"])
            for f in http.get("/tooldrill/verdict").json()["runs"][0]["findings"]
        ]

    with (
        serving("scenarios/weather") as url,
        httpx2.Client(base_url=url.removesuffix("/v1")) as http,
    ):
        assert ask("Good morning!", tools=[]).status_code == 400
        for _ in range(1600):  # enough for the first request to leave the transcript
            assert "Ask me" in ask("Good morning!").text
        assert ask("Something else").json()["error"]["type"] == "tooldrill_error"
        unplayed = [("chain.scenario_not_played", 1)] * 2
        assert checks() == [("protocol.empty_tools", 1), ("chain.no_scenario", 1), *unplayed]
        http.post("/tooldrill/reset")
        assert checks() == []
